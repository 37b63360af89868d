"""The HDF5 file of PsychoPy's ioHub."""

import io
from typing import Any

import polars as pl

from gazelab.core.errors import require
from gazelab.formats.assembly import Draft, stacked
from gazelab.formats.source import Source
from gazelab.formats.tables.cells import TypedTable
from gazelab.formats.tables.layouts import IOHUB_BINOCULAR, IOHUB_MONOCULAR
from gazelab.formats.tables.reader import layout_draft, roles_in

_EVENTS = "data_collection/events"
_SAMPLES = {
    "BinocularEyeSampleEvent": IOHUB_BINOCULAR,
    "GazepointSampleEvent": IOHUB_BINOCULAR,
    "MonocularEyeSampleEvent": IOHUB_MONOCULAR,
}
_ENDS = {f"{end}_{axis}": f"{end}_gaze_{axis}" for end in ("start", "end") for axis in "xy"}
_PLACES = {
    "fixation": {"x": "average_gaze_x", "y": "average_gaze_y"},
    "saccade": _ENDS,
    "blink": {},
}
_EYES = {21: "left", 22: "right"}
_FIELDS = (
    "^(time|session_id|status|eye|duration|text|msg_offset"
    "|([a-z]+_)?(gaze_[xy]|pupil_measure1(_type)?))$"
)
_DIAMETER_MM = 77


def recognises(source: Source) -> bool:
    return source.head.startswith(b"\x89HDF\r\n")


def read(source: Source) -> Draft:
    tables = _tables(source)
    name = next((name for name in _SAMPLES if name in tables), None)
    if name is None:
        raise source.unusable(
            "it is HDF5, but holds no eye samples of PsychoPy's ioHub. Export the gaze as a table"
        )
    if "session_id" in tables[name]:
        sessions = tables[name]["session_id"].unique(maintain_order=True).cast(pl.String)
        session = int(source.choose(sessions, "recordings"))
        tables = {name: table.filter(session_id=session) for name, table in tables.items()}
    rows = tables[name]
    layout, roles = roles_in(_SAMPLES[name], rows.columns, {})
    others = {"vendor_events": stacked([_events(kind, tables) for kind in _PLACES])}
    if "MessageEvent" in tables:
        said = tables["MessageEvent"]
        time = said["time"] + said.get_column("msg_offset", default=0)
        others["messages"] = said.select(time=time, text=pl.col("text").cast(pl.String))
    table = TypedTable.of(source.path, rows.select(dict.fromkeys(roles.values()).keys()))
    draft = layout_draft(source, table, layout, roles, others)
    kinds = rows.select(pl.col("^.*pupil_measure1_type$"))
    if kinds.width and (kinds.to_series() == _DIAMETER_MM).any():
        draft.metadata["pupil_unit"] = "mm"
    if "eye" in rows and rows["eye"].n_unique() == 1 and (eye := _EYES.get(rows["eye"][0])):
        own = [name for name in ("x", "y", "pupil") if name in draft.samples]
        draft.samples = draft.samples.with_columns(pl.col(own).name.prefix(f"{eye}_"))
    return draft


def _tables(source: Source) -> dict[str, pl.DataFrame]:
    """The tables of the eye tracker and the experiment that have rows, by name."""
    h5py = require(f"Reading {source.path}", "h5py")
    is_packed = source.path.suffix.lower() == ".gz"
    try:
        with h5py.File(io.BytesIO(source.content()) if is_packed else source.path, "r") as file:
            groups: list[Any] = [
                file.get(f"{_EVENTS}/{name}") for name in ("eyetracker", "experiment")
            ]
            return {
                name: _frame(rows)
                for group in groups
                for name, rows in (group or {}).items()
                if len(rows)
            }
    except OSError as error:
        raise source.damaged(error) from error


def _frame(dataset: Any) -> pl.DataFrame:
    names = pl.Series(dataset.dtype.names)
    rows = dataset.fields(names.filter(names.str.contains(_FIELDS)).to_list())[:]
    return pl.DataFrame(
        {
            name: [text.decode(errors="replace") for text in rows[name]]
            if name == "text"
            else rows[name].copy()
            for name in rows.dtype.names
        }
    ).cast({pl.Float32: pl.Float64})


def _events(kind: str, tables: dict[str, pl.DataFrame]) -> pl.DataFrame:
    rows = tables.get(f"{kind.capitalize()}EndEvent")
    if rows is None:
        return pl.DataFrame()
    return rows.select(
        kind=pl.lit(kind),
        eye=pl.col("eye").replace_strict(_EYES, default="both"),
        onset=pl.col("time") - pl.col("duration"),
        offset="time",
        **_PLACES[kind],
    )
