"""Result tables as CSV or Parquet."""

from pathlib import Path

import polars as pl

from gazelab.core.atomic import atomic_write
from gazelab.core.errors import OutputError

TABLE_SUFFIXES = (".csv", ".parquet")

# A spreadsheet runs a cell that starts like this as a formula, unless an apostrophe leads.
# Apostrophes already in front get one more, so that reading can always take one off.
FORMULA_START = r"'*[=+\-@\t\r]"


def write_table(table: pl.DataFrame, path: str | Path) -> None:
    suffix = Path(path).suffix.lower()
    if suffix not in TABLE_SUFFIXES:
        raise OutputError(f"{path}: end the name in .csv or .parquet to choose a format.")
    with atomic_write(path) as scratch:
        if suffix == ".parquet":
            table.write_parquet(scratch)
        else:
            as_text = pl.col(pl.String).str.replace(f"^({FORMULA_START})", "'$1")
            table.with_columns(as_text).write_csv(scratch)
