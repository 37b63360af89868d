"""Where the next fixation will fall, given a stimulus's density and the path so far."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
import polars as pl
from numpy.typing import ArrayLike
from scipy.special import logsumexp, softmax

from gazelab.core.archive import ArchiveFormat
from gazelab.core.arrays import Floats
from gazelab.core.errors import InputError
from gazelab.core.outputs import Destination
from gazelab.saliency.maps import Map, Size, as_density, degree_px, shrunk, size_of, values_at
from gazelab.saliency.model import pack, unpack
from gazelab.saliency.saccade_cues import Scene
from gazelab.saliency.viewed import ViewedStimulus

FORMAT = ArchiveFormat("gazelab saccade model", version=1)
SHIPPED = Path(__file__).with_name("saccade_model.zip")
MAX_SAMPLED_FIXATIONS = 100_000
_STEP_DEG = 0.45
_LEAST_CELLS, _MOST_CELLS = 1500, 20_000


@dataclass(frozen=True, eq=False)
class SaccadeModel:
    """A small network that weighs the cues of `Scene`. It serves any saliency model's density."""

    weights: Mapping[str, np.ndarray]

    @classmethod
    def load(cls, path: str | Path | None = None) -> Self:
        """The shipped model, or one that `save` wrote."""
        with FORMAT.open(path or SHIPPED) as (_, archive):
            stored = unpack(archive.read("network.npz"))
            return cls({name: stored[name] for name in ("hidden", "bias", "out", "direct")})

    def save(self, path: Destination, *, overwrite: bool = False) -> None:
        FORMAT.save(path, {}, {"network.npz": pack(self.weights)}, overwrite=overwrite)

    @property
    def sha256(self) -> str:
        return hashlib.sha256(pack(self.weights)).hexdigest()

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
