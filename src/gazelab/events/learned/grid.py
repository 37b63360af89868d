"""The even 500 Hz grid on which the networks see every signal, and the signal's noise."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from gazelab.core.arrays import Booleans, Floats, Integers, length

STEP = 0.002
FRAME = 4
"""Grid points in a frame, which is the first network's step."""
BLOCK = 32
"""Frames in a block, which has one noise level."""

_NOISE_BLOCKS = 9
_NOISE_FLOOR_DEG = 0.004

Singles = NDArray[np.float32]


@dataclass(frozen=True, eq=False)
class Grid:
    """Gaze (2 x n) at even times, with a straight line across each loss; n is whole blocks.

    `nearest` is each point's nearest sample in the source, and `phase` is how far it lies
    between two of them, from 0 to 1. `last` is the point of the last sample.
    """

    start: float
    gaze: Floats
    seen: Booleans
    nearest: Integers
    phase: Floats
    last: int
    source_step: float
    in_degrees: bool

    @classmethod
    def of(cls, time: Floats, gaze: Floats, step: float, in_degrees: bool) -> "Grid":
        """Resample gaze, of which at least one sample must be seen."""
        start = float(time[0])
        points = (time - start) / STEP
        seen = ~np.isnan(gaze[0])
        known = [points, *gaze] if seen.all() else [row[seen] for row in (points, *gaze)]
        if step < 0.7 * STEP:
            bins = (known[0] + 0.499).astype(np.intp)
            counts = np.bincount(bins)
            filled = np.flatnonzero(counts)
            known = [(np.bincount(bins, row) / np.maximum(counts, 1))[filled] for row in known]
        size = FRAME * BLOCK
        even = np.arange((int(points[-1] + step / STEP) // size + 1) * size, dtype=float)
        place = np.interp(even, points, np.arange(len(points), dtype=float))
        nearest = np.rint(place).astype(np.intp)
        return cls(
            start=start,
            gaze=np.stack([np.interp(even, known[0], axis - axis[0]) for axis in known[1:]]),
            seen=seen[nearest] & (even <= points[-1] + step / STEP / 2),
            nearest=nearest,
            phase=place - np.floor(place),
            last=round(points[-1]),
            source_step=max(step, STEP),
            in_degrees=in_degrees,
        )

    def __len__(self) -> int:
        return len(self.seen)

    @property
    def time(self) -> Floats:
        return self.start + np.arange(len(self), dtype=float) * STEP

    @cached_property
    def noise(self) -> Floats:
        """Each frame's noise, in the gaze's unit: how much the path bends over the seconds around.

        A steady movement does not bend, and a trimmed mean leaves out the saccades.
        """
        lag = max(round(self.source_step / STEP), FRAME)
        centres = np.arange(0, len(self), FRAME)
        before, after = np.maximum(centres - lag, 0), np.minimum(centres + lag, len(self) - 1)
        early = self.gaze[:, ::FRAME] - self.gaze.take(before, axis=1)
        late = self.gaze.take(after, axis=1) - self.gaze[:, ::FRAME]
        sound = self.seen[::FRAME] & self.seen[before] & self.seen[after]
        bend = length(late - early) / 2
        level = _lower_mean(np.where(sound, bend, np.nan).reshape(-1, BLOCK), 0.7, BLOCK // 4)
        if np.isnan(level).all():
            level[:] = np.nan_to_num(_lower_mean(bend[None, self.seen[::FRAME]], 0.7, 1))
        blocks = np.arange(len(level), dtype=float)
        level = np.interp(blocks, blocks[~np.isnan(level)], level[~np.isnan(level)])
        around = np.arange(len(level))[:, None] + np.arange(_NOISE_BLOCKS) - _NOISE_BLOCKS // 2
        inside = (around >= 0) & (around < len(level))
        level = _lower_mean(np.where(inside, level.take(around, mode="clip"), np.nan), 0.8, 1)
        level = np.maximum(level, self._noise_floor(length(late)))
        return np.asarray(np.interp((np.arange(len(centres)) + 0.5) / BLOCK - 0.5, blocks, level))

    def _noise_floor(self, moves: Floats) -> float:
        """Made-up or heavily filtered signals have no noise to measure against."""
        if self.in_degrees:
            return _NOISE_FLOOR_DEG
        moves = np.sort(moves[moves > 0])
        return float(2e-3 * moves[int(0.98 * len(moves))]) if len(moves) else 1.0

    def degree(self, sound: Booleans) -> float:
        """A degree in the gaze's unit or, without geometry, a length that serves in its place.

        That is a quarter of what the fastest movements among the `sound` points cover in 32 ms.
        """
        if self.in_degrees:
            return 1.0
        path, sound = self.gaze[:, ::FRAME], (sound & self.seen)[::FRAME]
        moves = length(path[:, 4:] - path[:, :-4])[sound[4:] & sound[:-4]]
        fastest = np.sort(moves)[int(0.985 * len(moves))] if len(moves) else 0
        return float(max(fastest / 4, 2 * self.noise.min()))

    def setting(self) -> Floats:
        """What each frame knows of the tracker: its rate and, with geometry, its noise."""
        rows = np.zeros((3, len(self) // FRAME))
        rows[0] = np.log(self.source_step / 0.008) / 2
        if self.in_degrees:
            rows[1] = 1
            rows[2] = np.log(np.minimum(self.noise, 10) / 0.05) / 2
        return rows


def _lower_mean(rows: Floats, share: float, at_least: int) -> Floats:
    """The mean of the lowest values in each row, NaN aside. NaN for a row with too few."""
    count = (~np.isnan(rows)).sum(axis=1)
    kept = np.maximum(np.ceil(count * share), 1)
    lowest = np.where(np.arange(rows.shape[1]) < kept[:, None], np.sort(rows, axis=1), 0)
    return np.where(count >= at_least, lowest.sum(axis=1) / kept, np.nan)
