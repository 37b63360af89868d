"""Turning a plain convolutional network in OpenVINO's format into ONNX.

OpenVINO itself sends usage data, and is large. The files come hash-checked from the model store,
so only the layers that they use are known here.
"""

from collections.abc import Sequence
from functools import cache
from xml.etree import ElementTree

import numpy as np

from gazelab.models.onnx_graph import Graph

_NUMBERS = {"f16": "<f2", "f32": "<f4", "i64": "<i8", "u64": "<u8"}
_RENAMED = {
    "Add": "Add",
    "Convert": "Identity",  # Constants are widened as they are written.
    "Multiply": "Mul",
    "ReLU": "Relu",
    "Reshape": "Reshape",
    "Unsqueeze": "Unsqueeze",
}


def to_onnx(xml: bytes, weights: bytes, outputs: Sequence[int]) -> bytes:
    """The part of the network that leads to the layers with these ids.

    Inputs keep their names, and the outputs come in the order given.
    """
    network = ElementTree.fromstring(xml)
    layers = {layer.attrib["id"]: layer for layer in network.iterfind("layers/layer")}
    feeds: dict[str, list[str]] = {key: [] for key in layers}
    for edge in sorted(network.iterfind("edges/edge"), key=lambda e: int(e.attrib["to-port"])):
        feeds[edge.attrib["to-layer"]].append(edge.attrib["from-layer"])

    graph = Graph()

    @cache
    def write(key: str) -> str:
        kind = layers[key].attrib["type"]
        data = next((each.attrib for each in layers[key].iterfind("data")), {})
        if kind == "Parameter":
            return graph.input(layers[key].attrib["name"], *_integers(data["shape"]))
        if kind == "Const":
            content = weights[int(data["offset"]) :][: int(data["size"])]
            values = np.frombuffer(content, _NUMBERS[data["element_type"]])
            values = values.astype(np.float32 if values.dtype.kind == "f" else np.int64)
            return graph.constant(values.reshape(_integers(data["shape"])))
        sources = [write(source) for source in feeds[key]]
        if kind == "Convolution":
            pads = _integers(data["pads_begin"]) + _integers(data["pads_end"])
            strides, dilations = _integers(data["strides"]), _integers(data["dilations"])
            return graph("Conv", *sources, pads=pads, strides=strides, dilations=dilations)
        if kind == "Concat":
            return graph("Concat", *sources, axis=int(data["axis"]))
        return graph(_RENAMED[kind], *sources)

    return graph.serialised([write(str(key)) for key in outputs])


def _integers(text: str) -> list[int]:
    return [int(number) for number in text.split(",")]
