"""What time stamps say of the clock that made them: its interval, and where rows are missing.

Stamps may be in any unit, and rounded, jittery or bunched by a buffer. Knowing that they are
`in_seconds` settles one doubt: a few samples between long pauses are then no burst.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from gazelab.core.arrays import Booleans, Floats

# One dropped row doubles a step, and rounding adds less than half.
_GAP_INTERVALS = 1.5
# Jitter is measured among the shorter steps, whose spread dropped rows do not widen.
_GAP_SPREADS = 3
_EVEN, _EXACT = 1.1, 1e-6
_BURST_RATIO = 3.4
_IN_BURST_S = 0.005
_LARGEST_BURST = 32
_FEWEST_REPEATS = 8
_NEIGHBOURS = 15
_PIECES, _PIECE_STEPS = 64, 2048


class _Pace(NamedTuple):
    in_burst: float
    """A step up to this is between samples that came together."""
    longest: float
    """A step up to this holds no missing row."""


def sampling_interval(
    stamps: ArrayLike, seen: Booleans | None = None, *, in_seconds: bool = False
) -> float:
    """The time from one sample to the next while none is missing; 0 if time never advances.

    NaN, and steps back in time, are passed over. Some trackers slow down while they search for the
    eyes, so the rows that are `seen` decide, if there are enough of them.
    """
    steps = _steps(stamps, seen)
    if not steps.any():
        return 0.0
    pace = _pace(steps, in_seconds)
    if pace.in_burst:  # A loss would take pieces out of bursts.
        steps = _steps(stamps, None)
    joined = steps <= pace.longest
    if (in_burst := steps <= pace.in_burst).any():
        # The rest of a burst that ends a gap took its time in the gap.
        starts = np.r_[0, np.flatnonzero(~in_burst)]
        joined = np.repeat(joined[starts], np.diff(starts, append=len(steps)))
        if len(starts) > _FEWEST_REPEATS:  # The first and the last burst may be cut short.
            joined[: starts[1]] = joined[starts[-1] :] = False
    return float(steps.mean(where=joined))


def sampling_rate(
    stamps: ArrayLike, seen: Booleans | None = None, *, in_seconds: bool = False
) -> float | None:
    """Samples in one unit of time, by `sampling_interval`."""
    interval = sampling_interval(stamps, seen, in_seconds=in_seconds)
    return 1 / interval if interval else None


def longest_step(
    stamps: ArrayLike, seen: Booleans | None = None, *, in_seconds: bool = False
) -> float:
    """The longest step between stamps that this clock's unevenness explains."""
    steps = _steps(stamps, seen)
    return _pace(steps, in_seconds).longest if steps.any() else np.inf


def gaps(stamps: ArrayLike, seen: Booleans | None = None, *, in_seconds: bool = False) -> Booleans:
    """For each step between stamps, whether rows are missing in it.

    That is a step over `longest_step`, unless the clock runs that slowly all around it.
    """
    steps = np.diff(np.asarray(stamps))
    gap: Booleans = steps > longest_step(stamps, seen, in_seconds=in_seconds)
    at = np.flatnonzero(gap)
    around = np.searchsorted(at, at + _NEIGHBOURS, "right") - np.searchsorted(at, at - _NEIGHBOURS)
    slow = at[around > _NEIGHBOURS]
    for part in np.array_split(slow, len(slow) // 2**16 + 1):
        near = steps.take(part[:, None] + np.arange(-_NEIGHBOURS, _NEIGHBOURS + 1), mode="clip")
        gap[part] = steps[part] > _GAP_INTERVALS * np.quantile(near, 0.75, axis=1, method="lower")
    return gap


def spread_bursts(stamps: Floats) -> Floats:
    """Stamps of arrival as those of sampling: each burst is laid out backwards from its end.

    The stamps are seconds and do not fall. Equal pairs are left, as one sample written twice.
    """
    steps = np.diff(stamps)
    if not len(steps) or stamps[0] == stamps[-1]:
        return stamps
    in_burst = _pace(steps, in_seconds=True).in_burst
    if not in_burst and np.count_nonzero(steps > 0) > len(steps) / 2.5:
        return stamps
    last = np.r_[np.flatnonzero(steps > in_burst), len(steps)]
    sizes = np.diff(last, prepend=-1)
    step = np.diff(stamps[last], prepend=stamps[0]) / sizes
    step = np.minimum(step, sampling_interval(stamps, in_seconds=True))
    behind = np.repeat(last, sizes) - np.arange(len(stamps))
    return np.asarray(np.repeat(stamps[last], sizes) - behind * np.repeat(step, sizes))


def _steps(stamps: ArrayLike, seen: Booleans | None) -> Floats:
    # Whole nanoseconds since 1970 do not fit a float, but their differences do.
    times = np.asarray(stamps)
    steps = np.diff(times.astype(np.int64) if times.dtype.kind == "u" else times)
    if len(steps) and np.ptp(steps) < _EXACT * steps[0]:  # One step then says it all.
        return np.full(1, steps.mean())
    usable = steps >= 0
    if seen is not None:
        both = usable & seen[1:] & seen[:-1]
        if np.count_nonzero(both & (steps > 0)) > _LARGEST_BURST * 2:
            usable = both
    return np.asarray(steps if usable.all() else steps[usable], dtype=float)


def _pace(steps: Floats, in_seconds: bool) -> _Pace:
    if not (advances := steps > 0).all():
        steps = steps[advances]
    if len(steps) > _PIECES * _PIECE_STEPS:
        firsts = np.linspace(0, len(steps) - _PIECE_STEPS, _PIECES).astype(int)
        steps = steps[(firsts[:, None] + np.arange(_PIECE_STEPS)).ravel()]
    if steps.max() < _EVEN * steps.min():  # As most clocks are, which spares the search.
        return _Pace(0, _GAP_INTERVALS * float(steps.mean()) * (1 + 1e-9))
    for share in (0.9, 1 - 1 / _LARGEST_BURST):
        long = float(np.quantile(steps, share, method="lower"))
        in_burst = min(long / _BURST_RATIO, _IN_BURST_S if in_seconds else np.inf)
        short = steps <= in_burst
        runs = np.diff(np.r_[-1, np.flatnonzero(~short), len(steps)]) - 1
        if runs[runs > _LARGEST_BURST].sum() > len(steps) / 20:
            break  # Too many in a row for a buffer: these are the clock's own steps.
        # The larger a burst, the less of the time it may take, or short trials would pass for one.
        most = np.clip(1 - short.mean(), 0.05, 0.3)
        brief = steps[short].sum() < most * np.minimum(steps, long).sum()
        if brief and short.mean() > 0.25 and np.count_nonzero(runs) >= _FEWEST_REPEATS:
            return _Pace(in_burst, _longest(steps[~short]))
    return _Pace(0, _longest(steps))


def _longest(steps: Floats) -> float:
    """The limit that the steps within it bear out, searched for from above."""
    limit = _GAP_INTERVALS * float(np.quantile(steps, 0.9, method="lower"))
    for _ in range(20):
        kept = steps[steps <= limit]
        mean, (low, median) = float(kept.mean()), np.quantile(kept, [0.1, 0.5]).tolist()
        following = max(_GAP_INTERVALS * mean, mean + _GAP_SPREADS * (min(mean, median) - low))
        if following == limit:
            break
        limit = following
    if _skips_ticks(steps, limit, mean):
        limit = max(limit, 2.5 * mean)
    return limit * (1 + 1e-9)


def _skips_ticks(steps: Floats, limit: float, tick: float) -> bool:
    """Whether doubled steps come of rounding, as in 200 Hz on ticks of 4 ms: 4, 4, 4, 8.

    The tick is then a round number, and they come in a beat that slips now and then.
    """
    apart = np.diff(np.flatnonzero((steps > limit) & (steps < 2.5 * tick)))
    if len(apart) < _FEWEST_REPEATS or abs(float(f"{tick:.1g}") / tick - 1) > 0.01:
        return False
    slips = np.abs(apart - np.median(apart))
    return bool(slips.any() and np.mean(slips <= 1) > 0.9)
