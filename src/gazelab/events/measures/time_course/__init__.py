"""Time courses: epochs of samples on one time grid, and looks at areas bin by bin."""

from collections.abc import Sequence
from typing import Literal

import numpy as np
import polars as pl

from gazelab.core.errors import InputError
from gazelab.core.recording import Recording
from gazelab.events.measures.looks import Looks
from gazelab.events.measures.trials import match_messages
from gazelab.events.sampling import Sampling

MAX_ROWS = 200_000_000
_DURATION = pl.col("offset") - pl.col("onset")


def cut_epochs(
    recording: Recording,
    at: str | pl.DataFrame,
    start_ms: float,
    end_ms: float,
    *,
    columns: Sequence[str] | None = None,
    rate_hz: float | None = None,
) -> pl.DataFrame:
    """A row per epoch and grid point: `epoch` (from 0), its labels, `time` from its zero, samples.

    `at` is a regular expression for messages, or a table with `onset` or `time`, such as trials or
    saccades. Each point takes the nearest sample, and is null in a gap or outside the recording.

    Args:
        recording: The recording.
        at: What marks each epoch's zero.
        start_ms: The epoch's start, from its zero.
        end_ms: Its end, which is not included.
        columns: The samples' columns to keep. By default all.
        rate_hz: The grid's rate. By default the recording's.

    Examples:
        >>> time = np.arange(100) / 10
        >>> samples = pl.DataFrame({"time": time, "x": 0.0, "y": 0.0, "pupil": 3 + time})
        >>> tones = pl.DataFrame({"time": [2.0, 5.0], "text": "tone"})
        >>> epochs = cut_epochs(Recording(samples, messages=tones), "tone", -100, 200)
        >>> average_epochs(subtract_baseline(epochs, -100, 0))["mean"].round(3).to_list()
        [0.0, 0.1, 0.2]
    """
    sampling = Sampling.of(recording)
    zeros = match_messages(recording, at) if isinstance(at, str) else at
    clock = "onset" if "onset" in zeros.columns else "time"
    if clock not in zeros.columns:
        raise InputError("Epochs need a pattern, or a table with an 'onset' or a 'time' column.")
    names = [name for name in columns or recording.samples.columns if name != "time"]
    if absent := set(names) - set(recording.samples.columns):
        raise InputError(
            f"The samples have no column '{min(absent)}'. "
            f"They have: {', '.join(recording.samples.columns)}."
        )
    # Rounded, so that people whose clocks differ by a hair still share a grid.
    rate = float(f"{1 / sampling.step_s:.3g}") if rate_hz is None else rate_hz
    if not (start_ms < end_ms and rate > 0):
        raise InputError("An epoch needs `start_ms` before `end_ms`, and a positive `rate_hz`.")
    if (end_ms - start_ms) / 1000 * rate * len(zeros) > MAX_ROWS:
        raise InputError(
            f"These epochs exceed {MAX_ROWS:,} rows. Shorten them, or lower `rate_hz`."
        )
    first, last = np.ceil(np.round(np.array([start_ms, end_ms]) / 1000 * rate, 6))
    grid = np.arange(first, last) / rate

    wanted = (zeros[clock].to_numpy()[:, None] + grid).ravel()
    time = sampling.time
    after = np.searchsorted(time, wanted).clip(1, len(time) - 1)
    nearest = after - (wanted - time[after - 1] <= time[after] - wanted)
    between = sampling.joined[after] & (wanted >= time[0]) & (wanted <= time[-1])
    covered = between | (np.abs(time[nearest] - wanted) <= sampling.step_s / 2)
    values = recording.samples.select(names)[nearest]
    labels = zeros.select(pl.col(str)).drop(*names, "epoch", strict=False)
    epoch = np.repeat(np.arange(len(zeros)), len(grid))
    return pl.DataFrame({"epoch": epoch}).with_columns(
        *(label.gather(epoch) for label in labels),
        pl.Series("time", np.tile(grid, len(zeros))),
        *values.select(pl.when(pl.Series(covered)).then(pl.all()).name.keep()),
    )


def subtract_baseline(
    epochs: pl.DataFrame,
    start_ms: float = -200,
    end_ms: float = 0,
    *,
    column: str = "pupil",
    method: Literal["difference", "percent"] = "difference",
    min_valid: float = 0.5,
) -> pl.DataFrame:
    """Express `column` as its change from each epoch's median in the window, kept as `baseline`.

    An epoch with less than `min_valid` of the window measured becomes null: a baseline taken from
    the edge of a blink would shift all of it.

    Args:
        epochs: A result of `cut_epochs`.
        start_ms: The window's start, from the epoch's zero.
        end_ms: Its end, which is not included.
        column: The column to change.
        method: The change in the column's own unit, or in percent.
        min_valid: A share from 0 to 1.
    """
    if method not in ("difference", "percent"):
        raise InputError(f"The baseline method is '{method}'. Give 'difference' or 'percent'.")
    if column not in epochs.columns:
        raise InputError(f"The epochs have no column '{column}'. Name one in `column`.")
    inside = pl.col("time").is_between(start_ms / 1000, end_ms / 1000, closed="left")
    if len(epochs) and not epochs.select(inside.any()).item():
        raise InputError(
            f"The epochs have no point from {start_ms:g} to {end_ms:g} ms. "
            "Start them earlier, or move the baseline."
        )
    window = pl.col(column).filter(inside)
    baseline = pl.when(window.is_not_null().mean() >= min_valid).then(window.median())
    change = pl.col(column) - pl.col("baseline")
    if method == "percent":
        change = change / pl.col("baseline") * 100
    return epochs.with_columns(baseline=baseline.over("epoch")).with_columns(change)


def average_epochs(
    epochs: pl.DataFrame, column: str = "pupil", by: Sequence[str] = ()
) -> pl.DataFrame:
    """The `mean`, its standard error `sem` and the count `n` of epochs at each `time`.

    Args:
        epochs: A result of `cut_epochs` or `subtract_baseline`.
        column: The column to average.
        by: Labels whose values are kept apart, such as a condition.
    """
    value = pl.col(column)
    return (
        epochs.group_by(*by, "time")
        .agg(mean=value.mean(), sem=value.std() / value.count().sqrt(), n=value.count())
        .sort(*by, "time")
    )


def looks_over_time(looks: Looks, *, bin_ms: float = 50, by_trial: bool = False) -> pl.DataFrame:
    """The `share` of each bin spent looking at each area: `aoi, onset, offset, share, trials`.

    It is the mean over the trials that show the area, have a look and last into the bin; `by_trial`
    keeps those apart. Saccades, blinks and looks elsewhere make up the rest of the bin.

    Args:
        looks: A result of `find_looks`.
        bin_ms: The width of a bin.
        by_trial: Give each trial's shares, with a `trial` column.

    Returns:
        `onset` and `offset` are seconds from the stimulus's onset.
    """
    if not bin_ms >= 1:
        raise InputError(f"`bin_ms` is {bin_ms}. Give 1 or more.")
    width = bin_ms / 1000
    shown = looks.shown.join(looks.table, on="trial", how="semi", maintain_order="left")
    lengths = looks.trials.select("trial", length=_DURATION, onset=0.0, offset=_DURATION)
    present = split_by_bin(lengths, width).select("trial", "bin", span="time")
    keys = ["trial", "aoi", "bin"]
    dwell = split_by_bin(looks.table.drop_nulls("aoi"), width).group_by(keys).agg(pl.sum("time"))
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
    """Stacked results of `looks_over_time` with one `bin_ms`, as one mean over all trials.

    Args:
        tables: Those results, one below the other.
    """
    share = (pl.col("share") * pl.col("trials")).sum() / pl.sum("trials")
    return tables.group_by("aoi", "onset", "offset", maintain_order=True).agg(
        share, pl.sum("trials")
    )


def split_by_bin(intervals: pl.DataFrame, width: float) -> pl.DataFrame:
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
