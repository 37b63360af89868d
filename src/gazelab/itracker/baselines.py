"""Fixed features and a support vector regression: the paper's baselines, and its test of fc1."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import cv2
import numpy as np
import polars as pl
import safetensors.torch
import torch
from numpy.typing import NDArray
from sklearn.svm import LinearSVR
from sklearn.utils.extmath import randomized_svd
from torch import Tensor
from torch.nn import functional

from gazelab.camera.network_crops import PICTURES, TIGHT, Cropper, Inputs
from gazelab.core.arrays import Floats, Integers
from gazelab.core.progress import Progress
from gazelab.itracker.data import Dataset
from gazelab.itracker.networks import GazeNetwork
from gazelab.itracker.networks.prediction import as_tensors
from gazelab.models import ModelStore
from gazelab.models.catalog import RESNET18

MOST_FRAMES = 5000
"""Of the training split, taken evenly."""

_BATCH = 32
_PATCH = (10, 6)  # as in TurkerGaze


class FeatureExtractor(NamedTuple):
    cropper: Cropper
    of: Callable[[Inputs], NDArray[np.float32]]


def _eye_pixels(inputs: Inputs) -> NDArray[np.float32]:
    def patch(eye: NDArray[np.uint8]) -> NDArray[np.uint8]:
        grey = cv2.equalizeHist(cv2.cvtColor(eye, cv2.COLOR_RGB2GRAY))
        return np.asarray(cv2.resize(grey, _PATCH, interpolation=cv2.INTER_AREA), np.uint8)

    pairs = zip(inputs["left_eye"], inputs["right_eye"], strict=True)
    return np.array([np.ravel([patch(eye) for eye in pair]) for pair in pairs], np.float32)


PIXELS = FeatureExtractor(TIGHT, _eye_pixels)


def fc1_of(network: GazeNetwork) -> FeatureExtractor:
    @torch.inference_mode()
    def fc1(inputs: Inputs) -> NDArray[np.float32]:
        outputs = network.eval().outputs(**as_tensors(inputs, network.origin.device))
        return outputs.features.cpu().numpy()

    return FeatureExtractor(network.cropper, fc1)


def regress(
    features: FeatureExtractor, train: Dataset, test: Dataset, progress: Progress | None = None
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


_MEAN, _STD = np.array((0.485, 0.456, 0.406)), np.array((0.229, 0.224, 0.225))


class ImageNetFeatures:
    """From a network that was trained on ImageNet and has never seen a gaze label.

    The paper takes AlexNet's conv3. ResNet-18's third stage has the same stride of 16 pixels, and
    its weights are to be had from their maker.
    """

    def __init__(self, device: torch.device) -> None:
        weights = safetensors.torch.load(ModelStore().load(RESNET18))
        self._weights = {name: values.to(device) for name, values in weights.items()}
        self._device = device

    def __call__(self, inputs: Inputs) -> NDArray[np.float32]:
        """Each eye's map, the mean of the face's, and the face grid, each of unit length."""
        face, left, right = (self.maps(inputs[name]).cpu() for name in PICTURES)
        parts = (left, right, face.mean(dim=(2, 3)), torch.from_numpy(inputs["grid"]))
        return torch.cat([functional.normalize(part.flatten(1)) for part in parts], dim=1).numpy()

    @torch.inference_mode()
    def maps(self, pictures: NDArray[np.uint8]) -> Tensor:
        pixels = torch.tensor((pictures / 255 - _MEAN) / _STD, dtype=torch.float32)
        maps = self._layer(pixels.to(self._device).permute(0, 3, 1, 2), "conv1", "bn1", 2).relu()
        maps = functional.max_pool2d(maps, 3, 2, 1)
        for block in (f"layer{stage}.{number}." for stage in (1, 2, 3) for number in (0, 1)):
            stride = 2 if f"{block}downsample.0.weight" in self._weights else 1
            branch = self._layer(maps, f"{block}conv1", f"{block}bn1", stride).relu()
            if stride > 1:
                maps = self._layer(maps, f"{block}downsample.0", f"{block}downsample.1", stride)
            maps = (maps + self._layer(branch, f"{block}conv2", f"{block}bn2", 1)).relu()
        return maps

    def _layer(self, maps: Tensor, convolution: str, norm: str, stride: int) -> Tensor:
        kernel = self._weights[f"{convolution}.weight"]
        mean, variance, gain, bias = (
            self._weights[f"{norm}.{part}"]
            for part in ("running_mean", "running_var", "weight", "bias")
        )
        maps = functional.conv2d(maps, kernel, stride=stride, padding=kernel.shape[-1] // 2)
        return functional.batch_norm(maps, mean, variance, gain, bias)


_EPSILON = 0.02  # of the points' spread
_STRENGTHS = (1.0, 10.0, 100.0, 1e3, 1e4, 1e5)
_MOST_DIMENSIONS = 400
_FOLDS = 4


@dataclass(frozen=True, eq=False)
class LinearSvr:
    """Linear support vector regression from features to points, by LIBLINEAR as in the paper."""

    weights: Floats
    intercept: Floats

    def __call__(self, features: NDArray[Any]) -> Floats:
        return np.asarray(features @ self.weights + self.intercept)

    @classmethod
    def fit(cls, features: NDArray[Any], points: Floats, strength: float) -> Self:
        """`strength` is C times the number of rows, for centred rows of unit mean square length.

        So neither the features' scale nor copies of the rows change the fit.
        """
        centre, middle = features.mean(axis=0, dtype=float), points.mean(axis=0)
        rows = features - centre
        length, spread = np.sqrt(rows.var(axis=0).sum()) or 1, (points - middle).std() or 1
        machine = LinearSVR(
            C=strength / len(rows),
            epsilon=_EPSILON,
            loss="squared_epsilon_insensitive",
            dual=False,
            fit_intercept=False,
        )
        axes = [machine.fit(rows / length, axis).coef_ for axis in (points - middle).T / spread]
        weights = np.column_stack(axes) * spread / length
        return cls(weights, middle - centre @ weights)

    @classmethod
    def fit_tuned(cls, features: NDArray[Any], points: Floats, groups: Integers) -> Self:
        """The strength is that which best predicts the last quarter of the sorted `groups`.

        Wide features are first cut to their leading principal components.
        """
        basis = np.eye(features.shape[1]) if features.shape[1] <= _MOST_DIMENSIONS else None
        if basis is None:
            centred = features - features.mean(axis=0)
            basis = randomized_svd(centred, _MOST_DIMENSIONS, n_iter=2, random_state=0)[2].T
        rows = features @ basis
        names, ranks = np.unique(groups, return_inverse=True)
        out = ranks >= len(names) - max(len(names) // _FOLDS, 1)

        def miss(strength: float) -> float:
            trial = cls.fit(rows[~out], points[~out], strength)
            return float(np.linalg.norm(trial(rows[out]) - points[out], axis=1).mean())

        fitted = cls.fit(rows, points, _STRENGTHS[2] if out.all() else min(_STRENGTHS, key=miss))
        return cls(basis @ fitted.weights, fitted.intercept)
