"""Fitting the saccade model by maximum likelihood."""

from collections.abc import Iterable

import numpy as np
from scipy.special import softmax

from gazelab.core.arrays import Floats
from gazelab.core.errors import InputError
from gazelab.saliency.maps import Map, size_of
from gazelab.saliency.saccade_cues import CUES, Scene
from gazelab.saliency.saccades import SaccadeModel, scene_of, steps_of
from gazelab.saliency.viewed import ViewedStimulus

LEAST_FIXATIONS = 500
_HIDDEN = 48
_BATCH = 128
# A fixation competes with this many places: salient ones, near ones, and any.
_SALIENT, _NEAR, _ANY = 20, 18, 9
_NEAR_DEG = 3.0


def fit_saccades(
    viewings: Iterable[tuple[ViewedStimulus, Map]],
    *,
    start: SaccadeModel | None = None,
    epochs: int = 10,
    seed: int = 0,
) -> SaccadeModel:
    """Fit a model of the next fixation.

    From images with their saliency maps. With `start`, that model is adapted gently.
    """
    random = np.random.default_rng(seed)
    contests = []
    for stimulus, saliency in viewings:
        scene = scene_of(saliency, stimulus)
        contests += _contests(scene, steps_of(stimulus), random)
    check_enough(len(contests))
    weights = {name: w.copy() for name, w in (start or _untrained(random)).weights.items()}
    means, squares = ({name: np.zeros_like(w) for name, w in weights.items()} for _ in range(2))
    order = np.concatenate([random.permutation(len(contests)) for _ in range(epochs)])
    batches = np.array_split(order, len(order) // _BATCH)
    for step, batch in enumerate(batches, 1):
        rate = (0.004 if start else 0.02) * (1 - step / len(batches))
        cues, handicaps = (np.stack([contests[row][part] for row in batch]) for part in (0, 1))
        # Adam, written out so that the core install can fit.
        for name, slope in gradients(SaccadeModel(weights), cues, handicaps).items():
            means[name] += 0.1 * (slope - means[name])
            squares[name] += 0.01 * (slope**2 - squares[name])
            spread = np.sqrt(squares[name] / (1 - 0.99**step)) + 1e-8
            weights[name] -= rate * means[name] / (1 - 0.9**step) / spread
    return SaccadeModel(weights)


def check_enough(fixations: int) -> None:
    if fixations < LEAST_FIXATIONS:
        raise InputError(
            f"Fitting saccades takes {LEAST_FIXATIONS} fixations on images, and there are "
            f"{fixations}. Add gaze, or use the shipped saccade model."
        )


def gradients(model: SaccadeModel, cues: np.ndarray, handicaps: np.ndarray) -> dict[str, Floats]:
    """Of the mean -log chance that each contest's first place wins it."""
    weights, flat = model.weights, cues.reshape(-1, CUES)
    hidden = np.maximum(flat @ weights["hidden"] + weights["bias"], 0)
    logits = hidden @ weights["out"] + flat @ weights["direct"]
    errors = softmax(logits.reshape(handicaps.shape) - handicaps, axis=1)
    errors[:, 0] -= 1
    errors = errors.ravel() / len(cues)
    back = (hidden > 0) * errors[:, None]
    return {
        "hidden": flat.T @ back * weights["out"],
        "bias": back.sum(axis=0) * weights["out"],
        "out": errors @ hidden,
        "direct": errors @ flat,
    }


def _contests(
    scene: Scene, steps: list[tuple[Floats, Floats]], random: np.random.Generator
) -> list[tuple[np.ndarray, np.ndarray]]:
    """Each fixation against sampled rivals, which stand in for the whole image.

    A handicap, the log chance of being drawn, takes out the sampling's own preference.
    """
    columns, rows = size_of(scene.density)
    chances = scene.density.ravel().astype(float)
    cells = random.choice(chances.size, (len(steps), _SALIENT), p=chances / chances.sum())
    corners = np.dstack([cells % columns, cells // columns])
    salient = (corners + random.random(corners.shape)) / (columns, rows) * scene.extent
    contests = []
    for (before, place), drawn in zip(steps, salient, strict=True):
        eye = before[-1] if len(before) else scene.extent / 2
        near = random.normal(eye, _NEAR_DEG, (_NEAR, 2))
        places = np.vstack([place, drawn, near, random.random((_ANY, 2)) * scene.extent])
        nearness = np.exp(-((places - eye) ** 2).sum(axis=1) / (2 * _NEAR_DEG**2))
        nearness *= scene.extent.prod() / (2 * np.pi * _NEAR_DEG**2)
        handicaps = np.log(_SALIENT * scene.share_at(places) + _NEAR * nearness + _ANY)
        handicaps[((places < 0) | (places > scene.extent)).any(axis=1)] = np.inf
        contests.append((scene.cues(places, before), handicaps.astype(np.float32)))
    return contests


def _untrained(random: np.random.Generator) -> SaccadeModel:
    weights = {
        "hidden": random.normal(0, CUES**-0.5, (CUES, _HIDDEN)),
        "bias": np.zeros(_HIDDEN),
        "out": random.normal(0, 0.05, _HIDDEN),
        "direct": 3 * np.eye(CUES)[0],  # The density as it is.
    }
    return SaccadeModel({name: weight.astype(np.float32) for name, weight in weights.items()})
