"""The tables that go with a reading study: regions of words, and lines corrected by hand."""

from pathlib import Path

import polars as pl

from gazelab.core.errors import InputError
from gazelab.formats.tables.cells import TypedTable, read_typed_table


def read_regions(path: str | Path) -> pl.DataFrame:
    """Read `region`, the number of its `first` and `last` word, and optionally its `stimulus`."""
    table = read_typed_table(path, ("region", "first", "last"))
    regions = pl.DataFrame(
        [table.labels("region"), _whole_numbers(table, "first"), _whole_numbers(table, "last")]
    ).with_columns(stimulus=table.labels("stimulus") if "stimulus" in table else None)
    is_whole = pl.col("region").is_not_null() & (pl.col("first") <= pl.col("last"))
    _refuse(table, regions, ~is_whole.fill_null(False), "give a name, a first word and a last")
    twice = ~pl.struct("region", "stimulus").is_first_distinct()
    _refuse(table, regions, twice, "this stimulus has a region of that name. Call it otherwise")
    return regions


def read_line_corrections(path: str | Path) -> pl.DataFrame:
    """Read `recording`, a fixation's `onset` (s) and its `line`, as in a study's events.csv.

    Other columns are passed over, and so are rows without a line.
    """
    table = read_typed_table(path, ("recording", "onset", "line"))
    table = table.where(table.numbers("line").is_not_null())
    onsets = table.numbers("onset", could_be_grouped=False)
    rows = pl.DataFrame([table.labels("recording"), onsets, _whole_numbers(table, "line")])
    _refuse(table, rows, pl.any_horizontal(pl.all().is_null()), "give the recording and the onset")
    differ = pl.col("line") != pl.first("line").over("recording", "onset")
    _refuse(table, rows, differ, "an earlier row gives this fixation another line. Keep one")
    return rows


def _whole_numbers(table: TypedTable, column: str) -> pl.Series:
    values, value = table.numbers(column), pl.col(column)
    wrong = (value % 1 != 0) | ~value.is_between(0, 1e9)
    _refuse(table, values.to_frame(), wrong, f"give a whole number from 0 as '{column}'")
    return values.cast(pl.Int64)


def _refuse(table: TypedTable, rows: pl.DataFrame, wrong: pl.Expr, advice: str) -> None:
    if len(lines := table.lines.filter(rows.select(wrong).to_series())):
        raise InputError(f"{table.path}, line {lines[0]}: {advice}.")
