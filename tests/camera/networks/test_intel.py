import shutil
from xml.etree import ElementTree

import numpy as np
import polars as pl
import pytest
import torch

from gazelab.camera import Calibration, Tracker, calibrate, errors_against, load_model, track
from gazelab.core.errors import ModelError
from gazelab.models import CATALOG, ModelStore
from tests.camera.recordings import IPAD, ipad

NAME = "gaze-estimation-adas-0002"


@pytest.fixture(scope="module")
def folder(shared_data):
    return shared_data / "models" / NAME


@pytest.fixture(autouse=True)
def store(folder, tmp_path, monkeypatch):
    """A named store, which never downloads, with the face models and Intel's."""
    files = [*map(ModelStore().path, CATALOG), *folder.glob(f"{NAME}.*")]
    (store := tmp_path / "store").mkdir()
    for file in files:
        shutil.copyfile(file, store / file.name)
    monkeypatch.setenv("GAZELAB_MODELS", str(store))
    return store


def in_torch(folder, feed):
    """Every layer's values by its id, from a walk of Intel's graph in double precision."""
    graph = ElementTree.parse(folder / f"{NAME}.xml").getroot()
    weights, values = (folder / f"{NAME}.bin").read_bytes(), {}
    edges = {(e.get("to-layer"), e.get("to-port")): e.get("from-layer") for e in graph.iter("edge")}
    for layer in graph.iter("layer"):
        key, data = layer.get("id"), dict(*(d.attrib for d in layer.findall("data")))
        given = [values[edges[key, port.get("id")]] for port in layer.findall("input/port")]
        shape = [int(size.text) for size in layer.findall("output/port/dim")]
        match layer.get("type"):
            case "Parameter":
                value = torch.tensor(np.array(feed[layer.get("name")], float))
            case "Const" if data["element_type"] == "f16":
                numbers = np.frombuffer(weights, "<f2", np.prod(shape), int(data["offset"]))
                value = torch.tensor(numbers.astype(float))
            case "Const":
                value = torch.zeros(shape)  # for a reshaping, whose result the graph states
            case "Convolution":
                stride, padding = int(data["strides"][0]), int(data["pads_begin"][0])
                value = torch.conv2d(*given, stride=stride, padding=padding)
            case "Add" | "Multiply" | "ReLU" as kind:
                value = getattr(torch, kind.lower())(*given)
            case "Concat":
                value = torch.cat(given, 1)
            case "Result":
                return given[0].numpy().ravel(), values["177"].numpy().ravel()
            case _:
                value = given[0]
        values[key] = value.reshape(shape)
    raise AssertionError("The graph has no result.")


def test_the_converted_network_computes_what_the_graph_says(folder):
    eyes = np.random.default_rng(0).integers(256, size=(2, 6, 6, 3), dtype=np.uint8)
    eyes, pose = eyes.repeat(10, 1).repeat(10, 2), (12.0, -7.0, 3.0)
    left, right = eyes[..., ::-1].transpose(0, 3, 1, 2)
    feed = {"left_eye_image": left, "right_eye_image": right, "head_pose_angles": pose}
    for own, expected in zip(
        load_model("Intel").run(eyes, pose), in_torch(folder, feed), strict=True
    ):
        assert own == pytest.approx(expected, abs=1e-5)


def test_it_tracks_a_real_face_with_and_without_five_dots(folder, tmp_path):
    (lesson,), (test,) = ipad(5)
    (few := tmp_path / "frames").mkdir()
    for file in sorted(test.frames.iterdir())[::13]:
        shutil.copyfile(file, few / file.name)
    truth = test.targets[::13].with_columns(pl.col("frame") // 13)
    own = shutil.copytree(folder, tmp_path / "mine", copy_function=shutil.copyfile)
    calibrate(lesson.frames, lesson.targets[::2], IPAD, model=own).save(tmp_path / "me.cal")
    own.rename(tmp_path / "gone")  # The store's copy is the same model.

    recording = track(few, Tracker(tmp_path / "me.cal"))
    assert errors_against(recording, truth)["error_cm"].mean() < 1.0
    assert recording.metadata["models"][NAME] == Calibration.load(tmp_path / "me.cal").model.sha256
    rough = errors_against(track(few, Tracker(screen=IPAD, model="intel")), truth)
    assert rough["error_cm"].mean() < 0.7 * rough["centre_cm"].mean()


def test_a_file_that_is_not_intels_is_refused(store):
    (store / f"{NAME}.bin").write_bytes(b"FP32")
    with pytest.raises(ModelError, match="another release"):
        load_model(store / f"{NAME}.xml")
    (store / f"{NAME}.bin").unlink()
    with pytest.raises(ModelError, match=r"\.bin is missing.*--intel"):
        load_model("intel")
