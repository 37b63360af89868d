"""Pupil Core: Pupil Player's CSV export, and the `.pldata` files of a recording."""

import math
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import msgpack
import polars as pl

from gazelab.core.screen import Screen
from gazelab.core.units import Unit
from gazelab.formats.assembly import Draft, from_rows, lose, stacked, with_blink_state
from gazelab.formats.source import Source
from gazelab.formats.stamps import usual_step
from gazelab.formats.tables.source import TableSource

MIN_CONFIDENCE = 0.6  # Pupil Player's own default.
EYE_NAMES = {0: "right", 1: "left"}
_GAZE = ("(gaze)?timestamp", "normposx", "normposy", "confidence", "basedata|gazetimestamp")
_ON_SURFACE = ("gazetimestamp", "xnorm", "ynorm", "confidence", "onsurf")
_FIXATIONS = ("starttimestamp", "duration", "normposx", "normposy")
_BLINKS = ("starttimestamp", "endtimestamp", "filterresponse")
_VALUES = ("time", "x", "y", "confidence")


def _is_native(source: Source) -> bool:
    return bool(re.match(rb"(?s)\x92.{1,2}gaze", source.head))


def recognises(source: TableSource) -> bool:
    return _is_native(source) or any(
        source.has_columns(*names) for names in (_GAZE, _ON_SURFACE, _FIXATIONS, _BLINKS)
    )


def read(source: TableSource) -> Draft:
    draft = _native(source) if _is_native(source) else _export(source)
    # Gaze that is mapped onto a surface no longer moves with the head.
    in_scene = _is_native(source) or not source.has_columns("onsurf")
    draft.metadata |= {"manufacturer": "Pupil Labs", "head_mounted": in_scene or None}
    draft.unit = Unit.FRACTION
    if in_scene and (camera := recording_file(source, "world.intrinsics")):
        _set_camera(draft, camera)
    if info := recording_file(source, "info.player.json"):
        facts = info.json()
        draft.metadata["start_stamps"] = {
            name: facts.get(f"start_time_{name}_s") for name in ("synced", "system")
        }
    width, height = draft.screen.size_px if draft.screen else (1, 1)
    # Pupil counts from the bottom left.
    place = [pl.col("^x$") * width, ((1 - pl.col("^y$")) * height).name.keep()]
    events = draft.tables["vendor_events"] = draft.tables["vendor_events"].with_columns(place)
    if draft.samples.width:
        samples = draft.samples.with_columns(place).with_columns(raw_x="x", raw_y="y")
        samples = lose(samples, pl.col("confidence") < MIN_CONFIDENCE, "x", "y")
        draft.samples = with_blink_state(samples, events)
    return draft


def recording_file(source: Source, name: str) -> Source | None:
    """Exports and later gaze mappings lie two folders below their recording."""
    is_nested = source.path.resolve().parent.parent.name in ("exports", "offline_data")
    return source.beside(name) or (source.beside(f"../../{name}") if is_nested else None)


def _set_camera(draft: Draft, source: Source) -> None:
    stored = msgpack.unpackb(source.content(2**20), strict_map_key=False)
    cameras = [camera for camera in stored.values() if isinstance(camera, dict)]
    if len(cameras) == 1:  # With several, the file does not say which the video used.
        matrix = cameras[0]["camera_matrix"]
        draft.unit, draft.screen = Unit.PX, Screen(*cameras[0]["resolution"])
        draft.px_per_degree = (math.radians(matrix[0][0]), math.radians(matrix[1][1]))


def _export(source: TableSource) -> Draft:
    gaze = _ON_SURFACE if source.has_columns(*_ON_SURFACE) else _GAZE
    if not source.has_columns(*gaze):
        return Draft("pupil_core_export", "s", tables={"vendor_events": _exported_events(source)})
    table = source.table(*gaze, wanted="|".join(gaze[:4]))
    columns = [table.numbers(table.need(form, form)) for form in gaze[:4]]
    samples = pl.DataFrame(dict(zip(_VALUES, columns, strict=True)))
    draft = Draft("pupil_core_export", "s", samples)
    beside = {
        name: source.beside(source.path.name.replace("gaze_positions", name))
        for name in ("fixations", "blinks", "annotations", "pupil_positions")
        if "gaze_positions" in source.path.name
    }
    events = [
        _exported_events(file) for name in ("fixations", "blinks") if (file := beside.get(name))
    ]
    draft.tables["vendor_events"] = stacked(events)
    if notes := beside.get("annotations"):
        said = notes.table("timestamp", "label", wanted="timestamp|label")
        draft.tables["messages"] = pl.DataFrame(
            {"time": said.numbers("timestamp"), "text": said.text("label")}
        )
    if pupils := beside.get("pupil_positions"):
        forms = {
            "time": "(pupil)?timestamp",
            "eye": "(eye)?id",
            "confidence": "confidence",
            "px": "diameter",
            "mm": "diameter3d",
        }
        found = pupils.table(forms["time"], "diameter", wanted="|".join(forms.values()))
        sizes = {
            name: found.numbers(column, could_be_grouped=False)
            for name, form in forms.items()
            if (column := found.find(form))
        }
        _add_pupils(draft, pl.DataFrame(sizes))
    return draft


def _exported_events(source: TableSource) -> pl.DataFrame:
    is_blink = source.has_columns(*_BLINKS)
    table = source.table("starttimestamp", wanted="starttimestamp|duration|normpos[xy]")
    onset, length = (table.numbers(table.need(form, form)) for form in _FIXATIONS[:2])
    # A blink's duration is in seconds, a fixation's in milliseconds.
    events = pl.DataFrame({"onset": onset, "offset": onset + length / (1 if is_blink else 1000)})
    if not is_blink:
        events = events.with_columns(
            table.numbers(table.need(f"normpos{axis}", f"norm_pos_{axis}")).alias(axis)
            for axis in "xy"
        )
    # Older versions repeat a fixation for each video frame.
    events = events.unique("onset", keep="last", maintain_order=True)
    return events.with_columns(kind=pl.lit("blink" if is_blink else "fixation"), eye=pl.lit("both"))


def records(source: Source | None) -> Iterator[dict[str, Any]]:
    if source is None:
        return
    stream, size, count, done = msgpack.Unpacker(), 0, 0, 0
    for piece in source.pieces(2**22, 2**34):
        stream.feed(piece)
        size += len(piece)
        for _, payload in stream:
            count, done = count + 1, stream.tell()
            yield _unpack(payload)
    if done < size:
        source.note_cut(f"record {count + 1}")


def _unpack(payload: bytes) -> Any:
    # Pupil packs a record inside another as an extension type.
    return msgpack.unpackb(payload, strict_map_key=False, ext_hook=lambda _, inner: _unpack(inner))


def _native(source: Source) -> Draft:
    gaze, pupils = [], []
    for record in records(source):
        gaze.append((record["timestamp"], *record["norm_pos"], record["confidence"]))
        pupils += [
            (
                base["timestamp"],
                base["id"],
                base["confidence"],
                base.get("diameter"),
                base.get("diameter_3d"),
            )
            for base in record.get("base_data") or ()
        ]
    # The two eye cameras run apart, so the order of the records is not the order in time.
    samples = pl.DataFrame(gaze, dict.fromkeys(_VALUES, pl.Float64), orient="row").sort(
        "time", maintain_order=True
    )
    draft = Draft("pupil_core", "s", samples)
    schema = dict.fromkeys(("time", "eye", "confidence", "px", "mm"), pl.Float64)
    _add_pupils(draft, pl.DataFrame(pupils, schema, orient="row"))
    # A fixation is sent again each time it grows.
    fixations = {
        record["id"]: {
            "kind": "fixation",
            "eye": "both",
            "onset": record["timestamp"],
            "offset": record["timestamp"] + record["duration"] / 1000,
            **dict(zip("xy", record["norm_pos"], strict=True)),
        }
        for record in records(source.beside("fixations.pldata"))
    }
    blinks, onset = [], None
    for record in records(source.beside("blinks.pldata")):
        if record["type"] == "onset":
            onset = onset or record["timestamp"]
        elif onset:
            blinks.append(
                {"kind": "blink", "eye": "both", "onset": onset, "offset": record["timestamp"]}
            )
            onset = None
    said = [
        {"time": record["timestamp"], "text": str(record["label"])}
        for name in ("annotation.pldata", "annotation_player.pldata")
        for record in records(source.beside(name))
    ]
    draft.tables = {
        "vendor_events": from_rows([*fixations.values(), *blinks]),
        "messages": from_rows(said),
    }
    return draft


def _add_pupils(draft: Draft, pupils: pl.DataFrame) -> None:
    """Give each gaze sample the pupil that each eye camera saw nearest in time."""
    unit = "mm" if "mm" in pupils and pupils["mm"].count() else "px"
    size = pl.when(pl.col("confidence") >= MIN_CONFIDENCE).then(unit)
    samples = draft.samples.drop_nulls("time").sort("time", maintain_order=True)
    for number, eye in EYE_NAMES.items():
        own = pupils.filter(pl.col("eye") == number).drop_nulls(["time", unit]).sort("time")
        if len(own):
            sizes = own.select("time", size.alias(f"{eye}_pupil"))
            samples = samples.join_asof(
                sizes, on="time", strategy="nearest", tolerance=usual_step(own["time"]) + 1e-6
            )
            draft.metadata["pupil_unit"] = unit
    draft.samples = samples


MARKERS_FILE, PUPILS_FILE = "notify.pldata", "pupil.pldata"


@dataclass(frozen=True, eq=False)
class MarkerRun:
    """One calibration. Tables have `time` on Pupil's clock, and `x`, `y` in camera pixels."""

    markers: pl.DataFrame
    pupils: dict[str, pl.DataFrame]
    scene_size: tuple[int, int]


def read_marker_runs(folder: Path) -> list[MarkerRun]:
    """The calibrations stored with the recording, the earliest first."""
    runs = {}
    if source := recording_file(Source(folder / MARKERS_FILE), MARKERS_FILE):
        with source.parsing():
            for record in records(source):
                run = record.get("calib_data", record)  # Pupil 2.0 moved it one level down.
                if (markers := run.get("ref_list")) and run.get("pupil_list"):
                    runs[markers[0]["timestamp"]] = _run(markers, run["pupil_list"])
    return [runs[start] for start in sorted(runs)]


def read_device_pupils(folder: Path) -> dict[str, pl.DataFrame]:
    """By eye: `time`, and the centre `x`, `y`, which is null where Pupil's detector was unsure."""
    if not (source := recording_file(Source(folder / PUPILS_FILE), PUPILS_FILE)):
        return {}
    with source.parsing():
        return _pupils(records(source))


def recording_start(folder: Path) -> float | None:
    """When the recording began, on Pupil's clock."""
    info = recording_file(Source(folder / "world"), "info.player.json")
    return None if info is None else info.json().get("start_time_synced_s")


def scene_scale(folder: Path, size: tuple[int, int]) -> float | None:
    """The scene camera's pixels per degree at this frame size, if the recording has its lens."""
    if not (source := recording_file(Source(folder / "world"), "world.intrinsics")):
        return None
    with source.parsing():
        lens = msgpack.unpackb(source.content(2**20), strict_map_key=False).get(str(size))
        return lens and math.radians(
            (lens["camera_matrix"][0][0] + lens["camera_matrix"][1][1]) / 2
        )


def _run(markers: list[dict[str, Any]], pupils: list[dict[str, Any]]) -> MarkerRun:
    rows = [(marker["timestamp"], *marker["screen_pos"]) for marker in markers]
    # A marker is given both in pixels and as a share of the frame from the bottom left.
    (x, y), (across, up) = markers[0]["screen_pos"], markers[0]["norm_pos"]
    table = pl.DataFrame(rows, dict.fromkeys(("time", "x", "y"), pl.Float64), orient="row")
    return MarkerRun(table.sort("time"), _pupils(pupils), (round(x / across), round(y / (1 - up))))


def _pupils(found: Iterable[dict[str, Any]]) -> dict[str, pl.DataFrame]:
    rows = [
        (
            pupil["id"],
            "3d" in pupil.get("method", ""),
            pupil["timestamp"],
            *pupil["ellipse"]["center"],
            pupil["confidence"],
        )
        for pupil in found
    ]
    names = ("eye", "modelled", "time", "x", "y", "confidence")
    table = pl.DataFrame(rows, dict.fromkeys(names, pl.Float64), orient="row")
    # A frame may be listed twice: as detected, and as the 3D eye model has it.
    table = table.sort("time", "modelled").unique(
        ["eye", "time"], keep="first", maintain_order=True
    )
    sure = pl.col("confidence") >= MIN_CONFIDENCE
    table = table.with_columns(pl.when(sure).then(pl.col(axis)) for axis in "xy")
    eyes = {name: table.filter(eye=number) for number, name in EYE_NAMES.items()}
    return {name: own.select(names[2:]) for name, own in eyes.items() if len(own)}
