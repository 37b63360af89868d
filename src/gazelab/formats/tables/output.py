"""Result tables as CSV or Parquet."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import polars as pl
import polars.selectors as cs

from gazelab.core.errors import OutputError
from gazelab.core.outputs import Output, write_result
from gazelab.core.outputs.atomic import atomic_write

# A spreadsheet runs a cell that starts like this as a formula, unless an apostrophe leads.
# Apostrophes already in front get one more, so that reading can always take one off.
FORMULA_START = r"'*[=+\-@\t\r]"


def save_table(
    table: pl.DataFrame, output: Output, provenance: Mapping[str, Any] | None = None
) -> None:
    """Write a result that was claimed."""
    with write_result(output, provenance) as scratch:
        fill_table(table, scratch)


def write_table(table: pl.DataFrame, path: str | Path) -> None:
    """Write a working file, in a folder that is gazelab's alone. It replaces what is there."""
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
