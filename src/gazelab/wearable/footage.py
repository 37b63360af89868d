"""A head-mounted recording: gaze in the scene frame, and the scene video, on one clock."""

import math
import warnings
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import ArrayLike

from gazelab.core.arrays import Floats
from gazelab.core.errors import GazelabWarning, GeometryError, InputError
from gazelab.core.recording import Recording
from gazelab.core.recording.metadata import Clock, Metadata
from gazelab.core.screen import Screen
from gazelab.core.units import Unit
from gazelab.formats import read, read_options
from gazelab.formats.glasses_videos import scene_videos, stamps_beside
from gazelab.formats.registry import leading_file
from gazelab.formats.stamps import TICKS_PER_SECOND
from gazelab.formats.tables.source import TableSource
from gazelab.wearable.stamped_video import Part, StampedVideo, position_at

ASSUMED_FOV_DEG = 90.0
_X = pl.col("^((left|right|raw|start|end)_)?x$")
_Y = pl.col("^((left|right|raw|start|end)_)?y$")
_UNREMARKABLE_S = 0.25  # Cameras never start and stop at quite the same moment.
_SAME_SHAPE = 0.01
_DEVICE_CLOCKS = ("pupil_core", "pupil_core_export", "pupil_native")


class NoSceneVideo(InputError):
    """The gaze was read, and no video is found for it."""


@dataclass(frozen=True, eq=False)
class Footage:
    """Gaze with its scene video.

    Attributes:
        recording: Time 0 is the first scene frame, and `x`, `y` are pixels of the decoded frames.
        scene: The video. It yields frames with their times on the recording's clock.
        size: The frames' width and height in pixels.
    """

    recording: Recording
    scene: StampedVideo
    size: tuple[int, int]

    @property
    def scale_assumed(self) -> bool:
        """Whether `px_per_degree` is an assumed lens's."""
        return self.recording.px_per_degree is None

    @property
    def px_per_degree(self) -> float:
        """If the lens is not known, that of one that spans `ASSUMED_FOV_DEG` from side to side."""
        known = self.recording.px_per_degree
        return float(np.mean(known)) if known else self.size[0] / ASSUMED_FOV_DEG

    def gaze_at(self, times: ArrayLike) -> Floats:
        """The gaze at each time, n x 2: the median within half a frame, or NaN if it is lost."""
        return position_at(self.recording.samples, times, self.scene.parts[0].step / 2)


def open_footage(
    source: str | Path | Recording,
    scene: str | Path | None = None,
    *,
    fov_deg: float | None = None,
    scene_start: float | None = None,
    keep_all: bool = False,
    **reading: Any,
) -> Footage:
    """Open gaze with its scene video. Gaze outside the video is left out, unless `keep_all`.

    Args:
        source: A gaze file, a recording's folder, or a `Recording`.
        scene: The video, or the folder of its parts. By default it is found where Pupil Core, Neon,
            Pupil Invisible, Tobii Glasses and DogsView keep it, or under the gaze file's own name.
        fov_deg: The scene camera's field of view from side to side.
        scene_start: The time of the video's first frame on the gaze's clock, in seconds. By default
            the device's stamps say, and a plain table's time counts from that frame.
        keep_all: Also keep the samples from before, between and after the parts of the video.
        **reading: The options of `gazelab.read`.
    """
    recording = source if isinstance(source, Recording) else read(source, **reading)
    name = recording.metadata.get("source") if isinstance(source, Recording) else source
    name = str(name) if isinstance(name, str | Path) else "The recording"
    _check_clock(recording, name)
    if scene is not None:
        videos = scene_videos(Path(scene)) if Path(scene).is_dir() else [Path(scene)]
    elif isinstance(source, Recording):
        videos = videos_near(source)
    else:
        videos = _videos_of(Path(source), recording, reading.get("select"))
    if not videos:
        raise NoSceneVideo(f"No scene video is found for {scene or name}. Name it with `scene`.")
    footage = footage_of(recording, _on_clock(videos, recording, scene_start), name, keep_all)
    # A scale that the user gives is meant for this video, whatever size the tracker recorded.
    scale = (
        reading.get("px_per_degree") if fov_deg is None else scale_of_lens(footage.size, fov_deg)
    )
    return replace(footage, recording=footage.recording.with_geometry(px_per_degree=scale))


def footage_of(
    recording: Recording, video: StampedVideo, name: str, keep_all: bool = False
) -> Footage:
    """`video` is on the recording's clock. `name` stands for the recording in messages."""
    start, size = float(video.times[0]), video.size()
    recording, video = _starting_at(recording, start), video.shifted(-start)
    return Footage(
        _in_frame(_during_video(recording, video, name, keep_all), size, name), video, size
    )


def scale_of_lens(size: tuple[int, int], fov_deg: float) -> float:
    """Pixels per degree, on average from side to side."""
    if not 1 <= fov_deg <= 360:
        raise GeometryError(
            f"`fov_deg` is {fov_deg:g}. Give the degrees from side to side, as in 90."
        )
    return size[0] / fov_deg


def _check_clock(recording: Recording, name: str) -> None:
    samples = recording.samples
    if samples.is_empty() or samples["time"].null_count():
        raise InputError(
            f"{name} has no gaze samples with a time. Give a file of samples; if it has a row "
            "for each frame and no time, give the frame rate with `rate_hz`."
        )
    # Reading lays the runs of a restarting clock end to end, which the video does not follow.
    restarted = "source_time" in samples and "block" in samples
    stamps = samples["source_time" if restarted else "time"]
    if not stamps.is_sorted():
        row = int(stamps.diff().arg_min() or 0)
        raise InputError(
            f"{name}: the stamps jump back from {stamps[row - 1]} to {stamps[row]}, so the gaze "
            "cannot be matched to the video. Save each run in a file of its own, and give each "
            "its video with `scene` or its place in the video with `scene_start`."
        )


def _videos_of(path: Path, recording: Recording, select: str | None) -> list[Path]:
    if path.is_dir():
        path = leading_file(TableSource(path, read_options(select=select)))
    tracked_with = [path.parent / name for name in recording.metadata.get("scene_files", ())]
    if tracked_with and all(file.is_file() for file in tracked_with):
        return tracked_with
    return scene_videos(path.parent, path)


def videos_near(recording: Recording) -> list[Path]:
    """Those of the file or the folder that it was read from."""
    files = [file for file in recording.files if file.exists()]
    read_from = [file for file in files if file.resolve().name == recording.metadata.get("source")]
    path = next(iter(read_from or files), None)
    return [] if path is None else _videos_of(path, recording, None)


def _on_clock(videos: list[Path], recording: Recording, start: float | None) -> StampedVideo:
    """The video on the recording's clock: by the device's stamps, or else by where it starts."""
    if missing := [path for path in videos if not path.exists()]:
        raise InputError(f"{missing[0]} does not exist. Name the scene video with `scene`.")
    metadata = recording.metadata
    clock: Clock = {"origin": 0, "unit": "s", **metadata.get("clock", {})}
    ticks = TICKS_PER_SECOND[clock["unit"]]
    # Pupil Labs' gaze is on the device's clock, which says nothing of where a video starts.
    is_aligned = metadata.get("on_video_clock", False)
    needs_stamps = metadata.get("format") in _DEVICE_CLOCKS and not is_aligned
    stamps = [stamps_beside(path) if start is None else None for path in videos]
    if all(stamps):
        pairs = zip(videos, filter(None, stamps), strict=True)
        video = StampedVideo([Part.stamped(path, own, clock) for path, own in pairs])
        is_table = metadata.get("format", "table") in ("table", "dogsview")
        if not is_table or len(videos) > 1 or video.covers(_times(recording)).any():
            return video
    elif len(videos) > 1 or (needs_stamps and start is None):
        bare = next(path for path, own in zip(videos, stamps, strict=True) if own is None)
        raise InputError(
            f"{bare} cannot be matched to the gaze without its stamps ({bare.stem}_timestamps.npy "
            f"or {bare.stem}.time). Put them beside it; or name one video with `scene`, and the "
            "time of its first frame on the gaze's clock with `scene_start`."
        )
    if start is not None and not math.isfinite(start):
        raise InputError(f"`scene_start` is {start}. Give a time in seconds.")
    if start is None and not is_aligned and "frame_idx" in recording.samples:
        return _by_frame_numbers(videos[0], recording)
    first = clock["origin"] if is_aligned else metadata.get("video_start_stamp") or 0
    if start is not None:
        first = start * ticks + (first if is_aligned else 0)
    return StampedVideo([Part.starting_at(videos[0], (first - clock["origin"]) / ticks)])


def _by_frame_numbers(path: Path, recording: Recording) -> StampedVideo:
    """mobileGazeMapping's tables say which frame was showing at each sample."""
    part = Part.starting_at(path, 0.0)
    number = pl.col("frame_idx").cast(pl.Int64, strict=False)
    rows = recording.samples.filter(number.is_between(0, len(part.times) - 1))
    firsts = rows.group_by(number).agg(pl.min("time"))
    if firsts.is_empty():
        raise InputError(f"No frame_idx is a frame of {path}. Give `scene_start`, in seconds.")
    starts = firsts["time"].to_numpy() - part.times[firsts["frame_idx"].to_numpy()]
    return StampedVideo([part]).shifted(float(np.quantile(starts, 0.1)))


def _times(recording: Recording) -> Floats:
    return recording.samples["time"].to_numpy()


def _starting_at(recording: Recording, start: float) -> Recording:
    """The recording with `start` as its time 0."""
    clock: Clock = {"origin": 0, "unit": "s", **recording.metadata.get("clock", {})}
    ticks = start * TICKS_PER_SECOND[clock["unit"]]
    origin = clock["origin"] + (ticks if clock["unit"] == "s" else round(ticks))
    moved = pl.col("^(time|onset|offset)$") - start
    tables: dict[str, Any] = {
        name: table.with_columns(moved) for name, table in recording.tables.items()
    }
    return replace(
        recording,
        samples=recording.samples.with_columns(pl.col("time") - start),
        metadata={**recording.metadata, "clock": {**clock, "origin": origin}},
        **tables,
    )


def _during_video(
    recording: Recording, video: StampedVideo, name: str, keep_all: bool
) -> Recording:
    time = _times(recording)
    inside = video.covers(time)
    spans = (
        f"the gaze runs from {time[0]:.2f} to {time[-1]:.2f} s and the scene video from "
        f"{video.describe_spans()}"
    )
    if not inside.any():
        raise InputError(
            f"{name}: {spans}, so they never meet. Check that {video.files[0].name} is this "
            "recording's, with all its parts. If the gaze is on another clock, give the time of "
            "the video's first frame on that clock, in seconds, with `scene_start`."
        )
    step = 1 / (recording.rate_hz or math.inf)
    notes = []
    if (outside_s := np.sum(~inside) * step) > _UNREMARKABLE_S:
        fate = "cannot be placed" if keep_all else "are left out"
        notes.append(f"{name}: {spans}. The {outside_s:.2f} s of gaze without video {fate}.")
    notes += [
        f"{name} has no gaze during {part.video.path.name}."
        for part in video.parts
        if not np.diff(np.searchsorted(time, part.span))[0]
    ]
    for note in notes:
        warnings.warn(note, GazelabWarning, stacklevel=3)
    metadata: Metadata = {
        **recording.metadata,
        "notes": [*recording.metadata.get("notes", ()), *notes],
    }
    return replace(
        recording, samples=recording.samples.filter(inside | keep_all), metadata=metadata
    )


def _in_frame(recording: Recording, size: tuple[int, int], name: str) -> Recording:
    """With positions in pixels of a video that may have been scaled since it was recorded."""
    screen, scale = recording.screen, recording.px_per_degree
    if recording.unit == Unit.FRACTION:
        factor = np.array(size, dtype=float)
    elif recording.unit != Unit.PX:
        raise InputError(
            f"{name} has gaze in {recording.unit}. Give it in pixels or fractions of the scene."
        )
    elif screen is None:
        factor = np.ones(2)
    else:
        factor = size / screen.size_px
        if abs(factor[0] / factor[1] - 1) > _SAME_SHAPE:
            raise InputError(
                f"{name} has gaze in a frame of {screen.width_px} x {screen.height_px}, and the "
                f"video is {size[0]} x {size[1]}. Give the scene video uncropped."
            )
        scale = scale and (scale[0] * factor[0], scale[1] * factor[1])
    scaled = (_X * factor[0], _Y * factor[1])
    samples = recording.samples.with_columns(scaled)
    x, y = samples["x"], samples["y"]
    if x.count() and (x.is_between(0, size[0]) & y.is_between(0, size[1])).sum() < x.count() / 2:
        raise InputError(
            f"{name}: most gaze lies outside the video's {size[0]} x {size[1]} pixels. If it was "
            "recorded in a frame of another size, give that, as in `screen_px=(1920, 1080)`."
        )
    return replace(
        recording,
        samples=samples,
        vendor_events=recording.vendor_events.with_columns(scaled),
        unit=Unit.PX,
        screen=Screen(*size),
        px_per_degree=scale,
        metadata={**recording.metadata, "head_mounted": True},
    )
