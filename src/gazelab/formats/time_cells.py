"""Times as coders write them: seconds, a unit in the header, or a clock such as 01:23.5."""

import re

import polars as pl

from gazelab.formats.clock import TICKS_PER_SECOND, UNIT_SPELLINGS
from gazelab.formats.typed_table import TypedTable, key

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
