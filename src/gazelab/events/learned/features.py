"""What the two networks see: movement in units of the noise, and the gaze's path between jumps."""

import cv2
import numpy as np
from numpy.typing import ArrayLike

from gazelab.core.arrays import Booleans, Floats, Integers, length
from gazelab.core.intervals import runs
from gazelab.events.learned.grid import FRAME, STEP, Grid, Singles

_SCALES = (4, 16, 48)
"""Grid points on each side: 8, 32 and 96 ms."""
_LARGEST = 1e4

STRIDE = 4
"""Frames from one row of features to the next."""

_FRAME_S = FRAME * STEP
_FIT_REACH = np.array([6, 14, 32, 80, 400])[:, None]
"""Frames on each side of a line's fit: from 48 ms to what is mostly the whole interval."""
_CONTEXT_REACH = np.array([10, 30, 90])[:, None]
"""Rows on each side of a mean that runs across saccades: about 0.3, 1 and 3 s."""


def movement_features(grid: Grid) -> Singles:
    """For the first network, a row per frame."""
    count, reach = len(grid), _SCALES[-1] + 1
    noise = grid.noise.repeat(FRAME)
    padded = np.pad(grid.gaze, ((0, 0), (reach, reach)), mode="edge")
    total = padded.cumsum(axis=1)

    def shifted(values: np.ndarray, by: int, every: int = 1) -> np.ndarray:
        return values[:, reach + by + every // 2 : reach + by + count : every]

    def in_noise(move: np.ndarray, every: int = 1) -> Singles:
        return np.asarray((move / noise[::every]).clip(-_LARGEST, _LARGEST), dtype=np.float32)

    def shift_of_mean(span: int, every: int) -> Singles:
        after = shifted(total, span, every) - shifted(total, 0, every)
        before = shifted(total, -1, every) - shifted(total, -span - 1, every)
        return in_noise((after - before) / span, every)

    ahead = in_noise(2 * (shifted(padded, 1) - grid.gaze))
    short = shift_of_mean(_SCALES[0], 1)
    middle, long = (shift_of_mean(span, FRAME) for span in _SCALES[1:])

    # An oscillation runs against the saccade before it, so directions count from the strongest
    # movement of the last 50 ms. That also makes them the same for every heading.
    strength = length(short)
    weighted = short * (strength * np.sqrt(strength))
    heading = np.empty(short.shape, np.float32)
    cv2.boxFilter(weighted, -1, (33, 1), heading, (25, 0), borderType=cv2.BORDER_REFLECT)
    heading /= length(heading) + 1e-3
    by_point = [
        length(ahead),
        (ahead * heading).sum(axis=0),
        strength,
        (short * heading).sum(axis=0),
        np.abs(short[0] * heading[1] - short[1] * heading[0]),
    ]
    heading = heading[:, FRAME // 2 :: FRAME]
    by_frame = [
        length(middle),
        (middle * heading).sum(axis=0),
        middle[1],
        length(long),
        (long * heading).sum(axis=0),
    ]
    between = np.abs(grid.phase[FRAME // 2 :: FRAME] - 0.5) * (grid.source_step > 0.012)
    moves = np.concatenate([*(row.reshape(-1, FRAME).T for row in by_point), by_frame])
    moves = np.copysign(np.log(1 + np.abs(moves) / 2) / 2, moves)
    lost = ~grid.seen.reshape(-1, FRAME).T
    return np.concatenate([moves, lost, [2 * between], grid.setting()], dtype=np.float32).T


def pursuit_features(grid: Grid, slow: Booleans, unit: float) -> tuple[Singles, Integers]:
    """A row for every `STRIDE` frames, and the number of the interval that each row lies in.

    `slow` marks the frames outside saccades, oscillations, blinks and losses. `unit` is
    `Grid.degree`.
    """
    path = grid.gaze.reshape(2, -1, FRAME) @ np.full(FRAME, 1 / FRAME)
    starts, stops = runs(slow)
    frames = np.arange(STRIDE // 2, len(slow), STRIDE)
    interval = np.searchsorted(stops, frames, side="right")
    start, stop = starts[interval], stops[interval]
    noise = grid.noise[frames]

    lines = _Lines(path / unit)
    first, after = np.maximum(frames - _FIT_REACH, start), np.minimum(frames + _FIT_REACH + 1, stop)
    velocity, scatter = lines.fit(first, after)
    speed, seconds = length(velocity), (after - first) * _FRAME_S
    heading = velocity[:, 2] / (speed[2] + 0.3)
    rows = [
        *_size(speed, 0.5),
        *_size(speed[2:] * seconds[2:], 0.15),
        *_size(scatter[[1, 2, 4]], 0.02),
        *_along(velocity[:, [0, 1, 4]], heading, 1.0),
        np.abs(heading[1]),
        _size((frames - start) * _FRAME_S, 0.1),
        _size((stop - frames) * _FRAME_S, 0.1),
        _size(seconds[-1], 0.1),
        _size(noise / unit, 0.01),
    ]

    whole_velocity, _ = lines.fit(starts, stops)
    jumps = (path[:, np.minimum(stops, len(slow) - 1)] - path[:, np.maximum(starts - 1, 0)]) / unit
    for side in (-1, 1):
        jump = _neighbour(jumps, interval + side)
        beyond = _neighbour(whole_velocity, interval + 2 * side)
        lasting = _neighbour((stops - starts)[None] * _FRAME_S, interval + 2 * side)[0]
        rows += [_size(length(jump), 0.5), _along(jump, heading, 0.3), _size(lasting, 0.1)]
        rows += [_size(length(beyond), 0.5), _along(beyond, heading, 1.0)]

    # Short intervals have unsure slopes, so they weigh less in what the surroundings say.
    weight = slow[frames] * np.minimum(seconds[2], 0.3)
    tamed = velocity[:, 2] / np.sqrt(1 + speed[2] / 5)
    values = np.stack([*tamed, rows[2], rows[7], _size(seconds[-1], 0.1), np.ones(len(frames))])
    totals = _Sums(values * weight).between(
        np.maximum(np.arange(len(frames)) - _CONTEXT_REACH, 0),
        np.minimum(np.arange(len(frames)) + _CONTEXT_REACH + 1, len(frames)),
    )
    means = totals[:-1] / (totals[-1] + 0.01)
    rows += [*_size(length(means[:2]), 0.3), *_along(means[:2], heading, 0.5)]
    rows += [*means[2], *means[3], *means[4], *grid.setting()[:2, frames]]
    return np.array(rows, dtype=np.float32).T, interval


class _Sums:
    """Sums over any range of columns, each in constant time."""

    def __init__(self, values: Floats) -> None:
        self._total = np.zeros((len(values), values.shape[1] + 1))
        np.cumsum(values, axis=1, out=self._total[:, 1:])

    def between(self, first: Integers, after: Integers) -> Floats:
        return self._total.take(after, axis=1) - self._total.take(first, axis=1)


class _Lines:
    """Least-squares lines through any range of frames."""

    def __init__(self, path: Floats) -> None:
        # Steps are capped, so that one junk position cannot drown the sums that follow it.
        path = np.diff(path, prepend=path[:, :1]).clip(-10, 10).cumsum(axis=1)
        squares = (path * path).sum(axis=0, keepdims=True)
        self._sums = _Sums(np.concatenate([path, path * np.arange(path.shape[1]), squares]))

    def fit(self, first: Integers, after: Integers) -> tuple[Floats, Floats]:
        """The velocity, and the scatter about the line."""
        sums, count = self._sums.between(first, after), (after - first).astype(float)
        spread = np.maximum(count * (count * count - 1) / 12, 0.5)
        slope = (sums[2:4] - sums[:2] * (first + after - 1) / 2) / spread
        left = sums[4] - (sums[:2] ** 2 / count + slope**2 * spread).sum(axis=0)
        return slope / _FRAME_S, np.sqrt(np.maximum(left, 0) / count)


def _neighbour(values: Floats, index: Integers) -> Floats:
    return np.asarray(
        values.take(index, axis=1, mode="clip") * ((index >= 0) & (index < values.shape[1]))
    )


def _size(values: ArrayLike, small: float) -> Floats:
    return np.asarray(np.log(1 + np.minimum(np.divide(values, small), 500)) - 1)


def _along(vectors: Floats, heading: Floats, small: float) -> Floats:
    """Near 1 for a vector that runs with the heading, -1 against it, 0 if either is small."""
    along = vectors[0] * heading[0] + vectors[1] * heading[1]
    return np.asarray(along / (length(vectors) + small))
