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

_LEAST_BLINKS = 3
_HIGHEST_SHUT = 0.55  # of the open level
_NARROWEST_OPEN_MM = 2.0


def lid_closure(
    recording: Recording, states: pl.Series | None, name: str, open_level: float | None
) -> tuple[Floats, dict[str, Any]]:
    """The closure of each sample, NaN where unobserved, and the levels that scale it."""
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
    shut = shut_level(_troughs(opening, said_closed & seen), open_level) if from_camera else 0.0
    closure = np.where(seen, np.clip((open_level - opening) / (open_level - shut), 0, 1), np.nan)
    closure[said_closed & ~seen] = 1.0  # Some trackers cannot measure lids that have met.
    return closure, {"column": column, "open_level": open_level, "shut_level": shut}


def shut_level(troughs: Sequence[float], open_level: float) -> float:
    """What a camera measures on shut lids, going by the deeper of the blinks.

    It is far from zero for small or dim eyes, whose lashes blur into the gap.
    """
    if not len(troughs):
        return 0.0
    level = np.quantile(troughs, 0.25) if len(troughs) >= _LEAST_BLINKS else min(troughs)
    return float(np.clip(level, 0, _HIGHEST_SHUT * open_level))


def _troughs(opening: Floats, closed: Booleans) -> list[float]:
    return [opening[start:stop].min() for start, stop in zip(*true_runs(closed), strict=True)]
