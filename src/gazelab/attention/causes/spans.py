"""Tables of spans from `onset` to `offset`: joined, cut, and tested against each other."""

from collections.abc import Sequence

import numpy as np
import polars as pl

_TOUCHING_S = 0.002
_ONSET, _OFFSET = pl.col("onset"), pl.col("offset")


def merged(rows: pl.DataFrame, by: Sequence[str]) -> pl.DataFrame:
    """The unbroken runs of rows that agree in `by`."""
    rows = rows.sort("onset").with_columns(until=_OFFSET.cum_max().shift().over(by))
    starts = (pl.col("until") + _TOUCHING_S < _ONSET).fill_null(True)
    runs = rows.with_columns(run=starts.cum_sum().over(by)).group_by(
        *by, "run", maintain_order=True
    )
    return runs.agg(_ONSET.min(), _OFFSET.max()).drop("run").filter(_OFFSET > _ONSET)


def pieces(rows: pl.DataFrame, edges: pl.Series) -> pl.DataFrame:
    """The rows, each cut at those of the rising `edges` that lie inside it."""
    cuts = np.concatenate([[-np.inf], edges.to_numpy(), [np.inf]])
    onset, offset = rows["onset"].to_numpy(), rows["offset"].to_numpy()
    first = np.searchsorted(cuts, onset, side="right") - 1
    counts = np.maximum(np.searchsorted(cuts, offset) - first, 1)
    row = np.repeat(np.arange(len(rows)), counts)
    cell = first[row] + np.arange(len(row)) - np.repeat(np.cumsum(counts) - counts, counts)
    return rows[row].with_columns(
        onset=np.maximum(onset[row], cuts[cell]), offset=np.minimum(offset[row], cuts[cell + 1])
    )


def covered(rows: pl.DataFrame, spans: pl.DataFrame, by: Sequence[str] = ()) -> pl.Series:
    """Whether each row's middle lies in a span that agrees with it in `by`."""
    name = pl.concat_str(pl.lit(""), *(pl.col(part).fill_null("") for part in by), separator="\0")
    middles = rows.select(at=(_ONSET + _OFFSET) / 2, name=name).with_row_index().sort("at")
    ends = spans.sort("onset").select("offset", at="onset", name=name)
    ends = ends.with_columns(_OFFSET.cum_max().over("name"))
    found = middles.join_asof(ends, on="at", by="name", check_sortedness=False).sort("index")
    return (found["at"] < found["offset"]).fill_null(False)
