"""The array types that signatures use, and named arrays as bytes."""

import io
from collections.abc import Mapping
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Integers = NDArray[np.integer[Any]]
Booleans = NDArray[np.bool_]
Image = NDArray[np.uint8]
"""Rows x columns x RGB, unless its name says grey."""
_Real = TypeVar("_Real", np.float32, np.float64)


def length(vectors: NDArray[_Real]) -> NDArray[_Real]:
    """Of vectors whose first axis is x and y. Several times faster than `np.hypot`."""
    squares = vectors[0] * vectors[0]
    squares += vectors[1] * vectors[1]
    return np.asarray(np.sqrt(squares))


def pack_arrays(arrays: Mapping[str, Any], *, compress: bool = False) -> bytes:
    """As an `.npz` file."""
    content = io.BytesIO()
    (np.savez_compressed if compress else np.savez)(content, **arrays)
    return content.getvalue()


def unpack_arrays(content: bytes) -> dict[str, NDArray[Any]]:
    with np.load(io.BytesIO(content), allow_pickle=False) as stored:
        return dict(stored)
