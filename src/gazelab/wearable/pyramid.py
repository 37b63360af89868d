"""A grey picture and its halvings, so that shrinking it is quick and does not alias."""

import math

import cv2
import numpy as np

from gazelab.core.arrays import Floats, Image
from gazelab.wearable.network import SIDE_MULTIPLE

_LEAST_RANGE = 8  # grey levels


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
