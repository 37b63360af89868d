"""What an eye tracker makes of a true gaze signal: sampling, noise, smoothing and loss."""

from dataclasses import asdict, dataclass

import numpy as np
from scipy.signal import lfilter

from gazelab.core.arrays import Booleans, Floats
from gazelab.core.errors import InputError


@dataclass(frozen=True, kw_only=True)
class TrackerModel:
    """A tracker's faults. Noise is a standard deviation along each axis.

    `jitter` is the spread of the steps as a share of one step. `noise_deg` is white;
    `wander_deg` has a memory of `wander_ms`. `unsteadiness` lets the noise wax and wane, as the
    spread of its logarithm. `smoothing_ms` is about the lag of the tracker's own filter.
    `loss_share` of the time is lost, in spells of `loss_ms` on average. With `held_ms`, the
    tracker repeats each estimate for that long.
    """

    rate_hz: float = 500.0
    jitter: float = 0.0
    noise_deg: float = 0.02
    wander_deg: float = 0.0
    wander_ms: float = 50.0
    vertical_noise_ratio: float = 1.0
    unsteadiness: float = 0.0
    spikes_per_s: float = 0.0
    smoothing_ms: float = 0.0
    held_ms: float = 0.0
    resolution_deg: float = 0.0
    loss_share: float = 0.0
    loss_ms: float = 100.0

    def __post_init__(self) -> None:
        for name, value in asdict(self).items():
            may_be_zero = name not in ("rate_hz", "wander_ms", "loss_ms")
            limit = 1 if name == "loss_share" else np.inf
            if not (0 < value < limit or (may_be_zero and value == 0)):
                raise InputError(f"The tracker's {name} is {value}. Give 0 < {name} < {limit}.")

    def record(self, time: Floats, gaze: Floats, rng: np.random.Generator) -> tuple[Floats, Floats]:
        """Sample a 2 x n signal, in which NaN is a hidden eye. Returns the stamps and the gaze."""
        count = int((time[-1] - time[0]) * self.rate_hz + 1e-6) + 1
        ticks = np.arange(count, dtype=float)
        if self.jitter:
            ticks[1:] = rng.lognormal(-(self.jitter**2) / 2, self.jitter, count - 1).cumsum()
        stamps = time[0] + ticks / self.rate_hz
        stamps = stamps[stamps <= time[-1] + 1e-9]
        sampled = np.stack([np.interp(stamps, time, axis) for axis in gaze])
        return stamps, self.disturb(sampled, rng)

    def disturb(self, gaze: Floats, rng: np.random.Generator) -> Floats:
        """Add this tracker's faults to samples that are already at its rate."""
        count = gaze.shape[1]
        noise = rng.normal(0, self.noise_deg, gaze.shape)
        noise += self.wander_deg * wander(rng, count, self.wander_ms / 1000 * self.rate_hz)
        noise *= np.exp(self.unsteadiness * wander(rng, count, 0.5 * self.rate_hz)[0])
        noise[1] *= self.vertical_noise_ratio
        for start in rng.integers(0, count, rng.poisson(self.spikes_per_s * count / self.rate_hz)):
            # A sample or a few that go astray, as when one eye of the two drops out.
            length = 1 + rng.poisson(0.004 * rng.lognormal(0, 0.9) * self.rate_hz)
            size = 6 * (self.noise_deg + self.wander_deg) * rng.lognormal(0, 0.8)
            noise[:, start : start + length] += rng.normal(0, size, (2, 1))
        gaze = gaze + noise
        seen = np.isfinite(gaze).all(axis=0) & ~self._losses(count, rng)
        if self.smoothing_ms and seen.any():
            memory = np.exp(-2000 / (self.smoothing_ms * self.rate_hz))
            two_stages = [(1 - memory) ** 2], [1, -2 * memory, memory**2]
            first = gaze[:, seen][:, :1]
            gaze[:, seen] = first + lfilter(*two_stages, gaze[:, seen] - first)
        if (held := self.held_ms / 1000 * self.rate_hz) > 1:
            fresh = np.ceil(np.arange(count) // held * held).astype(int)
            gaze, seen = gaze[:, fresh], seen[fresh]
        if self.resolution_deg:
            gaze = np.round(gaze / self.resolution_deg) * self.resolution_deg
        gaze[:, ~seen] = np.nan
        return gaze

    def _losses(self, count: int, rng: np.random.Generator) -> Booleans:
        lost = np.zeros(count, dtype=bool)
        usual = max(self.loss_ms / 1000 * self.rate_hz, 1)
        # Spells may overlap, so more are drawn than the share alone asks for.
        spells = rng.poisson(-np.log1p(-self.loss_share) * count / usual)
        starts, lengths = rng.integers(0, count, spells), rng.geometric(1 / usual, spells)
        for start, length in zip(starts, lengths, strict=True):
            lost[start : start + length] = True
        return lost


WEBCAM = TrackerModel(
    rate_hz=30, jitter=0.1, noise_deg=0.6, wander_deg=0.3, wander_ms=300, loss_share=0.02
)


def wander(rng: np.random.Generator, count: int, memory_samples: float) -> Floats:
    """Two series of unit variance that forget their past at the given pace."""
    memory = np.exp(-1 / memory_samples)
    shocks = rng.normal(size=(2, count))
    shocks[:, 1:] *= np.sqrt(1 - memory**2)
    return np.asarray(lfilter([1], [1, -memory], shocks))
