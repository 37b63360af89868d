"""The one container that every source makes and every analysis takes."""

import math
from dataclasses import dataclass, field, replace
from enum import StrEnum
from functools import cached_property
from pathlib import Path
from typing import Self

import numpy as np
import polars as pl
from numpy.typing import ArrayLike

from gazelab.core.arrays import Booleans, Floats
from gazelab.core.clock import sampling_rate
from gazelab.core.errors import GeometryError, InputError
from gazelab.core.recording.metadata import Metadata
from gazelab.core.recording.tables import SCHEMAS, conform
from gazelab.core.screen import Screen
from gazelab.core.units import Unit, convert


class EyeState(StrEnum):
    """The values of the `state` column."""

    OPEN = "open"
    CLOSED = "closed"
    NOT_SEEN = "not_seen"


@dataclass(frozen=True, eq=False)
class Recording:
    """Gaze samples with their unit, geometry and origin, and what else the source recorded.

    `samples` has a row per sample with at least `time` (seconds from the start), `x` and `y`.
    Lost data is null. `time` is null throughout for independent stills, which have no clock.
    From a tracker's file it never falls, but may repeat. A file of events alone has no samples.
    Where the source has them, `samples` also has:

    - `pupil`, `openness`, `confidence`: the eyes combined. `metadata["pupil_unit"]` and
      `metadata["openness_unit"]` name the units, such as "mm".
    - `left_x`, `left_y`, `left_pupil`, `left_openness`, and the same for `right_`.
    - `block`: a number that changes where the tracker stopped and started again.
    - `state`: an `EyeState`.
    - `surface_found`: for gaze mapped from glasses. Where it is false, no gaze could be placed.
    - `steady_x`, `steady_y`: that gaze in degrees from anywhere, with the head's motion out.

    `gazelab.core.recording.tables` gives the columns of the five other tables.

    `screen` is the scene camera's frame if `metadata["head_mounted"]` is true.
    `px_per_degree` is a scale for x and for y; it is used in place of the screen's geometry.
    `metadata` is plain JSON data: the `format`, the `source`, its `clock` and the provenance.
    `files` are those that were read or looked for, and `participant` is whom they name. Neither
    is stored, since a recording may be shared.
    """

    samples: pl.DataFrame
    unit: Unit = Unit.PX
    screen: Screen | None = None
    metadata: Metadata = field(default_factory=lambda: Metadata())
    px_per_degree: tuple[float, float] | None = None
    vendor_events: pl.DataFrame = field(default_factory=pl.DataFrame)
    messages: pl.DataFrame = field(default_factory=pl.DataFrame)
    trials: pl.DataFrame = field(default_factory=pl.DataFrame)
    interest_areas: pl.DataFrame = field(default_factory=pl.DataFrame)
    validations: pl.DataFrame = field(default_factory=pl.DataFrame)
    files: tuple[Path, ...] = ()
    participant: str | None = None

    def __post_init__(self) -> None:
        required = ("time", "x", "y")
        for name in required:
            dtype = self.samples.schema.get(name)
            if dtype is None or not (dtype.is_numeric() or dtype == pl.Null):
                raise InputError(
                    f"A recording's samples need a numeric column '{name}'. "
                    f"These have: {', '.join(self.samples.columns)}."
                )
        columns = (self.samples[name].cast(pl.Float64) for name in required)
        time, x, y = (each.fill_nan(None) if each.is_nan().any() else each for each in columns)
        # In one piece, the stamps reach NumPy without a copy.
        object.__setattr__(self, "samples", self.samples.with_columns(time.rechunk(), x, y))
        object.__setattr__(self, "unit", Unit(self.unit))
        for name in SCHEMAS:
            object.__setattr__(self, name, conform(name, getattr(self, name)))
        if self.px_per_degree is not None:
            x, y = np.broadcast_to(np.asarray(self.px_per_degree, dtype=float), 2).tolist()
            if not (0 < x < math.inf and 0 < y < math.inf):
                raise GeometryError(f"Pixels per degree are {x:g}, {y:g}. Give a positive number.")
            object.__setattr__(self, "px_per_degree", (x, y))

    @property
    def tables(self) -> dict[str, pl.DataFrame]:
        """The tables other than `samples`, by name."""
        return {name: getattr(self, name) for name in SCHEMAS}

    @property
    def eyes(self) -> list[str]:
        """The eyes that the source reports on their own: "left", "right", both or neither."""
        named = {*self.samples.columns, *self.vendor_events["eye"].unique()}
        return [eye for eye in ("left", "right") if named & {eye, f"{eye}_x", f"{eye}_pupil"}]

    @cached_property
    def rate_hz(self) -> float | None:
        """The rate that the time stamps show, gaps aside, whatever the source declares."""
        return sampling_rate(self.samples["time"].to_numpy(), self.has_gaze, in_seconds=True)

    @cached_property
    def has_gaze(self) -> Booleans:
        """For each sample, whether it has a position."""
        seen = self.samples["x"].is_not_null().to_numpy()
        seen.flags.writeable = False  # Every caller gets this one.
        return seen

    @property
    def duration_s(self) -> float | None:
        """From the first sample to the last, gaps included; for events alone, their span."""
        times = self.samples["time"]
        if times.is_empty():
            times = pl.concat([self.vendor_events["onset"], self.vendor_events["offset"]])
        return float(np.ptp(known)) if len(known := times.drop_nulls().to_numpy()) else None

    @property
    def has_degrees(self) -> bool:
        """Whether the geometry is known well enough for `to_degrees`."""
        try:
            self.to_degrees([0, 0])
        except GeometryError:
            return False
        return True

    def to_degrees(self, points: ArrayLike) -> Floats:
        """Points in the recording's unit as degrees from the screen's centre, if it is known."""
        if self.unit == Unit.DEG or self.px_per_degree is None:
            return convert(points, self.unit, Unit.DEG, self.screen)
        if self.unit == Unit.CENTRED_PX:
            return np.asarray(np.asarray(points, dtype=float) / self.px_per_degree)
        pixels = convert(points, self.unit, Unit.PX, self.screen)
        centre = self.screen.centre_px if self.screen else 0
        return np.asarray((pixels - centre) / self.px_per_degree)

    def with_geometry(
        self,
        *,
        screen_px: tuple[int, int] | None = None,
        screen_cm: tuple[float, float] | None = None,
        distance_cm: float | None = None,
        px_per_degree: float | None = None,
    ) -> Self:
        """This recording with what is given in place of the geometry that the source stated."""
        screen = self.screen
        if screen_px is not None:
            width, height = screen_px
            screen = replace(screen or Screen(1, 1), width_px=width, height_px=height)
        scale = self.px_per_degree
        if screen_cm is not None or distance_cm is not None:
            if screen is None:
                raise GeometryError(
                    "The recording does not say how many pixels the screen has. "
                    "Give that too, as in `screen_px=(1920, 1080)`."
                )
            if screen_cm is not None:
                screen = replace(screen, width_cm=screen_cm[0], height_cm=screen_cm[1])
            if distance_cm is not None:
                screen = replace(screen, distance_cm=distance_cm)
            if screen.width_cm and screen.distance_cm:
                scale = None
        if px_per_degree is not None:
            scale = (px_per_degree, px_per_degree)
        return replace(self, screen=screen, px_per_degree=scale)._with_errors_in_degrees()

    def _with_errors_in_degrees(self) -> Self:
        """A web experiment validates in pixels, and its geometry may come later."""
        if "errors_px" not in self.validations.columns or not self.has_degrees:
            return self
        centre = self.screen.centre_px if self.screen else np.zeros(2)
        degrees = float(np.linalg.norm(self.to_degrees(centre + np.eye(2)), axis=1).mean())
        errors = pl.col("errors_px").cast(pl.List(pl.Float64)).list.eval(pl.element() * degrees)
        validations = self.validations.with_columns(
            mean_error=pl.col("mean_error_px").cast(pl.Float64) * degrees,
            max_error=errors.list.max(),
            errors=pl.when(pl.col("target_x").list.len() > 0).then(errors),
        )
        return replace(self, validations=validations)
