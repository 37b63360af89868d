"""The `hmax` model that ships: a small network on pooled S1 and C1, with blur and a centre bias."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import asdict, dataclass, field
from functools import lru_cache
from typing import Any, NamedTuple, Self, cast

import cv2
import numpy as np

from gazelab.core.arrays import Image, pack_arrays, unpack_arrays
from gazelab.core.errors import InputError
from gazelab.core.progress import Progress
from gazelab.media import Frame
from gazelab.saliency.data import ViewedStimulus
from gazelab.saliency.hmax import (
    Layer,
    c1_at,
    cell_centres,
    for_each_band,
    grey_on,
    grid_of,
    pooled,
)
from gazelab.saliency.maps import Map, as_density, bells, fixation_map, size_of
from gazelab.saliency.models import CentreBias, SaliencyModel, Stored, fingerprint, load_model
from gazelab.saliency.models.adam import Adam, Weights
from gazelab.saliency.models.film import FilmRecipe
from gazelab.saliency.models.film_fitting import FilmExample, fitted_recipe

CELL_PX = 12
CHANNELS = 64
VIEWS = 3
"""A cell sees its own channels, those of its surround, and those of the whole picture."""
_MARGIN_CELLS = 2
_SURROUND_CELLS = 2.5
_BLUR_CELLS = 1.0


def channels(image: Image, px_per_degree: float | None) -> Layer:
    """64 x rows x columns: for each band and orientation, the mean S1 of the cell, and its C1."""
    grid = grid_of(size_of(image), px_per_degree, CELL_PX)
    # The mirrored margin takes the border that S1 zeroes.
    margin, inner = _MARGIN_CELLS * CELL_PX, slice(_MARGIN_CELLS, -_MARGIN_CELLS)
    grey = np.pad(grey_on(image, grid, CELL_PX), margin, mode="symmetric")
    padded = grid[0] + 2 * _MARGIN_CELLS, grid[1] + 2 * _MARGIN_CELLS
    x, y = (cell_centres(grid, CELL_PX) + margin).T.astype(int)

    def reduce(band: int, pair: Layer) -> np.ndarray:
        means = cv2.resize(
            pair.reshape(-1, pair.shape[3]),
            (padded[0], 8 * padded[1]),
            interpolation=cv2.INTER_AREA,
        ).reshape(2, 4, *padded[::-1])
        c1 = c1_at(pooled(pair, band), band, y, x).reshape(4, *grid[::-1])
        return np.concatenate([means.mean(axis=0)[:, inner, inner], c1])

    return np.asarray(np.sqrt(np.concatenate(for_each_band(grey, reduce))), dtype=np.float32)


class Pass(NamedTuple):
    """The network's values on one picture, which training needs again for the gradient."""

    inputs: np.ndarray
    hidden: np.ndarray
    log_bias: np.ndarray
    density: Map


def forward(weights: Weights, values: np.ndarray) -> Pass:
    own = (values.astype(np.float32) - weights["mean"][:, None, None]) / weights["spread"][
        :, None, None
    ]
    whole = np.broadcast_to(own.mean(axis=(1, 2), keepdims=True), own.shape)
    inputs = np.concatenate([own, blur(own, _SURROUND_CELLS), whole]).reshape(VIEWS * CHANNELS, -1)
    hidden = np.maximum(weights["first"] @ inputs + weights["first_bias"][:, None], 0)
    log_bias = _log_bias(own.shape[1:])
    logits = (
        blur((weights["second"] @ hidden).reshape(own.shape[1:])) + weights["centre"] * log_bias
    )
    density = np.exp(np.maximum(logits - logits.max(), -30))
    return Pass(inputs, hidden, log_bias, density / density.sum())


def blur(maps: np.ndarray, sigma: float = _BLUR_CELLS, *, backwards: bool = False) -> np.ndarray:
    """As products with matrices, so that `backwards` is the exact transpose."""
    down, across = (_blur_matrix(length, sigma) for length in maps.shape[-2:])
    return np.asarray(down.T @ maps @ across if backwards else down @ maps @ across.T)


@lru_cache(maxsize=64)
def _blur_matrix(length: int, sigma: float) -> Map:
    return bells(np.arange(length, dtype=np.float32) + 0.5, length, sigma)


@lru_cache(maxsize=16)
def _log_bias(shape: tuple[int, int]) -> Map:
    return np.log(as_density(CentreBias.usual().grid, shape[::-1]))


@dataclass(eq=False)
class HmaxSaliency(SaliencyModel):
    """On a film, `film` carries its maps along and adds motion."""

    weights: Weights
    film: FilmRecipe = field(default_factory=FilmRecipe)
    kind = "hmax"

    def map(self, image: Image, px_per_degree: float | None = None) -> Map:
        return forward(self.weights, channels(image, px_per_degree)).density

    def maps(
        self, frames: Iterable[Frame], px_per_degree: float | None = None
    ) -> Iterator[tuple[Frame, Map]]:
        return self.film.maps(frames, px_per_degree, self.map)

    def to_stored(self) -> Stored:
        return {"film": asdict(self.film)}, {"network.npz": pack_arrays(self.weights)}

    @classmethod
    def from_stored(cls, settings: Mapping[str, Any], members: Mapping[str, bytes]) -> Self:
        weights, film = unpack_arrays(members["network.npz"]), settings["film"]
        if not np.isfinite(forward(weights, np.ones((CHANNELS, 2, 2))).density).all():
            raise ValueError("its weights hold impossible numbers")
        return cls(weights, FilmRecipe(**film))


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
    rng, adam = np.random.default_rng(seed), Adam(start, epsilon=1e-6)
    weights = adam.weights
    best = log_likelihood(start, held_out), start
    for step in range(1, steps + 1):
        batch = [pictures[index] for index in rng.integers(len(pictures), size=_BATCH)]
        batch[::2] = [Picture(a[_MIRRORED, :, ::-1], b[:, ::-1]) for a, b in batch[::2]]
        slopes = [gradient(weights, picture) for picture in batch]
        total = {name: np.sum([one[name] for one in slopes], axis=0) for name in slopes[0]}
        adam.step(total, rate * (1 - (step - 1) / steps))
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
