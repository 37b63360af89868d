"""The pupil's change from its baseline in the bins of each epoch."""

import math
from typing import Literal

import numpy as np
import polars as pl

from gazelab.core.recording import Recording
from gazelab.core.sums import stable_mean
from gazelab.events.measures.time_course import (
    cut_epochs,
    subtract_baseline,
)
from gazelab.events.measures.time_course.epochs import (
    BIN_MS,
    HAIR_S,
    bin_of,
    epoch_windows,
    start_of_bin,
)

BASELINE_MS, MAX_INTERPOLATED = 200, 0.5


def default_baseline(epoch_ms: tuple[float, float] | None) -> tuple[float, float]:
    """The 200 ms before time 0, or the epoch's first 200 ms if it starts later than those."""
    start = max(epoch_ms[0] if epoch_ms else 0, -BASELINE_MS)
    return start, start + BASELINE_MS


def pupil_by_epoch(
    cleaned: Recording,
    epochs: pl.DataFrame,
    epoch_ms: tuple[float, float] | None = None,
    bin_ms: float = BIN_MS,
    *,
    baseline_ms: tuple[float, float] | None = None,
    baseline: Literal["percent", "difference"] = "percent",
    max_interpolated: float = MAX_INTERPOLATED,
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The pupil's change from its baseline in each bin of each epoch that is not rejected.

    Args:
        cleaned: A result of `clean_pupil`.
        epochs: A result of `find_epochs`.
        epoch_ms: The span around time 0. By default from 0 to the epoch's end, at most 10 s.
        bin_ms: The width of a bin.
        baseline_ms: The span whose median is the baseline. By default the 200 ms before time 0, or
            the epoch's first 200 ms if it starts later than those.
        baseline: The change in percent, or in the pupil's own unit.
        max_interpolated: An epoch is rejected if a larger share of it was filled in or is missing.

    Returns:
        The curves: `epoch, time` (the bin's start, s) and its mean `pupil`. And a row per `epoch`:
        its `pupil_baseline`, the share `interpolated`, and the reason for a `rejection`.
    """
    windows, start_ms, end_ms = epoch_windows(epochs, epoch_ms, bin_ms)
    first, last = baseline_ms or default_baseline(epoch_ms)
    # A whole number of points in each bin, and no fewer than the tracker took.
    rate = math.ceil(round((cleaned.rate_hz or 1) * bin_ms / 1000, 2)) * 1000 / bin_ms
    points = cut_epochs(
        cleaned,
        epochs.select("onset"),
        min(start_ms, first),
        max(end_ms, last),
        columns=["pupil", "pupil_interpolated"],
        rate_hz=rate,
    )
    since = pl.col("time") - start_ms / 1000
    length = pl.lit(windows["offset"] - windows["onset"]).gather("epoch")
    points = subtract_baseline(points, first, last, method=baseline).filter(
        since.is_between(-HAIR_S, length - HAIR_S)
    )
    # What follows the end of a recording block was not filled in: the trial was merely short.
    flag = pl.col("pupil_interpolated")
    is_recorded = flag.backward_fill().is_not_null()
    missing = (flag.fill_null(True) | pl.col("pupil").is_null()).filter(is_recorded)
    quality = points.group_by("epoch").agg(
        pupil_baseline=pl.first("baseline"), interpolated=missing.mean()
    )
    share = pl.col("interpolated")
    quality = (
        pl.DataFrame({"epoch": np.arange(len(epochs))})
        .join(quality, "epoch", "left", maintain_order="left")
        .with_columns(
            interpolated=pl.when(pl.col("pupil_baseline").is_not_null()).then(share),
            rejection=pl.when(pl.col("pupil_baseline").is_null())
            .then(pl.lit("most of its baseline is missing"))
            .when(share.fill_null(1) > max_interpolated)
            .then(pl.lit(f"over {max_interpolated:.0%} of it is filled in or missing")),
        )
    )
    kept = points.filter(pl.lit(quality["rejection"].is_null()).gather("epoch"))
    curves = (
        kept.drop_nulls("pupil")
        .group_by("epoch", bin=bin_of(since, bin_ms), maintain_order=True)
        .agg(stable_mean(pl.col("pupil")))
        .select("epoch", time=start_of_bin(start_ms, bin_ms), pupil="pupil")
    )
    named = pl.lit(epochs["epoch"]).gather("epoch").alias("epoch")
    return curves.with_columns(named), quality.with_columns(named)
