"""A model of stills on a film: its maps carried along by optical flow, and joined with motion."""

import math
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import asdict, dataclass
from typing import Any, Self

import cv2
import numpy as np

from gazelab.core.arrays import Image
from gazelab.core.errors import InputError
from gazelab.media import Frame
from gazelab.saliency.maps import (
    Map,
    Size,
    as_density,
    bells,
    blurred,
    degree_px,
    resized,
    shrunk,
    size_of,
)
from gazelab.saliency.models import CentreBias

_FLOW_CELLS = 30_000
_LEAST_SIDE = 32
# Flow between closer frames is mostly noise.
_LEAST_STEP_S = 0.03
# A cut leaves this much of a picture's contrast unexplained by flow.
_CUT = 0.5
_FLAT_GREY_LEVELS = 8


@dataclass(frozen=True, eq=False)
class Step:
    """A frame, with how it differs from the last one that had `flow`.

    `flow` leads from each cell to where it was, and is None for a frame that follows too closely.
    `speed` is in degrees a second, against the background. A film's first frame is a `cut`.
    """

    frame: Frame
    elapsed_s: float
    cut: bool
    flow: np.ndarray | None = None
    speed: Map | None = None


def film_grid(size: Size) -> Size:
    width, height = shrunk(size, _FLOW_CELLS)
    return max(width, _LEAST_SIDE), max(height, _LEAST_SIDE)


def steps(frames: Iterable[Frame], px_per_degree: float | None) -> Iterator[Step]:
    """On the `film_grid` of the first frame."""
    tracker = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_ULTRAFAST)
    tracker.setFinestScale(1)
    before, then, grid = None, 0.0, None
    for frame in frames:
        if frame.image is None:
            raise InputError(f"The frame {frame.file} cannot be read. Replace it.")
        if frame.time is None:
            raise InputError(f"Frame {frame.index} has no time. Give the film's frame rate.")
        if before is not None and 0 <= frame.time - then < _LEAST_STEP_S:
            yield Step(frame, frame.time - then, cut=False)
            continue
        size = size_of(frame.image)
        grid = grid or film_grid(size)
        grey = cv2.cvtColor(resized(frame.image, grid), cv2.COLOR_RGB2GRAY)
        flow = None
        if before is not None and frame.time > then:
            flow = tracker.calc(grey, before, None)  # type: ignore[call-overload]
            unexplained = cv2.absdiff(grey, carried(before, flow)).mean()
            if unexplained > _CUT * max(grey.std(), before.std(), _FLAT_GREY_LEVELS):
                flow = None
        if flow is None:
            yield Step(frame, 0, cut=True)
        else:
            degree_cells = degree_px(size, px_per_degree) * grid[0] / size[0]
            speed = np.hypot(*(flow - _background(flow)).transpose(2, 0, 1))
            elapsed = frame.time - then
            yield Step(frame, elapsed, False, flow, speed / (degree_cells * elapsed))
        before, then = grey, frame.time


def carried(values: np.ndarray, flow: np.ndarray) -> np.ndarray:
    """An earlier map, moved along with the picture."""
    rows, columns = np.indices(flow.shape[:2], dtype=np.float32)
    x, y = columns + flow[..., 0], rows + flow[..., 1]
    return cv2.remap(values, x, y, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)


def _background(flow: np.ndarray) -> np.ndarray:
    """The camera's pan, zoom and roll: the affine flow that most of the picture shares."""
    rows, columns = np.indices(flow.shape[:2], dtype=np.float32)
    places = np.dstack([columns / flow.shape[1], rows / flow.shape[0], np.ones_like(rows)])
    some, moves = places[::6, ::6].reshape(-1, 3), flow[::6, ::6].reshape(-1, 2)
    misses = np.hypot(*(moves - np.median(moves, axis=0)).T)
    for _ in range(3):
        agree = misses <= np.median(misses)
        affine = np.linalg.lstsq(some[agree], moves[agree])[0]
        misses = np.hypot(*(moves - some @ affine).T)
    return np.asarray(places @ affine, dtype=np.float32)


_STILL_CUE, _MOTION_CUE, BIAS_CUE = 0, 2, 3
_SURROUND_DEG = 2.0
_MOTION_BLUR_DEG = 1.0
_SLOW_DEG_PER_S = 1.0
_AHEAD_S = 0.6  # About two fixations.
_MOST_FRAMES_AHEAD = 40  # They wait in memory.
_FLOOR = 0.01
_RESTLESS_DEG_PER_S = 5.0  # A frame whose parts move this fast on average is half restless.
_SETTLING_S = 0.5
_MIDDLE_SPREAD = 0.15  # Of the width and the height.
_UNSTATED: dict[str, Any] = {"least_degree_px": 0, "held_share": 0}

Still = Callable[[Image, float | None], Map]
"""A model's `map`."""


@dataclass(frozen=True)
class FilmRecipe:
    """The defaults are round numbers from the grid in `benchmarks.saliency.video_constants`.

    `weights` are the exponents of the still map, its surround, motion and the centre bias, and
    `anticipation` that of the still map and motion in the coming moment: eyes go where the action
    will be, and a fixation follows its target after it lands. Gaze lies `offset` (x, y) from its
    aim and scatters about it, in degrees or, after a fit to gaze with no geometry, `in_pixels`.
    A small film seldom fills the screen, so with no geometry a degree has `least_degree_px` or
    more. `idle_share` of gaze follows the centre bias alone.

    Eyes that cannot keep up stay in the middle. `held_share` of gaze does so when the film's
    unrest is 1, which it is at a cut, and which it nears when everything moves fast.
    """

    weights: tuple[float, ...] = (0.25, 0.0, 0.25, 0.5)
    anticipation: float = 0.5
    offset: tuple[float, ...] = (0.0, 0.0)
    scatter: float = 0.5
    in_pixels: bool = False
    idle_share: float = 0.05
    look_every_ms: float = 330
    smoothing_ms: float = 200
    least_degree_px: float = 30
    held_share: float = 0.75

    def __post_init__(self) -> None:
        for name in ("weights", "offset"):  # JSON gives lists.
            object.__setattr__(self, name, tuple(getattr(self, name)))

    @classmethod
    def from_stored(cls, settings: Mapping[str, Any]) -> Self:
        return cls(**{**_UNSTATED, **settings})

    def to_stored(self) -> dict[str, Any]:
        """Without what is switched off, so that a model's hash outlives new settings."""
        return {key: value for key, value in asdict(self).items() if _UNSTATED.get(key) != value}

    def degree_px(self, size: Size, px_per_degree: float | None) -> float:
        return px_per_degree or max(degree_px(size, None), self.least_degree_px)

    @property
    def exponents(self) -> tuple[float, ...]:
        return *self.weights, self.anticipation

    def maps(
        self, frames: Iterable[Frame], px_per_degree: float | None, still: Still
    ) -> Iterator[tuple[Frame, Map]]:
        ahead_s = _AHEAD_S if self.anticipation else 0
        for frame, cues, unrest in self.cues(frames, px_per_degree, still, ahead_s):
            yield frame, self.map(cues, unrest, size_of(np.asarray(frame.image)), px_per_degree)

    def cues(
        self,
        frames: Iterable[Frame],
        px_per_degree: float | None,
        still: Still,
        ahead_s: float = _AHEAD_S,
    ) -> Iterator[tuple[Frame, np.ndarray, float]]:
        """For each frame, rows x columns x the logs that `exponents` weigh, and its unrest.

        Only the last cue looks ahead, and never past a cut.
        """
        waiting: deque[tuple[Frame, np.ndarray]] = deque()
        cut_at = 0.0

        def release() -> tuple[Frame, np.ndarray, float]:
            salient, moving = (
                sum(levels[cue] for _, levels in waiting) / len(waiting)
                for cue in (_STILL_CUE, _MOTION_CUE)
            )
            frame, levels = waiting.popleft()
            speed = (float(levels[_MOTION_CUE].mean()) - 1) * _SLOW_DEG_PER_S
            new = math.exp((cut_at - (frame.time or 0)) / _SETTLING_S)
            unrest = max(speed / (speed + _RESTLESS_DEG_PER_S), new)
            return frame, np.log(np.dstack([*levels, salient * moving])), unrest

        for step, levels in self._levels(frames, px_per_degree, still):
            while waiting and (
                step.cut
                or len(waiting) == _MOST_FRAMES_AHEAD
                or (step.frame.time or 0) - (waiting[0][0].time or 0) >= ahead_s
            ):
                yield release()
            if step.cut:
                cut_at = step.frame.time or 0
            waiting.append((step.frame, levels))
        while waiting:
            yield release()

    def _levels(
        self, frames: Iterable[Frame], px_per_degree: float | None, still: Still
    ) -> Iterator[tuple[Step, np.ndarray]]:
        """For each frame, the maps that `weights` weigh, from the past only."""
        for step in steps(frames, px_per_degree):
            image = np.asarray(step.frame.image)
            if step.cut:
                grid = film_grid(size_of(image))
                degree = degree_px(size_of(image), px_per_degree) * grid[0] / image.shape[1]
                bias = as_density(CentreBias.usual().grid, grid)
                smooth = latest = as_density(still(image, px_per_degree), grid)
                motion, since_look = np.zeros_like(smooth), 0.0
                levels = _stacked(smooth, motion, bias, degree)
            elif step.flow is not None and step.speed is not None:
                since_look += 1000 * step.elapsed_s
                if since_look >= self.look_every_ms:
                    latest, since_look = as_density(still(image, px_per_degree), grid), 0
                else:
                    latest = carried(latest, step.flow)
                kept = math.exp(-1000 * step.elapsed_s / self.smoothing_ms)
                smooth = kept * carried(smooth, step.flow) + (1 - kept) * latest
                motion = kept * carried(motion, step.flow) + (1 - kept) * step.speed
                levels = _stacked(smooth, motion, bias, degree)
            yield step, levels

    def map(self, cues: np.ndarray, unrest: float, size: Size, px_per_degree: float | None) -> Map:
        """For a frame of this size."""
        logits = cues @ np.array(self.exponents, np.float32)
        unit_px = 1 if self.in_pixels else self.degree_px(size, px_per_degree)
        across, down = (
            bells(
                np.arange(cells, dtype=np.float32) + 0.5 + offset * unit_px * cells / pixels,
                cells,
                self.scatter * unit_px * cells / pixels,
            )
            for cells, pixels, offset in zip(size_of(logits), size, self.offset, strict=True)
        )
        aimed = down.T @ as_density(np.exp(logits - logits.max())) @ across
        idle = as_density(np.exp(cues[..., BIAS_CUE]))
        free, held = (
            (1 - self.idle_share) * aimed + self.idle_share * idle,
            self.held_share * unrest,
        )
        return np.asarray((1 - held) * free + held * middle(size_of(free)))


def middle(grid: Size) -> Map:
    """The density of gaze that is held in the middle of the frame."""
    across, down = (bells(np.array([n / 2], np.float32), n, _MIDDLE_SPREAD * n) for n in grid)
    return down.T @ across


def _stacked(still: Map, motion: Map, bias: Map, degree: float) -> np.ndarray:
    surround = blurred(still, _SURROUND_DEG * degree)
    moving = 1 + blurred(motion, _MOTION_BLUR_DEG * degree) / _SLOW_DEG_PER_S
    shares = [one / one.mean() + _FLOOR for one in (still, surround)]
    return np.array([*shares, moving, bias * bias.size])
