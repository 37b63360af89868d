"""How well other observers predict where someone looks: about the best that a model can do."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from gazelab.core.arrays import Floats
from gazelab.saliency.maps import Map, as_density, fixation_map, size_of, values_at
from gazelab.saliency.moments import Moment

_BLURS_DEG = np.array([0.25, 0.35, 0.5, 0.7, 1, 1.4, 2, 3])
_BIAS_SHARES = np.array([0.02, 0.05, 0.1, 0.15, 0.2, 0.3, 0.5, 0.8])
_FIXATIONS_TRIED = 20_000


@dataclass(frozen=True)
class Ceiling:
    """A Gaussian at each of the others' fixations, mixed with the centre bias."""

    blur_deg: float
    bias_share: float

    @classmethod
    def fit(cls, cases: Sequence[tuple[Moment, Floats, Map]]) -> Self:
        """The two settings that best predict an observer left out.

        A case is a moment, the stimulus's width and height in degrees, and its centre bias.
        """
        likelihood = np.zeros((len(_BLURS_DEG), len(_BIAS_SHARES)))
        variance, share = _BLURS_DEG[:, None, None] ** 2, _BIAS_SHARES[:, None]
        for moment, extent, bias in cases:
            rows = np.flatnonzero(moment.lands)
            rows = rows[:: 1 + len(rows) * max(len(cases), 100) // _FIXATIONS_TRIED]
            others = moment.observers[rows, None] != moment.observers
            apart = (((moment.places[rows, None] - moment.places) * extent) ** 2).sum(axis=2)
            near = np.exp(-apart / (2 * variance)) * extent.prod() / (2 * np.pi * variance)
            theirs = (near * others).sum(axis=2) / others.sum(axis=1).clip(1)
            usual = values_at(bias, moment.places[rows] * size_of(bias)) * bias.size
            likelihood += np.log((1 - share) * theirs[:, None] + share * usual).sum(axis=2)
        blur, bias_share = np.unravel_index(likelihood.argmax(), likelihood.shape)
        return cls(float(_BLURS_DEG[blur]), float(_BIAS_SHARES[bias_share]))

    def density(self, places: Floats, bias: Map, degree_cells: float) -> Map:
        """From the others' `places`, on the grid of `bias`. With none, the bias is all there is."""
        if not len(places):
            return bias
        size = size_of(bias)
        theirs = fixation_map(places * size, size, self.blur_deg * degree_cells) / len(places)
        return as_density((1 - self.bias_share) * theirs + self.bias_share * bias)
