"""Following a film between the frames that a slow model looks at, and what moves in it."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import cv2
import numpy as np

from gazelab.core.errors import InputError
from gazelab.media import Frame
from gazelab.saliency.maps import Map, Size, degree_px, resized, shrunk, size_of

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
