"""A drowsy session as an EOG amplifier and eye-tracking glasses record it, each on its clock."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl
from scipy import fft, signal

from gazelab.core.arrays import Floats
from gazelab.core.eog import Eog
from gazelab.core.recording import Recording
from gazelab.core.units import Unit
from gazelab.simulate.drowsy_eyes import DrowsyEyes, Sleeper

_TRACKER_HZ = 30
_PUPIL_COVERED = 0.6  # of the lid's travel


@dataclass(frozen=True)
class Amplifier:
    """Electrodes and amplifier. A negative `blink_uv` is a swapped pair of leads."""

    rate_hz: float = 500.0
    blink_uv: float = 250.0
    uv_per_degree: float = 10.0
    noise_uv: float = 5.0
    mains_uv: float = 10.0
    high_pass_hz: float = 0.0

    @classmethod
    def random(cls, seed: int, rate_hz: float = 500.0) -> Self:
        rng = np.random.default_rng([seed, 2])
        blink, degree, noise, mains = rng.uniform((160, 6, 3, 0), (400, 16, 9, 30)).tolist()
        sign, high_pass = float(rng.choice([1, -1])), float(rng.choice([0, 0.016, 0.05]))
        return cls(rate_hz, sign * blink, degree, noise, mains, high_pass)


@dataclass(frozen=True, eq=False)
class DrowsySession:
    """`truth` is on the EOG's clock. Tracker time is `offset_s + (1 + drift) * EOG time`."""

    eog: Eog
    tracker: Recording
    truth: DrowsyEyes
    offset_s: float
    drift: float


def drowsy_session(
    duration_s: float = 3600.0,
    person: Sleeper | None = None,
    amplifier: Amplifier | None = None,
    *,
    seed: int = 0,
) -> DrowsySession:
    """Simulate a drowsy session's EOG and gaze.

    The person and the amplifier are drawn by the seed unless given.
    """
    rng = np.random.default_rng(seed)
    eyes = DrowsyEyes.of(person or Sleeper.random(seed), duration_s, rng)
    offset, drift = rng.uniform(2, 20), rng.uniform(-1e-4, 1e-4)
    signs = np.cumsum(rng.uniform(5, 7, int(duration_s / 7)))
    colours = rng.choice(["red", "yellow", "blue", "green"], len(signs))
    messages = pl.DataFrame({"time": signs, "text": colours})

    time = np.arange(int((duration_s + offset + 1) * _TRACKER_HZ)) / _TRACKER_HZ
    logged = offset + (1 + drift) * signs + rng.normal(0, 0.008, len(signs))
    tracker = Recording(
        _glasses(eyes, (time - offset) / (1 + drift), rng).insert_column(
            0, pl.Series("time", time)
        ),
        Unit.DEG,
        metadata={"source": "Simulated glasses", "head_mounted": True},
        messages=messages.with_columns(time=logged),
    )
    amplifier = amplifier or Amplifier.random(seed)
    vertical, horizontal = _electrodes(eyes, amplifier, duration_s, rng)
    eog = Eog(
        vertical.astype(np.float32),
        horizontal.astype(np.float32),
        amplifier.rate_hz,
        messages=messages,
        metadata={"source": "Simulated EOG"},
    )
    return DrowsySession(eog, tracker, eyes, offset, drift)


def _glasses(eyes: DrowsyEyes, time: Floats, rng: np.random.Generator) -> pl.DataFrame:
    """Gaze is lost under the lid, and now and then for no reason that EOG could show."""
    lost = eyes.lid(time) + rng.normal(0, 0.05, len(time)) > _PUPIL_COVERED
    for start in np.flatnonzero(rng.random(len(time)) < 1 / (40 * _TRACKER_HZ)):
        lost[start : start + 1 + int(rng.exponential(0.2 * _TRACKER_HZ))] = True
    x, y = np.where(lost, np.nan, eyes.gaze(time) + rng.normal(0, 0.2, (2, len(time))))
    return pl.DataFrame({"x": x, "y": -y})


def _electrodes(
    eyes: DrowsyEyes, amplifier: Amplifier, duration_s: float, rng: np.random.Generator
) -> list[Floats]:
    rate = amplifier.rate_hz
    time = np.arange(round(duration_s * rate)) / rate
    across, up = (amplifier.uv_per_degree * degrees for degrees in eyes.gaze(time))
    # The vertical pair picks up less of a rotation, and each pair some of the other.
    vertical = amplifier.blink_uv * eyes.lid(time) + np.sign(amplifier.blink_uv) * 0.6 * up
    channels = [vertical + 0.06 * across, across + 0.06 * vertical]
    hum = amplifier.mains_uv * np.sin(2 * np.pi * 50 * time) * (rate > 120)
    for channel in channels:
        channel += amplifier.noise_uv * _background(len(time), rate, rng) + hum
        _add_artefacts(channel, rate, rng)
    if amplifier.high_pass_hz:
        coupling = signal.butter(1, amplifier.high_pass_hz, "high", fs=rate, output="sos")
        return [signal.sosfilt(coupling, channel) for channel in channels]
    return [channel + rng.uniform(-10_000, 10_000) for channel in channels]


def _background(count: int, rate: float, rng: np.random.Generator) -> Floats:
    """Pink EEG of about unit power, over the amplifier's hiss and the electrodes' drift."""
    size = fft.next_fast_len(count, real=True)
    hertz = np.maximum(fft.rfftfreq(size, 1 / rate), 0.002)
    density = 0.15 / hertz + 0.003 + 0.03 / hertz**2
    return np.asarray(
        fft.irfft(fft.rfft(rng.normal(size=size)) * np.sqrt(density * rate / 2), size)
    )[:count]


def _add_artefacts(channel: Floats, rate: float, rng: np.random.Generator) -> None:
    minutes = len(channel) / rate / 60
    for start in rng.integers(len(channel), size=rng.poisson(minutes / 2)):  # Clenched jaws
        part = channel[start : start + int(rng.uniform(0.3, 2) * rate)]
        part += np.hanning(len(part)) * 20 * np.diff(rng.normal(size=len(part) + 1))
    for start in rng.integers(len(channel), size=rng.poisson(minutes / 10)):  # Electrode pops
        part = channel[start : start + int(4 * rate)]
        part += rng.normal(0, 400) * np.exp(-np.arange(len(part)) / rate / rng.uniform(0.1, 0.6))
