"""The trials and variables that OpenSesame and PyGaze write into any tracker's log."""

import re
from bisect import bisect_right
from collections.abc import Sequence
from typing import Any

import polars as pl

from gazelab.formats.assembly import from_rows, trial_variables, unique_names

_START = r"^start_trial(?:[\s_:]|\d|$)"
_STOP = r"^(?:stop|end)_trial(?:[\s_:]|\d|$)"
_VARIABLE = r"^var\s+(\S+)\s*(.*)$"


def pygaze_trials(messages: pl.DataFrame, end: float) -> pl.DataFrame:
    """The table of trials that `messages` (`time, text`, as written) mark, on their clock.

    A trial runs from `start_trial [NAME]` to `stop_trial`, or else to the next one or to `end`.
    Each `var NAME VALUE` becomes a column.
    """
    trials: list[dict[str, Any]] = []
    for time, text in _matching(messages, f"{_START}|{_STOP}"):
        if trials:
            trials[-1].setdefault("offset", time)
        if re.match(_START, text):
            name = text.removeprefix("start_trial").strip(" \t_:") or str(len(trials) + 1)
            trials.append({"trial": name, "onset": time})
    if trials:
        trials[-1].setdefault("offset", end)
    names = unique_names([trial["trial"] for trial in trials])
    variables = pygaze_variables(messages, _START, _STOP)
    return from_rows(
        [
            trial | {"trial": name} | own
            for trial, name, own in zip(trials, names, variables, strict=True)
        ]
    )


def pygaze_variables(messages: pl.DataFrame, start: str, stop: str) -> list[dict[str, str]]:
    """The variables of each trial that a message matching `start` opens.

    Those between two trials are the earlier one's, as the logger usually comes last. If the log
    has them before its first trial and not after its last, they are the later one's.
    """
    starts: list[int] = []
    said: list[tuple[int, bool, str, str]] = []
    is_open = False
    for place, (_, text) in enumerate(_matching(messages, f"{start}|{stop}|{_VARIABLE}")):
        if variable := re.match(_VARIABLE, text):
            said.append((place, is_open, variable[1], variable[2]))
        elif re.match(start, text):
            starts.append(place)
            is_open = True
        else:
            is_open = False
    trials: list[dict[str, str]] = [{} for _ in starts]
    leading = _leading(starts, said)
    for place, is_inside, name, value in said:
        owner = bisect_right(starts, place) - 1 + (name in leading and not is_inside)
        if 0 <= owner < len(trials):
            trials[owner] |= trial_variables({name: value})
    return trials


def _leading(starts: Sequence[int], said: Sequence[tuple[int, bool, str, str]]) -> set[str]:
    if not starts:
        return set()
    before = {name for place, _, name, _ in said if place < starts[0]}
    return before - {name for place, inside, name, _ in said if place > starts[-1] and not inside}


def _matching(messages: pl.DataFrame, pattern: str) -> list[tuple[float, str]]:
    said = messages.select("time", pl.col("text").str.strip_chars()).drop_nulls()
    return said.filter(pl.col("text").str.contains(pattern)).rows()
