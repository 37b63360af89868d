"""The map from features to gaze angles that a calibration fits.

It is Bayesian linear regression that starts from the geometric estimate, so whatever the dots
never varied keeps its geometric effect.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from gazelab.camera.encoders import Encoder, Shift, geometric_angles
from gazelab.camera.face import Observation
from gazelab.core.arrays import Booleans, Floats, Integers

_DOT_NOISE = 0.02  # radians by which a fixation misses its dot
_GEOMETRIC_SPREAD = np.array([(0.4, 0.05), (0.05, 0.4)])
_CAUTION = 0.2  # of their spread that pixel features keep in the cautious fit
_UNFAMILIAR = 3.0  # times the calibration's own variance, at which both fits count alike
_ROBUST_ROUNDS = 3


def features_of(seen: Observation, encoders: Sequence[Encoder], shift: Shift = (0, 0)) -> Floats:
    """The geometric yaw and pitch, then each encoder's features."""
    encoded = [encoder.encode(seen, shift) for encoder in encoders]
    return np.concatenate([geometric_angles(seen.head, seen.eyes), *encoded])


@dataclass(frozen=True, eq=False)
class GazeMap:
    """Two fits: one that leans on pixels, and a cautious one for eyes that look unfamiliar."""

    centre: Floats  # the mean features
    weights: Floats  # fits x features x 2
    offsets: Floats  # fits x 2
    novelty: Floats  # turns squared distances from the centre into multiples of the usual

    def __call__(self, features: Floats) -> tuple[Floats, Floats]:
        """Angles for rows of features, and how familiar each row is, from 0 to 1."""
        centred = features - self.centre
        keen, cautious = centred @ self.weights + self.offsets[:, None]
        familiarity = 1 / (1 + (centred**2 @ self.novelty / _UNFAMILIAR) ** 2)
        return cautious + (keen - cautious) * familiarity[:, None], familiarity

    def recentred(self, features: Floats, angles: Floats) -> Self:
        return replace(
            self, offsets=np.median(angles - (features - self.centre) @ self.weights, axis=1)
        )


class GazeFitter:
    """Fits maps to rows of features and true angles. Each dot counts once, however long it was.

    `jitter` holds rows of what shifting the crops does to the features. Fitting against it equals
    training on all the shifted copies of every frame, without keeping them.
    """

    def __init__(self, encoders: Sequence[Encoder], jitter: Floats) -> None:
        self._spread = np.vstack([_GEOMETRIC_SPREAD, *(encoder.spread for encoder in encoders)])
        self._pixels = np.concatenate(
            [[False, False], *([e.sees_pixels] * len(e.spread) for e in encoders)]
        )
        self._jitter = jitter.T @ jitter / max(len(jitter), 1)

    def fit(self, features: Floats, angles: Floats, dots: Integers, sure: Booleans) -> GazeMap:
        """It starts from the `sure` frames. Any that the rest contradict are weighted down."""
        counts = np.bincount(dots)[dots]
        shares = 1 / np.maximum(counts, np.median(counts))  # A glimpsed dot counts for less.
        trust = np.where(sure, 1, 0.01)
        for _ in range(_ROBUST_ROUNDS):
            gaze_map = self._solve(features, angles, shares * trust)
            misses = np.linalg.norm(gaze_map(features)[0] - angles, axis=1)
            trust = 1 / (1 + (misses / (3 * max(np.median(misses), _DOT_NOISE))) ** 2)
        return gaze_map

    def _solve(self, features: Floats, angles: Floats, shares: Floats) -> GazeMap:
        total = shares.sum()
        centre, offset = shares @ features / total, shares @ angles / total
        centred = (features - centre) * np.sqrt(shares)[:, None]
        scatter = centred.T @ centred
        gram = scatter + total * self._jitter
        geometric = np.eye(len(centre), 2)
        unexplained = centred.T @ ((angles - offset) * np.sqrt(shares)[:, None]) - gram @ geometric
        weights = np.array([geometric, geometric])
        for fit, caution in zip(weights, (1, _CAUTION), strict=True):
            spread = self._spread * np.where(self._pixels, caution, 1)[:, None]
            for axis in (0, 1):
                prior = np.diag((_DOT_NOISE / spread[:, axis]) ** 2)
                fit[:, axis] += np.linalg.solve(gram + prior, unexplained[:, axis])
        variance = scatter.diagonal() @ self._pixels / total
        return GazeMap(centre, weights, np.array([offset, offset]), self._pixels / (variance or 1))
