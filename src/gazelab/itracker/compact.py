"""A network of today's parts on the real-time network's crops, with fewer weights and less work.

Table 4.2 averages each eye down to one cell, and so must code the iris's place in its channels.
This one keeps a 5 x 5 map, and spends less on the face and the grid.
"""

from collections import OrderedDict

import torch
from torch import Tensor, nn

from gazelab.camera.network_crops import TIGHT
from gazelab.formats.datasets.gazecapture import GRID_CELLS
from gazelab.itracker.networks import GazeNetwork


class CompactITracker(GazeNetwork):
    """iTracker's inputs on small, strided towers, for speed on a CPU."""

    name = "compact"
    cropper = TIGHT

    def _eye_tower(self) -> tuple[nn.Sequential, int]:
        layers = OrderedDict(
            conv1=_block(3, 16, stride=2),
            conv2=_block(16, 32, stride=2),
            conv3=_block(32, 48, stride=2),
            conv4=_Residual(_block(48, 48, stride=1)),
            conv5=_block(48, 48, stride=2),
        )
        return nn.Sequential(layers), 48 * 5 * 5

    def _face_tower(self) -> tuple[nn.Sequential, int]:
        layers = OrderedDict[str, nn.Module](
            conv1=_block(3, 16, stride=4, kernel=4),
            conv2=_block(16, 32, stride=2),
            conv3=_block(32, 32, stride=2),
            conv4=_block(32, 24, stride=2),
        )
        return nn.Sequential(layers), 24 * 3 * 3

    def _grid_layer(self) -> tuple[nn.Module, int]:
        return nn.Sequential(_GridMoments(), nn.Linear(4, 32)), 32


def _block(inputs: int, outputs: int, stride: int, kernel: int = 3) -> nn.Sequential:
    convolution = nn.Conv2d(inputs, outputs, kernel, stride, padding=kernel % 2, bias=False)
    return nn.Sequential(convolution, nn.BatchNorm2d(outputs), nn.ReLU(inplace=True))


class _Residual(nn.Module):
    def __init__(self, branch: nn.Module) -> None:
        super().__init__()
        self.branch = branch

    def forward(self, maps: Tensor) -> Tensor:
        return torch.add(maps, self.branch(maps))


class _GridMoments(nn.Module):
    """The face's middle and extent, from which a place that was never seen can be inferred."""

    places: Tensor

    def __init__(self) -> None:
        super().__init__()
        line = torch.linspace(-1, 1, GRID_CELLS)
        self.register_buffer("places", torch.cartesian_prod(line, line), persistent=False)

    def forward(self, grid: Tensor) -> Tensor:
        shares = grid / grid.sum(dim=1, keepdim=True).clamp(min=1)
        middle = shares @ self.places
        variance = shares @ self.places**2 - middle * middle
        return torch.cat([middle, 2 * (variance + 1e-2).sqrt()], dim=1)
