"""The map from features to gaze angles that a calibration fits.

It is Bayesian linear regression that starts from the geometric estimate, so whatever the dots
never varied keeps its geometric effect.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from gazelab.camera.encoders import Encoder
from gazelab.core.arrays import Booleans, Floats, Integers

_DOT_NOISE = 0.018  # radians by which a fixation misses its dot
_FRAME_NOISE = 1.5  # the variance that one frame adds, in that of a dot
_GEOMETRIC_SPREAD = np.array([(0.5, 0.05), (0.05, 0.5)])
_CAUTIOUS_PIXELS, _CAUTIOUS_LANDMARKS = 0.2, 1.0  # of their spread
_CAUTIOUS_NOISE = 1.5  # times: much of what the dots show will not last
# Times the calibration's own variance at which eyes are half familiar: with one frame a look, and
# with very many. Frames that agree within a look say little more than one does, so the fits then
# count alike sooner: half way, by ratio, to where they would with one.
_UNFAMILIAR = 0.9, 4.0
_NOISY = 0.5  # the share of that variance which lies within looks
_ROBUST_ROUNDS, _OUTLYING = 3, 3.0  # times the median miss
_LEAST_MISS = 0.02  # radians
_UNSURE_TRUST = 0.01


@dataclass(frozen=True, eq=False)
class GazeMap:
    """Two fits: a keen one for the calibration's posture, and a cautious one for any other."""

    centre: Floats  # the mean features
    weights: Floats  # fits x features x 2
    offsets: Floats  # fits x 2
    novelty: Floats  # weighs squared distances from the centre: at 1, the eyes are half familiar
    caution: float | Floats = 1.0  # at its inverse, both fits count alike

    def __call__(self, features: Floats) -> tuple[Floats, Floats]:
        """Angles for rows of features, and how familiar each row is, from 0 to 1."""
        centred = features - self.centre
        keen, cautious = centred @ self.weights + self.offsets[:, None]
        novelty = centred**2 @ self.novelty
        keenness = 1 / (1 + (self.caution * novelty) ** 2)
        return cautious + (keen - cautious) * keenness[:, None], 1 / (1 + novelty**2)

    def recentred(self, features: Floats, angles: Floats) -> Self:
        return replace(
            self, offsets=np.median(angles - (features - self.centre) @ self.weights, axis=1)
        )


class GazeFitter:
    """Fits maps to rows of features and true angles.

    `jitter` holds rows of what moving the crops does to the features. Fitting against it equals
    training on all the moved copies of every frame, without keeping them.
    """

    def __init__(self, encoders: Sequence[Encoder], jitter: Floats) -> None:
        self._keen = np.vstack([_GEOMETRIC_SPREAD, *(each.spread for each in encoders)])
        cautious = np.vstack([_GEOMETRIC_SPREAD, *map(_cautious_spread, encoders)])
        pixels = [[False, False], *([each.sees_pixels] * len(each.spread) for each in encoders)]
        self._fragile = np.concatenate(pixels) & (cautious < self._keen).all(axis=1)
        self._cautious = cautious / _CAUTIOUS_NOISE
        self._jitter = jitter.T @ jitter / max(len(jitter), 1)

    def fit(self, features: Floats, angles: Floats, looks: Integers, sure: Booleans) -> GazeMap:
        """A look, at one dot with the head in one pose, counts once however long it was.

        The fit starts from the `sure` frames. Any that the rest contradict are weighted down.
        """
        counts = np.bincount(looks)[looks]
        # A glimpsed dot counts for less.
        shares = 1 / (np.maximum(counts, np.median(counts)) + _FRAME_NOISE)
        trust = np.where(sure, 1, _UNSURE_TRUST)
        for _ in range(_ROBUST_ROUNDS):
            centre, offset, weights = self._solve(features, angles, shares * trust, self._keen)
            misses = np.linalg.norm((features - centre) @ weights + offset - angles, axis=1)
            usual = max(np.median(misses), _LEAST_MISS)
            last, trust = trust, 1 / (1 + (misses / usual / _OUTLYING) ** 2)
        shares = shares * last
        cautious = self._solve(features, angles, shares, self._cautious)[2]
        variance = shares @ (features - centre) ** 2 @ self._fragile / shares.sum()
        reach = np.interp(1 - 1 / np.median(counts), (0, 1), _UNFAMILIAR)
        novelty = self._fragile / (reach * variance or 1)
        noisy = _share_within(features[:, self._fragile], looks)
        caution = float(np.sqrt(reach / np.interp(noisy, (0, _NOISY), _UNFAMILIAR)))
        fits = np.array([weights, cautious]), np.array([offset, offset])
        return GazeMap(centre, *fits, novelty, caution)

    def _solve(
        self, features: Floats, angles: Floats, shares: Floats, spread: Floats
    ) -> tuple[Floats, Floats, Floats]:
        """The mean features, the mean angles, and the weights between them."""
        total = shares.sum()
        centre, offset = shares @ features / total, shares @ angles / total
        centred = (features - centre) * np.sqrt(shares)[:, None]
        gram = centred.T @ centred + total * self._jitter
        weights = np.eye(len(centre), 2)
        unexplained = centred.T @ ((angles - offset) * np.sqrt(shares)[:, None]) - gram[:, :2]
        for axis in (0, 1):
            prior = np.diag((_DOT_NOISE / spread[:, axis]) ** 2)
            weights[:, axis] += np.linalg.solve(gram + prior, unexplained[:, axis])
        return centre, offset, weights


def _share_within(features: Floats, looks: Integers) -> float:
    """Of the features' variance."""
    within = sum(len(own := features[looks == look]) * own.var(axis=0).sum() for look in set(looks))
    return float(within / (len(features) * features.var(axis=0).sum() or 1))


def _cautious_spread(encoder: Encoder) -> Floats:
    share = _CAUTIOUS_PIXELS if encoder.sees_pixels else _CAUTIOUS_LANDMARKS
    return getattr(encoder, "cautious_spread", share * encoder.spread)
