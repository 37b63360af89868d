"""XDF, as Lab Streaming Layer records it: one stream of gaze, with markers as messages."""

import io
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from gazelab.core.errors import InputError, listing, require
from gazelab.formats.assembly import EYES, Draft, lose, stacked, unique_names
from gazelab.formats.pupil_labs.core import MIN_CONFIDENCE
from gazelab.formats.source import Source
from gazelab.formats.tables.cells import TypedTable, column_name
from gazelab.formats.tables.plain import samples_draft
from gazelab.formats.tables.roles import MEASURES, find_roles, has_gaze

# The channel types and units of the format's own description of gaze streams.
_TYPES = {"screenx": "x", "screeny": "y", "diameter": "pupil", "confidence": "confidence"}
_UNITS = {"pixels": "px", "normalized": "fraction", "degrees": "deg"}
_CLOCK = "lsl time"


def recognises(source: Source) -> bool:
    return source.head.startswith(b"XDF:")


def load_streams(source: Source) -> tuple[dict[str, Any], pl.DataFrame]:
    """The streams of numbers by name, and the markers of all streams."""
    pyxdf = require(f"Reading {source.path}", "pyxdf")
    # Stamps are put on one clock but not evened out, which would hide dropped samples.
    streams, _ = pyxdf.load_xdf(io.BytesIO(_whole_chunks(source)), dejitter_timestamps=False)
    names = unique_names([field(stream["info"], "name") for stream in streams])
    numeric = {
        name: stream
        for name, stream in zip(names, streams, strict=True)
        if field(stream["info"], "channel_format") != "string"
    }
    return numeric, stacked([_markers(stream) for stream in streams])


def read(source: Source) -> Draft:
    numeric, messages = load_streams(source)
    candidates = {
        name: stream for name, stream in numeric.items() if has_gaze(_roles(source, stream))
    }
    typed = {
        name: stream
        for name, stream in candidates.items()
        if field(stream["info"], "type").lower() in ("gaze", "eyetracking")
    }
    if not candidates:
        found = [
            f"{name} ({listing(channel_labels(stream), 8)})" for name, stream in numeric.items()
        ]
        raise InputError(
            f"{source.path}: no stream names gaze channels among {listing(found) or 'none'}. "
            "Name them, as in `columns={'x': 'channel_1', 'y': 'channel_2'}`."
        )
    stream = candidates[
        source.choose(candidates if source.options.select else typed or candidates, "gaze streams")
    ]
    draft = _gaze(source, stream)
    draft.tables["messages"] = messages
    return draft


def _whole_chunks(source: Source) -> bytes:
    content, end = source.content(), 4
    while end < len(content):
        width = content[end]
        if width not in (1, 4, 8):
            raise source.damaged(f"no chunk starts at byte {end}")
        following = end + 1 + width + int.from_bytes(content[end + 1 : end + 1 + width], "little")
        if following > len(content):
            source.note_cut(f"the chunk at byte {end}")
            break
        end = following
    return content[:end]


def field(node: Any, name: str) -> Any:
    return ((node or {}).get(name) or [""])[0] or ""


def channels(stream: dict[str, Any]) -> list[Any]:
    described = (field(field(stream["info"], "desc"), "channels") or {}).get("channel", [])
    count = int(field(stream["info"], "channel_count"))
    return [*described, *[None] * count][:count]


def channel_labels(stream: dict[str, Any]) -> list[str]:
    labels = [column_name(field(channel, "label")) for channel in channels(stream)]
    return unique_names([label or f"channel_{number}" for number, label in enumerate(labels, 1)])


def _roles(source: Source, stream: dict[str, Any]) -> dict[str, str]:
    labels = channel_labels(stream)
    typed: dict[str, str] = {}
    described = zip(labels, channels(stream), strict=True)
    # A pupil may come both in the camera's pixels and in mm.
    for label, channel in sorted(described, key=lambda pair: field(pair[1], "unit") != "mm"):
        role, eye = _TYPES.get(field(channel, "type").lower()), field(channel, "eye").lower()
        if role:
            typed.setdefault(f"{eye}_{role}" if eye in EYES else role, label)
    return find_roles(labels, {**typed, **source.options.columns}) | {"time": _CLOCK}


def _gaze(source: Source, stream: dict[str, Any]) -> Draft:
    labels, roles = channel_labels(stream), _roles(source, stream)
    values = np.asarray(stream["time_series"], dtype=float).reshape(-1, len(labels))
    frame = pl.DataFrame(values, labels, orient="row").fill_nan(None)
    across = next(roles[name] for name in ("x", "left_x", "right_x") if name in roles)
    first = channels(stream)[labels.index(across)]
    unit = _UNITS.get(field(first, "unit").lower())
    if roles.get("y") == "norm_pos_y":  # Pupil Capture's relay counts from the bottom.
        frame = frame.with_columns(norm_pos_y=1 - pl.col("norm_pos_y"))
    maker = field(field(field(stream["info"], "desc"), "acquisition"), "manufacturer")
    from_pupil = "norm_pos" in across or "pupil labs" in maker.lower()
    system = field(first, "coordinate_system").lower()
    in_scene = system in ("world", "camera", "scene") or (from_pupil and not system)
    if from_pupil and "confidence" in roles:
        measures = [name for role, name in roles.items() if role in MEASURES]
        unsure = pl.col(roles["confidence"]) < MIN_CONFIDENCE
        frame = lose(frame, unsure, *(name for name in measures if name != roles["confidence"]))
    table = TypedTable.of(source.path, frame.with_columns(pl.Series(_CLOCK, stream["time_stamps"])))
    options = replace(source.options, time_unit="s", unit=source.options.unit or unit)
    draft = samples_draft(replace(source, options=options), table, roles)
    pupil = next((name for role, name in roles.items() if role.endswith("pupil")), None)
    if pupil and (size := field(channels(stream)[labels.index(pupil)], "unit").lower()):
        draft.metadata["pupil_unit"] = _UNITS.get(size, size)
    draft.metadata["head_mounted"] = in_scene or None
    draft.metadata["declared_rate_hz"] = float(field(stream["info"], "nominal_srate")) or None
    return replace(draft, format="xdf")


def _markers(stream: dict[str, Any]) -> pl.DataFrame:
    info = stream["info"]
    if field(info, "channel_format") != "string" and field(info, "type").lower() != "markers":
        return pl.DataFrame()
    texts = [" ".join(map(str, row)) for row in stream["time_series"]]
    return pl.DataFrame({"time": stream["time_stamps"], "text": texts})
