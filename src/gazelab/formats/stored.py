"""A recording as CSV or Parquet: the samples for any program, and a header for gazelab.

The header is JSON with the geometry, the metadata and the other tables. It travels inside a Parquet
file, and beside a CSV or a BIDS recording.
"""

import hashlib
import json
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import polars as pl

from gazelab.core.archive import BadJson, parse_json
from gazelab.core.errors import InputError
from gazelab.core.outputs.atomic import atomic_write
from gazelab.core.provenance import file_sha256
from gazelab.core.recording import Recording
from gazelab.core.recording.gaze_file import describe, restore
from gazelab.formats.source import Source
from gazelab.formats.tables.output import FORMULA_START, fill_table
from gazelab.formats.tables.source import TableSource

FORMAT, VERSION = "gazelab remainder", 1
_SCALARS = {
    str(dtype): dtype
    for dtype in (
        *(pl.Float32, pl.Float64, pl.String, pl.Boolean, pl.Null, pl.Categorical, pl.Date, pl.Time),
        *(pl.Int8, pl.Int16, pl.Int32, pl.Int64, pl.UInt8, pl.UInt16, pl.UInt32, pl.UInt64),
    )
}


def header_of(recording: Recording) -> dict[str, Any]:
    tables = {
        name: {"columns": _schema_data(table), "rows": table.rows()}
        for name, table in recording.tables.items()
        if len(table)
    }
    return {
        "format": FORMAT,
        "format_version": VERSION,
        **describe(recording),
        "sample_columns": _schema_data(recording.samples),
        "tables": tables,
    }


def as_json(header: Mapping[str, Any]) -> str:
    return json.dumps(header, default=str)


def restore_recording(
    source: Source, header: Mapping[str, Any], samples: pl.DataFrame
) -> Recording:
    """The recording that the header was taken from."""
    if header["format_version"] > VERSION:
        raise InputError(f"{source.path} is from a later gazelab. Upgrade gazelab to open it.")
    tables = {
        name: pl.DataFrame(table["rows"], _schema(table["columns"]), orient="row")
        for name, table in header["tables"].items()
    }
    return restore(header, {"samples": samples, **tables})


def typed_samples(header: Mapping[str, Any], cells: pl.DataFrame) -> pl.DataFrame:
    """The samples in their own types and order, from columns of text."""
    columns = []
    for name, dtype in _schema(header["sample_columns"]).items():
        text = cells[name]
        if dtype == pl.Boolean:
            columns.append(text == "true")
        elif dtype.is_temporal():
            columns.append(text.str.strptime(dtype))  # type: ignore[arg-type]
        else:
            columns.append(text.cast(dtype))
    return pl.DataFrame(columns)


def write_beside(path: Path, recording: Recording, data_files: Iterable[Path], **more: Any) -> None:
    with atomic_write(path) as scratch:
        header = header_of(recording) | {"sha256": _digest(data_files), **more}
        scratch.write_text(as_json(header), encoding="utf-8")


def is_header(path: Path) -> bool:
    with path.open("rb") as file:
        return f'"{FORMAT}"'.encode() in file.read(100)


def read_beside(source: Source, path: Path, data_files: Iterable[Path]) -> dict[str, Any] | None:
    """The header at `path`, if there is one and it was written with these very files."""
    stored = source.at(path)
    if not path.is_file():
        return None
    try:
        header: dict[str, Any] = parse_json(stored.content())
    except BadJson as error:
        raise InputError(
            f"{path} {error}. Copy it again from its source, or delete it to read the rest alone."
        ) from error
    if header["sha256"] != _digest(data_files):
        source.note(f"it has changed since {path.name} was written, so that file is not used.")
        return None
    return header


def _digest(paths: Iterable[Path]) -> str:
    digest = hashlib.sha256()
    for path in sorted(paths):
        digest.update(bytes.fromhex(file_sha256(path)))
    return digest.hexdigest()


def _schema_data(table: pl.DataFrame) -> dict[str, Any]:
    return {name: _type_data(dtype) for name, dtype in table.schema.items()}


def _type_data(dtype: Any) -> Any:
    if isinstance(dtype, pl.List):
        return {"list": _type_data(dtype.inner)}
    if isinstance(dtype, pl.Enum):
        return {"enum": dtype.categories.to_list()}
    if isinstance(dtype, pl.Datetime):
        return {"datetime": [dtype.time_unit, dtype.time_zone]}
    return name if (name := str(dtype.base_type())) in _SCALARS else "String"


def _schema(data: Mapping[str, Any]) -> dict[str, pl.DataType]:
    return {name: _type(entry) for name, entry in data.items()}


def _type(data: Any) -> pl.DataType:
    match data:
        case {"list": inner}:
            return pl.List(_type(inner))
        case {"enum": categories}:
            return pl.Enum(categories)
        case {"datetime": [unit, zone]}:
            return pl.Datetime(unit, zone)
    return _SCALARS[data]()


_PARQUET_KEY = "gazelab"


def write_samples(recording: Recording, origin: Mapping[str, Any], scratch: Path) -> None:
    if scratch.suffix.lower() == ".parquet":
        rest = as_json(header_of(recording) | {"origin": origin})
        recording.samples.write_parquet(scratch, metadata={_PARQUET_KEY: rest})
    else:
        fill_table(recording.samples, scratch)


def write_sidecar(recording: Recording, origin: Mapping[str, Any], table: Path) -> None:
    write_beside(sidecar(table), recording, [table], origin=origin)


def header_in(path: Path) -> dict[str, Any] | None:
    """None unless this is a recording's table as gazelab wrote it."""
    with suppress(InputError, OSError, ValueError, KeyError, TypeError, pl.exceptions.PolarsError):
        if path.suffix.lower() != ".parquet":
            return read_beside(Source(path), sidecar(path), [path])
        with path.open("rb") as file:
            return dict(parse_json(pl.read_parquet_metadata(file)[_PARQUET_KEY]))
    return None


def read(source: TableSource) -> Recording | None:
    """The recording, if this is a table that gazelab wrote and nothing has changed since."""
    if source.is_parquet:
        with source.path.open("rb") as file:
            rest = pl.read_parquet_metadata(file).get(_PARQUET_KEY)
        if rest is None:
            return None
        return restore_recording(source, parse_json(rest), source.parquet().collect())
    stored = read_beside(source, sidecar(source.path), [source.path])
    if stored is None:
        return None
    names = list(stored["sample_columns"])
    cells = pl.read_csv(source.content(), infer_schema=False)
    cells.columns = names
    texts = [
        name
        for name in names
        if not str(stored["sample_columns"][name]).startswith(("Float", "Int"))
    ]
    cells = cells.with_columns(
        cells[name].str.replace(f"^'({FORMULA_START})", "$1") for name in texts
    )
    return restore_recording(source, stored, typed_samples(stored, cells))


def sidecar(path: Path) -> Path:
    return path.with_name(f"{path.name}.gazelab.json")
