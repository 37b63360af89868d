"""BORIS projects, read and written, and the pairing of starts with stops that its exports need."""

import json
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path
from typing import Any

import polars as pl

from gazelab.core.errors import InputError
from gazelab.core.outputs import Output, write_result
from gazelab.formats.source import Source
from gazelab.formats.tables.cells import column_name

BOUT = ("recording", "subject", "behaviour", "modifier")
"""A state is switched on and off by events that agree in these."""

_WORDS = dict.fromkeys((*BOUT, "media", "category", "status"), pl.String)


@dataclass(frozen=True, eq=False)
class Observation:
    """`bouts` has `subject, behaviour, modifier, category, onset, offset`, and only states.

    `media` gives each video's length in seconds and its frame rate.
    """

    name: str
    bouts: pl.DataFrame
    media: Mapping[Path, tuple[float, float]] = field(default_factory=dict)


def is_project(source: Source) -> bool:
    return source.head_text.lstrip().startswith("{")


def read_project(source: Source) -> tuple[pl.DataFrame, list[str]]:
    """The bouts of every observation, on its video's clock, and the observations' names."""
    project = source.json()
    with source.parsing():
        ethogram = {entry["code"]: entry for entry in project["behaviors_conf"].values()}
        parts = [
            _events(name, observation, ethogram)
            for name, observation in project["observations"].items()
            if observation.get("type") != "IMAGES"
        ]
        if not parts:
            raise InputError(f"{source.path} has no observation of a video. Code one in BORIS.")
        return paired(pl.concat(parts, how="diagonal"), source), list(project["observations"])


def _events(name: str, observation: Mapping[str, Any], ethogram: Mapping[str, Any]) -> pl.DataFrame:
    media = next(iter((observation.get("file") or {}).get("1") or ()), None)
    rows = [
        {
            "recording": name,
            "media": media,
            "subject": subject or None,
            "behaviour": code,
            "modifier": modifier or None,
            "category": ethogram.get(code, {}).get("category") or None,
            "status": "state"
            if "state" in ethogram.get(code, {}).get("type", "").lower()
            else None,
            "onset": _played(observation, float(time) - float(observation.get("time offset") or 0)),
        }
        for time, subject, code, modifier, *_ in observation["events"]
    ]
    variables = {
        column_name(label): pl.lit(str(value) or None, pl.String)
        for label, value in observation.get("independent_variables", {}).items()
        if column_name(label) not in (*_WORDS, "onset", "offset")
    }
    return pl.DataFrame(rows, {**_WORDS, "onset": pl.Float64}).with_columns(**variables)


def _played(observation: Mapping[str, Any], time: float) -> float:
    """BORIS can add the creation date of the file that is playing to the player's time."""
    if not observation.get("media_creation_date_as_offset") or observation.get("type") != "MEDIA":
        return time
    info, begins, readings = observation["media_info"], 0.0, []
    for file in observation["file"]["1"]:
        played = time - float(info["media_creation_time"][file])
        ends = begins + float(info.get("length", {}).get(file, math.inf))
        readings.append((max(begins - played, played - ends, 0), played))
        begins = ends
    return min(readings)[1]


def paired(events: pl.DataFrame, source: Source) -> pl.DataFrame:
    """A row for each bout. `status` is start, stop, state (either, in turn) or else a point."""
    status = pl.col("status")
    in_turn = pl.when(pl.int_range(pl.len()).over(BOUT) % 2 == 0).then(pl.lit("start"))
    events = events.sort("onset", maintain_order=True).with_columns(
        status=pl.when(status == "state").then(in_turn.otherwise(pl.lit("stop"))).otherwise(status)
    )
    is_closed = (status == "start") & (status.shift(-1).over(BOUT) == "stop")
    bouts = events.with_columns(
        offset=pl.when(is_closed).then(pl.col("onset").shift(-1).over(BOUT))
    )
    unclosed = bouts.filter((status == "start") & pl.col("offset").is_null())
    for row in unclosed.head(3).iter_rows(named=True):
        source.note(
            f"in '{row['recording']}', '{row['behaviour']}' starts at {row['onset']:g} s and never "
            "stops. If a start or stop is missing before that, later ones are swapped."
        )
    bouts = bouts.filter(status.ne_missing("stop")).drop("status")
    return bouts.sort("recording", "onset", maintain_order=True)


def write_project(
    output: Output, observations: Sequence[Observation], ethogram: pl.DataFrame
) -> None:
    """`ethogram` has `behaviour`, `category` and `modifiers`, a list; all are states."""
    now = datetime.now().isoformat(timespec="seconds")
    subjects = dict.fromkeys(name for one in observations for name in one.bouts["subject"])
    project = {
        "project_format_version": "7.0",
        "project_name": output.path.stem,
        "project_date": now,
        "project_description": "Attention sessions and actions found by gazelab, to be corrected.",
        "time_format": "s",
        "subjects_conf": _numbered([{"key": "", "name": s, "description": ""} for s in subjects]),
        "behaviors_conf": _numbered([_behaviour(**row) for row in ethogram.iter_rows(named=True)]),
        "behavioral_categories": ethogram["category"].unique(maintain_order=True).to_list(),
        "independent_variables": {},
        "coding_map": {},
        "behaviors_coding_map": [],
        "converters": {},
        "observations": {one.name: _observation(one, now) for one in observations},
    }
    with write_result(output) as scratch:
        scratch.write_text(json.dumps(project, indent=1), encoding="utf-8")


def _numbered(entries: Sequence[Any]) -> dict[str, Any]:
    return {str(number): entry for number, entry in enumerate(entries)}


def _behaviour(behaviour: str, category: str, modifiers: list[str]) -> dict[str, Any]:
    choice = {"name": "object", "description": "", "type": 0, "values": modifiers}
    return {
        "type": "State event",
        "key": "",
        "code": behaviour,
        "description": "",
        "color": "",
        "category": category,
        "modifiers": _numbered([choice] if modifiers else []),
        "excluded": "",
        "coding map": "",
    }


def _observation(observation: Observation, date: str) -> dict[str, Any]:
    events = [
        [round(bout[edge], 3), bout["subject"], bout["behaviour"], bout["modifier"] or "", ""]
        for bout in observation.bouts.sort("onset").iter_rows(named=True)
        for edge in ("onset", "offset")
    ]
    media = {path.as_posix(): facts for path, facts in observation.media.items()}
    return {
        "type": "MEDIA" if media else "LIVE",
        "file": {str(player): list(media) * (player == 1) for player in range(1, 9)}
        if media
        else {},
        "date": date,
        "description": "",
        "time offset": 0.0,
        "observation time interval": [0, 0],
        "independent_variables": {},
        "visualize_spectrogram": False,
        "visualize_waveform": False,
        "close_behaviors_between_videos": False,
        "scan_sampling_time": 0,
        "media_info": {
            "length": {name: length for name, (length, _) in media.items()},
            "fps": {name: rate for name, (_, rate) in media.items()},
            "hasVideo": dict.fromkeys(media, True),
            "hasAudio": dict.fromkeys(media, False),
            "offset": {"1": 0.0},
        },
        "events": sorted(events, key=lambda event: event[0]),
    }
