"""Simulated eyes at the network's scale, and batches of them with their targets."""

import math

import cv2
import numpy as np

from gazelab.simulate.near_eye import log_uniform, near_eye, photograph
from gazelab.wearable.pupil_network import local_contrast

SIZE = 80
DRAWN_LARGER = 1.5
HIDDEN, BARE = 0.15, 0.35  # Between these shares uncovered, either answer will do.
EITHER = (HIDDEN + BARE) / 2


def scene(seed):
    """The light on the sensor, and the truth: centre (2), shape (4) and the share uncovered."""
    rng = np.random.default_rng([1, seed])
    diameter = log_uniform(rng, 3.5, 30) if rng.random() < 0.55 else log_uniform(rng, 10, 20)
    # Some pictures show only what lies around an eye.
    spread = 12 if rng.random() < 0.85 else 35 + 3 * diameter
    centre = SIZE / 2 + rng.uniform(-spread, spread, 2)
    openings = [rng.uniform(1, 4), rng.uniform(-0.2, 1.5), rng.uniform(-3, -0.8), -math.inf]
    opening = rng.choice(openings, p=[0.37, 0.28, 0.12, 0.23])
    drawn_at = (centre + 0.5) * DRAWN_LARGER - 0.5
    eye = near_eye(rng, int(SIZE * DRAWN_LARGER), drawn_at, diameter * DRAWN_LARGER, opening)
    light = cv2.resize(eye.light, (SIZE, SIZE), interpolation=cv2.INTER_AREA)
    # Demanding a pupil that the picture hardly shows would teach the network to invent them.
    is_faint = eye.contrast < 0.1 or eye.uncovered * diameter < 2.5
    uncovered = min(eye.uncovered, EITHER) if is_faint else eye.uncovered
    return light.astype(np.float16), [*centre, *(eye.shape / DRAWN_LARGER).flat, uncovered]


def scenes(count):
    lights, truths = zip(*map(scene, range(count)), strict=True)
    return np.array(lights), np.array(truths, dtype=np.float32)


def batch(rng, lights, truths, count, side):
    """Planes, centres, shapes as the network gives them, and the shares uncovered."""
    chosen = rng.integers(len(lights), size=count)
    planes, truth = [], truths[chosen]
    centres, shapes = truth[:, :2], truth[:, 2:6].reshape(-1, 2, 2)
    for light, centre, shape, row in zip(lights[chosen], centres, shapes, truth, strict=True):
        for axis in (0, 1):
            if rng.random() < (0.5, 0.25)[axis]:
                light = np.flip(light, 1 - axis)
                centre[axis], shape[axis] = SIZE - 1 - centre[axis], -shape[axis]
        left, top = rng.integers(SIZE - side + 1, size=2)
        centre -= left, top
        light = light[top : top + side, left : left + side].astype(np.float32)
        grey = photograph(rng, light)
        x, y = centre.clip(1, side - 2).astype(int)
        if grey[y - 1 : y + 2, x - 1 : x + 2].min() > 225:  # Overexposed.
            row[6] = min(row[6], EITHER)
        planes.append(local_contrast(grey))
    axes, radii, _ = np.linalg.svd(shapes)
    logs = axes * np.log(radii)[:, None] @ axes.transpose(0, 2, 1)
    (xx, xy), (_, yy) = logs.transpose(1, 2, 0)
    return np.array(planes), centres, np.stack([(xx + yy) / 2, (xx - yy) / 2, xy], 1), truth[:, 6]
