"""Just enough of ONNX's wire format to hand a graph to onnxruntime.

The `onnx` package is not part of the core install. The numbers are the fields of onnx.proto.
"""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

_IR_VERSION, _OPSET = 8, 17
_FLOAT, _INT64 = 1, 7
_ONE_INTEGER, _INTEGERS = 2, 7


def node(kind: str, inputs: Sequence[str], output: str, **attributes: int | list[int]) -> bytes:
    described = [
        _message((1, name), (3, value), (20, _ONE_INTEGER))
        if isinstance(value, int)
        else _message((1, name), *((8, each) for each in value), (20, _INTEGERS))
        for name, value in attributes.items()
    ]
    sources = ((1, name) for name in inputs)
    return _message(*sources, (2, output), (4, kind), *((5, each) for each in described))


def model(
    nodes: Sequence[bytes],
    constants: Mapping[str, NDArray[Any]],
    inputs: Mapping[str, Sequence[int]],
    outputs: Sequence[str],
) -> bytes:
    """A model of float32 inputs, given by their shapes, and outputs."""
    graph = _message(
        *((1, each) for each in nodes),
        (2, "graph"),
        *((5, _tensor(name, values)) for name, values in constants.items()),
        *((11, _port(name, shape)) for name, shape in inputs.items()),
        *((12, _port(name, None)) for name in outputs),
    )
    return _message((1, _IR_VERSION), (7, graph), (8, _message((2, _OPSET))))


def _tensor(name: str, values: NDArray[Any]) -> bytes:
    kind, layout = (_FLOAT, "<f4") if np.issubdtype(values.dtype, np.floating) else (_INT64, "<i8")
    sizes = ((1, size) for size in values.shape)
    return _message(*sizes, (2, kind), (8, name), (9, values.astype(layout).tobytes()))


def _port(name: str, shape: Sequence[int] | None) -> bytes:
    tensor = _message((1, _FLOAT))
    if shape is not None:
        tensor += _message((2, _message(*((1, _message((1, size))) for size in shape))))
    return _message((1, name), (2, _message((1, tensor))))


def _message(*fields: tuple[int, int | str | bytes]) -> bytes:
    parts = []
    for number, value in fields:
        if isinstance(value, int):
            parts += [_varint(number << 3), _varint(value)]
        else:
            content = value.encode() if isinstance(value, str) else value
            parts += [_varint(number << 3 | 2), _varint(len(content)), content]
    return b"".join(parts)


def _varint(number: int) -> bytes:
    number %= 2**64
    groups = [number >> shift & 127 for shift in range(0, number.bit_length() or 1, 7)]
    return bytes([*(group | 128 for group in groups[:-1]), groups[-1]])
