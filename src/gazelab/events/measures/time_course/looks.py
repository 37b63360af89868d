"""Looks at areas in the bins of each epoch, and in its interest periods."""

from dataclasses import replace

import polars as pl

from gazelab.core.sums import stable_sum
from gazelab.events.measures.looks import Looks, aoi_measures
from gazelab.events.measures.time_course import (
    split_by_bin,
)
from gazelab.events.measures.time_course.epochs import (
    BIN_MS,
    HAIR_S,
    bin_of,
    epoch_windows,
    start_of_bin,
)
from gazelab.events.measures.trials import split_by_trial


def looks_by_period(looks: Looks, periods: pl.DataFrame) -> pl.DataFrame:
    """`aoi_measures` within each interest period. A fixation is cut at the period's edges.

    Args:
        looks: A result of `find_looks`.
        periods: A result of `find_periods`.

    Returns:
        `epoch, trial, period, aoi` and the measures, with times from the period's start.
    """
    measures = aoi_measures(_during(looks, periods))
    labels = periods.select("epoch", "trial", "period")[measures["trial"].cast(pl.Int64)]
    return labels.hstack(measures.drop("trial"))


def _during(looks: Looks, windows: pl.DataFrame) -> Looks:
    """The looks in windows of their trials. Here `trial` is a window's row, as text."""
    windows = windows.select(
        "onset", "offset", own="trial", trial=pl.int_range(pl.len()).cast(pl.String)
    )
    zeros = looks.trials.select(own="trial", zero="onset")
    placed = windows.join(zeros, "own", maintain_order="left")
    placed = placed.select("trial", window_of="own", lead=pl.col("onset") - pl.col("zero"))
    times = pl.col("onset", "offset")
    table = looks.table.rename({"trial": "own"}).join(zeros, "own", maintain_order="left")
    table = table.with_columns(times + pl.col("zero"))
    if looks.counts_samples:  # A sample lies in a window or not, and is never cut.
        table = table.rename({"onset": "time"}).with_columns(pl.col("time") + HAIR_S)
    table = split_by_trial(table, windows).rename({"time": "onset"}, strict=False)
    table = table.join(placed, "trial", maintain_order="left").filter(own=pl.col("window_of"))
    table = table.with_columns(times - pl.col("zero") - pl.col("lead"))
    areas = placed.join(
        looks.areas, left_on="window_of", right_on="trial", maintain_order="left_right"
    ).with_columns(pl.col("time", "onset", "offset") - pl.col("lead"))
    return replace(
        looks,
        table=table.select(looks.table.columns),
        areas=areas.select(looks.areas.columns),
        trials=windows,
    )


def looks_by_epoch(
    looks: Looks,
    epochs: pl.DataFrame,
    epoch_ms: tuple[float, float] | None = None,
    bin_ms: float = BIN_MS,
) -> pl.DataFrame:
    """Each area's share of each bin of each epoch. A bin with no gaze in its trial has no row.

    Args:
        looks: A result of `find_looks`.
        epochs: A result of `find_epochs`.
        epoch_ms: The span around time 0. By default from 0 to the epoch's end, at most 10 s.
        bin_ms: The width of a bin.

    Returns:
        `epoch, aoi, time` (the bin's start, s) and `share`, which is `inside` over `total`. Those
        are numbers of samples with gaze, or else seconds of looking and seconds that were not lost.

    Examples:
        >>> import numpy as np
        >>> from gazelab import Recording
        >>> from gazelab.events.measures import find_epochs, find_looks
        >>> x = [0.0, 0.0, 0.0, 50.0, 50.0, 50.0]
        >>> recording = Recording(pl.DataFrame({"time": np.arange(6) / 10, "x": x, "y": 5.0}))
        >>> face = pl.DataFrame([{"name": "face", "shape": "box", "x": [20, 80], "y": [0, 9]}])
        >>> looks = find_looks(recording, None, face)
        >>> looks_by_epoch(looks, find_epochs(recording), bin_ms=200)["time", "share"].rows()
        [(0.0, 0.0), (0.2, 0.5), (0.4, 1.0)]
    """
    windows, start_ms, _ = epoch_windows(epochs, epoch_ms, bin_ms)
    within, keys = _during(looks, windows), ["trial", "bin"]
    if looks.counts_samples:
        binned = within.table.with_columns(bin=bin_of(pl.col("onset"), bin_ms))
        inside = binned.group_by(*keys, "aoi").agg(inside=pl.len())
        total = binned.filter("innermost").group_by(keys).agg(total=pl.len())
    else:
        binned = split_by_bin(within.table, bin_ms / 1000)
        inside = binned.group_by(*keys, "aoi").agg(inside=stable_sum(pl.col("time")).round(9))
        total = _tracked(looks, within.trials, bin_ms / 1000)
    rows = within.shown.join(total.sort("bin"), "trial", maintain_order="left_right")
    rows = rows.join(inside, [*keys, "aoi"], "left", maintain_order="left")
    return rows.with_columns(pl.col("inside").fill_null(0)).select(
        epoch=windows["epoch"].gather(rows["trial"].cast(pl.Int64)),
        aoi="aoi",
        time=start_of_bin(start_ms, bin_ms),
        share=(pl.col("inside") / pl.col("total")).clip(upper_bound=1),
        inside="inside",
        total="total",
    )


def _tracked(looks: Looks, windows: pl.DataFrame, width: float) -> pl.DataFrame:
    """The seconds of each window's bins that lie in its trial and were not lost."""
    seen = looks.trials.join(looks.table, "trial", "semi")
    spans = windows.join(seen.select(own="trial", first="onset", last="offset"), "own").select(
        "trial",
        zero="onset",
        onset=pl.max_horizontal("onset", "first"),
        offset=pl.min_horizontal("offset", "last"),
    )
    spans = spans.filter(pl.col("offset") > pl.col("onset")).sort("onset", "trial")
    lost = split_by_trial(looks.lost, spans).join(
        spans.select("trial", "zero"), "trial", maintain_order="left"
    )
    both = pl.concat(
        [spans.with_columns(sign=1), lost.select(spans.columns).with_columns(sign=-1)]
    ).with_columns(pl.col("onset", "offset") - pl.col("zero"))
    total = stable_sum(pl.col("time") * pl.col("sign")).round(9)
    bins = split_by_bin(both, width).group_by("trial", "bin").agg(total=total)
    return bins.filter(pl.col("total") > width / 1000)
