"""Telling closed eyes from eyes that look down, with the frames before and after at hand."""

import numpy as np
from scipy import ndimage

from gazelab.camera.eyes import CLOSED_OPENNESS
from gazelab.core.arrays import Booleans, Floats

_DIP = 0.55  # of the gap before and after
_BRIEFER_THAN_A_GLANCE_S = 0.25
_LID_TRAVEL_S = 0.1


def blinking(times: Floats | None, lid_gaps: Floats, open_gap: float) -> Booleans:
    """Which frames show closed eyes. A gap is NaN where the eyes were not seen.

    Lids that nearly meet are closed. Lids half down are what looking down does too, so they count
    only beside such a frame, or when they are up again sooner than a glance could be. That also
    catches the blinks that small or dim eyes blur into shallow dips.
    """
    closed = lid_gaps < CLOSED_OPENNESS * open_gap
    if times is None or len(times) < 3 or (step := np.median(np.diff(times))) <= 0:
        return closed
    gaps = np.nan_to_num(lid_gaps)
    glance, travel = (
        int(s / step / 2 + 0.5) for s in (_BRIEFER_THAN_A_GLANCE_S, 2 * _LID_TRAVEL_S)
    )
    if step > _BRIEFER_THAN_A_GLANCE_S / 2:
        return closed
    closed |= lid_gaps < _DIP * ndimage.grey_closing(gaps, size=2 * glance + 1)
    half_down = lid_gaps < _DIP * ndimage.maximum_filter1d(gaps, size=4 * travel + 1)
    return np.asarray(ndimage.binary_dilation(closed, iterations=max(travel, 1), mask=half_down))
