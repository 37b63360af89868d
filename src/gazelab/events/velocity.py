"""Speed of gaze over a window given in time, so that it means the same at every rate."""

import numpy as np

from gazelab.core.arrays import Floats


def window_span(time: Floats, step: float, window_s: float) -> int:
    """The number of steps nearest to the window: at least one, if there are two samples."""
    return min(max(round(window_s / step), 1), len(time) - 1)


def speed_ahead(time: Floats, gaze: Floats, step: float, span: int) -> Floats:
    """The speed from each sample to the one `span` later.

    Stamps that nearly coincide count as half their usual distance apart: the rest is jitter.
    """
    distance: Floats = np.hypot(*(gaze[:, span:] - gaze[:, :-span]))
    distance /= np.maximum(time[span:] - time[:-span], span * step / 2)
    return distance


def speed(time: Floats, gaze: Floats, step: float, window_s: float) -> Floats:
    """Each sample's speed over the window around it. The shortest runs to the next sample."""
    span = window_span(time, step, window_s)
    if span == 0:
        return np.zeros(len(time))
    return np.pad(speed_ahead(time, gaze, step, span), (span // 2, span - span // 2), mode="edge")
