"""The one container that every source makes and every analysis takes."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any

import polars as pl

from gazelab.core.errors import InputError
from gazelab.core.screen import Screen
from gazelab.core.units import Unit


class EyeState(StrEnum):
    """The values of the `state` column."""

    OPEN = "open"
    CLOSED = "closed"
    NOT_SEEN = "not_seen"


@dataclass(frozen=True, eq=False)
class Recording:
    """Gaze samples with their unit, geometry and origin.

    `samples` has a row per sample with at least `time` (seconds from the start), `x` and `y`.
    Lost data is null. `time` is null throughout for independent stills, which have no clock.
    `metadata` is plain JSON data: the source, its clock origin and the provenance.
    """

    samples: pl.DataFrame
    unit: Unit = Unit.PX
    screen: Screen | None = None
    metadata: Mapping[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        required = ("time", "x", "y")
        for name in required:
            dtype = self.samples.schema.get(name)
            if dtype is None or not (dtype.is_numeric() or dtype == pl.Null):
                raise InputError(
                    f"A recording's samples need a numeric column '{name}'. "
                    f"These have: {', '.join(self.samples.columns)}."
                )
        samples = self.samples.with_columns(pl.col(required).cast(pl.Float64).fill_nan(None))
        object.__setattr__(self, "samples", samples)
        object.__setattr__(self, "unit", Unit(self.unit))
