"""Lid opening, in any unit, as closure from 0 (this person's open eye) to 1 (shut)."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl

from gazelab.core.arrays import Booleans, Floats
from gazelab.core.errors import InputError
from gazelab.core.intervals import true_runs
from gazelab.core.recording import EyeState, Recording
from gazelab.events.noise import lid_noise

OPEN_QUANTILE = 0.9
"""Of the samples with open eyes. A drowsy person's median is half shut."""
SHUT_FROM = 0.8
DIP, LONGEST_DIP_S = 0.65, 0.3
"""Under this share of the open level for no longer than this is a blink. A look down lasts."""
LONGEST_MICROSLEEP_S = 15.0
"""By convention. A remote tracker's longer loss is taken as absence."""

_LEAST_BLINKS = 3
_LOW = 1 / 3  # of the open level: lower than a look down
_WIDEST_QUANTILE = 0.99
_MARKS_OF_LOSS = (999, 9999, 32767, 65535)  # Exports also use -1 or less.
# An open eye's height over its width, as face landmarks give it. Shut lids do not measure 0 there.
_ASPECT_RATIOS = (0.15, 0.5)
_HIGHEST_SHUT = 0.55  # of the open level
_NARROWEST_OPEN_MM = 2.0


def lid_closure(
    recording: Recording,
    states: pl.Series | None,
    name: str,
    open_level: float | None,
    shut: float | None,
) -> tuple[Floats, Booleans, dict[str, Any]]:
    """Each sample's closure (NaN if unobserved), whether it is shut, and the levels used."""
    samples, unit = recording.samples, recording.metadata.get("openness_unit")
    # A camera's `openness` stops at 1, and its `lid_gap` does not.
    from_camera = "lid_gap" in samples and samples["lid_gap"].dtype.is_numeric()
    column = "lid_gap" if from_camera else "openness"
    time, opening = samples["time"].to_numpy(), samples[column].cast(pl.Float64).to_numpy()
    seen = np.isfinite(opening) & (opening > -1) & ~np.isin(opening, _MARKS_OF_LOSS)
    said_closed, tracked = np.zeros(len(samples), bool), samples["x"].is_not_null().to_numpy()
    if states is not None:
        said_closed = (states == EyeState.CLOSED.value).to_numpy()
        tracked = (states == EyeState.OPEN.value).to_numpy()
        seen &= (states != EyeState.NOT_SEEN.value).to_numpy()
    if not seen.any():
        raise InputError(f"{name}: the eyes were never seen. Check the camera's view of them.")
    if np.ptp(opening[seen]) == 0 and (states is None or said_closed.any()):
        raise InputError(
            f"{name}: the lid opening is {opening[seen][0]:g} throughout, so it was not measured. "
            "Check the export, or use `definition='tracker'`."
        )
    if open_level is None:
        open_level = _open_level(opening[seen & tracked if (seen & tracked).any() else seen])
        if open_level <= (_NARROWEST_OPEN_MM if unit == "mm" else 0) or said_closed[seen].all():
            raise InputError(
                f"{name}: the lids hardly ever open, so there is no open eye to compare with. "
                "Give this person's usual opening with `open_level`."
            )
    elif not 0 < open_level < math.inf:
        raise InputError(f"The open level is {open_level:g}. Give a positive number.")
    opening = np.where(seen, opening, np.nan)
    noise = lid_noise(opening, open_level, recording.rate_hz or 0, name)
    opening[noise], said_closed = np.nan, said_closed & ~noise
    is_ratio = unit is None and _ASPECT_RATIOS[0] <= open_level <= _ASPECT_RATIOS[1]
    dips = _dips(time, opening, open_level) if from_camera or is_ratio else []
    if shut is None:
        troughs = [opening[dip].min() for dip in dips]
        if from_camera and len(troughs) < _LEAST_BLINKS:
            runs = zip(*true_runs(said_closed & seen), strict=True)
            troughs += [opening[a:b].min() for a, b in runs if opening[a:b].min() not in troughs]
        shut = shut_level(troughs, open_level)
    elif not -math.inf < shut < open_level:
        raise InputError(
            f"{name}: the shut level is {shut:g}. Give less than the open level, {open_level:.3g}."
        )
    closure = np.clip((open_level - opening) / (open_level - shut), 0, 1)
    # Some trackers cannot measure lids that have met.
    closure[said_closed & ~seen if states is not None else _lost_while_low(time, closure)] = 1.0
    is_shut = said_closed | (closure >= SHUT_FROM - 1e-9)
    for dip in dips:  # A quick blink falls between a camera's frames, and so looks shallow.
        is_shut[dip] |= not is_shut[dip].any()
    return closure, is_shut, {"column": column, "open_level": open_level, "shut_level": shut}


def _open_level(opening: Floats) -> float:
    usual, widest = np.quantile(opening, [OPEN_QUANTILE, _WIDEST_QUANTILE])
    if usual < _LOW * widest:  # Asleep nearly throughout, so that even the usual level is shut.
        usual = np.quantile(opening[opening >= _LOW * widest], OPEN_QUANTILE)
    return float(usual)


def _lost_while_low(time: Floats, closure: Floats) -> Booleans:
    """The gaps that are part of a closure: the lids are low on both sides."""
    inside = np.zeros(len(time), bool)
    for start, stop in zip(*true_runs(np.isnan(closure)), strict=True):
        if start > 0 and stop < len(time) and time[stop] - time[start] <= LONGEST_MICROSLEEP_S:
            inside[start:stop] = min(closure[start - 1], closure[stop]) >= 1 - _LOW
    return inside


def shut_level(troughs: Sequence[float], open_level: float) -> float:
    """What a camera measures on shut lids, going by the deeper of the blinks.

    It is far from zero for small or dim eyes, whose lashes blur into the gap.
    """
    highest = _HIGHEST_SHUT * open_level
    if len(troughs) >= _LEAST_BLINKS:
        return float(np.clip(np.quantile(troughs, 0.25), 0, highest))
    deepest = float(min(troughs, default=0))
    return max(deepest, 0) if deepest < highest else 0.0  # So few may all be partial blinks.


def _dips(time: Floats, opening: Floats, open_level: float) -> list[slice]:
    """The brief falls with open lids on both sides."""
    starts, stops = true_runs(opening < DIP * open_level)
    whole = (starts > 0) & (stops < len(time))
    starts, stops = starts[whole], stops[whole]
    brief = time[stops] - time[starts] <= LONGEST_DIP_S + 1e-9
    brief &= np.isfinite(opening[starts - 1] + opening[stops])
    return list(map(slice, starts[brief], stops[brief]))
