"""What an evaluation finds, as tables."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from gazelab.core.arrays import Image

NETWORK, AVERAGED, CENTRE = "network", "network, mean of 25 views", "screen's centre"
TABLES = (
    *("scores", "frames", "people", "devices", "orientations", "error_map", "samples"),
    *("calibration", "calibration_people", "blinks", "ablations", "growth", "transfer"),
    *("activations", "frames_used"),
)


class Activation(NamedTuple):
    """A channel's `map` for the left eye that excites it most, which is row `at` of the data."""

    layer: str
    channel: int
    at: int
    map: NDArray[np.float32]


@dataclass(eq=False)
class Evaluation:
    """All that `evaluate` found.

    `tables` has those of `TABLES` that could be made. Lengths are in `unit`.

    `transfer_unit` is that of the other data set. `faces` has a picture for each row of the table
    `samples`, if they were asked for. `notes` are what a reader must know about the numbers.
    """

    unit: str
    provenance: dict[str, Any]
    tables: dict[str, pl.DataFrame] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    activations: list[Activation] = field(default_factory=list)
    faces: list[Image] = field(default_factory=list)
    transfer_unit: str | None = None
