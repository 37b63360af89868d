"""The table inside a recording's file, whether that is text, a workbook or Parquet."""

import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, TypeVar, cast

import polars as pl

from gazelab.core.errors import InputError
from gazelab.formats.source import MAX_WHOLE_BYTES, Findings, Source
from gazelab.formats.tables.cells import (
    Header,
    TypedTable,
    column_name,
    key,
    possible_headers,
    split_line,
    split_rows,
    split_table,
    unix_lines,
)
from gazelab.formats.tables.numbers import signal_type

MAX_PREAMBLE_LINES = 200
_LONG_BYTES, _PIECE_BYTES = 2**20, 2**22
_NOT_ASCII = bytes(range(128, 256))
_T = TypeVar("_T")
_FEWEST_DATA_ROWS = 20  # A sheet with fewer is a cover or a legend.


@dataclass
class TableSource(Source):
    """A source that may hold a table."""

    parsed: dict[object, tuple[Any, list[str]]] = field(default_factory=dict)
    """What was parsed, with its notes, kept for reading one file's participants in turn."""

    @property
    def is_parquet(self) -> bool:
        return self.head.startswith(b"PAR1")

    def parquet(self) -> pl.LazyFrame:
        return pl.scan_parquet(self.path.absolute(), glob=False)

    @cached_property
    def headers(self) -> list[Header]:
        """Every reading of the first lines as column names."""
        if self.is_parquet:
            names = self.parquet().collect_schema()
            return [Header(1, 0, 0, "", [column_name(name) for name in names])]
        # The head may end in mid-letter, which would make UTF-8 look like another encoding.
        text = self._sheet or unix_lines(self.decode(self.head.rstrip(_NOT_ASCII)))
        return list(possible_headers(text, MAX_PREAMBLE_LINES))

    def has_columns(self, *patterns: str) -> bool:
        """Whether some line names, for each pattern, a column whose `key` matches it."""
        return any(names_all(header, patterns) for header in self.headers)

    def table(self, *patterns: str, wanted: str = ".*") -> TypedTable:
        """The columns whose keys match `wanted`, under the header that `has_columns` finds."""
        return self.table_under(
            lambda header: header if names_all(header, patterns) else None,
            lambda name: bool(re.fullmatch(wanted, key(name))),
        )

    def table_under(
        self, as_header: Callable[[Header], Header | None], wanted: Callable[[str], bool] = bool
    ) -> TypedTable:
        headers = (as_header(header) for header in self.headers)
        which = self.path, *((h.line, h.separator, *filter(wanted, h.names)) for h in headers if h)
        return self.once(which, lambda: self._parse(as_header, wanted))

    def once(self, which: object, parse: Callable[[], _T]) -> _T:
        if which not in self.parsed:
            self.parsed[which] = parse(), list(self.notes)
        content, notes = self.parsed[which]
        self.notes.extend([note for note in notes if note not in self.notes])
        return cast(_T, content)

    def _parse(
        self, as_header: Callable[[Header], Header | None], wanted: Callable[[str], bool]
    ) -> TypedTable:
        if self.is_parquet:
            return TypedTable.of(self.path, self.parquet().collect())
        header = next(filter(None, map(as_header, self.headers)), None)
        # Whatever is odd about a table is left to the slower way, which can name it.
        with suppress(InputError, pl.exceptions.PolarsError):
            if header and (table := self._long_table(header, wanted)):
                return table
        text = self._sheet or unix_lines(self.text())
        header = next(
            filter(None, map(as_header, possible_headers(text, MAX_PREAMBLE_LINES))), None
        )
        if header is None:
            raise InputError(
                f"{self.path}: no line among the first {MAX_PREAMBLE_LINES} names the columns "
                "that are needed. Check the header row, and any names given in `columns`."
            )
        return self.rows_under(text, header, wanted)

    def _long_table(self, header: Header, wanted: Callable[[str], bool]) -> TypedTable | None:
        """Rows without quotes, in pieces, with the signals in them parsed as numbers at once."""
        is_plain = header.separator != " " and not re.search(rb"\0|\r[^\n]", self.head)
        if not is_plain or self._sheet or self.path.stat().st_size < _LONG_BYTES:
            return None
        head = unix_lines(self.decode(self.head[: self.head.rfind(b"\n") + 1]))
        first = split_table(self.path, head, header, wanted, infer_decimal=True)
        if first.decimal == header.separator:
            return None
        types = {name: signal_type(first.cells[name], first.decimal) for name in first.columns}
        numbers = {name: signal for name, signal in types.items() if signal}
        parts, rows, line = [], b"", header.line
        for index, rows in enumerate(self._whole_lines(_PIECE_BYTES, MAX_WHOLE_BYTES)):
            rows = rows if index else rows.split(b"\n", header.line)[-1]
            if b'"' in rows:
                return None
            below = replace(header, line=line)
            cells, n_lines = split_rows(self.path, rows, below, wanted, numbers, first.decimal)
            parts.append(cells)
            line += n_lines
        tail, unheard = unix_lines(self.decode(rows[-(2**15) :])), replace(self, found=Findings())
        cells = pl.concat(parts)
        infinite = any(cells[name].is_infinite().any() for name in numbers)
        if infinite or unheard.whole_rows(tail, replace(header, end=0)) != tail:
            return None
        return replace(first, cells=cells, parsed=numbers)

    def rows_under(self, text: str, header: Header, wanted: Callable[[str], bool]) -> TypedTable:
        first = text[header.end : header.end + 2**16].partition("\n")[0]
        cells = split_line(first, header.separator)
        if re.match(r'"\d+"[\t ]', first) and len(cells) == len(header.names) + 1 and cells[-1]:
            header = replace(header, names=["", *header.names])  # R numbers its rows, unnamed.
        table = split_table(
            self.path, self.whole_rows(text, header), header, wanted, infer_decimal=True
        )
        return replace(table, decimal=table.decimal or ".") if self._sheet else table

    def text_pieces(self, size: int, limit: int) -> Iterator[str]:
        """The text in whole lines, for tables too long to hold as text."""
        if self._sheet or b"\0" in self.head:  # UTF-16 cannot be cut at a byte.
            yield self._sheet or unix_lines(self.text())
            return
        for lines in self._whole_lines(size, limit):
            yield unix_lines(self.decode(lines))

    def _whole_lines(self, size: int, limit: int) -> Iterator[bytes]:
        rest = b""
        for piece in self.pieces(size, limit):
            end = piece.rfind(b"\n") + 1 if len(piece) >= size else len(piece)
            if end:
                yield b"".join([rest, memoryview(piece)[:end]])
            rest = piece[end:] if end else rest + piece
        if rest:
            yield rest

    def whole_rows(self, text: str, header: Header) -> str:
        """The text without its last line, if that was cut or is a spreadsheet's total."""
        tail = text[-(2**12) :]
        if total := re.search(r'(?i)\n"?(total|sum|mean|average)"?[,;\t].*\s*\Z', tail):
            self.note(f"its last row, '{total[1]}', is left out.")
            return text[: len(text) - len(total[0]) + 1]
        start = text.rfind("\n") + 1
        if start < header.end or not text[start:].strip():
            return text
        above = text[max(header.end, start - 2**14) : start].split("\n")[1:-1]
        last, *rows = (split_line(line, header.separator) for line in [text[start:], *above])
        width = max(index for index, name in enumerate(header.names, 1) if name)
        peers = [row[width - 1] for row in rows if len(row) >= width]
        if len(last) < width or any(cell.startswith('"') for cell in last):
            is_cut = True
        else:
            is_cut = len(last) == width and _is_cut_number(last[-1], peers)
        if is_cut:
            self.note_cut(f"line {text.count(chr(10)) + 1}")
        return text[:start] if is_cut else text

    @cached_property
    def _sheet(self) -> str:
        """A workbook's sheet of data as text; nothing for another file."""
        is_xlsx = self.head.startswith(b"PK") and re.search(b"xl/|Content_Types", self.head)
        if not (is_xlsx or self.head.startswith(b"\xd0\xcf\x11\xe0")):
            return ""
        import fastexcel

        try:
            book = fastexcel.read_excel(self.content())
            sheets = {
                name: book.load_sheet(name, header_row=None, dtypes="string").to_polars()
                for name in book.sheet_names
            }
        except fastexcel.FastExcelError as error:
            raise self.damaged(error) from error
        full = [name for name, sheet in sheets.items() if len(sheet) >= _FEWEST_DATA_ROWS]
        name = self.choose(full or [max(sheets, key=lambda name: len(sheets[name]))], "sheets")
        return sheets[name].write_csv(include_header=False, separator="\t") or "\n"


def names_all(header: Header, patterns: tuple[str, ...]) -> bool:
    return all(re.search(f"(?m)^(?:{form})$", header.keys) for form in patterns)


def _is_cut_number(cell: str, peers: list[str]) -> bool:
    """Whether a cell has fewer decimals, or digits, than any of the numbers above it."""
    numbers = [peer for peer in peers if re.fullmatch(r"-?\d+(?:[.,]\d+)?", peer)]
    if len(numbers) < 10 or not re.fullmatch(r"-?\d*[.,]?\d*", cell):
        return False
    if not cell:
        return len(numbers) == len(peers)
    decimals, *usual = (len(re.sub(r"^-?\d*[.,]?", "", text)) for text in [cell, *numbers])
    return decimals < min(usual) or len(cell) < min(map(len, numbers))
