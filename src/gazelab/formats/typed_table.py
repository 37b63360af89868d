"""Small tables as people type or save them: any separator, decimal commas, titles, empty rows."""

import csv
import io
import re
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

import charset_normalizer
import polars as pl

from gazelab.core.errors import InputError
from gazelab.formats.table_output import FORMULA_START

MAX_BYTES = 200 * 2**20
MAX_TITLE_LINES = 50
_SEPARATORS = ",;\t| "
_MISSING = ["", "na", "n/a", "#n/a", "nan", "null", "none", "-"]
_LINE = " line"  # No header can take this name, since names are stripped.


@dataclass(frozen=True)
class TypedTable:
    """Cells as text under lower-case column names, each row with its line in the file."""

    path: Path
    cells: pl.DataFrame

    def __contains__(self, column: str) -> bool:
        return column in self.cells.columns

    @property
    def lines(self) -> pl.Series:
        return self.cells[_LINE]

    def text(self, column: str) -> pl.Series:
        return self.cells[column].str.replace(f"^'({FORMULA_START})", "$1")

    def numbers(self, column: str, *, could_be_grouped: bool = True) -> pl.Series:
        """The column as floats, with null for an empty cell.

        `1,234` could be a decimal or a thousand. The rest of the column settles which, and if it
        cannot the table is refused. Without `could_be_grouped` it is taken as a decimal.
        """
        typed = self.cells[column]
        cells = typed.str.replace_all(r"[\s'\u2019]", "").str.replace("\u2212", "-")
        missing = cells.str.to_lowercase().is_in(_MISSING)
        decimal = self._decimal_mark(column, cells.filter(~missing), could_be_grouped)
        group = "." if decimal == "," else ","
        grouped = cells.str.contains(rf"^[+-]?\d{{1,3}}(\{group}\d{{3}})+(\{decimal}\d*)?$")
        cells = cells.str.replace_all(group, "", literal=True).zip_with(grouped, cells)
        values = cells.str.replace(",", ".", literal=True).cast(pl.Float64, strict=False)
        bad = ~missing & ~values.is_finite().fill_null(False)
        if bad.any():
            row = bad.arg_true()[0]
            raise InputError(
                f"{self.path}, line {self.lines[row]}: '{typed[row]}' in column '{column}' "
                "is not a number. Correct or remove the row."
            )
        return values.fill_nan(None)

    def _decimal_mark(self, column: str, cells: pl.Series, could_be_grouped: bool) -> str:
        doubtful = cells.str.contains(r"^[+-]?[1-9]\d{0,2}[.,]\d{3}$") & could_be_grouped
        marks = cells.filter(~doubtful).str.extract(r"([.,])\d*(?:[eE][+-]?\d+)?$").drop_nulls()
        if len(marks):
            return str(marks.mode().sort()[-1])
        # Whole numbers under 1000 beside 1.234 look like grouping too.
        mixed = doubtful.any() and cells.str.contains(r"^[+-]?[1-9]\d{1,2}$").any()
        if mixed or cells.filter(doubtful).str.contains(",", literal=True).any():
            value = cells.filter(doubtful)[0]
            raise InputError(
                f"{self.path}: '{value}' in column '{column}' could be a decimal or a number with "
                "a thousands separator. Save it without thousands separators, or with another "
                "number of decimals."
            )
        return "."


def read_typed_table(path: str | Path, required: Collection[str]) -> TypedTable:
    """Read the table whose header is the first line that names all the `required` columns."""
    path = Path(path)
    lines = io.StringIO(_read_text(path), newline="").readlines()
    for start, line in enumerate(lines[:MAX_TITLE_LINES]):
        for separator in _SEPARATORS:
            header = [_column_name(cell) for row in _rows(path, [line], separator) for cell in row]
            if set(required) <= set(header):
                return TypedTable(path, _cells(path, lines, start, separator, header))
    raise InputError(
        f"{path}: no line among the first {MAX_TITLE_LINES} names the columns "
        f"{', '.join(required)}. Add a header row, and save the table as CSV."
    )


def _read_text(path: Path) -> str:
    try:
        with path.open("rb") as file:
            content = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Check the name.") from error
    if len(content) > MAX_BYTES:
        raise InputError(f"{path} is over the limit of {MAX_BYTES // 2**20} MB. Split it.")
    text = charset_normalizer.from_bytes(content, cp_isolation=["utf_8", "utf_16", "cp1252"]).best()
    if text is None:
        raise InputError(f"{path} is not text. Save the table as CSV.")
    return str(text)


def _rows(path: Path, lines: list[str], separator: str) -> list[list[str]]:
    try:
        return list(csv.reader(lines, delimiter=separator, skipinitialspace=True))
    except csv.Error as error:
        raise InputError(f"{path} is not a table ({error}). Save it as CSV.") from error


def _column_name(cell: str) -> str:
    return re.sub(r"\s+", " ", cell).strip().lower()


def _cells(
    path: Path, lines: list[str], start: int, separator: str, header: list[str]
) -> pl.DataFrame:
    named = {name: index for index, name in enumerate(header) if name}
    if repeated := [name for name in named if header.count(name) > 1]:
        raise InputError(f"{path}, line {start + 1}: two columns are named '{repeated[0]}'.")
    kept = []
    for line, row in enumerate(_rows(path, lines[start + 1 :], separator), start + 2):
        cells = [cell.strip() for cell in row]
        if any(cells[len(header) :]):
            raise InputError(
                f"{path}, line {line}: {len(cells)} cells under a header of {len(header)}. "
                "If numbers have decimal commas, separate the columns with semicolons."
            )
        cells += [""] * (len(header) - len(cells))
        if any(cells) and [cell.lower() for cell in cells] != header:
            kept.append([line, *(cells[index] for index in named.values())])
    schema = {_LINE: pl.Int64, **dict.fromkeys(named, pl.String)}
    return pl.DataFrame(kept, schema=schema, orient="row")
