"""The eye cameras and the scene camera of one recording, aligned by their stamps."""

import math
import warnings
from collections.abc import Generator, Sequence
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from gazelab.core.arrays import Floats
from gazelab.core.errors import GazelabWarning, InputError
from gazelab.core.progress import Progress
from gazelab.core.recording import EyeState, Recording
from gazelab.formats.glasses_videos import eye_of, eye_videos, scene_videos, stamps_beside
from gazelab.formats.pupil_labs.core import PUPILS_FILE, read_device_pupils
from gazelab.formats.stamps import TICKS_PER_SECOND
from gazelab.media import Frame, FrameSource
from gazelab.wearable.pupil_tracking import track_pupil
from gazelab.wearable.stamped_video import Part, StampedVideo

Sources = str | Path | Sequence[str | Path]
Box = tuple[int, int, int, int]

MIN_OUTLINE = 0.5
_UNEQUAL_LENGTHS_S = 1.0
_AROUND_A_MARK_S = 0.1


@dataclass(frozen=True, eq=False)
class Cameras:
    """Time 0 is the scene's first frame. `clock` is as in a recording's metadata."""

    folder: Path
    scene: StampedVideo
    eyes: dict[str, StampedVideo]
    clock: dict[str, Any]
    is_stamped: bool

    @property
    def files(self) -> list[Path]:
        return [file for video in (self.scene, *self.eyes.values()) for file in video.files]

    def from_device_clock(self, table: pl.DataFrame) -> pl.DataFrame:
        if not self.is_stamped:
            raise InputError(
                f"{self.scene.name} has no stamps beside it, so it cannot be matched to what the "
                f"device recorded. Put {self.scene.files[0].stem}_timestamps.npy beside it."
            )
        origin = self.clock["origin"] / TICKS_PER_SECOND[self.clock["unit"]]
        return table.with_columns(pl.col("time") - origin)

    def device_pupils(self) -> dict[str, Recording]:
        """The pupils that Pupil Capture found while it recorded."""
        if not (found := read_device_pupils(self.folder)):
            raise InputError(
                f"{self.folder} has no pupils from the device ({PUPILS_FILE}). "
                "To find them in the eye videos, give `pupils='video'`."
            )
        return {eye: Recording(self.from_device_clock(table)) for eye, table in found.items()}

    def video_pupils(
        self,
        eyes: Sequence[str] | None = None,
        *,
        region: Box | None = None,
        around: Floats | None = None,
        progress: Progress | None = None,
    ) -> dict[str, Recording]:
        """The pupil in each frame, or in those `around` some times. A guessed centre is null."""
        if not self.eyes:
            raise InputError(
                f"{self.folder} holds no eye video (such as eye0.mp4 or 'eye video.mp4'). Give the "
                "eye video itself, with `scene`; or `pupils='device'` for Pupil Core's own pupils."
            )
        found = {}
        for eye in [name for name in self.eyes if eyes is None or name in eyes]:
            frames = self.eyes[eye] if around is None else _Around(self.eyes[eye], around)
            tracked = track_pupil(frames, region=region, progress=progress)
            if not tracked.metadata["complete"]:
                raise KeyboardInterrupt
            is_sure = pl.col("outline") >= MIN_OUTLINE
            samples = tracked.samples.select(
                "time",
                *(pl.when(is_sure).then(pl.col(name)) for name in ("x", "y", "major")),
                closed=pl.col("state") == EyeState.CLOSED.value,
            )
            found[eye] = Recording(samples, metadata=tracked.metadata)
        return found


class _Around(FrameSource):
    """Only the frames near some times. The rest of a long video is not even decoded."""

    def __init__(self, video: StampedVideo, times: Floats) -> None:
        self._video, self.name, self.metadata = video, video.name, video.metadata
        ordered = np.sort(times)
        first = np.searchsorted(ordered, video.times - _AROUND_A_MARK_S)
        self._wanted = np.searchsorted(ordered, video.times + _AROUND_A_MARK_S) > first
        if not self._wanted.any():
            raise InputError(
                f"The marks lie from {ordered[0]:.2f} to {ordered[-1]:.2f} s, and {video.name} "
                f"runs from {video.describe_spans()}. Check that they belong to this recording."
            )
        self.count = int(np.flatnonzero(self._wanted)[-1]) + 1

    def __iter__(self) -> Generator[Frame]:
        with closing(iter(self._video)) as frames:
            for frame in frames:
                if self._wanted[frame.index]:
                    yield frame
                if frame.index + 1 >= (self.count or 0):
                    return


def as_paths(source: Sources) -> list[Path]:
    paths = [Path(source)] if isinstance(source, str | Path) else [Path(path) for path in source]
    if missing := [path for path in paths if not path.exists()]:
        raise InputError(f"{missing[0]} does not exist. Check the name.")
    if not 1 <= len(paths) <= 2 or (len(paths) == 2 and any(path.is_dir() for path in paths)):
        raise InputError(
            "Give one recording's folder, or its eye videos: the left, then the right."
        )
    return paths


def open_cameras(
    source: Sources, scene: str | Path | None = None, *, eye_start: float | None = None
) -> Cameras:
    """`source` is a recording's folder, or one eye video, or the left and the right.

    Videos with the device's stamps beside them are aligned by those. Others are taken to start
    together, unless `eye_start` gives the second of the scene video at which the eye videos start.
    """
    paths = as_paths(source)
    folder = paths[0] if paths[0].is_dir() else paths[0].parent
    eyes = eye_videos(folder) if paths[0].is_dir() else _named(paths)
    place = Path(scene or folder)
    if not (scenes := scene_videos(place) if place.is_dir() else as_paths(place)):
        raise InputError(f"No scene video is found in {place}. Name it with `scene`.")
    if eye_start is not None and not math.isfinite(eye_start):
        raise InputError(f"`eye_start` is {eye_start}. Give a time in seconds.")
    first = stamps_beside(scenes[0])
    clock: dict[str, Any] = {"origin": 0, "unit": "s"}
    if first and len(first.values):
        clock = {"origin": first.values[0].item(), "unit": first.unit}
    scene_video = _placed(scenes, clock if first else None, 0.0)
    videos = {}
    for eye, parts in eyes.items():
        if eye_start is None and (first is None) != (stamps_beside(parts[0]) is None):
            raise InputError(
                f"Only one of {scenes[0]} and {parts[0]} has the device's stamps beside it. Add "
                "the other's, or give the second of the scene video at which the eye video starts "
                "with `eye_start`."
            )
        by_stamps = first and eye_start is None
        videos[eye] = _placed(parts, clock if by_stamps else None, eye_start or 0.0)
        _check_overlap(videos[eye], scene_video, assumed=not first and eye_start is None)
    return Cameras(folder, scene_video, videos, clock, is_stamped=first is not None)


def _named(paths: list[Path]) -> dict[str, list[Path]]:
    names = [eye_of(path) or "" for path in paths]
    if not all(names) or len(set(names)) < len(names):
        names = ["eye"] if len(paths) == 1 else ["left", "right"]
    return {name: [path] for name, path in zip(names, paths, strict=True)}


def _placed(parts: list[Path], clock: dict[str, Any] | None, start: float) -> StampedVideo:
    if clock is None and len(parts) == 1:
        return StampedVideo([Part.starting_at(parts[0], start)])
    placed = []
    for path in parts:
        if not (clock and (stamps := stamps_beside(path))):
            raise InputError(
                f"{path} is one of several parts, and only the device's stamps can say where each "
                "belongs. Put them beside every part and leave `eye_start` out, or give one part."
            )
        placed.append(Part.stamped(path, stamps, clock))
    return StampedVideo(placed)


def _check_overlap(eye: StampedVideo, scene: StampedVideo, assumed: bool) -> None:
    spans = (
        f"{eye.name} runs from {eye.describe_spans()}, and the scene video from "
        f"{scene.describe_spans()}"
    )
    if not scene.covers(eye.times).any():
        raise InputError(
            f"{spans}, so they never meet. Parts with the same number need not belong together: "
            "copy all parts of the recording."
        )
    if assumed and abs(eye.times[-1] - scene.times[-1]) > _UNEQUAL_LENGTHS_S:
        warnings.warn(
            f"{spans}. With no stamps they are taken to start together; if not, give `eye_start`.",
            GazelabWarning,
            stacklevel=3,
        )
