"""Result tables as CSV or Parquet."""

import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import polars as pl
import polars.selectors as cs

from gazelab.core.atomic import atomic_write, check_writable
from gazelab.core.errors import OutputError
from gazelab.core.outputs import Output, write_result

TABLE_SUFFIXES = (".csv", ".parquet")

# A spreadsheet runs a cell that starts like this as a formula, unless an apostrophe leads.
# Apostrophes already in front get one more, so that reading can always take one off.
FORMULA_START = r"'*[=+\-@\t\r]"


# Pupil Labs' tables are read together, and have likely names for an output, such as events.csv.
_PUPIL_LABS_HEADER = re.compile(
    rb"\W*(section id|recording id|(gaze|pupil)_timestamp|id\W+start_timestamp|index\W+timestamp)"
)


def check_table_output(path: str | Path, *inputs: str | Path | None) -> None:
    """Fail before long work if `write_table` could not store a table here, or would lose data."""
    if Path(path).suffix.lower() not in TABLE_SUFFIXES:
        raise OutputError(f"{path}: end the name in .csv or .parquet to choose a format.")
    check_writable(path, *inputs)
    if Path(path).is_file() and os.access(path, os.R_OK):
        with Path(path).open("rb") as existing:
            if _PUPIL_LABS_HEADER.match(existing.read(80)):
                raise OutputError(f"{path} belongs to a Pupil Labs export. Choose another name.")


def save_table(
    table: pl.DataFrame, output: Output, provenance: Mapping[str, Any] | None = None
) -> None:
    """Write a result that was claimed."""
    with write_result(output, provenance) as scratch:
        fill_table(table, scratch)


def write_table(table: pl.DataFrame, path: str | Path) -> None:
    """Write a working file, in a folder that is gazelab's alone. It replaces what is there."""
    check_table_output(path)
    with atomic_write(path) as scratch:
        fill_table(table, scratch)


def fill_table(table: pl.DataFrame, scratch: Path) -> None:
    if scratch.suffix.lower() == ".parquet":
        table.write_parquet(scratch)
    else:
        as_spreadsheet_text(table).write_csv(scratch)


def as_spreadsheet_text(table: pl.DataFrame) -> pl.DataFrame:
    """The table with no name and no cell that a spreadsheet would run as a formula."""
    if nested := [name for name, dtype in table.schema.items() if dtype.is_nested()]:
        raise OutputError(f"Column '{nested[0]}' holds lists, which text cannot. Use .parquet.")
    texts = cs.string(include_categorical=True) | cs.enum()
    table = table.with_columns(texts.cast(pl.String).str.replace(f"^({FORMULA_START})", "'$1"))
    return table.rename(lambda name: re.sub(f"^({FORMULA_START})", r"'\1", name))
