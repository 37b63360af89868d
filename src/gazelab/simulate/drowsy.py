"""Someone growing drowsy, as an EOG amplifier and eye-tracking glasses record them."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl
from scipy import fft, signal
from scipy.ndimage import gaussian_filter1d

from gazelab.core.arrays import Floats
from gazelab.core.recording import Recording
from gazelab.core.recording.eog import Eog
from gazelab.core.units import Unit

_TRACKER_HZ = 30
_PUPIL_COVERED = 0.6  # of the lid's travel


@dataclass(frozen=True)
class Sleeper:
    """One person's habits when alert, and how far drowsiness takes them."""

    blinks_per_min: float = 15.0
    closing_s: float = 0.09
    reopening_s: float = 0.18
    saccades_per_min: float = 60.0
    sleepiness: float = 1.0

    @classmethod
    def random(cls, seed: int) -> Self:
        low, high = (8, 0.06, 0.13, 30, 0.7), (24, 0.12, 0.24, 90, 1.0)
        return cls(*np.random.default_rng([seed, 1]).uniform(low, high).tolist())


@dataclass(frozen=True, eq=False)
class DrowsyEyes:
    """`drowsiness` runs from 0 to 1, a value a second. The tables are the true events.

    A closure passes `onset`, `shut`, `reopening` and `offset`, and a `depth` of 1 is complete.
    A saccade ends at `x`, `y` in degrees, y up. A roll is a slow eye movement.
    """

    drowsiness: Floats
    closures: pl.DataFrame
    saccades: pl.DataFrame
    rolls: pl.DataFrame

    @classmethod
    def of(cls, person: Sleeper, duration_s: float, rng: np.random.Generator) -> Self:
        level = person.sleepiness * _drowsiness(duration_s, rng)
        closures = _closures(person, level, rng)
        return cls(level, closures, _saccades(person, level, closures, rng), _rolls(level, rng))

    def lid(self, time: Floats) -> Floats:
        """From 0 (open) to 1 (shut)."""
        knots = self.closures.select("onset", "shut", "reopening", "offset").to_numpy()
        depths = self.closures["depth"].to_numpy()[:, None] * [0, 1, 1, 0]
        # A lid reopens briskly and then creeps.
        return _eased(time, knots.ravel(), depths.ravel(), np.tile([1, 1, 0.75, 1], len(knots)))

    def gaze(self, time: Floats) -> tuple[Floats, Floats]:
        knots = self.saccades.select("onset", "offset").to_numpy().ravel()
        x, y = (
            _eased(time, knots, np.r_[0, self.saccades[axis].to_numpy().repeat(2)][:-1])
            for axis in "xy"
        )
        for onset, offset, hertz, degrees in self.rolls.rows():
            part = slice(*np.searchsorted(time, [onset, offset]))
            since = time[part] - onset
            fade = np.minimum(1, np.minimum(since, offset - time[part]) / 0.8)
            x[part] += degrees * fade * np.sin(2 * np.pi * hertz * since)
        return x, y


def _drowsiness(duration_s: float, rng: np.random.Generator) -> Floats:
    """A rise with time on task, under waves of some minutes."""
    count = int(duration_s) + 1
    waves = np.zeros(count)
    for seconds, weight in ((240, 0.9), (50, 0.7)):
        noise = gaussian_filter1d(rng.normal(size=count + 8 * seconds), seconds)
        waves += weight * noise[4 * seconds :][:count] * np.sqrt(2 * np.sqrt(np.pi) * seconds)
    return np.asarray(1 / (1 + np.exp(-np.linspace(-1.5, 1.0, count) - waves)))


def _closures(person: Sleeper, level: Floats, rng: np.random.Generator) -> pl.DataFrame:
    rows: list[list[float]] = []
    time = 1.0
    while True:
        now = level[min(int(time), len(level) - 1)]
        time += 0.15 + rng.gamma(1.5, 60 / (person.blinks_per_min * (1 + 0.4 * now)) / 1.5)
        closing, closed, reopening = rng.lognormal(0, [0.15, 0.5, 0.2]) * [
            person.closing_s * (1 + 0.7 * now),
            0.01 + 0.16 * now**2,
            person.reopening_s * (1 + 0.9 * now),
        ]
        depth = rng.uniform(0.5, 0.9) if rng.random() < 0.15 else 1.0
        if rng.random() < 0.3 * now**3:
            closing, closed, depth = closing * 1.6, min(rng.lognormal(0.3, 0.7), 12), 1.0
        knots = time + np.cumsum([0, closing, closed, reopening])
        if (time := knots[-1]) > len(level) - 2:
            return _table(rows, "onset", "shut", "reopening", "offset", "depth")
        rows.append([*knots, depth])


def _saccades(
    person: Sleeper, level: Floats, closures: pl.DataFrame, rng: np.random.Generator
) -> pl.DataFrame:
    long = closures.filter(pl.col("reopening") - pl.col("shut") > 0.3)
    shut, reopened = long["onset"].to_numpy(), long["offset"].to_numpy()
    rows: list[list[float]] = []
    time, place = 0.5, np.zeros(2)
    while True:
        now = level[min(int(time), len(level) - 1)]
        time += 0.15 + rng.exponential(60 / (person.saccades_per_min * (1 - 0.6 * now)))
        if time > len(level) - 2:
            return _table(rows, "onset", "offset", "x", "y", "amplitude")
        if np.searchsorted(shut, time + 0.1) > np.searchsorted(reopened, time):
            continue
        target = rng.normal(0, [7, 4])
        if rng.random() < 0.08:  # A mirror, the dashboard or the keys
            target += rng.choice([[-25, 0], [25, 0], [0, -16], [12, 12]])
        amplitude = float(np.hypot(*(target - place)))
        duration = (0.021 + 0.0022 * amplitude) * (1 + 0.25 * now)  # The main sequence
        rows.append([time, time + duration, *target, amplitude])
        time, place = time + duration, target


def _rolls(level: Floats, rng: np.random.Generator) -> pl.DataFrame:
    rows, time = [], 0.0
    while (time := time + rng.exponential(15)) < len(level) - 16:
        if rng.random() < level[int(time)] ** 3:
            length = rng.uniform(4, 14)
            rows.append([time, time + length, rng.uniform(0.2, 0.6), rng.uniform(4, 14)])
            time += length
    return _table(rows, "onset", "offset", "hertz", "degrees")


def _table(rows: list[list[float]], *names: str) -> pl.DataFrame:
    return pl.DataFrame(rows, dict.fromkeys(names, pl.Float64), orient="row")


def _eased(time: Floats, knots: Floats, values: Floats, skew: Floats | None = None) -> Floats:
    """Half a cosine from each knot's value to the next."""
    if not len(knots):
        return np.zeros(len(time))
    part, whole = np.modf(np.interp(time, knots, np.arange(len(knots))))
    index = whole.astype(int)
    eased, moving = values[index], np.flatnonzero(np.append(np.diff(values), 0)[index])
    index, part = index[moving], part[moving]
    part = part if skew is None else part ** skew[index]
    eased[moving] += (values[index + 1] - values[index]) * (1 - np.cos(np.pi * part)) / 2
    return np.asarray(eased)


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
    """Simulate a drowsy session's EOG and gaze, each on its own clock.

    Args:
        duration_s: How long the EOG lasts.
        person: Their habits. By default drawn by the seed.
        amplifier: The electrodes and amplifier. By default drawn by the seed.
        seed: For all that is random.

    Returns:
        The `eog` in microvolts, the glasses' recording as `tracker` (30 Hz, degrees), the `truth`,
        and the `offset_s` and `drift` between the two clocks.

    Examples:
        >>> session = drowsy_session(60, amplifier=Amplifier(rate_hz=100))
        >>> len(session.eog.vertical)
        6000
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
