"""The two views of an image that DINOv2 is shown, and its features of them."""

import hashlib
import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import safetensors.torch
import torch

from gazelab.core.arrays import Image
from gazelab.core.atomic import atomic_write
from gazelab.models import SALIENCY_CATALOG, ModelStore
from gazelab.models.catalog import DINOV2
from gazelab.models.device import best_device
from gazelab.saliency.deep.backbone import PATCH, Backbone
from gazelab.saliency.maps import Size, degree_px, resized, size_of

_PATCHES_PER_DEGREE = 0.96
# With fewer patches DINOv2 no longer makes out a picture; more cost too much time.
_LEAST_PATCHES, _MOST_PATCHES = 430, 1400
_COARSE_SCALE = 0.625


@dataclass(frozen=True, eq=False)
class Features:
    """Rows x columns x channels for each view, of which `coarse` is mirrored.

    `extent` is the picture's width and height in degrees.
    """

    fine: torch.Tensor
    coarse: torch.Tensor
    extent: tuple[float, float]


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

    def __call__(self, image: Image, px_per_degree: float | None) -> Features:
        degree = degree_px(size_of(image), px_per_degree)
        extent = image.shape[1] / degree, image.shape[0] / degree
        columns, rows = patch_grid(extent)
        fine, coarse = (
            resized(image, (PATCH * round(columns * scale), PATCH * round(rows * scale)))
            for scale in (1, _COARSE_SCALE)
        )
        # One is mirrored, so that the two views err differently.
        return Features(self._tokens(fine), self._tokens(coarse[:, ::-1].copy()), extent)

    def _tokens(self, view: Image) -> torch.Tensor:
        file = self.folder and self.folder / f"{_key(view, self.blocks)}.safetensors"
        if not (file and file.exists()):
            tokens = _backbone()(view, self.blocks).permute(1, 2, 0, 3).flatten(2).half().cpu()
            if not file:
                return tokens
            with atomic_write(file) as scratch:
                scratch.write_bytes(safetensors.torch.save({"tokens": tokens.contiguous()}))
        # Mapped and not read, so that a large study's features need not fit in memory.
        return safetensors.torch.load_file(file)["tokens"]


def _key(view: Image, blocks: Sequence[int]) -> str:
    return hashlib.sha256(f"{view.shape}{list(blocks)}".encode() + view.tobytes()).hexdigest()


@cache
def _backbone() -> Backbone:
    return Backbone(ModelStore(catalog=SALIENCY_CATALOG).load(DINOV2), best_device())
