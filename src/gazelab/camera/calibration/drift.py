"""The offset that grows after a calibration, learnt from looks whose place is known."""

import math

import numpy as np

from gazelab.core.arrays import Floats

# Standard deviations, in radians.
_FIRST_OFFSET = 0.06
_WANDER = 0.006  # in a second, and ten times that in a hundred
_LOOK = 0.025
_STRAY = 3.0  # standard deviations


class Drift:
    """A Kalman filter for the offset in yaw and pitch. The older a look is, the less it counts."""

    def __init__(self) -> None:
        self.offset, self.n_looks = np.zeros(2), 0
        self._variance, self._time = _FIRST_OFFSET**2, math.inf
        self._stray: Floats | None = None

    def learn(self, offset: Floats, time: float | None) -> None:
        """Take in the offset that one look shows. Looks with no time count as a second apart.

        People also click where they do not look. So a look that is far from the offset is set
        aside, unless the next one agrees: the person has then moved, and the old offset is dropped.
        """
        elapsed = 1.0 if time is None else max(time - self._time, 0)
        self._time = math.inf if time is None else time
        self._variance = min(self._variance + elapsed * _WANDER**2, _FIRST_OFFSET**2)
        stray, self._stray = self._stray, None
        if math.dist(offset, self.offset) <= _STRAY * math.sqrt(self._variance + _LOOK**2):
            gain = self._variance / (self._variance + _LOOK**2)
            self.offset = self.offset + gain * (offset - self.offset)
            self._variance *= 1 - gain
        elif stray is not None and math.dist(offset, stray) <= _STRAY * math.sqrt(2) * _LOOK:
            self.offset, self._variance = (offset + stray) / 2, _LOOK**2 / 2
        else:
            self._stray = offset
            return
        self.n_looks += 1
