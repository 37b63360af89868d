"""An ellipse as the image of the unit circle, which is the form that scales and fits easily."""

import math
from typing import NamedTuple, Self

import numpy as np

from gazelab.core.arrays import Floats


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
