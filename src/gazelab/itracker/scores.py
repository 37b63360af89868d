"""Krafka's measures of error, and the tables of an evaluation."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from gazelab.core.arrays import Floats, Image
from gazelab.itracker.data import Dataset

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

    Attributes:
        unit: Of all lengths: `cm` or `px`.
        tables: Those of `TABLES` that could be made. `scores` has a row for each `method`:
            `error`, `x_error`, `y_error`, `error_deg`, `dot_error`, `centre_error`, `n_people`,
            `n_dots`, `n_frames`, and `low` and `high`, the 95% interval of `error`.
        notes: What a reader must know about the numbers.
        faces: A picture for each row of the table `samples`, if they were asked for.
        transfer_unit: The unit of the other data set.
    """

    unit: str
    provenance: dict[str, Any]
    tables: dict[str, pl.DataFrame] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    activations: list[Activation] = field(default_factory=list)
    faces: list[Image] = field(default_factory=list)
    transfer_unit: str | None = None


MEASURES = ("error", "x_error", "y_error", "error_deg", "dot_error")

_NAMES = ("person", "recording", "device", "device_kind", "orientation", "frame", "file", "dot")
_DOT = ("recording", "dot")
_LEAST_PEOPLE, _RESAMPLES = 5, 2000
_MAP_CELLS = 12  # along the longer side


def frame_errors(dataset: Dataset, gaze: Floats) -> pl.DataFrame:
    """A row for each frame. `gaze` is first moved onto the screen, as in the paper.

    `error_deg` is the angle at the eyes. It is null for pixels, and where no landmarks were found.
    """
    gaze, targets = dataset.truncate(gaze), dataset.targets
    misses = gaze - targets
    eyes = dataset.frames.select("eye_x_cm", "eye_y_cm", "eye_z_cm").to_numpy().astype(float)
    seen, shown = (np.pad(points, ((0, 0), (0, 1))) - eyes for points in (gaze, targets))
    angles = np.arctan2(np.linalg.norm(np.cross(seen, shown), axis=1), (seen * shown).sum(axis=1))
    in_cm = dataset.unit == "cm"
    return dataset.frames.select(*_NAMES, "closed", true_x="x", true_y="y").with_columns(
        x=gaze[:, 0],
        y=gaze[:, 1],
        error=np.hypot(*misses.T),
        x_error=np.abs(misses[:, 0]),
        y_error=np.abs(misses[:, 1]),
        error_deg=pl.Series(np.where(in_cm, np.degrees(angles), np.nan), nan_to_null=True),
        centre_error=dataset.errors(dataset.centres),
    )


def summarise(errors: pl.DataFrame, by: Sequence[str]) -> pl.DataFrame:
    """The means over the frames of each group, beside the error of the screen's centre.

    `dot_error` is that of the mean prediction for a dot, with each dot counted once.
    """
    across, along = ((pl.col(axis) - pl.col(f"true_{axis}")).mean() for axis in "xy")
    dots = errors.group_by(*dict.fromkeys((*by, *_DOT))).agg(miss=(across**2 + along**2).sqrt())
    means = errors.group_by(by, maintain_order=True).agg(
        pl.col(*MEASURES[:-1], "centre_error").mean(),
        n_people=pl.col("person").n_unique(),
        n_frames=pl.len(),
    )
    dotwise = dots.group_by(by).agg(dot_error=pl.col("miss").sort().mean(), n_dots=pl.len())
    table = means.join(dotwise, on=by, maintain_order="left")
    return table.select(*by, *MEASURES, "centre_error", "n_people", "n_dots", "n_frames")


def compare(methods: Mapping[str, pl.DataFrame]) -> pl.DataFrame:
    """A row for each method's frame errors. `low` and `high` are the 95% interval of `error`."""
    rows = []
    for name, errors in methods.items():
        low, high = (pl.lit(end, pl.Float64) for end in _interval(errors))
        summary = summarise(errors.with_columns(method=pl.lit(name)), ["method"])
        rows.append(summary.with_columns(low=low, high=high))
    return pl.concat(rows)


def _interval(errors: pl.DataFrame) -> Sequence[float | None]:
    """People are resampled, since one person's frames are not independent."""
    people = errors.group_by("person").agg(pl.col("error").sum(), pl.len()).sort("person")
    if len(people) < _LEAST_PEOPLE:
        return None, None
    draws = np.random.default_rng(0).integers(len(people), size=(_RESAMPLES, len(people)))
    sums, counts = (people[name].to_numpy()[draws].sum(axis=1) for name in ("error", "len"))
    return [float(end) for end in np.quantile(sums / counts, (0.025, 0.975))]


def by_person(dataset: Dataset, errors: pl.DataFrame) -> pl.DataFrame:
    """`head_motion` is the mean of the variances of yaw and pitch, in square degrees."""
    motion = dataset.frames.group_by("person").agg(
        device=pl.col("device").unique().sort().str.join(", "),
        head_motion=((pl.col("head_yaw").var() + pl.col("head_pitch").var()) / 2).cast(pl.Float64),
    )
    return summarise(errors, ["person"]).join(motion, on="person").sort("error", "person")


def error_map(errors: pl.DataFrame) -> pl.DataFrame:
    """The mean error in squares of side `cell`, by where the target was."""
    targets = errors.select("true_x", "true_y").to_numpy()
    low, reach = targets.min(axis=0), np.ptp(targets, axis=0).max() or 1
    cell = reach / _MAP_CELLS
    middles = low + (np.minimum((targets - low) // cell, _MAP_CELLS - 1) + 0.5) * cell
    return (
        errors.with_columns(x=middles[:, 0], y=middles[:, 1])
        .group_by("x", "y")
        .agg(pl.col("error").mean(), n_frames=pl.len())
        .with_columns(cell=cell)
        .sort("x", "y")
    )


def extremes(errors: pl.DataFrame, count: int = 6) -> pl.DataFrame:
    """The `best` and `worst` frames, one to a dot. `at` is the row in the data set."""
    ranked = errors.with_row_index("at").sort("error", "at")
    ends = {"best": ranked, "worst": ranked.reverse()}
    return pl.concat(
        table.unique(_DOT, keep="first", maintain_order=True)
        .head(count)
        .select(pl.lit(kind).alias("kind"), pl.all())
        for kind, table in ends.items()
    )
