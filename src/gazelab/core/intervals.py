"""Runs of equal values, and intervals from `onset` (inclusive) to `offset` (exclusive)."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import ArrayLike, NDArray

from gazelab.core.arrays import Booleans, Floats, Integers

_ONSET, _OFFSET = pl.col("onset"), pl.col("offset")


def runs(values: NDArray[Any]) -> tuple[Integers, Integers]:
    """The first index of each run of equal values, and the index after its last."""
    changes = np.flatnonzero(values[1:] != values[:-1]) + 1
    if len(values) == 0:
        return changes, changes
    return np.concatenate([[0], changes]), np.concatenate([changes, [len(values)]])


def true_runs(flags: Booleans, joined: Booleans | None = None) -> tuple[Integers, Integers]:
    """The same for runs of true. A sample that is not `joined` to the one before starts anew."""
    continues = np.zeros(len(flags) + 1, dtype=bool)
    np.logical_and(flags[1:], flags[:-1], out=continues[1:-1])
    if joined is not None:
        continues[1:-1] &= joined[1:]
    return np.flatnonzero(flags > continues[:-1]), np.flatnonzero(flags > continues[1:]) + 1


def sums_between(values: NDArray[Any], first: Integers, after: Integers) -> Floats:
    """The sum of each `values[first:after]`, in one pass however the ranges overlap."""
    edges = np.unique(np.r_[0, first, after])
    parts = np.add.reduceat(values, edges[edges < len(values)], dtype=float)
    running = np.r_[0, np.cumsum(parts)]
    return np.asarray(running[edges.searchsorted(after)] - running[edges.searchsorted(first)])


def within(times: ArrayLike, intervals: pl.DataFrame) -> Booleans:
    """Whether each time lies in any of the intervals, which may overlap."""
    begun, ended = (
        np.searchsorted(intervals[edge].sort(), np.asarray(times), "right")
        for edge in ("onset", "offset")
    )
    return np.asarray(begun > ended)


def merged(intervals: pl.DataFrame, by: Sequence[str] = (), gap: float = 0.0) -> pl.DataFrame:
    """The intervals that agree in `by`, joined where at most `gap` lies between them."""
    groups = [pl.col(name) for name in by] or [pl.lit(0)]
    rows = intervals.sort("onset").with_columns(until=_OFFSET.cum_max().shift().over(groups))
    starts = (pl.col("until") + gap < _ONSET).fill_null(True)
    joined = rows.with_columns(run=starts.cum_sum().over(groups))
    spans = joined.group_by(*by, "run", maintain_order=True).agg(_ONSET.min(), _OFFSET.max())
    return spans.drop("run").filter(_OFFSET > _ONSET)


def cut_at(intervals: pl.DataFrame, edges: pl.Series) -> pl.DataFrame:
    """The intervals, each cut at those of the rising `edges` that lie inside it."""
    cuts = np.concatenate([[-np.inf], edges.to_numpy(), [np.inf]])
    onset, offset = intervals["onset"].to_numpy(), intervals["offset"].to_numpy()
    first = np.searchsorted(cuts, onset, side="right") - 1
    counts = np.maximum(np.searchsorted(cuts, offset) - first, 1)
    row = np.repeat(np.arange(len(intervals)), counts)
    cell = first[row] + np.arange(len(row)) - np.repeat(np.cumsum(counts) - counts, counts)
    return intervals[row].with_columns(
        onset=np.maximum(onset[row], cuts[cell]), offset=np.minimum(offset[row], cuts[cell + 1])
    )


def covered(intervals: pl.DataFrame, others: pl.DataFrame, by: Sequence[str] = ()) -> pl.Series:
    """Whether each interval's middle lies in one of the `others` that agrees with it in `by`."""
    name = pl.concat_str(pl.lit(""), *(pl.col(part).fill_null("") for part in by), separator="\0")
    middles = intervals.select(at=(_ONSET + _OFFSET) / 2, name=name).with_row_index().sort("at")
    ends = others.sort("onset").select("offset", at="onset", name=name)
    ends = ends.with_columns(_OFFSET.cum_max().over("name"))
    found = middles.join_asof(ends, on="at", by="name", check_sortedness=False).sort("index")
    return (found["at"] < found["offset"]).fill_null(False)
