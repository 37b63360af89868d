"""Sliding windows, and what falls inside each: every fatigue measure is taken over these."""

import math
from dataclasses import dataclass

import numpy as np
import polars as pl
from numpy.typing import ArrayLike

from gazelab.core.arrays import Floats
from gazelab.core.errors import InputError

MAX_WINDOWS = 5_000_000
_SLACK = 0.002  # of a window: a minute of samples ends a sample short of 60 s


@dataclass(frozen=True)
class Windows:
    """Sliding windows.

    Args:
        length_s: Of each window.
        step_s: From one onset to the next.
        smooth_s: The span of onsets that the sliding average takes in; 0 for none.

    Examples:
        >>> Windows(60, 30).over(0, 120).rows()
        [(0.0, 60.0), (30.0, 90.0), (60.0, 120.0)]
    """

    length_s: float = 60.0
    step_s: float = 10.0
    smooth_s: float = 30.0

    def __post_init__(self) -> None:
        for what, seconds in (("window", self.length_s), ("step", self.step_s)):
            if not 0 < seconds < math.inf:
                raise InputError(f"The {what} is {seconds:g} s. Give a positive number of seconds.")
        if not 0 <= self.smooth_s < math.inf:
            raise InputError(
                f"The sliding average spans {self.smooth_s:g} s. Give seconds, or 0 for none."
            )

    @property
    def neighbours(self) -> int:
        """How many windows on either side the sliding average takes in."""
        return int(self.smooth_s / 2 / self.step_s + 1e-9)

    @property
    def reach_s(self) -> float:
        """Smoothed windows whose onsets are this far apart share no sample."""
        return self.length_s + 2 * self.neighbours * self.step_s

    @property
    def shortest_span_s(self) -> float:
        """A recording shorter than this holds no window."""
        return self.length_s - min(_SLACK * self.length_s, self.step_s / 2)

    def over(self, start: float, end: float, name: str = "The recording") -> pl.DataFrame:
        """`onset` and `offset` of the whole windows from `start` to `end`."""
        spare = end - start - self.shortest_span_s
        if spare < 0:
            raise InputError(
                f"{name} lasts {end - start:.4g} s, which is shorter than one window of "
                f"{self.length_s:g} s. Give a shorter one with `length_s`."
            )
        if spare / self.step_s > MAX_WINDOWS:
            raise InputError(
                f"{name} lasts {end - start:.4g} s, so a step of {self.step_s:g} s gives over "
                f"{MAX_WINDOWS:,} windows. Give a longer `step_s`, or check the unit of time."
            )
        onset = start + self.step_s * np.arange(int(spare / self.step_s) + 1, dtype=float)
        return pl.DataFrame({"onset": onset, "offset": onset + self.length_s})

    def smooth(self, values: ArrayLike) -> Floats:
        """The centred sliding average of a value per window. NaN is skipped, and stays NaN."""
        numbers = np.asarray(values, dtype=float)
        known, index = np.isfinite(numbers), np.arange(len(numbers))
        reach = min(self.neighbours, len(numbers))
        first, last = np.maximum(index - reach, 0), np.minimum(index + reach + 1, len(index))
        sums, counts = (_running(part) for part in (np.where(known, numbers, 0), known))
        return ratio(sums[last] - sums[first], (counts[last] - counts[first]) * known)


def time_in(
    windows: pl.DataFrame, onset: ArrayLike, offset: ArrayLike, weight: ArrayLike = 1.0
) -> Floats:
    """The seconds of each window that intervals cover, weighted. They are sorted and disjoint."""
    onset, offset = np.asarray(onset, dtype=float), np.asarray(offset, dtype=float)
    if not len(onset):
        return np.zeros(len(windows))
    weights = np.broadcast_to(weight, onset.shape)
    before = np.zeros(len(onset) + 1)  # Filled in place: there may be an interval for each sample.
    np.subtract(offset, onset, out=before[1:])
    before[1:] *= weights
    np.cumsum(before, out=before)

    def until(time: Floats) -> Floats:
        at = np.maximum(np.searchsorted(onset, time, side="right") - 1, 0)
        begun = np.clip(time, onset[at], offset[at]) - onset[at]
        return np.asarray(before[at] + begun * weights[at])

    return until(windows["offset"].to_numpy()) - until(windows["onset"].to_numpy())


def sum_in(windows: pl.DataFrame, times: ArrayLike, values: ArrayLike = 1.0) -> Floats:
    """The sum over the events whose time is in each window; by default their number."""
    times = np.asarray(times, dtype=float)
    order = np.argsort(times, kind="stable")
    sums = _running(np.broadcast_to(np.asarray(values, dtype=float), times.shape)[order])
    first, last = (np.searchsorted(times[order], windows[edge]) for edge in ("onset", "offset"))
    return np.asarray(sums[last] - sums[first])


def mean_in(windows: pl.DataFrame, times: ArrayLike, values: ArrayLike) -> Floats:
    """The mean over the events in each window, NaN aside. NaN where there is none."""
    numbers = np.asarray(values, dtype=float)
    known = np.isfinite(numbers)
    times = np.asarray(times, dtype=float)[known]
    return ratio(sum_in(windows, times, numbers[known]), sum_in(windows, times))


def ratio(part: Floats, whole: Floats) -> Floats:
    """NaN where the whole is nothing."""
    return np.asarray(np.divide(part, whole, out=np.full(len(part), np.nan), where=whole > 1e-9))


def _running(values: ArrayLike) -> Floats:
    return np.concatenate([[0.0], np.cumsum(values, dtype=float)])
