"""What is shown on the screen, and what the eyes, lids and head do about it."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from gazelab.core.arrays import Floats
from gazelab.core.screen import Screen

_SACCADE_S = 0.05
_CLOSING_S, _OPENING_S = 0.07, 0.13


@dataclass(frozen=True)
class Script:
    """What is shown and where the eyes go.

    `target` and `gaze` give screen pixels for an array of times.
    """

    duration: float
    target: Callable[[Floats], Floats]
    gaze: Callable[[Floats], Floats]


def dots(points_px: ArrayLike, dwell: float = 1.5, latency: float = 0.22) -> Script:
    """Each dot for `dwell` seconds. The eyes leave for it after `latency`."""
    points = np.asarray(points_px, dtype=float)

    def shown(times: Floats) -> Floats:
        return np.asarray(points.take(((times + 1e-9) // dwell).astype(int), axis=0, mode="clip"))

    def gaze(times: Floats) -> Floats:
        since = times - latency
        travelled = _ease((since + 1e-9) % dwell / _SACCADE_S)[:, None]
        return shown(since - dwell) * (1 - travelled) + shown(since) * travelled

    return Script(len(points) * dwell, shown, gaze)


def moving_target(screen: Screen, duration: float = 20, lag: float = 0.1) -> Script:
    """A target that sweeps the screen in loops, and eyes that trail it by `lag` seconds."""

    def shown(times: Floats) -> Floats:
        loops = np.sin(2 * np.pi * times[:, None] / (duration / 2, duration / 3))
        return screen.size_px * (0.5 + 0.42 * loops)

    return Script(duration, shown, lambda times: shown(times - lag))


def lid_openness(times: Floats, drowsiness: float, rng: np.random.Generator) -> Floats:
    """Blinks, 15 a minute when alert. Drowsiness, from 0 to 1, makes them slower, longer and more
    frequent, lowers the lids between them, and adds microsleeps.
    """
    openness = np.ones(len(times))
    slowness = 1 + 1.5 * drowsiness
    onset = rng.uniform(0.7, 3)
    while onset < times[-1]:
        asleep = rng.random() < 0.3 * drowsiness**2
        shut = rng.uniform(0.6, 2.5) if asleep else rng.uniform(0.04, 0.09) + 0.25 * drowsiness
        reopens = onset + _CLOSING_S * slowness + shut
        end = reopens + _OPENING_S * slowness
        span = slice(*np.searchsorted(times, (onset, end)))
        closing = _ease((times[span] - onset) / (_CLOSING_S * slowness))
        openness[span] = 1 - closing + _ease((times[span] - reopens) / (end - reopens))
        onset = end + 0.7 + rng.exponential(3 / (1 + drowsiness))
    return openness * (1 - 0.3 * drowsiness)


def sway(times: Floats, rng: np.random.Generator) -> Floats:
    """Six slow, smooth wanderings within -1 and 1, one for each of the head's freedoms."""
    hertz, phases = rng.uniform(0.04, 0.2, (2, 6)), rng.uniform(0, 2 * np.pi, (2, 6))
    return np.asarray(np.sin(2 * np.pi * hertz * times[:, None, None] + phases).mean(axis=1))


def _ease(share: Floats) -> Floats:
    share = np.clip(share, 0, 1)
    return share**2 * (3 - 2 * share)
