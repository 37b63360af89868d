"""The array types that signatures use, and named arrays as bytes."""

import io
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Integers = NDArray[np.integer[Any]]
Booleans = NDArray[np.bool_]
Image = NDArray[np.uint8]
"""Rows x columns x RGB, unless its name says grey."""


def pack_arrays(arrays: Mapping[str, Any], *, compress: bool = False) -> bytes:
    """As an `.npz` file."""
    content = io.BytesIO()
    (np.savez_compressed if compress else np.savez)(content, **arrays)
    return content.getvalue()


def unpack_arrays(content: bytes) -> dict[str, NDArray[Any]]:
    with np.load(io.BytesIO(content), allow_pickle=False) as stored:
        return dict(stored)
