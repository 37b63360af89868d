"""The iris and the lids within each eye, and which frames show a blink."""

import cmath
from typing import NamedTuple

import numpy as np
from scipy import ndimage

from gazelab.camera.face.mesh import Face
from gazelab.core.arrays import Booleans, Floats
from gazelab.core.clock import sampling_interval

EYE_WIDTH = 0.43  # of the span between the eyes, which is steadier than an eye's own corners
TYPICAL_OPEN_GAP = 0.28
CLOSED_OPENNESS = 0.3  # The lowest gaze on a screen leaves the lids 0.4 of their open gap.

# Sums over an eye's outline: the corners' midpoint, the line between them, the upper and the
# lower lid's middle.
_SUMS = np.zeros((4, 16))
_SUMS[0, [0, 8]] = 1 / 2
_SUMS[1, [0, 8]] = -1, 1
_SUMS[2, 11:14] = _SUMS[3, 3:6] = 1 / 3

# Sums over an eye's outline and its iris: the iris and the two lids, from the corners' midpoint.
_OFFSETS = np.block([[np.zeros(16), 1], [_SUMS[2:], np.zeros((2, 1))]]) - np.append(_SUMS[0], 0)


class Eyes(NamedTuple):
    """Pairs of offsets from the middle of each eye's corners, in eye widths, right and down."""

    iris_x: Floats
    iris_y: Floats
    upper_lid: Floats
    lower_lid: Floats

    @property
    def lid_gaps(self) -> Floats:
        return np.maximum(self.lower_lid - self.upper_lid, 0)


def eyes_of(face: Face) -> Eyes:
    # As complex numbers, one division levels and scales.
    middle, across, upper, lower = _SUMS @ (face.eyes[:, :16] @ (1, 1j)).T
    level = middle[1] - middle[0]
    offsets = np.array([face.irises[:, 0] @ (1, 1j), upper, lower]) - middle
    offsets /= level / abs(level) * abs(across)
    return Eyes(offsets[0].real, *offsets.imag)


def landmarks_of(face: Face, span: float, roll: float) -> Floats:
    """Seven offsets in average eye widths, to the right and down.

    The eyes' mean iris (x, y), upper lid and lower lid, then half their difference in the first
    three.
    """
    points = np.concatenate([face.eyes[:, :16], face.irises[:, :1]], axis=1) @ (1, 1j)
    first, second = points @ _OFFSETS.T / cmath.rect(2 * span * EYE_WIDTH, roll)
    iris, upper, lower = (first + second).tolist()
    irises, uppers, _ = (first - second).tolist()
    means = iris.real, iris.imag, upper.imag, lower.imag
    return np.array([*means, irises.real, irises.imag, uppers.imag])


_DIP = 0.55  # of the gap before and after
_BRIEFER_THAN_A_GLANCE_S = 0.25
_LID_TRAVEL_S = 0.1
_LEAST_BLINKS = 3
_NEARLY_SHUT = 0.2  # of the way from shut to open


def blinking(times: Floats | None, lid_gaps: Floats, open_gap: float) -> Booleans:
    """Which frames show closed eyes. A gap is NaN where the eyes were not seen.

    Lids that nearly meet are closed. Lids half down are what looking down does too, so they count
    only beside such a frame, or when they are up again sooner than a glance could be. That also
    catches the blinks that small or dim eyes blur into shallow dips, and those in turn show how
    long closures look in this recording.
    """
    closed = lid_gaps < CLOSED_OPENNESS * open_gap
    if times is None or len(times) < 3 or not (step := sampling_interval(times)):
        return closed
    gaps = np.nan_to_num(lid_gaps)
    glance, travel = (
        int(s / step / 2 + 0.5) for s in (_BRIEFER_THAN_A_GLANCE_S, 2 * _LID_TRAVEL_S)
    )
    if step > _BRIEFER_THAN_A_GLANCE_S / 2:
        return closed
    closed |= lid_gaps < _DIP * ndimage.grey_closing(gaps, size=2 * glance + 1)
    closed |= lid_gaps < _shut_level(lid_gaps, closed, open_gap)
    half_down = lid_gaps < _DIP * ndimage.maximum_filter1d(gaps, size=4 * travel + 1)
    return np.asarray(ndimage.binary_dilation(closed, iterations=max(travel, 1), mask=half_down))


def _shut_level(lid_gaps: Floats, closed: Booleans, open_gap: float) -> float:
    """The gap that the deeper blinks reach, and a margin."""
    blinks, count = ndimage.label(closed)
    if count < _LEAST_BLINKS:
        return 0.0
    shut = float(np.quantile(ndimage.minimum(lid_gaps, blinks, range(1, count + 1)), 0.25))
    # Without a calibration `open_gap` is only typical, and this person's may be much wider.
    return shut + _NEARLY_SHUT * (max(open_gap, float(np.nanquantile(lid_gaps, 0.9))) - shut)
