"""Where people look whatever is shown: the baseline that every model has to beat."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import product
from typing import Any, Self

import numpy as np

from gazelab.core.arrays import Floats, Image
from gazelab.saliency.maps import Map, as_density, bells, blurred
from gazelab.saliency.model import SaliencyModel, Stored, fingerprint, pack, unpack
from gazelab.saliency.viewed import ViewedStimulus

_CELLS = 48
# As shares of the width and the height, fitted on OSIE's training images.
_USUAL_CENTRE, _USUAL_SPREAD = (0.5, 0.465), (0.24, 0.205)
_BLURS = (0.02, 0.03, 0.05, 0.08, 0.12, 0.2)
_USUAL_SHARES = (0.02, 0.1, 0.25, 0.5, 0.75, 1.0)


@dataclass(eq=False)
class CentreBias(SaliencyModel):
    """One density, stretched over every stimulus."""

    grid: Map
    kind = "centre"

    @classmethod
    def usual(cls) -> Self:
        """A Gaussian blob, for when there is no gaze to fit one to."""
        across, down = (
            bells(np.array([centre * _CELLS]), _CELLS, spread * _CELLS)
            for centre, spread in zip(_USUAL_CENTRE, _USUAL_SPREAD, strict=True)
        )
        return cls(as_density(down.T @ across))

    @classmethod
    def fit(cls, stimuli: Sequence[ViewedStimulus]) -> Self:
        counts = _counts(stimuli)
        model = cls(_smoothed(counts.sum(axis=0), *_best_smoothing(counts)))
        model.trained_on = frozenset(map(fingerprint, stimuli))
        return model

    @classmethod
    def of_the_others(cls, stimuli: Sequence[ViewedStimulus]) -> list[Self]:
        """For each stimulus, the bias of the fixations on all the others."""
        counts = _counts(stimuli)
        total, smoothing = counts.sum(axis=0), _best_smoothing(counts)
        return [cls(_smoothed(total - own, *smoothing)) for own in counts]

    def map(self, image: Image, px_per_degree: float | None = None) -> Map:
        return self.grid

    def to_stored(self) -> Stored:
        return {}, {"bias.npz": pack({"grid": self.grid})}

    @classmethod
    def from_stored(cls, settings: Mapping[str, Any], members: Mapping[str, bytes]) -> Self:
        return cls(unpack(members["bias.npz"])["grid"])


def _counts(stimuli: Sequence[ViewedStimulus]) -> Floats:
    counts = np.zeros((len(stimuli), _CELLS, _CELLS))
    for grid, stimulus in zip(counts, stimuli, strict=True):
        x, y = (scored_points(stimulus) / (stimulus.width, stimulus.height) * _CELLS).T
        np.add.at(grid, (y.astype(int), x.astype(int)), 1)
    return counts


def scored_points(stimulus: ViewedStimulus) -> Floats:
    """The x, y of the fixations that the stimulus can have drawn: not those already under way."""
    return stimulus.fixations.filter("landing").select("x", "y").to_numpy()


def _smoothed(counts: Floats, blur: float, usual_share: float) -> Map:
    usual = CentreBias.usual().grid
    if not counts.any():
        return usual
    own = as_density(blurred(counts, blur * _CELLS))
    return as_density((1 - usual_share) * own + usual_share * usual)


def _best_smoothing(counts: Floats) -> tuple[float, float]:
    """The blur, and the share of the usual bias, that best predict stimuli left out."""
    folds = [counts[start::10].sum(axis=0) for start in range(min(10, len(counts)))]
    total = counts.sum(axis=0)
    return max(
        product(_BLURS, _USUAL_SHARES),
        key=lambda way: sum(np.sum(f * np.log(_smoothed(total - f, *way))) for f in folds),
    )
