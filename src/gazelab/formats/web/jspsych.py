"""WebGazer's gaze inside the data of a jsPsych experiment, as JSON or CSV."""

import json
import math
import re
from collections.abc import Iterator
from itertools import pairwise
from typing import Any, NamedTuple

import polars as pl

from gazelab.core.clock import sampling_interval
from gazelab.formats.assembly import Draft, from_rows, trial_variables, unique_names, without_stuck
from gazelab.formats.source import Source
from gazelab.formats.tables.cells import key
from gazelab.formats.tables.numbers import MISSING
from gazelab.formats.tables.plain import one_recording
from gazelab.formats.tables.source import TableSource

# These say who took part, not what the trial was.
_PRIVATE = ("ip", "user_agent")
_MAX_VARIABLE_LETTERS = 500
_BETWEEN_TRIALS = re.compile(r"[\s,]*")


class _Tracked(NamedTuple):
    name: str
    record: dict[str, Any]
    points: list[tuple[float, Any, Any]]
    earliest: float
    ended: float


def _is_json(source: Source) -> bool:
    return source.head_text.lstrip().startswith(("[", "{")) and '"time_elapsed"' in source.head_text


def recognises(source: TableSource) -> bool:
    return _is_json(source) or source.has_columns("webgazerdata")


def read(source: TableSource) -> Draft:
    records = list(_json_trials(source) if _is_json(source) else _csv_trials(source))
    tracked, scale, elapsed = list[_Tracked](), None, 0.0
    for position, record in enumerate(records):
        if px2deg := _number(record.get("px2deg")):
            # The virtual chinrest measures the screen, and may then rescale the page.
            scale = px2deg * (_number(record.get("scale_factor")) or 1)
        previous, elapsed = elapsed, _number(record.get("time_elapsed")) or elapsed
        if points := _nested(record.get("webgazer_data")):
            name = str(record.get("trial_index", position))
            tracked.append(_Tracked(name, record, _timed(source, points, name), previous, elapsed))
    if not tracked:
        raise source.unusable(
            "it is jsPsych's data, but no trial has gaze. Record with the WebGazer extension"
        )
    onsets, names = _onsets(tracked), unique_names([trial.name for trial in tracked])
    samples, trials, areas = [], [], []
    for block, (trial, name, onset) in enumerate(zip(tracked, names, onsets, strict=True)):
        samples += [(onset + t, x, y, block) for t, x, y in trial.points]
        offset = max(trial.ended, onset + trial.points[-1][0] + 1)
        trials.append({"trial": name, "onset": onset, "offset": offset} | _variables(trial.record))
        areas += _areas(name, _nested(trial.record.get("webgazer_targets")) or {})
    schema = {"time": pl.Float64, "x": pl.Float64, "y": pl.Float64, "block": pl.Int32}
    return Draft(
        "jspsych",
        "ms",
        without_stuck(source, pl.DataFrame(samples, schema, orient="row")),
        {"trials": from_rows(trials), "interest_areas": from_rows(areas)},
        px_per_degree=(scale, scale) if scale else None,
    )


def _timed(
    source: Source, points: list[dict[str, Any]], trial: str
) -> list[tuple[float, Any, Any]]:
    timed = [(point["t"], point["x"], point["y"]) for point in points if point.get("t") is not None]
    if not timed:
        raise source.unusable(
            f"the gaze of trial {trial} has no times: its `t` is null. jsPsych needs its own fork "
            "of WebGazer for them. Record again with that"
        )
    if len(timed) < len(points):
        source.note("gaze whose `t` is null is left out.")
    return sorted(timed, key=lambda point: point[0])


def _onsets(trials: list[_Tracked]) -> list[float]:
    """Only a trial's end is stamped, and its gaze is counted from its start.

    Gaze is stamped when the camera took its picture. So a trial's first may precede its start,
    and shows that the last of the trial before came earlier still.
    """
    onsets, following = list[float](), math.inf
    for trial in reversed(trials):
        times = [point[0] for point in trial.points]
        step = sampling_interval(times) or 1
        onsets.append(max(trial.earliest, min(trial.ended, following) - times[-1] - step))
        following = onsets[-1] + times[0]
    onsets.reverse()
    for index, (before, trial) in enumerate(pairwise(trials), 1):
        last = onsets[index - 1] + before.points[-1][0]
        onsets[index] = max(onsets[index], last + 1 - min(trial.points[0][0], 0))
    return onsets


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
                raise source.damaged(error) from error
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
    numbers = ("time_elapsed", "px2deg", "scale_factor")
    for name in ("webgazer_data", "webgazer_targets", "trial_index", *numbers):
        if column := table.find(key(name)):
            text = columns.pop(column)
            columns[name] = table.numbers(column) if name in numbers else text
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


def _areas(trial: str, targets: dict[str, Any] | list[Any]) -> list[dict[str, Any]]:
    if isinstance(targets, list):  # Version 6.3.0
        targets = {box["selector"]: box for box in targets}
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
