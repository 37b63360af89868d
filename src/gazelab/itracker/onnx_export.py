"""A trained network as one ONNX file, which the tracker runs without PyTorch."""

import copy
import io
import json
import warnings
from pathlib import Path

import numpy as np
import onnx
import torch
from torch import Tensor, nn

from gazelab.camera.network_crops import PICTURES, Inputs
from gazelab.camera.networks.exported import FORMAT, FORMAT_VERSION
from gazelab.core.errors import ModelError
from gazelab.core.outputs import Kind, claim, write_result
from gazelab.formats.device_motion import N_MOTION
from gazelab.formats.gazecapture import GRID_CELLS
from gazelab.itracker.networks.trained import TrainedNetwork
from gazelab.itracker.recurrent import STATE_SIZE
from gazelab.models.onnx_session import open_session

_OPSET = 17
_AGREEMENT = 1e-3  # of the targets' spread


class _Graph(nn.Module):
    """The network with the inputs and outputs that the file has."""

    def __init__(self, trained: TrainedNetwork) -> None:
        super().__init__()
        self.network, self.head = copy.deepcopy(trained.network).cpu(), trained.head
        switches, recurrent = self.network.switches, self.head is not None
        self.inputs = [*PICTURES, "grid", *["motion"] * switches["motion"], *["state"] * recurrent]
        self.outputs = ["gaze", "features", *["closed"] * switches["blink"]]
        self.outputs += ["steady_gaze", "next_state"] * recurrent

    def forward(self, *tensors: Tensor) -> tuple[Tensor, ...]:
        named = dict(zip(self.inputs, tensors, strict=True))
        state = named.pop("state", None)
        named |= {name: named[name].permute(0, 3, 1, 2) for name in PICTURES}
        gaze, features, logit = self.network.outputs(**named)
        closed = [] if logit is None else [logit.sigmoid()]
        if self.head is None:
            return gaze, features, *closed
        steady = self.head(gaze, closed[0] if closed else gaze[:, 0] * 0, state)
        return gaze, features, *closed, *steady


def _is_exported(path: Path) -> bool:
    """The description comes after the weights."""
    with path.open("rb") as file:
        file.seek(max(path.stat().st_size - 2**20, 0))
        return json.dumps({"format": FORMAT})[:-1].encode() in file.read()


_KIND = Kind("exported network", (".onnx",), _is_exported, describes_itself=True)


def export(
    trained: TrainedNetwork | str | Path, path: str | Path, *, overwrite: bool = False
) -> float:
    """Write the file, and return how far its gaze is from PyTorch's, in the network's unit.

    Args:
        trained: A network, or a run's folder.
        path: The `.onnx` file, which the tracker runs without PyTorch.
        overwrite: Replace a file that is not an exported network.
    """
    source = None if isinstance(trained, TrainedNetwork) else trained
    output = claim(path, _KIND, source, overwrite=overwrite)
    if not isinstance(trained, TrainedNetwork):
        trained = TrainedNetwork.load(trained)
    graph, stream = _Graph(trained).eval(), io.BytesIO()
    with warnings.catch_warnings():
        # This exporter is deprecated, but its successor needs another package and is far slower.
        warnings.simplefilter("ignore")
        torch.onnx.export(
            graph,
            tuple(map(torch.from_numpy, _example(graph, 2).values())),
            stream,  # type: ignore[arg-type]
            input_names=graph.inputs,
            output_names=graph.outputs,
            dynamic_axes={name: {0: "batch"} for name in graph.inputs + graph.outputs},
            opset_version=_OPSET,
            dynamo=False,
        )
    model = onnx.load_from_string(stream.getvalue())
    # The exporter drops what an ablated network ignores, and the tracker feeds all alike.
    for name, values in _example(graph, 1).items():
        if name not in [each.name for each in model.graph.input]:
            kind = onnx.helper.np_dtype_to_tensor_dtype(values.dtype)
            shape = ["batch", *values.shape[1:]]
            model.graph.input.append(onnx.helper.make_tensor_value_info(name, kind, shape))
    onnx.helper.set_model_props(model, {"gazelab": json.dumps(_description(trained))})
    content = model.SerializeToString()
    difference = _difference(graph, content)
    if not difference <= _AGREEMENT * trained.network.scale.item():
        raise ModelError(
            f"The exported network differs from PyTorch's by {difference:.2g} {trained.unit}, so "
            f"{path} was not written. Upgrade onnxruntime and PyTorch, and export again."
        )
    with write_result(output) as scratch:
        scratch.write_bytes(content)
    return difference


def _description(trained: TrainedNetwork) -> dict[str, object]:
    """The file may be passed on, so it counts the people it was trained on and names none."""
    network = trained.network
    return {
        **{"format": FORMAT, "format_version": FORMAT_VERSION},
        **{"network": network.name, "crops": network.cropper.name},
        **{"unit": trained.unit, "screen_px": trained.screen_px, "mirrored": trained.mirrored},
        **{"blink": network.switches["blink"], "motion": network.switches["motion"]},
        "frame_size": trained.frame_size,
        "state_size": 0 if trained.head is None else STATE_SIZE,
        "settings": trained.settings,
        "provenance": trained.provenance,
    }


def _example(graph: _Graph, count: int) -> Inputs:
    rng, size = np.random.default_rng(count), graph.network.cropper.size
    inputs: Inputs = {
        k: rng.integers(256, size=(count, size, size, 3), dtype="u1") for k in PICTURES
    }
    inputs["grid"] = np.zeros((count, GRID_CELLS, GRID_CELLS), np.float32)
    inputs["grid"][:, 8:18, 9:16] = 1
    inputs["motion"] = rng.random((count, N_MOTION), np.float32)
    inputs["state"] = rng.random((count, STATE_SIZE), np.float32)
    return {name: inputs[name] for name in graph.inputs}


def _difference(graph: _Graph, content: bytes) -> float:
    """On a batch of another size than the one that was traced."""
    inputs = _example(graph, 3)
    session = open_session(content)
    with torch.inference_mode():
        expected = graph(*map(torch.from_numpy, inputs.values()))[0].numpy()
    return float(np.abs(session.run(["gaze"], inputs)[0] - expected).max())
