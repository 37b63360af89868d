"""Where to show calibration dots."""

import numpy as np

from gazelab.core.arrays import Floats
from gazelab.core.errors import CalibrationError
from gazelab.core.screen import Screen

_CORNERS = [(0.1, 0.1), (0.9, 0.1), (0.1, 0.9), (0.9, 0.9)]
_EDGES = [(0.5, 0.1), (0.5, 0.9), (0.1, 0.5), (0.9, 0.5)]
_INNER = [(0.3, 0.3), (0.7, 0.3), (0.3, 0.7), (0.7, 0.7)]


def calibration_dots(screen: Screen, count: int = 13) -> Floats:
    """Krafka's patterns of 4, 5, 9 or 13 dots, in pixels."""
    if count not in (4, 5, 9, 13):
        raise CalibrationError(f"There is no pattern of {count} dots. Choose 4, 5, 9 or 13.")
    return np.asarray([*_CORNERS, (0.5, 0.5), *_EDGES, *_INNER][:count] * screen.size_px)
