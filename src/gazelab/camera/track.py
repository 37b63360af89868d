"""Tracking a whole video, folder or live camera into a recording, and an overlay video."""

import warnings
from contextlib import ExitStack, closing
from pathlib import Path
from typing import cast

import cv2
import numpy as np

from gazelab.camera.face import brightness, why_no_face
from gazelab.camera.samples import SampleTable
from gazelab.camera.tracker import Sample, Tracker
from gazelab.core.arrays import Floats, Image
from gazelab.core.errors import CalibrationError, GazelabWarning, InputError
from gazelab.core.outputs import Destination, Outputs
from gazelab.core.outputs.kinds import TRACKING_VIDEO
from gazelab.core.progress import Progress
from gazelab.core.recording import EyeState, Recording
from gazelab.core.recording.metadata import Metadata
from gazelab.media import Frame, FrameSource, open_frames, read_ahead, write_video

_DOUBTED_SHARE = 0.05  # of the frames: fewer are a turn of the head
_STILL_S = 0.5  # how long an overlay video shows each still


class TrackingInterrupted(KeyboardInterrupt):
    """Ctrl-C stopped the tracking of a file. `recording` holds what was done."""

    def __init__(self, recording: Recording) -> None:
        super().__init__()
        self.recording = recording


def track(
    frames: str | Path | FrameSource,
    tracker: Tracker,
    *,
    fps: float | None = None,
    overlay: Destination | None = None,
    overwrite: bool = False,
    progress: Progress | None = None,
) -> Recording:
    """Track a video, a folder of images or a live camera into a `Recording`.

    Seeing the frames that follow, it finds blinks that `Tracker.process` cannot tell from a look
    down. A live camera runs until Ctrl-C, or until it fails, and then returns what it has.

    Args:
        frames: A video, a folder of images or a `FrameSource`.
        tracker: With its calibration or screen.
        fps: The rate of a folder of images, which are stills without it.
        overlay: An MP4 file to write, which shows the tracking, face included.
        overwrite: Whether `overlay` may replace a file that is no such video.
        progress: Called after each frame.

    Returns:
        A row for each frame: `frame`, `time`, the fields of `Sample` and, for a folder, `file`.
    """
    source = open_frames(frames, fps)
    video = Outputs(*source.videos, overwrite=overwrite).optional(overlay, TRACKING_VIDEO)
    tracker.reset()
    rows = SampleTable()
    any_face, brightest = False, 0.0
    misfits: list[str] = []
    interrupted, n_doubted = False, 0
    with ExitStack() as stack:
        add_frame = (
            stack.enter_context(
                write_video(video, lambda: interrupted, provenance=tracker.provenance)
            )
            if video
            else None
        )
        try:
            for frame in stack.enter_context(closing(read_ahead(source))):
                sample = _process(tracker, source, frame, misfits, is_first=not any_face)
                rows.add(frame.index, frame.time, sample, frame.file)
                n_doubted += tracker.doubts_face
                any_face |= sample.state != EyeState.NOT_SEEN
                if not any_face and frame.image is not None:
                    brightest = max(brightest, brightness(frame.image))
                if add_frame and frame.image is not None:
                    time = frame.index * _STILL_S if frame.time is None else frame.time
                    add_frame(draw_overlay(frame.image, sample, tracker), time)
                if progress:
                    progress(frame.index + 1, source.count)
        except KeyboardInterrupt:
            if not rows:
                raise
            interrupted = not source.live
        except InputError as error:
            if not (source.live and rows):
                raise
            warnings.warn(str(error), GazelabWarning, stacklevel=2)
        if not any_face and not interrupted:
            raise InputError(why_no_face(source.name, brightest))
    if misfits:
        message = f"{len(misfits)} frames are left as not seen. The first is {misfits[0]}"
        warnings.warn(message, GazelabWarning, stacklevel=2)
    if n_doubted > _DOUBTED_SHARE * (frame.index + 1):
        warnings.warn(
            f"{source.name}: in {n_doubted} frames the face is unlike the one that calibrated. It "
            "is someone else's, or the light, the glasses or the pose changed much. Those frames "
            "have a large error or, if the face took the participant's place, no gaze.",
            GazelabWarning,
            stacklevel=2,
        )
    if tracker.stranger_until >= 0:
        warnings.warn(
            f"{source.name}: the face up to {tracker.stranger_until:.2f} s was not the "
            "participant's, so those frames are left as not seen.",
            GazelabWarning,
            stacklevel=2,
        )
    metadata = {"source": source.metadata, "complete": not interrupted, **tracker.provenance}
    samples = rows.finished(tracker.open_gap, tracker.stranger_until)
    recording = Recording(samples, screen=tracker.screen, metadata=cast(Metadata, metadata))
    if interrupted:
        raise TrackingInterrupted(recording)
    return recording


def _process(
    tracker: Tracker, source: FrameSource, frame: Frame, misfits: list[str], *, is_first: bool
) -> Sample:
    """A frame that does not fit the calibration is an error only while nothing would be lost."""
    try:
        return Sample() if frame.image is None else tracker.process(frame.image, frame.time)
    except CalibrationError as error:
        message = f"{source.name}, {frame.file or f'frame {frame.index}'}: {error}"
        if is_first:
            raise CalibrationError(message) from None
        misfits.append(message)
        return Sample()


_LONG_SIDE = 960
_LIDS = [*range(9), *range(15, 8, -1)]
_WHITE, _GREEN, _ORANGE, _DARK = (255, 255, 255), (70, 230, 140), (255, 150, 40), (25, 32, 42)
_SUBPIXEL_BITS = 4


def draw_overlay(image: Image, sample: Sample, tracker: Tracker) -> Image:
    """The frame that the tracker last processed, with landmarks, state and a map of the screen."""
    upright = tracker.camera.upright(image)
    scale = _LONG_SIDE / max(upright.shape[:2])
    canvas = np.asarray(cv2.resize(upright, None, fx=scale, fy=scale), dtype=np.uint8)
    if tracker.seen is not None:
        face = tracker.seen.face
        for outline, iris in zip(face.eyes[:, _LIDS] * scale, face.irises * scale, strict=True):
            lids = np.round(outline * 2**_SUBPIXEL_BITS).astype(np.int32)
            cv2.polylines(canvas, [lids], True, _GREEN, 1, cv2.LINE_AA, _SUBPIXEL_BITS)
            if sample.x is not None:
                _circle(canvas, iris[0], float(np.linalg.norm(iris[1] - iris[0])), _ORANGE, 1)

    margin, zoom = 12, _LONG_SIDE / 5 / tracker.screen.size_px.max()
    right, bottom = (margin + round(side * zoom) for side in tracker.screen.size_px.tolist())
    cv2.rectangle(canvas, (margin, margin), (right, bottom + 26), _DARK, cv2.FILLED)
    cv2.rectangle(canvas, (margin, margin), (right, bottom), _WHITE, 1)
    if sample.x is not None and sample.y is not None:
        point = tracker.screen.truncate((sample.x, sample.y)) * zoom + margin
        _circle(canvas, point, 6, _ORANGE, 2 if sample.off_screen else cv2.FILLED)
    label = "off screen" if sample.off_screen else sample.state.replace("_", " ")
    font = cv2.FONT_HERSHEY_SIMPLEX
    cv2.putText(canvas, label, (margin + 6, bottom + 19), font, 0.55, _WHITE, 1, cv2.LINE_AA)
    return canvas


def _circle(
    canvas: Image, centre: Floats, radius: float, colour: tuple[int, int, int], thickness: int
) -> None:
    x, y, size = (round(float(value) * 2**_SUBPIXEL_BITS) for value in (*centre, radius))
    cv2.circle(canvas, (x, y), size, colour, thickness, cv2.LINE_AA, _SUBPIXEL_BITS)
