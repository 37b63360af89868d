"""Identification by velocity threshold."""

from dataclasses import dataclass

import numpy as np

from gazelab.core.arrays import Floats
from gazelab.events.detector import Detector
from gazelab.events.kinds import Label, Labels
from gazelab.events.trace import Signal, Trace, speed


@dataclass(frozen=True, kw_only=True)
class IVT(Detector):
    """Gaze faster than the threshold is a saccade, and the rest is fixation.

    A `window_ms` of 0 gives the point-to-point speed of Salvucci and Goldberg (2000). A fixation
    shorter than `min_fixation_ms` is left out. Noise above the threshold becomes saccades.
    """

    name = "ivt"
    needs_degrees = True

    threshold_deg_s: float = 30.0
    window_ms: float = 20.0
    min_fixation_ms: float = 60.0

    @property
    def min_fixation_s(self) -> float:
        return self.min_fixation_ms / 1000

    def label(self, trace: Trace, signal: Signal, at: Floats) -> Labels:
        speeds = speed(trace.time, trace.filled(), trace.step, self.window_ms / 1000)
        fast = trace.hold(speeds > self.threshold_deg_s, at)
        return np.where(fast, np.int8(Label.SACCADE), np.int8(Label.FIXATION))

    def describe(self) -> str:
        window = f"over {self.window_ms:g} ms" if self.window_ms else "from sample to sample"
        return (
            f"I-VT (Salvucci & Goldberg, 2000; threshold {self.threshold_deg_s:g} deg/s, velocity "
            f"{window}, fixations of at least {self.min_fixation_ms:g} ms)"
        )
