"""The size at which the models see a stimulus, and the grid on which they answer."""

import math

import numpy as np

from gazelab.core.arrays import Floats
from gazelab.saliency.hmax.feature_maps import to_grey
from gazelab.saliency.maps import Size, degree_px, resized

PAPER_PX_PER_DEGREE = 640 / 42
_LEAST_PIXELS, _MOST_PIXELS = 160 * 120, 1280 * 960
_LONGEST_SIDE = 4096


def grid_of(size: Size, px_per_degree: float | None, cell_px: int) -> Size:
    """Columns and rows of cells, once a degree has as many pixels as it had in the paper."""
    scale = PAPER_PX_PER_DEGREE / degree_px(size, px_per_degree)
    least, most = (math.sqrt(pixels / math.prod(size)) for pixels in (_LEAST_PIXELS, _MOST_PIXELS))
    scale = min(max(scale, least), most, _LONGEST_SIDE / max(size))
    return max(1, round(size[0] * scale / cell_px)), max(1, round(size[1] * scale / cell_px))


def grey_on(image: np.ndarray, grid: Size, cell_px: int) -> np.ndarray:
    return resized(to_grey(image), (grid[0] * cell_px, grid[1] * cell_px))


def cell_centres(grid: Size, cell_px: int) -> Floats:
    """x, y in pixels, row by row."""
    rows, columns = np.indices(grid[::-1]).reshape(2, -1)
    return np.asarray((np.column_stack([columns, rows]) + 0.5) * cell_px)
