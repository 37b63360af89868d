"""Behaviour coding: from BORIS, from Loopy, or a plain table of bouts or of sessions."""

import re
import warnings
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from gazelab.core.errors import GazelabWarning, InputError, listing
from gazelab.formats.annotations import boris
from gazelab.formats.annotations.triplets import RECORDING, SESSION, WEARER
from gazelab.formats.datasets.observers import names_in
from gazelab.formats.tables.cells import (
    UNIT,
    TypedTable,
    column_name,
    key,
    possible_headers,
    seconds,
    split_line,
)
from gazelab.formats.tables.source import TableSource

VARIABLES = {
    "trial": "trial(id|nr|no|number)?",
    "condition": "condition",
    "cause": "cause|humanaction",
    "date": "date",
    "place": "place",
    "species": "species",
}
"""The further columns that are kept, as text."""

_BEHAVIOUR = "(dog)?behaviou?rs?"
_RESPONSE = f"response(onset|start)(time)?{UNIT}"
_ONSET, _OFFSET = f"(start|onset|begin)(time)?{UNIT}", f"(stop|offset|end)(time)?{UNIT}"
_TIME, _SUBJECT = f"time{UNIT}", "subject(id|name)?"
_NOTHING = "(?i)^(na|n/a|#n/a|nan|null)$"


@dataclass(frozen=True, eq=False)
class Coding:
    """`table` has `recording`, `wearer`, `behaviour`, and those of the `VARIABLES` that were given.

    If it is `by_session` it also has `session`, `response_onset` and `line`. Otherwise it has a row
    for each bout, with `subject, modifier, category, media, onset, offset`, on the video's clock;
    `offset` is null for a point. `observations` names all that were coded, the empty ones too.
    """

    path: Path
    table: pl.DataFrame
    observations: tuple[str, ...] = ()

    @property
    def by_session(self) -> bool:
        return "session" in self.table.columns


def read_coding(path: str | Path) -> Coding:
    """A BORIS project, its aggregated or tabular export, a Loopy export, or a plain table."""
    source = TableSource(Path(path))
    observations: list[str] = []
    with source.parsing():
        if boris.is_project(source):
            table, observations = boris.read_project(source)
            table = _with_variables(table)
        elif source.has_columns(_BEHAVIOUR, SESSION, _RESPONSE):
            table = _sessions(source.table(_BEHAVIOUR, SESSION, _RESPONSE))
        else:
            table = _bouts(source, _timed_table(source))
    for note in source.notes:
        warnings.warn(note, GazelabWarning, stacklevel=2)
    if "modifier" in table.columns:  # BORIS has these words for nothing.
        modifier = pl.col("modifier").str.replace_all(r"(^|\|)None\b", "").str.strip_chars("|")
        table = table.with_columns(
            modifier.replace("", None), pl.col("subject").replace("No focal subject", None)
        )
    return Coding(source.path, table, tuple(observations))


def read_recording_list(path: str | Path) -> pl.DataFrame:
    """`recording`, with any of `wearer`, `coding_offset`, `onset`, `offset` and further words."""
    source = TableSource(Path(path))
    with source.parsing():
        if not source.has_columns(RECORDING):
            raise InputError(f"{path} has no column 'recording'. Add it, with the folders' names.")
        table = source.table(RECORDING)
        roles = {
            "recording": table.find("recording(id|name)?", RECORDING),
            "wearer": table.find(WEARER, _SUBJECT),
            "category": table.find("(video)?category"),
            "coding_offset": table.find(f"codingoffset{UNIT}"),
            "onset": table.find(_ONSET),
            "offset": table.find(_OFFSET),
        }
        named = {column: role for role, column in roles.items() if column}
        return pl.DataFrame(
            {
                name: (seconds if name.endswith(("onset", "offset")) else _names)(table, column)
                for column in table.columns
                if (name := named.get(column, column))
            }
        )


def _timed_table(source: TableSource) -> TypedTable:
    times = f"{_ONSET}|{_TIME}|{_RESPONSE}"
    table = source.table(_BEHAVIOUR, times) if source.has_columns(_BEHAVIOUR, times) else None
    # Beside `session` and no `subject`, onset and offset are the session's, not the response's.
    if source.has_columns(_BEHAVIOUR, SESSION) and not (table and table.find(_SUBJECT)):
        raise InputError(
            f"{source.path} has no column 'response_onset'. Add it: when each response began, in "
            "seconds of the recording, and empty where there was none. A wearer who moves changes "
            "their own video, so later frames would give the behaviour away."
        )
    if table is None:
        raise InputError(
            f"{source.path} is no behaviour coding. Give a BORIS project or export, a Loopy "
            "export, or a table with the columns session, wearer, behaviour and response_onset."
        )
    return table


def _sessions(table: TypedTable) -> pl.DataFrame:
    roles = {
        "recording": table.find(RECORDING),
        "session": table.find(SESSION),
        "wearer": table.find(WEARER, _SUBJECT),
        "behaviour": table.find(_BEHAVIOUR),
    }
    return pl.DataFrame(
        {role: _names(table, column) for role, column in (roles | _variables(table)).items()}
    ).with_columns(
        response_onset=seconds(table, table.need(_RESPONSE, "response_onset")), line=table.lines
    )


def _bouts(source: TableSource, table: TypedTable) -> pl.DataFrame:
    roles = {
        "recording": table.find(RECORDING),
        "media": table.find("mediafile(name|path)?", "source"),
        "wearer": table.find(WEARER),
        "subject": table.find(_SUBJECT),
        "behaviour": table.find(_BEHAVIOUR),
        "category": table.find("behaviou?ralcategory"),
    }
    bouts = pl.DataFrame(
        {role: _names(table, column) for role, column in (roles | _variables(table)).items()}
    )
    above = _above_header(table.title)
    onset = seconds(table, table.find(_RESPONSE, _ONSET, _TIME) or "")
    if len(untimed := table.lines.filter(onset.is_null() & bouts["behaviour"].is_not_null())):
        raise InputError(f"{table.path}, line {untimed[0]}: the behaviour has no time. Add it.")
    shift: pl.Series | float = float(above.get("timeoffsets", "0").replace(",", "."))
    if column := table.find("timeoffsets?"):
        shift = seconds(table, column).fill_null(0)
    stop = table.find(_OFFSET)
    offset = seconds(table, stop) if stop else onset
    if len(backwards := table.lines.filter(offset < onset)):
        raise InputError(f"{table.path}, line {backwards[0]}: the stop is before the start.")
    told = {
        role: pl.lit(value)
        for role, pattern in {"recording": RECORDING, "wearer": WEARER, **VARIABLES}.items()
        for name, value in above.items()
        if re.fullmatch(pattern, name) and not table.find(pattern)
    }
    bouts = bouts.with_columns(
        modifier=_modifiers(table, bouts["behaviour"]),
        onset=onset - shift,
        offset=pl.when(offset > onset).then(offset - shift),
        **told,
    )
    if not stop and (status := table.find("status", "behaviou?rtype")):
        events = bouts.with_columns(status=table.text(status).str.to_lowercase())
        bouts = boris.paired(events, source)
    return bouts.drop_nulls("behaviour")


def _above_header(title: str) -> dict[str, str]:
    """The names and values that lead BORIS's tabular export."""
    lines = title.split("\n")
    pairs = (
        split_line(lines[header.line - 1], header.separator)[:2]
        for header in possible_headers(title, len(lines))
        if header.separator != " "
    )
    return {key(pair[0]): pair[1] for pair in pairs if len(pair) == 2 and pair[1]}


def _modifiers(table: TypedTable, behaviour: pl.Series) -> pl.Series:
    """BORIS's modifiers, or Loopy's value where that says more than the behaviour."""
    columns = [name for name in table.columns if re.fullmatch(r"modifiers?\d*|value", key(name))]
    cells = pl.DataFrame({str(name): _names(table, name) for name in (None, *columns)})
    joined = cells.select(pl.concat_str(pl.all(), separator="|", ignore_nulls=True)).to_series()
    return joined.set(joined.str.to_lowercase().eq_missing(behaviour.str.to_lowercase()), "")


def _variables(table: TypedTable) -> dict[str, str | None]:
    return {role: column for role, form in VARIABLES.items() if (column := table.find(form))}


def _with_variables(bouts: pl.DataFrame) -> pl.DataFrame:
    """A project's independent variables, under the names that an export's would get."""
    own = [*boris.BOUT, "media", "category", "onset", "offset"]
    found = {
        role: pl.col(name)
        for role, pattern in {"wearer": WEARER, **VARIABLES}.items()
        for name in bouts.columns
        if re.fullmatch(pattern, key(column_name(name)))
    }
    return bouts.select(*own, **{"wearer": pl.lit(None, pl.String)} | found)


def _names(table: TypedTable, column: str | None) -> pl.Series:
    if column is None:
        return pl.repeat(None, len(table), dtype=pl.String, eager=True)
    names = names_in(table, column).str.replace_all(r"\s+", " ").str.normalize("NFC")
    return names.set(names.str.contains(_NOTHING).fill_null(False), None)


ATTENTION = "attention"


def read_attention_labels(path: str | Path, state: str = ATTENTION) -> pl.DataFrame:
    """`recording`, `wearer`, `media`, `onset`, `offset`. A row without times says there was none.

    Of a behaviour coding, the bouts of `state` count.
    """
    source = TableSource(Path(path))
    with source.parsing():
        is_coding = source.head_text.lstrip().startswith("{") or (
            source.has_columns("behaviou?rs?") and not source.has_columns(SESSION)
        )
        labels = _coded(source.path, state) if is_coding else _plain(source)
    for note in source.notes:
        warnings.warn(note, GazelabWarning, stacklevel=2)
    return labels


def _plain(source: TableSource) -> pl.DataFrame:
    if not source.has_columns(_ONSET, _OFFSET):
        raise InputError(
            f"{source.path} has no columns 'onset' and 'offset'. Give a row for each attentive "
            "stretch, in seconds of the scene video, with 'recording' and 'wearer'."
        )
    table = source.table(_ONSET, _OFFSET)
    onset, offset = (seconds(table, table.need(form, form)) for form in (_ONSET, _OFFSET))
    is_odd = (onset.is_null() != offset.is_null()) | (offset <= onset).fill_null(False)
    if len(odd := table.lines.filter(is_odd)):
        raise InputError(f"{source.path}, line {odd[0]}: give an onset and a later offset.")
    names = {
        role: names_in(table, column) if (column := table.find(form)) else pl.lit(None, pl.String)
        for role, form in (("recording", RECORDING), ("wearer", WEARER))
    }
    return pl.DataFrame({"onset": onset, "offset": offset}).select(
        **names, media=pl.lit(None, pl.String), onset=onset, offset=offset
    )


def _coded(path: Path, state: str) -> pl.DataFrame:
    bouts = read_coding(path).table
    is_state = pl.col("behaviour").str.to_lowercase() == state.strip().lower()
    if not bouts.filter(is_state)["offset"].count():
        raise InputError(
            f"{path} has no state '{state}' with a start and a stop. Its behaviours are: "
            f"{listing(bouts['behaviour'].unique(maintain_order=True))}. Name one with `state`."
        )
    lasts = is_state & pl.col("offset").is_not_null()
    wearer = pl.coalesce("wearer", pl.when(lasts).then("subject"))
    times = (pl.when(lasts).then(pl.col(end)) for end in ("onset", "offset"))
    return bouts.select("recording", wearer, "media", *times)
