"""Dwell, visits, transitions and looks over time. Times are seconds."""

import numpy as np
import polars as pl

from gazelab.core.errors import InputError
from gazelab.core.sums import stable_mean, stable_sum
from gazelab.events.looks import Looks

MAX_GAP_MS = 1000
"""With no look at all for longer than this, a visit is over and no transition is counted."""

_DURATION = pl.col("offset") - pl.col("onset")


def aoi_visits(looks: Looks, *, max_gap_ms: float = MAX_GAP_MS) -> pl.DataFrame:
    """A row per unbroken run of looks at an area: `trial, aoi, visit, onset, offset, dwell`.

    `dwell` adds up its looks, leaving out the saccades and blinks between them.
    """
    goes_on = (pl.col("step").diff() == 1) & (
        pl.col("onset") - pl.col("offset").shift() <= max_gap_ms / 1000
    )
    return (
        looks.table.drop_nulls("aoi")
        .with_columns(visit=(~goes_on.fill_null(False)).cum_sum().over("trial", "aoi"))
        .group_by("trial", "aoi", "visit", maintain_order=True)
        .agg(pl.min("onset"), pl.max("offset"), dwell=stable_sum(_DURATION))
    )


def aoi_measures(looks: Looks, *, max_gap_ms: float = MAX_GAP_MS) -> pl.DataFrame:
    """A row per trial and area shown in it.

    An area that was never looked at has 0 `fixations`, `dwell` and `visits`, and a null
    `time_to_first_fixation`. A trial with no look at all has nulls throughout: it says nothing of
    where the person looked. `dwell_share` is a share of the trial's looking time. A look at
    overlapping areas counts for each. `time_to_first_fixation` runs from when the area appears, and
    is 0 if gaze was there already.
    """
    keys = ["trial", "aoi"]
    first_event = pl.col("event") == pl.col("event").first()
    looked = looks.table.group_by(keys).agg(
        fixations=pl.col("event").n_unique(),
        dwell=stable_sum(_DURATION),
        first=pl.col("onset").first(),
        first_fixation_duration=stable_sum(_DURATION.filter(first_event)),
    )
    visits = aoi_visits(looks, max_gap_ms=max_gap_ms)
    visited = visits.group_by(keys).agg(visits=pl.len(), mean_visit_duration=stable_mean(_DURATION))
    total = looks.table.filter("innermost").group_by("trial").agg(looking=stable_sum(_DURATION))
    counts = pl.col("fixations", "dwell", "visits").fill_null(0)
    return (
        looks.shown.join(looked, on=keys, how="left", maintain_order="left")
        .join(visited, on=keys, how="left", maintain_order="left")
        .join(total, on="trial", how="left", maintain_order="left")
        .with_columns(pl.when(pl.col("looking").is_not_null()).then(counts).name.keep())
        .select(
            *keys,
            pl.col("fixations").cast(pl.Int64),
            "dwell",
            (pl.col("dwell") / pl.col("looking")).alias("dwell_share"),
            (pl.col("first") - pl.col("appears")).clip(0).alias("time_to_first_fixation"),
            "first_fixation_duration",
            pl.col("visits").cast(pl.Int64),
            "mean_visit_duration",
        )
    )


def summarise_aois(measures: pl.DataFrame) -> pl.DataFrame:
    """Each area's means over the `trials` with data, and the share in which it was `looked_at`."""
    return measures.group_by("aoi", maintain_order=True).agg(
        pl.col("dwell").count().alias("trials"),
        (pl.col("fixations") > 0).mean().alias("looked_at"),
        pl.col(pl.Float64, pl.Int64).mean(),
    )


def aoi_transitions(
    looks: Looks, *, direct: bool = False, max_gap_ms: float = MAX_GAP_MS
) -> pl.DataFrame:
    """How often gaze went from one area to another: `trial, source, target, count`.

    Looks at no area are passed over, unless `direct` makes them break the chain.
    """
    silence = pl.col("onset") - pl.col("offset").shift() > max_gap_ms / 1000
    path = looks.table.filter("innermost").with_columns(
        chain=silence.fill_null(False).cum_sum().over("trial")
    )
    return (
        (path if direct else path.drop_nulls("aoi"))
        .select("trial", source=pl.col("aoi").shift().over("trial", "chain"), target="aoi")
        .filter(pl.col("source") != pl.col("target"))
        .group_by("trial", "source", "target", maintain_order=True)
        .agg(count=pl.len().cast(pl.Int64))
    )


def looks_over_time(looks: Looks, *, bin_ms: float = 50, by_trial: bool = False) -> pl.DataFrame:
    """The `share` of each bin spent looking at each area: `aoi, onset, offset, share, trials`.

    It is the mean over the trials that show the area, have a look and last into the bin; `by_trial`
    keeps those apart. Saccades, blinks and looks elsewhere make up the rest of the bin.
    """
    if not bin_ms >= 1:
        raise InputError(f"bin_ms is {bin_ms}. Give 1 or more.")
    width = bin_ms / 1000
    shown = looks.shown.join(looks.table, on="trial", how="semi", maintain_order="left")
    lengths = looks.trials.select("trial", length=_DURATION, onset=0.0, offset=_DURATION)
    present = _binned(lengths, width).select("trial", "bin", span="time")
    keys = ["trial", "aoi", "bin"]
    dwell = _binned(looks.table.drop_nulls("aoi"), width).group_by(keys).agg(pl.sum("time"))
    shares = dwell.join(present, on=["trial", "bin"]).select(
        *keys, share=pl.col("time") / pl.col("span")
    )
    kept = keys[:2] if by_trial else keys[1:2]
    # Counting the trials by their last bin spares a row for every trial, area and bin.
    ending = shown.join(present.group_by("trial").agg(pl.max("bin")), on="trial")
    ending = ending.group_by(*kept, "bin").agg(ended=pl.len())
    grid = ending.group_by(kept).agg(pl.max("bin"))
    grid = grid.with_columns(bin=pl.int_ranges(pl.col("bin") + 1)).explode("bin")
    grid = (
        shown.select(kept)
        .unique(maintain_order=True)
        .join(grid, on=kept, maintain_order="left_right")
    )
    for part in (ending, shares.group_by(*kept, "bin").agg(pl.sum("share"))):
        grid = grid.join(part, on=[*kept, "bin"], how="left", maintain_order="left")
    trials = pl.col("ended").fill_null(0).cum_sum(reverse=True).over(kept)
    return grid.select(
        *kept,
        onset=pl.col("bin") * width,
        offset=(pl.col("bin") + 1) * width,
        share=pl.col("share").fill_null(0) / trials,
        trials=trials,
    )


def pool_looks_over_time(tables: pl.DataFrame) -> pl.DataFrame:
    """Stacked results of `looks_over_time` with one `bin_ms`, as one mean over all trials."""
    share = (pl.col("share") * pl.col("trials")).sum() / pl.sum("trials")
    return tables.group_by("aoi", "onset", "offset", maintain_order=True).agg(
        share, pl.sum("trials")
    )


def _binned(intervals: pl.DataFrame, width: float) -> pl.DataFrame:
    """Each interval once for every `bin` that it reaches, with the `time` it spends there."""
    first = np.floor(np.round(intervals["onset"].to_numpy() / width, 6)).astype(int)
    last = np.ceil(np.round(intervals["offset"].to_numpy() / width, 6)).astype(int)
    start = pl.col("bin") * width
    return (
        intervals.with_columns(bin=pl.int_ranges(pl.Series(first), pl.Series(last)))
        .filter(pl.Series(last > first))
        .explode("bin")
        .with_columns(
            time=pl.min_horizontal("offset", start + width) - pl.max_horizontal("onset", start)
        )
    )
