"""Neon and Pupil Invisible recordings as the phone stores them: arrays in `.raw` and `.time`."""

import ast
import math
import re
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from gazelab.formats.assembly import EYES, Draft, lose, stacked, with_blink_state
from gazelab.formats.pupil_labs.cloud import glasses_draft, with_eye_state
from gazelab.formats.source import Source

_POINT = [("x", "<f4"), ("y", "<f4")]
_AXES = [f"{part}_{axis}" for part in ("eyeball_center", "optical_axis") for axis in "xyz"]
# The layouts of streams that were recorded before the app wrote `.dtype` files.
_SPAN = [("start_timestamp_ns", "<i8"), ("end_timestamp_ns", "<i8")]
_MOVEMENT = [f"{part}_gaze_{axis}" for part in ("start", "end", "mean") for axis in "xy"]
_MOVEMENT += ["amplitude_pixels", "amplitude_angle_deg", "mean_velocity", "max_velocity"]
_LAYOUTS = {
    "blinks": _SPAN,
    "fixations": [("event_type", "<i4"), *_SPAN, *((name, "<f4") for name in _MOVEMENT)],
    "worn": [("worn", "u1")],
    "eye_state": [
        (name, "<f4")
        for eye in EYES
        for name in (f"pupil_diameter_{eye}_mm", *(f"{axis}_{eye}" for axis in _AXES))
    ],
}
_EYE_STATE = {
    f"{stored}_{eye}_mm": f"{eye}_{name}"
    for eye in EYES
    for stored, name in (("pupil_diameter", "pupil"), ("eyelid_aperture", "openness"))
}
_EVENT_VALUES = {
    "fixation": {"mean_gaze_x": "x", "mean_gaze_y": "y"},
    "saccade": {
        **{f"{end}_gaze_{axis}": f"{end}_{axis}" for end in ("start", "end") for axis in "xy"},
        "amplitude_angle_deg": "amplitude",
        "max_velocity": "peak_velocity_px",
    },
    "blink": {},
}


def recognises(source: Source) -> bool:
    # Bare arrays have no signature, so the app's own file names have to serve.
    return bool(re.fullmatch(r"gaze( ps\d+|_200hz)\.(raw|time)", source.path.name))


def read(source: Source) -> Draft:
    draft = glasses_draft(source, "pupil_native")
    # Pupil Cloud adds gaze at the full rate, in place of what the phone could compute live.
    parts = ["_200hz"] if source.beside("gaze_200hz.raw") else _parts(source, "gaze")
    samples = stacked(
        [
            _gaze(source, part).with_columns(block=pl.lit(block, pl.Int32))
            for block, part in enumerate(parts)
        ]
    )
    states = stacked([_timed(source, "eye_state", part) for part in _parts(source, "eye_state")])
    if len(states) and len(samples):
        kept = [
            pl.col(name).cast(pl.Float64).alias(own)
            for name, own in _EYE_STATE.items()
            if name in states
        ]
        samples = with_eye_state(samples, states.select("time", *kept).fill_nan(None), draft)
    events = stacked([_events(source, kind) for kind in _EVENT_VALUES])
    draft.samples, draft.tables["vendor_events"] = with_blink_state(samples, events), events
    if (names := source.beside("event.txt")) and (times := source.beside("event.time")):
        said = list(
            zip(_array(times, [("time", "<i8")])["time"], names.text().splitlines(), strict=False)
        )
        draft.tables["messages"] = pl.DataFrame(
            said, {"time": pl.Int64, "text": pl.String}, orient="row"
        )
    if draft.metadata.get("device") == "Neon" and (camera := source.beside("calibration.bin")):
        # A version byte and a serial number of six come before the scene camera's matrix.
        matrix = np.frombuffer(camera.head, "<f8", count=9, offset=7)
        draft.px_per_degree = (math.radians(matrix[0]), math.radians(matrix[4]))
    return draft


def _parts(source: Source, stream: str) -> list[str]:
    names = (
        re.fullmatch(rf"{stream} ps(\d+)\.raw", path.name) for path in source.path.parent.iterdir()
    )
    return [f" ps{number}" for number in sorted(int(name[1]) for name in names if name)]


def _file(source: Source, name: str) -> Source:
    return source.at(Path(source.path.parent, name))


def _array(source: Source, layout: Any) -> pl.DataFrame:
    # Not `content`, which would take an array that starts with gzip's two bytes for gzip.
    try:
        content = source.path.read_bytes()
    except OSError as error:
        raise source.unusable(f"{error.strerror}. Copy the whole recording again") from error
    dtype = np.dtype(layout)
    count, extra = divmod(len(content), dtype.itemsize)
    if extra:
        source.note_cut(f"record {count + 1}")
    return pl.DataFrame(np.frombuffer(content, dtype, count))


def _stream(source: Source, stream: str, part: str) -> pl.DataFrame:
    layout: Any = _LAYOUTS.get(stream, _POINT)
    if stated := source.beside(f"{stream}.dtype"):
        try:
            layout = ast.literal_eval(stated.text(2**16).strip())
            layout = np.dtype(layout)
        except (SyntaxError, TypeError, ValueError) as error:
            raise stated.damaged("it is no list of fields") from error
    return _array(_file(source, f"{stream}{part}.raw"), layout)


def _timed(source: Source, stream: str, part: str) -> pl.DataFrame:
    values = _stream(source, stream, part)
    times = _array(_file(source, f"{stream}{part}.time"), [("time", "<i8")])
    count = min(len(values), len(times))
    if len(values) != len(times):
        _file(source, f"{stream}{part}.raw").note_cut(f"record {count + 1}")
    return times.head(count).hstack(values.head(count))


def _gaze(source: Source, part: str) -> pl.DataFrame:
    samples = _timed(source, "gaze", part)
    for eye in EYES:
        if source.beside(f"gaze_{eye}{part}.raw"):
            own = _stream(source, f"gaze_{eye}", part).select(pl.all().name.prefix(f"{eye}_"))
            # Some versions of the app store something other than pixels here.
            if len(own) == len(samples) and (own.to_series().abs() > 2).any():
                samples = samples.hstack(own)
    samples = samples.cast({pl.Float32: pl.Float64}).fill_nan(None)
    if source.beside(f"worn{part}.raw"):
        worn = _stream(source, "worn", part)["worn"].head(len(samples))
        removed = worn.extend_constant(1, len(samples) - len(worn)) == 0
        samples = lose(samples, removed, *samples.columns[1:])
    return samples


def _events(source: Source, kind: str) -> pl.DataFrame:
    stream = "blinks" if kind == "blink" else "fixations"
    rows = stacked([_stream(source, stream, part) for part in _parts(source, stream)])
    if not len(rows):
        return rows
    if kind != "blink":
        rows = rows.filter(pl.col("event_type") == int(kind == "fixation"))
        across, down = _missing_correction(source)
        rows = rows.with_columns(pl.col("mean_gaze_x") + across, pl.col("mean_gaze_y") + down)
    return rows.select(
        *(pl.col(name).cast(pl.Float64).alias(own) for name, own in _EVENT_VALUES[kind].items()),
        kind=pl.lit(kind),
        eye=pl.lit("both"),
        onset="start_timestamp_ns",
        offset="end_timestamp_ns",
    )


def _missing_correction(source: Source) -> list[float]:
    """The wearer's offset, which the app left out of a fixation's mean before version 2.9.31."""
    info = source.beside("info.json")
    facts = info.json() if info else {}
    version = [int(part) for part in re.findall(r"\d+", facts.get("app_version", ""))]
    return list(facts.get("gaze_offset", [0, 0])) if version < [2, 9, 31] else [0, 0]
