"""Features from a network that was trained on ImageNet and has never seen a gaze label.

The paper takes AlexNet's conv3. ResNet-18's third stage has the same stride of 16 pixels, and its
weights are to be had from their maker.
"""

import numpy as np
import safetensors.torch
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional

from gazelab.camera.network_crops import PICTURES, Inputs
from gazelab.models import ModelStore
from gazelab.models.catalog import RESNET18

_MEAN, _STD = np.array((0.485, 0.456, 0.406)), np.array((0.229, 0.224, 0.225))


class ImageNetFeatures:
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
