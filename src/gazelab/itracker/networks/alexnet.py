"""Starting the full network's towers from AlexNet's ImageNet weights."""

import pickle
import zipfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import safetensors.torch
import torch
from torch import Tensor

from gazelab.core.errors import InputError, ModelError
from gazelab.core.provenance import file_sha256
from gazelab.itracker.networks import GazeNetwork, ITracker

_LAYERS = ("conv1", "conv2", "conv3")
_LEVELS = 64.0  # A standardised picture, times this, has a photograph's spread of levels.
_FORMS = "Give Caffe's AlexNet or CaffeNet as .onnx, .npz, .safetensors or .pth."


def load_alexnet(network: GazeNetwork, path: str | Path) -> str:
    """Fill conv1 to conv3 of both towers, and return the file's SHA-256. No code in it is run.

    Args:
        network: An `ITracker`.
        path: Caffe's weights, for BGR levels less their mean, as `.onnx`, `.npz`, `.safetensors` or
            `.pth`. A layer is known by its shape, and its bias by its name.
    """
    if not isinstance(network, ITracker):
        raise InputError("Only the full network has AlexNet's layers. Give `network='full'`.")
    tensors = _read(Path(path))
    towers = [tower for name, tower in network.named_children() if name.endswith("_tower")]
    with torch.no_grad():
        for name in _LAYERS:
            weights, bias = _layer(path, tensors, towers[0].get_parameter(f"{name}.weight").shape)
            if name == "conv1":
                weights = weights.flip(1) * _LEVELS
            for tower in towers:
                tower.get_parameter(f"{name}.weight").copy_(weights)
                tower.get_parameter(f"{name}.bias").copy_(bias)
        for tower in towers:  # The layers above expect numbers near 1.
            tower.get_parameter("conv4.weight").div_(_LEVELS)
    return file_sha256(path)


def _layer(
    path: str | Path, tensors: Mapping[str, Tensor], shape: torch.Size
) -> tuple[Tensor, Tensor]:
    turned = {k: v.permute(3, 2, 0, 1) for k, v in tensors.items() if v.ndim == 4}  # TensorFlow's
    found = [(k, v) for each in (tensors, turned) for k, v in each.items() if v.shape == shape]
    biases = [name for name, values in tensors.items() if values.shape == shape[:1]]
    if not found or not biases:
        raise ModelError(
            f"{path} has no layer of {' x '.join(map(str, shape))} with a bias. iTracker's layers "
            f"are those of the first AlexNet; torchvision's has 64 filters in conv1. {_FORMS}"
        )
    name, weights = found[0]
    bias = max(biases, key=lambda other: _in_common(name, other))
    return weights, tensors[bias]


def _in_common(name: str, other: str) -> int:
    """How many letters two names begin with alike."""
    return next((i for i, pair in enumerate(zip(name, other, strict=False)) if len({*pair}) > 1), 0)


def _read(path: Path) -> dict[str, Tensor]:
    content: Any
    try:
        match path.suffix.lower():
            case ".npz":
                with np.load(path, allow_pickle=False) as arrays:
                    content = {name: torch.tensor(values) for name, values in arrays.items()}
            case ".safetensors":
                content = safetensors.torch.load_file(path)
            case ".onnx":
                content = _read_onnx(path)
            case _:
                content = torch.load(path, map_location="cpu", weights_only=True)
        content = content.get("state_dict", content)
        return {str(name): v for name, v in content.items() if isinstance(v, Tensor)}
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Check the name.") from error
    except (
        *(AttributeError, EOFError, LookupError, RuntimeError, TypeError, ValueError),
        *(pickle.UnpicklingError, safetensors.SafetensorError, zipfile.BadZipFile),
    ) as error:
        raise ModelError(f"{path} does not hold plain named tensors. {_FORMS}") from error


def _read_onnx(path: Path) -> dict[str, Tensor]:
    from google.protobuf.message import DecodeError  # type: ignore[import-untyped]

    try:
        graph = onnx.load(path, load_external_data=False).graph
    except DecodeError as error:
        raise ValueError(error) from error
    inside = [each for each in graph.initializer if not each.external_data]
    return {each.name: torch.tensor(onnx.numpy_helper.to_array(each)) for each in inside}
