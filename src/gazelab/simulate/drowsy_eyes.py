"""What the eyes of someone growing drowsy do: blinks, closures, saccades and slow rolling."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl
from scipy.ndimage import gaussian_filter1d

from gazelab.core.arrays import Floats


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
