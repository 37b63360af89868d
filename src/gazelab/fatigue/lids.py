"""Lid opening, in any unit, as closure from 0 (this person's open eye) to 1 (shut)."""

from typing import Any

import numpy as np
import polars as pl

from gazelab.core.arrays import Floats
from gazelab.core.errors import InputError
from gazelab.core.recording import EyeState, Recording

OPEN_QUANTILE = 0.9


def lid_closure(
    recording: Recording, states: pl.Series | None, name: str
) -> tuple[Floats, dict[str, Any]]:
    """The closure of each sample, NaN where unobserved, and the levels that scale it."""
    samples = recording.samples
    opening = samples["openness"].cast(pl.Float64).to_numpy()
    open_level = float(np.nanquantile(opening, OPEN_QUANTILE))
    closure = np.clip(1 - opening / open_level, 0, 1)
    if states is not None:
        closure[(states == EyeState.NOT_SEEN.value).to_numpy()] = np.nan
    return closure, {"open_level": open_level, "shut_level": 0.0}
