"""The CSV export of Pupil Invisible and Neon, from Pupil Cloud or Neon Player."""

import math
from collections.abc import Iterator

import polars as pl

from gazelab.core.screen import Screen
from gazelab.formats.assembly import EYES, Draft, lose, scale_from_angles, stacked, with_blink_state
from gazelab.formats.source import Source
from gazelab.formats.stamps import usual_step
from gazelab.formats.tables.cells import TypedTable
from gazelab.formats.tables.plain import one_recording
from gazelab.formats.tables.source import TableSource

_GAZE = ("timestampns", "gazexpx", "gazeypx")
_EVENTS = ("(fixation|saccade|blink)id", "starttimestampns", "endtimestampns")
_EVENT_VALUES = {
    "x": "fixationxpx",
    "y": "fixationypx",
    "amplitude": "amplitudedeg",
    "peak_velocity_px": "peakvelocitypxs",
}
_EYE_STATE = {
    f"{eye}_{name}": f"{form}{eye}mm"
    for eye in EYES
    for name, form in (("pupil", "pupildiameter"), ("openness", "eyelidaperture"))
}


def recognises(source: TableSource) -> bool:
    return source.has_columns(*_GAZE) or source.has_columns(*_EVENTS)


def read(source: TableSource) -> Draft:
    draft = glasses_draft(source, "pupil_cloud")
    if camera := source.beside("scene_camera.json"):
        matrix = camera.json()["camera_matrix"]
        draft.px_per_degree = (math.radians(matrix[0][0]), math.radians(matrix[1][1]))
    if not source.has_columns(*_GAZE):
        table = source.table(*_EVENTS)
        table = one_recording(source, table, "recordings", table.find("recordingid"))
        draft.tables["vendor_events"] = _events(table)
        return draft
    table, owner = source.table(*_GAZE), None
    if column := table.find("recordingid"):
        table = one_recording(source, table, "recordings", column)
        owner = next(iter(table.text(column)), None)
    sides = {f"{eye}_{axis}": f"gazemono{eye}{axis}px" for eye in EYES for axis in "xy"}
    samples = _timed(
        table,
        {
            "x": _GAZE[1],
            "y": _GAZE[2],
            **sides,
            "azimuth": "azimuthdeg",
            "elevation": "elevationdeg",
        },
    )
    if draft.px_per_degree is None and "azimuth" in samples and "elevation" in samples:
        draft.px_per_degree = scale_from_angles(samples, samples["azimuth"], samples["elevation"])
    if "worn" in table:
        samples = lose(
            samples, table.text("worn").str.contains(r"(?i)^(0([.,]0*)?|false)$"), "x", "y", *sides
        )
    for states in _beside(source, owner, "timestampns", "3d_eye_states"):
        samples = with_eye_state(samples, _timed(states, _EYE_STATE), draft)
    events = stacked(
        [
            _events(found)
            for found in _beside(source, owner, _EVENTS[1], "fixations", "saccades", "blinks")
        ]
    )
    draft.samples, draft.tables["vendor_events"] = with_blink_state(samples, events), events
    for said in _beside(source, owner, "timestampns", "events"):
        draft.tables["messages"] = _timed(said, {}).with_columns(
            text=said.text(said.need("name", "name"))
        )
    return draft


def glasses_draft(source: Source, format_name: str) -> Draft:
    """An empty draft with what `info.json` says of the device."""
    draft = Draft(format_name, "ns", metadata={"manufacturer": "Pupil Labs", "head_mounted": True})
    if info := source.beside("info.json"):
        facts = info.json()
        if "module_serial_number" in facts:
            draft.screen, draft.metadata["device"] = Screen(1600, 1200), "Neon"
        elif "glasses_serial_number" in facts:
            draft.screen, draft.metadata["device"] = Screen(1088, 1080), "Pupil Invisible"
        draft.metadata["video_start_stamp"] = facts.get("start_time")
    return draft


def with_eye_state(samples: pl.DataFrame, states: pl.DataFrame, draft: Draft) -> pl.DataFrame:
    draft.metadata |= {
        f"{name}_unit": "mm" for name in ("pupil", "openness") if f"left_{name}" in states
    }
    return (
        samples.drop_nulls("time")
        .sort("time", maintain_order=True)
        .join_asof(
            states.drop_nulls("time").sort("time").cast({"time": samples["time"].dtype}),
            on="time",
            strategy="nearest",
            tolerance=max(1, round(usual_step(states["time"]) / 2)),
        )
    )


def _beside(
    source: TableSource, owner: str | None, column: str, *names: str
) -> Iterator[TypedTable]:
    """The export's other tables, less any rows of another recording."""
    for name in names:
        own = source.path.name.replace("gaze_positions", "gaze").replace("gaze", name)
        if own != source.path.name and (file := source.beside(own)):
            table = file.table(column)
            recording = table.find("recordingid")
            yield table.where(table.text(recording) == owner) if recording and owner else table


def _timed(table: TypedTable, forms: dict[str, str]) -> pl.DataFrame:
    values = {
        name: table.numbers(column, could_be_grouped=False)
        for name, form in forms.items()
        if (column := table.find(form))
    }
    return pl.DataFrame(
        {"time": table.stamps(table.need("timestampns", "timestamp [ns]")), **values}
    )


def _events(table: TypedTable) -> pl.DataFrame:
    kind = table.need(_EVENTS[0], "fixation id").removesuffix("id").strip(" _")
    values = {
        name: table.numbers(column, could_be_grouped=False)
        for name, form in _EVENT_VALUES.items()
        if (column := table.find(form))
    }
    onset, offset = (table.stamps(table.need(form, form)) for form in _EVENTS[1:])
    return pl.DataFrame({"onset": onset, "offset": offset, **values}).with_columns(
        kind=pl.lit(kind), eye=pl.lit("both")
    )
