"""Tables as people type or save them: any separator, decimal commas, titles, empty rows."""

import re
import unicodedata
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import polars as pl

from gazelab.core.errors import InputError
from gazelab.formats.source import Source
from gazelab.formats.stamps import TICKS_PER_SECOND, UNIT_SPELLINGS
from gazelab.formats.tables.numbers import (
    MISSING,
    AmbiguousNumber,
    SignalType,
    evident_mark,
    parse_numbers,
)
from gazelab.formats.tables.output import FORMULA_START

MAX_BYTES = 200 * 2**20
MAX_TITLE_LINES = 50
_SEPARATORS = ",;\t| "
_LINE = " line"  # No header can take this name, since names are stripped.
# These stand in for a separator and a line end inside quotes while the text is split.
_SEPARATOR_MASK, _LINE_MASK = "\x1f", "\x1e"


def key(name: str) -> str:
    """A column name without case, spaces and signs: `Gaze X [px]` is `gazexpx`."""
    return re.sub(r"[\W_]", "", name.casefold().replace("\u03bc", "u"))


@dataclass(frozen=True)
class TypedTable:
    """Cells under lower-case column names, each row with its line in the file.

    `title` is the text above the header. `decimal` is the mark that settles a doubtful number.
    `parsed` are the columns of a text file that were read as numbers at once.
    """

    path: Path
    cells: pl.DataFrame
    title: str = ""
    decimal: str | None = None
    parsed: Collection[str] = ()

    @classmethod
    def of(cls, path: Path, frame: pl.DataFrame) -> "TypedTable":
        """A table whose columns already have types."""
        names = [column_name(name) or "unnamed" for name in frame.columns]
        _refuse_repeats(path, 1, names)
        return cls(
            path,
            frame.rename(dict(zip(frame.columns, names, strict=True))).with_row_index(_LINE, 1),
        )

    def __contains__(self, column: str) -> bool:
        return column in self.cells.columns

    def __len__(self) -> int:
        return len(self.cells)

    @property
    def columns(self) -> list[str]:
        return [name for name in self.cells.columns if name != _LINE]

    @property
    def lines(self) -> pl.Series:
        return self.cells[_LINE]

    def find(self, *patterns: str) -> str | None:
        """The column whose `key` matches the earliest of the patterns."""
        keys = {name: key(name) for name in self.columns}
        found = (name for form in patterns for name in keys if re.fullmatch(form, keys[name]))
        return next(found, None)

    def need(self, pattern: str, name: str) -> str:
        if (column := self.find(pattern)) is None:
            raise InputError(f"{self.path} has no column '{name}'. Export it with that column.")
        return column

    def where(self, keep: pl.Series) -> "TypedTable":
        return replace(self, cells=self.cells.filter(keep))

    def text(self, column: str) -> pl.Series:
        cells = self.cells[column].cast(pl.String).fill_null("")
        return cells.str.replace(f"^'({FORMULA_START})", "$1")

    def labels(self, column: str) -> pl.Series:
        """The column as text, with null for an empty cell or a dash."""
        return self.text(column).replace(["", "-"], None)

    def numbers(self, column: str, *, could_be_grouped: bool = True) -> pl.Series:
        """The column as floats, with null for an empty cell.

        `1,234` could be a decimal or a thousand. The rest of the column settles which, and if it
        cannot the table is refused. Without `could_be_grouped` it is taken as a decimal.
        """
        typed = self.cells[column]
        if typed.dtype.is_numeric():
            values = typed.cast(pl.Float64)
            return values.fill_nan(None) if values.is_nan().any() else values
        typed = self.text(column) if typed.dtype != pl.String else typed.fill_null("")
        try:
            values, bad = parse_numbers(typed, could_be_grouped, self.decimal)
        except AmbiguousNumber as error:
            raise InputError(
                f"{self.path}: '{error}' in column '{column}' could be a decimal or a number with "
                "a thousands separator. Save it without thousands separators, or with another "
                "number of decimals."
            ) from None
        if bad is not None:
            raise InputError(
                f"{self.path}, line {self.lines[bad]}: '{typed[bad][:80]}' in column '{column}' "
                "is not a number. Correct or remove the row."
            )
        return values

    def stamps(self, column: str) -> pl.Series:
        """The column as integers if it holds no fraction, since floats round nanoseconds."""
        cells = self.cells[column]
        if cells.dtype.is_integer():
            return cells.cast(pl.Int64)
        if cells.dtype == pl.String:
            whole = cells.cast(pl.Int64, strict=False)
            if cells.filter(whole.is_null()).str.to_lowercase().is_in(MISSING).all():
                return whole
            values = self.numbers(column)
            digits = cells.str.replace_all(r"[.,]0$|\D", "").cast(pl.Int64, strict=False)
            return digits if digits.cast(pl.Float64).equals(values) else values
        values = self.numbers(column)
        is_whole = column in self.parsed and all(
            (some == some.clip(-1e15, 1e15).floor()).all() for some in (values.head(100), values)
        )
        return values.cast(pl.Int64) if is_whole else values


@dataclass(frozen=True)
class Header:
    """A line read as column names. `start` and `end` are its place in the text."""

    line: int
    start: int
    end: int
    separator: str
    names: list[str]

    @cached_property
    def keys(self) -> str:
        """The `key` of each name, one to a line."""
        return "\n".join(key(name) for name in self.names if name[:1] not in "-0123456789")


def read_typed_table(
    path: str | Path, required: Collection[str], meaning: Callable[[str], str] = str
) -> TypedTable:
    """Read the table whose header is the first line that names all the `required` columns.

    `meaning` gives the required name for a column that is called otherwise.
    """
    source = Source(Path(path))
    text = unix_lines(source.text(MAX_BYTES))
    for header in possible_headers(text, MAX_TITLE_LINES):
        if set(required) <= set(map(meaning, header.names)):
            return split_table(source.path, text, header)
    if "\0" in text:
        raise InputError(f"{path} is not text. Save the table as CSV.")
    raise InputError(
        f"{path}: no line among the first {MAX_TITLE_LINES} names the columns "
        f"{', '.join(required)}. Add a header row, and save the table as CSV."
    )


def unix_lines(text: str) -> str:
    return text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text


def possible_headers(text: str, most_lines: int) -> Iterator[Header]:
    """Each of the first lines, split at each separator that it holds."""
    start = 0
    for number, line in enumerate(text[: 2**20].split("\n", most_lines)[:most_lines], 1):
        for separator in [mark for mark in _SEPARATORS if mark in line.strip(" ")] or ",":
            # NumPy starts a header with "# ", which is no column.
            bare = re.sub("^[#%] +", "", line) if separator == " " else line
            names = [column_name(cell) for cell in split_line(bare, separator)]
            yield Header(number, start, start + len(line) + 1, separator, names)
        start += len(line) + 1


def column_name(cell: str) -> str:
    return unicodedata.normalize("NFC", " ".join(cell.split()).lower())


def split_line(line: str, separator: str) -> list[str]:
    cells = _unquote(line, separator).split(separator)
    return [cell.replace(_SEPARATOR_MASK, separator).strip() for cell in cells]


def split_table(
    path: Path,
    text: str,
    header: Header,
    wanted: Callable[[str], bool] = bool,
    *,
    infer_decimal: bool = False,
) -> TypedTable:
    """The `wanted` columns of the rows below a header.

    With `infer_decimal`, the other columns settle whether a column of `1,234` holds decimals.
    """
    separator = header.separator
    body = _unquote(text[header.end :], separator)
    cells, _ = split_rows(path, body.encode(), header, wanted)
    first_cells = re.split(f"[\n{separator}]", body[: 2**16].replace(_SEPARATOR_MASK, "\0"))
    sample = pl.Series(first_cells).str.replace_all("\0", separator).str.strip_chars()
    return TypedTable(
        path, cells, text[: header.start], evident_mark(sample) if infer_decimal else None
    )


def split_rows(
    path: Path,
    rows: bytes,
    header: Header,
    wanted: Callable[[str], bool],
    numbers: Mapping[str, SignalType] = {},
    decimal: str | None = None,
) -> tuple[pl.DataFrame, int]:
    """The cells of the rows that follow `header.line`, which hold no quotes, and their count.

    Cells are text, but for the columns of `numbers`, which have the `decimal` mark.
    """
    separator, width = header.separator, len(header.names)
    named = {str(index): name for index, name in enumerate(header.names) if name and wanted(name)}
    _refuse_repeats(path, header.line, list(named.values()))
    typed = {index: numbers[name] for index, name in named.items() if name in numbers}
    numbered = separator.join(map(str, range(width + 1)))  # One more, to catch a row too long.
    cells = pl.read_csv(
        b"\n".join([numbered.encode(), rows]),
        separator=separator,
        quote_char=None,
        infer_schema=False,
        schema_overrides={index: signal.dtype for index, signal in typed.items()},
        null_values={index: signal.missing for index, signal in typed.items()} or None,
        truncate_ragged_lines=True,
        columns=[*named, str(width)],
        decimal_comma=decimal == ",",
    )
    cells, n_lines = cells.with_row_index(_LINE, header.line + 1), len(cells)
    if (beyond := cells[str(width)]).count() and (too_long := beyond.str.strip_chars() != "").any():
        row = too_long.arg_true()[0]
        count = rows.split(b"\n", row + 1)[row].count(separator.encode()) + 1
        raise InputError(
            f"{path}, line {cells[_LINE][row]}: {count} cells under a header of {width}. "
            "If numbers have decimal commas, separate the columns with semicolons."
        )
    text = pl.col([index for index in named if index not in typed])
    cleaned = text.fill_null("")
    if _SEPARATOR_MASK.encode() in rows or _LINE_MASK.encode() in rows:
        cleaned = cleaned.str.replace_many([_SEPARATOR_MASK, _LINE_MASK], [separator, "\n"])
    cells = cells.drop(str(width)).with_columns(cleaned.str.strip_chars())
    if all(cells[index].has_nulls() for index in typed):
        cells = cells.filter(pl.any_horizontal(text != "", pl.col(list(typed)).is_not_null()))
    if not typed:  # Or a header among the rows would have failed as a number.
        cells = cells.filter(~pl.col(_LINE).is_in(_repeated_headers(cells, named)))
    columns = (pl.col(index).alias(name) for index, name in named.items())
    return cells.select(pl.col(_LINE).cast(pl.Int32), *columns), n_lines


def _repeated_headers(cells: pl.DataFrame, named: dict[str, str]) -> list[int]:
    for index, name in named.items():
        cells = cells.filter(pl.col(index).str.to_lowercase() == name)
    return cells[_LINE].to_list()


def _unquote(text: str, separator: str) -> str:
    """The text with quotes taken off its cells, so that every separator left in it splits.

    A quote that does not enclose a whole cell is text, and so cannot swallow the rows below.
    """
    if '"' in text:
        masks = {ord(separator): _SEPARATOR_MASK, ord("\n"): _LINE_MASK}
        pad = "" if separator == " " else " *+"
        text = re.sub(
            rf'(?<![^\n{separator}]){pad}"((?:[^"]++|"")*+)"{pad}(?![^\n{separator}])',
            lambda cell: cell[1].replace('""', '"').translate(masks) or "\t" * (separator == " "),
            text,
        )
    if separator == " ":
        text = re.sub(r"(?m)^ +|(?<= ) +", "", text)
    return text


def _refuse_repeats(path: Path, line: int, names: list[str]) -> None:
    seen = set()
    for name in names:
        if name in seen:
            raise InputError(f"{path}, line {line}: two columns are named '{name}'.")
        seen.add(name)


UNIT = f"(?:in)?(?:{UNIT_SPELLINGS['s']}|{UNIT_SPELLINGS['ms']})?"
"""What may follow the `key` of a time column."""

_CLOCK = r"^(?:(\d+):)?(\d+):([0-5]\d(?:[.,]\d+)?)$"


def seconds(table: TypedTable, column: str) -> pl.Series:
    text = table.text(column)
    is_clock = text.str.contains(_CLOCK)
    if is_clock.any():
        hours, minutes, rest = (
            text.str.extract(_CLOCK, part).str.replace(",", ".").cast(pl.Float64)
            for part in (1, 2, 3)
        )
        on_clock = hours.fill_null(0) * 3600 + minutes * 60 + rest
        plain = table.where(~is_clock).numbers(column, could_be_grouped=False)
        return on_clock.scatter((~is_clock).arg_true(), plain)
    if re.search(f"(?:{UNIT_SPELLINGS['ms']})$", key(column)):
        return table.numbers(column) / TICKS_PER_SECOND["ms"]
    return table.numbers(column, could_be_grouped=False)
