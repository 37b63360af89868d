"""A drowsiness alarm for a stream. It uses past samples only, in constant time and memory."""

import math
from collections import deque
from enum import StrEnum
from typing import NamedTuple

from gazelab.core.errors import InputError
from gazelab.core.recording import EyeState

_LONGEST_STEP_S = 0.5


class Level(StrEnum):
    """`UNKNOWN` until enough of the window has been observed."""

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
    def __init__(self, window_s: float = 60.0) -> None:
        self.window_s = window_s
        self._past: deque[tuple[float, float, bool]] = deque()
        self._seen_s = self._shut_s = self._run_s = 0.0
        self._time = -math.inf
        self._closed: bool | None = None

    def update(self, time: float, openness: float | None, state: EyeState | str) -> Reading:
        step, self._time = time - self._time, time
        if step < 0:
            raise InputError("Time runs backwards.")
        if self._closed is not None and step <= _LONGEST_STEP_S:
            self._past.append((time, step, self._closed))
            self._seen_s += step
            self._shut_s += step * self._closed
            self._run_s = self._run_s + step if self._closed else 0.0
        self._closed = None if state == EyeState.NOT_SEEN else state == EyeState.CLOSED
        if not self._closed:
            self._run_s = 0.0
        while self._past and self._past[0][0] <= time - self.window_s:
            _, step, closed = self._past.popleft()
            self._seen_s -= step
            self._shut_s -= step * closed
        valid = min(self._seen_s / self.window_s, 1.0)
        share = self._shut_s / self._seen_s if valid >= 0.25 else None
        level = Level.UNKNOWN
        if self._run_s >= 1:
            level = Level.MICROSLEEP
        elif share is not None:
            level = (
                Level.DROWSY
                if share >= 0.15
                else Level.QUESTIONABLE
                if share >= 0.075
                else Level.ALERT
            )
        return Reading(level, share, valid, self._run_s)
