"""Tables that describe a study's trials or epochs, and whose each row is."""

import re
from collections import Counter
from collections.abc import Callable, Iterable
from pathlib import Path

import polars as pl

from gazelab.core.errors import InputError
from gazelab.formats.tables.cells import TypedTable, key, read_typed_table

WHO = re.compile(r"(participant|subject|subj)(id|name|nr|no|number|code)?|p?id")
TRIAL_KEYS = ("participant", "trial", "stimulus")
LINE = " line"
"""The column with each row's line in its file. No typed name starts with a space."""


def read_trial_table(path: str | Path) -> pl.DataFrame:
    """Read a table with any of `participant`, `trial` and `stimulus`, and variables.

    Args:
        path: A CSV file.

    Returns:
        Its columns as text under lower-case names, for `join_trial_table`.
    """
    wanted = "participant, trial or stimulus"
    table = read_typed_table(path, (wanted,), lambda n: wanted if _meant(n) in TRIAL_KEYS else n)
    return _as_text(table)


def read_epoch_table(path: str | Path) -> pl.DataFrame:
    """Read a table of `onset`, in seconds on the recording's clock, `participant` and variables.

    Args:
        path: A CSV file.

    Returns:
        `onset` as numbers and the other columns as text, for `find_epochs`. A repeated row
        counts once.
    """
    table = read_typed_table(path, ("onset",))
    onsets = table.numbers("onset", could_be_grouped=False)
    rows = _as_text(table).with_columns(onset=onsets).drop_nulls("onset")
    return rows.unique(rows.drop(LINE).columns, keep="first", maintain_order=True)


def _meant(name: str) -> str:
    return "participant" if WHO.fullmatch(key(name)) and key(name) != "id" else name


def _as_text(table: TypedTable) -> pl.DataFrame:
    cells = pl.DataFrame([table.text(name).replace("", None) for name in table.columns])
    if who := table.find("participant", *(key(n) for n in table.columns if _meant(n) != n)):
        cells = cells.rename({who: "participant"}).with_columns(as_typed(pl.col("participant")))
    filled = pl.any_horizontal(pl.exclude(LINE).is_not_null())
    cells = cells.with_columns(table.lines.alias(LINE)).filter(filled)
    if cells.is_empty():
        raise InputError(f"{table.path} has no rows below its header. Add them.")
    return cells


def as_typed(labels: pl.Expr) -> pl.Expr:
    """pandas makes 7.0 of 7 in a column that has a gap."""
    return labels.str.replace(r"^(\d+)[.,]0$", "$1")


def rows_of(table: pl.DataFrame, *names: str | None) -> pl.DataFrame:
    """One participant's rows, with those that name nobody and so are everyone's.

    Args:
        table: It may have a column `participant`.
        *names: What the participant may be called. The first that the table has counts.
    """
    if "participant" not in table.columns:
        return table
    typed = table["participant"].drop_nulls().unique()
    found = (match_people(typed, [name]).get(name) for name in names if name)
    who = pl.col("participant")
    return table.filter(who.is_null() | who.eq_missing(next(filter(None, found), None)))


def person_key(name: str) -> str:
    """What P_01, p1 and p01 share."""
    return re.sub(r"(?<=[^\W\d])[-_ ](?=\d)|(?<![\d.])0+(?=\d)", "", name.strip().casefold())


def match_people(typed: Iterable[str], known: Iterable[str]) -> dict[str, str]:
    """For each known participant, the typed name that means them. A spreadsheet makes 7 of 007,
    so a bare number will do where it fits only one."""
    typed, known = list(typed), list(known)
    matched: dict[str, str] = {}
    for form in (str.casefold, _without_zeros, _last_part, _number):
        free = _sole(set(typed) - set(matched.values()), form)
        for spelled, person in _sole(set(known) - set(matched), form).items():
            name = free.get(spelled)
            if not name or (form is _last_part and "/" in name):
                continue
            if form is not _number or name.isdigit() or person.isdigit():
                matched[person] = name
    return matched


def _sole(names: set[str], form: Callable[[str], str]) -> dict[str, str]:
    """The names that share their form with no other, by that form."""
    counts = Counter(map(form, names))
    return {form(name): name for name in names if counts[form(name)] == 1}


def _without_zeros(name: str) -> str:
    return person_key(re.sub("(?i)^sub-", "", name))


def _last_part(name: str) -> str:
    """Those who go by their file have its folders in their name."""
    return _without_zeros(name.rpartition("/")[2])


def _number(name: str) -> str:
    return re.sub(r"^\D+(?=\d+$)", "", _without_zeros(name))
