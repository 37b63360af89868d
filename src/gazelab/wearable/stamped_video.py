"""One camera's video, in one part or several, with its frames on the recording's clock."""

import warnings
from collections.abc import Generator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from itertools import pairwise
from pathlib import Path
from typing import Any, Self

import numpy as np
import polars as pl
from numpy.typing import ArrayLike

from gazelab.core.arrays import Booleans, Floats
from gazelab.core.clock import sampling_interval
from gazelab.core.errors import GazelabWarning, InputError
from gazelab.formats.glasses_videos import Stamps
from gazelab.media import Frame, FrameSource, Video

# A recording that stops abruptly leaves a few frames without a stamp, or the reverse.
_UNMATCHED_FRAMES, _UNMATCHED_SHARE = 10, 0.02
_STRAY_STAMPS = 3
_LONE_FRAME_S = 1 / 30


@dataclass(frozen=True, eq=False)
class Part:
    """A file, the container's time of each frame, and that frame's time on the shared clock."""

    video: Video
    own_times: Floats
    times: Floats

    @classmethod
    def starting_at(cls, path: Path, start: float) -> Self:
        own_times = (video := Video(path)).times()
        return cls(video, own_times, own_times + start)

    @classmethod
    def stamped(cls, path: Path, stamps: Stamps, clock: Mapping[str, Any]) -> Self:
        own_times = (video := Video(path)).times()
        frames, count = len(own_times), len(stamps.values)
        both = f"{path} has {frames} frames, and {stamps.path.name} has {count} stamps"
        if not count or abs(frames - count) > max(_UNMATCHED_FRAMES, _UNMATCHED_SHARE * frames):
            raise InputError(
                f"{both}, so they do not belong together. A video that was trimmed or converted "
                "needs stamps of its own: use the files as the device or its software wrote them."
            )
        if frames != count:
            message = f"{both}. The first {min(frames, count)} are used."
            warnings.warn(message, GazelabWarning, stacklevel=2)
        return cls(video, own_times, _rising(stamps.on(clock)[:frames], stamps.path))

    @property
    def step(self) -> float:
        return sampling_interval(self.times) or _LONE_FRAME_S

    @property
    def span(self) -> tuple[float, float]:
        return float(self.times[0]), float(self.times[-1]) + self.step


class StampedVideo(FrameSource):
    """The parts in the order of their stamps. Frames are numbered through, from 0."""

    def __init__(self, parts: Sequence[Part]) -> None:
        self.parts = sorted(parts, key=lambda part: part.times[0])
        for earlier, later in pairwise(self.parts):
            if (overlap := earlier.times[-1] - later.times[0]) >= 0:
                raise InputError(
                    f"{later.video.path} starts {overlap:.2f} s before {earlier.video.path.name} "
                    "ends, so they are not parts of one recording. Keep each in its own folder."
                )
        self.videos = self.files = [part.video.path for part in self.parts]
        self.times: Floats = np.concatenate([part.times for part in self.parts])
        self.name, self.count = str(self.files[0]), len(self.times)
        self.metadata = {"kind": "video", "name": ", ".join(path.name for path in self.files)}

    def __iter__(self) -> Generator[Frame]:
        first = 0
        for part in self.parts:
            # A frame is known by its time, so that one that fails to decode shifts no other.
            borders = (part.own_times[1:] + part.own_times[:-1]) / 2
            with closing(iter(part.video)) as frames:
                for frame in frames:
                    index = int(np.searchsorted(borders, frame.time or 0.0))
                    if index < len(part.times):
                        yield Frame(first + index, float(part.times[index]), frame.image)
            first += len(part.times)

    def frames_at(self, indices: Sequence[int]) -> Generator[Frame]:
        """As `Video.frames_at`."""
        first = 0
        for part in self.parts:
            own = [index - first for index in indices if 0 <= index - first < len(part.times)]
            with closing(part.video.frames_at(own)) as frames:
                for frame in frames:
                    yield Frame(first + frame.index, float(part.times[frame.index]), frame.image)
            first += len(part.times)

    def shifted(self, seconds: float) -> "StampedVideo":
        return StampedVideo([replace(part, times=part.times + seconds) for part in self.parts])

    def covers(self, times: Floats) -> Booleans:
        """Whether each time lies within a part."""
        starts, ends = np.transpose([part.span for part in self.parts])
        part = np.searchsorted(starts - 1e-6, times, side="right") - 1
        return np.asarray((part >= 0) & (times < ends[part]))

    def describe_spans(self) -> str:
        return ", ".join("{:.2f} to {:.2f} s".format(*part.span) for part in self.parts[:6])

    def size(self) -> tuple[int, int]:
        sizes = [part.video.size() for part in self.parts]
        if len(set(sizes)) > 1:
            raise InputError(
                f"The parts {self.metadata['name']} have frames of different sizes, so they are "
                "not one recording. Keep each in its own folder."
            )
        return sizes[0]


def position_at(samples: pl.DataFrame, times: ArrayLike, reach_s: float) -> Floats:
    """The median `x`, `y` of the samples within reach of each time, n x 2. NaN if all are lost.

    Where samples are further apart than that, the nearest serves, unless it lies across a gap.
    """
    at = np.atleast_1d(np.asarray(times, dtype=float))
    positions = np.full((len(at), 2), np.nan)
    if samples.is_empty():
        return positions
    stamps = samples["time"].to_numpy()
    first = np.searchsorted(stamps, at - reach_s)
    after = np.searchsorted(stamps, at + reach_s, side="right")
    closest = np.searchsorted((stamps[1:] + stamps[:-1]) / 2, at)
    alone = (after == first) & (np.abs(stamps[closest] - at) < sampling_interval(stamps))
    first, counts = np.where(alone, closest, first), after - first + alone
    owner = np.arange(len(at)).repeat(counts)
    rows = np.arange(len(owner)) + (first + counts - counts.cumsum())[owner]
    found = samples.select("x", "y")[rows].group_by(owner=pl.Series(owner)).median()
    positions[found["owner"].to_numpy()] = found.select("x", "y").to_numpy()
    return positions


def _rising(times: Floats, path: Path) -> Floats:
    """A stray stamp is put between its neighbours. A clock that stays set back is refused."""
    if np.isfinite(times).all() and (np.diff(times) > 0).all():
        return times
    from scipy.ndimage import median_filter

    index = np.arange(len(times))
    known = np.where(np.isfinite(times), times, -np.inf)
    # The running median of a rising series is the series itself, and a stray barely moves it.
    usual = median_filter(known, 2 * _STRAY_STAMPS + 1, mode="nearest")
    step = sampling_interval(times[np.isfinite(times)])
    sound = np.isfinite(times) & np.isclose(known, usual, rtol=0, atol=(_STRAY_STAMPS + 1) * step)
    sound &= known > np.maximum.accumulate(np.append(-np.inf, np.where(sound, known, -np.inf)))[:-1]
    longest = np.diff(np.concatenate([[-1], index[sound], [len(times)]])).max() - 1
    if longest > _STRAY_STAMPS or not (sound[0] and sound[-1]):
        frame = int(np.argmin(np.diff(times))) + 1 if len(times) > 1 else 0
        raise InputError(
            f"{path}: the stamps jump back by {times[frame - 1] - times[frame]:.3f} s at frame "
            f"{frame}, so the video cannot be matched to the gaze. If the device's clock was set "
            "while it recorded, export the stretches before and after that frame on their own."
        )
    warnings.warn(
        f"{path}: {np.sum(~sound)} stamps are out of order, the first at frame "
        f"{index[~sound][0]}. Those frames are placed between their neighbours.",
        GazelabWarning,
        stacklevel=3,
    )
    return np.asarray(np.interp(index, index[sound], times[sound]))
