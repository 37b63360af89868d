"""What speaks for a place as the next fixation: its saliency and how it lies to the path so far."""

import numpy as np
from numpy.typing import NDArray

from gazelab.core.arrays import Floats
from gazelab.saliency.maps import Map, Size, as_density, blurred, shrunk, size_of, values_at

CUES = 21
_MAP_CELLS = 120_000
_SURROUND_DEG = 1.5
_REMEMBERED = 12


class Scene:
    """A stimulus's density. Places on it are x, y in degrees from the top left."""

    def __init__(self, saliency: Map, size: Size, degree_px: float) -> None:
        self.extent = np.divide(size, degree_px)
        self.density = as_density(saliency, shrunk(size, _MAP_CELLS))
        self._cells_per_degree = size_of(self.density) / self.extent
        surround = blurred(self.density, _SURROUND_DEG * self._cells_per_degree[0])
        self._levels = np.dstack(
            [np.log(one * one.size).clip(-9, 6) / 3 for one in (self.density, surround)]
        )

    def share_at(self, places: Floats) -> Floats:
        """The density, as a multiple of an even one."""
        shares = values_at(self.density, places * self._cells_per_degree)
        return np.asarray(shares * self.density.size)

    def cues(self, places: Floats, path: Floats) -> NDArray[np.float32]:
        """Places x `CUES`. Before the first fixation, the eye is taken to rest at the centre."""
        trail = np.vstack([self.extent / 2, path])[-_REMEMBERED - 1 :].astype(np.float32)
        x, y = places.T.astype(np.float32)
        across, down = x - trail[::-1, :1], y - trail[::-1, 1:]
        squares = across**2 + down**2
        length = np.sqrt(squares[0]) + 1e-3
        cos, sin = across[0] / length, down[0] / length
        last = trail[-1] - trail[-2] if len(path) else np.zeros(2, np.float32)
        last_length = float(np.hypot(*last)) + 1e-3
        onward = (cos * last[0] + sin * last[1]) / last_length
        # Row 0 is the present fixation, and row 1 the one before.
        close, near = (np.exp(np.maximum(-squares / (2 * s * s), -30)) for s in (1, 2.5))
        visited = min(len(path), _REMEMBERED)
        columns = (
            *values_at(self._levels, places * self._cells_per_degree).T,
            values_at(self._levels, trail[-1] * self._cells_per_degree)[0, 0],
            np.hypot(x / self.extent[0] - 0.5, y / self.extent[1] - 0.5) * 4 - 1,
            # Length.
            np.log(length + 0.3) - 1.5,
            close[0],
            near[0],
            np.log(last_length + 0.3) - 1.5,
            # Direction, on the screen and against the last saccade.
            cos,
            sin,
            cos**2 - sin**2,
            1 - 8 * (cos * sin) ** 2,
            onward,
            onward**8,
            # Return.
            close[1:2].sum(axis=0),
            near[1:2].sum(axis=0),
            np.tanh(close[2:visited].sum(axis=0)),
            np.tanh(near[2:visited].sum(axis=0)),
            # Time on the stimulus.
            not len(path),
            1 / (1 + visited),
            visited / _REMEMBERED,
        )
        cues = np.empty((CUES, len(places)), np.float32)
        for row, column in zip(cues, columns, strict=True):
            row[:] = column
        return cues.T
