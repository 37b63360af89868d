"""The raw data of Tobii Pro Glasses 2 and 3: one JSON object to a line."""

import json
import re
from collections.abc import Iterator
from typing import Any

import polars as pl

from gazelab.core.screen import Screen
from gazelab.formats.assembly import EYES, Draft, from_rows, scale_from_angles
from gazelab.formats.source import Source

SCENE = Screen(1920, 1080)
_VALUES = ("x", "y", "left_pupil", "right_pupil", "gaze_x", "gaze_y", "gaze_z")
_METADATA = {"manufacturer": "Tobii", "head_mounted": True, "pupil_unit": "mm"}


def _is_version_3(source: Source) -> bool:
    return bool(re.search(r'"type": *"gaze"', source.head_text))


def recognises(source: Source) -> bool:
    is_version_2 = '"gidx":' in source.head_text and '"ts":' in source.head_text
    return source.head_text.lstrip().startswith("{") and (is_version_2 or _is_version_3(source))


def read(source: Source) -> Draft:
    return _version_3(source) if _is_version_3(source) else _version_2(source)


def _records(source: Source) -> Iterator[dict[str, Any]]:
    lines = source.text().rstrip().splitlines()
    for number, line in enumerate(lines, 1):
        try:
            if line.strip():
                yield json.loads(line)
        except json.JSONDecodeError as error:
            if number < len(lines):
                raise source.damaged(f"line {number}: {error.msg}") from error
            source.note_cut(f"line {number}")


def _version_3(source: Source) -> Draft:
    rows = []
    for record in _records(source):
        if record["type"] == "gaze":
            data = record.get("data") or {}
            pupils = [(data.get(f"eye{eye}") or {}).get("pupildiameter") for eye in EYES]
            point, depth = data.get("gaze2d") or [None] * 2, data.get("gaze3d") or [None] * 3
            rows.append((record["timestamp"], *point, *pupils, *depth))
        else:
            source.note("lines of another type than gaze are left out.")
    samples = pl.DataFrame(rows, dict.fromkeys(("time", *_VALUES), pl.Float64), orient="row")
    events = source.beside("eventdata.gz") or source.beside("eventdata")
    said = [
        {"time": float(record["timestamp"]), "text": _event_text(record)}
        for record in (_records(events) if events else ())
    ]
    # The stamps already count from the start of the scene video.
    return _draft(Draft("tobii_glasses_3", "s", samples, {"messages": from_rows(said)}, origin=0))


def _event_text(record: dict[str, Any]) -> str:
    data = dict(record.get("data") or {})
    name = data.pop("tag", record["type"])
    return " ".join(str(part) for part in (name, *data.values()) if part not in (None, {}, ""))


def _version_2(source: Source) -> Draft:
    rows: dict[int, dict[str, float]] = {}
    stamps, said, video_starts = [], [], []
    for record in _records(source):
        time, row = record["ts"], {}
        if "gp" in record:
            stamps.append(time)
            row = dict(zip("xy", record["gp"], strict=True))
        elif "gp3" in record:
            row = dict(zip(_VALUES[4:], record["gp3"], strict=True))
        elif "pd" in record:
            row = {f"{record['eye']}_pupil": record["pd"]}
        elif "vts" in record:
            video_starts.append(time - record["vts"])
        elif "sig" in record:
            said.append({"time": time, "text": f"sync {record.get('dir')} {record['sig']}"})
        elif "tag" in record:
            said.append({"time": time, "text": f"{record.get('type', '')} {record['tag']}".strip()})
        if row and not record.get("s"):
            rows.setdefault(time, {}).update(row)
    schema = {"time": pl.Int64, **dict.fromkeys(_VALUES, pl.Float64)}
    samples = pl.DataFrame([{"time": time, **rows.get(time, {})} for time in stamps], schema)
    draft = _draft(Draft("tobii_glasses_2", "us", samples, {"messages": from_rows(said)}))
    draft.metadata["video_start_stamp"] = next(iter(video_starts), None)
    if segment := source.beside("segment.json"):
        draft.date = segment.json().get("seg_t_start")
    return draft


def _draft(draft: Draft) -> Draft:
    """With gaze in pixels of the scene video, and the scale that the 3D gaze point shows."""
    samples = draft.samples.with_columns(
        pl.col("x") * SCENE.width_px, pl.col("y") * SCENE.height_px
    )
    angles = samples.select(pl.arctan2(f"gaze_{axis}", "gaze_z").degrees() for axis in "xy")
    draft.px_per_degree = scale_from_angles(samples, *angles.get_columns())
    draft.samples = samples.drop(_VALUES[4:])
    draft.screen, draft.metadata = SCENE, dict(_METADATA)
    return draft
