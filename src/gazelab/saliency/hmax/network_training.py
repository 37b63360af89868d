"""Fitting the `hmax` network by maximum likelihood, from nothing or from the weights that ship."""

from collections.abc import Callable, Sequence
from contextlib import closing
from typing import NamedTuple, cast

import numpy as np

from gazelab.core.errors import InputError
from gazelab.saliency.film_fitting import FilmExample, fitted_recipe
from gazelab.saliency.hmax.network import (
    CHANNELS,
    VIEWS,
    HmaxSaliency,
    Weights,
    blur,
    channels,
    forward,
)
from gazelab.saliency.loading import load_model
from gazelab.saliency.maps import Map, fixation_map
from gazelab.saliency.model import Progress, SaliencyModel, fingerprint
from gazelab.saliency.viewed import ViewedStimulus

_HIDDEN = 32
_BATCH = 8
_LOOK_EVERY_S = 0.25
_MOST_LOOKS = 200  # For each video.
_SPREAD_CELLS = 0.5
_CHECKS = 15
_MOST_FILMS, _FILM_S = 6, 15  # Plenty for the few settings of a film recipe.
# Mirroring a picture swaps the two diagonal orientations.
_MIRRORED = np.arange(CHANNELS).reshape(-1, 4)[:, [0, 3, 2, 1]].ravel()


class Picture(NamedTuple):
    channels: np.ndarray
    fixations: Map
    """How many fell in each cell."""


def pictures_of(stimulus: ViewedStimulus) -> list[Picture]:
    """An image, or a video's frames a quarter of a second apart, each with the nearest landings."""
    landings = stimulus.fixations.filter("landing")
    places = landings.select("x", "y").to_numpy() / (stimulus.width, stimulus.height)
    onsets = landings["onset"].fill_null(0).to_numpy()
    shown = stimulus.frame_at((onsets // _LOOK_EVERY_S + 0.5) * _LOOK_EVERY_S)
    frames = np.unique(shown)
    wanted, pictures = set(frames[:: 1 + len(frames) // _MOST_LOOKS].tolist()), []
    with closing(stimulus.frames()) as film:
        for frame in (frame for frame in film if frame.index in wanted):
            values = channels(np.asarray(frame.image), stimulus.px_per_degree).astype(np.float16)
            grid = values.shape[2], values.shape[1]
            counts = fixation_map(places[shown == frame.index] * grid, grid, _SPREAD_CELLS)
            pictures.append(Picture(values, counts))
    return pictures


def untrained(pictures: Sequence[Picture], seed: int = 0) -> Weights:
    """The centre bias alone, with inputs standardised for these pictures."""
    values = np.hstack([one.channels.reshape(CHANNELS, -1)[:, ::7] for one in pictures])
    inputs = VIEWS * CHANNELS
    weights = {
        "mean": values.mean(axis=1, dtype=float),
        "spread": values.std(axis=1, dtype=float) + 1e-6,
        "first": np.random.default_rng(seed).normal(0, inputs**-0.5, (_HIDDEN, inputs)),
        "first_bias": np.zeros(_HIDDEN),
        "second": np.zeros(_HIDDEN),
        "centre": np.ones(()),
    }
    return {name: np.asarray(value, np.float32) for name, value in weights.items()}


def log_likelihood(weights: Weights, pictures: Sequence[Picture]) -> float:
    return sum(
        float(np.sum(one.fixations * np.log(forward(weights, one.channels).density)))
        for one in pictures
    )


def gradient(weights: Weights, picture: Picture) -> Weights:
    """Of the negative log likelihood."""
    inputs, hidden, log_bias, density = forward(weights, picture.channels)
    excess = picture.fixations.sum() * density - picture.fixations
    before_blur = blur(excess, backwards=True).ravel()
    before_ramp = np.outer(weights["second"], before_blur) * (hidden > 0)
    return {
        "first": before_ramp @ inputs.T,
        "first_bias": before_ramp.sum(axis=1),
        "second": hidden @ before_blur,
        "centre": np.sum(excess * log_bias),
    }


def train(
    start: Weights,
    pictures: Sequence[Picture],
    held_out: Sequence[Picture],
    *,
    steps: int,
    rate: float,
    seed: int = 0,
) -> Weights:
    """Adam with a falling rate. Returns the weights that did best on `held_out`, be it `start`."""
    rng, weights = np.random.default_rng(seed), dict(start)
    best = log_likelihood(start, held_out), start
    means: Weights = {}
    squares: Weights = {}
    for step in range(1, steps + 1):
        batch = [pictures[index] for index in rng.integers(len(pictures), size=_BATCH)]
        batch[::2] = [Picture(a[_MIRRORED, :, ::-1], b[:, ::-1]) for a, b in batch[::2]]
        slopes = [gradient(weights, picture) for picture in batch]
        pace = rate * (1 - (step - 1) / steps) * (1 - 0.99**step) ** 0.5 / (1 - 0.9**step)
        for name in slopes[0]:
            slope = np.sum([one[name] for one in slopes], axis=0)
            means[name] = 0.9 * means.get(name, 0) + 0.1 * slope
            squares[name] = 0.99 * squares.get(name, 0) + 0.01 * slope**2
            weights[name] = weights[name] - pace * means[name] / (np.sqrt(squares[name]) + 1e-6)
        if step % max(1, steps // _CHECKS) == 0:
            best = max(best, (log_likelihood(weights, held_out), dict(weights)), key=lambda b: b[0])
    return best[1] if held_out else weights


def adapter(
    stimuli: Sequence[ViewedStimulus], seed: int = 0, progress: Progress | None = None
) -> Callable[[Sequence[ViewedStimulus]], SaliencyModel]:
    """A function that adapts the shipped model to any part of `stimuli`."""
    shipped, pictures = cast(HmaxSaliency, load_model("hmax")), {}
    for done, stimulus in enumerate(stimuli, 1):
        pictures[stimulus] = pictures_of(stimulus)
        if progress:
            progress(done, len(stimuli))

    def adapt(some: Sequence[ViewedStimulus]) -> SaliencyModel:
        order = np.random.default_rng(seed).permutation(len(some))
        groups = [pictures[some[index]] for index in order if pictures[some[index]]]
        if not groups:
            raise InputError(
                "No fixation begins while a stimulus is shown. Check the gaze's clock."
            )
        if len(groups) == 1:  # The end of a lone video has to stand in for another.
            groups = [[picture] for picture in reversed(groups[0])]
        cut = -(-len(groups) // 5) if groups[1:] else 0
        held, used = (
            [one for group in part for one in group] for part in (groups[:cut], groups[cut:])
        )
        steps = int(np.clip(2 * len(used), 30, 600))
        weights = train(shipped.weights, used, held, steps=steps, rate=2e-3, seed=seed)
        model = HmaxSaliency(weights, shipped.film)
        films = [some[i] for i in order if some[i].is_video and pictures[some[i]]][:_MOST_FILMS]
        if films:
            examples = [FilmExample.of(film, model.film, model.map, _FILM_S) for film in films]
            model.film = fitted_recipe(model.film, examples)
        model.trained_on = shipped.trained_on | frozenset(map(fingerprint, some))
        return model

    return adapt
