"""The pretrained detectors as one, and the paper's mask."""

from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from gazelab.attention.scene.detections import Detection
from gazelab.attention.scene.vocabulary import COCO_BY_NUMBER
from gazelab.core.arrays import Floats, Image
from gazelab.core.errors import InputError, require
from gazelab.models import ModelStore, catalog

if TYPE_CHECKING:
    from gazelab.attention.scene.detr import Detr
    from gazelab.attention.scene.owl_vit import OwlVit

DEFAULT_SIDE = 640
_SIDES = (160, 1600)
_GPU_BATCH = 8
_PURPOSE = "Describing a scene"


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
        require(_PURPOSE, "torch", "safetensors", *["transformers"] * bool(self.words))
        from gazelab.attention.scene.detr import Detr
        from gazelab.models.pytorch import best_device

        store, device = ModelStore(catalog=catalog.SCENE_CATALOG), best_device()
        detr = Detr(store.path(catalog.DETR), device, self.side)
        if not self.words:
            return detr, None
        from gazelab.attention.scene.owl_vit import OwlVit

        return detr, OwlVit(store, device, self.words)


@dataclass(frozen=True)
class Workers:
    """Threads that run a detector while the caller decodes, and the frames they take at a time."""

    pool: ThreadPoolExecutor
    count: int
    batch: int


@contextmanager
def workers_for(detector: object) -> Iterator[Workers]:
    """On a GPU, one thread with batches. Otherwise two frames at once, each on half of the cores,
    which wastes less than all cores on one."""
    count, batch, threads = 1, 1, 0
    if isinstance(detector, PretrainedDetector):
        device = detector.networks[0].device
        import torch

        threads = torch.get_num_threads()
        count, batch = (min(threads, 2), 1) if device.type == "cpu" else (1, _GPU_BATCH)
        torch.set_num_threads(threads // count)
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
