"""A channel made ready for the detectors: near 100 Hz, without spikes, and with its noise known."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import polars as pl
import scipy

from gazelab.core.arrays import Booleans, Floats, Integers
from gazelab.core.recording.eog import Eog, Signal

LOW_PASS_HZ = 10.0
RIPPLE = 0.06  # The filter leaves up to this share of a large step on either side of it.
_WORKING_HZ = 100  # Every rate is brought to between this and twice this.
_SPIKE_S = 0.03
_BRIDGED_S = 0.04
_NOISE_BLOCK_S, _NOISE_BLOCKS = 5.0, 9
# Blinks can fill half of a block, so a lower quantile stands in for the median deviation.
_QUANTILE, _QUANTILE_SD = 0.4, 0.524
_HIGH_PASSES_HZ = np.geomspace(0.04, 2, 40)
_LEAST_GAIN, _LEAST_GAIN_S = 0.001, 0.5  # in log likelihood: per sample, and times the seconds


@dataclass(frozen=True, eq=False)
class Channel:
    """`values` runs straight across the samples that are `lost`, so that filters can pass.

    `high_pass_hz` is the amplifier's filter, as far as it was found and undone.
    """

    values: Floats
    lost: Booleans
    rate_hz: float
    start_s: float
    high_pass_hz: float = 0.0

    @classmethod
    def of(cls, eog: Eog, samples: Signal) -> Self:
        factor = max(1, int(eog.rate_hz / _WORKING_HZ + 1e-6))
        blocks = samples[: len(samples) // factor * factor].reshape(-1, factor)
        values = np.einsum("ij->i", blocks, dtype=float) / factor
        rate, start = eog.rate_hz / factor, eog.start_s + (factor - 1) / 2 / eog.rate_hz
        partial = np.flatnonzero(np.isnan(values))
        partial = partial[~np.isnan(blocks[partial]).all(axis=1)]
        values[partial] = np.nanmean(blocks[partial], axis=1)
        lost = np.isnan(values)
        if lost.all():
            return cls(np.zeros(2), np.ones(2, bool), rate, start)
        values = _without_spikes(_dithered(bridge(values, lost)), rate)
        values -= values[0]
        lost = scipy.ndimage.binary_opening(lost, np.ones(int(_BRIDGED_S * rate) + 1))
        if (finer := int(np.ceil(_WORKING_HZ / rate - 1e-6))) > 1:
            values = scipy.signal.resample_poly(
                values, finer, 1, window=("kaiser", 12), padtype="edge"
            )
            lost, rate = lost.repeat(finer), rate * finer
        return cls(values, lost, rate, start)._without_high_pass()

    def _without_high_pass(self) -> Self:
        """A high-pass lets each step sink back, so that a saccade looks like a blink.

        It sinks in proportion to its level. The cut-off is the one that leaves the eyes stillest.
        """
        seen = np.flatnonzero(~self.lost)
        if not len(seen):
            return self
        zero, some = self.values[seen].mean(), seen[:: len(seen) // 30_000 + 1]
        level, velocity = self.smooth[some] - zero, self.velocity[some]
        scale, above = max(1.5 * np.median(np.abs(velocity)), 1e-30), level > 0

        def unrest(hertz: float) -> Floats:
            """Of the samples below zero, and of those above."""
            each = np.log1p(((velocity + 2 * np.pi * hertz * level) / scale) ** 2)
            return np.asarray(np.bincount(above, each, minlength=2) / len(each))

        gains = unrest(0) - np.array([*map(unrest, _HIGH_PASSES_HZ)])
        # A reopening lid sinks too, but only a filter also brings the signal back from below.
        if gains.min(axis=1).max() < max(_LEAST_GAIN, _LEAST_GAIN_S * self.rate_hz / len(seen)):
            return self
        hertz = float(_HIGH_PASSES_HZ[gains.sum(axis=1).argmax()])
        sunk = np.where(self.lost, 0, self.values - zero)
        sunk = (sunk.cumsum() - sunk / 2) * (2 * np.pi * hertz / self.rate_hz)
        return replace(self, values=self.values + sunk, high_pass_hz=hertz)

    def time(self, index: Floats | Integers) -> Floats:
        return np.asarray(self.start_s + index / self.rate_hz)

    def samples(self, seconds: float) -> int:
        return max(1, round(seconds * self.rate_hz))

    def low_passed(self, hertz: float, values: Floats | None = None) -> Floats:
        # Second order, twice: a steeper filter rings, and a saccade's ringing looks like a return.
        sections = scipy.signal.butter(2, hertz, fs=self.rate_hz, output="sos")
        values = self.values if values is None else values
        padding = min(len(values) - 1, self.samples(1 / hertz))
        return np.asarray(
            scipy.signal.sosfiltfilt(sections, values, padtype="even", padlen=padding)
        )

    @cached_property
    def smooth(self) -> Floats:
        return self.low_passed(LOW_PASS_HZ)

    @cached_property
    def velocity(self) -> Floats:
        return self.derivative(self.smooth)

    def derivative(self, values: Floats) -> Floats:
        return np.gradient(values) * self.rate_hz if len(values) > 1 else np.zeros(len(values))

    def noise(self, values: Floats | Signal) -> Signal:
        """The robust standard deviation about zero, as it changes over the recording."""
        size = min(self.samples(_NOISE_BLOCK_S), len(values))
        count = len(values) // size
        blocks = np.abs(values[: count * size]).reshape(count, size)
        blocks.sort(axis=1)
        good = ~self.lost[: count * size].reshape(count, size).any(axis=1)
        if good.any():
            spreads = blocks[good, int(_QUANTILE * size)]
            spreads = scipy.ndimage.median_filter(spreads, _NOISE_BLOCKS, mode="mirror")
            spreads = np.interp(np.arange(count + 1), np.flatnonzero(good), spreads)
        else:
            known = np.abs(values[~self.lost])
            spreads = np.full(count + 1, np.quantile(known, _QUANTILE) if len(known) else np.inf)
        # Where a filter left no noise, the movements themselves set the scale.
        floor = max(np.median(blocks[:, -1]) / 300, 1e-30)
        noise = np.maximum(spreads / _QUANTILE_SD, floor).astype(np.float32)
        return np.asarray(noise.repeat(size)[: len(values)])

    def touches_loss(self, starts: Integers, stops: Integers) -> Booleans:
        lost = np.flatnonzero(self.lost)
        return np.asarray(np.searchsorted(lost, stops + 2) > np.searchsorted(lost, starts - 2))

    def during(self, events: pl.DataFrame, margin_s: float = 0.0) -> Booleans:
        """The samples inside the events."""
        edges = np.zeros(len(self.values) + 1, np.int32)
        for name, sign in (("onset", 1), ("offset", -1)):
            index = (events[name].to_numpy() - sign * margin_s - self.start_s) * self.rate_hz
            np.add.at(edges, index.round().astype(int).clip(0, len(self.values)), sign)
        return np.asarray(edges.cumsum(dtype=np.int32)[:-1] > 0)


def bridge(values: Floats, absent: Booleans) -> Floats:
    """`values` with straight lines across the `absent` samples."""
    if not absent.any() or absent.all():
        return values
    known, bridged = np.flatnonzero(~absent), values.copy()
    bridged[absent] = np.interp(np.flatnonzero(absent), known, values[known])
    return bridged


def _dithered(values: Floats) -> Floats:
    """Rounding that is coarser than the noise hides it, and each last digit would be a movement."""
    steps = np.abs(np.diff(values[: 10**6]))
    if not 0 < np.count_nonzero(steps) < 0.6 * len(steps):
        return values
    digit = steps[steps > 0].min()
    return values + np.random.default_rng(0).uniform(-digit, digit, len(values))


def _without_spikes(values: Floats, rate_hz: float) -> Floats:
    """No eye goes and comes back within 30 ms; a loose lead or a heartbeat does."""
    middle = scipy.ndimage.median_filter(
        values, 2 * max(1, round(_SPIKE_S * rate_hz)) + 1, mode="mirror"
    )
    usual_step = np.median(np.abs(np.diff(values[:: len(values) // 10**6 + 1], prepend=values[0])))
    stray = np.abs(values - middle) > 6 * usual_step
    # The top of a blink stands out from its neighbours too, but its flanks run on down.
    index, reach = np.flatnonzero(stray), round(2 * _SPIKE_S * rate_hz)
    flanks = (middle.take(index - reach, mode="clip") + middle.take(index + reach, mode="clip")) / 2
    stray[index] = np.abs(values - middle)[index] > np.abs(middle[index] - flanks)
    return np.where(stray, middle, values)
