"""Infrared pictures of one eye, with the pupil's true ellipse.

They are varied far beyond any one camera, person or species, so that a detector fitted to them
has to rely on what all have in common.
"""

import math
from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from gazelab.core.arrays import Floats, Image

Plane = NDArray[Any]
"""Rows x columns of float32, which OpenCV and NumPy each type in their own way."""

_SUBPIXEL_BITS = 4


@dataclass(frozen=True, eq=False)
class NearEye:
    """`light` runs from 0 to about 1. The pupil's outline is `centre + shape @ unit circle`."""

    light: Plane
    centre: Floats
    shape: Floats
    uncovered: float
    """The share of the pupil that lids and lashes leave bare."""
    contrast: float
    """How much darker that part is than what borders it, as a share of the latter."""


@dataclass(frozen=True)
class _Lids:
    """In iris radii from the iris's centre, along the eye (u) and down it (v)."""

    middle: float
    half_width: float
    level: float
    upper: float
    lower: float
    roundness: float
    skew: float

    def edges(self, u: Plane) -> tuple[Plane, Plane, Plane]:
        """Both lids' v at u, and a bulge that is 1 in the middle and 0 beyond the corners."""
        along = np.clip((u - self.middle) / self.half_width, -1, 1)
        bulge = np.exp(self.roundness * np.log(np.maximum(1 - along * along, 1e-9)))
        bulge *= 1 + self.skew * along
        return self.level + self.upper * bulge, self.level + self.lower * bulge, bulge


def near_eye(
    rng: Generator, size: int, centre: tuple[float, float], diameter: float, opening: float
) -> NearEye:
    """A square picture with a pupil whose long axis is `diameter` pixels.

    `opening` is the upper lid's edge in pupil radii above the pupil's centre: 1 just bares the
    pupil, -1 just hides it, and minus infinity shuts the eye.
    """
    dilation = rng.uniform(0.17, 0.55) if rng.random() < 0.75 else rng.uniform(0.5, 0.8)
    radius = diameter / 2 / dilation
    roll = rng.normal(0, 0.25) if rng.random() < 0.8 else rng.uniform(-math.pi, math.pi)
    to_pixels = radius * _rotation(roll)
    bearing = rng.normal(0, 0.6) + math.pi * rng.integers(2)
    squash = 1 - 0.65 * rng.random() ** 2
    disc = _rotation(bearing) @ np.diag([squash, 1.0]) @ _rotation(-bearing)
    away = math.sqrt(1 - squash**2) * np.array([math.cos(bearing), math.sin(bearing)])
    pupil_at = (rng.normal(0, 0.1, 2) + 0.25 * rng.normal() * away) * (1 - dilation) * squash
    origin = np.array(centre) - to_pixels @ pupil_at
    rows, columns = np.indices((size, size), dtype=np.float32)
    u, v = _mapped(np.linalg.inv(to_pixels), columns, rows, origin)
    oval = _rotation(rng.uniform(0, math.pi))
    pupil_shape = dilation * disc @ oval @ np.diag([1, rng.uniform(0.88, 1)]) @ oval.T
    pupil_distance = cv2.magnitude(*_mapped(np.linalg.inv(pupil_shape), u, v, pupil_at))
    pupil = soft(1 - pupil_distance, max(1.2 / diameter * 2, log_uniform(rng, 0.03, 0.4)))
    is_animal = rng.random() < 0.15
    skin_tone = rng.uniform(0.25 if is_animal else 0.45, 0.9)
    eyeball = _eyeball(rng, size, _mapped(np.linalg.inv(disc), u, v, np.zeros(2)), radius, pupil)
    eyeball *= np.float32(skin_tone**0.5)
    add_glints(rng, eyeball, origin, radius)

    lids = _lids(rng, away, pupil_at, opening * math.hypot(*pupil_shape[1]), is_animal)
    upper, lower, bulge = lids.edges(u)
    inside = np.minimum(v - upper, lower - v)
    bare = soft(inside - 0.7 / radius, 1.4 / radius + rng.uniform(0, 0.05)) * (bulge > 0.01)
    eyeball *= 1 - rng.uniform(0, 0.55) * bell((v - upper) / rng.uniform(0.1, 0.6))
    eyeball *= 1 - rng.uniform(0, 0.5) * (1 - np.minimum(bulge, 1)) ** 2
    light = _skin(rng, size, radius, skin_tone, is_animal)
    beside = np.maximum(np.abs(u - lids.middle) - lids.half_width, 0)
    _mark_lids(rng, light, (v - upper, v - lower, beside, bulge), radius)
    add_clutter(rng, light, origin, to_pixels, diameter)
    blend(light, eyeball, bare)
    for is_upper in (False, True):
        bare *= 1 - _add_lashes(rng, light, lids, is_upper, origin, to_pixels) ** 2
    light *= np.exp(rng.uniform(0, 0.35) * noise(rng, size, radius * rng.uniform(1.5, 5)))
    if rng.random() < 0.15:  # A lamp mirrored in spectacles.
        add_glints(rng, light, origin + rng.normal(0, radius, 2), 2.5 * radius)
    uncovered = float((pupil * bare).sum() / max(pupil.sum(), 1e-6))
    within, around = (
        light[(bare > 0.5) & (pupil_distance > near) & (pupil_distance < far)]
        for near, far in ((-1, 0.9), (1.1, 1.6))
    )
    contrast = 1 - float(np.median(within) / np.median(around)) if len(within) * len(around) else 0
    return NearEye(light, np.array(centre), to_pixels @ pupil_shape, uncovered, contrast)


def photograph(rng: Generator, light: Plane) -> Image:
    """Grey pixels, through a camera with its own focus, glare, exposure and noise."""
    if rng.random() < 0.6:
        across, down = log_uniform(rng, 0.3, 1.3) * rng.uniform(0.7, 1.3, 2)
        light = cv2.GaussianBlur(light, (7, 7), across, sigmaY=down)
    glare = rng.uniform(0, 0.12) if rng.random() < 0.5 else rng.uniform(0.1, 0.65)
    exposure = log_uniform(rng, 0.6, 1.6) if rng.random() < 0.8 else log_uniform(rng, 0.2, 2.0)
    seen = glare + (1 - glare) * np.minimum(light * exposure, 1.2) ** log_uniform(rng, 0.6, 1.5)
    grain = rng.standard_normal(light.shape, dtype=np.float32)
    seen += grain * (log_uniform(rng, 0.001, 0.02) * (1 - glare) * min(exposure, 1))
    return np.asarray((seen * 255 + 0.5).clip(0, 255).astype(np.uint8))


def _rotation(angle: float) -> Floats:
    return np.array([[math.cos(angle), -math.sin(angle)], [math.sin(angle), math.cos(angle)]])


def _mapped(matrix: Plane, x: Plane, y: Plane, origin: Floats) -> tuple[Plane, Plane]:
    (a, b), (c, d) = matrix.tolist()
    x, y = x - float(origin[0]), y - float(origin[1])
    return a * x + b * y, c * x + d * y


def _eyeball(
    rng: Generator, size: int, disc: tuple[Plane, Plane], radius: float, pupil: Plane
) -> Plane:
    distance = cv2.magnitude(*disc)
    tone = rng.uniform(0.15, 0.75)
    spokes = cv2.GaussianBlur(rng.standard_normal((1, 96), dtype=np.float32), (5, 1), 0)[0]
    grain = spokes[(cv2.phase(*disc) * 15).astype(np.intp)] + noise(rng, size, radius / 6)
    iris = 1 + rng.uniform(0, 0.08) * grain + rng.uniform(-0.15, 0.25) * (distance.clip(0, 1) - 0.6)
    iris *= 1 - rng.uniform(0, 0.4) * bell((distance - 1) / rng.uniform(0.08, 0.3))
    iris *= tone
    depth = rng.uniform(0.02, 0.5) if rng.random() < 0.55 else rng.uniform(0.45, 0.85)
    blend(iris, depth * tone * (1 + rng.uniform(0, 0.06) * noise(rng, size, radius / 2)), pupil)
    sclera = rng.uniform(max(0.9 * tone, 0.5), 1.1) * (1 + 0.05 * noise(rng, size, radius))
    blend(sclera, iris, soft(1 - distance, max(1.5 / radius, rng.uniform(0.05, 0.3))))
    return sclera


def _lids(rng: Generator, away: Floats, pupil: Floats, lift: float, is_animal: bool) -> _Lids:
    half_width = rng.uniform(1.1, 1.7) if is_animal else rng.uniform(1.7, 2.8)
    middle = float(
        np.clip(-1.7 * away[0] + rng.normal(0, 0.35), -half_width * 0.75, half_width * 0.75)
    )
    roundness = rng.uniform(0.5, 0.8) if is_animal else rng.uniform(0.65, 1.2)
    skew = rng.uniform(-0.3, 0.3)
    flat = _Lids(middle, half_width, 0, 0, 0, roundness, skew)
    bulge = max(float(flat.edges(pupil[:1].astype(np.float32))[2][0]), 0.3)
    bottom = pupil[1] + (rng.uniform(0.6, 1.4) if rng.random() < 0.75 else rng.uniform(0.15, 0.7))
    top = min(max(pupil[1] - lift, -1.5), bottom)
    level = bottom - bulge * rng.uniform(-0.25, min(0.75 * (bottom - top) / bulge + 0.5, 1.1))
    upper, lower = float(top - level) / bulge, float(bottom - level) / bulge
    return _Lids(middle, half_width, float(level), upper, lower, roundness, skew)


def _skin(rng: Generator, size: int, radius: float, tone: float, is_animal: bool) -> Plane:
    skin = tone * np.exp(
        rng.uniform(0.02, 0.12) * noise(rng, size, radius * rng.uniform(0.5, 2))
        + log_uniform(rng, 0.005, 0.06) * noise(rng, size, radius * rng.uniform(0.04, 0.25))
    )
    if is_animal:
        for shade in (rng.uniform(0.1, 0.7), rng.uniform(1, 1.6)):
            roots = rng.uniform(0, size, (250, 2))
            heading = rng.uniform(0, 7) + rng.normal(0, 0.3, len(roots))
            blend(skin, shade * tone, hairs(rng, size, roots, heading, 0.6 * radius, radius / 25))
    return np.asarray(skin, dtype=np.float32)


def _mark_lids(rng: Generator, skin: Plane, offsets: tuple[Plane, ...], radius: float) -> None:
    """The lash lines, the creases and the shadows in the corners."""
    under_upper, under_lower, beside, bulge = offsets
    fade = bell(beside / rng.uniform(0.1, 0.6))
    ragged = np.clip(1 + rng.uniform(0, 0.45) * noise(rng, len(skin), radius / 3), 0, 2) * fade
    lines = [
        (under_upper + rng.uniform(0, 0.08), rng.uniform(0.1, 0.9), log_uniform(rng, 0.04, 0.3)),
        (under_lower - rng.uniform(0, 0.2), rng.uniform(-0.2, 0.5), rng.uniform(0.03, 0.15)),
        (under_upper + rng.uniform(0.3, 1.3) * (0.4 + 0.6 * bulge), rng.uniform(0, 0.35), 0.09),
        (under_lower - rng.uniform(0.5, 1.2), rng.uniform(0, 0.15), 0.2),
    ]
    for distance, depth, width in lines:
        line = bell(distance / width)
        skin *= np.maximum(1 - depth * ragged * line, 0.05)
    corner = bell(cv2.magnitude(under_upper, 3 * bulge) / rng.uniform(0.2, 0.8))
    skin *= 1 - rng.uniform(0, 0.6) * corner * fade


def _add_lashes(
    rng: Generator, light: Plane, lids: _Lids, is_upper: bool, origin: Floats, to_pixels: Floats
) -> Plane:
    count = rng.integers(15, 200) if is_upper else rng.integers(3, 40)
    along = rng.uniform(-0.95, 0.95, count)
    if rng.random() < 0.3:  # Mascara gathers them in clumps.
        along = rng.choice(along[:12], count) + rng.normal(0, 0.02, count)
    u = (lids.middle + along * lids.half_width).astype(np.float32)
    v = lids.edges(u)[0 if is_upper else 1] + (-0.05 if is_upper else 0.15)
    # Lashes that curl up from an open eye hang down from a lowered lid.
    hang = not is_upper or rng.random() < (0.85 if lids.lower - lids.upper < 1.1 else 0.35)
    fan = along * rng.uniform(0.2, 1) + rng.normal(0, 0.4) + rng.normal(0, 0.2, count)
    heading = math.pi / 2 - fan if hang else fan - math.pi / 2
    radius = math.hypot(*to_pixels[0])
    heading += math.atan2(to_pixels[1, 0], to_pixels[0, 0])
    length = radius * (rng.uniform(0.25, 1.1) if is_upper else rng.uniform(0.15, 0.6))
    roots = origin + np.column_stack([u, v]) @ to_pixels.T
    cover = hairs(rng, len(light), roots, heading, length, radius * log_uniform(rng, 0.01, 0.05))
    shade = rng.uniform(0.02, 0.4) if rng.random() < 0.65 else rng.uniform(0.35, 0.9)
    cover *= rng.uniform(0.4, 1)
    blend(light, shade, cover)
    return cover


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
