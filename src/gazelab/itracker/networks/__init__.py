"""The networks of Krafka's Tables 4.1 and 4.2, and a compact one of today's parts."""

from collections import OrderedDict
from typing import ClassVar, NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from gazelab.camera.network_crops import LOOSE, TIGHT, Cropper
from gazelab.formats.device_motion import N_MOTION
from gazelab.formats.gazecapture import GRID_CELLS

N_FEATURES = 128
_NOISE_VARIANCE = 4.0  # in levels of 255: a flat picture's noise is not stretched into contrast


class Outputs(NamedTuple):
    """`features` is fc1. `closed` is the logit that the eyes are, where that was learnt."""

    gaze: Tensor
    features: Tensor
    closed: Tensor | None


class GazeNetwork(nn.Module):
    """One tower for both eyes, one for the face and one for the face grid, joined in fc1.

    Gaze is `fc2 * scale + origin`, so that training behaves alike in cm and in pixels.

    Args:
        face: Can be left out, for ablations.
        grid: Likewise.
        blink: Adds an output for closed eyes.
        motion: Adds an input for the device's sensors.
    """

    name: ClassVar[str]
    cropper: ClassVar[Cropper]
    origin: Tensor
    scale: Tensor

    def __init__(
        self, *, face: bool = True, grid: bool = True, blink: bool = False, motion: bool = False
    ) -> None:
        super().__init__()
        self.switches = {"face": face, "grid": grid, "blink": blink, "motion": motion}
        self.eye_tower, width = self._eye_tower()
        self.fc1_e = nn.Linear(2 * width, 128)
        if face:
            self.face_tower, width = self._face_tower()
            self.fc1_f, self.fc2_f = nn.Linear(width, 128), nn.Linear(128, 64)
        if grid:
            self.fc1_fg, width = self._grid_layer()
            self.fc2_fg = nn.Linear(width, 128)
        if motion:
            self.fc1_m = nn.Linear(N_MOTION, 32)
        self.fc1 = nn.Linear(128 + 64 * face + 128 * grid + 32 * motion, N_FEATURES)
        self.fc2 = nn.Linear(N_FEATURES, 2)
        if blink:
            self.fc2_blink = nn.Linear(128, 1)
        self.register_buffer("origin", torch.zeros(2))
        self.register_buffer("scale", torch.ones(()))

    def _eye_tower(self) -> tuple[nn.Sequential, int]:
        """The layers, and how many numbers they make of one picture."""
        raise NotImplementedError

    def _face_tower(self) -> tuple[nn.Sequential, int]:
        return self._eye_tower()

    def _grid_layer(self) -> tuple[nn.Module, int]:
        return nn.Linear(GRID_CELLS**2, 256), 256

    def forward(
        self,
        face: Tensor,
        left_eye: Tensor,
        right_eye: Tensor,
        grid: Tensor,
        motion: Tensor | None = None,
    ) -> Tensor:
        """Gaze, N x 2. Pictures are N x RGB x size x size from 0 to 255, and `grid` N x 25 x 25."""
        return self.outputs(face, left_eye, right_eye, grid, motion).gaze

    def outputs(
        self,
        face: Tensor,
        left_eye: Tensor,
        right_eye: Tensor,
        grid: Tensor,
        motion: Tensor | None = None,
    ) -> Outputs:
        both = self.eye_tower(standardised(torch.cat([left_eye, right_eye]))).flatten(1)
        pairs = both.reshape(2, -1, both.shape[1]).transpose(0, 1).flatten(1)
        eyes = self.fc1_e(pairs).relu()
        parts = [eyes]
        if self.switches["face"]:
            maps = self.face_tower(standardised(face))
            parts.append(self.fc2_f(self.fc1_f(maps.flatten(1)).relu()).relu())
        if self.switches["grid"]:
            parts.append(self.fc2_fg(self.fc1_fg(grid.flatten(1).float()).relu()).relu())
        if self.switches["motion"]:
            motion = eyes.new_zeros(len(eyes), N_MOTION) if motion is None else motion
            parts.append(self.fc1_m(motion).relu())
        features = self.fc1(torch.cat(parts, dim=1)).relu()
        closed = self.fc2_blink(eyes)[:, 0].float() if self.switches["blink"] else None
        # Half precision would round gaze to a millimetre.
        with torch.autocast(features.device.type, enabled=False):
            features = features.float()
            return Outputs(self.fc2(features) * self.scale + self.origin, features, closed)


def standardised(pictures: Tensor) -> Tensor:
    """Each picture with a mean of 0 and a variance of 1, whatever the light."""
    pixels = pictures.permute(0, 2, 3, 1).float()  # a plain view, for channels-last batches
    rows = pixels.flatten(2)
    centred = rows - _mean(rows)
    gain = (_mean(centred * centred) + _NOISE_VARIANCE).rsqrt()
    return (centred * gain).reshape(-1, *pixels.shape[1:]).permute(0, 3, 1, 2)


def _mean(rows: Tensor) -> Tensor:
    """Row by row: in one long sum of 32-bit floats, ONNX Runtime loses the fourth digit."""
    return rows.mean(dim=2, keepdim=True).mean(dim=1, keepdim=True)


class ResponseNorm(nn.Module):
    """AlexNet's local response normalisation. As a 1 x 1 convolution it is several times as fast
    as PyTorch's and ONNX Runtime's own.
    """

    band: Tensor
    one: Tensor

    def __init__(self, channels: int) -> None:
        super().__init__()
        index = torch.arange(channels)
        band = ((index[:, None] - index).abs() <= 2) * (1e-4 / 5)
        self.register_buffer("band", band[:, :, None, None], persistent=False)
        self.register_buffer("one", torch.ones(channels), persistent=False)

    def forward(self, maps: Tensor) -> Tensor:
        with torch.autocast(maps.device.type, enabled=False):  # the squares overflow in 16 bits
            maps = maps.float()
            root = functional.conv2d(maps * maps, self.band, self.one).sqrt()
            return maps / (root * root.sqrt())


def _max_pool() -> nn.Module:
    return nn.MaxPool2d(3, 2, ceil_mode=True)  # Caffe rounds up.


def _mean_pool() -> nn.Module:
    return nn.AvgPool2d(3, 2, ceil_mode=True, count_include_pad=False)


class ITracker(GazeNetwork):
    """Table 4.1: AlexNet's first three layers on loose crops of 224 pixels."""

    name = "full"
    cropper = LOOSE

    def _eye_tower(self) -> tuple[nn.Sequential, int]:
        # A maximum and a ReLU commute, and after the pooling there is a quarter of the work.
        layers = OrderedDict(
            conv1=nn.Conv2d(3, 96, 11, stride=4),
            pool1=_max_pool(),
            relu1=nn.ReLU(),
            norm1=ResponseNorm(96),
            conv2=nn.Conv2d(96, 256, 5, padding=2, groups=2),
            pool2=_max_pool(),
            relu2=nn.ReLU(),
            norm2=ResponseNorm(256),
            conv3=nn.Conv2d(256, 384, 3, padding=1),
            relu3=nn.ReLU(),
            conv4=nn.Conv2d(384, 64, 1),
            relu4=nn.ReLU(),
        )
        return nn.Sequential(layers), 64 * 13 * 13


class RealtimeITracker(GazeNetwork):
    """Table 4.2: three small layers on tight crops of 80 pixels."""

    name = "realtime"
    cropper = TIGHT

    def _eye_tower(self) -> tuple[nn.Sequential, int]:
        layers = OrderedDict(
            conv1=nn.Conv2d(3, 64, 5, stride=2, padding=2),
            pool1=_max_pool(),
            relu1=nn.ReLU(),
            norm1=ResponseNorm(64),
            conv2=nn.Conv2d(64, 32, 5, stride=2, padding=2),
            relu2=nn.ReLU(),
            pool2=_mean_pool(),
            norm2=ResponseNorm(32),
            conv3=nn.Conv2d(32, 64, 5, stride=2, padding=2),
            relu3=nn.ReLU(),
            pool3=_mean_pool(),
        )
        return nn.Sequential(layers), 64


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
