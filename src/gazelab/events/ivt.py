"""Identification by velocity threshold."""

from dataclasses import dataclass

import numpy as np

from gazelab.core.arrays import Floats
from gazelab.events.detector import Detector
from gazelab.events.kinds import Label, Labels
from gazelab.events.segments import GazeSegment, SignalProperties, speed


@dataclass(frozen=True, kw_only=True)
class IVT(Detector):
    """Gaze faster than the threshold is a saccade, and the rest is fixation. It needs geometry.

    Args:
        threshold_deg_s: Noise above it becomes saccades.
        window_ms: Speed is taken over this. 0 gives the point-to-point speed of Salvucci and
            Goldberg (2000).
        min_fixation_ms: A shorter fixation is left out.
        max_dropout_ms: A shorter loss does not end the event around it.
    """

    name = "ivt"
    needs_degrees = True

    threshold_deg_s: float = 30.0
    window_ms: float = 20.0
    min_fixation_ms: float = 60.0

    @property
    def min_fixation_s(self) -> float:
        return self.min_fixation_ms / 1000

    def label(self, segment: GazeSegment, signal: SignalProperties, at: Floats) -> Labels:
        speeds = speed(segment.time, segment.filled(), segment.step, self.window_ms / 1000)
        fast = segment.hold(speeds > self.threshold_deg_s, at)
        return np.where(fast, np.int8(Label.SACCADE), np.int8(Label.FIXATION))

    def describe(self) -> str:
        window = f"over {self.window_ms:g} ms" if self.window_ms else "from sample to sample"
        return (
            f"I-VT (Salvucci & Goldberg, 2000; threshold {self.threshold_deg_s:g} deg/s, velocity "
            f"{window}, fixations of at least {self.min_fixation_ms:g} ms)"
        )
