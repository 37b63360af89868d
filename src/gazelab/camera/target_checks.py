"""Whether targets can support a calibration."""

import math
import warnings

import numpy as np

from gazelab.camera.wrong_labels import MIN_DOTS
from gazelab.core.arrays import Floats
from gazelab.core.errors import CalibrationError, GazelabWarning
from gazelab.core.screen import Screen
from gazelab.formats.annotations.targets import Targets

_ON_A_LINE, _NARROW = 0.02, 0.1  # the targets' spread across their longest axis, in screens


def check_on_screen(table: Targets, screen: Screen) -> None:
    points = target_points(table)
    outside = (np.abs(points / screen.size_px - 0.5) > 0.55).any(axis=1)
    if outside.any():
        x, y = points[outside][0]
        raise CalibrationError(
            f"{table.name}: the target {x:g}, {y:g} is off a screen of {screen.width_px}x"
            f"{screen.height_px}. Give pixels from the top left, and check --screen."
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
            "Record more dots, or re-centre an earlier calibration with --recentre."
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
