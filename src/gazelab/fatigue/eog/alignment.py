"""The EOG's clock against an eye tracker's, by markers or by the blinks that both saw."""

import math
import re
from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl
import scipy
from numpy.typing import ArrayLike

from gazelab.core.arrays import Floats, Integers
from gazelab.core.errors import InputError
from gazelab.core.intervals import true_runs
from gazelab.core.recording import Recording
from gazelab.core.recording.eog import Eog
from gazelab.fatigue.closure import Closure, Definition, eye_closure
from gazelab.fatigue.eog.movements import Movements, as_movements

MOST_DRIFT = 0.002  # A camera at 29.97 Hz that is taken for 30 drifts by half of this.
_PIECE_EVENTS, _PIECE_S, _MOST_PIECES = 60, 900.0, 24
_CHANCE = 1e-3
_RIVAL = 0.85

METHODS = ("auto", "markers", "blinks")
MAX_MARKERS = 20_000
_MARKER_S, _BLINK_S = 0.06, 0.15
_HALF_BLINK = 0.35


@dataclass(frozen=True)
class ClockFit:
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
            fit = scipy.stats.linregress(first, lag)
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
) -> ClockFit | None:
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


def _vote(piece: Floats, second: Floats, alike: np.ndarray, tolerance_s: float) -> ClockFit | None:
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
            best = ClockFit(lag, float(drift)) if rival < _RIVAL * most else None
    return best


def _grow(
    line: ClockFit, first: Floats, second: Floats, piece: Floats, tolerance_s: float
) -> ClockFit | None:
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
            line = ClockFit.through(mine[usual], theirs[usual])
        if len(near) == len(first):
            return line if abs(line.drift) <= 1.5 * MOST_DRIFT else None
        reach *= 1.6


def _pairs(
    line: ClockFit, first: Floats, second: Floats, tolerance_s: float
) -> tuple[Floats, Floats]:
    expected = line.at(first)
    nearest = np.searchsorted((second[1:] + second[:-1]) / 2, expected)
    close = np.flatnonzero(np.abs(second[nearest] - expected) <= tolerance_s)
    close = close[np.diff(nearest[close], prepend=-1) > 0]
    return first[close], second[nearest[close]]


def _beats_chance(line: ClockFit, first: Floats, second: Floats, tolerance_s: float) -> bool:
    """Chance is measured by shifting the line, since blinks come in bouts on both clocks."""
    expected = line.at(first)
    shared = first[(expected >= second[0] - tolerance_s) & (expected <= second[-1] + tolerance_s)]
    shifts = tolerance_s * np.r_[-40:-3:3, 4:41:3]
    hits = [
        len(_pairs(ClockFit(line.offset_s + shift, line.drift), shared, second, tolerance_s)[0])
        for shift in shifts
    ]
    even = 2 * tolerance_s * len(second) / max(np.ptp(second), tolerance_s)
    chance = min(max(float(np.mean(hits)) / max(len(shared), 1), even), 1)
    lags = (np.ptp(first) + np.ptp(second)) / tolerance_s
    tried = lags * (1 + 2 * MOST_DRIFT * np.ptp(first) / tolerance_s)
    return bool(scipy.stats.binom.sf(line.matched - 1, len(shared), chance) * tried < _CHANCE)


@dataclass(frozen=True)
class Alignment:
    """Tracker time is `offset_s + (1 + drift) * EOG time`. `Alignment()` is one shared clock.

    Attributes:
        offset_s: The tracker's time at EOG time 0.
        drift: How much faster the tracker's clock runs, as a share.
        method: "given", "markers" or "blinks".
        matched: How many events both recorded.
        scatter_s: Their standard deviation about the line.
    """

    offset_s: float = 0.0
    drift: float = 0.0
    method: str = "given"
    matched: int = 0
    scatter_s: float = 0.0

    def __post_init__(self) -> None:
        if not math.isfinite(self.offset_s + self.drift):
            raise InputError(f"The offset is {self.offset_s:g} s. Give a number of seconds.")

    def tracker_time(self, eog_time: ArrayLike) -> Floats:
        return np.asarray(self.offset_s + (1 + self.drift) * np.asarray(eog_time, dtype=float))

    @property
    def text(self) -> str:
        line = f"EOG time 0 is tracker time {self.offset_s:.3f} s"
        if not self.matched:
            return f"{line}, as given."
        return (
            f"{line}, with a drift of {1e6 * self.drift:+.0f} ppm, by {self.matched} shared "
            f"{self.method} that scatter by {1000 * self.scatter_s:.0f} ms."
        )


def align(
    source: Eog | Movements, eyes: Recording, method: str = "auto", *, definition: str | None = None
) -> Alignment:
    """Match the clocks of an EOG and an eye tracker.

    Args:
        source: From `read_eog`, or its `Movements`.
        eyes: The tracker's recording of the same sitting.
        method: "markers", "blinks", or "auto" for markers where several match.
        definition: Of the tracker's closures, as in `eye_closure`.
    """
    if method not in METHODS:
        raise InputError(f"The alignment is '{method}'. Give one of: {', '.join(METHODS)}.")
    eog = source if isinstance(source, Eog) else source.eog
    closure, tried = eye_closure(eyes, definition), []
    if method != "blinks":
        line = _by_markers(eog.messages, eyes.messages)
        # One shared word, such as "start", may mean that each device started.
        if line and (line.matched > 2 or line.drift or method == "markers"):
            return Alignment(line.offset_s, line.drift, "markers", line.matched, line.scatter_s)
        tried.append(f"{len(eog.messages)} and {len(eyes.messages)} markers")
    if method != "markers":
        blinks = as_movements(source).blinks
        shut = blinks["onset"] + blinks["closing_s"] / 2
        reopened = blinks["offset"] - blinks["reopening_s"] / 2
        mine, theirs = ((shut + reopened) / 2).to_numpy(), _blink_times(eyes, closure)
        if line := match(mine, theirs, _BLINK_S):
            return Alignment(line.offset_s, line.drift, "blinks", line.matched, line.scatter_s)
        tried.append(f"{len(mine)} and {len(theirs)} blinks")
    raise InputError(
        f"The clocks of {eog.name} and {closure.name} do not overlap, or cannot be aligned: no "
        f"single shift matches their {', or their '.join(tried)}. Check that they are one "
        "session and that the rates are right, or give the tracker's time at EOG time 0 as "
        "`offset_s`."
    )


def _blink_times(eyes: Recording, closure: Closure) -> Floats:
    """Half blinks count too, since EOG shows them and some people make few others."""
    if closure.definition in (Definition.P80, Definition.P70):
        closure = eye_closure(eyes, Definition.MEAN_SQUARE)
    starts, stops = true_runs(closure.value >= _HALF_BLINK**2)
    return np.asarray((closure.onset[starts] + closure.offset[stops - 1]) / 2)


def _by_markers(mine: pl.DataFrame, theirs: pl.DataFrame) -> ClockFit | None:
    mine, theirs = _coded(mine), _coded(theirs)
    # A tracker may log every frame of a display. Only markers that both have can be matched.
    named = (
        mine.join(theirs, "code", "semi").sort("time"),
        theirs.join(mine, "code", "semi").sort("time"),
    )
    if max(map(len, named)) <= MAX_MARKERS:
        codes = pl.concat(named)["code"].rank("dense").to_numpy()
        first, second = (table["time"].to_numpy() for table in named)
        if line := match(first, second, _MARKER_S, (codes[: len(first)], codes[len(first) :])):
            return line
    # The same pulses may have other names on the two devices.
    first, second = np.unique(mine["time"]), np.unique(theirs["time"])
    fewer, more = sorted((len(first), len(second)))
    if more <= min(3 * fewer, MAX_MARKERS) and (line := match(first, second, _MARKER_S)):
        return line
    once = pl.col("code").is_unique()
    pairs = mine.filter(once).join(theirs.filter(once), "code").sort("time")
    if pairs.is_empty():
        return None
    line = ClockFit.through(pairs["time"].to_numpy(), pairs["time_right"].to_numpy())
    return line if line.scatter_s < _MARKER_S and abs(line.drift) <= MOST_DRIFT else None


def _coded(messages: pl.DataFrame) -> pl.DataFrame:
    """`Stimulus/S 12`, `TRIGGER 12` and `12` are one marker."""
    known = messages.drop_nulls(["time", "text"]).sort("time")
    codes = [re.sub(r"^\D*0*(\d+)$", r"\1", text.strip().casefold()) for text in known["text"]]
    return known.select("time", code=pl.Series(codes, dtype=pl.String))
