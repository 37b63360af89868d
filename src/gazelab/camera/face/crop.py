"""Turned, scaled cut-outs of a frame."""

import math
from dataclasses import dataclass

import cv2
import numpy as np

from gazelab.core.arrays import Floats, Image

_SPARSE_STEP, _HUGE_STEP = 1.5, 4  # frame pixels to one of the crop


@dataclass(frozen=True)
class Box:
    """A square in the frame, turned clockwise by `angle` radians. Pixel (0, 0) spans 0 to 1."""

    x: float
    y: float
    side: float
    angle: float

    def apart(self, other: "Box") -> float:
        """How far this differs from another in place and size, in the other's sides."""
        gaps = self.x - other.x, self.y - other.y, (self.side - other.side) / 2
        return math.hypot(*gaps) / other.side

    def matrix(self, size: int) -> Floats:
        """The 2 x 3 map from a crop of `size` pixels a side to the frame."""
        cos, sin = (self.side / size * f(self.angle) for f in (math.cos, math.sin))
        half = size / 2
        return np.array(
            [[cos, -sin, self.x - half * (cos - sin)], [sin, cos, self.y - half * (sin + cos)]]
        )


def body_square(hips: Floats, top: Floats) -> Box:
    """What the pose network is given, from the hips and a point above the head."""
    tilt = math.atan2(top[0] - hips[0], hips[1] - top[1])
    return Box(hips[0], hips[1], max(2.5 * math.dist(hips, top), 1), tilt)


def transform(points: Floats, matrix: Floats) -> Floats:
    return np.asarray(points @ matrix[:, :2].T + matrix[:, 2])


def cut(image: Image, matrix: Floats, width: int, height: int) -> Image:
    """Sample the frame through `matrix`, repeating its edge pixels."""
    rows = matrix.tolist()  # On six numbers, NumPy's calls cost more than their work.
    step = math.hypot(rows[0][0], rows[1][0])
    # Sampling a large face sparsely would alias, so it is sampled densely and averaged.
    factor = 1 if step < _SPARSE_STEP else 2
    # For a huge one, half a pixel no longer matters, and rounding is five times as fast.
    interpolation = cv2.INTER_LINEAR if step < _HUGE_STEP else cv2.INTER_NEAREST
    # OpenCV counts from pixel centres.
    dense = np.array([(a / factor, b / factor, c + ((a + b) / factor - 1) / 2) for a, b, c in rows])
    crop = cv2.warpAffine(
        image,
        dense,
        (width * factor, height * factor),
        flags=interpolation | cv2.WARP_INVERSE_MAP,
        borderMode=cv2.BORDER_REPLICATE,
    )
    if factor > 1:
        crop = cv2.resize(crop, (width, height), interpolation=cv2.INTER_AREA)
    return np.asarray(crop, dtype=np.uint8)
