"""Triplets as a table, from `describe` or from any other scene-graph generator."""

from pathlib import Path

import polars as pl

from gazelab.core.errors import InputError
from gazelab.formats.datasets.observers import names_in
from gazelab.formats.tables.cells import UNIT, TypedTable, seconds
from gazelab.formats.tables.source import TableSource

_NAMES = {
    "subject": "subject|subj|sub|subjectlabel",
    "relation": "relation|relationship|rel|predicate|pred|verb",
    "object": "object|obj|objectlabel",
}
_SCORE = ("score", "confidence", "probability|prob")
_TIMES = {
    "onset": f"(onset|start|begin)(time)?{UNIT}",
    "offset": f"(offset|end|stop)(time)?{UNIT}",
    "time": f"time(stamp)?{UNIT}",
}
SESSION = "(attention)?session(id|nr|no|number|name)?"
RECORDING = "(recording|observation|clip|video)(id|name)?"
WEARER = "(wearer|dog|animal|participant|individual)(id|name)?"
_OWNERS = {"session": SESSION, "recording": RECORDING, "wearer": WEARER}
_EDGES = ("left", "top", "right", "bottom")
BOX_COLUMNS = tuple(f"{part}_{edge}" for part in ("subject", "object") for edge in _EDGES)
_EDGE_NAMES = ("left|x1|xmin", "top|y1|ymin", "right|x2|xmax", "bottom|y2|ymax")
_PLACES = {
    "frame": "frame(id|idx|index|nr|no|num|number)?",
    **{
        f"{part}_{edge}": f"({_NAMES[part]})(b?box)?({names})"
        for part in ("subject", "object")
        for edge, names in zip(_EDGES, _EDGE_NAMES, strict=True)
    },
}
_DURATION = f"duration{UNIT}"
_SHARES = ("confidence", "gaze_weight")


def read_triplets(path: str | Path) -> pl.DataFrame:
    """A CSV, Parquet or Excel table with `subject`, `relation` and `object`, in lower case.

    `object` is null for an action without one. `score` is 1 where the table has none, and `onset`
    and `offset` are null. `time`, `frame` and the `BOX_COLUMNS` are numbers.
    Every other column, such as `session`, is kept as text.
    """
    source = TableSource(Path(path))
    with source.parsing():
        if not source.has_columns(*_NAMES.values()):
            raise InputError(
                f"{path} has no header with the columns subject, relation and object. Give the "
                "triplets.csv of 'gazelab attention describe', or a table with those columns."
            )
        table = source.table(*_NAMES.values())
        words = {role: table.need(pattern, role) for role, pattern in _NAMES.items()}
        columns = {role: _words(table, column) for role, column in words.items()}
        for role in ("subject", "relation"):
            if len(empty := table.lines.filter(columns[role].is_null())):
                raise InputError(
                    f"{path}, line {empty[0]}: the triplet has no {role}. Add it or remove the row."
                )
        times = {role: table.find(pattern) for role, pattern in _TIMES.items()}
        columns |= {role: seconds(table, name) for role, name in times.items() if name}
        if times["onset"] and not times["offset"] and (length := table.find(_DURATION)):
            columns["offset"] = columns["onset"] + seconds(table, length)
        places = {role: table.find(pattern) for role, pattern in _PLACES.items()}
        columns |= {role: table.numbers(name) for role, name in places.items() if name}
        columns |= _owners(table)
        if score := table.find(*_SCORE):
            columns["score"] = _scores(table, score)
        taken = (*words.values(), *times.values(), *places.values())
        for column in table.columns:
            name = column.replace(" ", "_")
            if name not in columns and column not in taken:
                columns[name] = (
                    table.numbers(column, could_be_grouped=False)
                    if name in _SHARES
                    else table.labels(column)
                )
    triplets = pl.DataFrame(columns)
    absent = {"onset": None, "offset": None, "score": 1.0}
    triplets = triplets.with_columns(
        pl.lit(value, pl.Float64).alias(name)
        for name, value in absent.items()
        if name not in columns
    )
    if len(backwards := table.lines.filter(triplets["offset"] < triplets["onset"])):
        raise InputError(
            f"{path}, line {backwards[0]}: the offset is before the onset. Correct it."
        )
    first = [name for name in ("session",) if name in columns]
    first += ["onset", "offset", *_NAMES, "score"]
    return triplets.select(*first, pl.exclude(first))


def read_sessions(path: str | Path) -> pl.DataFrame | None:
    """`session`, `onset`, `offset` and whose they are, or None if this is another kind of table."""
    source = TableSource(Path(path))
    with source.parsing():
        if not source.has_columns(SESSION, _TIMES["onset"], _TIMES["offset"]):
            return None
        table = source.table(SESSION, _TIMES["onset"], _TIMES["offset"])
        times = {
            role: seconds(table, table.need(_TIMES[role], role)) for role in ("onset", "offset")
        }
        return pl.DataFrame(_owners(table) | times)


def _owners(table: TypedTable) -> dict[str, pl.Series]:
    found = {role: table.find(pattern) for role, pattern in _OWNERS.items()}
    return {
        role: names_in(table, column).str.normalize("NFC")
        for role, column in found.items()
        if column
    }


def _words(table: TypedTable, column: str) -> pl.Series:
    """`Pointing_At` and `pointing at` are one relation."""
    words = table.labels(column).str.normalize("NFKC").str.to_lowercase()
    words = words.str.replace_all(r"[\s_]+", " ")
    return words.str.strip_chars(" .").replace(["", "na", "n/a", "nan", "null", "none"], None)


def _scores(table: TypedTable, column: str) -> pl.Series:
    scores = table.numbers(column, could_be_grouped=False)
    scores = scores if scores.count() else scores.fill_null(1.0)
    if len(wrong := table.lines.filter(~scores.is_between(0, 1).fill_null(False))):
        raise InputError(
            f"{table.path}, line {wrong[0]}: '{column}' is not between 0 and 1. "
            "Give probabilities, not logits or percentages."
        )
    return scores
