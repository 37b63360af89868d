"""Fixed features and a support vector regression: the paper's baselines, and its test of fc1."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import cv2
import numpy as np
import polars as pl
import torch
from numpy.typing import NDArray

from gazelab.camera.footage import Progress
from gazelab.camera.network_crops import TIGHT, Cropper, Inputs
from gazelab.core.arrays import Floats
from gazelab.itracker.dataset import Dataset
from gazelab.itracker.linear_svr import LinearSvr
from gazelab.itracker.networks import GazeNetwork
from gazelab.itracker.prediction import as_tensors

MOST_FRAMES = 5000
"""Of the training split, taken evenly."""

_BATCH = 32
_PATCH = (10, 6)  # as in TurkerGaze


class Features(NamedTuple):
    cropper: Cropper
    of: Callable[[Inputs], NDArray[np.float32]]


def _eye_pixels(inputs: Inputs) -> NDArray[np.float32]:
    def patch(eye: NDArray[np.uint8]) -> NDArray[np.uint8]:
        grey = cv2.equalizeHist(cv2.cvtColor(eye, cv2.COLOR_RGB2GRAY))
        return np.asarray(cv2.resize(grey, _PATCH, interpolation=cv2.INTER_AREA), np.uint8)

    pairs = zip(inputs["left_eye"], inputs["right_eye"], strict=True)
    return np.array([np.ravel([patch(eye) for eye in pair]) for pair in pairs], np.float32)


PIXELS = Features(TIGHT, _eye_pixels)


def fc1_of(network: GazeNetwork) -> Features:
    @torch.inference_mode()
    def fc1(inputs: Inputs) -> NDArray[np.float32]:
        outputs = network.eval().outputs(**as_tensors(inputs, network.origin.device))
        return outputs.features.cpu().numpy()

    return Features(network.cropper, fc1)


def regress(
    features: Features, train: Dataset, test: Dataset, progress: Progress | None = None
) -> Floats:
    """Gaze for the `test` frames, from a regression that has seen nothing of them."""
    train = train.where(~pl.col("closed"))
    train = train.where(pl.int_range(pl.len()) % -(-len(train) // MOST_FRAMES) == 0)

    def batches(dataset: Dataset, before: int) -> Iterator[NDArray[np.float32]]:
        for start in range(0, len(dataset), _BATCH):
            rows = np.arange(start, min(start + _BATCH, len(dataset)))
            yield features.of(dataset.inputs(features.cropper, rows))
            if progress:
                progress(before + int(rows[-1]) + 1, len(train) + len(test))

    alone = train.frames["person"].n_unique() == 1
    groups = train.frames.select(pl.struct(("shard", "dot") if alone else "person").rank("dense"))
    rows = np.vstack(list(batches(train, 0)))
    fitted = LinearSvr.fit_tuned(rows, train.targets, groups.to_series().to_numpy())
    return np.vstack([fitted(batch) for batch in batches(test, len(train))])
