"""A gaze signal in degrees whose events are known."""

from dataclasses import asdict, dataclass

import numpy as np
import polars as pl

from gazelab.core.arrays import Floats
from gazelab.core.errors import InputError
from gazelab.core.recording import Recording
from gazelab.core.units import Unit
from gazelab.simulate.gaze_signal_tracker import TrackerModel, wander

_STEP = 0.001
_FIELD_DEG = np.array([16.0, 11.0])
_FLANK_S = (0.015, 0.06)


@dataclass(frozen=True, kw_only=True)
class Viewer:
    """How the simulated eye behaves. Durations, sizes and speeds are medians.

    `saccade_slowness` stretches every saccade; 1 is a human adult. In `unnoticed_blink_share` of
    the blinks, the tracker goes on to report junk instead of a loss.
    """

    fixation_ms: float = 260.0
    saccade_deg: float = 4.5
    saccade_slowness: float = 1.0
    drift_deg_s: float = 0.4
    pso_share: float = 0.6
    pursuit_share: float = 0.0
    pursuit_deg_s: float = 8.0
    blinks_per_min: float = 10.0
    unnoticed_blink_share: float = 0.0

    def __post_init__(self) -> None:
        for name, value in asdict(self).items():
            if not 0 <= value < np.inf:
                raise InputError(f"The viewer's {name} is {value}. Give zero or more.")


@dataclass(frozen=True, eq=False)
class SimulatedGaze:
    """What the tracker wrote, and the true `events` with `kind`, `onset`, `offset`, `amplitude`."""

    recording: Recording
    events: pl.DataFrame


def simulate_gaze(
    duration_s: float,
    viewer: Viewer | None = None,
    tracker: TrackerModel | None = None,
    *,
    seed: int = 0,
) -> SimulatedGaze:
    """Simulate an eye and record it.

    Args:
        duration_s: How long.
        viewer: How the eye behaves. By default as an adult's on pictures.
        tracker: Its rate and faults, such as `WEBCAM`. By default a clean 500 Hz.
        seed: One seed gives the same eye through every tracker.

    Returns:
        The `recording`, in degrees, and the true `events`: `kind`, `onset`, `offset` (s) and
        `amplitude` (degrees).

    Examples:
        >>> gaze = simulate_gaze(2, Viewer(fixation_ms=300))
        >>> len(gaze.recording.samples), gaze.events["kind"][0]
        (1000, 'fixation')
    """
    if not 0 < duration_s < np.inf:
        raise InputError(f"The duration is {duration_s}. Give a positive number of seconds.")
    eye_seed, tracker_seed = np.random.SeedSequence(seed).spawn(2)
    eye = _Eye(viewer or Viewer(), np.random.default_rng(eye_seed))
    gaze, events = eye.look(max(round(duration_s / _STEP), 2))
    time = np.arange(gaze.shape[1], dtype=np.float64) * _STEP
    tracker = tracker or TrackerModel()
    time, (x, y) = tracker.record(time, gaze, np.random.default_rng(tracker_seed))
    return SimulatedGaze(Recording(pl.DataFrame({"time": time, "x": x, "y": y}), Unit.DEG), events)


class _Eye:
    """Strings movements together. A path is complex, x + iy, from the movement's start."""

    def __init__(self, viewer: Viewer, rng: np.random.Generator) -> None:
        self.viewer, self.rng = viewer, rng
        self.position = self.unsettled = 0j
        self.length = 0
        self.paths: list[np.ndarray] = []
        self.rows: list[tuple[str, float, float, float]] = []

    def look(self, length: int) -> tuple[Floats, pl.DataFrame]:
        while self.length < length:
            begun = self.length
            if self.rng.random() < self.viewer.pursuit_share:
                self._pursue()
            else:
                self._fixate()
            blinks = self.viewer.blinks_per_min / 60 * (self.length - begun) * _STEP
            if self.rng.random() < blinks:
                self._blink()
            else:
                size = np.clip(self._around(self.viewer.saccade_deg, 0.7), 0.4, 30)
                self._saccade(size * self._heading(size))
        path = np.concatenate(self.paths)[:length]
        drift = wander(self.rng, length, 0.25 / _STEP) * self.viewer.drift_deg_s * _STEP
        events = pl.DataFrame(self.rows, ["kind", "onset", "offset", "amplitude"], orient="row")
        events = events.filter(pl.col("onset") < length * _STEP).with_columns(
            pl.col("offset").clip(upper_bound=length * _STEP), pl.col("amplitude").fill_nan(None)
        )
        return np.stack([path.real, path.imag]) + drift.cumsum(axis=1), events

    def _add(self, kind: str, path: np.ndarray) -> None:
        span = self.length * _STEP, (self.length + len(path)) * _STEP
        self.rows.append((kind, *span, np.nan if kind == "blink" else float(abs(path[-1]))))
        self.paths.append(self.position + path)
        self.position += path[-1]
        self.unsettled = 0j
        self.length += len(path)

    def _around(self, median: float, spread: float) -> float:
        return float(median * self.rng.lognormal(0, spread))

    def _clock(self, duration_s: float) -> Floats:
        return np.arange(1, max(round(duration_s / _STEP), 1) + 1, dtype=np.float64) * _STEP

    def _heading(self, distance: float) -> complex:
        """A random direction that stays in the field, or else the way back to its centre."""
        heading = np.exp(2j * np.pi * self.rng.random())
        end = self.position + distance * heading
        if self.position and (np.abs([end.real, end.imag]) > _FIELD_DEG).any():
            heading = -self.position / abs(self.position) * np.exp(1j * self.rng.normal(0, 0.3))
        return complex(heading)

    def _fixate(self) -> None:
        duration_s = max(self._around(self.viewer.fixation_ms / 1000, 0.42), 0.06)
        # What the lid displaced comes back slowly.
        settled = 1 - np.exp(-self._clock(duration_s) / self._around(0.15, 0.4))
        self._add("fixation", -self.unsettled * settled)

    def _saccade(self, jump: complex) -> None:
        size = abs(jump)
        # The main sequence: duration grows about linearly, and less than that below 3 degrees.
        usual = 0.011 + 0.0065 * size**0.5 + 0.0013 * size
        duration = self._around(self.viewer.saccade_slowness * usual, 0.12)
        clock = self._clock(duration)
        phase = (clock / clock[-1]) ** self.rng.uniform(0.8, 1.05)
        progress = (1 - np.cos(np.pi * phase)) / 2
        curve = 1j * self.rng.normal(0, 0.05) * np.sin(np.pi * progress)
        wobbles = size > 1 and self.rng.random() < self.viewer.pso_share
        overshoot = jump / size * min(self._around(0.16 * size**0.5, 0.5), size / 3) * wobbles
        self._add("saccade", (jump + overshoot) * (progress + curve))
        if wobbles:
            clock = self._clock(self.rng.uniform(0.012, 0.04))
            phase = clock / clock[-1]
            swing = np.cos(np.pi * phase * clock[-1] / self.rng.uniform(0.009, 0.018))
            turn = np.exp(1j * self.rng.normal(0, 0.4))
            self._add("pso", overshoot * turn * (swing * (1 - phase**2) * np.exp(-phase) - 1))

    def _pursue(self) -> None:
        """Follow a target on a gentle curve, with catch-up saccades."""
        speed = np.clip(self._around(self.viewer.pursuit_deg_s, 0.4), 1.5, 35)
        velocity = speed * self._heading(speed)
        if self.rng.random() < 0.25:
            self._fixate()
        for leg in range(self.rng.integers(1, 5)):
            if leg:
                size = np.clip(self._around(0.12 * speed, 0.5), 0.4, 6)
                self._saccade(size * np.exp(1j * (np.angle(velocity) + self.rng.normal(0, 0.5))))
            clock = self._clock(min(self._around(0.4, 0.7) + 0.1, 20 / speed))
            gain, turn = self.rng.normal(0, (0.25, 0.7))
            change = gain * clock / clock[-1] + 1j * turn * clock
            velocities = velocity * np.exp(change)
            self._add("pursuit", velocities.cumsum() * _STEP)
            velocity = velocities[-1] / abs(velocities[-1]) * speed
            if (np.abs([self.position.real, self.position.imag]) > _FIELD_DEG).any():
                break
        if self.rng.random() < 0.25:
            self._fixate()

    def _blink(self) -> None:
        """The lid drags the pupil's centre down, hides it, and lets it rise again."""
        depth = self._around(4, 0.7) * np.exp(1j * self.rng.normal(np.pi / 2, 0.3))
        closing, opening = (self._clock(self.rng.uniform(*_FLANK_S) * slow) for slow in (1, 1.7))
        hidden = np.full(len(self._clock(min(self._around(0.12, 0.45), 0.4))), np.nan * 1j)
        if self.rng.random() < self.viewer.unnoticed_blink_share:
            depth *= self.rng.choice([-2, 2, 4]) * np.exp(1j * self.rng.normal(0, 0.5))
            junk = wander(self.rng, len(hidden), self._around(30, 1)) * self._around(0.15, 0.6)
            hidden = depth * (1 + junk[0] + 1j * junk[1])
        shift = complex(*self.rng.normal(0, 0.6, 2))
        down = depth * (closing / closing[-1]) ** 2
        left = depth / abs(depth) * self._around(0.5, 0.7)
        up = shift + left + (depth - left) * (1 - opening / opening[-1]) ** 2
        self._add("blink", np.concatenate([down, hidden, up]))
        self.unsettled = complex(left)
