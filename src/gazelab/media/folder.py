"""A folder of images in natural order."""

import warnings
from collections.abc import Generator
from pathlib import Path

import numpy as np

from gazelab.core.errors import GazelabWarning, InputError
from gazelab.core.file_names import IMAGE_SUFFIXES, natural_order
from gazelab.media.frames import Frame, FrameSource
from gazelab.media.still import UNREADABLE, read_still


class ImageFolder(FrameSource):
    """Independent stills or, given `fps`, the frames of a film. One image is a folder of one."""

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
