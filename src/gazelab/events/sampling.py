"""Where a recording's rows follow on from each other, and where some are missing."""

from dataclasses import dataclass
from typing import Self
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import ArrayLike

from gazelab.core.arrays import Booleans, Floats
from gazelab.core.clock import gaps, longest_step
from gazelab.core.errors import InputError
from gazelab.core.recording import Recording

PAUSE_S = 5.0
"""A longer silence is a pause in the recording, even if the source marks no new block."""

_KNOWN: WeakKeyDictionary[Recording, "Sampling"] = WeakKeyDictionary()


@dataclass(frozen=True)
class Sampling:
    """Each array has an entry per sample, about the step from the sample before it."""

    time: Floats
    step_s: float
    paused: Booleans
    joined: Booleans
    dropped: Floats
    """How many samples the tracker would have written in the step, pauses aside."""
    weight: Floats
    """How many samples' time the row stands for: over 1 where the tracker slowed down."""

    @classmethod
    def of(cls, recording: Recording) -> "Sampling":
        """Worked out once for a recording, since most measures need it."""
        if recording not in _KNOWN:
            _KNOWN[recording] = cls._measured(recording)
        return _KNOWN[recording]

    @classmethod
    def _measured(cls, recording: Recording) -> Self:
        rate = recording.rate_hz
        if rate is None or recording.samples["time"].has_nulls():
            raise InputError(
                "This needs samples with time stamps, and the recording has none. "
                "Export the samples too, or give still images a frame rate."
            )
        time = recording.samples["time"].to_numpy()
        steps = np.diff(time, prepend=time[0])
        if (steps < 0).any():
            raise InputError(
                f"Time runs backwards at sample {np.argmax(steps < 0)}. Sort the samples by time."
            )
        long = steps > longest_step(time, recording.has_gaze, in_seconds=True)
        gap = np.r_[False, gaps(time, recording.has_gaze, in_seconds=True)] if long.any() else long
        paused = gap & (steps > PAUSE_S)
        if "block" in recording.samples.columns:
            block = recording.samples["block"]
            paused[1:] |= block.ne_missing(block.shift()).to_numpy()[1:]
        # Samples that come late and in a burst are not missing.
        at, dropped = np.flatnonzero(gap & ~paused), np.zeros(len(time))
        if len(at):
            unhurried = np.flatnonzero(np.r_[steps * rate > 0.5, True])
            burst = unhurried[np.searchsorted(unhurried, at, side="right")] - at - 1
            dropped[at] = np.maximum(np.round(steps[at] * rate) - 1 - burst, 0)
        joined, weight = ~gap & ~paused, np.broadcast_to(1.0, len(time))
        if len(slowed := np.flatnonzero(long & joined)):
            weight = weight.copy()
            weight[slowed - 1] = steps[slowed] * rate
        return cls(time, 1 / rate, paused, joined, dropped, weight)

    @property
    def recorded_s(self) -> float:
        """The time that the samples cover, pauses aside."""
        at = np.flatnonzero(self.paused)
        pauses = self.time[at] - self.time[at - 1] - self.step_s
        return float(self.time[-1] - self.time[0] + self.step_s - pauses.sum())

    def dropped_until(self, time: ArrayLike) -> Floats:
        """How many samples are missing before each time. A gap's are spread evenly over it."""
        at = np.flatnonzero(self.dropped > 0)
        after = np.cumsum(self.dropped[at])
        stamps = np.r_[self.time[0], np.c_[self.time[at - 1], self.time[at]].ravel()]
        counts = np.r_[0, np.c_[after - self.dropped[at], after].ravel()]
        return np.asarray(np.interp(np.asarray(time), stamps, counts))
