"""The pupil in every frame of an eye video or a folder of images."""

import itertools
import warnings
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Any, NamedTuple, cast

import cv2
import numpy as np
import polars as pl

from gazelab.core.arrays import Image
from gazelab.core.errors import GazelabWarning, InputError
from gazelab.core.outputs import Destination, Outputs
from gazelab.core.outputs.kinds import PUPIL_VIDEO
from gazelab.core.progress import Progress
from gazelab.core.recording import Recording
from gazelab.core.recording.metadata import Metadata
from gazelab.media import FrameSource, open_frames, read_ahead, write_video
from gazelab.wearable.pupil import Pupil, PupilDetector

_SCHEMA = {
    "frame": pl.Int64,
    "time": pl.Float64,
    **dict.fromkeys(Pupil._fields, pl.Float64),
    "visible": pl.Boolean,
    "state": pl.String,
    "file": pl.String,
}
_CHUNK_ROWS = 2000
_STILL_S = 0.5  # how long an overlay video shows each still
_FRAMES_TO_SEE_TWO_EYES = 300
_MARK = (255, 140, 20)


class Region(NamedTuple):
    """The part of each frame that shows the eye, in pixels."""

    left: int
    top: int
    width: int
    height: int

    def __str__(self) -> str:
        return ",".join(map(str, self))


def track_pupil(
    frames: str | Path | FrameSource,
    *,
    fps: float | None = None,
    region: tuple[int, int, int, int] | None = None,
    overlay: Destination | None = None,
    overwrite: bool = False,
    progress: Progress | None = None,
) -> Recording:
    """Find the pupil in each frame of an infrared eye camera.

    Args:
        frames: A video, a folder of images, or a `FrameSource`.
        fps: The frame rate of a folder of images.
        region: The part with the eye: left, top, width, height in pixels. Of two eyes side by
            side, the default is the one in the left half.
        overlay: An MP4 file in which to show the ellipses.
        overwrite: Let `overlay` replace a file that is not gazelab's own.
        progress: Called with the frames done and their total.

    Returns:
        A sample for each frame: `frame`, `time` (s), the fields of `Pupil` and, for images, `file`.
        `x` and `y` are pixels of the whole frame. After Ctrl-C the rows so far are returned, and
        `metadata["complete"]` is false.
    """
    source, detector = open_frames(frames, fps), PupilDetector()
    video = Outputs(*source.videos, overwrite=overwrite).optional(overlay, PUPIL_VIDEO)
    part = Region(*region) if region else _one_of_two_eyes(source)
    chunks: list[pl.DataFrame] = []
    rows: list[tuple[Any, ...]] = []
    size, interrupted = None, False
    with ExitStack() as stack:
        add = (
            stack.enter_context(
                write_video(video, lambda: interrupted, provenance=detector.provenance)
            )
            if video
            else None
        )
        try:
            for frame in stack.enter_context(closing(read_ahead(source))):
                pupil = Pupil()
                if frame.image is not None:
                    size = size or frame.image.shape[1::-1]
                    pupil = _detect(detector, frame.image, frame.time, part, source.name)
                    if add:
                        time = frame.index * _STILL_S if frame.time is None else frame.time
                        add(_drawn(frame.image, pupil), time)
                rows.append((frame.index, frame.time, *pupil, frame.file))
                if len(rows) == _CHUNK_ROWS:
                    chunks, rows = [*chunks, pl.DataFrame(rows, _SCHEMA, orient="row")], []
                if progress:
                    progress(frame.index + 1, source.count)
        except KeyboardInterrupt:
            if not (rows or chunks):
                raise
            interrupted = not source.live
    samples = pl.concat([*chunks, pl.DataFrame(rows, _SCHEMA, orient="row")])
    if not samples["visible"].any():
        warnings.warn(
            f"{source.name}: no pupil is visible in any frame. This needs a close picture of one "
            "eye in infrared light, with a dark pupil. For a face, use gazelab track.",
            GazelabWarning,
            stacklevel=2,
        )
    record = detector.provenance
    record["parameters"]["region"] = part and list(part)
    metadata = {"source": source.metadata, "complete": not interrupted, **record}
    metadata |= {"eye_frame_size": size and list(size)}
    return Recording(
        samples if samples["file"].count() else samples.drop("file"),
        metadata=cast(Metadata, metadata),
    )


def _detect(
    detector: PupilDetector, image: Image, time: float | None, part: Region | None, name: str
) -> Pupil:
    if part is None:
        return detector.detect(image, time)
    height, width = image.shape[:2]
    if not (
        0 <= part.left < part.left + part.width <= width
        and 0 <= part.top < part.top + part.height <= height
    ):
        raise InputError(
            f"{name}: the region {part} does not lie in a frame of {width} x {height}. "
            "Give left, top, width and height in pixels."
        )
    cut = image[part.top : part.top + part.height, part.left : part.left + part.width]
    pupil = detector.detect(cut, time)
    if pupil.x is None or pupil.y is None:
        return pupil
    return pupil._replace(x=pupil.x + part.left, y=pupil.y + part.top)


def _one_of_two_eyes(source: FrameSource) -> Region | None:
    """Some glasses put both eyes in one frame, and a trace must not jump between them."""
    if source.live:
        return None
    detector = PupilDetector()
    with closing(iter(source)) as frames, warnings.catch_warnings():
        warnings.simplefilter("ignore", GazelabWarning)  # The full reading gives them again.
        for frame in itertools.islice(frames, _FRAMES_TO_SEE_TWO_EYES):
            if frame.image is None:
                continue
            height, half = frame.image.shape[0], frame.image.shape[1] // 2
            if half < height:
                return None
            halves = [Region(left, 0, half, height) for left in (0, half)]
            found = (_detect(detector, frame.image, None, part, source.name) for part in halves)
            if all(pupil.confidence > 0.9 for pupil in found):
                break
        else:
            return None
    warnings.warn(
        f"{source.name} shows two eyes. The one in the left half is tracked; "
        f"for the other, give `region={list(halves[1])}`.",
        GazelabWarning,
        stacklevel=3,
    )
    return halves[0]


def _drawn(image: Image, pupil: Pupil) -> Image:
    picture = np.array(image)
    if pupil.visible:
        x, y, major, minor, angle = np.array(pupil[:5], dtype=float).tolist()
        width = max(len(image) // 300, 1)
        cv2.ellipse(picture, ((x, y), (major, minor), angle), _MARK, width, cv2.LINE_AA)
    return picture
