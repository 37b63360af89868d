"""Fitting the film recipe to fixations by maximum likelihood."""

from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit, logit, logsumexp, softmax

from gazelab.core.arrays import Floats, Integers
from gazelab.saliency.data import ViewedStimulus, moments_of
from gazelab.saliency.maps import Size, resized, shrunk, size_of, values_at
from gazelab.saliency.models.film import BIAS_CUE, FilmRecipe, Still, middle

_CELLS = 2300
_MOST_FRAMES = 200  # Of one film, so that a long one takes no more memory than a short one.
_LEAST_SHARE = 0.01
_TRUST_IN_START = 10  # Fixations' worth.


@dataclass(frozen=True, eq=False)
class FilmExample:
    """Some frames' `cues` and `unrest`, and fixations: their `frames` and `places` (shares)."""

    cues: np.ndarray
    unrest: Floats
    frames: Integers
    places: Floats
    size: Size
    px_per_degree: float | None

    @classmethod
    def of(
        cls,
        film: ViewedStimulus,
        recipe: FilmRecipe,
        still: Still,
        seconds: float = np.inf,
    ) -> Self:
        """From the film's first `seconds` with fixations, as the model `still` sees them."""
        moments = moments_of(film)
        moments = [one for one in moments if one.time < moments[0].time + seconds]
        moments = moments[:: 1 + len(moments) // _MOST_FRAMES]
        wanted, kept, unrests = set(film.frame_at([one.time for one in moments]).tolist()), [], []
        with closing(film.frames()) as frames:
            for frame, cues, unrest in recipe.cues(frames, film.px_per_degree, still):
                if frame.index in wanted:
                    grid = shrunk(size_of(cues), _CELLS)
                    kept.append(np.dstack([resized(cue, grid) for cue in cues.transpose(2, 0, 1)]))
                    unrests.append(unrest)
                if len(kept) == len(wanted):
                    break
        places = [one.places[one.lands] for one in moments]
        owners = np.repeat(range(len(places)), [len(some) for some in places])
        size = film.width, film.height
        return cls(
            np.array(kept), np.array(unrests), owners, np.vstack(places), size, film.px_per_degree
        )


def fitted_recipe(start: FilmRecipe, films: Sequence[FilmExample]) -> FilmRecipe:
    # A tracker's error is the same on every film: in degrees, or failing those in pixels.
    in_pixels = any(film.px_per_degree is None for film in films)
    degrees = [start.degree_px(film.size, film.px_per_degree) for film in films]
    usual = float(np.median(degrees))
    units_px = [usual] * len(films) if in_pixels else degrees
    *offset, scatter = np.array([*start.offset, start.scatter]) / (usual if start.in_pixels else 1)
    shares = logit([start.idle_share, max(start.held_share, _LEAST_SHARE)])
    origin = np.array([*offset, np.log(scatter), *shares, *start.exponents])
    count = sum(len(film.places) for film in films)

    def cost(settings: Floats) -> tuple[float, Floats]:
        total = _TRUST_IN_START * np.sum((settings - origin) ** 2) / 2
        slope = _TRUST_IN_START * (settings - origin)
        for film, unit_px in zip(films, units_px, strict=True):
            likelihood, rise = _log_likelihood(settings, film, unit_px)
            total, slope = total - likelihood, slope - rise
        return total / count, slope / count

    bounds = [(value - 5, value + 5) for value in origin]
    best = minimize(cost, origin, jac=True, method="L-BFGS-B", bounds=bounds, tol=1e-5)
    x, y, log_scatter, idle, held, *weights, anticipation = best.x.tolist()
    unit = usual if in_pixels else 1
    return replace(
        start,
        weights=tuple(weights),
        anticipation=anticipation,
        offset=(x * unit, y * unit),
        scatter=float(np.exp(log_scatter) * unit),
        in_pixels=in_pixels,
        idle_share=float(expit(idle)),
        held_share=float(expit(held)),
    )


def _log_likelihood(settings: Floats, film: FilmExample, unit_px: float) -> tuple[float, Floats]:
    """Under `FilmRecipe.map`, with its gradient."""
    scatter, (idle_share, held_share) = np.exp(settings[2]), expit(settings[3:5])
    aims = softmax(film.cues @ settings[5:].astype(np.float32), axis=(1, 2))
    # On each axis, for fixations x cells: the chance that gaze aimed at the cell lands so.
    kernels, by_offset, by_scatter = [], [], []
    for axis, cells in enumerate(size_of(aims[0])):
        span = film.size[axis] / unit_px
        centres = (np.arange(cells) + 0.5) * span / cells
        anywhere = (centres[:, None] - centres - settings[axis]) / scatter
        landed = (film.places[:, axis, None] * span - centres - settings[axis]) / scatter
        chances = softmax(-(anywhere**2) / 2, axis=0)
        levels = -(landed**2) / 2 - logsumexp(-(anywhere**2) / 2, axis=0)
        kernels.append(np.exp(levels.clip(-30, 0)).astype(np.float32))
        by_offset.append((landed - (chances * anywhere).sum(axis=0)) / scatter)
        by_scatter.append(landed**2 - (chances * anywhere**2).sum(axis=0))

    bias = softmax(film.cues[0, ..., BIAS_CUE])
    joint = aims[film.frames] * kernels[0][:, None] * kernels[1][..., None]
    cells_hit, held = film.places * size_of(bias), held_share * film.unrest[film.frames]
    # Each fixation's chance by each of the three ways.
    idle = (1 - held) * idle_share * values_at(bias, cells_hit)
    stayed = held * values_at(middle(size_of(bias)), cells_hit)
    aiming = (1 - held) * (1 - idle_share)
    likelihood = aiming * joint.sum(axis=(1, 2)) + idle + stayed
    # Now the chance that each fixation was aimed at each cell.
    joint *= (aiming / likelihood).astype(np.float32)[:, None, None]
    margins, free = (joint.sum(axis=1), joint.sum(axis=2)), 1 - stayed / likelihood
    aimed = free - idle / likelihood
    surprise = np.add.reduceat(joint, np.unique(film.frames, return_index=True)[1])
    surprise -= aims * np.bincount(film.frames, aimed).astype(np.float32)[:, None, None]
    slope = [
        *(np.sum(margin * pull) for margin, pull in zip(margins, by_offset, strict=True)),
        sum(np.sum(margin * pull) for margin, pull in zip(margins, by_scatter, strict=True)),
        np.sum(free * (1 - idle_share) - aimed),
        np.sum(1 - free / (1 - held)) * (1 - held_share),
        *np.tensordot(surprise, film.cues, 3),
    ]
    return float(np.log(likelihood).sum()), np.array(slope)
