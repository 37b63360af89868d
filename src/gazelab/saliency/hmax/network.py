"""The `hmax` model that ships: a small network on pooled S1 and C1, with blur and a centre bias."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import asdict, dataclass, field
from functools import lru_cache
from typing import Any, NamedTuple, Self

import cv2
import numpy as np

from gazelab.core.arrays import Image
from gazelab.media import Frame
from gazelab.saliency.centre_bias import CentreBias
from gazelab.saliency.film import FilmRecipe
from gazelab.saliency.hmax.feature_maps import Layer, c1_at, for_each_band, pooled
from gazelab.saliency.hmax.scale import cell_centres, grey_on, grid_of
from gazelab.saliency.maps import Map, as_density, bells, size_of
from gazelab.saliency.model import SaliencyModel, Stored, pack, unpack

CELL_PX = 12
CHANNELS = 64
VIEWS = 3
"""A cell sees its own channels, those of its surround, and those of the whole picture."""
_MARGIN_CELLS = 2
_SURROUND_CELLS = 2.5
_BLUR_CELLS = 1.0

Weights = dict[str, np.ndarray]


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
        return {"film": asdict(self.film)}, {"network.npz": pack(self.weights)}

    @classmethod
    def from_stored(cls, settings: Mapping[str, Any], members: Mapping[str, bytes]) -> Self:
        weights, film = unpack(members["network.npz"]), settings["film"]
        if not np.isfinite(forward(weights, np.ones((CHANNELS, 2, 2))).density).all():
            raise ValueError("its weights hold impossible numbers")
        return cls(weights, FilmRecipe(**film))
