"""Where a still thing moves to in the frame as the head turns."""

import numpy as np
import polars as pl

from gazelab.attention.scene.detections import centre
from gazelab.core.arrays import Floats


class CameraPath:
    """`HeadMotion.table` as a homography from each frame to the next."""

    def __init__(self, motion: pl.DataFrame, size: tuple[int, int]) -> None:
        self.size = size
        self._times = motion["time"].to_numpy()
        half = size[0] / 2
        flow = motion.select(
            "dx_u", "dx_v", "dx", "dy_u", "dy_v", "dy", -pl.col("bend_u", "bend_v"), corner=0
        )
        steps = np.eye(3) + flow.fill_null(0).to_numpy().reshape(-1, 3, 3) / half
        to_pixels = np.array([[half, 0, half], [0, half, size[1] / 2], [0, 0, 1]])
        self._steps = to_pixels @ steps @ np.linalg.inv(to_pixels)

    def between(self, start: float, end: float) -> Floats:
        """From the frame at one time to that at another, a few seconds apart at most."""
        first, last = np.searchsorted(self._times, sorted((start, end)), side="right")
        total = np.eye(3)
        for step in self._steps[first:last]:
            total = step @ total
        return total if start <= end else np.asarray(np.linalg.inv(total), dtype=float)


def carry_points(points: Floats, homography: Floats) -> Floats:
    moved = points @ homography[:, :2].T + homography[:, 2]
    # What the head has turned right away from stays far outside, on its own side.
    return np.asarray(moved[..., :2] / np.maximum(moved[..., 2:], 0.05))


def carry_boxes(boxes: Floats, homography: Floats) -> Floats:
    """By the middles of their sides, since a box around the corners grows as the head tilts."""
    middle, half = centre(boxes), (boxes[..., 2:] - boxes[..., :2]) / 2
    reach = np.array([(-1, 0), (1, 0), (0, -1), (0, 1)])
    sides = carry_points(middle[..., None, :] + reach * half[..., None, :], homography)
    half = np.linalg.norm(sides[..., 1::2, :] - sides[..., ::2, :], axis=-1) / 2
    middle = sides.mean(axis=-2)
    return np.concatenate([middle - half, middle + half], axis=-1)
