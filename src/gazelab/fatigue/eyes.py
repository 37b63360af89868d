"""One way in for every record of the eyes: a tracker's file, an eye video or a face video."""

import itertools
import warnings
from collections.abc import Callable
from contextlib import closing
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from gazelab import formats
from gazelab.core.errors import GazelabWarning, InputError
from gazelab.core.file_names import IMAGE_SUFFIXES, is_footage
from gazelab.core.progress import Progress
from gazelab.core.recording import EyeState, Recording
from gazelab.core.screen import Screen

if TYPE_CHECKING:
    from gazelab.media import FrameSource

VIEWS = ("eye", "face")

_ANY_SCREEN = Screen(1920, 1080, 34.4, 19.4)  # The lids do not depend on it, and gaze is dropped.
_PROBE_FRAMES, _PROBE_EVERY = 300, 20
_WIDER_THAN_IN_A_FACE = 0.07  # a pupil, as a share of the frame's width
_GREY_WITHIN = 8  # levels between the colour planes


def read_eyes(
    path: str | Path,
    read: Callable[[Path], Recording] = formats.read,
    *,
    view: str | None = None,
    fps: float | None = None,
    region: tuple[int, int, int, int] | None = None,
    progress: Progress | None = None,
) -> Recording:
    """Track a video or a folder of images, or read any other file.

    Args:
        path: A tracker's file or folder, a video, or a folder of images.
        read: Opens a tracker's file.
        view: Whether the frames show one "eye", in infrared, or a "face". By default the first
            frames decide.
        fps: The frame rate of a folder of images.
        region: The part of an eye video to search, as in `wearable.track_pupil`.
        progress: Called with the frames done and their total.
    """
    path = Path(path)
    if view is not None and (view := view.lower()) not in VIEWS:
        raise InputError(f"The view is '{view}'. Give eye or face.")
    if not (view or fps or holds_frames(path)):
        if region:
            raise InputError(f"{path} is no eye video. Leave `region` out.")
        return read(path)
    # A tracker's file needs no video library.
    from gazelab.media import ImageFolder, open_frames
    from gazelab.wearable import track_pupil

    source = open_frames(path, fps)
    if isinstance(source, ImageFolder) and fps is None:
        raise InputError(f"{path}: images have no clock. Give their frame rate with `fps`.")
    if view == "face" or (view is None and region is None and _shows_a_face(source)):
        from gazelab.camera import Tracker, track

        if region:
            raise InputError("`region` is for a video of one eye. Leave it out for a face.")
        tracked = track(source, Tracker(screen=_ANY_SCREEN), progress=progress)
        lids = tracked.samples.select("frame", "time", "openness", "lid_gap", "state")
        return replace(tracked, samples=lids.with_columns(x=None, y=None), screen=None)
    recording = track_pupil(source, region=region, progress=progress)
    if not recording.metadata["complete"]:
        raise KeyboardInterrupt
    return recording


def read_eye_pair(
    path: str | Path,
    other: str | Path,
    read: Callable[[Path], Recording] = formats.read,
    *,
    view: str | None = None,
    fps: float | None = None,
    region: tuple[int, int, int, int] | None = None,
    progress: Progress | None = None,
) -> tuple[Recording, Recording]:
    """`read_eyes` for two records of one sitting, with each argument going where it fits.

    Of a video and a tracker's file, the file gets `read` and the video the rest. Of two of a kind,
    the first gets them all. One path given twice is read once.
    """
    path, other = Path(path), Path(other)
    with_options = partial(read_eyes, view=view, fps=fps, region=region, progress=progress)
    if holds_frames(other) and not holds_frames(path):
        return read(path), with_options(other)
    if holds_frames(path) and not holds_frames(other):
        second = read(other)  # First, since its errors come at once and tracking takes long.
        return with_options(path), second
    first = with_options(path, read)
    if other == path:
        return first, first
    return first, read_eyes(other, fps=fps if other.is_dir() else None, progress=progress)


def holds_frames(path: Path) -> bool:
    if not path.is_dir():
        return is_footage(path)
    # A tracker's folder may hold a picture or two among its tables.
    images = pl.Series([file.suffix.lower() in IMAGE_SUFFIXES for file in path.glob("*")])
    return images.sum() > 0.9 * len(images)


def _shows_a_face(source: "FrameSource") -> bool:
    from gazelab.wearable import PupilDetector

    with closing(iter(source)) as frames, warnings.catch_warnings():
        warnings.simplefilter("ignore", GazelabWarning)  # The full reading gives them again.
        some = itertools.islice(frames, 0, _PROBE_FRAMES, _PROBE_EVERY)
        images = [frame.image for frame in some if frame.image is not None]
    detector = PupilDetector()
    pupils = [(detector.detect(image), image) for image in images]
    sizes = [(p.major or 0) / image.shape[1] for p, image in pupils if p.confidence > 0.9]
    shows_a_pupil = 4 * len(sizes) >= max(len(images), 1)
    # This spares an eye camera's user the download of the face models.
    is_grey = all(np.ptp(image[::8, ::8], axis=2).mean() < _GREY_WITHIN for image in images)
    if is_grey and shows_a_pupil and np.median(sizes) > _WIDER_THAN_IN_A_FACE:
        return False
    from gazelab.camera import Tracker

    tracker = Tracker(screen=_ANY_SCREEN)
    faces = sum(tracker.process(image).state != EyeState.NOT_SEEN for image in images)
    if 2 * faces >= max(len(images), 1):
        return True
    if shows_a_pupil and 2 * faces < len(sizes):
        return False
    raise InputError(
        f"{source.name} starts with no clear face, and no close picture of an open eye. "
        "Say which it shows, with `view='face'` or `view='eye'`."
    )
