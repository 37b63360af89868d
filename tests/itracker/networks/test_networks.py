import numpy as np
import pytest
import safetensors.torch
import torch
from torch.nn import functional
from torch.utils.flop_counter import FlopCounterMode

from gazelab.core.errors import InputError, ModelError
from gazelab.itracker import CompactITracker, ITracker, RealtimeITracker, load_alexnet
from gazelab.itracker.networks import ResponseNorm

pytestmark = pytest.mark.slow

DENSE = {
    "fc1_e": 128,
    "fc1_f": 128,
    "fc1_fg": 256,
    "fc2_f": 64,
    "fc2_fg": 128,
    "fc1": 128,
    "fc2": 2,
}
TABLE_4_1 = {
    **{"conv1": (96, 54), "pool1": (96, 27), "conv2": (256, 27), "pool2": (256, 13)},
    **{"conv3": (384, 13), "conv4": (64, 13)},
}
TABLE_4_2 = {
    **{"conv1": (64, 40), "pool1": (64, 20), "conv2": (32, 10), "pool2": (32, 5)},
    **{"conv3": (64, 3), "pool3": (64, 1)},
}
ALEXNET = {"conv1": (96, 3, 11, 11), "conv2": (256, 48, 5, 5), "conv3": (384, 256, 3, 3)}


def batch(network, count=1):
    size = network.cropper.size
    pictures = torch.randint(256, (3, count, 3, size, size), generator=torch.manual_seed(0))
    return *pictures, torch.zeros(count, 25, 25)


def count_weights(network):
    return sum(weights.numel() for weights in network.parameters())


@pytest.mark.parametrize(
    ("kind", "n_weights", "table"),
    [(ITracker, 6_900_674, TABLE_4_1), (RealtimeITracker, 482_306, TABLE_4_2)],
)
def test_every_layer_has_the_size_in_the_papers_table(kind, n_weights, table):
    network, shapes = kind(), {}
    for name, layer in network.named_modules():
        layer.register_forward_hook(lambda _, __, out, name=name: shapes.update({name: out.shape}))
    network(*batch(network))
    assert count_weights(network) == n_weights
    for tower, pictures in (("eye_tower", 2), ("face_tower", 1)):
        for name, (channels, side) in table.items():
            assert shapes[f"{tower}.{name}"] == (pictures, channels, side, side)
    assert {name: shapes[name][1] for name in DENSE} == DENSE


def test_the_compact_network_costs_no_more_than_the_realtime_one():
    costs = []
    for network in (CompactITracker().eval(), RealtimeITracker()):
        with FlopCounterMode(display=False) as counter:
            network(*batch(network))
        costs.append((count_weights(network), counter.get_total_flops()))
    assert np.less(*costs).all()


def test_a_frame_owes_nothing_to_the_others_in_its_batch():
    network = RealtimeITracker()
    inputs = batch(network, 3)
    alone = network.outputs(*(each[1:2] for each in inputs)).features
    assert torch.allclose(network.outputs(*inputs).features[1:2], alone, atol=1e-6)


@pytest.mark.parametrize(("switch", "place"), [("face", 0), ("grid", 3), ("motion", 4)])
def test_an_ablated_network_ignores_that_input_and_a_whole_one_does_not(switch, place):
    for present in (True, False):
        network = RealtimeITracker(**{switch: present})
        inputs = [*batch(network), torch.zeros(1, 9)]
        before = network(*inputs)
        inputs[place] = 1 - inputs[place]
        assert torch.equal(network(*inputs), before) != present


def test_response_normalisation_is_pytorchs():
    maps = 300 * torch.rand(2, 12, 3, 3, generator=torch.manual_seed(0))
    assert torch.allclose(
        ResponseNorm(12)(maps), functional.local_response_norm(maps, 5), rtol=1e-5
    )


@pytest.fixture(scope="module")
def alexnet():
    torch.manual_seed(0)
    shapes = {"conv5": (256, 192, 3, 3), **ALEXNET}  # conv5's bias is as long as conv2's
    return {
        f"{name}_{part}": torch.randn(shape) / 20
        for name, weights in shapes.items()
        for part, shape in (("w", weights), ("b", weights[:1]))
    }


def save_onnx(tensors, path):
    from onnx import helper, numpy_helper, save

    listed = [numpy_helper.from_array(v.numpy(), k) for k, v in tensors.items()]
    save(helper.make_model(helper.make_graph([], "alexnet", [], [], listed)), path)


@pytest.mark.parametrize(
    ("name", "save"),
    [
        ("a.pth", torch.save),
        ("a.safetensors", safetensors.torch.save_file),
        ("a.npz", lambda tensors, path: np.savez(path, **tensors)),
        ("a.onnx", save_onnx),
    ],
)
def test_loaded_towers_compute_caffes_alexnet(alexnet, tmp_path, name, save):
    save(alexnet, tmp_path / name)
    network, picture = ITracker(), torch.randn(1, 3, 67, 67)
    load_alexnet(network, tmp_path / name)
    maps = 64 * picture.flip(1)
    for layer, options in (("conv1", {"stride": 4}), ("conv2", {"padding": 2, "groups": 2})):
        maps = functional.conv2d(maps, alexnet[f"{layer}_w"], alexnet[f"{layer}_b"], **options)
        maps = functional.local_response_norm(functional.max_pool2d(maps.relu(), 3, 2), 5)
    expected = functional.conv2d(maps, alexnet["conv3_w"], alexnet["conv3_b"], padding=1).relu()
    for tower in (network.eye_tower, network.face_tower):
        assert torch.allclose(tower[:-2](picture), expected, atol=0.01)


class Trap:
    """Unpickling it makes a file."""

    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return open, (str(self.path), "w")


def test_files_that_are_not_alexnet_are_refused_and_run_no_code(tmp_path):
    network = ITracker()
    torch.save({"conv1": Trap(tmp_path / "ran")}, tmp_path / "trap.pth")
    (tmp_path / "text.onnx").write_text("not a model")
    (tmp_path / "empty.pth").touch()
    for name in ("trap.pth", "text.onnx", "empty.pth"):
        with pytest.raises(ModelError, match="plain named tensors"):
            load_alexnet(network, tmp_path / name)
    assert not (tmp_path / "ran").exists()
    torch.save({"features.0.weight": torch.zeros(64, 3, 11, 11)}, tmp_path / "narrow.pth")
    with pytest.raises(ModelError, match="torchvision"):
        load_alexnet(network, tmp_path / "narrow.pth")
    with pytest.raises(InputError, match="`network='full'`"):
        load_alexnet(RealtimeITracker(), tmp_path / "narrow.pth")
