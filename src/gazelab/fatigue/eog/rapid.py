"""Rapid eye movements: the steps that a Haar wavelet finds above the local noise."""

import numpy as np
import polars as pl
import scipy

from gazelab.core.arrays import Booleans, Floats, Integers
from gazelab.core.recording.eog import Signal
from gazelab.fatigue.eog.channel import RIPPLE, Channel

FALSE_SHARE = 0.05
_LEAST_SD, _CERTAIN_SD = 3.5, 6.0
_NOISE_PEAKS_HZ = 50  # times exp(-z^2 / 2) is how often noise passes z standard deviations
_HALF_S = 0.08  # No fixation is shorter, so each half of the wavelet sees one place.
_TREND_S = 0.7
_APART_S = 0.12
_REACH_S = 0.1
_SLOWEST_PACE_S = 0.15
_EDGE = 0.25
_COLUMNS = ("onset", "peak", "offset", "amplitude_uv", "velocity_uv_s", "energy_uv2_s")


def find_rapid(channels: list[Channel], blinks: pl.DataFrame) -> pl.DataFrame:
    """A row per movement in either channel, outside the blinks."""
    clock = channels[0]
    steps, each = zip(*map(_steps, channels), strict=True)
    clearness = np.maximum.reduce(each)
    peaks, _ = scipy.signal.find_peaks(clearness, _LEAST_SD, distance=clock.samples(_APART_S))
    peaks = peaks[~clock.during(blinks, margin_s=0.05)[peaks]]
    reach = clock.samples(_REACH_S)
    peaks = peaks[~clock.touches_loss(peaks - reach, peaks + reach)]
    seconds = len(channels) * np.count_nonzero(~clock.lost) / clock.rate_hz
    peaks = peaks[clearness[peaks] >= _threshold(clearness[peaks], seconds)]

    # Each movement is measured along its own direction.
    direction = np.array([step[peaks] for step in steps], dtype=float)
    direction /= np.linalg.norm(direction, axis=0)
    around = (peaks[:, None] + np.arange(-reach, reach + 1)).clip(0, len(clock.values) - 1)
    velocity = np.einsum("ce,ces->es", direction, [c.velocity[around] for c in channels])
    place = np.einsum("ce,ces->es", direction, [c.smooth[around] for c in channels])
    speed = velocity[:, reach - 2 : reach + 3].max(axis=1, initial=0)
    still = velocity < _EDGE * speed[:, None]
    first, last = reach - _until(still[:, reach::-1]), reach + _until(still[:, reach:])
    rows = np.arange(len(peaks))
    amplitude = place[rows, last] - place[rows, first]
    running = np.cumsum((place - place[rows, first, None]) ** 2, axis=1) / clock.rate_hz
    table = pl.DataFrame(
        [
            clock.time(around[rows, first]),
            clock.time(peaks),
            clock.time(around[rows, last]),
            amplitude,
            speed,
            running[rows, last] - running[rows, first],
        ],
        _COLUMNS,
        orient="col",
    )
    # An amplifier's high-pass lets a step sink back, and that never comes to rest.
    follows = (np.diff(clock.time(peaks), prepend=-np.inf) < 0.3) & (np.roll(speed, 1) > 3 * speed)
    sinks = follows & ~still[rows, last]
    return table.filter(~sinks & (amplitude > 0) & (amplitude < _SLOWEST_PACE_S * speed))


def _threshold(clearness: Floats, seconds: float) -> float:
    """The lowest at which noise would explain no more than `FALSE_SHARE` of what passes."""
    ranked = np.sort(clearness)[::-1]
    by_chance = seconds * _NOISE_PEAKS_HZ * np.exp(-(ranked.clip(max=_CERTAIN_SD) ** 2) / 2)
    return float(ranked[by_chance <= FALSE_SHARE * np.arange(len(ranked))].min(initial=_CERTAIN_SD))


def _steps(channel: Channel) -> tuple[Signal, Signal]:
    """The mean after each sample less the mean before it, and the same in units of its noise."""
    half = channel.samples(_HALF_S)
    wavelet = np.r_[-np.ones(half), 0, np.ones(half)] / half
    steps = scipy.ndimage.correlate1d(channel.smooth, wavelet, output=np.float32, mode="nearest")
    # Drift and rolling eyes are taken out, and a step must stand well above what they leave.
    trend = scipy.ndimage.median_filter(steps, channel.samples(_TREND_S) | 1)
    steps -= trend
    size = np.abs(steps)
    ripple = RIPPLE * scipy.ndimage.maximum_filter1d(size, channel.samples(_TREND_S))
    return steps, size / channel.noise(steps) * (size > np.maximum(np.abs(trend), ripple))


def _until(flags: Booleans) -> Integers:
    """The first column that is set in each row, or else the last."""
    return np.asarray(np.where(flags.any(axis=1), flags.argmax(axis=1), flags.shape[1] - 1))
