"""Each closing of the eyes: blinks and microsleeps."""

import numpy as np
import polars as pl

from gazelab.core.recording import Recording
from gazelab.fatigue.closure import Closure
from gazelab.fatigue.perclos import as_closure


def closures(source: Recording | Closure, definition: str | None = None) -> pl.DataFrame:
    closure = as_closure(source, definition)
    from gazelab.events.kinds import true_runs

    starts, stops = true_runs(closure.value > 0.5)
    onset, offset = closure.onset[starts], closure.offset[stops - 1]
    kind = np.where(offset - onset >= 0.5, "microsleep", "blink")
    return pl.DataFrame(
        {"kind": kind, "onset": onset, "offset": offset, "duration": offset - onset}
    )
