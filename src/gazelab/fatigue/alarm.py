"""A drowsiness alarm for a stream. It uses past samples only, and keeps one window of them."""

import itertools
import math
from collections import Counter, deque
from enum import StrEnum
from typing import NamedTuple

import numpy as np

from gazelab.core.errors import InputError
from gazelab.core.recording import EyeState
from gazelab.events.blinks import LONGEST_DROPOUT_S, LONGEST_GLIMPSE_S
from gazelab.events.noise import lid_noise
from gazelab.fatigue.lids import DIP, LONGEST_DIP_S, OPEN_QUANTILE, SHUT_FROM, shut_level
from gazelab.fatigue.perclos import DROWSY_FROM, MIN_VALID, QUESTIONABLE_FROM

_LONGEST_STEP_S = 1.0
_BLINKS_KEPT = 50
_SAMPLES_TO_TRUST = 100
_RELEARN_EVERY_S = 1.0
_JUDGED_STEP_S, _LEAST_JUDGED_S, _JUDGED_S = 0.03, 10.0, 60.0
_JUDGE_EVERY_S, _NOISY_SHARE = 2.0, 0.05


class Level(StrEnum):
    """`UNKNOWN` until a quarter of the window has been observed since the last noise."""

    UNKNOWN = "unknown"
    ALERT = "alert"
    QUESTIONABLE = "questionable"
    DROWSY = "drowsy"
    MICROSLEEP = "microsleep"


class Reading(NamedTuple):
    """P80 over the past window, the share of it observed, and how long the eyes have been shut."""

    level: Level
    perclos: float | None
    valid: float
    closed_s: float

    @property
    def ringing(self) -> bool:
        return self.level in (Level.DROWSY, Level.MICROSLEEP)


class Alarm:
    """Rings on a high PERCLOS or a long closure, from past samples only.

    Feed it every sample in order. The person's open level is learned as samples come.

    Args:
        window_s: It rings at a P80 of 15% over this much of the past.
        closed_s: It also rings with the eyes shut for this long.
        learn_shut: Learn from blinks what a camera measures on shut lids. Turn it off for a
            tracker that measures them as zero.

    Examples:
        >>> alarm = Alarm()
        >>> readings = [alarm.update(n / 10, None, "closed") for n in range(15)]
        >>> readings[5].ringing, readings[-1].ringing
        (False, True)
    """

    def __init__(
        self, window_s: float = 60.0, closed_s: float = 1.0, *, learn_shut: bool = True
    ) -> None:
        if not (0 < window_s < math.inf and closed_s > 0):
            raise InputError(
                f"The alarm's times are {window_s:g} s and {closed_s:g} s. Give positive numbers."
            )
        self.window_s, self.closed_s = window_s, closed_s
        self._lids, self._noise = _Lids(learn_shut), _Noise()
        self._past: deque[tuple[float, float, bool]] = deque()
        self._seen_s = self._p80_s = 0.0
        self._time = self._last_shut = -math.inf
        self._is_p80: bool | None = None
        self._is_shut = False
        self._shut_since: float | None = None
        self._open_s = 0.0

    def update(self, time: float, openness: float | None, state: EyeState | str) -> Reading:
        """Take the next sample.

        Args:
            time: In seconds.
            openness: The lid opening in any unit. Without it, `state` alone counts.
            state: "open", "closed" or "not_seen".

        Returns:
            The `level`, whether it is `ringing`, the window's `perclos` and `valid` share, and for
            how long the eyes have been shut (`closed_s`).
        """
        if not self._time <= time < math.inf:
            raise InputError(
                f"The alarm got a sample at {time:g} s after one at {self._time:g} s. "
                "Feed it in order, and make a new alarm for a new recording."
            )
        if state not in tuple(EyeState):
            raise InputError(f"The state is '{state}'. Give one of: {', '.join(EyeState)}.")
        self._advance_to(time)
        self._is_p80 = None if state == EyeState.NOT_SEEN else state == EyeState.CLOSED
        if self._is_p80 is not None and openness is not None and 0 <= openness < math.inf:
            self._is_p80 = self._lids.are_shut(time, openness, self._is_p80)
            if self._noise.is_found(time, openness, self._lids.open):
                self._past.clear()
                self._seen_s = self._p80_s = 0.0
        self._is_shut = bool(self._is_p80) or state == EyeState.CLOSED
        if self._is_shut:
            self._last_shut, self._open_s = time, 0.0
            self._shut_since = time if self._shut_since is None else self._shut_since
        return self._reading()

    def _advance_to(self, time: float) -> None:
        """The last sample holds until now."""
        step, self._time = time - self._time, time
        if self._is_p80 is not None and 0 < step <= _LONGEST_STEP_S:
            self._past.append((time, step, self._is_p80))
            self._seen_s += step
            self._p80_s += step * self._is_p80
            if self._is_shut:
                self._last_shut = time
            else:
                self._open_s += step
        if self._open_s >= LONGEST_GLIMPSE_S or time - self._last_shut > LONGEST_DROPOUT_S:
            self._shut_since = None
        while self._past and self._past[0][0] <= time - self.window_s:
            _, step, was_p80 = self._past.popleft()
            self._seen_s -= step
            self._p80_s -= step * was_p80

    def _reading(self) -> Reading:
        valid = min(max(self._seen_s / self.window_s, 0.0), 1.0)
        share = min(max(self._p80_s / self._seen_s, 0.0), 1.0) if valid >= MIN_VALID else None
        closed_s = 0.0 if self._shut_since is None else self._last_shut - self._shut_since
        if closed_s >= self.closed_s - 1e-9:
            level = Level.MICROSLEEP
        elif share is None:
            level = Level.UNKNOWN
        elif share >= DROWSY_FROM:
            level = Level.DROWSY
        else:
            level = Level.QUESTIONABLE if share >= QUESTIONABLE_FROM else Level.ALERT
        return Reading(level, share, valid, closed_s)


class _Noise:
    """Judges the lid opening since the last noise, up to a minute of it, by PERCLOS's rule."""

    def __init__(self) -> None:
        self._times: deque[float] = deque()
        self._openings: deque[float] = deque()
        self._judged_at = -math.inf

    def is_found(self, time: float, opening: float, open_level: float) -> bool:
        if self._times and time - self._times[-1] < _JUDGED_STEP_S:
            return False
        self._times.append(time)
        self._openings.append(opening)
        while self._times[0] < time - _JUDGED_S:
            self._times.popleft()
            self._openings.popleft()
        if time - self._judged_at < _JUDGE_EVERY_S or time - self._times[0] < _LEAST_JUDGED_S:
            return False
        self._judged_at, rate = time, 1 / float(np.median(np.diff(self._times)))
        try:
            share = lid_noise(np.array(self._openings), open_level, rate, "").mean()
        except InputError:
            share = 1
        if share <= _NOISY_SHARE:
            return False
        self._times.clear()
        self._openings.clear()
        return True


class _Lids:
    """The open and the shut level, as far as the past shows them."""

    def __init__(self, learn_shut: bool) -> None:
        self._openings: Counter[float] = Counter()
        self._troughs: deque[float] = deque(maxlen=_BLINKS_KEPT if learn_shut else 0)
        self._dip: tuple[float, float] | None = None
        self.open = self._shut = 0.0
        self._learned_at = -math.inf

    def are_shut(self, time: float, opening: float, said_closed: bool) -> bool:
        # Dim eyes are not said to be closed, and a long sleep must not become the open level.
        is_asleep = self._is_low(opening) and self._openings.total() >= _SAMPLES_TO_TRUST
        if not (said_closed or is_asleep):
            self._openings[float(f"{opening:.2g}")] += 1  # Rounded, so that there are few.
        if opening < DIP * self.open:
            since, lowest = self._dip or (time, opening)
            self._dip = since, min(lowest, opening)
        elif self._dip:
            if time - self._dip[0] <= LONGEST_DIP_S:
                self._troughs.append(self._dip[1])
            self._dip = None
        if self._openings and time - self._learned_at >= _RELEARN_EVERY_S:
            levels, counts = zip(*sorted(self._openings.items()), strict=True)
            rank, below = OPEN_QUANTILE * sum(counts), itertools.accumulate(counts)
            self.open = next(level for level, n in zip(levels, below, strict=True) if n >= rank)
            self._shut, self._learned_at = shut_level(self._troughs, self.open), time
        return self._is_low(opening) if self.open else said_closed

    def _is_low(self, opening: float) -> bool:
        return self.open - opening >= (SHUT_FROM - 1e-9) * (self.open - self._shut)
