"""Read-outs of the 128 features: regression on gaze or firing rates, and its feedback as gain."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, fields
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from gazelab.core.arrays import Floats, pack_arrays, unpack_arrays
from gazelab.core.errors import InputError
from gazelab.core.splits import block_folds
from gazelab.saliency.hmax import FEATURE_NAMES
from gazelab.saliency.hmax.examples import CELL_PX, Examples, Run
from gazelab.saliency.labels import SIGMA_PX
from gazelab.saliency.maps import Map, blurred


@dataclass(frozen=True, eq=False)
class Readout(ABC):
    """Its fields are arrays, and are all that is stored."""

    @abstractmethod
    def step(self, features: np.ndarray, memory: Any) -> tuple[np.ndarray, Any]:
        """From rows x columns x 128 to rows x columns, with what the next frame should know.

        `memory` is None for an image, and for a film's first frame.
        """

    def through(self, features: np.ndarray) -> np.ndarray:
        """`step` for each of successive frames."""
        maps, memory = np.empty(features.shape[:-1], np.float32), None
        for index, frame in enumerate(features):
            maps[index], memory = self.step(frame.astype(np.float32), memory)
        return maps

    def to_bytes(self) -> bytes:
        return pack_arrays({field.name: getattr(self, field.name) for field in fields(self)})

    @classmethod
    def from_bytes(cls, content: bytes) -> Self:
        return cls(**unpack_arrays(content))


_FOLDS = 10
_RIDGES = (1e-8, 1e-4, 1e-3, 1e-2, 0.1, 1, 10)
_GAINS = (0.0, 0.5, 1.0, 2.0, 4.0, 8.0, 16.0)
_CHUNK_STEPS = 30
_PAPER_LATTICE = 4, 5

Rows = tuple[np.ndarray, np.ndarray]
"""Features, and a label for each row of them."""


@dataclass(frozen=True, eq=False)
class Linear(Readout):
    """`weights` are in the order of `FEATURE_NAMES`."""

    weights: Floats
    intercept: Floats

    @classmethod
    def fit(cls, chunks: Iterable[Rows], count: int, ridges: Sequence[float] = _RIDGES) -> Self:
        """Least squares on `count` chunks of rows, with the ridge that best predicts each tenth."""
        width = len(FEATURE_NAMES) + 2
        folds = np.zeros((_FOLDS, width, width))
        for fold, (features, labels) in zip(block_folds(count, _FOLDS), chunks, strict=True):
            known = np.isfinite(labels)
            rows = np.column_stack([np.ones(known.sum()), features[known], labels[known]])
            folds[fold] += rows.T @ rows
        folds, total = folds[folds[:, 0, 0] > 0], folds.sum(axis=0)
        if total[0, 0] < 2:
            raise InputError("There is no gaze or firing rate to fit to. Check the gaze's clock.")

        def error(ridge: float) -> float:
            residuals = (np.r_[_solve(total - fold, ridge), -1] for fold in folds)
            return sum(r @ fold @ r for r, fold in zip(residuals, folds, strict=True))

        solution = _solve(total, min(ridges, key=error) if len(folds) > 1 else np.median(ridges))
        return cls(solution[1:], solution[0])

    def predict(self, features: ArrayLike) -> np.ndarray:
        return np.asarray(np.asarray(features) @ self.weights + self.intercept)

    def step(self, features: np.ndarray, memory: Any) -> tuple[np.ndarray, Any]:
        return self.predict(features), None


def _solve(moments: Floats, ridge: float) -> Floats:
    """The intercept and the weights, from the sums of products of 1, the features and the label."""
    means = moments[0, 1:] / moments[0, 0]
    covariance = moments[1:, 1:] / moments[0, 0] - np.outer(means, means)
    inner = covariance[:-1, :-1]
    weights = np.linalg.solve(inner + np.diag(ridge * np.diag(inner) + 1e-14), covariance[:-1, -1])
    return np.asarray(np.r_[means[-1] - means[:-1] @ weights, weights])


def fit_to_gaze(examples: Sequence[Examples]) -> Linear:
    """On every cell of the eye-position maps."""
    pieces = _pieces(examples)
    return Linear.fit(((run.features[part], run.gaze[part]) for run, part in pieces), len(pieces))


def fit_to_twenty_pixels(examples: Sequence[Examples]) -> Linear:
    """As the paper did: plain least squares on 20 evenly spaced pixels of each frame."""

    def lattice(run: Run) -> Rows:
        rows, columns = (
            ((np.arange(count) + 0.5) * length / count).astype(int)
            for count, length in zip(_PAPER_LATTICE, run.gaze.shape[1:], strict=True)
        )
        return run.features[:, rows[:, None], columns], run.gaze[:, rows[:, None], columns]

    runs = [run for one in examples for run in one.runs]
    return Linear.fit(map(lattice, runs), len(runs), _RIDGES[:1])


def fit_to_firing(examples: Sequence[Examples]) -> Linear:
    firing = np.concatenate([one.firing for one in examples])
    if not len(firing):
        raise InputError(
            "The neural model needs firing rates on the stimuli that it is fitted to. Give "
            "`spikes` and `fields`; to leave a clip out they must cover two, or else give "
            "`folds=0`."
        )
    features = np.concatenate([one.in_fields for one in examples])
    parts = (np.array_split(values, _FOLDS) for values in (features, firing))
    return Linear.fit(zip(*parts, strict=True), _FOLDS)


def _pieces(examples: Sequence[Examples]) -> list[tuple[Run, slice]]:
    return [
        (run, slice(start, start + _CHUNK_STEPS))
        for one in examples
        for run in one.runs
        for start in range(0, len(run.frames), _CHUNK_STEPS)
    ]


@dataclass(frozen=True, eq=False)
class Feedback(Readout):
    """A frame's features are multiplied by 1 + `gain` x the saliency of the frame before.

    That saliency is blurred like the eye-position maps and spans 0 to 1.
    """

    weights: Floats
    intercept: Floats
    gain: Floats

    @classmethod
    def fit(cls, examples: Sequence[Examples], gains: Sequence[float] = _GAINS) -> Self:
        """The gain with the least squared error, each with the weights that suit it."""
        plain, pieces = fit_to_gaze(examples), _pieces(examples)
        runs = [run for one in examples for run in one.runs]
        candidates = []
        for gain in gains:
            # The weights shape the feedback, so they are refitted under the one they first give.
            first = cls(plain.weights, plain.intercept, np.array(gain))
            gained = {run: first._gains(run) for run in runs}
            chunks = (_thinned(run, part, gained[run]) for run, part in pieces)
            linear = Linear.fit(chunks, len(pieces)) if gain else plain
            candidates.append(cls(linear.weights, linear.intercept, np.array(gain)))
        return min(
            candidates,
            key=lambda one: sum(np.nansum((one.through(r.features) - r.gaze) ** 2) for r in runs),
        )

    def step(self, features: np.ndarray, memory: Any) -> tuple[np.ndarray, Any]:
        drive = features @ self.weights.astype(np.float32) * (1 if memory is None else memory)
        return drive + self.intercept, 1 + self.gain * _from_0_to_1(drive)

    def _gains(self, run: Run) -> np.ndarray:
        gains, memory = np.ones(run.gaze.shape, np.float32), None
        for index in range(1, len(gains)):
            gains[index] = memory = self.step(run.features[index - 1], memory)[1]
        return gains


def _thinned(run: Run, part: slice, gains: np.ndarray) -> Rows:
    """Neighbouring frames are near copies, so every third is enough."""
    some = slice(part.start, part.stop, 3)
    return run.features[some] * gains[some][..., None], run.gaze[some]


def _from_0_to_1(saliency: np.ndarray) -> Map:
    smooth = blurred(saliency, SIGMA_PX / CELL_PX)
    return np.asarray((smooth - smooth.min()) / (np.ptp(smooth) or 1))
