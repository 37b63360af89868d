"""Slow eye movements: where the band of rolling eyes holds most of the energy.

The wavelet method follows Magosso and others (2006). Its levels are chosen by frequency: the
channel is brought to one rate first, so they cover the same bands for every amplifier.
"""

from dataclasses import dataclass
from functools import cache
from typing import Literal, Self

import numpy as np
import polars as pl
import pywt
import scipy

from gazelab.core.arrays import Booleans, Floats
from gazelab.core.intervals import true_runs
from gazelab.fatigue.eog.channel import Channel

Method = Literal["wavelet", "fourier"]

BAND_HZ = (0.2, 0.6)
RATIO = 0.85
SHORTEST_S = 2.0
_RATE_HZ = 16  # Level j then covers 16 / 2^(j+1) to 16 / 2^j Hz.
_SLOW_LEVELS = (4, 5, 6)
_FAST_HZ = 1.0
_STEP_S = 0.5
_AVERAGE_S, _FOURIER_S = 2.5, 6.0
_ABOVE_QUIET, _PURE, _SKIRT = 12.0, 0.9, 0.25
_STEP_ENERGY_S = 0.05  # A step of height h has h^2 / (2 pi^2 f) of energy above f, here 1 Hz.


@dataclass(frozen=True, eq=False)
class SlowSignal:
    """A channel at 16 Hz without its blinks and saccades, whose energy is mostly slow too."""

    channel: Channel
    values: Floats
    rapid: pl.DataFrame

    @classmethod
    def of(cls, channel: Channel, blinks: pl.DataFrame, rapid: pl.DataFrame) -> Self:
        closings = blinks.select("onset", offset=pl.col("onset") + pl.col("closing_s"))
        openings = blinks.select(onset=pl.col("offset") - pl.col("reopening_s"), offset="offset")
        change = channel.velocity.copy()
        change[channel.during(pl.concat([closings, openings]), margin_s=0.04)] = 0
        change[channel.during(rapid, margin_s=0.02) | channel.lost] = 0
        values = channel.low_passed(_RATE_HZ / 3, change.cumsum(out=change))
        values /= channel.rate_hz
        places = np.arange(0, len(values), channel.rate_hz / _RATE_HZ)
        return cls(channel, np.interp(places, np.arange(len(values)), values), rapid)

    def find_slow(self, method: Method = "wavelet") -> pl.DataFrame:
        """A row per stretch of slow movement."""
        channel, values = self.channel, self.values
        slow, fast = (_wavelet_energies if method == "wavelet" else _fourier_energies)(values)
        times = np.minimum(_STEP_S * np.arange(len(slow) + 1), len(values) / _RATE_HZ)
        index = (times * channel.rate_hz).astype(int)
        seen = ~channel.touches_loss(index[:-1], index[1:])
        fast = fast + self._saccadic_power(len(fast))
        starts, stops = true_runs(_is_slow(slow, fast, _drift(values)[: len(slow)], seen))
        long = (stops - starts) * _STEP_S >= SHORTEST_S
        spans = list(zip(starts[long], stops[long], strict=True))
        peaks = np.array([start + slow[start:stop].argmax() for start, stop in spans], dtype=int)
        power = np.array([slow[start:stop].mean() for start, stop in spans])
        onset, offset = times[starts[long]], times[stops[long]]
        return pl.DataFrame(
            {
                "onset": channel.start_s + onset,
                "peak": channel.start_s + (times[peaks] + times[peaks + 1]) / 2,
                "offset": channel.start_s + offset,
                "amplitude_uv": 2 * np.sqrt(2 * power),  # Peak to peak, of a sine with that power
                "energy_uv2_s": power * (offset - onset),
            }
        )

    def _saccadic_power(self, count: int) -> Floats:
        """Saccades count as fast, or the sag that a high-pass leaves after each would be slow."""
        steps = ((self.rapid["peak"].to_numpy() - self.channel.start_s) / _STEP_S).astype(int)
        energy = _STEP_ENERGY_S * self.rapid["amplitude_uv"].to_numpy() ** 2
        power = np.bincount(steps, energy / _STEP_S, minlength=count + 1).astype(float)
        return np.asarray(scipy.ndimage.gaussian_filter1d(power, _AVERAGE_S / 2 / _STEP_S)[:count])


def _is_slow(slow: Floats, fast: Floats, drift: Floats, seen: Booleans) -> Booleans:
    """Drift has a high ratio too, but never rises above the recording's quiet stretches."""
    if not seen.any():
        return seen
    ratio = slow / np.maximum(slow + fast, 1e-300)
    loud = slow > _ABOVE_QUIET * np.quantile(slow[seen], 0.25)
    # Eyes that roll throughout leave no quiet stretch, but then nothing else is in the signal.
    pure = slow >= _PURE * (slow + fast + drift)
    # Narrow bands smear a movement over seconds, so its faint skirts are cut off.
    core = slow >= _SKIRT * scipy.ndimage.maximum_filter1d(slow, int(_FOURIER_S / _STEP_S) | 1)
    return np.asarray(seen & core & (ratio >= RATIO) & (loud | pure))


def _drift(values: Floats) -> Floats:
    """The power just below the band, every half second."""
    step = int(_STEP_S * _RATE_HZ)
    sections = scipy.signal.butter(4, (0.03, 0.1), "bandpass", fs=_RATE_HZ, output="sos")
    below = scipy.signal.sosfiltfilt(sections, values, padlen=min(len(values) - 1, 30 * _RATE_HZ))
    return np.asarray(scipy.ndimage.uniform_filter1d(below[::step] ** 2, int(20 / _STEP_S)))


def _wavelet_energies(values: Floats) -> tuple[Floats, Floats]:
    """Slow and fast power every half second, by the undecimated db4 transform."""
    depth = max(_SLOW_LEVELS)
    margin = 8 * 2**depth
    padded = np.pad(
        values, (margin, margin + -len(values) % 2**depth), "reflect", reflect_type="odd"
    )
    slow, fast = np.zeros((2, len(values)))
    for level, (details, shift) in enumerate(zip(_details(padded), _shifts(), strict=True), 1):
        total = slow if level in _SLOW_LEVELS else fast
        total += details[margin + shift :][: len(values)] ** 2
    size, step = int(_AVERAGE_S * _RATE_HZ), int(_STEP_S * _RATE_HZ)
    slow, fast = (
        scipy.ndimage.uniform_filter1d(p, size)[step // 2 :: step].clip(0) for p in (slow, fast)
    )
    return slow, fast


def _details(values: Floats) -> list[Floats]:
    """From level 1 on."""
    return list(pywt.swt(values, "db4", max(_SLOW_LEVELS), trim_approx=True, norm=True)[:0:-1])


@cache
def _shifts() -> list[int]:
    """db4 is lopsided, so each level reports an event this many samples late."""
    places = np.arange(-1024, 1024)
    responses = _details((places == 0).astype(float))
    return [round(np.average(places, weights=response**2)) for response in responses]


def _fourier_energies(values: Floats) -> tuple[Floats, Floats]:
    """The same from a sliding spectrum."""
    size, step = int(_FOURIER_S * _RATE_HZ), int(_STEP_S * _RATE_HZ)
    padded = np.pad(values, size // 2, "reflect", reflect_type="odd")
    frames = np.lib.stride_tricks.sliding_window_view(padded, size)[step // 2 : len(values) : step]
    window, hertz = (
        scipy.signal.windows.hann(size, sym=False),
        scipy.fft.rfftfreq(size, 1 / _RATE_HZ),
    )
    # The window spreads a tone over the bins beside it.
    in_band = (hertz > BAND_HZ[0] - 1 / _FOURIER_S) & (hertz < BAND_HZ[1] + 2 / _FOURIER_S)
    bands = np.column_stack([in_band, hertz >= _FAST_HZ]) * 2 / (size * window @ window)
    trend = np.polynomial.legendre.legvander(np.linspace(-1, 1, size), 1)
    spectrum = scipy.fft.rfft((np.eye(size) - trend @ np.linalg.pinv(trend)) * window)
    powers = [
        np.abs(frames[start : start + 8192] @ spectrum) ** 2 @ bands
        for start in range(0, len(frames), 8192)
    ]
    slow, fast = np.concatenate([np.zeros((0, 2)), *powers]).T
    return slow, fast
