"""One way in for every record of the eyes: a tracker's file, an eye video or a face video."""

import itertools
import warnings
from collections.abc import Callable
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl

from gazelab import formats
from gazelab.core.errors import GazelabWarning, InputError
from gazelab.core.recording import EyeState, Recording
from gazelab.core.screen import Screen
from gazelab.media import FrameSource, ImageFolder, open_frames
from gazelab.media.folder import IMAGE_SUFFIXES

VIDEO_SUFFIXES = (
    *(".mp4", ".m4v", ".mov", ".avi", ".mkv", ".webm", ".mpg", ".mpeg", ".wmv"),
    *(".mjpeg", ".mjpg", ".h264", ".ts", ".mts", ".flv", ".ogv", ".3gp"),
)
VIEWS = ("eye", "face")

_ANY_SCREEN = Screen(1920, 1080, 34.4, 19.4)  # The lids do not depend on it, and gaze is dropped.
_PROBE_FRAMES, _PROBE_EVERY = 150, 15
_EYE_CAMERA_PIXELS = 400 * 400
_GREY_WITHIN = 8  # levels between the colour planes


def read_eyes(
    path: str | Path,
    read: Callable[[Path], Recording] = formats.read,
    *,
    view: str | None = None,
    fps: float | None = None,
    region: tuple[int, int, int, int] | None = None,
    progress: Callable[[int, int | None], None] | None = None,
) -> Recording:
    """Track a video or a folder of images, or `read` any other file.

    `view` says whether the frames show one "eye", in infrared, or a "face". By default they are
    searched for a face, unless they are small and grey, as an eye camera's are.
    """
    path = Path(path)
    if view is not None and (view := view.lower()) not in VIEWS:
        raise InputError(f"The view is '{view}'. Give eye or face.")
    if not (view or fps or _holds_frames(path)):
        if region:
            raise InputError(f"{path} is no eye video. Leave --region out.")
        return read(path)
    source = open_frames(path, fps)
    if isinstance(source, ImageFolder) and fps is None:
        raise InputError(f"{path}: images have no clock. Give their frame rate with --fps.")
    if view == "face" or (view is None and region is None and _shows_a_face(source)):
        from gazelab.camera import Tracker, track

        if region:
            raise InputError("--region is for a video of one eye. Leave it out for a face.")
        tracked = track(source, Tracker(screen=_ANY_SCREEN), progress=progress)
        lids = tracked.samples.select("frame", "time", "openness", "lid_gap", "state")
        return replace(tracked, samples=lids.with_columns(x=None, y=None), screen=None)
    from gazelab.wearable import track_pupil

    recording = track_pupil(source, region=region, progress=progress)
    if not recording.metadata["complete"]:
        raise KeyboardInterrupt
    return recording


def _holds_frames(path: Path) -> bool:
    if not path.is_dir():
        return path.suffix.lower() in (*VIDEO_SUFFIXES, *IMAGE_SUFFIXES)
    # A tracker's folder may hold a picture or two among its tables.
    images = pl.Series([file.suffix.lower() in IMAGE_SUFFIXES for file in path.glob("*")])
    return images.sum() > 0.9 * len(images)


def _shows_a_face(source: FrameSource) -> bool:
    with closing(iter(source)) as frames, warnings.catch_warnings():
        warnings.simplefilter("ignore", GazelabWarning)  # The full reading gives them again.
        some = itertools.islice(frames, 0, _PROBE_FRAMES, _PROBE_EVERY)
        images = [frame.image for frame in some if frame.image is not None]
    is_grey = all(np.ptp(image[::8, ::8], axis=2).mean() < _GREY_WITHIN for image in images)
    if is_grey and all(image.size <= 3 * _EYE_CAMERA_PIXELS for image in images):
        return False
    from gazelab.camera import Tracker
    from gazelab.wearable import PupilDetector

    tracker, detector = Tracker(screen=_ANY_SCREEN), PupilDetector()
    faces = sum(tracker.process(image).state != EyeState.NOT_SEEN for image in images)
    if 2 * faces >= len(images):
        return True
    if 2 * sum(detector.detect(image).confidence > 0.9 for image in images) >= len(images):
        return False
    raise InputError(
        f"{source.name} starts with neither a face nor the close picture of an open eye. "
        "Say which it shows, with --view face or --view eye."
    )
