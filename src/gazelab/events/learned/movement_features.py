"""What the first network sees: movement at several time scales, in units of the local noise."""

import numpy as np
from scipy.ndimage import uniform_filter1d

from gazelab.events.learned.grid import FRAME, Grid, Singles, length

_SCALES = (4, 16, 48)
"""Grid points on each side: 8, 32 and 96 ms."""
_LARGEST = 1e4


def movement_features(grid: Grid) -> Singles:
    """A row per frame."""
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
    heading = uniform_filter1d(short * length(short) ** 1.5, 33, origin=9, output=np.float64)
    heading = (heading / (length(heading) + 1e-3)).astype(np.float32)
    by_point = [
        length(ahead),
        (ahead * heading).sum(axis=0),
        length(short),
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
