"""What the pupil network sees: local contrast, free of a camera's exposure and shading."""

import cv2
import numpy as np
from numpy.typing import NDArray

from gazelab.core.arrays import Image

_SURROUND = (25, 25)
_NOISE_FLOOR = 2.0  # grey levels
_LOG = np.log(np.arange(256, dtype=np.float32) + 8)


def local_contrast(grey: Image) -> NDArray[np.float32]:
    """Two planes: each pixel against the spread around it, and as a ratio to the light there."""
    light, log = grey.astype(np.float32), cv2.LUT(grey, _LOG)
    detail = light - cv2.blur(light, _SURROUND)
    spread = cv2.blur(np.abs(detail), _SURROUND) + _NOISE_FLOOR
    return np.stack([0.6 * detail / spread, 2 * (log - cv2.blur(log, _SURROUND))])
