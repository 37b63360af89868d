"""A model of stills on a film: its maps carried along, smoothed in time and joined with motion."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.optimize import minimize
from scipy.special import logsumexp

from gazelab.core.arrays import Floats, Image
from gazelab.media import Frame
from gazelab.saliency.centre_bias import CentreBias
from gazelab.saliency.maps import Map, as_density, blurred, degree_px, size_of, values_at
from gazelab.saliency.motion import Step, carried, film_grid, steps

SURROUND_DEG = 2.0
_MOTION_BLUR_DEG = 1.0
_SLOW_DEG_PER_S = 1.0
FLOOR = 0.01
_TRUST_IN_START = 20  # Fixations' worth.


@dataclass(frozen=True)
class FilmRecipe:
    """`weights` are the exponents of the still map, its surround, motion and the centre bias.

    The defaults were set by reasoning and fitted to no gaze.
    """

    weights: tuple[float, ...] = (0.7, 0.3, 0.5, 0.25)
    look_every_ms: float = 330
    smoothing_ms: float = 200

    def looks(self, frames: Iterable[Frame], px_per_degree: float | None) -> Iterator[Frame]:
        """The frames that `cues` shows to the model of stills."""
        return (step.frame for step, look in self._schedule(frames, px_per_degree) if look)

    def cues(
        self, frames: Iterable[Frame], px_per_degree: float | None, still: Callable[[Image], Map]
    ) -> Iterator[tuple[Frame, np.ndarray]]:
        """For each frame, rows x columns x the logs that `weights` weigh. It never looks ahead."""
        for step, look in self._schedule(frames, px_per_degree):
            image = np.asarray(step.frame.image)
            if step.cut:
                grid = film_grid(size_of(image))
                degree = degree_px(size_of(image), px_per_degree) * grid[0] / image.shape[1]
                bias = as_density(CentreBias.usual().grid, grid)
                smooth = latest = as_density(still(image), grid)
                motion = np.zeros_like(smooth)
            elif step.flow is not None and step.speed is not None:
                latest = as_density(still(image), grid) if look else carried(latest, step.flow)
                kept = math.exp(-1000 * step.elapsed_s / self.smoothing_ms)
                smooth = kept * carried(smooth, step.flow) + (1 - kept) * latest
                motion = kept * carried(motion, step.flow) + (1 - kept) * step.speed
            if step.cut or step.flow is not None:
                sharp, wide = smooth, blurred(smooth, SURROUND_DEG * degree)
                levels = [one / one.mean() + FLOOR for one in (sharp, wide)]
                moving = 1 + blurred(motion, _MOTION_BLUR_DEG * degree) / _SLOW_DEG_PER_S
                cues = np.log(np.dstack([*levels, moving, bias * bias.size]))
            yield step.frame, cues

    def map(self, cues: np.ndarray) -> Map:
        logits = cues @ np.array(self.weights, np.float32)
        return np.asarray(np.exp(logits - logits.max()))

    def fitted(self, examples: Sequence[tuple[np.ndarray, Floats]]) -> Self:
        """With the weights under which the `example`s are most likely."""
        start = np.array(self.weights)

        def cost(weights: Floats) -> tuple[float, Floats]:
            total = _TRUST_IN_START * np.sum((weights - start) ** 2) / 2
            slope = _TRUST_IN_START * (weights - start)
            for everywhere, fixated in examples:
                logits = everywhere @ weights
                norm = logsumexp(logits)
                total += len(fixated) * norm - np.sum(fixated @ weights)
                slope += len(fixated) * np.exp(logits - norm) @ everywhere - fixated.sum(axis=0)
            return total, slope

        best = minimize(cost, start, jac=True, method="L-BFGS-B", options={"ftol": 1e-6})
        return replace(self, weights=tuple(best.x.tolist()))

    def _schedule(
        self, frames: Iterable[Frame], px_per_degree: float | None
    ) -> Iterator[tuple[Step, bool]]:
        since_look = 0.0
        for step in steps(frames, px_per_degree):
            since_look += 0 if step.flow is None else step.elapsed_s
            look = step.cut or 1000 * since_look >= self.look_every_ms
            since_look *= not look
            yield step, look


def example(cues: np.ndarray, places: Floats) -> tuple[np.ndarray, Floats]:
    """A frame's cues on a thin grid, and at the fixated places (shares of width and height)."""
    thin = cues[2::4, 2::4].reshape(-1, cues.shape[2])
    return thin, values_at(cues, places * size_of(cues))
