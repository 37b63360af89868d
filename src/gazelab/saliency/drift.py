"""Drift with no target at all: the shift that makes the fixations likeliest on their pictures.

The offset is a hidden state that may jump between one picture and the next. How often it jumps, how
far, and how noisy the gaze is, are what explain this recording best. One explanation is no drift.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product

import cv2
import numpy as np
from scipy.ndimage import map_coordinates

from gazelab.core.arrays import Floats
from gazelab.saliency.maps import Map, as_density

_CELL_DEG, _REACH_DEG = 0.25, 10.0
_AXIS = np.arange(-_REACH_DEG, _REACH_DEG + _CELL_DEG / 2, _CELL_DEG)
_SHIFTS = np.stack(np.meshgrid(_AXIS, _AXIS), axis=-1).reshape(-1, 2)
_NOISES_DEG = (0.25, 0.75, 1.5, 3.0)
_SIZES_DEG = (0.5, 1.0, 2.0, 4.0)
_JUMP_CHANCES = (0.0, 0.03, 0.1, 0.25, 0.5)
_STRAY = 0.02
# Successive fixations are not independent, and a person looks at some things for long.
_WEIGHT, _MOST_FIXATIONS = 0.7, 15
_ODDS_AGAINST_DRIFT = 20
_LEAST_DEG = 1.0
"""A smaller mean offset cannot be told from a person's own way of looking, and is left."""


@dataclass(frozen=True, eq=False)
class Viewing:
    """One look at a picture. Its size and the fixations are in degrees from its top left."""

    density: Map
    size_deg: tuple[float, float]
    fixations: Floats


def likeliest_offsets(viewings: Sequence[Viewing]) -> Floats:
    """The gaze's offset in degrees, x and y, in each of successive viewings."""
    still = int(np.abs(_SHIFTS).sum(axis=1).argmin())
    best, found = -np.inf, np.zeros((len(viewings), 2))
    for noise in _NOISES_DEG:
        scores = np.array([_log_likelihoods(viewing, noise) for viewing in viewings])
        peaks = scores.max(axis=1, keepdims=True)
        likelihoods = np.exp(np.maximum(scores - peaks, -60))
        if (evidence := scores[:, still].sum() + np.log(_ODDS_AGAINST_DRIFT)) > best:
            best, found = evidence, np.zeros_like(found)
        for size, chance in product(_SIZES_DEG, _JUMP_CHANCES):
            prior = np.exp(-0.5 * (_SHIFTS**2).sum(axis=1) / size**2)
            prior /= prior.sum()
            before, evidence = _predictions(likelihoods, prior, chance)
            if (evidence := evidence + peaks.sum()) > best:
                after = _predictions(likelihoods[::-1], prior, chance)[0][::-1]
                posterior = before * likelihoods * (after / np.maximum(prior, 1e-200))
                best, found = evidence, posterior @ _SHIFTS / posterior.sum(axis=1, keepdims=True)
    return found * (np.linalg.norm(found, axis=1).mean() >= _LEAST_DEG)


def _predictions(likelihoods: Floats, prior: Floats, chance: float) -> tuple[Floats, float]:
    """The belief in each shift before each viewing, and the log evidence of them all."""
    beliefs, belief, evidence = np.empty_like(likelihoods), prior, 0.0
    for index, likelihood in enumerate(likelihoods):
        beliefs[index] = belief
        total = float(belief @ likelihood)
        evidence += np.log(total)
        belief = (1 - chance) / total * belief * likelihood + chance * prior
    return beliefs, evidence


def _log_likelihoods(viewing: Viewing, noise_deg: float) -> Floats:
    """Of the viewing's fixations, under each shift."""
    width, height = (max(round(side / _CELL_DEG), 1) for side in viewing.size_deg)
    margin = round(3 * noise_deg / _CELL_DEG)
    density = np.pad(as_density(viewing.density, (width, height)), margin)
    blurred = cv2.GaussianBlur(density, (0, 0), noise_deg / _CELL_DEG)
    stray = _STRAY / (width * height)
    scores = np.log(blurred + stray, dtype=float)
    cells = (viewing.fixations[:, None] - _SHIFTS) / _CELL_DEG + margin - 0.5
    each = map_coordinates(scores, cells[..., ::-1].transpose(2, 0, 1), order=1, cval=np.log(stray))
    return np.asarray(each.sum(axis=0) * _WEIGHT * min(1, _MOST_FIXATIONS / max(len(each), 1)))
