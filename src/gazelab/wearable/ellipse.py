"""The pupil's ellipse, and moving it onto the pupil's edge to a fraction of a pixel."""

import math
from typing import NamedTuple, Self

import cv2
import numpy as np

from gazelab.core.arrays import Floats, Image

_RAYS = 48
_STEP = 0.04  # All lengths here are in radii of the first guess.
_REACH = 1 + _STEP * np.arange(-10, 11)
_ANGLES = np.linspace(0, 2 * np.pi, _RAYS, endpoint=False)
_DIRECTIONS = np.stack([np.cos(_ANGLES), np.sin(_ANGLES)])
_GRID = (_DIRECTIONS[:, :, None] * _REACH).reshape(2, -1)
# A slightly wrong ellipse misses the edge by a sum of these: size, place (2), stretch and shear.
_MISFITS = np.column_stack([np.ones(_RAYS), *_DIRECTIONS, np.cos(2 * _ANGLES), np.sin(2 * _ANGLES)])
_NEAR_THE_GUESS = np.exp(-(((_REACH[2:-2] - 1) / 0.25) ** 2) / 2)
_AROUND = np.arange(_RAYS) * (len(_REACH) - 2) + np.arange(3)[:, None]
_QUARTERS = np.full(4, 0.25)
_TOLERANCES = (0.4, 0.2, 0.1, 0.07)
_GUESS_WEIGHT = np.diag([0.2, 0.2, 0.2, 1, 1])  # in rays; it decides where a lid hides the edge
_LEAST_SUPPORT = 0.4
_ROUNDS, _SETTLED = 3, 0.08


class Ellipse(NamedTuple):
    """The outline is `centre + shape @ (cos t, sin t)`. Pixel centres are whole numbers."""

    centre: Floats
    shape: Floats

    @classmethod
    def from_axes(cls, x: float, y: float, first: float, second: float, degrees: float) -> Self:
        """From full axis lengths and the direction of the first, as OpenCV gives them."""
        cos, sin = math.cos(math.radians(degrees)), math.sin(math.radians(degrees))
        shape = np.array([[cos * first, -sin * second], [sin * first, cos * second]]) / 2
        return cls(np.array([x, y]), shape)

    @property
    def axes(self) -> tuple[float, float, float]:
        """The full major and minor lengths, and the major's angle from x towards y in degrees."""
        (a, b), (c, d) = self.shape.tolist()
        xx, xy, yy = a * a + b * b, a * c + b * d, c * c + d * d
        mean, spread = (xx + yy) / 2, math.hypot((xx - yy) / 2, xy)
        angle = math.degrees(math.atan2(2 * xy, xx - yy) / 2) % 180
        return 2 * math.sqrt(mean + spread), 2 * math.sqrt(max(mean - spread, 0)), angle

    @property
    def major(self) -> float:
        return self.axes[0]

    def scaled(self, factor: Floats) -> "Ellipse":
        """The same ellipse in a copy of its picture that is resized by `factor` in x and y."""
        return Ellipse((self.centre + 0.5) * factor - 0.5, self.shape * factor[:, None])


def on_edge(grey: Image, guess: Ellipse) -> tuple[Ellipse, float]:
    """The ellipse through the edge near `guess`, and the share of its outline that has an edge."""
    for _ in range(_ROUNDS):
        guess, support, moved = _step(grey, guess)
        if moved < _SETTLED:
            break
    return guess, support


def _step(grey: Image, guess: Ellipse) -> tuple[Ellipse, float, float]:
    points = (guess.centre[:, None] + guess.shape @ _GRID).astype(np.float32)
    x, y = points.reshape(2, _RAYS, -1)
    rays = cv2.remap(grey, x, y, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
    light = cv2.GaussianBlur(rays.astype(np.float32), (5, 1), 0).astype(float)
    rise = light[:, 2:] - light[:, :-2]
    at = (rise[:, 1:-1] * _NEAR_THE_GUESS).argmax(axis=1)
    before, peak, after = rise.take(_AROUND + at)
    between = ((after - before) / np.maximum(2 * (2 * peak - before - after), 1e-6)).clip(-1, 1)
    miss = _REACH[at + 2] + _STEP * between - 1
    # A glint or a lid makes a steeper edge than the iris does, and in the wrong place.
    inner, outer = light[:, :4] @ _QUARTERS, light[:, -5:].max(axis=1)
    dark, iris = np.sort(inner)[_RAYS // 3], np.sort(outer)[_RAYS // 3]
    contrast = max(iris - dark, 1.0)
    trust = (2 * peak / max(np.sort(peak)[_RAYS // 2], 0.5) - 0.5).clip(0, 1)
    trust *= (inner < dark + 0.6 * contrast) * (3 - (outer - dark) / contrast).clip(0.05, 1)
    change, weight = np.zeros(5), trust
    for tolerance in _TOLERANCES:
        weight = trust * np.maximum(1 - ((miss - _MISFITS @ change) / tolerance) ** 2, 0) ** 2
        weighted = _MISFITS.T * weight
        # NumPy's solver takes longer to check its arguments than this does to answer.
        solved = cv2.solve(weighted @ _MISFITS + _GUESS_WEIGHT, weighted @ miss[:, None])[1]
        change[:] = solved.ravel()
    support = int(np.count_nonzero(weight > 0.25)) / _RAYS
    change *= min(support / _LEAST_SUPPORT, 1) ** 2
    size, _, _, stretch, shear = change.tolist()
    reshape = np.array([[1 + size + stretch, shear], [shear, 1 + size - stretch]])
    moved = Ellipse(guess.centre + guess.shape @ change[1:3], guess.shape @ reshape)
    return moved, support, float(np.abs(change).max())
