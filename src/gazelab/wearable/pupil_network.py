"""The small convolutional network that finds pupils of 4 to 30 pixels, and what it is shown."""

import hashlib
import math
from collections.abc import Iterator
from functools import cache
from operator import mul
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from gazelab.core.arrays import Floats, Image
from gazelab.models.onnx_session import open_session
from gazelab.wearable.ellipse import Ellipse

SHIPPED = Path(__file__).with_name("pupil_model.onnx")
STRIDE = 4
SIDE_MULTIPLE = 8

_SURROUND = (25, 25)
_NOISE_FLOOR = 2.0  # grey levels
_LOG = 2 * np.log(np.arange(256, dtype=np.float32) + 8)

_LEAST_RANGE = 8  # grey levels


class Candidate(NamedTuple):
    logit: float
    ellipse: Ellipse


class PupilNetwork:
    def __init__(self, path: Path) -> None:
        content = path.read_bytes()
        self.sha256 = hashlib.sha256(content).hexdigest()
        self._session = open_session(content)

    def candidates(self, grey: Image, margin: int = 0) -> Iterator[Candidate]:
        """Ever less likely pupils, at least `margin` pixels inside the picture."""
        maps = self._session.run(None, {"planes": local_contrast(grey)[None]})[0][0]
        edge = margin // STRIDE
        logits = maps[0, edge : -edge or None, edge : -edge or None].copy()
        while True:
            row, column = divmod(int(logits.argmax()), logits.shape[1])
            yield _read_off(maps, row + edge, column + edge)
            logits[max(row - 2, 0) : row + 3, max(column - 2, 0) : column + 3] = -np.inf


@cache
def shipped_network() -> PupilNetwork:
    return PupilNetwork(SHIPPED)


def _read_off(maps: NDArray[np.float32], row: int, column: int) -> Candidate:
    """Neighbouring cells vote by their probability, so the result moves smoothly across them."""
    top, left = max(row - 1, 0), max(column - 1, 0)
    near, logit = maps[:, top : row + 2, left : column + 2], maps[0, row, column]
    # Nine cells are quicker in plain Python than in NumPy.
    logits, *outputs = near.reshape(len(near), -1).tolist()
    weights = [1 / (1 + math.exp(-max(each, -60))) for each in logits]
    rows, columns = zip(*(divmod(cell, near.shape[2]) for cell in range(len(logits))), strict=True)
    x, y, size, stretch, shear, down, across = (
        sum(map(mul, values, weights)) / sum(weights) for values in (*outputs, rows, columns)
    )
    x, y = x + left + across, y + top + down
    # The network gives the logarithm of the shape, so that every output is an ellipse.
    spread = math.hypot(stretch, shear)
    axes = (2 * math.exp(size + sign * spread) for sign in (1, -1))
    x, y = (STRIDE * cell + (STRIDE - 1) / 2 for cell in (x, y))
    angle = math.degrees(math.atan2(shear, stretch) / 2)
    return Candidate(float(logit), Ellipse.from_axes(x, y, next(axes), next(axes), angle))


def local_contrast(grey: Image) -> NDArray[np.float32]:
    """Two planes: each pixel against the spread around it, and as a ratio to the light there."""
    planes = np.array([grey, cv2.LUT(grey, _LOG)], np.float32)
    for plane in planes:
        plane -= cv2.blur(plane, _SURROUND)
    planes[0] *= 0.6 / (cv2.blur(np.abs(planes[0]), _SURROUND) + _NOISE_FLOOR)
    return planes


class Pyramid:
    def __init__(self, grey: Image) -> None:
        self.area = grey.size
        self._levels = [grey]
        self._size = np.array(grey.shape[::-1], dtype=float)

    @property
    def is_blank(self) -> bool:
        """As from a camera that is starting, or whose lamp is off."""
        levels = np.sort(self.at_least(24 / self._size.min())[0], axis=None, kind="stable")
        stray = len(levels) // 200 + 1  # Some cameras stamp a corner of each frame.
        return bool(levels[-stray] - levels[stray] < _LEAST_RANGE)

    def at_least(self, zoom: float) -> tuple[Image, Floats]:
        """The smallest halving that is no smaller than `zoom` asks, and its scale in x and y."""
        halvings = max(int(-math.log2(zoom)), 0)
        while len(self._levels) <= halvings and min(self._levels[-1].shape) >= 2:
            rows, columns = (side // 2 for side in self._levels[-1].shape)
            self._levels.append(_shrunk(self._levels[-1][: 2 * rows, : 2 * columns], columns, rows))
        halvings = min(halvings, len(self._levels) - 1)
        return self._levels[halvings], np.full(2, 0.5**halvings)

    def with_area(self, area: int) -> tuple[Image, Floats]:
        """The picture with about this many pixels, in sides that the network takes."""
        zoom = math.sqrt(area / self.area)
        level, factor = self.at_least(zoom)
        size = np.maximum(np.round(self._size * zoom / SIDE_MULTIPLE), 1) * SIDE_MULTIPLE
        return _shrunk(level, int(size[0]), int(size[1])), factor * size / level.shape[::-1]


def _shrunk(grey: Image, columns: int, rows: int) -> Image:
    return np.asarray(cv2.resize(grey, (columns, rows), interpolation=cv2.INTER_AREA), np.uint8)
