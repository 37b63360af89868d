"""The channels that were asked for: finding them by name, deriving them, and their units."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import polars as pl

from gazelab.core.eog import Signal
from gazelab.core.errors import InputError
from gazelab.formats.source import listing
from gazelab.formats.typed_table import column_name, key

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
