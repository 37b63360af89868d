"""The pretrained detectors as one, and the paper's mask."""

from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from gazelab.attention.scene.detections import Detection
from gazelab.attention.scene.detr import Detr
from gazelab.attention.scene.vocabulary import COCO_BY_NUMBER
from gazelab.core.arrays import Floats, Image
from gazelab.core.errors import InputError, require
from gazelab.models import ModelStore, catalog
from gazelab.models.frozen import has_gpu, usable_threads

if TYPE_CHECKING:
    from gazelab.attention.scene.owl_vit import OwlVit

DEFAULT_SIDE = 640
_SIDES = (160, 1600)
_GPU_BATCH = 8


class PretrainedDetector:
    """DETR for COCO's 80 kinds, and OWL-ViT for any other `words`. They load on first use.

    DETR sees the frame at a long side of `side` pixels: more finds smaller things, and is slower.
    """

    def __init__(self, words: Sequence[str] = (), side: int = DEFAULT_SIDE) -> None:
        if not _SIDES[0] <= side <= _SIDES[1]:
            raise InputError("`detector_size` is {}. Give {} to {} pixels.".format(side, *_SIDES))
        self.words = sorted({*words} - {*COCO_BY_NUMBER.values()})
        self.side = side

    @property
    def identity(self) -> dict[str, Any]:
        models = (catalog.DETR, catalog.OWL_VIT)[: 1 + bool(self.words)]
        return {
            "models": {model.name: model.sha256 for model in models},
            "words": self.words,
            "side": self.side,
        }

    def __call__(self, images: Sequence[Image]) -> list[list[Detection]]:
        detr, owl = self.networks
        return owl.add_to(detr(images), images) if owl else detr(images)

    @cached_property
    def networks(self) -> "tuple[Detr, OwlVit | None]":
        if self.words:
            require("Finding `objects` beyond COCO's 80 kinds", "torch", "transformers")
        detr = Detr(self.side, usable_threads() // _at_once())
        if not self.words:
            return detr, None
        from gazelab.attention.scene.owl_vit import OwlVit
        from gazelab.models.pytorch import best_device

        return detr, OwlVit(ModelStore(catalog=catalog.SCENE_CATALOG), best_device(), self.words)


def _at_once() -> int:
    """Two frames, each on half of the cores, waste less than all cores on one."""
    return 1 if has_gpu() else min(usable_threads(), 2)


@dataclass(frozen=True)
class Workers:
    """Threads that run a detector while the caller decodes, and the frames they take at a time."""

    pool: ThreadPoolExecutor
    count: int
    batch: int


@contextmanager
def workers_for(detector: object) -> Iterator[Workers]:
    """On a GPU, one thread with batches."""
    count, batch, threads = 1, 1, 0
    if isinstance(detector, PretrainedDetector):
        count, batch = _at_once(), _GPU_BATCH if has_gpu() else 1
        if detector.networks[1]:
            import torch

            threads = torch.get_num_threads()
            torch.set_num_threads(max(threads // count, 1))
    pool = ThreadPoolExecutor(count)
    try:
        yield Workers(pool, count, batch)
    finally:
        pool.shutdown(cancel_futures=True)
        if threads:
            torch.set_num_threads(threads)


def masked(image: Image, gaze: Floats, sigma_px: float) -> Image:
    """The frame times a Gaussian around the gaze. Where gaze is lost it stays as it is."""
    if np.isnan(gaze).any():
        return image
    down, across = (
        np.exp(-0.5 * ((np.arange(count, dtype=np.float32) + 0.5 - float(at)) / sigma_px) ** 2)
        for count, at in zip(image.shape, gaze[::-1], strict=False)
    )
    return np.asarray(image * np.outer(down, across)[..., None] + 0.5, dtype=np.uint8)
