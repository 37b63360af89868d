"""The straight line from one clock to another, found from events that both recorded."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import stats

from gazelab.core.arrays import Floats, Integers

MOST_DRIFT = 0.002  # A camera at 29.97 Hz that is taken for 30 drifts by half of this.
_PIECE_EVENTS, _PIECE_S, _MOST_PIECES = 60, 900.0, 24
_CHANCE = 1e-3
_RIVAL = 0.85


@dataclass(frozen=True)
class Line:
    """second = offset_s + (1 + drift) * first, through `matched` events."""

    offset_s: float
    drift: float = 0.0
    matched: int = 0
    scatter_s: float = 0.0

    @classmethod
    def through(cls, first: Floats, second: Floats) -> Self:
        """A drift that the events do not show clearly is left at zero."""
        lag, drift = second - first, 0.0
        if len(first) > 2 and np.ptp(first) > 0:
            fit = stats.linregress(first, lag)
            drift = float(fit.slope) if abs(fit.slope) > 2 * fit.stderr else 0.0
        elif np.ptp(first) > 60:
            drift = float(np.diff(lag)[0] / np.diff(first)[0])
        lag = lag - drift * first
        return cls(float(lag.mean()), drift, len(first), float(lag.std()))

    def at(self, first: Floats) -> Floats:
        return self.offset_s + (1 + self.drift) * first


def match(
    first: Floats,
    second: Floats,
    tolerance_s: float,
    kinds: tuple[Integers, Integers] | None = None,
) -> Line | None:
    """The one line that pairs far more events than chance would, if there is one.

    Times are sorted. Either side may miss events, add false ones, or cover only part of the other.
    """
    if min(len(first), len(second)) < 3:
        return None
    own, other = kinds or (np.zeros(len(first), int), np.zeros(len(second), int))
    count = min(_MOST_PIECES, -(-len(first) // (_PIECE_EVENTS // 2)))
    lines = []
    for start in np.linspace(0, max(0, len(first) - _PIECE_EVENTS // 2), count).astype(int):
        stop = min(start + _PIECE_EVENTS, int(np.searchsorted(first, first[start] + _PIECE_S)))
        piece = slice(start, stop)
        line = _vote(first[piece], second, own[piece, None] == other, tolerance_s)
        line = line and _grow(line, first, second, first[piece], tolerance_s)
        if line and _beats_chance(line, first, second, tolerance_s):
            lines.append(line)
            if line.matched > min(len(first), len(second)) / 2:
                break
    return max(lines, key=lambda line: line.matched, default=None)


def _vote(piece: Floats, second: Floats, alike: np.ndarray, tolerance_s: float) -> Line | None:
    """Every pair votes for its lag. Evenly spaced events elect many lags, and so none."""
    rows, columns = np.nonzero(alike)
    if len(rows) < 3:
        return None
    steps = int(MOST_DRIFT * np.ptp(piece) / tolerance_s / 2 + 1)
    best, most = None, 2
    for drift in sorted(np.linspace(-MOST_DRIFT, MOST_DRIFT, 2 * steps + 1), key=abs):
        lags = np.sort(second[columns] - (1 + drift) * piece[rows])
        votes = np.searchsorted(lags, lags + tolerance_s) - np.arange(len(lags))
        if votes.max() > most:
            at, most = votes.argmax(), votes.max()
            lag = float(np.median(lags[at : at + most]))
            rival = votes[np.abs(lags - lag) > 3 * tolerance_s].max(initial=0)
            best = Line(lag, float(drift)) if rival < _RIVAL * most else None
    return best


def _grow(
    line: Line, first: Floats, second: Floats, piece: Floats, tolerance_s: float
) -> Line | None:
    """Refit over a widening stretch, so that the drift is known before it can mislead."""
    middle, reach = (piece[0] + piece[-1]) / 2, max(np.ptp(piece) / 2, 1)
    while True:
        near = first[np.abs(first - middle) <= reach + 1e-6]
        for _ in range(2):
            mine, theirs = _pairs(line, near, second, tolerance_s)
            if len(mine) < 3:
                return None
            errors = np.abs((errors := theirs - line.at(mine)) - np.median(errors))
            usual = errors <= max(4 * float(np.median(errors)), tolerance_s / 4)
            line = Line.through(mine[usual], theirs[usual])
        if len(near) == len(first):
            return line if abs(line.drift) <= 1.5 * MOST_DRIFT else None
        reach *= 1.6


def _pairs(line: Line, first: Floats, second: Floats, tolerance_s: float) -> tuple[Floats, Floats]:
    expected = line.at(first)
    nearest = np.searchsorted((second[1:] + second[:-1]) / 2, expected)
    close = np.flatnonzero(np.abs(second[nearest] - expected) <= tolerance_s)
    close = close[np.diff(nearest[close], prepend=-1) > 0]
    return first[close], second[nearest[close]]


def _beats_chance(line: Line, first: Floats, second: Floats, tolerance_s: float) -> bool:
    """Chance is measured by shifting the line, since blinks come in bouts on both clocks."""
    expected = line.at(first)
    shared = first[(expected >= second[0] - tolerance_s) & (expected <= second[-1] + tolerance_s)]
    shifts = tolerance_s * np.r_[-40:-3:3, 4:41:3]
    hits = [
        len(_pairs(Line(line.offset_s + shift, line.drift), shared, second, tolerance_s)[0])
        for shift in shifts
    ]
    even = 2 * tolerance_s * len(second) / max(np.ptp(second), tolerance_s)
    chance = min(max(float(np.mean(hits)) / max(len(shared), 1), even), 1)
    lags = (np.ptp(first) + np.ptp(second)) / tolerance_s
    tried = lags * (1 + 2 * MOST_DRIFT * np.ptp(first) / tolerance_s)
    return bool(stats.binom.sf(line.matched - 1, len(shared), chance) * tried < _CHANCE)
