"""Turning a plain convolutional network in OpenVINO's format into ONNX.

OpenVINO itself sends usage data, and is large. The files come hash-checked from the model store,
so only the layers that they use are known here.
"""

from collections.abc import Sequence
from typing import Any
from xml.etree import ElementTree

import numpy as np
from numpy.typing import NDArray

from gazelab.models import onnx_writer

_NUMBERS = {"f16": "<f2", "f32": "<f4", "i64": "<i8", "u64": "<u8"}
_RENAMED = {
    "Add": "Add",
    "Convert": "Identity",  # Constants are widened as they are written.
    "Multiply": "Mul",
    "ReLU": "Relu",
    "Reshape": "Reshape",
    "Unsqueeze": "Unsqueeze",
}


def to_onnx(graph: bytes, weights: bytes, outputs: Sequence[int]) -> bytes:
    """The part of the network that leads to the layers with these ids.

    Inputs keep their names, and the outputs come in the order given.
    """
    network = ElementTree.fromstring(graph)
    layers = {layer.attrib["id"]: layer for layer in network.iterfind("layers/layer")}
    feeds: dict[str, list[str]] = {key: [] for key in layers}
    for edge in sorted(network.iterfind("edges/edge"), key=lambda e: int(e.attrib["to-port"])):
        feeds[edge.attrib["to-layer"]].append(edge.attrib["from-layer"])

    nodes: list[bytes] = []
    constants: dict[str, NDArray[Any]] = {}
    inputs: dict[str, list[int]] = {}
    names: dict[str, str] = {}

    def write(key: str) -> str:
        if key in names:
            return names[key]
        kind = layers[key].attrib["type"]
        data = next((each.attrib for each in layers[key].iterfind("data")), {})
        names[key] = name = layers[key].attrib["name"] if kind == "Parameter" else f"layer{key}"
        if kind == "Parameter":
            inputs[name] = _integers(data["shape"])
        elif kind == "Const":
            content = weights[int(data["offset"]) :][: int(data["size"])]
            values = np.frombuffer(content, _NUMBERS[data["element_type"]])
            constants[name] = values.reshape(_integers(data["shape"]))
        else:
            nodes.append(_node(kind, data, [write(source) for source in feeds[key]], name))
        return name

    results = [write(str(key)) for key in outputs]
    return onnx_writer.model(nodes, constants, inputs, results)


def _node(kind: str, data: dict[str, str], sources: list[str], name: str) -> bytes:
    if kind == "Convolution":
        pads = _integers(data["pads_begin"]) + _integers(data["pads_end"])
        strides, dilations = _integers(data["strides"]), _integers(data["dilations"])
        return onnx_writer.node(
            "Conv", sources, name, pads=pads, strides=strides, dilations=dilations
        )
    if kind == "Concat":
        return onnx_writer.node("Concat", sources, name, axis=int(data["axis"]))
    return onnx_writer.node(_RENAMED[kind], sources, name)


def _integers(text: str) -> list[int]:
    return [int(number) for number in text.split(",")]
