"""The time column of a plain table: numbers in some unit, dates, or none but a rate."""

import re
from dataclasses import dataclass

import polars as pl

from gazelab.core.errors import InputError, listing
from gazelab.formats.source import Source
from gazelab.formats.stamps import UNIT_SPELLINGS, infer_unit, is_too_fast
from gazelab.formats.tables.cells import TypedTable, key
from gazelab.formats.tables.layouts import PLAIN, Layout
from gazelab.formats.tables.roles import stated_unit

_DAY_S = 86400
# `gazelab track` counts seconds, and its frames may be seconds apart.
_OWN_COLUMNS = {"frame", "openness", "state"}
# Other spellings of a time, and how each becomes 2024-01-31 13:45:10.250.
_SPELLINGS = (
    (r"^(\d{4})(\d\d)(\d\d)_(\d\d)(\d\d)(\d\d)(\d{3})$", "$1-$2-$3 $4:$5:$6.$7"),
    (r"(:\d\d),", "$1."),
    (r"(\d:\d\d:\d\d):(\d{3})$", "$1.$2"),
    (r"^(\d\d:\d\d\.\d+)$", "00:$1"),
    (r"^(?:0 days )?(\d\d?:\d\d:\d\d)", "1970-01-01 $1"),
    (r"^(\d\d)\.(\d\d)\.(\d{4}) ", "$3-$2-$1 "),
    (r"^(\d{4})[-/.](\d\d)[-/.](\d\d)[T ]", "$1-$2-$3 "),
)


@dataclass(frozen=True)
class Clock:
    stamps: pl.Series
    unit: str
    origin: float | None = None


def table_clock(
    source: Source,
    table: TypedTable,
    column: str | None,
    layout: Layout = PLAIN,
    unit: str | None = None,
) -> Clock:
    rate = source.options.rate_hz
    if column is not None and (clock := _calendar_clock(source, table, column)):
        return clock
    stamps = None if column is None else table.stamps(column).rechunk()
    if rate and (stamps is None or not stamps.count()):
        return Clock(pl.Series(pl.int_range(len(table), eager=True).to_numpy() / rate), "s")
    if column is None or stamps is None:
        raise InputError(
            f"{source.path} has no column of time among {listing(table.columns)}. Name it, as in "
            "`columns={'time': 'T'}`, or give the sampling rate with `rate_hz`."
        )
    unit = unit or source.options.time_unit
    if known := next((c for c in layout.clocks if re.fullmatch(c.column, key(column))), None):
        stamps = stamps if known.divisor == 1 else stamps // known.divisor
        # A clock that is faster than any tracker's has been rescaled since.
        if not unit and known.unit and not is_too_fast(stamps, known.unit):
            unit = known.unit
    unit = unit or stated_unit(column, UNIT_SPELLINGS)
    if unit is None and {*table.columns} >= _OWN_COLUMNS:
        unit = "s"
    if unit is None:
        unit = infer_unit(source, stamps)
        if unit != "s":
            source.note(f"column '{column}' is read in {unit}, the one unit that fits its steps.")
    # Seconds under the name `time` are what gazelab itself counts, unless they are a date.
    is_own = (column, unit) == ("time", "s") and stamps.is_between(-_DAY_S, _DAY_S, "none").any()
    return Clock(stamps, unit, 0 if is_own and layout is PLAIN else None)


def _calendar_clock(source: Source, table: TypedTable, column: str) -> Clock | None:
    """Dates with times, or times of day."""
    cells = table.cells[column]
    if cells.dtype == pl.String and cells.head(10).str.contains(r"\d:\d\d|^\d{8}_\d{9}$").any():
        text = table.labels(column)
        for form, usual in _SPELLINGS:
            text = text.str.replace(form, usual)
        zone = "%#z" if text.head(10).str.contains(r"(Z|[+-]\d\d:?\d\d)$").any() else ""
        cells = text.str.to_datetime(f"%Y-%m-%d %H:%M:%S%.f{zone}", time_unit="ns", strict=False)
        if len(bad := (cells.is_null() & text.is_not_null()).arg_true()):
            raise InputError(
                f"{source.path}, line {table.lines[bad[0]]}: '{table.text(column)[bad[0]]}' is not "
                "a time that can be read in one way only. Write it as 2024-01-31 13:45:10.250."
            )
    if cells.dtype == pl.Duration:
        return Clock(cells.dt.total_nanoseconds(), "ns")
    if cells.dtype not in (pl.Datetime, pl.Time):
        return None
    stamps = cells.cast(pl.Int64) if cells.dtype == pl.Time else cells.dt.epoch("ns")
    day = _DAY_S * 10**9
    if (stamps < day).all():  # A time of day starts again at midnight.
        midnights = (stamps.forward_fill().diff() < -day // 2).fill_null(False)
        stamps += midnights.cast(pl.Int64).cum_sum() * day
    return Clock(stamps, "ns")
