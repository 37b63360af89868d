"""Tracking a whole video, folder or live camera into a recording."""

import warnings
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Any

import polars as pl

from gazelab.camera.blinks import blinking
from gazelab.camera.footage import Progress
from gazelab.camera.observation import brightness, why_no_face
from gazelab.camera.overlay import draw_overlay
from gazelab.camera.tracker import Sample, Tracker
from gazelab.core.errors import CalibrationError, GazelabWarning, InputError
from gazelab.core.recording import EyeState, Recording
from gazelab.media import Frame, FrameSource, open_frames, read_ahead, write_video

_GAZE = ("x", "y", "off_screen", "camera_x_cm", "camera_y_cm")
_SCHEMA = {
    "frame": pl.Int64,
    "time": pl.Float64,
    **dict.fromkeys(Sample._fields, pl.Float64),
    "state": pl.String,
    "off_screen": pl.Boolean,
    "file": pl.String,
}
_CHUNK_ROWS = 2000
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
    overlay: str | Path | None = None,
    progress: Progress | None = None,
) -> Recording:
    """A row for each frame. `overlay` names an MP4 file that shows the tracking, face included.

    Seeing the frames that follow, it finds blinks that `Tracker.process` cannot tell from a look
    down. A live camera runs until Ctrl-C, or until it fails, and then returns what it has.
    """
    source = open_frames(frames, fps)
    tracker.reset()
    rows = _Rows()
    misfits: list[str] = []
    interrupted = False
    with ExitStack() as stack:
        add_frame = (
            stack.enter_context(write_video(overlay, lambda: interrupted)) if overlay else None
        )
        try:
            for frame in stack.enter_context(closing(read_ahead(source))):
                sample = _process(tracker, source, frame, misfits, is_first=not rows.any_face)
                rows.add(frame, sample)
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
        if not rows.any_face and not interrupted:
            raise InputError(why_no_face(source.name, rows.brightest))
    if misfits:
        message = f"{len(misfits)} frames are left as not seen. The first is {misfits[0]}"
        warnings.warn(message, GazelabWarning, stacklevel=2)
    if tracker.stranger_until >= 0:
        warnings.warn(
            f"{source.name}: the face up to {tracker.stranger_until:.2f} s was not the "
            "participant's, so those frames are left as not seen.",
            GazelabWarning,
            stacklevel=2,
        )
    metadata = {"source": source.metadata, "complete": not interrupted, **tracker.provenance}
    samples = _with_blinks(_unseen_until(rows.table(), tracker.stranger_until), tracker.open_gap)
    recording = Recording(samples, screen=tracker.screen, metadata=metadata)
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


class _Rows:
    """Rows packed into tables as they come: Python objects would take five times the memory."""

    def __init__(self) -> None:
        self._chunks: list[pl.DataFrame] = []
        self._open: list[tuple[Any, ...]] = []
        self.any_face = False
        self.brightest = 0.0

    def __bool__(self) -> bool:
        return bool(self._chunks or self._open)

    def add(self, frame: Frame, sample: Sample) -> None:
        self._open.append((frame.index, frame.time, *sample, frame.file))
        self.any_face |= sample.state != EyeState.NOT_SEEN
        if not self.any_face and frame.image is not None:
            self.brightest = max(self.brightest, brightness(frame.image))
        if len(self._open) == _CHUNK_ROWS:
            self._chunks, self._open = [*self._chunks, self._packed()], []

    def table(self) -> pl.DataFrame:
        table = pl.concat([*self._chunks, self._packed()])
        return table if table["file"].is_not_null().any() else table.drop("file")

    def _packed(self) -> pl.DataFrame:
        return pl.DataFrame(self._open, schema=_SCHEMA, orient="row")


def _unseen_until(samples: pl.DataFrame, time: float) -> pl.DataFrame:
    early = pl.col("time") <= time
    return samples.with_columns(
        pl.when(early).then(pl.lit(value, samples[name].dtype)).otherwise(name).alias(name)
        for name, value in Sample()._asdict().items()
    )


def _with_blinks(samples: pl.DataFrame, open_gap: float) -> pl.DataFrame:
    times = None if samples["time"].has_nulls() else samples["time"].to_numpy()
    closed = pl.Series(blinking(times, samples["lid_gap"].to_numpy(), open_gap))
    return samples.with_columns(
        *(pl.when(~closed).then(name).alias(name) for name in _GAZE),
        confidence=pl.when(closed).then(0.0).otherwise("confidence"),
        state=pl.when(closed).then(pl.lit(EyeState.CLOSED.value)).otherwise("state"),
    )
