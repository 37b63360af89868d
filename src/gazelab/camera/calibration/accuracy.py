"""How wrong gaze is: as a calibration expects, in each frame, and against known places."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl
from scipy.special import ndtr

from gazelab.camera.face import EYE_SPAN_CM, Head
from gazelab.camera.sightline import Sightlines
from gazelab.core.arrays import Floats, Integers
from gazelab.core.errors import GeometryError
from gazelab.core.recording import Recording
from gazelab.core.screen import Screen

ROUGH_SPREAD = np.array([0.05, 0.1])  # radians of yaw and pitch, without a calibration

_GLANCE = 3.0  # times the median miss: a larger one is a look elsewhere, and counts as no more
_STILL_NOISE = 0.035  # radians, where too few frames show a dot to measure it
_FRAMES_FOR_NOISE = 3
_MOST_LEVERAGE, _LEVERAGE_POWER = 0.8, 1.4
_FAMILIAR = 0.85
_UNFAMILIAR_ERROR, _STRANGER_ERROR = 0.06, 0.1  # radians
# Radians of error for each unit by which a measure of `postures` leaves its calibrated range.
# Sideways, the unit is 1 cm.
_POSTURE_ERRORS = np.array([0.15, 0.25, 0.05, 0.003, 0.003, 0.08])


@dataclass(frozen=True)
class ExpectedError:
    """The mean error in the calibration's posture. Without the screen's size, no cm or deg.

    `centre_px` is what always answering the screen's centre would score on the same frames.
    """

    px: float
    cm: float | None
    deg: float | None
    centre_px: float

    def __str__(self) -> str:
        physical = "" if self.cm is None else f", {self.cm:.2f} cm, {self.deg:.1f} degrees"
        return f"{self.px:.0f} px{physical}"


def expected_error(
    held_out_cm: Floats,
    truth_px: Floats,
    dots: Integers,
    sightlines: Sightlines,
    screen: Screen,
    plane: Screen,
) -> ExpectedError:
    """From the gaze in each frame by a fit that never saw its dot."""
    truth_cm = plane.px_to_camera_cm(truth_px)
    misses = held_out_cm - truth_cm
    lengths = np.hypot(*misses.T)
    misses *= np.minimum(_GLANCE * np.median(lengths) / np.maximum(lengths, 1e-9), 1)[:, None]
    still_noise = _STILL_NOISE * float(np.median(sightlines.distance_cm))
    cm = _between_dots(misses, truth_cm, dots, still_noise)
    degrees = sightlines.degrees_between(held_out_cm, truth_cm).sum() / lengths.sum() * cm
    measured = screen.width_cm is not None
    return ExpectedError(
        px=float(np.hypot(*plane.cm_to_px(misses).T).sum() / np.hypot(*misses.T).sum() * cm),
        cm=cm if measured else None,
        deg=float(degrees) if measured else None,
        centre_px=float(np.hypot(*(truth_px - screen.centre_px).T).mean()),
    )


def _between_dots(misses: Floats, truth: Floats, dots: Integers, still_noise: float) -> float:
    """The mean miss of a look between the dots, from those of dots that were left out.

    A corner that is left out must be extrapolated, which no look on the screen needs. So what a
    dot's miss has beyond the frames' own noise is discounted by its leverage on a plane's fit,
    and the inner dots count for more.
    """
    groups = [dots == dot for dot in np.unique(dots)]
    design = np.array([(*truth[rows].mean(axis=0), 1) for rows in groups])
    leverage = np.minimum(np.diag(design @ np.linalg.pinv(design)), _MOST_LEVERAGE)
    counts = np.array([rows.sum() for rows in groups])
    means = np.array([np.hypot(*misses[rows].T).mean() for rows in groups])
    scatter = [np.hypot(*(misses[rows] - misses[rows].mean(axis=0)).T).mean() for rows in groups]
    noise = float(np.median(scatter)) if np.median(counts) >= _FRAMES_FOR_NOISE else still_noise
    beyond = np.maximum(means - noise, 0)
    between = means - beyond * (1 - (1 - leverage) ** _LEVERAGE_POWER)
    weights = np.minimum(counts, np.median(counts)) * (1 - leverage) ** 2
    return float(np.average(between, weights=weights))


def postures(heads: Floats | Head) -> Floats:
    """Rows of yaw, pitch and roll; the eyes' x and y in the frame; and the log of their span."""
    x, y, span, roll, yaw, pitch = np.atleast_2d(heads).T
    return np.array([yaw, pitch, roll, x, y, np.log(span)]).T


def added_error(
    head: Head, calibrated: Sequence[Sequence[float]] | None, familiarity: float, doubt: float
) -> float:
    """Radians of error that a frame has beyond those of the calibration's own posture.

    `calibrated` holds the lowest and the highest of its `postures`, and `doubt` that this is the
    same person runs from 0 to 1.
    """
    moved = 0.0
    if calibrated is not None:
        (posture,), (low, high) = postures(head), calibrated
        beyond = np.maximum(np.maximum(low - posture, posture - high), 0)
        beyond[3:5] *= EYE_SPAN_CM / head.span
        moved = math.hypot(*(beyond * _POSTURE_ERRORS))
    unfamiliar = max(1 - familiarity / _FAMILIAR, 0)
    return math.hypot(moved, _UNFAMILIAR_ERROR * unfamiliar, _STRANGER_ERROR * doubt)


def likeliest_point(point: Floats, spread: Floats, odds: float, screen: Screen) -> Floats:
    """The mean of where the eyes may be, given an estimate and its standard deviations in pixels.

    People mostly look at the screen: a place off it has these `odds` against one on it. So a point
    near an edge moves inwards, and one that is far from any edge, on either side, stays.
    """
    outwards = point - screen.centre_px
    edges = (np.array([-screen.centre_px, screen.centre_px]) - np.abs(outwards)) / spread
    (far, near), (before, until) = np.exp(-(edges**2) / 2) / math.sqrt(2 * math.pi), ndtr(edges)
    return np.asarray(point - np.sign(outwards) * spread * (near - far) / (until - before + odds))


def errors_against(recording: Recording, truth: pl.DataFrame) -> pl.DataFrame:
    """How far tracked gaze was from known places.

    Args:
        recording: From `track`.
        truth: A table of `frame`, and `x` and `y` in screen pixels.

    Returns:
        A row for each of `truth`'s, with `frame`, `time`, `x`, `y`, `confidence`, `true_x` and
        `true_y`. `error_px` is null without gaze, and `centre_px` is the error of always answering
        the screen's centre. Given the screen's size, there are `error_cm` and `centre_cm` too.
    """
    screen = recording.screen
    if screen is None:
        raise GeometryError("Scoring needs a recording with its screen, as `track` makes.")
    table = truth.select(pl.col("frame").cast(pl.Int64), true_x="x", true_y="y").join(
        recording.samples.select("frame", "time", "x", "y", "confidence"),
        on="frame",
        how="left",
        maintain_order="left",
    )
    true, tracked = (table.select(xy).to_numpy() for xy in (["true_x", "true_y"], ["x", "y"]))
    for name, misses in (("error", tracked - true), ("centre", screen.centre_px - true)):
        columns = {f"{name}_px": misses}
        if screen.width_cm is not None:
            columns[f"{name}_cm"] = screen.px_to_cm(misses)
        table = table.with_columns(
            pl.Series(column, np.hypot(*values.T), nan_to_null=True)
            for column, values in columns.items()
        )
    return table
