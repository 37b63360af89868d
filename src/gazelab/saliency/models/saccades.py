"""Where the next fixation will fall, given a stimulus's density and the path so far."""

import hashlib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
import polars as pl
from numpy.typing import ArrayLike, NDArray
from scipy.special import logsumexp, softmax

from gazelab.core.archive import ArchiveFormat
from gazelab.core.arrays import Floats, pack_arrays, unpack_arrays
from gazelab.core.errors import InputError
from gazelab.core.outputs import Destination
from gazelab.saliency.data import ViewedStimulus
from gazelab.saliency.maps import (
    Map,
    Size,
    as_density,
    blurred,
    degree_px,
    shrunk,
    size_of,
    values_at,
)
from gazelab.saliency.models.adam import Adam

CUES = 21
_MAP_CELLS = 120_000
_SURROUND_DEG = 1.5
_REMEMBERED = 12


class Scene:
    """A stimulus's density. Places on it are x, y in degrees from the top left."""

    def __init__(self, saliency: Map, size: Size, degree_px: float) -> None:
        self.extent = np.divide(size, degree_px)
        self.density = as_density(saliency, shrunk(size, _MAP_CELLS))
        self._cells_per_degree = size_of(self.density) / self.extent
        surround = blurred(self.density, _SURROUND_DEG * self._cells_per_degree[0])
        self._levels = np.dstack(
            [np.log(one * one.size).clip(-9, 6) / 3 for one in (self.density, surround)]
        )

    def share_at(self, places: Floats) -> Floats:
        """The density, as a multiple of an even one."""
        shares = values_at(self.density, places * self._cells_per_degree)
        return np.asarray(shares * self.density.size)

    def cues(self, places: Floats, path: Floats) -> NDArray[np.float32]:
        """Places x `CUES`. Before the first fixation, the eye is taken to rest at the centre."""
        trail = np.vstack([self.extent / 2, path])[-_REMEMBERED - 1 :].astype(np.float32)
        x, y = places.T.astype(np.float32)
        across, down = x - trail[::-1, :1], y - trail[::-1, 1:]
        squares = across**2 + down**2
        length = np.sqrt(squares[0]) + 1e-3
        cos, sin = across[0] / length, down[0] / length
        last = trail[-1] - trail[-2] if len(path) else np.zeros(2, np.float32)
        last_length = float(np.hypot(*last)) + 1e-3
        onward = (cos * last[0] + sin * last[1]) / last_length
        # Row 0 is the present fixation, and row 1 the one before.
        close, near = (np.exp(np.maximum(-squares / (2 * s * s), -30)) for s in (1, 2.5))
        visited = min(len(path), _REMEMBERED)
        columns = (
            *values_at(self._levels, places * self._cells_per_degree).T,
            values_at(self._levels, trail[-1] * self._cells_per_degree)[0, 0],
            np.hypot(x / self.extent[0] - 0.5, y / self.extent[1] - 0.5) * 4 - 1,
            # Length.
            np.log(length + 0.3) - 1.5,
            close[0],
            near[0],
            np.log(last_length + 0.3) - 1.5,
            # Direction, on the screen and against the last saccade.
            cos,
            sin,
            cos**2 - sin**2,
            1 - 8 * (cos * sin) ** 2,
            onward,
            onward**8,
            # Return.
            close[1:2].sum(axis=0),
            near[1:2].sum(axis=0),
            np.tanh(close[2:visited].sum(axis=0)),
            np.tanh(near[2:visited].sum(axis=0)),
            # Time on the stimulus.
            not len(path),
            1 / (1 + visited),
            visited / _REMEMBERED,
        )
        cues = np.empty((CUES, len(places)), np.float32)
        for row, column in zip(cues, columns, strict=True):
            row[:] = column
        return cues.T


FORMAT = ArchiveFormat("gazelab saccade model", version=1)
SHIPPED = Path(__file__).parents[1] / "saccade_model.zip"
MAX_SAMPLED_FIXATIONS = 100_000
_STEP_DEG = 0.45
_LEAST_CELLS, _MOST_CELLS = 1500, 20_000


@dataclass(frozen=True, eq=False)
class SaccadeModel:
    """A small network that weighs the cues of `Scene`. It serves any saliency model's density.

    Examples:
        >>> paths = SaccadeModel.load().sample(np.ones((60, 80)), count=2, fixations=3)
        >>> paths.columns, len(paths)
        (['scanpath', 'fixation', 'x', 'y'], 6)
    """

    weights: Mapping[str, np.ndarray]

    @classmethod
    def load(cls, path: str | Path | None = None) -> Self:
        """The shipped model, or one that `save` wrote."""
        with FORMAT.open(path or SHIPPED) as (_, archive):
            stored = unpack_arrays(archive.read("network.npz"))
            return cls({name: stored[name] for name in ("hidden", "bias", "out", "direct")})

    def save(self, path: Destination, *, overwrite: bool = False) -> None:
        FORMAT.save(path, {}, {"network.npz": pack_arrays(self.weights)}, overwrite=overwrite)

    @property
    def sha256(self) -> str:
        return hashlib.sha256(pack_arrays(self.weights)).hexdigest()

    def next_density(
        self, density: Map, path: ArrayLike = (), px_per_degree: float | None = None
    ) -> Map:
        """The density of the fixation after those of `path`, which are x, y in its pixels."""
        size = size_of(density)
        degree = degree_px(size, px_per_degree)
        scene = Scene(density, size, degree)
        (columns, rows), places = _grid(scene)
        chances = softmax(self.logits(scene.cues(places, _points(path) / degree)))
        return as_density(chances.reshape(rows, columns), size)

    def sample(
        self,
        density: Map,
        path: ArrayLike = (),
        *,
        count: int = 1,
        fixations: int = 10,
        px_per_degree: float | None = None,
        seed: int = 0,
    ) -> pl.DataFrame:
        """Random scanpaths that begin with `path`: `scanpath`, `fixation` (from 1), `x`, `y`."""
        check_sample_size(count, fixations, seed)
        size = size_of(density)
        degree = degree_px(size, px_per_degree)
        scene, random = Scene(density, size, degree), np.random.default_rng(seed)
        shape, places = _grid(scene)
        begun = _points(path) / degree
        paths = np.empty((count, len(begun) + fixations, 2))
        paths[:, : len(begun)] = begun
        for drawn in paths:
            for step in range(len(begun), len(drawn)):
                chances = softmax(self.logits(scene.cues(places, drawn[:step])).astype(float))
                within_cell = random.uniform(-0.5, 0.5, 2) * scene.extent / shape
                drawn[step] = random.choice(places, p=chances) + within_cell
        scanpath, fixation = np.indices(paths.shape[:2]).reshape(2, -1) + 1
        x, y = paths.reshape(-1, 2).T * degree
        return pl.DataFrame({"scanpath": scanpath, "fixation": fixation, "x": x, "y": y})

    def information_gain(
        self, saliency: Map, bias: Map, stimulus: ViewedStimulus, observer: str | None = None
    ) -> float:
        """Mean bits over the centre bias for each fixation on an image, knowing those before it."""
        scene = scene_of(saliency, stimulus)
        _, places = _grid(scene)
        gains = []
        for before, place in steps_of(stimulus, observer):
            logits = self.logits(scene.cues(np.vstack([place, places]), before))
            usual = values_at(bias, place / scene.extent * size_of(bias))[0] * bias.size
            gains.append(logits[0] - logsumexp(logits[1:]) + np.log(len(places) / usual))
        return float(np.mean(gains) / np.log(2))

    def logits(self, cues: np.ndarray) -> np.ndarray:
        hidden = np.maximum(cues @ self.weights["hidden"] + self.weights["bias"], 0)
        return np.asarray(hidden @ self.weights["out"] + cues @ self.weights["direct"])


def check_sample_size(count: int, fixations: int, seed: int) -> None:
    if min(count, fixations) < 1 or count * fixations > MAX_SAMPLED_FIXATIONS or seed < 0:
        raise InputError(
            f"Cannot sample {count} scanpaths of {fixations} fixations with seed {seed}. Ask for "
            f"1 to {MAX_SAMPLED_FIXATIONS:,} fixations in all, with a seed of 0 or more."
        )


def scene_of(saliency: Map, stimulus: ViewedStimulus) -> Scene:
    size = stimulus.width, stimulus.height
    return Scene(saliency, size, degree_px(size, stimulus.px_per_degree))


def steps_of(stimulus: ViewedStimulus, observer: str | None = None) -> list[tuple[Floats, Floats]]:
    """For each fixation that lands, the path before it in its viewing and its place, in degrees."""
    degree = degree_px((stimulus.width, stimulus.height), stimulus.px_per_degree)
    steps = []
    for (who, _), viewing in stimulus.fixations.group_by(
        "observer", "viewing", maintain_order=True
    ):
        if observer in (None, who):
            path = viewing.select("x", "y").to_numpy() / degree
            steps += [(path[:k], path[k]) for k in np.flatnonzero(viewing["landing"].to_numpy())]
    return steps


def _points(path: ArrayLike) -> Floats:
    points = np.asarray(path, dtype=float)
    if points.size and (points.shape[1:] != (2,) or not np.isfinite(points).all()):
        raise InputError("The path must be rows of x, y with no lost value. Leave those out.")
    return points.reshape(-1, 2)


def _grid(scene: Scene) -> tuple[Size, Floats]:
    """The columns and rows of the places that a density is worked out at, and their centres."""
    cells = np.clip(scene.extent.prod() / _STEP_DEG**2, _LEAST_CELLS, _MOST_CELLS)
    columns, rows = shrunk(size_of(scene.density), cells)
    y, x = np.indices((rows, columns)).reshape(2, -1) + 0.5
    return (columns, rows), np.column_stack([x / columns, y / rows]) * scene.extent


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

    Args:
        viewings: Images with their gaze, each with its saliency map. It takes 500 fixations.
        start: A model to adapt gently. Without one, fitting starts from nothing.
        epochs: Passes over the fixations.
        seed: For the first weights, the order and the places that fixations compete with.
    """
    random = np.random.default_rng(seed)
    contests = []
    for stimulus, saliency in viewings:
        scene = scene_of(saliency, stimulus)
        contests += _contests(scene, steps_of(stimulus), random)
    check_enough(len(contests))
    adam = Adam((start or _untrained(random)).weights, epsilon=1e-8)
    order = np.concatenate([random.permutation(len(contests)) for _ in range(epochs)])
    batches = np.array_split(order, len(order) // _BATCH)
    for step, batch in enumerate(batches, 1):
        rate = (0.004 if start else 0.02) * (1 - step / len(batches))
        cues, handicaps = (np.stack([contests[row][part] for row in batch]) for part in (0, 1))
        adam.step(gradients(SaccadeModel(adam.weights), cues, handicaps), rate)
    return SaccadeModel(adam.weights)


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
