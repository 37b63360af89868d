"""Writing a network as an ONNX graph, from its maker's weights."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from onnx import NodeProto, TensorProto, ValueInfoProto, helper, numpy_helper

Operand = str | np.ndarray
"""The name of a value in the graph, or a constant."""

_IR_VERSION, _OPSET = 8, 17
_RUNTIME = "com.microsoft"
_RUNTIMES_OWN = {"DynamicQuantizeMatMul", "Gelu", "MultiHeadAttention"}
# Processors without VNNI add two products of a byte and a weight in 16 bits, and clip the sum.
# With weights of 7 bits it always fits, so that every processor gives the same numbers.
_LARGEST_WEIGHT = 63


class Graph:
    """Call it with an operator's name, operands and attributes. It gives the result's name."""

    def __init__(self) -> None:
        self._nodes: list[NodeProto] = []
        self._constants: list[TensorProto] = []
        self._inputs: list[ValueInfoProto] = []
        self._steps: dict[str, float] = {}

    def __call__(self, operator: str, *operands: Operand, **attributes: Any) -> str:
        names = [each if isinstance(each, str) else self.constant(each) for each in operands]
        result = f"{operator}{len(self._nodes)}"
        domain = _RUNTIME if operator in _RUNTIMES_OWN else None
        self._nodes.append(helper.make_node(operator, names, [result], domain=domain, **attributes))
        return result

    def input(self, name: str, *shape: int | str) -> str:
        """Of float32. An axis that is named may have any length."""
        self._inputs.append(helper.make_tensor_value_info(name, TensorProto.FLOAT, shape))
        return name

    def constant(self, values: np.ndarray) -> str:
        name = f"constant{len(self._constants)}"
        narrow = values.astype(np.float32, copy=False) if values.dtype.kind == "f" else values
        self._constants.append(numpy_helper.from_array(narrow, name))
        return name

    def linear(self, rows: str, weight: np.ndarray, bias: np.ndarray, int8: bool = False) -> str:
        """`weight` is outputs x inputs. With `int8`, the rows are rounded to bytes as they come."""
        if not int8:
            return self("Add", self("MatMul", rows, weight.T), bias)
        whole, steps = _quantised(weight)
        return self("DynamicQuantizeMatMul", rows, whole.T, steps, "", bias)

    def in_bytes(self, values: str, low: float, high: float) -> str:
        """Rounded to 256 steps. The runtime works in whole numbers between two such values."""
        step = (high - min(low, 0)) / 255
        scale = np.array(step), np.array(round(-min(low, 0) / step), np.uint8)
        rounded = self("DequantizeLinear", self("QuantizeLinear", values, *scale), *scale)
        self._steps[rounded] = step
        return rounded

    def convolution(self, maps: str, weight: np.ndarray, bias: np.ndarray, stride: int) -> str:
        """Padded to keep the size. On maps `in_bytes`, its weights are whole numbers too."""
        layout = {"strides": [stride] * 2, "pads": [weight.shape[-1] // 2] * 4}
        if maps not in self._steps:
            return self("Conv", maps, weight, bias, **layout)
        sums = self._steps[maps]
        # A channel with next to no weights must not count its bias in steps too small for int32.
        whole, steps = _quantised(weight, np.abs(bias) / sums / 2**30)
        parts = (whole, steps), (np.rint(bias / (steps * sums)).astype(np.int32), steps * sums)
        rounded = (
            self("DequantizeLinear", values, step, np.zeros(len(step), values.dtype), axis=0)
            for values, step in parts
        )
        return self("Conv", maps, *rounded, **layout)

    def serialised(self, outputs: Sequence[str]) -> bytes:
        results = [helper.make_tensor_value_info(each, TensorProto.FLOAT, None) for each in outputs]
        model = helper.make_model(
            helper.make_graph(self._nodes, "graph", self._inputs, results, self._constants),
            ir_version=_IR_VERSION,
            opset_imports=[helper.make_opsetid("", _OPSET), helper.make_opsetid(_RUNTIME, 1)],
        )
        return bytes(model.SerializeToString())


def _quantised(weight: np.ndarray, least: ArrayLike = 0) -> tuple[np.ndarray, np.ndarray]:
    """Small whole numbers, and for each output (the first axis) the step that they count."""
    rows = weight.reshape(len(weight), -1)
    steps = np.maximum(np.abs(rows).max(axis=1).clip(1e-12) / _LARGEST_WEIGHT, least)
    return np.rint(rows / steps[:, None]).astype(np.int8).reshape(weight.shape), steps
