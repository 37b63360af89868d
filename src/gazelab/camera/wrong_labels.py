"""Finding the frames in which the participant cannot have been looking at the target.

Features of pixels could fit any label. So the judge is the geometric estimate with a gain and an
offset, fitted to the largest set of frames that agree.
"""

import numpy as np

from gazelab.core.arrays import Booleans, Floats, Integers

MIN_DOTS = 4
_TRIALS, _TRIAL_FRAMES = 300, 4
_AGREES = 0.6  # of the targets' spread, as is the next
_GROSS = 0.5
_OUTLYING = 3.5  # times the median miss
_NOISE = 0.03  # radians
_GAIN_SPREAD = np.array([(0.5, 0.1), (0.1, 0.5)])


def judge_labels(estimates: Floats, angles: Floats, dots: Integers) -> tuple[Booleans, Booleans]:
    """Which frames are surely on their target, and which are on dots that can be kept.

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
