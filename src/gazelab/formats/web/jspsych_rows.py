"""One person's rows of a jsPsych experiment, from the files that its hosts write."""

import json
import re
from collections.abc import Iterable, Iterator
from typing import Any

import polars as pl

from gazelab.formats.source import Source
from gazelab.formats.tables.cells import TypedTable, key
from gazelab.formats.tables.numbers import MISSING
from gazelab.formats.tables.plain import one_recording
from gazelab.formats.tables.source import TableSource

Row = dict[str, Any]
Run = list[Row]
"""The rows of one load of the page. Each run has a clock of its own."""

_BETWEEN_ROWS = re.compile(r"[\s,]*")
_LIST_START = re.compile(r'\[|\{\s*"trials"\s*:\s*\[')
_LIST_END = re.compile(r"\](\s*\})?")
_OWNER = "runid|subject(id)?|participant(id)?"
_PLATFORM_ID = "prolific(p?id)|workerid"
_NUMBERS = ("time_elapsed", "px2deg", "scale_factor")
_TEXTS = ("webgazer_data", "webgazer_targets", "trial_index", "trial_type")


def is_json(source: Source) -> bool:
    return source.head_text.lstrip().startswith(("[", "{")) and '"time_elapsed"' in source.head_text


def gaze_column(source: TableSource) -> str | None:
    """Someone who got no further than the validation has no other gaze."""
    if source.has_columns("webgazerdata"):
        return "webgazerdata"
    return "rawgaze" if source.has_columns("rawgaze", "averageoffset", "timeelapsed") else None


def read_runs(source: TableSource) -> list[Run]:
    """Those of the only person in the file, or of the one that is selected."""
    if is_json(source):
        people = source.once("jspsych", lambda: _by_person(_runs(_json_lists(source))))
    elif owner := (table := source.table(gaze_column(source) or "")).find(_OWNER):
        people = _csv_people(one_recording(source, table, "participants", owner))
    else:
        people = source.once("jspsych", lambda: _csv_people(table))
    if len(people) < 2:
        name, runs = next(iter(people.items()), ("", []))
    else:
        runs = people[name := source.choose(people, "participants")]
    # A file's own name goes first, unless a server gave every file the same.
    is_nameless = source.path.name == "data.txt" or any("page_load" in run[0] for run in runs)
    if len(people) > 1 or (is_nameless and runs and _owner(runs[0])):
        source.found.participant = name
    return runs


def nested(value: Any) -> Any:
    """A table has lists and objects as JSON inside its cells."""
    if not isinstance(value, str):
        return value
    return None if value.lower() in MISSING else json.loads(value)


def number(value: Any) -> float | None:
    if isinstance(value, str):
        return None if value.lower() in MISSING else float(value.replace(",", "."))
    return None if value is None else float(value)


def is_true(value: Any) -> bool:
    return str(value).lower() == "true"


def _json_lists(source: Source) -> Iterator[list[Row]]:
    """JATOS puts many lists in a file, and a server a row on each line. A cut loses one row."""
    text, decoder = source.text().strip(), json.JSONDecoder()
    place, count, rows, is_open = 0, 0, list[Row](), False
    while (place := _skip(text, place)) < len(text):
        if mark := (_LIST_END if is_open else _LIST_START).match(text, place):
            yield rows
            place, rows, is_open = mark.end(), [], not is_open
            continue
        count += 1
        try:
            row, place = decoder.raw_decode(text, place)
        except json.JSONDecodeError as error:
            if '"time_elapsed"' in text[error.pos + 1 :]:
                raise source.damaged(error) from error
            if is_open or rows:
                source.note_cut(f"trial {count}")
            break
        if isinstance(row, dict):
            rows.append(row)
    else:
        if is_open:
            source.note_cut(f"trial {count + 1}")
    yield rows


def _skip(text: str, place: int) -> int:
    gap = _BETWEEN_ROWS.match(text, place)
    return gap.end() if gap else place


def _csv_people(table: TypedTable) -> dict[str, list[Run]]:
    columns = {name: table.text(name) for name in table.columns}
    for name in (*_TEXTS, *_NUMBERS):
        if column := table.find(key(name)):
            text = columns.pop(column)
            columns[name] = table.numbers(column) if name in _NUMBERS else text
    return _by_person(_runs([pl.DataFrame(columns).to_dicts()]))


def _runs(lists: Iterable[list[Row]]) -> Iterable[Run]:
    """Experiments also save a list for each trial or block, which go on from one another."""
    runs: dict[object, Run] = {}
    run: Run = []
    for rows in lists:
        for place, row in enumerate(rows):
            if page_load := row.get("page_load"):  # Two tabs may take turns.
                run = runs.setdefault((str(row.get("participant")), str(page_load)), [])
            elif not run or _starts_anew(run[-1], row, starts_list=place == 0):
                run = runs[len(runs)] = []
            run.append(row)
    return runs.values()


def _starts_anew(last: Row, row: Row, *, starts_list: bool) -> bool:
    is_first, was_first = (str(one.get("trial_index")) == "0" for one in (row, last))
    if not starts_list:
        return is_first and not was_first
    before, now = (number(one.get("time_elapsed")) or 0 for one in (last, row))
    return is_first or now < before or len({_owner([last]), _owner([row])} - {None}) > 1


def _by_person(runs: Iterable[Run]) -> dict[str, list[Run]]:
    people: dict[str, list[Run]] = {}
    for count, run in enumerate(runs, 1):
        unnamed = f"result {1 if run[0].get('page_load') else count}"
        people.setdefault(_owner(run) or unnamed, []).append(run)
    return people


def _owner(run: Run) -> str | None:
    """A `subject` that changes from trial to trial is a sentence's."""
    names = dict.fromkeys(name for row in run for name in row)
    for pattern in ("participant", _OWNER, _PLATFORM_ID):
        for name in (name for name in names if re.fullmatch(pattern, key(name))):
            values = {str(row[name]) for row in run if row.get(name) not in (None, "")}
            if len(values) == 1:
                return values.pop()
    return None
