"""Numbers as people write them: decimal points or commas, and thousands separators."""

from typing import NamedTuple

import polars as pl

MISSING = ["", "na", "n/a", "#n/a", "nan", "null", "none", "-", "."]
MISSING += ["-nan", "-nan(ind)", "-1.#ind", "-1.#ind0", "-1.#ind00", "1.#qnan", "1.#qnan0"]  # C's
_DOUBTFUL = r"^[+-]?[1-9]\d{0,2}[.,]\d{3}$"


class AmbiguousNumber(Exception):
    """Its text could be a decimal or a thousand."""


def evident_mark(cells: pl.Series) -> str | None:
    """The decimal mark of most cells that can be read in one way only."""
    clear = cells.filter(~cells.str.contains(_DOUBTFUL))
    marks = clear.str.extract(r"^[+-]?\d*([.,])\d+(?:[eE][+-]?\d+)?$").drop_nulls()
    return str(marks.mode().sort()[-1]) if len(marks) else None


class SignalType(NamedTuple):
    dtype: pl.DataType
    missing: str


def signal_type(cells: pl.Series, mark: str | None) -> SignalType | None:
    """How to parse the rest of a column whose first cells are plain numbers that keep changing.

    Labels change seldom, and stay text, since 007 is not 7.
    """
    is_missing = cells.str.to_lowercase().is_in(MISSING)
    values, spellings = cells.filter(~is_missing), cells.filter(is_missing & (cells != ""))
    if (values != values.shift()).sum() <= len(cells) / 10:
        return None
    missing = spellings[0] if len(spellings) else "NA"
    if values.str.contains(r"^(0|-?[1-9]\d{0,18})$").all():
        return SignalType(pl.Int64(), missing)
    # A float holds 15 digits.
    plain = rf"^-?(0|[1-9]\d{{0,13}})([{mark}]\d+)?([eE][+-]?\d+)?$"
    return SignalType(pl.Float64(), missing) if mark and values.str.contains(plain).all() else None


def parse_numbers(
    typed: pl.Series, could_be_grouped: bool, known_mark: str | None
) -> tuple[pl.Series, int | None]:
    """The cells as floats, and the first row that is neither a number nor missing."""
    points, commas = (typed.str.contains(mark, literal=True).any() for mark in ".,")
    mark = "," if commas else "."
    settled = not (points or commas) or not could_be_grouped or mark == known_mark
    if not (points and commas) and (settled or mark == evident_mark(typed.head(1000))):
        # Nearly every column is this plain, and the patterns below take ten times as long.
        values = _floats(typed.str.replace(",", ".", literal=True) if commas else typed)
        if typed.filter(values.is_null()).str.to_lowercase().is_in(MISSING).all():
            return values, None
    cells = typed.str.replace_all(r"[\s'\u2019]", "").str.replace("\u2212", "-")
    missing = cells.str.to_lowercase().is_in(MISSING)
    decimal = _decimal_mark(cells.filter(~missing), could_be_grouped, known_mark)
    group = "." if decimal == "," else ","
    grouped = cells.str.contains(rf"^[+-]?[1-9]\d{{0,2}}(\{group}\d{{3}})+(\{decimal}\d*)?$")
    cells = cells.str.replace_all(group, "", literal=True).zip_with(grouped, cells)
    values = _floats(cells.str.replace(",", ".", literal=True))
    bad = (~missing & values.is_null()).arg_true()
    return values, bad[0] if len(bad) else None


def _floats(cells: pl.Series) -> pl.Series:
    values = cells.cast(pl.Float64, strict=False)
    return values.set(~values.is_finite().fill_null(True), None)


def _decimal_mark(cells: pl.Series, could_be_grouped: bool, known_mark: str | None) -> str:
    for group, decimal in (",.", ".,"):
        if cells.str.contains(rf"^[+-]?\d{{1,3}}(\{group}\d{{3}}){{2,}}$").any():
            return decimal
    doubtful = cells.str.contains(_DOUBTFUL) & could_be_grouped
    marks = cells.filter(~doubtful).str.extract(r"([.,])\d*(?:[eE][+-]?\d+)?$").drop_nulls()
    if len(marks):
        return str(marks.mode().sort()[-1])
    if known_mark:
        return known_mark
    # Whole numbers under 1000 beside 1.234 look like grouping too.
    mixed = doubtful.any() and cells.str.contains(r"^[+-]?[1-9]\d{1,2}$").any()
    if mixed or cells.filter(doubtful).str.contains(",", literal=True).any():
        raise AmbiguousNumber(cells.filter(doubtful)[0])
    return "."
