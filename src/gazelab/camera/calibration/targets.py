"""Calibration targets: where to show them, whether they will do, and which the eyes missed."""

import math
import warnings

import numpy as np

from gazelab.core.arrays import Booleans, Floats, Integers
from gazelab.core.errors import CalibrationError, GazelabWarning
from gazelab.core.screen import Screen
from gazelab.formats.annotations.targets import Targets

_CORNERS = [(0.1, 0.1), (0.9, 0.1), (0.1, 0.9), (0.9, 0.9)]
_EDGES = [(0.5, 0.1), (0.5, 0.9), (0.1, 0.5), (0.9, 0.5)]
_INNER = [(0.3, 0.3), (0.7, 0.3), (0.3, 0.7), (0.7, 0.7)]


def calibration_dots(screen: Screen, count: int = 13) -> Floats:
    """Krafka's patterns of 4, 5, 9 or 13 dots, in pixels."""
    if count not in (4, 5, 9, 13):
        raise CalibrationError(f"There is no pattern of {count} dots. Choose 4, 5, 9 or 13.")
    return np.asarray([*_CORNERS, (0.5, 0.5), *_EDGES, *_INNER][:count] * screen.size_px)


_ON_A_LINE, _NARROW = 0.02, 0.1  # the targets' spread across their longest axis, in screens


def check_on_screen(table: Targets, screen: Screen) -> None:
    points = target_points(table)
    outside = (np.abs(points / screen.size_px - 0.5) > 0.55).any(axis=1)
    if outside.any():
        x, y = points[outside][0]
        raise CalibrationError(
            f"{table.name}: the target {x:g}, {y:g} is off a screen of {screen.width_px}x"
            f"{screen.height_px}. Give pixels from the top left, and check `screen`."
        )
    if len(points) and 0 < points.max() <= 1:
        raise CalibrationError(
            f"{table.name}: x and y look like fractions of the screen. Give pixels: multiply "
            f"them by {screen.width_px} and {screen.height_px}."
        )


def target_points(table: Targets) -> Floats:
    return np.asarray(table.rows.select("x", "y").drop_nulls().to_numpy(), dtype=float)


def check_spread(name: str, points: Floats, screen: Screen, what: str) -> float:
    """The points' spread in their narrowest direction, in screens, if that is enough to fit."""
    distinct = np.unique(points, axis=0) / screen.size_px
    spread = 0.0
    if len(distinct) > 2:
        spread = math.sqrt(abs(np.linalg.eigvalsh(np.cov(distinct.T))[0]))
        if spread < _ON_A_LINE:
            raise CalibrationError(
                f"{name}: {what} lie on one line, which says nothing of gaze across it. "
                "Use targets towards all four corners of the screen."
            )
    if len(distinct) < MIN_DOTS:
        raise CalibrationError(
            f"{name}: {what} number {len(distinct)}, and a calibration needs {MIN_DOTS}. "
            "Record more dots, or re-centre an earlier calibration with `recentre`."
        )
    return spread


def check_coverage(name: str, followed_px: Floats, screen: Screen) -> None:
    if check_spread(name, followed_px, screen, "the targets that the eyes follow") < _NARROW:
        warnings.warn(
            f"{name}: the targets cover only a narrow band of the screen. Outside it the error "
            "will be larger than expected: add targets towards all four corners.",
            GazelabWarning,
            stacklevel=3,
        )


MIN_DOTS = 4
_TRIALS, _TRIAL_FRAMES = 300, 4
_AGREES = 0.6  # of the targets' spread, as is the next
_GROSS = 0.5
_OUTLYING = 3.5  # times the median miss
_NOISE = 0.03  # radians
_GAIN_SPREAD = np.array([(0.5, 0.1), (0.1, 0.5)])


def judge_labels(estimates: Floats, angles: Floats, dots: Integers) -> tuple[Booleans, Booleans]:
    """Which frames are surely on their target, and which are on dots that can be kept.

    Features of pixels could fit any label. So the judge is the geometric estimate with a gain and
    an offset, fitted to the largest set of frames that agree.

    A good dot keeps its odd frames: half-closed lids teach the fit what is not a look down.
    """
    sure = _believable(estimates, angles)
    good_dots = np.bincount(dots, sure) >= np.bincount(dots) / 2
    if good_dots.sum() < MIN_DOTS:  # too few to outvote one of them
        return np.ones_like(sure), np.ones_like(sure)
    return sure, good_dots[dots]


def _believable(estimates: Floats, angles: Floats) -> Booleans:
    """For rows of geometric and of labelled yaw and pitch, which labels may be right."""
    spread = np.linalg.norm(angles.std(axis=0))
    draws = np.random.default_rng(0).integers(len(angles), size=(_TRIALS, _TRIAL_FRAMES))
    trials = (_misses(estimates, angles, rows) for rows in draws)
    misses = min(trials, key=lambda each: (np.minimum(each, _AGREES * spread) ** 2).sum())
    for _ in range(3):
        kept = misses <= max(_OUTLYING * np.median(misses), _GROSS * spread)
        misses = _misses(estimates, angles, np.flatnonzero(kept))
    return np.asarray(kept)


def _misses(estimates: Floats, angles: Floats, fitted: Integers) -> Floats:
    centred = estimates - estimates[fitted].mean(axis=0)
    residuals = angles - angles[fitted].mean(axis=0) - centred
    scatter = centred[fitted].T @ centred[fitted] / len(fitted)
    for residual, spread in zip(residuals.T, _GAIN_SPREAD, strict=True):
        pull = centred[fitted].T @ residual[fitted] / len(fitted)
        residual -= centred @ np.linalg.solve(scatter + np.diag((_NOISE / spread / 2) ** 2), pull)
    return np.asarray(np.hypot(*residuals.T))
