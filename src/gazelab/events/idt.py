"""Identification by dispersion threshold."""

from dataclasses import dataclass

import numpy as np

from gazelab.core.arrays import Floats
from gazelab.core.intervals import true_runs
from gazelab.events.detector import Detector
from gazelab.events.kinds import Label, Labels
from gazelab.events.segments import GazeSegment, SignalProperties


@dataclass(frozen=True, kw_only=True)
class IDT(Detector):
    """A fixation lasts while its width plus its height stays within the threshold.

    What lies between fixations is reported as a saccade, and so is the sample that ends one, so
    that two fixations never touch. Slow pursuit becomes a chain of fixations. It needs geometry.

    Args:
        threshold_deg: The largest dispersion.
        min_fixation_ms: The shortest fixation.
        max_dropout_ms: A shorter loss does not end the event around it.
    """

    name = "idt"
    needs_degrees = True

    threshold_deg: float = 1.0
    min_fixation_ms: float = 100.0

    def label(self, segment: GazeSegment, signal: SignalProperties, at: Floats) -> Labels:
        gaze = segment.filled()
        window = max(int(np.ceil(self.min_fixation_ms / 1000 / segment.step - 1e-6)), 1)
        labels = np.full(len(segment.time), Label.SACCADE, dtype=np.int8)
        for start, stop in zip(*true_runs(segment.usable(self.max_dropout_ms / 1000)), strict=True):
            if stop - start >= window:
                self._mark_fixations(gaze[:, start:stop], window, labels[start:stop])
        return segment.hold(labels, at)

    def _mark_fixations(self, gaze: Floats, window: int, labels: Labels) -> None:
        from scipy.ndimage import maximum_filter1d, minimum_filter1d

        ahead = {"size": window, "origin": -(window // 2)}
        spread = (maximum_filter1d(gaze, **ahead) - minimum_filter1d(gaze, **ahead)).sum(axis=0)
        seeds = np.flatnonzero(spread[: len(labels) - window + 1] <= self.threshold_deg)
        stop = -1
        while (seed := np.searchsorted(seeds, stop + 1)) < len(seeds):
            start = seeds[seed]
            stop = start + self._length(gaze[:, start:], window)
            labels[start:stop] = Label.FIXATION

    def _length(self, gaze: Floats, reach: int) -> int:
        """How many samples from the first stay within the threshold."""
        while True:
            reach *= 4
            part = gaze[:, :reach]
            spread = np.maximum.accumulate(part, axis=1) - np.minimum.accumulate(part, axis=1)
            length = int(np.searchsorted(spread.sum(axis=0), self.threshold_deg, side="right"))
            if length < reach:
                return length

    def describe(self) -> str:
        return (
            f"I-DT (Salvucci & Goldberg, 2000; dispersion up to {self.threshold_deg:g} deg, "
            f"fixations of at least {self.min_fixation_ms:g} ms)"
        )
