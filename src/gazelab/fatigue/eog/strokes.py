"""Strokes: the stretches in which a channel moves one way, by thresholds on its derivative."""

from dataclasses import dataclass, fields, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from gazelab.core.arrays import Floats, Integers
from gazelab.events.kinds import runs
from gazelab.fatigue.eog.conditioning import RIPPLE, Channel

_EDGE = 0.15  # A stroke begins and ends at this share of its own peak velocity.
SLOW_HZ = 4.0
SLOW_PACE_S = 0.13


@dataclass(frozen=True, eq=False)
class Strokes:
    """In order of time. `start` and `stop` are the samples at a stroke's two ends.

    `size` is signed. `strength` is the peak velocity in standard deviations of its noise, and
    `speed` is the peak velocity at the paper's 10 Hz, whichever filter found the stroke.
    """

    start: Integers
    stop: Integers
    size: Floats
    strength: Floats
    speed: Floats

    @classmethod
    def of(cls, channel: Channel, least_sd: float) -> Self:
        """Noise breaks a slow stroke into weak pieces, so a second, lower filter finds those."""
        quick = cls._through(channel, channel.smooth, least_sd)
        slow = cls._through(channel, channel.low_passed(SLOW_HZ), least_sd)
        return quick._joined(channel, slow[slow.pace_s > SLOW_PACE_S])

    @classmethod
    def _through(cls, channel: Channel, smooth: Floats, least_sd: float) -> Self:
        velocity = channel.derivative(smooth)
        noise, rising = channel.noise(velocity), velocity > 0
        magnitude = np.abs(velocity, out=velocity)
        starts, stops = runs((magnitude > noise / 2) * (1 + rising.view(np.int8)))
        peaks = np.maximum.reduceat(magnitude, starts)
        strength = peaks / noise[starts]
        chosen = strength >= least_sd
        edges = np.where(chosen, _EDGE * peaks, np.inf).astype(np.float32)
        moving = np.flatnonzero(magnitude >= edges.repeat(stops - starts))
        first = moving[np.searchsorted(moving, starts[chosen])]
        last = np.minimum(moving[np.searchsorted(moving, stops[chosen]) - 1] + 1, len(smooth) - 1)
        speed = peak_between(np.abs(channel.velocity), first, last)
        size = smooth[last] - smooth[first]
        touching = first[1:] - last[:-1] < channel.samples(0.05)
        beside = np.zeros(len(size))
        beside[1:] = np.abs(size[:-1]) * touching
        beside[:-1] = np.maximum(beside[:-1], np.abs(size[1:]) * touching)
        return cls(first, last, size, strength[chosen], speed)[np.abs(size) > RIPPLE * beside]

    def _joined(self, channel: Channel, slow: Self) -> Self:
        """These strokes, with a slow one in place of the pieces that it explains."""
        middles = (self.start + self.stop) / 2
        kept, used = np.ones(len(middles), bool), np.zeros(len(slow.start), bool)
        start, stop, strength = slow.start.copy(), slow.stop.copy(), self.strength.copy()
        spans = zip(*np.searchsorted(middles, [start, stop]).tolist(), strict=True)
        for index, (first, last) in enumerate(spans):
            pieces = self.size[first:last] / slow.size[index]
            if len(pieces) and pieces.max() > 0.85:  # Unbroken, and then the sharper of the two
                whole = first + pieces.argmax()
                strength[whole] = max(strength[whole], slow.strength[index])
                continue
            if len(pieces) and pieces.min() < -0.1:
                continue
            kept[first:last], used[index] = False, True
            # The lower filter smears a stroke into its neighbours.
            start[index] = max(start[index], self.stop[first - 1] if first else 0)
            stop[index] = min([stop[index], *self.start[last : last + 1]])
        size = channel.smooth[stop] - channel.smooth[start]
        used &= (stop > start) & (size * slow.size > 0)
        quick = replace(self, strength=strength)
        parts = quick[kept], replace(slow, start=start, stop=stop, size=size)[used]
        joined = type(self)(
            *(np.concatenate([getattr(part, f.name) for part in parts]) for f in fields(self))
        )
        return joined[np.argsort(joined.start, kind="stable")]

    def spanning(self, channel: Channel, first: Integers, last: Integers) -> Self:
        """One stroke from each `first` stroke to its `last`."""
        start, stop = self.start[first], self.stop[last]
        strength, speed = (
            peak_between(np.append(values, 0), first, last + 1)
            for values in (self.strength, self.speed)
        )
        size = channel.smooth[stop] - channel.smooth[start]
        return type(self)(start, stop, size, strength, speed)

    def __getitem__(self, chosen: NDArray[Any]) -> Self:
        return type(self)(*(getattr(self, field.name)[chosen] for field in fields(self)))

    @property
    def pace_s(self) -> Floats:
        """Amplitude over peak velocity: how long it would take at full speed, in any unit."""
        return np.asarray(np.abs(self.size) / np.maximum(self.speed, 1e-30))


def peak_between(values: Floats, starts: Integers, stops: Integers) -> Floats:
    """The greatest value from each start to its stop. They are in order of time."""
    if not len(starts):
        return np.zeros(0)
    return np.asarray(np.maximum.reduceat(values, np.column_stack([starts, stops]).ravel())[::2])
