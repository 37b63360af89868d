"""The default model: a small read-out on DINOv2's features of two views."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from gazelab.core.arrays import Image, pack_arrays, unpack_arrays
from gazelab.core.cache import cache_key
from gazelab.core.outputs.atomic import atomic_write
from gazelab.media import Frame
from gazelab.models.catalog import DINOV2
from gazelab.models.frozen import Run, open_network, usable_threads
from gazelab.saliency.maps import Map, Size, degree_px, resized, size_of
from gazelab.saliency.models import SaliencyModel, Stored
from gazelab.saliency.models.dinov2_backbone import HEADS, PATCH, WIDTH, patch_tokens, write_dinov2
from gazelab.saliency.models.dinov2_readout import PatchTokens, Readout, layer_shapes, read_out
from gazelab.saliency.models.film import FilmRecipe

_PATCHES_PER_DEGREE = 0.96
# With fewer patches DINOv2 no longer makes out a picture; more cost too much time.
_LEAST_PATCHES, _MOST_PATCHES = 430, 1400
_COARSE_SCALE = 0.625


def patch_grid(extent: tuple[float, float]) -> Size:
    """Columns and rows of patches, each about a degree wide as far as the limits allow."""
    width, height = extent
    count = min(max(width * height * _PATCHES_PER_DEGREE**2, _LEAST_PATCHES), _MOST_PATCHES)
    aspect = min(max(width / height, 1 / count), count)
    return round(math.sqrt(count * aspect)), round(math.sqrt(count / aspect))


@dataclass(eq=False)
class FeatureSource:
    """With a `folder`, features are remembered there, being nearly all of the model's cost."""

    blocks: Sequence[int]
    folder: Path | None = None

    def __call__(self, image: Image, px_per_degree: float | None) -> PatchTokens:
        degree = degree_px(size_of(image), px_per_degree)
        extent = image.shape[1] / degree, image.shape[0] / degree
        columns, rows = patch_grid(extent)
        fine, coarse = (
            resized(image, (PATCH * round(columns * scale), PATCH * round(rows * scale)))
            for scale in (1, _COARSE_SCALE)
        )
        # One is mirrored, so that the two views err differently.
        return PatchTokens(self._tokens(fine), self._tokens(coarse[:, ::-1].copy()), extent)

    def _tokens(self, view: Image) -> ArrayLike:
        if not self.folder:
            return patch_tokens(_backbone(*self.blocks), view)
        file = self.folder / f"{cache_key(view.shape, self.blocks, view.tobytes())}.npy"
        if not file.exists():
            with atomic_write(file) as scratch:
                np.save(scratch, patch_tokens(_backbone(*self.blocks), view))
        return _OnDisk(file)


@dataclass(frozen=True)
class _OnDisk:
    """Read at each use, so that a large study's features need not fit in memory."""

    file: Path

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return np.asarray(np.load(self.file), dtype)


@cache
def _backbone(*blocks: int) -> Run:
    return open_network(DINOV2, write_dinov2, usable_threads(), blocks=blocks)


@dataclass(eq=False)
class DeepSaliency(SaliencyModel):
    features: FeatureSource
    readout: Readout
    film: FilmRecipe
    kind = "dinov2"

    def map(self, image: Image, px_per_degree: float | None = None) -> Map:
        return np.asarray(read_out(self.readout, self.features(image, px_per_degree)), np.float32)

    def maps(
        self, frames: Iterable[Frame], px_per_degree: float | None = None
    ) -> Iterator[tuple[Frame, Map]]:
        return self.film.maps(frames, px_per_degree, self.map)

    def hashes(self) -> dict[str, str]:
        return super().hashes() | {DINOV2.name: DINOV2.sha256}

    def to_stored(self) -> Stored:
        settings = {
            "backbone_sha256": DINOV2.sha256,
            "blocks": list(self.features.blocks),
            "film": self.film.to_stored(),
        }
        return settings, {"readout.npz": pack_arrays(self.readout)}

    @classmethod
    def from_stored(cls, settings: Mapping[str, Any], members: Mapping[str, bytes]) -> Self:
        weights, blocks = unpack_arrays(members["readout.npz"]), settings["blocks"]
        shapes = layer_shapes(len(blocks) * (WIDTH + HEADS), len(weights["fine.bias"]))
        if any(weights[f"{name}.weight"].shape != shape for name, shape in shapes.items()):
            raise ValueError("its weights do not fit together")
        # Whatever else is amiss shows here, while the file can still be named.
        nothing = np.zeros((1, 1, shapes["fine"][1]))
        read_out(weights, PatchTokens(nothing, nothing, (1, 1)))
        return cls(FeatureSource(blocks), weights, FilmRecipe.from_stored(settings["film"]))
