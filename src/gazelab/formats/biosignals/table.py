"""Channels in a plain table, with a column of time or a given rate. Text is read in pieces."""

import re
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import polars as pl

from gazelab.core.errors import InputError
from gazelab.formats.biosignals.leads import Leads, Request, evenly, microvolts_in, unit_in_name
from gazelab.formats.stamps import TICKS_PER_SECOND
from gazelab.formats.tables.cells import Header, TypedTable, key
from gazelab.formats.tables.clock import table_clock
from gazelab.formats.tables.numbers import MISSING
from gazelab.formats.tables.roles import find_roles
from gazelab.formats.tables.source import TableSource

MAX_BYTES = 16 * 2**30
_PIECE_BYTES = 2**22
_STRAY_ROWS = 5
_MARKERS = "triggers?|markers?|events?|message|msg"


def read(source: TableSource, request: Request) -> Leads:
    header = _header(source, request)
    names = request.among(header.names)
    time = find_roles([name for name in header.names if name not in names], {}).get("time")
    marker = next((name for name in header.names if re.fullmatch(_MARKERS, key(name))), None)
    if time is None and source.options.rate_hz is None:
        raise InputError(
            f"{source.path} has no column of time. Give its sampling rate with `rate_hz`."
        )

    # These grow in place. Many small arrays would leave as much memory again in fragments.
    pieces, stamps = {name: bytearray() for name in names}, bytearray()
    marks, holes, count, origin = [], [], 0, None
    units = {name: unit_in_name(name) for name in names}
    # Another column shows that a row with no value of ours is a sample all the same.
    witness = time or next((name for name in header.names if name and name not in names), None)
    for table, empty in _tables(source, header, {*names, witness, marker}, time is None):
        if not count and (stated := _units_row(table, names)):
            units = {name: unit or units[name] for name, unit in stated.items()}
            table = table.where(table.lines > table.lines[0])
        holes.append(count + np.searchsorted(table.lines.to_numpy(), empty))
        if time is not None:
            table = table.where(~table.text(time).str.to_lowercase().is_in(MISSING))
        if time is not None and len(table):
            clock = table_clock(source, table, time)
            source.options = replace(source.options, time_unit=clock.unit)
            if origin is None:
                origin = clock.stamps[0] if clock.origin is None else clock.origin
            stamps += ((clock.stamps - origin).to_numpy() / TICKS_PER_SECOND[clock.unit]).tobytes()
        for name in names:
            pieces[name] += table.numbers(name).cast(pl.Float32).to_numpy().tobytes()
        if marker is not None:
            marks.append(_changes(table.text(marker), count))
        count += len(table)
    if count < 2:
        raise InputError(f"{source.path} has no samples under its header. Export it again.")

    values = {name: np.frombuffer(pieces.pop(name), np.float32) for name in names}
    rows, texts = pl.concat([_changes(pl.Series(dtype=pl.String), 0), *marks])
    if time is None:
        rate, start = source.options.rate_hz or 0.0, 0.0
        lost = _lost_rows(source, np.concatenate(holes), count)
        values = {name: np.insert(channel, lost, np.nan) for name, channel in values.items()}
        when = (rows.to_numpy() + np.searchsorted(lost, rows, "right")) / rate
    else:
        seconds = np.frombuffer(stamps)
        _check_order(source, time, seconds)
        (values, rate), start = evenly(source, seconds, values), float(seconds[0])
        when = seconds[rows.to_numpy()]
    messages = pl.DataFrame({"time": when, "text": texts})
    clock_record = {} if time is None else {"clock": {"origin": origin, "unit": clock.unit}}
    return Leads(values, units, rate, start, messages, {"format": "table", **clock_record})


def _header(source: TableSource, request: Request) -> Header:
    """The last line above the numbers that names the channels: a title may name them too."""
    is_binary = re.search(rb"[\x01-\x08]", source.head[:4096])
    if is_binary and not source.head.startswith((b"PAR1", b"PK", b"\xff\xfe", b"\xfe\xff")):
        raise InputError(
            f"{source.path} is not EDF, BDF, NeuroScan CNT, XDF or a table. For BrainVision, give "
            "the .vhdr file."
        )
    titles: list[Header] = []
    fitting: list[Header] = []
    for header in source.headers:
        if not _is_numbers(header):
            (fitting if request.fits(header.names) else titles).append(header)
        elif fitting and header.separator == fitting[-1].separator:
            break
    if fitting:
        return max(fitting, key=lambda header: (header.line, header.separator != " "))
    likely = max(titles, key=lambda h: (h.separator != " ", len(h.names)), default=None)
    request.among(likely.names if likely else [])
    raise source.damaged("it has no header")


def _is_numbers(header: Header) -> bool:
    numbers = [name for name in header.names if re.fullmatch(r"[-+]?[\d.,]+(e[-+]?\d+)?", name)]
    return bool(numbers) and 2 * len(numbers) >= len(list(filter(None, header.names)))


def _units_row(table: TypedTable, names: list[str]) -> dict[str, str] | None:
    """Some programs write the units in a row under the names."""
    cells = {
        name: "".join(table.cells[name].head(1).cast(pl.String).drop_nulls()).strip("()[]")
        for name in names
    }
    if all(cell == "-" or microvolts_in(cell) for cell in cells.values()):
        return {name: cell.strip("-") for name, cell in cells.items()}
    return None


def _tables(
    source: TableSource, header: Header, wanted: set[str | None], counts_rows: bool
) -> Iterator[tuple[TypedTable, list[int]]]:
    """Each piece, and those of its lines that have a row's separators but none of the values."""
    if source.is_parquet:
        yield source.table_under(lambda header: header), []
        return
    before = 0
    for text in source.text_pieces(_PIECE_BYTES, MAX_BYTES):
        here = replace(header, line=before, start=0, end=0) if before else header
        table = source.rows_under(text, here, wanted.__contains__)
        count, empty = text.count("\n"), []
        if counts_rows and len(table) < before + count - here.line:
            lines = text.split("\n")
            absent = np.setdiff1d(np.arange(here.line, before + count) + 1, table.lines.to_numpy())
            empty = [number for number in absent if _is_row(lines[number - before - 1], header)]
        yield table, empty
        before += count


def _is_row(line: str, header: Header) -> bool:
    is_header = key(line) == key("".join(header.names))
    return not is_header and (header.separator in line or len(header.names) == 1)


def _lost_rows(source: TableSource, holes: np.ndarray, count: int) -> np.ndarray:
    """With no time column, dropping a row that holds no value would move all that follow it."""
    holes = holes[holes < count]
    double_spaced = len(np.unique(holes)) >= count - 1
    if len(holes) <= _STRAY_ROWS or double_spaced:
        return holes[:0]
    source.note(f"{len(holes)} rows with no value are read as lost samples.")
    return holes


def _check_order(source: TableSource, column: str, seconds: np.ndarray) -> None:
    if len(bad := np.flatnonzero(~(seconds[1:] >= seconds[:-1]))):
        raise InputError(
            f"{source.path}: column '{column}' is missing or runs backwards at sample "
            f"{bad[0] + 2}. Sort the rows by time, or save each recording in its own file."
        )


def _changes(texts: pl.Series, first_row: int) -> pl.DataFrame:
    """A marker is held over some rows, with nothing or zero between."""
    text = pl.col("text")
    rows = pl.DataFrame({"text": texts.str.replace(r"[.,]0+$", "")}).with_row_index(
        "row", first_row
    )
    return rows.filter(text.ne_missing(text.shift()) & ~text.is_in(["", "0"])).cast({"row": int})
