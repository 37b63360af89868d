"""Samples with time stamps, put on an even clock. Gaps stay gaps, as NaN."""

from collections.abc import Mapping

import numpy as np

from gazelab.core.arrays import Floats
from gazelab.core.clock import gaps, longest_step, sampling_interval
from gazelab.core.eog import Signal, check_rate
from gazelab.core.errors import InputError
from gazelab.formats.source import Source

_LONGEST_GAPS_S = 6 * 3600
_BRIDGED_S = 0.02


def evenly(
    source: Source, time: Floats, values: Mapping[str, Signal]
) -> tuple[dict[str, Signal], float]:
    """The channels from `time[0]` on, and their rate. `time` is in seconds and never falls."""
    if not (step := sampling_interval(time, in_seconds=True)):
        raise InputError(
            f"{source.path} has too few samples, or time stands still. Check its time."
        )
    steps, long_step = np.diff(time), longest_step(time, in_seconds=True)
    breaks = np.flatnonzero(gaps(time, in_seconds=True) & (steps > long_step + _BRIDGED_S)) + 1
    gaps_s = float(steps[breaks - 1].sum())
    del steps
    rate = float(f"{1 / step:.9g}")
    check_rate(rate, str(source.path))
    if gaps_s > _LONGEST_GAPS_S:
        raise InputError(
            f"{source.path} has gaps of {gaps_s / 3600:.3g} hours in all, and the limit is "
            f"{_LONGEST_GAPS_S // 3600}. Check its time for a stray stamp, or split it."
        )
    if not len(breaks) and _is_even(time, rate, long_step):
        return dict(values), rate

    count = round((time[-1] - time[0]) * rate) + 1
    even = {name: np.full(count, np.nan, np.float32) for name in values}
    for first, last in zip([0, *breaks], [*breaks, len(time)], strict=True):
        run = time[first:last]
        start, stop = (round((edge - time[0]) * rate) for edge in (run[0], run[-1]))
        if _is_even(run, rate, long_step):
            for name, channel in values.items():
                even[name][start : start + len(run)] = channel[first:last][: count - start]
            continue
        anchors = np.flatnonzero(np.diff(run, append=np.inf))
        places = np.interp(time[0] + np.arange(start, stop + 1) / rate, run[anchors], anchors)
        for name, channel in values.items():
            even[name][start : stop + 1] = np.interp(
                places, np.arange(len(run)), channel[first:last]
            )
    return even, rate


def _is_even(time: Floats, rate: float, long_step: float) -> bool:
    """Whether the stamps only jitter about an amplifier's steady clock."""
    index = np.arange(0, len(time), len(time) // 100_000 + 1)
    return bool(np.abs(time[index] - time[0] - index / rate).max() <= long_step + 0.01)
