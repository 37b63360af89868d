"""A recording as CSV or Parquet: the samples for any program, and a remainder for gazelab."""

import json
from pathlib import Path

import polars as pl

from gazelab.core.atomic import atomic_write
from gazelab.core.recording import Recording
from gazelab.formats import remainder
from gazelab.formats.recorded_table import TableSource
from gazelab.formats.table_output import FORMULA_START, write_table

_PARQUET_KEY = "gazelab"


def write_parquet(recording: Recording, path: Path) -> None:
    rest = remainder.as_json(remainder.remainder_of(recording))
    with atomic_write(path) as scratch:
        recording.samples.write_parquet(scratch, metadata={_PARQUET_KEY: rest})


def write_csv(recording: Recording, path: Path) -> None:
    write_table(recording.samples, path)
    remainder.write_beside(_sidecar(path), recording, [path])


def read(source: TableSource) -> Recording | None:
    """The recording, if this is a table that gazelab wrote and nothing has changed since."""
    if source.is_parquet:
        with source.path.open("rb") as file:
            rest = pl.read_parquet_metadata(file).get(_PARQUET_KEY)
        if rest is None:
            return None
        return remainder.reunite(source, json.loads(rest), source.parquet().collect())
    stored = remainder.read_beside(source, _sidecar(source.path), [source.path])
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


def _sidecar(path: Path) -> Path:
    return path.with_name(f"{path.name}.gazelab.json")
