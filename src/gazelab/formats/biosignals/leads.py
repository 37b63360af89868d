"""The channels that were asked for: finding them by name, deriving them, and their units."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from gazelab.core.arrays import Floats
from gazelab.core.clock import gaps, longest_step, sampling_interval
from gazelab.core.errors import InputError, listing
from gazelab.core.recording.eog import Signal, check_rate
from gazelab.formats.source import Source
from gazelab.formats.tables.cells import column_name, key

_MICROVOLTS = {"": 1e6, "m": 1e3, "milli": 1e3, "u": 1.0, "micro": 1.0, "n": 1e-3, "nano": 1e-3}
# Headers are read as Latin-1, so a micro sign in UTF-8 or Shift JIS arrives in these forms.
_MICRO_SIGNS = "\u00c2?\u00b5|\u03bc|\u00ce\u00bc|\x83\u00ca"
_UNIT_IN_NAME = re.compile(
    r"(.*?\S)(?: ?[(\[]([^()\[\]]+)[)\]]|[ _/]((?:[mun\u00b5\u03bc] ?v)|\w*volts?))"
)


@dataclass
class Leads:
    """Channels as the file has them, on one even clock. A unit is None where no file states it."""

    values: dict[str, Signal]
    units: Mapping[str, str | None]
    rate_hz: float
    start_s: float = 0.0
    messages: pl.DataFrame = field(default_factory=pl.DataFrame)
    metadata: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class Request:
    """By role, what the user typed: a channel's name, `A-B`, or `A+B` for the mean of two."""

    path: Path
    typed: Mapping[str, str]

    def fits(self, names: Sequence[str]) -> bool:
        return all(_readings(text, names) for text in self.typed.values())

    def weights(self, names: Sequence[str]) -> dict[str, dict[str, float]]:
        """For each role, the weight of each channel in it."""
        found = {}
        for role, text in self.typed.items():
            readings = _readings(text, names)
            if len(readings) != 1:
                raise InputError(
                    f"{self.path} has {'more than one' if readings else 'no'} channel '{text}'. "
                    f"Its channels are: {listing(_eyes_first(names), 40) or 'none'}. "
                    f"Give --{role} one name, or the difference of two, as in A-B."
                )
            found[role] = readings[0]
        return found

    def among(self, names: Sequence[str]) -> list[str]:
        """The channels that must be read."""
        return list({name: 0 for weights in self.weights(names).values() for name in weights})


def microvolts_in(unit: str) -> float | None:
    spelled = re.fullmatch(r"(.*?)v(?:olts?)?", key(re.sub(_MICRO_SIGNS, "u", unit)))
    # A micro sign that some program mangled must not leave plain volts behind.
    if spelled is None or re.search(r"[^\w\s]", re.sub(_MICRO_SIGNS, "u", unit)):
        return None
    return _MICROVOLTS.get(spelled[1])


def unit_in_name(name: str) -> str | None:
    """As in `veog_uv` or `eog (mv)`. Brackets may as well hold a side or a reference."""
    match = _UNIT_IN_NAME.fullmatch(name)
    unit = match and (match[2] or match[3])
    return (
        None
        if not unit or re.fullmatch(r"left|right|up|down|vert.*|hori.*|raw|[lr]|.*\d.*", unit)
        else unit
    )


def _readings(text: str, names: Sequence[str]) -> list[dict[str, float]]:
    """A whole name comes first, since names such as `EOG1-A1` hold a minus themselves."""
    if whole := _named(text, names):
        return [{name: 1.0} for name in whole]
    return [
        {first: 1.0, second: -1.0} if sign[0] == "-" else {first: 0.5, second: 0.5}
        for sign in re.finditer("[-+]", text)
        for first in _named(text[: sign.start()], names)
        for second in _named(text[sign.end() :], names)
        if first != second
    ]


def _named(text: str, names: Sequence[str]) -> list[str]:
    def without_unit(name: str) -> str:
        match = _UNIT_IN_NAME.fullmatch(column_name(name))
        return match[1] if match else column_name(name)

    def letters(name: str) -> str:
        return re.sub(r"[\s_]", "", column_name(name))

    for found in (
        [name for name in names if name == text.strip()],
        [name for name in names if letters(name) == letters(text)],
        [name for name in names if letters(without_unit(name)) == letters(text)],
    ):
        if found and text.strip():
            return found
    return []


def _eyes_first(names: Sequence[str]) -> list[str]:
    return sorted(filter(None, names), key=lambda name: "eog" not in name.lower())


_LONGEST_GAPS_S = 6 * 3600
_BRIDGED_S = 0.02


def evenly(
    source: Source, time: Floats, values: Mapping[str, Signal]
) -> tuple[dict[str, Signal], float]:
    """The channels from `time[0]` on, and their rate. `time` is in seconds and never falls."""
    if not (step := sampling_interval(time, in_seconds=True)):
        raise InputError(
            f"{source.path} has too few samples, or time stands still. Check its time."
        )
    steps, long_step = np.diff(time), longest_step(time, in_seconds=True)
    breaks = np.flatnonzero(gaps(time, in_seconds=True) & (steps > long_step + _BRIDGED_S)) + 1
    gaps_s = float(steps[breaks - 1].sum())
    del steps
    rate = float(f"{1 / step:.9g}")
    check_rate(rate, str(source.path))
    if gaps_s > _LONGEST_GAPS_S:
        raise InputError(
            f"{source.path} has gaps of {gaps_s / 3600:.3g} hours in all, and the limit is "
            f"{_LONGEST_GAPS_S // 3600}. Check its time for a stray stamp, or split it."
        )
    if not len(breaks) and _is_even(time, rate, long_step):
        return dict(values), rate

    count = round((time[-1] - time[0]) * rate) + 1
    even = {name: np.full(count, np.nan, np.float32) for name in values}
    for first, last in zip([0, *breaks], [*breaks, len(time)], strict=True):
        run = time[first:last]
        start, stop = (round((edge - time[0]) * rate) for edge in (run[0], run[-1]))
        if _is_even(run, rate, long_step):
            for name, channel in values.items():
                even[name][start : start + len(run)] = channel[first:last][: count - start]
            continue
        anchors = np.flatnonzero(np.diff(run, append=np.inf))
        places = np.interp(time[0] + np.arange(start, stop + 1) / rate, run[anchors], anchors)
        for name, channel in values.items():
            even[name][start : stop + 1] = np.interp(
                places, np.arange(len(run)), channel[first:last]
            )
    return even, rate


def _is_even(time: Floats, rate: float, long_step: float) -> bool:
    """Whether the stamps only jitter about an amplifier's steady clock."""
    index = np.arange(0, len(time), len(time) // 100_000 + 1)
    return bool(np.abs(time[index] - time[0] - index / rate).max() <= long_step + 0.01)
