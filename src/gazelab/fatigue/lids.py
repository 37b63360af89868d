"""Lid opening, in any unit, as closure from 0 (this person's open eye) to 1 (shut)."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl

from gazelab.core.arrays import Booleans, Floats
from gazelab.core.errors import InputError
from gazelab.core.recording import EyeState, Recording
from gazelab.events.kinds import true_runs

OPEN_QUANTILE = 0.9
"""Of the samples with open eyes. A drowsy person's median is half shut."""
SHUT_FROM = 0.8
DIP, LONGEST_DIP_S = 0.65, 0.3
"""Under this share of the open level for no longer than this is a blink. A look down lasts."""

_LEAST_BLINKS = 3
_HIGHEST_SHUT = 0.55  # of the open level
_NARROWEST_OPEN_MM = 2.0


def lid_closure(
    recording: Recording, states: pl.Series | None, name: str, open_level: float | None
) -> tuple[Floats, Booleans, dict[str, Any]]:
    """Each sample's closure (NaN if unobserved), whether it is shut, and the levels used."""
    samples = recording.samples
    # A camera's `openness` stops at 1, and its `lid_gap` does not.
    from_camera = "lid_gap" in samples and samples["lid_gap"].dtype.is_numeric()
    column = "lid_gap" if from_camera else "openness"
    opening = samples[column].cast(pl.Float64).to_numpy()
    seen = np.isfinite(opening) & (opening > -1)  # Exports mark loss with -1 or less.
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
            "Check the export, or use --definition tracker."
        )
    if open_level is None:
        while_open = opening[seen & tracked] if (seen & tracked).any() else opening[seen]
        open_level = float(np.quantile(while_open, OPEN_QUANTILE))
        least = _NARROWEST_OPEN_MM if recording.metadata.get("openness_unit") == "mm" else 0
        if open_level <= least or said_closed[seen].all():
            raise InputError(
                f"{name}: the lids hardly ever open, so there is no open eye to compare with. "
                "Give this person's usual opening with --open-level."
            )
    elif not 0 < open_level < math.inf:
        raise InputError(f"The open level is {open_level:g}. Give a positive number.")
    opening = np.where(seen, opening, np.nan)
    dips = _dips(samples["time"].to_numpy(), opening, open_level) if from_camera else []
    troughs = [opening[dip].min() for dip in dips]
    if from_camera and len(troughs) < _LEAST_BLINKS:
        runs = zip(*true_runs(said_closed & seen), strict=True)
        troughs += [opening[a:b].min() for a, b in runs if opening[a:b].min() not in troughs]
    shut = shut_level(troughs, open_level)
    closure = np.clip((open_level - opening) / (open_level - shut), 0, 1)
    closure[said_closed & ~seen] = 1.0  # Some trackers cannot measure lids that have met.
    is_shut = said_closed | (closure >= SHUT_FROM - 1e-9)
    for dip in dips:  # A quick blink falls between a camera's frames, and so looks shallow.
        is_shut[dip] |= not is_shut[dip].any()
    return closure, is_shut, {"column": column, "open_level": open_level, "shut_level": shut}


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
