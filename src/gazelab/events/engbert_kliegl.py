"""The noise-scaled velocity threshold of Engbert and Kliegl (2003)."""

from dataclasses import dataclass

import numpy as np

from gazelab.core.arrays import Floats
from gazelab.core.intervals import runs
from gazelab.events.detector import Detector
from gazelab.events.kinds import Label, Labels
from gazelab.events.segments import GazeSegment, SignalProperties


@dataclass(frozen=True, kw_only=True)
class EngbertKliegl(Detector):
    """A saccade leaves an ellipse of `threshold_sd` median-based standard deviations in velocity.

    It needs no geometry, and finds microsaccades where the noise allows. Velocity is the paper's,
    over five samples, and the deviations are those of each stretch without a gap.

    Args:
        threshold_sd: The paper's lambda.
        min_saccade_ms: The shortest saccade.
        max_dropout_ms: A shorter loss does not end the event around it.
    """

    name = "engbert-kliegl"

    threshold_sd: float = 6.0
    min_saccade_ms: float = 12.0

    def label(self, segment: GazeSegment, signal: SignalProperties, at: Floats) -> Labels:
        radius = np.zeros(len(segment.time))
        if len(segment.time) >= 5 and segment.seen[2:-2].any():
            elapsed = np.maximum(_five_point(segment.time), 3 * segment.step)
            for axis in segment.filled():
                velocity = _five_point(axis) / elapsed
                if deviation := _deviation(velocity[segment.seen[2:-2]]):
                    radius[2:-2] += (velocity / (self.threshold_sd * deviation)) ** 2
        fast = radius > 1
        starts, stops = runs(fast)
        long_enough = (
            stops - starts
        ) * segment.step >= self.min_saccade_ms / 1000 - segment.step / 10
        fast &= np.repeat(long_enough, stops - starts)
        return np.where(segment.hold(fast, at), np.int8(Label.SACCADE), np.int8(Label.FIXATION))

    def describe(self) -> str:
        return (
            f"the method of Engbert & Kliegl (2003; threshold {self.threshold_sd:g} median-based "
            f"standard deviations, saccades of at least {self.min_saccade_ms:g} ms)"
        )


def _five_point(values: Floats) -> Floats:
    return (values[4:] - values[:-4]) + (values[3:-1] - values[1:-3])


def _deviation(velocity: Floats) -> float:
    """By medians, or by means where most samples repeat and the median is zero."""
    variance = np.median(velocity**2) - np.median(velocity) ** 2
    return float(np.sqrt(variance) if variance > 1e-12 * velocity.var() else velocity.std())
