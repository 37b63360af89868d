"""Turning a plain convolutional network in OpenVINO's format into ONNX.

OpenVINO itself sends usage data, and is large. The files come hash-checked from the model store,
so only the layers that they use are known here.
"""

from collections.abc import Sequence
from xml.etree import ElementTree

import numpy as np
from onnx import NodeProto, TensorProto, ValueInfoProto, helper, numpy_helper

_IR_VERSION, _OPSET = 8, 17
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

    nodes: list[NodeProto] = []
    constants: list[TensorProto] = []
    inputs: list[ValueInfoProto] = []
    names: dict[str, str] = {}

    def write(key: str) -> str:
        if key in names:
            return names[key]
        kind = layers[key].attrib["type"]
        data = next((each.attrib for each in layers[key].iterfind("data")), {})
        names[key] = name = layers[key].attrib["name"] if kind == "Parameter" else f"layer{key}"
        if kind == "Parameter":
            inputs.append(
                helper.make_tensor_value_info(name, TensorProto.FLOAT, _integers(data["shape"]))
            )
        elif kind == "Const":
            content = weights[int(data["offset"]) :][: int(data["size"])]
            values = np.frombuffer(content, _NUMBERS[data["element_type"]])
            values = values.astype(np.float32 if values.dtype.kind == "f" else np.int64)
            constants.append(
                numpy_helper.from_array(values.reshape(_integers(data["shape"])), name)
            )
        else:
            nodes.append(_node(kind, data, [write(source) for source in feeds[key]], name))
        return name

    results = [
        helper.make_tensor_value_info(write(str(key)), TensorProto.FLOAT, None) for key in outputs
    ]
    model = helper.make_model(
        helper.make_graph(nodes, "graph", inputs, results, constants),
        ir_version=_IR_VERSION,
        opset_imports=[helper.make_opsetid("", _OPSET)],
    )
    return bytes(model.SerializeToString())


def _node(kind: str, data: dict[str, str], sources: list[str], name: str) -> NodeProto:
    if kind == "Convolution":
        pads = _integers(data["pads_begin"]) + _integers(data["pads_end"])
        strides, dilations = _integers(data["strides"]), _integers(data["dilations"])
        return helper.make_node(
            "Conv", sources, [name], pads=pads, strides=strides, dilations=dilations
        )
    if kind == "Concat":
        return helper.make_node("Concat", sources, [name], axis=int(data["axis"]))
    return helper.make_node(_RENAMED[kind], sources, [name])


def _integers(text: str) -> list[int]:
    return [int(number) for number in text.split(",")]
