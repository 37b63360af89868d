"""The unit of a plain table's positions: from their names, the user, or their size."""

import polars as pl

from gazelab.core.units import Unit
from gazelab.formats.column_roles import stated_unit
from gazelab.formats.source import Source

LENGTHS = {
    "px": "px|pix|pixels?",
    "deg": "deg|degrees?|dva",
    "cm": "cm",
    "mm": "mm",
    "fraction": "norm|normali[sz]ed|fraction",
    "percent": "percent|pct",
}
_DIVIDED = {"mm": (Unit.CM, 10), "percent": (Unit.FRACTION, 100)}
_POSITIONS = pl.col("^((left|right|start|end)_)?[xy]$")
_FEWEST_VALUES = 40


def in_unit(source: Source, table: pl.DataFrame, column: str) -> tuple[Unit, pl.DataFrame]:
    """The table in one of gazelab's units. `column` is the file's name for one position."""
    unit = source.options.unit or stated_unit(column, LENGTHS)
    if unit in _DIVIDED:
        return _DIVIDED[unit][0], table.with_columns(_POSITIONS / _DIVIDED[unit][1])
    return Unit(unit) if unit else unstated_unit(source, table), table


def unstated_unit(source: Source, table: pl.DataFrame) -> Unit:
    """The unit that the user gave; else pixels, unless the positions run from 0 to 1."""
    if source.options.unit:
        return source.options.unit
    some = table.select(_POSITIONS).gather_every(len(table) // 100_000 + 1)
    values = pl.concat([pl.Series(dtype=pl.Float64), *some])
    # Marks for lost gaze, such as 0 or -1, say nothing of the unit.
    values = values.filter(~values.is_in([0.0, -1.0]) & (values.abs() < 999))
    if len(values) <= _FEWEST_VALUES or (values.abs() < 2).sum() < 0.95 * len(values):
        return Unit.PX
    if values.is_between(0, 1).sum() < 0.8 * len(values):
        source.note("its positions are too small for pixels. Give their unit with --unit.")
        return Unit.PX
    source.note("its positions lie between 0 and 1, and are read as fractions of the screen.")
    return Unit.FRACTION
