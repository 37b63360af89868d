"""A recording as CSV or Parquet: the samples for any program, and a remainder for gazelab."""

from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import polars as pl

from gazelab.core.errors import InputError
from gazelab.core.recording import Recording
from gazelab.core.stored_json import parse_json
from gazelab.formats import remainder
from gazelab.formats.recorded_table import TableSource
from gazelab.formats.source import Source
from gazelab.formats.table_output import FORMULA_START, fill_table

_PARQUET_KEY = "gazelab"


def write_samples(recording: Recording, origin: Mapping[str, Any], scratch: Path) -> None:
    if scratch.suffix.lower() == ".parquet":
        rest = remainder.as_json(remainder.remainder_of(recording) | {"origin": origin})
        recording.samples.write_parquet(scratch, metadata={_PARQUET_KEY: rest})
    else:
        fill_table(recording.samples, scratch)


def write_sidecar(recording: Recording, origin: Mapping[str, Any], table: Path) -> None:
    remainder.write_beside(sidecar(table), recording, [table], origin=origin)


def remainder_in(path: Path) -> dict[str, Any] | None:
    """None unless this is a recording's table as gazelab wrote it."""
    with suppress(InputError, OSError, ValueError, KeyError, TypeError, pl.exceptions.PolarsError):
        if path.suffix.lower() != ".parquet":
            return remainder.read_beside(Source(path), sidecar(path), [path])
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
        return remainder.reunite(source, parse_json(rest), source.parquet().collect())
    stored = remainder.read_beside(source, sidecar(source.path), [source.path])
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
    return remainder.reunite(source, stored, remainder.typed_samples(stored, cells))


def sidecar(path: Path) -> Path:
    return path.with_name(f"{path.name}.gazelab.json")
