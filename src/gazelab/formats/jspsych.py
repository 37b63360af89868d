"""WebGazer's gaze inside the data of a jsPsych experiment, as JSON or CSV."""

import json
import re
import statistics
from collections.abc import Iterator
from itertools import pairwise
from typing import Any

import polars as pl

from gazelab.formats.assembly import Draft, from_rows, trial_variables, unique_names
from gazelab.formats.plain_table import one_recording
from gazelab.formats.recorded_table import TableSource
from gazelab.formats.source import Source
from gazelab.formats.typed_numbers import MISSING
from gazelab.formats.typed_table import key

# These say who took part, not what the trial was.
_PRIVATE = ("ip", "user_agent")
_MAX_VARIABLE_LETTERS = 500
_BETWEEN_TRIALS = re.compile(r"[\s,]*")


def _is_json(source: Source) -> bool:
    return source.head_text.lstrip().startswith(("[", "{")) and '"time_elapsed"' in source.head_text


def recognises(source: TableSource) -> bool:
    return _is_json(source) or source.has_columns("webgazerdata")


def read(source: TableSource) -> Draft:
    records = list(_json_trials(source) if _is_json(source) else _csv_trials(source))
    samples: list[tuple[float, Any, Any, int]] = []
    trials: list[dict[str, Any]] = []
    areas, scale, elapsed = [], None, 0.0
    for position, record in enumerate(records):
        scale = _number(record.get("px2deg")) or scale  # From the virtual chinrest.
        earliest = max(elapsed, trials[-1]["offset"] if trials else 0)
        elapsed = _number(record.get("time_elapsed")) or earliest
        points = _nested(record.get("webgazer_data"))
        if not points:
            continue
        times = sorted(point["t"] for point in points)
        step = statistics.median([b - a for a, b in pairwise(times)] or [1]) or 1
        # Only a trial's end is stamped, and gaze is counted from its start.
        onset = max(earliest, elapsed - times[-1] - step)
        samples += [(onset + point["t"], point["x"], point["y"], len(trials)) for point in points]
        areas += _areas(len(trials), _nested(record.get("webgazer_targets")) or {})
        own = {
            "trial": str(record.get("trial_index", position)),
            "onset": onset,
            "offset": max(elapsed, onset + times[-1] + 1),
        }
        trials.append(own | _variables(record))
    names = unique_names([trial["trial"] for trial in trials])
    schema = {"time": pl.Float64, "x": pl.Float64, "y": pl.Float64, "block": pl.Int32}
    return Draft(
        "jspsych",
        "ms",
        pl.DataFrame(samples, schema, orient="row"),
        {
            "trials": from_rows(
                [trial | {"trial": name} for trial, name in zip(trials, names, strict=True)]
            ),
            "interest_areas": from_rows([area | {"trial": names[area["trial"]]} for area in areas]),
        },
        px_per_degree=(scale, scale) if scale else None,
    )


def _json_trials(source: Source) -> Iterator[dict[str, Any]]:
    """The trials one by one, so that a file cut short gives those before the cut."""
    text, decoder = source.text().strip(), json.JSONDecoder()
    start = re.match(r'\[|\{\s*"trials"\s*:\s*\[', text)
    place, count = start.end() if start else 0, 0
    while (place := _skip(text, place)) < len(text) and text[place] != "]":
        count += 1
        try:
            record, place = decoder.raw_decode(text, place)
        except json.JSONDecodeError as error:
            if '"time_elapsed"' in text[error.pos + 1 :]:
                raise source.damaged(f"line {error.lineno}: {error.msg}") from error
            source.note_cut(f"trial {count}")
            return
        yield record
    if start and place == len(text):
        source.note_cut(f"trial {count + 1}")
    elif '"time_elapsed"' in text[place:]:
        raise source.damaged("it holds more than one list of trials; save each in its own file")


def _skip(text: str, place: int) -> int:
    gap = _BETWEEN_TRIALS.match(text, place)
    return gap.end() if gap else place


def _csv_trials(source: TableSource) -> Iterator[dict[str, Any]]:
    table = source.table("webgazerdata")
    owner = table.find("runid|subject(id)?|participant(id)?")
    table = one_recording(source, table, "participants", owner)
    columns = {name: table.text(name) for name in table.columns}
    for name in ("webgazer_data", "webgazer_targets", "trial_index", "time_elapsed", "px2deg"):
        if column := table.find(key(name)):
            text = columns.pop(column)
            columns[name] = table.numbers(column) if name in ("time_elapsed", "px2deg") else text
    return pl.DataFrame(columns).iter_rows(named=True)


def _nested(value: Any) -> Any:
    if not isinstance(value, str):
        return value
    return None if value.lower() in MISSING else json.loads(value)


def _number(value: Any) -> float | None:
    return float(value) if value else None


def _variables(record: dict[str, Any]) -> dict[str, str]:
    texts = {
        name: value if isinstance(value, str) else json.dumps(value)
        for name, value in record.items()
        if not name.startswith("webgazer_") and name not in _PRIVATE and value not in ("", None)
    }
    return trial_variables(
        {name: text for name, text in texts.items() if len(text) <= _MAX_VARIABLE_LETTERS}
    )


def _areas(trial: int, targets: dict[str, Any]) -> list[dict[str, Any]]:
    return [
        {
            "trial": trial,
            "id": selector,
            "name": selector,
            "shape": "rectangle",
            "x": [float(box["left"]), float(box["right"])],
            "y": [float(box["top"]), float(box["bottom"])],
        }
        for selector, box in targets.items()
    ]
