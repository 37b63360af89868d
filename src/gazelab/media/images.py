"""Image files as a viewer would show them, alone or as a folder in natural order."""

import warnings
from collections.abc import Generator
from pathlib import Path

import numpy as np
import PIL.Image
from PIL import ImageOps

from gazelab.core.arrays import Image
from gazelab.core.errors import GazelabWarning, InputError
from gazelab.core.file_names import IMAGE_SUFFIXES, natural_order
from gazelab.media.frames import MAX_FRAME_PIXELS, Frame, FrameSource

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


def read_stimulus(path: str | Path) -> Image:
    """The upright RGB image, with grey behind whatever is transparent."""
    try:
        upright = read_still(path, "RGBA")
    except UNREADABLE as error:
        raise InputError(f"Cannot read the image {path}: {error}. Save it again as PNG.") from error
    if upright.getchannel("A").getextrema() != (255, 255):
        upright = PIL.Image.alpha_composite(PIL.Image.new("RGBA", upright.size, "gray"), upright)
    return np.asarray(upright.convert("RGB"))


class ImageFolder(FrameSource):
    """Independent stills or, given `fps`, the frames of a film.

    Args:
        path: The folder, which is read in natural order. One image is a folder of one.
        fps: Frames a second.
    """

    def __init__(self, path: str | Path, fps: float | None = None) -> None:
        path = Path(path)
        try:
            found = list(path.iterdir()) if path.is_dir() else [path]
        except OSError as error:
            raise InputError(f"Cannot read {path}: {error.strerror}. Check the folder.") from error
        # Hidden files include the "._" twins that macOS leaves on shared drives.
        images = [f for f in found if f.suffix.lower() in IMAGE_SUFFIXES and f.name[0] != "."]
        if not images:
            raise InputError(
                f"{path} holds no images ({', '.join(IMAGE_SUFFIXES)}). "
                "Give the folder that directly holds them, or a video file."
            )
        self.files = sorted(images, key=lambda file: (natural_order(file.stem), file.name))
        self.name = str(path)
        self.count = len(self.files)
        self.metadata = {"kind": "images", "name": path.resolve().name, "fps": fps}
        self._fps = fps

    def __iter__(self) -> Generator[Frame]:
        failures = []
        for index, file in enumerate(self.files):
            image = None
            try:
                image = np.asarray(read_still(file, "RGB"))
            except UNREADABLE as error:
                failures.append(f"{file.name} ({error})")
            yield Frame(index, self._fps and index / self._fps, image, file.name)
        if failures:
            message = (
                f"{self.name}: {len(failures)} of {self.count} images cannot be read, "
                f"the first being {failures[0]}. Replace them with whole copies."
            )
            if len(failures) == self.count:
                raise InputError(message)
            warnings.warn(message, GazelabWarning, stacklevel=2)
