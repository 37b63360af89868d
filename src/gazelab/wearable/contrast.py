"""What the pupil network sees: local contrast, free of a camera's exposure and shading."""

import cv2
import numpy as np
from numpy.typing import NDArray

from gazelab.core.arrays import Image

_SURROUND = (25, 25)
_NOISE_FLOOR = 2.0  # grey levels
_LOG = 2 * np.log(np.arange(256, dtype=np.float32) + 8)


def local_contrast(grey: Image) -> NDArray[np.float32]:
    """Two planes: each pixel against the spread around it, and as a ratio to the light there."""
    planes = np.stack([grey, cv2.LUT(grey, _LOG)], dtype=np.float32)
    for plane in planes:
        plane -= cv2.blur(plane, _SURROUND)
    planes[0] *= 0.6 / (cv2.blur(np.abs(planes[0]), _SURROUND) + _NOISE_FLOOR)
    return planes
