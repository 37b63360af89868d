"""Tables with a row per window: features, PERCLOS or predictions. Also SEED-VIG's files."""

import re
from pathlib import Path

import numpy as np
import polars as pl

from gazelab.core.errors import InputError, listing
from gazelab.formats import seed_vig
from gazelab.formats.tables.cells import Header, TypedTable, key
from gazelab.formats.tables.source import TableSource

_TEXTS = ("session", "person", "definition")


def read_window_table(path: str | Path) -> pl.DataFrame:
    """The table under a header with `onset` and `offset`, or with `time`, in seconds.

    `session`, `person` and `definition` are text, and so is any column with no number in it.
    A column such as `predicted` or `Predicted PERCLOS` is named `prediction`.
    """
    if Path(path).suffix.lower() == ".mat":
        return seed_vig.read_seed_vig(path)
    source = TableSource(Path(path))
    with source.parsing():
        if not any(map(_timed, source.headers)):
            raise InputError(
                f"{path} has no header with the columns onset and offset. Give a table that "
                "gazelab fatigue wrote, or add those columns, in seconds."
            )
        table = source.table_under(_timed)
        if not len(table):
            raise InputError(f"{path} has no rows under its header. Write it again.")
        columns = pl.DataFrame({n.replace(" ", "_"): _column(table, n) for n in table.columns})
    predicted = [name for name in columns.columns if _is_prediction(name)]
    if "prediction" in predicted or not predicted:
        return columns
    if len(predicted) > 1:
        raise InputError(
            f"{path} has the columns {listing(predicted)}. Name the one to grade 'prediction'."
        )
    return columns.rename({predicted[0]: "prediction"})


def _is_prediction(name: str) -> bool:
    return bool(re.match("predict(ed|ion)", key(name)))


def _timed(header: Header) -> Header | None:
    names = set(header.names)
    is_point = "time" in names and any(map(_is_prediction, names))
    return header if {"onset", "offset"} <= names or is_point else None


def _column(table: TypedTable, name: str) -> pl.Series:
    labels = table.labels(name)
    if name in _TEXTS or (
        labels.count() and not labels.str.contains(r"(?i)^\W*(\d|na|null)").any()
    ):
        return labels
    return table.numbers(name).replace([np.inf, -np.inf], None)
