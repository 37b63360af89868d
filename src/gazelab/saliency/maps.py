"""Maps over a stimulus: their grids, and the density that one stands for."""

import math

import cv2
import numpy as np
from numpy.typing import ArrayLike, NDArray

from gazelab.core.errors import GeometryError

Map = NDArray[np.float32]
"""Rows x columns, covering the whole stimulus at any resolution."""
Size = tuple[int, int]
"""Width and height."""

ASSUMED_DIAGONAL_DEG = 1000 / 24
"""Where the geometry is unknown, a stimulus is taken to look as large as OSIE's photographs did."""


def degree_px(size: Size, px_per_degree: float | None) -> float:
    """Pixels in a degree: as given, or else as `ASSUMED_DIAGONAL_DEG` makes it."""
    if px_per_degree is None:
        return math.hypot(*size) / ASSUMED_DIAGONAL_DEG
    if not 0 < px_per_degree < math.inf:
        raise GeometryError(f"A degree cannot be {px_per_degree} pixels. Give a positive number.")
    return px_per_degree


def size_of(image: np.ndarray) -> Size:
    return image.shape[1], image.shape[0]


def shrunk(size: Size, max_cells: float) -> Size:
    """The size, scaled down to about `max_cells` if it has more."""
    scale = min(1.0, math.sqrt(max_cells / (size[0] * size[1])))
    return max(1, round(size[0] * scale)), max(1, round(size[1] * scale))


def resized(values: np.ndarray, size: Size) -> np.ndarray:
    if size == size_of(values):
        return values
    smaller = size[0] * size[1] < values.shape[0] * values.shape[1]
    return cv2.resize(values, size, interpolation=cv2.INTER_AREA if smaller else cv2.INTER_LINEAR)


def as_density(values: ArrayLike, size: Size | None = None) -> Map:
    """A map with no negative value as a density of this size: above 0 everywhere, with sum 1."""
    grid = np.asarray(values, dtype=np.float32)
    top = grid.max()
    grid = np.maximum(grid / top, 1e-12) if top > 0 else np.ones_like(grid)
    grid = resized(grid, size or size_of(grid))
    grid /= grid.sum(dtype=np.float64)
    return grid


def blurred(values: np.ndarray, sigma_cells: float) -> Map:
    """Gaussian blur, mirrored at the edges so that no mass is lost."""
    # A wider kernel costs more and gives the same flat map.
    sigma = float(np.clip(sigma_cells, 1e-3, max(values.shape)))
    grid = cv2.GaussianBlur(values.astype(np.float32), (0, 0), sigma, borderType=cv2.BORDER_REFLECT)
    return np.asarray(grid, dtype=np.float32)


def fixation_map(points: ArrayLike, size: Size, sigma_cells: float) -> Map:
    """The sum of a Gaussian at each (x, y), in cells of the map, each with a mass of 1 on it."""
    x, y = np.asarray(points, dtype=np.float32).reshape(-1, 2).T
    return np.asarray(bells(y, size[1], sigma_cells).T @ bells(x, size[0], sigma_cells))


def bells(centres: np.ndarray, length: int, sigma: float) -> Map:
    """A row for each centre: a Gaussian over `length` cells that sums to 1."""
    offsets = (np.arange(length, dtype=np.float32) + 0.5 - centres[:, None]) / max(sigma, 0.1)
    # The floor keeps products clear of subnormal numbers, which are slow.
    values = np.exp(np.maximum(-0.5 * offsets**2, -35))
    return np.asarray(values / values.sum(axis=1, keepdims=True), dtype=np.float32)


def values_at(values: np.ndarray, points: ArrayLike) -> np.ndarray:
    """The map at each (x, y), in its cells. Cell (row, column) covers column <= x < column + 1."""
    x, y = np.asarray(points).reshape(-1, 2).T.astype(int)
    return np.asarray(values[y.clip(0, values.shape[0] - 1), x.clip(0, values.shape[1] - 1)])
