"""Reading measures for areas of interest that have an order. Times are seconds."""

import numpy as np
import polars as pl

from gazelab.core.errors import InputError
from gazelab.events.measures.looks import Looks

_SCHEMA = {
    "trial": pl.String,
    "order": pl.Float64,
    "skipped": pl.Boolean,
    "first_fixation": pl.Float64,
    "single_fixation": pl.Float64,
    "first_pass": pl.Float64,
    "go_past": pl.Float64,
    "rereading": pl.Float64,
    "total_time": pl.Float64,
    "regression_out": pl.Boolean,
    "regressions_in": pl.Int64,
}


def reading_measures(looks: Looks) -> pl.DataFrame:
    """A row per trial and ordered area.

    The first pass is the first run of fixations on an area, if none further on came before it.
    Otherwise the area was `skipped`, and its first-pass measures are null, not 0. An area beyond
    the furthest one reached is neither read nor skipped.

    - `first_fixation`, `single_fixation` (if it was the only one), `first_pass` (gaze duration).
    - `go_past`: all fixations from the first pass until gaze lands further on, or the trial ends.
    - `rereading`, `total_time`: fixations on the area outside the first pass, and all of them.
    - `regression_out`: whether the first pass was left for an earlier area.
    - `regressions_in`: how often gaze came to it from a later area.

    A fixation on no ordered area ends a first pass and counts towards `go_past`.

    Args:
        looks: A result of `find_looks`. Its areas need an `order`.

    Returns:
        `trial, aoi, order, skipped` and the measures above, with times in seconds.
    """
    ordered = looks.shown.drop_nulls("order").drop("appears")
    if ordered.is_empty() and len(looks.areas):
        raise InputError("Reading measures need areas with an order. Add an 'order' column.")
    # A step's rows run from its smallest area to its largest, so this takes the smallest ordered.
    path = (
        looks.table.join(ordered, on=["trial", "aoi"], how="left", maintain_order="left")
        .group_by("trial", "step", maintain_order=True)
        .agg(
            pl.col("order").drop_nulls().first(), time=(pl.col("offset") - pl.col("onset")).first()
        )
        .partition_by("trial", as_dict=True)
    )
    rows = [
        (trial, *row)
        for trial, places in ordered.group_by("trial").agg(pl.col("order").unique()).iter_rows()
        if (trial,) in path
        for row in _read(path[trial,], places)
    ]
    measures = pl.DataFrame(rows, schema=_SCHEMA, orient="row")
    return ordered.join(measures, on=["trial", "order"], how="left", maintain_order="left")


def _read(path: pl.DataFrame, places: list[float]) -> list[tuple[object, ...]]:
    order, time = path.select("order", "time").to_numpy().T
    furthest = np.fmax.accumulate(np.nan_to_num(order, nan=-np.inf))
    elapsed = np.r_[0, np.cumsum(time)]
    run_ends = np.r_[np.flatnonzero(order[1:] != order[:-1]) + 1, len(order)]
    on_text = np.flatnonzero(~np.isnan(order))
    regressed_to = order[on_text[1:]][np.diff(order[on_text]) < 0]
    rows: list[tuple[object, ...]] = []
    for place in places:
        total, returns = float(time[order == place].sum()), int((regressed_to == place).sum())
        entry = np.searchsorted(furthest, place)
        if entry == len(order) or order[entry] != place:
            skipped = True if entry < len(order) else None
            rows.append((place, skipped, None, None, None, None, total, total, None, returns))
            continue
        leave = run_ends[np.searchsorted(run_ends, entry, side="right")]
        past = np.searchsorted(furthest, place, side="right")
        following = on_text[np.searchsorted(on_text, leave) :]
        rows.append(
            (
                place,
                False,
                time[entry],
                time[entry] if leave == entry + 1 else None,
                elapsed[leave] - elapsed[entry],
                elapsed[past] - elapsed[entry],
                float(time[leave:][order[leave:] == place].sum()),
                total,
                bool(len(following) and order[following[0]] < place),
                returns,
            )
        )
    return rows
