"""One image file, as a viewer would show it."""

from pathlib import Path

import numpy as np
import PIL.Image
from PIL import ImageOps

from gazelab.media.frames import MAX_FRAME_PIXELS

UNREADABLE = (OSError, ValueError, SyntaxError, PIL.Image.DecompressionBombError)
"""What `read_still` raises for a file that it cannot use."""


def read_still(path: str | Path, mode: str) -> PIL.Image.Image:
    """The upright image in a Pillow mode, such as RGB."""
    with PIL.Image.open(path) as image:
        if image.width * image.height > MAX_FRAME_PIXELS:
            raise ValueError(f"over the limit of {MAX_FRAME_PIXELS // 10**6} megapixels")
        ImageOps.exif_transpose(image, in_place=True)
        if image.mode.startswith("I"):  # Pillow would clip 16-bit grey, not scale it.
            return PIL.Image.fromarray((np.asarray(image) >> 8).astype(np.uint8)).convert(mode)
        return image.convert(mode)
