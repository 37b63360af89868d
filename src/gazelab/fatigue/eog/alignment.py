"""The EOG's clock against an eye tracker's, by markers or by the blinks that both saw."""

import math
import re
from dataclasses import dataclass

import numpy as np
import polars as pl
from numpy.typing import ArrayLike

from gazelab.core.arrays import Floats
from gazelab.core.eog import Eog
from gazelab.core.errors import InputError
from gazelab.core.recording import Recording
from gazelab.events.kinds import true_runs
from gazelab.fatigue.closure import Closure, Definition, eye_closure
from gazelab.fatigue.eog.matching import MOST_DRIFT, Line, match
from gazelab.fatigue.eog.movements import Movements, as_movements

METHODS = ("auto", "markers", "blinks")
MAX_MARKERS = 20_000
_MARKER_S, _BLINK_S = 0.06, 0.15
_HALF_BLINK = 0.35


@dataclass(frozen=True)
class Alignment:
    """Tracker time is `offset_s + (1 + drift) * EOG time`. `Alignment()` is one shared clock."""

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

    `auto` takes markers where several match, and otherwise blinks.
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
        "session and that the rates are right, or give the tracker's time at EOG time 0 with "
        "--offset."
    )


def _blink_times(eyes: Recording, closure: Closure) -> Floats:
    """Half blinks count too, since EOG shows them and some people make few others."""
    if closure.definition in (Definition.P80, Definition.P70):
        closure = eye_closure(eyes, Definition.MEAN_SQUARE)
    starts, stops = true_runs(closure.value >= _HALF_BLINK**2)
    return np.asarray((closure.onset[starts] + closure.offset[stops - 1]) / 2)


def _by_markers(mine: pl.DataFrame, theirs: pl.DataFrame) -> Line | None:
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
    line = Line.through(pairs["time"].to_numpy(), pairs["time_right"].to_numpy())
    return line if line.scatter_s < _MARKER_S and abs(line.drift) <= MOST_DRIFT else None


def _coded(messages: pl.DataFrame) -> pl.DataFrame:
    """`Stimulus/S 12`, `TRIGGER 12` and `12` are one marker."""
    known = messages.drop_nulls(["time", "text"]).sort("time")
    codes = [re.sub(r"^\D*0*(\d+)$", r"\1", text.strip().casefold()) for text in known["text"]]
    return known.select("time", code=pl.Series(codes, dtype=pl.String))
