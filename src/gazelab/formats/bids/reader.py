"""BIDS eye-tracking: a `_physio.tsv.gz` for each eye, described by JSON files above it."""

import re
from typing import Any

import numpy as np
import polars as pl

from gazelab.core.errors import InputError
from gazelab.core.recording import Recording
from gazelab.formats import stored
from gazelab.formats.assembly import (
    EYES,
    Draft,
    stacked,
    trial_variables,
    unique_names,
    without_stuck,
)
from gazelab.formats.bids.layout import (
    COLUMNS,
    PHYSIO_NAME,
    data_files,
    folders_above,
    header_path,
    set_space,
    sidecar_of,
    stem,
    unescape,
)
from gazelab.formats.source import Source
from gazelab.formats.stamps import TICKS_PER_SECOND, UNIT_SPELLINGS, infer_unit, usual_step
from gazelab.formats.tables.cells import (
    Header,
    TypedTable,
    column_name,
    key,
    split_table,
    unix_lines,
)
from gazelab.formats.tables.plain import as_found
from gazelab.formats.tables.source import TableSource

_KINDS = ("fixation", "saccade", "blink", "pso", "pursuit")
_EVENT_VALUES = ("x", "y", "start_x", "start_y", "end_x", "end_y", "amplitude", "peak_velocity")


def recognises(source: Source) -> bool:
    return bool(PHYSIO_NAME.fullmatch(source.path.name))


def is_eye_tracking(source: Source) -> bool:
    return sidecar_of(source, "physio").get("PhysioType") == "eyetrack"


def read(source: TableSource) -> Draft | Recording:
    name, folder = stem(source.path), source.path.parent
    files = [
        source.at(path) for path in data_files(folder, name) if PHYSIO_NAME.fullmatch(path.name)
    ]
    files = [file for file in files if is_eye_tracking(file)]
    if not files:
        raise InputError(
            f'{source.path}: no JSON file beside or above it says "PhysioType": "eyetrack". '
            "Keep the file inside its data set."
        )
    header = stored.read_beside(
        source, header_path(folders_above(source.path)[0], name), data_files(folder, name)
    )
    if header is not None:
        return _own(source, files, header)
    return _draft(source, files)


def _own(source: Source, files: list[TableSource], header: dict[str, Any]) -> Recording:
    columns = {}
    for file in files:
        sidecar = sidecar_of(file, "physio")
        cells = pl.read_csv(
            file.content(), separator="\t", has_header=False, infer_schema=False, null_values="n/a"
        )
        for name, text in zip(sidecar["Columns"], cells.get_columns(), strict=True):
            own = sidecar[name]["GazelabColumn"]
            is_number = str(header["sample_columns"].get(own)).startswith(("Float", "Int"))
            columns[own] = text if is_number else unescape(text)
    for own, twin in header["twins"].items():
        columns[own] = columns[twin]
    return stored.restore_recording(
        source, header, stored.typed_samples(header, pl.DataFrame(columns))
    )


def _table(source: TableSource, names: list[str]) -> TypedTable:
    header = Header(0, 0, 0, "\t", [column_name(name) for name in names])
    return split_table(
        source.path,
        source.whole_rows(unix_lines(source.text()), header),
        header,
        infer_decimal=True,
    )


def _draft(source: TableSource, files: list[TableSource]) -> Draft:
    first = sidecar_of(files[0], "physio")
    draft = Draft("bids", "s")
    eyes, events, messages = [], [], []
    for file in files:
        sidecar = sidecar_of(file, "physio")
        table = _table(file, sidecar["Columns"])
        eye = sidecar.get("RecordedEye", "")
        prefix = f"{eye}_" if eye in EYES else ""
        stamps = table.stamps(table.need("timestamp", "timestamp"))
        draft.time_unit = _time_unit(file, sidecar, stamps)
        values = {
            prefix + own: table.numbers(name) for own, name in COLUMNS.items() if name in table
        }
        values |= {
            prefix * (name == "openness") + name: as_found(table, name)
            for name in table.columns
            if name not in ("timestamp", "time", *COLUMNS, *COLUMNS.values())
        }
        eyes.append(pl.DataFrame({"time": stamps, **values}))
        if logged := source.beside(file.path.name.replace("_physio.", "_physioevents.")):
            found, said = _physioevents(logged, table, eye if prefix else "both", draft.time_unit)
            events.append(found)
            messages.append(said)
    draft.samples = without_stuck(source, _side_by_side(eyes))
    start: Any = draft.samples["time"].min() or 0
    ticks = TICKS_PER_SECOND[draft.time_unit]
    draft.origin = start - round(first.get("StartTime", 0) * ticks, 9 if ticks == 1 else None)
    said = stacked(messages)
    # Both eyes' files may carry the same messages.
    said = said.unique(maintain_order=True) if sum(map(bool, map(len, messages))) > 1 else said
    draft.tables = {"vendor_events": stacked(events), "messages": said}
    if listed := source.beside(f"{stem(source.path)}_events.tsv"):
        draft.tables["trials"] = _trials(listed, draft.origin, ticks)
    set_space(source, draft, first)
    draft.metadata = {
        "manufacturer": first.get("Manufacturer"),
        "declared_rate_hz": first.get("SamplingFrequency"),
        "pupil_unit": first.get("pupil_size", {}).get("Units"),
        "head_mounted": first.get("SampleCoordinateSystem") == "gaze-in-world" or None,
    }
    draft.tables["validations"] = _validations(files)
    return draft


def _time_unit(source: Source, sidecar: dict[str, Any], stamps: pl.Series) -> str:
    stated = key(sidecar.get("timestamp", {}).get("Units", ""))
    for unit, form in UNIT_SPELLINGS.items():
        if re.fullmatch(form, stated):
            return unit
    rate = sidecar["SamplingFrequency"]
    return infer_unit(source, stamps, rates_hz=(rate / 10, rate * 10))


def _side_by_side(eyes: list[pl.DataFrame]) -> pl.DataFrame:
    turn = pl.int_range(pl.len()).over("time").alias("_turn")  # Stamps may repeat.
    joined, *others = (eye.with_columns(turn) for eye in eyes)
    for other in others:
        new = [name for name in other.columns if name not in joined]
        joined = joined.join(
            other.select("time", "_turn", *new), ["time", "_turn"], "full", coalesce=True
        ).sort("time", "_turn")
    return joined.drop("_turn")


def _physioevents(
    source: TableSource, physio: TypedTable, eye: str, unit: str
) -> tuple[pl.DataFrame, pl.DataFrame]:
    sidecar = sidecar_of(source, "physioevents")
    table = _table(source, sidecar["Columns"])
    onset = table.stamps(table.need("onset", "onset"))
    if (column := column_name(sidecar.get("OnsetSource", "timestamp"))) != "timestamp":
        onset = _as_timestamps(source, onset, physio, column)
    absent = pl.repeat(None, len(table), dtype=pl.String, eager=True)
    kind, text = (
        table.labels(name).replace("n/a", None) if name in table else absent
        for name in ("trial_type", "message")
    )
    length = table.numbers("duration") if "duration" in table else absent.cast(pl.Float64)
    values = {name: table.numbers(name) for name in _EVENT_VALUES if name in table}
    rows = pl.DataFrame(
        {
            "onset": onset,
            "offset": onset + length * TICKS_PER_SECOND[unit],
            "kind": kind.str.to_lowercase(),
            **values,
        }
    )
    rows = rows.with_columns(eye=table.text("eye") if "eye" in table else pl.lit(eye))
    is_event = rows["kind"].is_in(_KINDS).fill_null(False)
    words = pl.coalesce(text, pl.when(~is_event).then(kind))
    return rows.filter(is_event), rows.select(time="onset", text=words).drop_nulls()


def _as_timestamps(source: Source, onset: pl.Series, physio: TypedTable, column: str) -> pl.Series:
    """Onsets that count the rows of the samples from 0, or are values of another column."""
    stamps = physio.stamps("timestamp")
    if column != "n/a" and column not in physio:
        raise source.unusable(f"its OnsetSource is '{column}', which the samples do not have")
    places = pl.int_range(len(physio), eager=True) if column == "n/a" else physio.numbers(column)
    known = pl.DataFrame({"place": places, "stamp": stamps}).drop_nulls()
    if len(known) < 2 or not (known["place"].diff() > 0).all():
        raise source.unusable(f"its OnsetSource, '{column}', does not rise. Give timestamps")
    place, at = known["place"].to_numpy(), onset.to_numpy()
    elapsed = (known["stamp"] - known["stamp"][0]).to_numpy()
    # Before the first sample and after the last, the clock is taken to run on.
    beyond = (at - at.clip(place[0], place[-1])) * usual_step(stamps) / usual_step(known["place"])
    return pl.Series(np.interp(at, place, elapsed) + beyond + known["stamp"][0]).fill_nan(None)


def _trials(source: TableSource, origin: Any, ticks: int) -> pl.DataFrame:
    table = source.table("onset", "duration")
    onset, length = (table.numbers(name) * ticks for name in ("onset", "duration"))
    cells = {
        name: table.labels(name).replace("n/a", None)
        for name in table.columns
        if name not in ("onset", "duration")
    }
    names = cells.pop("trial", None)
    labels = [
        name or str(count)
        for count, name in enumerate([None] * len(table) if names is None else names, 1)
    ]
    cells |= {"stimulus": cells.pop("stim_file")} if "stim_file" in cells else {}
    spans = {
        "trial": unique_names(labels),
        "onset": onset + origin,
        "offset": onset + length + origin,
    }
    return pl.DataFrame(spans | trial_variables(cells))


def _validations(files: list[TableSource]) -> pl.DataFrame:
    rows = [
        {
            "eye": sidecar.get("RecordedEye"),
            "mean_error": error,
            "max_error": sidecar.get("MaximalCalibrationError"),
        }
        for sidecar in (sidecar_of(file, "physio") for file in files)
        if (error := sidecar.get("AverageCalibrationError")) is not None
    ]
    return pl.DataFrame(rows, strict=False)
