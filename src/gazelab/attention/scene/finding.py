"""The pretrained detectors as one, and the paper's mask."""

import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np

from gazelab.attention.scene.detections import SURE, Detection, overlap
from gazelab.attention.scene.vocabulary import COCO_BY_NUMBER, PERSON
from gazelab.core.arrays import Floats, Image
from gazelab.core.errors import InputError
from gazelab.core.extras import require
from gazelab.models import ModelStore, catalog

DEFAULT_SIDE = 640
_SIDES = (160, 1600)
_GPU_BATCH = 8
_PURPOSE = "Describing a scene"

Network = Callable[[Sequence[Image]], list[list[Detection]]]


class PretrainedDetector:
    """DETR for COCO's 80 kinds, and OWL-ViT for any other `words`. They load on first use.

    DETR sees the frame at a long side of `side` pixels: more finds smaller things, and is slower.
    """

    def __init__(self, words: Sequence[str] = (), side: int = DEFAULT_SIDE) -> None:
        if not _SIDES[0] <= side <= _SIDES[1]:
            raise InputError("--detector-size is {}. Give {} to {} pixels.".format(side, *_SIDES))
        self.words = sorted({*words} - {*COCO_BY_NUMBER.values()})
        self.side = side
        self._networks: list[Network] = []
        self._loading = threading.Lock()

    @property
    def identity(self) -> dict[str, Any]:
        models = (catalog.DETR, catalog.OWL_VIT)[: 1 + bool(self.words)]
        return {
            "models": {model.name: model.sha256 for model in models},
            "words": self.words,
            "side": self.side,
        }

    def __call__(self, images: Sequence[Image]) -> list[list[Detection]]:
        self.load()
        common, *own = (network(images) for network in self._networks)
        return [*map(_merged, common, *own)] if own else common

    def load(self) -> None:
        with self._loading:
            if self._networks:
                return
            require(_PURPOSE, "torch", "safetensors", *["transformers"] * bool(self.words))
            from gazelab.attention.scene.detr import Detr
            from gazelab.models.device import best_device

            store, device = ModelStore(catalog=catalog.SCENE_CATALOG), best_device()
            networks: list[Network] = [Detr(store.path(catalog.DETR), device, self.side)]
            if self.words:
                from gazelab.attention.scene.open_vocabulary import OwlVit

                networks.append(OwlVit(store, device, self.words))
            self._networks = networks


def _merged(common: list[Detection], own: list[Detection]) -> list[Detection]:
    """Where both find one thing, the surer names it: OWL-ViT will call a bottle a pen for want of
    a better word, and DETR a plate a frisbee. In doubt the user's word wins."""

    def same(first: Detection, second: Detection) -> bool:
        return bool(overlap(first.box, second.box) > 0.5)

    def beats(known: Detection, named: Detection) -> bool:
        return known.label == PERSON or known.score > max(named.score + 0.15, SURE)

    own = [a for a in own if not any(same(a, b) and beats(b, a) for b in common)]
    return own + [b for b in common if not any(same(a, b) for a in own)]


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
        detector.load()
        import torch

        from gazelab.models.device import best_device

        threads = torch.get_num_threads()
        count, batch = (min(threads, 2), 1) if best_device().type == "cpu" else (1, _GPU_BATCH)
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
