"""Calibration targets: where to show them, whether they will do, and which the eyes missed."""

import math
import warnings

import numpy as np

from gazelab.core.arrays import Booleans, Floats, Integers
from gazelab.core.errors import CalibrationError, GazelabWarning
from gazelab.core.screen import Screen
from gazelab.formats.annotations.targets import Targets

_CENTRE = (0.5, 0.5)
_CORNERS = [(0.1, 0.1), (0.9, 0.1), (0.1, 0.9), (0.9, 0.9)]
_EDGES = [(0.5, 0.1), (0.5, 0.9), (0.1, 0.5), (0.9, 0.5)]
_INNER = [(0.3, 0.3), (0.7, 0.3), (0.3, 0.7), (0.7, 0.7)]


def calibration_dots(screen: Screen, count: int = 13, *, head_movement: bool = False) -> Floats:
    """Where to show calibration dots, one after another, for about 1.5 s each.

    Args:
        screen: The screen that shows them.
        count: 4, 5, 9 or 13, for Krafka's patterns.
        head_movement: Adds four rows at the screen's centre. During those, ask the participant to
            keep looking at the dot while they turn their head a little left, right, up and down.

    Returns:
        Rows of x and y, in pixels.

    Examples:
        >>> calibration_dots(Screen(1000, 500), 4).tolist()
        [[100.0, 50.0], [900.0, 50.0], [100.0, 450.0], [900.0, 450.0]]
    """
    if count not in (4, 5, 9, 13):
        raise CalibrationError(f"There is no pattern of {count} dots. Choose 4, 5, 9 or 13.")
    places = [*_CORNERS, _CENTRE, *_EDGES, *_INNER][:count] + [_CENTRE] * 4 * head_movement
    return np.asarray(places * screen.size_px)


_ON_A_LINE, _NARROW = 0.02, 0.1  # the targets' spread across their longest axis, in screens
_NO_BETTER = 0.9  # of a fixed guess's miss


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


def check_axes(
    name: str, estimates: Floats, angles: Floats, target_px: Floats, screen: Screen
) -> None:
    """Refuse targets in another origin or scale, which a fit would follow as well as true ones.

    `estimates` and `angles` are rows of geometric and of labelled yaw and pitch.
    """
    if angles[:, 1].std() > _NOISE and np.corrcoef(estimates[:, 1], angles[:, 1])[0, 1] < -0.35:
        raise CalibrationError(
            f"{name}: the eyes go up where y goes down, so y seems to count from the bottom. Give "
            f"pixels from the top left: {screen.height_px} minus y."
        )
    nearest, furthest = (
        target_px.min(axis=0) / screen.size_px,
        target_px.max(axis=0) / screen.size_px,
    )
    scale = nearest + furthest
    to_scale = abs(scale[0] - scale[1]) < 0.05
    if furthest.max() <= (0.78 if to_scale else 0.51) and nearest.max() < 0.25:
        width, height = scale * screen.size_px
        raise CalibrationError(
            f"{name}: the targets all lie in the top left of a screen of {screen.width_px}x"
            f"{screen.height_px}, and would suit one of about {width:.0f}x{height:.0f}. A scaled "
            "display counts in larger pixels: give `screen` in the same pixels as the targets, and "
            "use targets towards all four corners."
        )


def check_followed(name: str, held_out_px: Floats, truth_px: Floats) -> None:
    misses_px = np.hypot(*(held_out_px - truth_px).T)
    chance_px = np.hypot(*(truth_px - truth_px.mean(axis=0)).T).mean()
    if misses_px.mean() > _NO_BETTER * chance_px:
        raise CalibrationError(
            f"{name}: the eyes do not follow these targets. Dots left out are missed by "
            f"{misses_px.mean():.0f} px, where a fixed guess misses by {chance_px:.0f}. Check that "
            "the targets belong to these frames and count time from the first, that the rows cover "
            "more than each dot's first 0.5 s, and that the eyes are well lit and near the camera."
        )


def check_coverage(name: str, followed_px: Floats, screen: Screen) -> None:
    if check_spread(name, followed_px, screen, "the targets that the eyes follow") < _NARROW:
        warnings.warn(
            f"{name}: the targets cover only a narrow band of the screen. Outside it the error "
            "will be larger than expected: add targets towards all four corners.",
            GazelabWarning,
            stacklevel=3,
        )


MIN_DOTS = 4
_TRIALS, _TRIAL_FRAMES, _REFITS = 300, 4, 3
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
    for _ in range(_REFITS):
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
