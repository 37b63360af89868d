"""Which source of frames a path is."""

from pathlib import Path

from gazelab import media
from gazelab.core.errors import InputError
from gazelab.core.file_names import IMAGE_SUFFIXES
from gazelab.media.frames import FrameSource
from gazelab.media.images import ImageFolder


def open_frames(source: str | Path | FrameSource, fps: float | None = None) -> FrameSource:
    """Open a video, an image or a folder of images.

    Args:
        source: The path. A source that is already open is returned as it is.
        fps: Frames a second, which give images or a bare video stream a clock.
    """
    if isinstance(source, FrameSource):
        return source
    path = Path(source)
    if not path.exists():
        raise InputError(f"{path} does not exist. Give a video or a folder of images.")
    if fps is not None and not 0 < fps < float("inf"):
        raise InputError(f"The frame rate is {fps}. Give a positive number of frames a second.")
    fps = fps and float(fps)
    if path.is_dir() or path.suffix.lower() in IMAGE_SUFFIXES:
        return ImageFolder(path, fps)
    return media.Video(path, fps)
