"""Gaze made fit for detection: stretches without gaps, on stamps that rise."""

import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property
from itertools import pairwise
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from gazelab.core.arrays import Booleans, Floats, Integers
from gazelab.core.clock import gaps, sampling_interval, spread_bursts
from gazelab.core.errors import GazelabWarning
from gazelab.events.blinks import Evidence
from gazelab.events.kinds import Labels, runs

# Stamps that step back by less than this are late arrivals. A longer step is another clock.
_LATE_S = 0.1
_STRAY_SAMPLES = 3
# An event goes on across a gap unless the missing time exceeds both of these.
_BRIDGED_S = 0.04
_BRIDGED_STEPS = 2.5
_ENOUGH_STEPS = 40

_Value = TypeVar("_Value", bound=np.generic)


class Sight(IntEnum):
    """What the tracker says of a sample."""

    SEEN = 0
    MISSING = 1
    NOT_SEEN = 2
    CLOSED = 3


@dataclass(frozen=True)
class Signal:
    """What holds for all traces of one recording."""

    rate_hz: float
    in_degrees: bool
    head_mounted: bool = False
    blinks_by: Evidence = Evidence.LOSS

    @property
    def tells_closed_eyes(self) -> bool:
        return self.blinks_by != Evidence.LOSS


@dataclass(frozen=True, eq=False)
class Trace:
    """One stretch of samples. `gaze` is 2 x n, and NaN wherever `sight` is not SEEN."""

    time: Floats
    gaze: Floats
    sight: Labels
    step: float
    end: float

    @cached_property
    def seen(self) -> Booleans:
        return np.asarray(self.sight == Sight.SEEN.value)

    @cached_property
    def edges(self) -> Floats:
        """Sample i lasts from `edges[i]` to `edges[i + 1]`."""
        return np.append(self.time, self.end)

    def usable(self, max_dropout_s: float) -> Booleans:
        """Seen, or in a loss between seen samples that is short and is no closing of the lids."""
        starts, stops = runs(self.seen)
        dropout = (starts > 0) & (stops < len(self.time))
        dropout &= self.edges[stops] - self.edges[starts] < max_dropout_s - 1e-9
        dropout &= np.maximum.reduceat(self.sight, starts) != Sight.CLOSED.value
        return self.seen | np.repeat(dropout, stops - starts)

    def hold(self, values: NDArray[_Value], at: Floats) -> NDArray[_Value]:
        """Each sample's value at the times `at`, held until the next sample."""
        if len(at) == len(self.time):
            return values
        return values[np.searchsorted(self.time, at, side="right") - 1]

    def filled(self) -> Floats:
        """The gaze with a straight line across each loss."""
        if self.seen.all() or not self.seen.any():
            return self.gaze
        time = self.time[self.seen]
        return np.stack([np.interp(self.time, time, axis[self.seen]) for axis in self.gaze])


def step_of(time: Floats, seen: Booleans | None = None) -> float:
    """The time between a trace's samples, in which rows of one stamp count once; 0 if none."""
    if (np.diff(time) >= 0).all():
        time = spread_bursts(time)
    first = np.diff(time, prepend=np.nan) != 0
    return sampling_interval(time[first], None if seen is None else seen[first], in_seconds=True)


def split_into_traces(
    time: Floats, gaze: Floats, sight: Labels, block: Integers | None, usual: float
) -> Iterator[Trace]:
    """Cut at gaps, between blocks and where the clock restarts; merge samples of one stamp.

    A long block is judged by its own step, up to four times the recording's `usual` one.
    """
    keep = np.isfinite(time)
    if (np.diff(time if keep.all() else time[keep]) < -_LATE_S).any():
        keep[keep] = ~_strays(time[keep])
    if not keep.all():
        time, gaze, sight = time[keep], gaze[:, keep], sight[keep]
        block = None if block is None else block[keep]
    cuts = np.diff(time) < -_LATE_S
    if cuts.any():
        warnings.warn(
            f"The clock jumps back {cuts.sum()} time(s), first at {time[cuts.argmax()]:.3f} s. "
            "Each part was searched on its own, and its events keep that part's times: "
            "tell them apart by the column 'stretch'.",
            GazelabWarning,
            stacklevel=3,
        )
    if block is not None:
        cuts |= block[1:] != block[:-1]
    for start, stop in pairwise([0, *np.flatnonzero(cuts) + 1, len(time)]):
        part = _rising(time[start:stop], gaze[:, start:stop], sight[start:stop])
        follows = stop < len(time) and time[stop] > part[0][-1]
        is_long = len(part[0]) > _ENOUGH_STEPS
        step = (
            sampling_interval(part[0], part[2] == Sight.SEEN.value, in_seconds=True)
            if is_long
            else usual
        )
        yield from _cut_at_gaps(
            *part, min(step, 4 * usual), limit=time[stop] if follows else np.inf
        )


def _strays(time: Floats) -> Booleans:
    """A few stamps in a row that leave the clock and come back to it, as a drop to zero does."""
    steps = np.diff(time)
    stray = np.zeros(len(time), dtype=bool)
    last = len(time) - 1
    for back in np.flatnonzero(steps < -_LATE_S):
        if stray[back] or stray[back + 1]:
            continue
        for count in range(1, _STRAY_SAMPLES + 1):
            if back - count >= 0 and time[back + 1] >= time[back - count]:
                stray[back - count + 1 : back + 1] = True
                break
            if back + count == last or time[back + count + 1] >= time[back]:
                stray[back + 1 : back + count + 1] = True
                break
    return stray


def _rising(time: Floats, gaze: Floats, sight: Labels) -> tuple[Floats, Floats, Labels]:
    if (time[1:] < time[:-1]).any():
        order = np.argsort(time, kind="stable")
        time, gaze, sight = time[order], gaze[:, order], sight[order]
    time = spread_bursts(time)
    if not (time[1:] == time[:-1]).any():
        return time, gaze, sight
    starts, _ = runs(time)
    seen = sight == Sight.SEEN.value
    count = np.add.reduceat(seen, starts, dtype=np.int32)
    total = np.add.reduceat(np.where(seen, gaze, 0), starts, axis=1)
    merged = np.where(count > 0, Sight.SEEN.value, np.maximum.reduceat(sight, starts))
    return time[starts], total / np.where(count > 0, count, np.nan), merged.astype(np.int8)


def _cut_at_gaps(
    time: Floats, gaze: Floats, sight: Labels, step: float, limit: float
) -> Iterator[Trace]:
    cuts = np.diff(time) > step + max(_BRIDGED_S, _BRIDGED_STEPS * step)
    if len(time) > _ENOUGH_STEPS and cuts.any():
        cuts &= gaps(time, sight == Sight.SEEN.value, in_seconds=True)
    for start, stop in pairwise([0, *np.flatnonzero(cuts) + 1, len(time)]):
        end = min(time[stop - 1] + step, limit)
        yield Trace(time[start:stop], gaze[:, start:stop], sight[start:stop], step, float(end))
