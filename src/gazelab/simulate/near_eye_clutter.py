"""What surrounds an eye in a close picture and can pass for a pupil: hair, moles, shade, glints."""

import math
from typing import Any

import cv2
import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from gazelab.core.arrays import Floats

Plane = NDArray[Any]
"""Rows x columns of float32, which OpenCV and NumPy each type in their own way."""

_SUBPIXEL_BITS = 4


def log_uniform(rng: Generator, low: float, high: float) -> float:
    return math.exp(rng.uniform(math.log(low), math.log(high)))


def soft(inside: Plane, width: float) -> Plane:
    """From 0 to 1 across an edge of this width, at which `inside` is 0."""
    return np.clip(inside / float(width) + 0.5, 0, 1)


def bell(distance: Plane) -> Plane:
    # Capped, since numbers near zero are slow to compute with.
    return np.asarray(np.exp(-np.minimum(distance * distance, 20)))


def blend(light: Plane, paint: Plane | float, cover: Plane) -> None:
    light += (paint - light) * cover


def noise(rng: Generator, size: int, grain: float) -> Plane:
    """Smooth noise of about unit variance, with features `grain` pixels across."""
    cells = min(int(size / grain) + 2, size)
    coarse = rng.standard_normal((cells, cells), dtype=np.float32)
    return np.asarray(cv2.resize(coarse, (size, size), interpolation=cv2.INTER_CUBIC), np.float32)


def hairs(
    rng: Generator, size: int, roots: Floats, heading: Floats, length: float, width: float
) -> Plane:
    """How much of each pixel these curved hairs cover."""
    along = np.linspace(0, 1, 5)
    bend = rng.normal(rng.normal(0, 0.4), 0.25, (len(roots), 1))
    reach = length * rng.uniform(0.4, 1, (len(roots), 1)) * along
    angle = heading[:, None] + bend * along
    points = roots[:, None] + reach[..., None] * np.stack([np.cos(angle), np.sin(angle)], axis=-1)
    cover = np.zeros((size, size), np.uint8)
    curves = list((points * 2**_SUBPIXEL_BITS).astype(np.int32))
    cv2.polylines(cover, curves, False, 255, max(int(width), 1), cv2.LINE_AA, _SUBPIXEL_BITS)
    return cover.astype(np.float32) * (min(0.8 * width + 0.1, 1) / 255)


def spot(rng: Generator, size: int, at: Floats, diameter: float, blur: float) -> Plane:
    cover = np.zeros((size, size), np.uint8)
    axes = (diameter, diameter * rng.uniform(0.45, 1))
    cv2.ellipse(cover, (at.tolist(), axes, rng.uniform(0, 180)), 255, -1, cv2.LINE_AA)
    box = (2 * int(blur) + 1,) * 2
    return np.asarray(cv2.blur(cv2.blur(cover.astype(np.float32) / 255, box), box), np.float32)


def add_glints(rng: Generator, light: Plane, origin: Floats, radius: float) -> None:
    count = rng.choice([0, 1, 1, 1, 2, 2, 4, 6])
    diameter, cluster = radius * log_uniform(rng, 0.06, 0.32), rng.normal(0, 0.3, 2)
    for _ in range(count):
        at = origin + radius * (cluster + rng.normal(0, 0.15 + 0.06 * count, 2))
        blur = diameter * rng.uniform(0, 0.35)
        light += rng.uniform(0.4, 2) * spot(rng, len(light), at, diameter / count**0.25, blur)


def add_clutter(
    rng: Generator, skin: Plane, origin: Floats, to_pixels: Floats, pupil_diameter: float
) -> None:
    size, radius = len(skin), math.hypot(*to_pixels[0])
    if rng.random() < 0.7:
        _add_brow(rng, skin, origin, to_pixels)
    for _ in range(rng.choice([0, 0, 1, 2])):  # Moles, nostrils and screws.
        diameter = pupil_diameter * log_uniform(rng, 0.2, 1.5)
        cover = spot(rng, size, rng.uniform(0, size, 2), diameter, diameter * rng.uniform(0, 0.4))
        skin *= 1 - rng.uniform(0.15, 0.85) * cover
    for _ in range(rng.choice([0, 0, 1, 1, 2])):  # The rim of spectacles; the dark beyond a face.
        rows, columns = np.indices((size, size), dtype=np.float32)
        angle, gap = rng.uniform(0, 2 * math.pi), radius * rng.uniform(1.5, 5)
        past = (columns - origin[0].item()) * math.cos(angle) - gap
        past += (rows - origin[1].item()) * math.sin(angle)
        past += rng.uniform(0, 0.6) * radius * noise(rng, size, 3 * radius)
        if rng.random() < 0.35:
            past = radius * rng.uniform(0.1, 0.5) - np.abs(past)
        skin *= 1 - rng.uniform(0.4, 0.97) * soft(past, radius * log_uniform(rng, 0.05, 2))


def _add_brow(rng: Generator, skin: Plane, origin: Floats, to_pixels: Floats) -> None:
    count, radius = rng.integers(60, 350), math.hypot(*to_pixels[0])
    u = rng.uniform(-3.5, 3.5, count)
    v = -rng.uniform(1.8, 3.8) + 0.06 * u**2 + rng.normal(0, rng.uniform(0.15, 0.45), count)
    roots = origin + np.column_stack([u, v]) @ to_pixels.T
    heading = rng.uniform(0, 2 * math.pi) + rng.normal(0, 0.3, count)
    cover = hairs(rng, len(skin), roots, heading, radius, radius * rng.uniform(0.015, 0.05))
    shade = cv2.blur(cover, (int(radius / 2) + 1,) * 2)
    skin *= 1 - rng.uniform(0.4, 0.95) * np.minimum(cover + rng.random() * shade, 1)
