"""Scores of one map against fixations, which are (x, y) in the map's own cells.

No one map wins every metric, so `evaluate` derives each metric's map from a model's density.
Higher is better, except for `map_kl`.
"""

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import rel_entr

from gazelab.core.arrays import Floats
from gazelab.core.errors import InputError
from gazelab.saliency.maps import values_at

_EPSILON = float(np.finfo(float).eps)
HISTOGRAM_BINS = 10


def itti(saliency: np.ndarray, fixations: ArrayLike) -> float:
    """The share of fixations where the map is above its mean."""
    fixated = _fixated(saliency, fixations)
    # A flat map's mean can round to just under its value.
    return float(np.mean(fixated > max(saliency.mean(dtype=float), saliency.min())))


def histograms(saliency: np.ndarray, fixations: ArrayLike, bins: int = HISTOGRAM_BINS) -> Floats:
    """Counts of the fixations, and of as many pixels spread evenly, in bins over the map's range.

    Those of several frames add up, for `histogram_kl`.
    """
    fixated, span = _fixated(saliency, fixations), (saliency.min(), saliency.max())
    scale = bins / (float(span[1] - span[0]) or 1)
    at_fixations, everywhere = (
        np.bincount(((values - span[0]) * scale).astype(int).clip(0, bins - 1), minlength=bins)
        for values in (fixated, saliency.ravel())
    )
    return np.array([at_fixations, everywhere * len(fixated) / saliency.size])


def histogram_kl(counts: Floats) -> float:
    """The paper's KL, in nats: saliency at the fixations from saliency at large."""
    at_fixations, everywhere = counts / counts.sum(axis=1, keepdims=True)
    return float(rel_entr(at_fixations, everywhere).sum())


def auc_judd(saliency: np.ndarray, fixations: ArrayLike) -> float:
    """The area under the ROC curve of fixated against other pixels, with a point per fixation."""
    return judd_area(false_alarms(saliency, fixations))


def false_alarms(saliency: np.ndarray, fixations: ArrayLike) -> Floats:
    """For each fixation, the share of the unfixated pixels that are at least as salient."""
    fixated = _fixated(saliency, fixations)
    free = np.ones(saliency.size, dtype=bool)
    free[values_at(np.arange(saliency.size).reshape(saliency.shape), fixations)] = False
    ranked = np.sort(saliency.ravel()[free] if free.any() else saliency.ravel())
    # Fixations with no free pixel between their values must stay two points of the curve.
    order = 1e-14 * np.searchsorted(np.sort(fixated), fixated)
    return 1 - np.searchsorted(ranked, fixated) / len(ranked) - order


def judd_area(alarms: Floats) -> float:
    """Pool the `false_alarms` of a film's frames first: a curve through few points flatters."""
    rates, counts = np.unique(alarms, return_counts=True)
    return float(np.trapezoid([0, *np.cumsum(counts) / len(alarms), 1], [0, *rates, 1]))


def shuffled_auc(saliency: np.ndarray, fixations: ArrayLike, others: ArrayLike) -> float:
    """AUC against `others`, the fixations on other stimuli, so that centre bias earns nothing."""
    fixated, ranked = _fixated(saliency, fixations), np.sort(values_at(saliency, others))
    below = np.searchsorted(ranked, fixated, "left") + np.searchsorted(ranked, fixated, "right")
    return float(below.mean() / (2 * len(ranked))) if len(ranked) else float("nan")


def nss(saliency: np.ndarray, fixations: ArrayLike) -> float:
    """Normalised scanpath saliency: the mean z-score of the map at the fixations.

    Examples:
        >>> nss(np.array([[0.0, 1.0]]), [(1, 0)])
        1.0
    """
    fixated = _fixated(saliency, fixations)
    if saliency.min() == saliency.max():
        return 0.0
    return float(
        (fixated.mean(dtype=float) - saliency.mean(dtype=float)) / saliency.std(dtype=float)
    )


def information_gain(density: np.ndarray, baseline: np.ndarray, fixations: ArrayLike) -> float:
    """Bits for each fixation that the density knows beyond the baseline's."""
    own, base = (_fixated(_shares(one), fixations) for one in (density, baseline))
    return float(np.mean(np.log2(np.maximum(own, 1e-300)) - np.log2(np.maximum(base, 1e-300))))


def cc(saliency: np.ndarray, empirical: np.ndarray) -> float:
    """Pearson's correlation with the blurred map of the fixations."""
    if any(one.min() == one.max() for one in _alike(saliency, empirical)):
        return 0.0
    return float(np.corrcoef(saliency.ravel(), empirical.ravel())[0, 1])


def sim(saliency: np.ndarray, empirical: np.ndarray) -> float:
    """The mass that the two maps share, once each sums to 1."""
    return float(np.minimum(*map(_shares, _alike(saliency, empirical))).sum())


def map_kl(saliency: np.ndarray, empirical: np.ndarray) -> float:
    """The benchmarks' KL, in nats: the fixations' map from the model's. Lower is better."""
    model, truth = map(_shares, _alike(saliency, empirical))
    return float(np.sum(truth * np.log(_EPSILON + truth / (model + _EPSILON))))


def _fixated(saliency: np.ndarray, fixations: ArrayLike) -> np.ndarray:
    points = np.asarray(fixations, dtype=float)
    if points.shape[-1:] != (2,) or not points.size:
        raise InputError(f"The fixations have shape {points.shape}. Give one or more rows of x, y.")
    height, width = saliency.shape
    if outside := int(np.sum(~((points >= 0) & (points < (width, height))).all(axis=-1))):
        raise InputError(
            f"{outside} fixations are not on the {width} x {height} map. "
            "Give x, y in the map's cells, and leave out those beside it."
        )
    return values_at(saliency, points)


def _shares(values: np.ndarray) -> Floats:
    grid = values.astype(float) - min(values.min(), 0)
    total = grid.sum()
    return np.asarray(grid / total) if total else np.full(grid.shape, 1 / grid.size)


def _alike(first: np.ndarray, second: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    if first.shape != second.shape:
        raise InputError(f"The maps have shapes {first.shape} and {second.shape}. Resize one.")
    return first, second
