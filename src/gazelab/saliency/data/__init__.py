"""A stimulus, image or video, with everyone's gaze on it in its own pixels."""

from collections.abc import Generator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

import numpy as np
import polars as pl
from numpy.typing import ArrayLike

from gazelab import media
from gazelab.core.arrays import Booleans, Floats, Image, Integers
from gazelab.core.clock import sampling_interval
from gazelab.core.errors import InputError
from gazelab.core.file_names import is_video
from gazelab.events.measures.stimuli import read_stimulus as read_stimulus
from gazelab.media import Frame

_WHO = {"observer": pl.String(), "viewing": pl.Int64()}
_PLACE = {"x": pl.Float64(), "y": pl.Float64()}
FIXATIONS = _WHO | _PLACE | {"onset": pl.Float64(), "duration": pl.Float64()}
FIXATIONS |= {"landing": pl.Boolean()}
SAMPLES = _WHO | {"time": pl.Float64()} | _PLACE

Source = Path | Image
"""An image or video file, or RGB pixels: H x W x 3, or N x H x W x 3 for a film."""


@dataclass(frozen=True, eq=False)
class ViewedStimulus:
    """An image or a video, with everyone's gaze in its own pixels.

    Build one with `of`, or many with `load_gaze`. All gaze here is on the stimulus.
    Pixel (row, column) covers `column <= x < column + 1`.

    Attributes:
        fixations: In viewing order: `observer`, `viewing` (a number for each time that anyone saw
            the stimulus), `x`, `y`, `onset` and `duration` (seconds from the stimulus's start, or
            null), and `landing`, which is false for a fixation already under way at that start.
        samples: The raw gaze, if there was any: `observer, viewing, time, x, y`.
        frame_times: In seconds, and None for an image.
        px_per_degree: The stimulus's own pixels in a degree, as shown, if that is known.
        outside: How many fixations fell beside the stimulus.
        late: How many began after its end.

    Examples:
        >>> picture = np.zeros((60, 80, 3), np.uint8)
        >>> seen = ViewedStimulus.of(picture, pl.DataFrame({"x": [20, 95], "y": [30, 30]}))
        >>> len(seen.fixations), seen.outside
        (1, 1)
    """

    name: str
    source: Source
    width: int
    height: int
    fixations: pl.DataFrame
    samples: pl.DataFrame = field(default_factory=lambda: pl.DataFrame(schema=SAMPLES))
    frame_times: Floats | None = None
    px_per_degree: float | None = None
    outside: int = 0
    late: int = 0

    @classmethod
    def of(
        cls,
        source: str | Source,
        fixations: pl.DataFrame | None = None,
        *,
        name: str | None = None,
        samples: pl.DataFrame | None = None,
        size: tuple[int, int] | None = None,
        frame_times: ArrayLike | None = None,
        px_per_degree: float | None = None,
    ) -> Self:
        """Put gaze on a stimulus, and count what is not on it.

        Args:
            source: An image or video file, or RGB pixels: H x W x 3, or N x H x W x 3.
            fixations: Needs only `x` and `y`, and `onset` for a video. Spikes need no gaze.
            name: By default the file's.
            samples: Raw gaze: `time` in seconds, `x` and `y`.
            size: Width and height in pixels. By default, read from the file.
            frame_times: In seconds. By default, read from the file.
            px_per_degree: The stimulus's pixels in a degree, as shown.
        """
        source = Path(source) if isinstance(source, str) else source
        name = name or (source.name if isinstance(source, Path) else "stimulus")
        if size is None or (frame_times is None and _is_film(source)):
            size, own_times = measure(source)
            frame_times = own_times if frame_times is None else frame_times
        times = None if frame_times is None else np.asarray(frame_times, dtype=float)
        if (
            isinstance(source, np.ndarray)
            and source.ndim == 4
            and (times is None or times.shape != (len(source),))
        ):
            raise InputError(f"{name} has {len(source)} frames. Give a time for each.")
        fixations = _conformed(fixations, FIXATIONS, name)
        samples = _conformed(samples, SAMPLES, name)
        if times is not None and fixations["onset"].null_count():
            raise InputError(f"{name} is a video, so each fixation on it needs an onset. Add it.")
        begun = (pl.col("onset") > 0).fill_null(True)
        fixations = fixations.with_columns(pl.col("landing").fill_null(begun))
        end = np.inf if times is None else _end(times)
        shown = fixations.filter((pl.col("onset") < end).fill_null(True))
        inside = pl.col("x").is_between(0, size[0], "left") & pl.col("y").is_between(
            0, size[1], "left"
        )
        in_turn = pl.col("onset").forward_fill().over("viewing")
        kept = shown.filter(inside).sort("viewing", in_turn, maintain_order=True)
        samples = samples.filter(inside & pl.col("time").is_between(0, end, "left"))
        outside, late = len(shown) - len(kept), len(fixations) - len(shown)
        return cls(name, source, *size, kept, samples, times, px_per_degree, outside, late)

    @property
    def is_video(self) -> bool:
        return self.frame_times is not None

    @property
    def duration_s(self) -> float | None:
        return None if self.frame_times is None else _end(self.frame_times)

    def frame_at(self, time: ArrayLike) -> Integers:
        """The frame on show at each time, -1 before the first. An image is frame 0 throughout."""
        if self.frame_times is None:
            return np.zeros(np.shape(time), dtype=int)
        # Stamps are rounded, and a time that equals a frame's must not fall in the one before.
        after = np.searchsorted(self.frame_times, np.asarray(time) + 1e-6, side="right")
        return np.asarray(after - 1)

    def image(self) -> Image:
        """The RGB image, or a video's first frame."""
        return np.asarray(next(self.frames()).image)

    def frames(self) -> Generator[Frame]:
        """Each frame in turn, read as it is needed. An image has one, with no time."""
        if isinstance(self.source, Path):
            if self.is_video:
                yield from media.Video(self.source)
            else:
                yield Frame(0, None, read_stimulus(self.source), self.source.name)
        elif self.frame_times is None:
            yield Frame(0, None, self.source)
        else:
            for index, time in enumerate(self.frame_times.tolist()):
                yield Frame(index, time, self.source[index])


def measure(source: Source) -> tuple[tuple[int, int], Floats | None]:
    """The upright width and height, and the time of each frame of a video file."""
    if not isinstance(source, Path):
        return (source.shape[-2], source.shape[-3]), None
    if not is_video(source):
        height, width = read_stimulus(source).shape[:2]
        return (width, height), None
    frames = [(frame.time, np.asarray(frame.image).shape) for frame in media.Video(source)]
    height, width = frames[0][1][:2]
    return (width, height), np.array([time for time, _ in frames])


def _is_film(source: Source) -> bool:
    return is_video(source) if isinstance(source, Path) else source.ndim == 4


def _end(frame_times: Floats) -> float:
    """The last frame lasts as long as the others usually do."""
    return float(frame_times[-1] + sampling_interval(frame_times))


def _conformed(
    table: pl.DataFrame | None, schema: dict[str, pl.DataType], name: str
) -> pl.DataFrame:
    if table is None:
        return pl.DataFrame(schema=schema)
    if not {"x", "y"} <= set(table.columns):
        raise InputError(f"The gaze on {name} needs the columns x and y, and has {table.columns}.")
    absent = [pl.lit(None).alias(column) for column in schema if column not in table.columns]
    table = table.with_columns(absent).select(pl.col(n).cast(dtype) for n, dtype in schema.items())
    table = (
        table.fill_nan(None).drop_nulls(["x", "y"]).with_columns(pl.col("observer").fill_null(""))
    )
    return table.with_columns(pl.col("viewing").fill_null(pl.col("observer").rank("dense") - 1))


USUAL_FIXATION_S = 0.3


@dataclass(frozen=True, eq=False)
class Moment:
    """Everyone's fixations on an image, or those under way during a frame of a video.

    `places` are x, y as shares of the width and height. `lands` marks those that begin now.
    """

    time: float
    places: Floats
    observers: Integers
    lands: Booleans
    viewings: Integers


def moments_of(stimulus: ViewedStimulus, observer: str | None = None) -> list[Moment]:
    """Those in which a fixation lands, of anyone or of `observer`. Observers become numbers."""
    fixations = stimulus.fixations
    if not stimulus.is_video:
        fixations = fixations.filter("landing")
    places = fixations.select("x", "y").to_numpy() / (stimulus.width, stimulus.height)
    who = np.unique(fixations["observer"].to_numpy(), return_inverse=True)[1]
    wanted = pl.col("landing") & (observer is None or pl.col("observer") == observer)
    lands = fixations.select(wanted).to_series().to_numpy()
    viewings = fixations["viewing"].to_numpy()
    if stimulus.frame_times is None:
        return [Moment(0, places, who, lands, viewings)] if lands.any() else []
    onset = fixations["onset"].to_numpy()
    first = stimulus.frame_at(onset)
    last = stimulus.frame_at(onset + fixations["duration"].fill_null(USUAL_FIXATION_S).to_numpy())
    present: dict[int, list[int]] = {frame: [] for frame in np.unique(first[lands]).tolist()}
    for row, (start, stop) in enumerate(zip(first, last, strict=True)):
        for frame in range(start, max(start, stop) + 1):
            present.get(frame, []).append(row)
    return [
        Moment(
            stimulus.frame_times[frame],
            places[r],
            who[r],
            lands[r] & (first[r] == frame),
            viewings[r],
        )
        for frame, r in present.items()
        if frame >= 0
    ]
