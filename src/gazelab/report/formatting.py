"""Result tables in the words and the rounding that the page shows."""

import math
from collections.abc import Mapping

import polars as pl

from gazelab.report.page import Table

MOST_ROWS = 500

SECONDS, MILLISECONDS, PERCENT, NUMBER, AS_IS = "s", "ms", "%", "number", "as is"
_LONGEST_CELL, _ROWS_IN_VIEW = 200, 13


def rounded(value: float | None) -> str:
    """Three significant digits, and no exponent."""
    if value is None or not math.isfinite(value):
        return "\u2013"
    decimals = 0 if value == 0 else max(0, 2 - math.floor(math.log10(abs(float(f"{value:.3g}")))))
    return f"{value:,.{min(decimals, 6)}f}"


def percent(share: float) -> str:
    return "<0.1%" if 0 < share < 0.0005 else f"{share:.1%}"


def p_value(p: float) -> str:
    return "<0.001" if p < 0.001 else f"{p:.3f}"


def span(seconds: float) -> str:
    size, unit = (1, "s") if seconds < 180 else (60, "min") if seconds < 3 * 3600 else (3600, "h")
    return f"{rounded(seconds / size)}\u00a0{unit}"


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def table_block(
    table: pl.DataFrame,
    columns: Mapping[str, tuple[str, str]],
    caption: str,
    whole: str = "the CSV export of the tables",
) -> Table:
    """`columns` gives each column's heading and style. Absent and empty ones are left out.

    `whole` is where the reader finds the rows that do not fit.
    """
    if len(table) > MOST_ROWS:
        caption += f" These are the first {MOST_ROWS} of {len(table):,} rows: {whole} has all."
    elif len(table) > _ROWS_IN_VIEW:
        caption += f" Scroll for all {len(table)} rows."
    cells, numeric = {}, []
    for name, (heading, style) in columns.items():
        if name in table.columns and table[name].is_not_null().any():
            heading += f" ({style})" if style in (SECONDS, MILLISECONDS) else ""
            heading += " " * (heading in cells)
            cells[heading] = [_cell(value, style) for value in table[name].head(MOST_ROWS)]
            numeric += [heading] * table[name].dtype.is_numeric()
    return Table(pl.DataFrame(cells), caption, numeric)


def _cell(value: object, style: str) -> str:
    if value is None:
        return "\u2013"
    if isinstance(value, bool):
        return "yes" if value else "no"
    if not isinstance(value, int | float):
        return str(value)[:_LONGEST_CELL]
    if style == PERCENT:
        return percent(value)
    if style == NUMBER:
        return rounded(value)
    if style == SECONDS:
        return f"{value:,.2f}"
    return f"{1000 * value:,.0f}" if style == MILLISECONDS else f"{value:,.10g}"
