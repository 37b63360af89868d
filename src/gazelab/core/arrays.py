"""Array types, quicker forms of what is done to every sample, and named arrays as bytes."""

import io
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np
from numpy.typing import NDArray

if TYPE_CHECKING:
    import polars as pl

Floats = NDArray[np.float64]
Integers = NDArray[np.integer[Any]]
Booleans = NDArray[np.bool_]
Image = NDArray[np.uint8]
"""Rows x columns x RGB, unless its name says grey."""
AT_ONCE = 2**17
"""Samples that are worked on together, where a copy of them all would be large."""
_Real = TypeVar("_Real", np.float32, np.float64)


def length(vectors: NDArray[_Real]) -> NDArray[_Real]:
    """Of vectors whose first axis is x and y. Several times faster than `np.hypot`."""
    squares = vectors[0] * vectors[0]
    squares += vectors[1] * vectors[1]
    return np.asarray(np.sqrt(squares))


def floats(column: "pl.Series", out: Floats | None = None) -> Floats:
    """With NaN for null. Polars' own way takes four times as long, and thrice the memory."""
    out = np.empty(len(column)) if out is None else out
    for start in range(0, len(column), AT_ONCE):
        part = column.slice(start, AT_ONCE).cast(float).rechunk()
        out[start : start + AT_ONCE] = part.fill_null(np.nan).to_numpy()
    return out


def quantile(values: Floats, share: float = 0.5) -> Floats:
    """`np.quantile` along the last axis, of values without NaN, in a third of the time."""
    low, beyond = divmod(share * (values.shape[-1] - 1), 1)
    parted = np.partition(values, int(low))  # NumPy has vector code for one place only.
    found = parted[..., int(low)]
    if beyond:
        found = found * (1 - beyond) + parted[..., int(low) + 1 :].min(axis=-1) * beyond
    return np.asarray(found)


def pack_arrays(arrays: Mapping[str, Any], *, compress: bool = False) -> bytes:
    """As an `.npz` file."""
    content = io.BytesIO()
    (np.savez_compressed if compress else np.savez)(content, **arrays)
    return content.getvalue()


def unpack_arrays(content: bytes) -> dict[str, NDArray[Any]]:
    with np.load(io.BytesIO(content), allow_pickle=False) as stored:
        return dict(stored)
