"""The gaze inside the data of a jsPsych experiment, from WebGazer or from gazelab's tracker."""

import json
import math
from collections.abc import Iterator
from itertools import pairwise
from typing import Any, NamedTuple

import polars as pl

from gazelab.core.clock import sampling_interval
from gazelab.core.recording import EyeState
from gazelab.core.recording.tables import CROSS_MESSAGE
from gazelab.core.screen import Screen
from gazelab.formats.assembly import Draft, from_rows, trial_variables, unique_names, without_stuck
from gazelab.formats.loss import stalls
from gazelab.formats.source import Source
from gazelab.formats.tables.source import TableSource
from gazelab.formats.web import jspsych_checks as checks
from gazelab.formats.web.jspsych_rows import (
    Row,
    Run,
    gaze_column,
    is_json,
    is_true,
    nested,
    number,
    read_runs,
)

FAILED_VALIDATION = "it failed the experiment's validation"
# These say who took part, not what the trial was.
_PRIVATE = ("ip", "user_agent")
_MAX_VARIABLE_LETTERS = 500
_MEASURES = ("openness", "distance_cm", "head_yaw", "head_pitch", "head_roll", "error")
_BETWEEN_RUNS_MS = 10_000
_STALL_MS, _FRAME_MS = 500, 33
_MOST_STALLED_MS = 4 * 3600e3  # Past this, stalls stay gaps, so that a wrong time costs no memory.
_SAME_SCALE = 1.1


class _Tracked(NamedTuple):
    name: str
    record: Row
    points: list[Row]
    earliest: float
    ended: float


def recognises(source: TableSource) -> bool:
    return is_json(source) or bool(gaze_column(source))


def read(source: TableSource) -> Draft:
    runs = read_runs(source)
    ends = list(_on_one_clock(runs))
    rows, tracked = [row for row, _ in ends], list(_tracked(source, ends))
    is_own = any(map(_is_own, rows))
    if not (tracked or is_own or any(map(checks.is_validation, rows))):
        raise source.unusable(
            "it is jsPsych's data, but no trial has gaze. Record with the WebGazer extension"
        )
    if len(runs) > 1:
        source.note(f"the experiment was started {len(runs)} times, and the trials of all count.")
    onsets = _onsets(tracked)
    tables = _trials_and_crosses(tracked, onsets)
    tables["validations"] = from_rows(checks.validations(ends, onsets))
    learnt = sum(is_true(row.get("learnt")) for row in filter(checks.is_cross, rows))
    return Draft(
        "jspsych",
        "ms",
        without_stuck(source, _samples(source, tracked, onsets)),
        tables,
        screen=_window(tracked) if is_own else None,
        px_per_degree=_scale(source, runs),
        metadata={"exclusion": _exclusion(rows), "crosses_learnt": learnt or None},
    )


def _is_own(row: Row) -> bool:
    return bool(row.get("page_load")) or str(row.get("trial_type")).startswith("gazelab-")


def _on_one_clock(runs: list[Run]) -> Iterator[tuple[Row, float]]:
    """Each row with its end. The time between two runs is not known."""
    start = ended = 0.0
    for run in runs:
        for row in run:
            if elapsed := number(row.get("time_elapsed")):
                ended = start + elapsed
            yield row, ended
        start = ended = ended + _BETWEEN_RUNS_MS


def _tracked(source: Source, ends: list[tuple[Row, float]]) -> Iterator[_Tracked]:
    previous, spare_ms = 0.0, _MOST_STALLED_MS
    for position, (row, ended) in enumerate(ends):
        points = None if checks.is_set_up(row) else nested(row.get("webgazer_data"))
        name = str(row.get("trial_index", position))
        points = points and _timed(source, points, name)
        if points is not None and (row.get("gaze_problems") or (_is_own(row) and not points)):
            lasted = max([ended - previous, *(abs(point["t"]) for point in points)])
            if lasted <= spare_ms:
                points, spare_ms = _with_stalls(points, ended - previous), spare_ms - lasted
        if points:
            yield _Tracked(name, row, points, previous, ended)
        previous = ended


def _with_stalls(points: list[Row], lasted_ms: float) -> list[Row]:
    times = [0, *(point["t"] for point in points), lasted_ms]
    lost = (t for stall in stalls(times, _STALL_MS, _FRAME_MS) for t in stall.tolist())
    filled = [*points, *({"x": None, "y": None, "t": t} for t in lost)]
    return sorted(filled, key=lambda point: point["t"])


def _timed(source: Source, points: list[Row], trial: str) -> list[Row]:
    timed = [point for point in points if point.get("t") is not None]
    if not timed:
        raise source.unusable(
            f"the gaze of trial {trial} has no times: its `t` is null. jsPsych needs its own fork "
            "of WebGazer for them. Record again with that"
        )
    if len(timed) < len(points):
        source.note("gaze whose `t` is null is left out.")
    return sorted(timed, key=lambda point: point["t"])


def _onsets(trials: list[_Tracked]) -> list[float]:
    """Only a trial's end is stamped, and its gaze is counted from its start.

    Gaze is stamped when the camera took its picture. So a trial's first may precede its start,
    and shows that the last of the trial before came earlier still.
    """
    onsets, following = list[float](), math.inf
    for trial in reversed(trials):
        times = [point["t"] for point in trial.points]
        step = sampling_interval(times) or 1
        onsets.append(max(trial.earliest, min(trial.ended, following) - times[-1] - step))
        following = onsets[-1] + times[0]
    onsets.reverse()
    for index, (before, trial) in enumerate(pairwise(trials), 1):
        last = onsets[index - 1] + before.points[-1]["t"]
        onsets[index] = max(onsets[index], last + 1 - min(trial.points[0]["t"], 0))
    return onsets


def _samples(source: Source, tracked: list[_Tracked], onsets: list[float]) -> pl.DataFrame:
    points = [point for trial in tracked for point in trial.points]
    blocks = [block for block, trial in enumerate(tracked) for _ in trial.points]
    time = [onsets[block] + point["t"] for block, point in zip(blocks, points, strict=True)]
    samples = pl.DataFrame(
        {"time": time, "block": blocks} | {axis: [p[axis] for p in points] for axis in "xy"},
        {"time": pl.Float64, "block": pl.Int32, "x": pl.Float64, "y": pl.Float64},
    )
    if not any("state" in point for point in points):
        return samples
    known = [state.value for state in EyeState]
    states = [p.get("state") or ("not_seen" if p["x"] is None else "open") for p in points]
    if unknown := [state for state in states if state not in known]:
        raise source.damaged(f"a sample's state is {unknown[0]!r:.40}, and none of {known}")
    measures = [pl.Series(name, [p.get(name) for p in points], pl.Float64) for name in _MEASURES]
    return samples.with_columns(
        pl.Series("state", states), *(column for column in measures if column.count())
    )


def _trials_and_crosses(tracked: list[_Tracked], onsets: list[float]) -> dict[str, pl.DataFrame]:
    """A cross is no trial, unless the study shows nothing else."""
    trials, areas, messages = [], [], []
    crosses = [checks.is_cross(trial.record) for trial in tracked]
    if all(crosses):
        crosses = [trial.record.get("trial_type") == "gazelab-fixation" for trial in tracked]
    names = iter(unique_names([t.name for t, no in zip(tracked, crosses, strict=True) if not no]))
    loads: dict[object, int] = {}
    for trial, onset, is_cross in zip(tracked, onsets, crosses, strict=True):
        row, name = trial.record, "" if is_cross else next(names)
        offset = max(trial.ended, onset + trial.points[-1]["t"] + 1)
        own = _areas(name, nested(row.get("webgazer_targets")) or {})
        if not is_cross:
            if page_load := row.get("page_load"):
                count = loads.setdefault(str(page_load), len(loads) + 1)
                row = row | {"participant": None, "page_load": count}
            trials.append({"trial": name, "onset": onset, "offset": offset} | _variables(row))
            areas += own
        elif place := checks.cross_place(row, own):
            messages.append({"time": onset, "text": CROSS_MESSAGE.format(*place, offset - onset)})
    found = {"trials": trials, "interest_areas": areas, "messages": messages}
    return {name: from_rows(rows) for name, rows in found.items()}


def _window(tracked: list[_Tracked]) -> Screen | None:
    """Where it kept its size, the window serves as the screen."""
    sizes = {checks.window_size(trial.record) for trial in tracked}
    size = sizes.pop() if len(sizes) == 1 else None
    return Screen(*size) if size else None


def _scale(source: Source, runs: list[Run]) -> tuple[float, float] | None:
    scales = [[*filter(None, map(checks.px_per_degree, run))] for run in runs]
    if not (lasts := [own[-1] for own in scales if own]):
        return None
    if max(lasts) > _SAME_SCALE * min(lasts):
        source.note(
            f"a degree was measured as {min(lasts):.0f} to {max(lasts):.0f} px. The last is used."
        )
    return lasts[-1], lasts[-1]


def _exclusion(rows: list[Row]) -> str | None:
    """Someone who is turned away and passes after a reload is in."""
    last = next(filter(checks.is_validation, reversed(rows)), {})
    return FAILED_VALIDATION if is_true(last.get("excluded")) else None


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
