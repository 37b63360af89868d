"""A source's time stamps: their unit, and clocks that start again in mid-file."""

from collections.abc import Collection
from itertools import pairwise

import numpy as np
import polars as pl

from gazelab.core.arrays import Integers
from gazelab.core.clock import sampling_interval
from gazelab.core.errors import InputError
from gazelab.formats.source import Source

TICKS_PER_SECOND = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}
_FASTEST_HZ = 2500
UNIT_SPELLINGS = {
    "s": "s|secs?|seconds?",
    "ms": "ms|msecs?|millis|milliseconds?",
    "us": "us|usecs?|micros|microseconds?",
    "ns": "ns|nsecs?|nanos|nanoseconds?",
}


def usual_step(stamps: pl.Series) -> float:
    """The sampling interval of stamps in any order, or 0 if there is none."""
    return sampling_interval(stamps.drop_nulls().sort().to_numpy())


def is_too_fast(stamps: pl.Series, unit: str) -> bool:
    return 0 < usual_step(stamps.head(10_000).unique()) < TICKS_PER_SECOND[unit] / _FASTEST_HZ


def infer_unit(
    source: Source,
    stamps: pl.Series,
    units: Collection[str] = tuple(TICKS_PER_SECOND),
    rates_hz: tuple[float, float] = (0.99, _FASTEST_HZ),
) -> str:
    """The one unit in which the stamps show a rate that trackers have, unless the user gave it."""
    if source.options.time_unit:
        return source.options.time_unit
    times = stamps.drop_nulls().to_numpy()
    # Two eyes in rows of their own share each stamp, and a list may run backwards.
    if (repeats := times[:-1] == times[1:]).any():
        times = times[~np.r_[repeats, False]]
    step = sampling_interval(times) or sampling_interval(times[::-1])
    if not step:
        return next(iter(units))
    rates = {unit: TICKS_PER_SECOND[unit] / step for unit in units}
    fitting = [unit for unit, rate in rates.items() if rates_hz[0] <= rate <= rates_hz[1]]
    if len(fitting) > 1 and (given := source.options.rate_hz):
        fitting = [unit for unit in fitting if given / 2 < rates[unit] < given * 2] or fitting
    if len(fitting) != 1:
        readings = " or ".join(f"{rates[unit]:g} Hz in {unit}" for unit in fitting or rates)
        raise InputError(
            f"{source.path}: the unit of column '{stamps.name}' is ambiguous. Its steps of "
            f"{step:g} mean {readings}. Say which with `time_unit`."
        )
    return fitting[0]


def restarts(stamps: pl.Series, unit: str, parts: pl.Series | None = None) -> Integers:
    """The rows at which the clock goes back to run through the same times again.

    A stray stamp or rows out of order are no restart: sorting puts those right.
    `parts` names the trial or block of each row.
    """
    none = np.array([], dtype=int)
    if stamps.is_sorted():
        return none
    times = stamps.to_numpy()
    steps = np.diff(times)
    falls = np.flatnonzero(steps < 0) + 1
    new_part = np.zeros(len(falls), dtype=bool)
    if parts is not None:
        new_part = parts.ne_missing(parts.shift()).to_numpy()[falls]
    if not new_part.all() and len(falls) > len(times) / 4:
        return none
    before, after = times[np.maximum(falls - 2, 0)], times[np.minimum(falls + 1, len(times) - 1)]
    fall = np.minimum(before, times[falls - 1]) - np.maximum(after, times[falls])
    to_start = (times[falls] <= times[0] + np.median(np.abs(steps))) & (fall > 0)
    rows = falls[new_part | to_start | (fall > TICKS_PER_SECOND[unit] / 2)]
    # Sorting would weave the runs into each other, where rows merely misplaced would join up.
    run = np.searchsorted(rows, np.argsort(times, kind="stable"), side="right")
    return rows if np.count_nonzero(np.diff(run)) > 2 * len(rows) else none


def end_to_end(
    source: Source, stamps: pl.Series, unit: str, parts: pl.Series | None = None
) -> pl.DataFrame:
    """For each row, the `shift` that lays the runs of a restarting clock one second apart.

    `time` is the stamp plus the shift, and `block` counts the runs.
    """
    rows = restarts(stamps, unit, parts)
    block = np.searchsorted(rows, np.arange(len(stamps)), side="right").astype(np.int32)
    shifts = [0]
    if len(rows):
        source.note(
            f"the clock starts again {len(rows)} times. The runs are laid end to end, "
            "one second apart, as blocks."
        )
        for earlier, later in pairwise(np.split(stamps.to_numpy(), rows)):
            shifts.append(shifts[-1] + earlier.max() - later.min() + TICKS_PER_SECOND[unit])
    shift = pl.Series(np.array(shifts)[block])
    return pl.DataFrame({"time": stamps + shift, "shift": shift, "block": block})
