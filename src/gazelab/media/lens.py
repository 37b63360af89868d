"""A camera's lens: between the frame's pixels and those of a camera that keeps lines straight."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from gazelab.core.arrays import Floats

_WIDEST_RAD = np.radians(85)
_STEPS, _TANGENTIAL_ROUNDS = 4096, 4


@dataclass(frozen=True)
class Lens:
    """OpenCV's model of a lens. Points end in x, y, and are NaN where they have no image.

    Attributes:
        size: The frame's width and height.
        focal: In pixels, for x and y.
        centre: The principal point.
        distortion: k1, k2, p1, p2, k3, k4, k5, k6, or as many as there are. A fisheye has k1 to k4.
        fisheye: Whether it is OpenCV's fisheye model.
    """

    size: tuple[int, int]
    focal: tuple[float, float]
    centre: tuple[float, float]
    distortion: tuple[float, ...] = ()
    fisheye: bool = False

    def scaled_to(self, size: tuple[int, int]) -> Self:
        """For a video that was resized."""
        across, down = size[0] / self.size[0], size[1] / self.size[1]
        focal, centre = ((x * across, y * down) for x, y in (self.focal, self.centre))
        return replace(self, size=size, focal=focal, centre=centre)

    def distort(self, straight: Floats) -> Floats:
        """Where the frame shows these points."""
        rays = (straight - self.centre) / self.focal
        radius = np.linalg.norm(rays, axis=-1, keepdims=True).clip(1e-12)
        gain = np.where(radius <= self._table[0][-1], self._radial(radius) / radius, np.nan)
        return np.asarray((rays * gain + self._tangential(rays)) * self.focal + self.centre)

    def undistort(self, points: Floats) -> Floats:
        """The inverse of `distort`. OpenCV's own is pixels off near the edge of a wide lens."""
        seen = (points - self.centre) / self.focal
        straight, bent = self._table
        rays = np.zeros_like(seen)
        for _ in range(_TANGENTIAL_ROUNDS):
            radial = seen - self._tangential(rays)
            radius = np.linalg.norm(radial, axis=-1, keepdims=True).clip(1e-12)
            rays = radial * np.interp(radius, bent, straight, right=np.nan) / radius
        return np.asarray(rays * self.focal + self.centre)

    @cached_property
    def _table(self) -> tuple[Floats, Floats]:
        """Radii before and after the lens, as far as its polynomial does not fold back."""
        straight = np.tan(np.linspace(0, _WIDEST_RAD, _STEPS))
        bent = self._radial(straight)
        end = 1 + int(np.argmin(np.append(np.diff(bent) > 0, False)))
        return straight[:end], bent[:end]

    @cached_property
    def _terms(self) -> Floats:
        return np.array([*self.distortion, *[0.0] * 8][:8])

    def _radial(self, radius: Floats) -> Floats:
        if self.fisheye:
            angle = np.arctan(radius)
            return np.asarray(angle * np.polyval([*self._terms[3::-1], 1], angle**2))
        k1, k2, _, _, k3, k4, k5, k6 = self._terms
        r2 = radius**2
        above, below = 1 + r2 * (k1 + r2 * (k2 + r2 * k3)), 1 + r2 * (k4 + r2 * (k5 + r2 * k6))
        return np.asarray(radius * above / below)

    def _tangential(self, rays: Floats) -> Floats:
        pull = np.zeros(2) if self.fisheye else self._terms[[3, 2]]
        along = (rays @ pull)[..., None]
        return np.asarray(2 * along * rays + (rays**2).sum(axis=-1, keepdims=True) * pull)
