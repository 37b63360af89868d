"""A plain table of many people's gaze on many stimuli: raw samples, or a row for each fixation."""

import re
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from gazelab.core.errors import InputError
from gazelab.core.recording import Recording
from gazelab.core.units import Unit
from gazelab.formats import stored
from gazelab.formats.assembly import eye_names
from gazelab.formats.coordinates import LENGTHS, from_top_left
from gazelab.formats.registry import READERS
from gazelab.formats.stamps import TICKS_PER_SECOND, UNIT_SPELLINGS
from gazelab.formats.tables import plain as plain_table
from gazelab.formats.tables.cells import TypedTable, key
from gazelab.formats.tables.events import unit_of_lengths
from gazelab.formats.tables.roles import has_gaze, stated_unit
from gazelab.formats.tables.source import TableSource

STIMULUS = "(stimulus|stim|image|img|picture|video|clip|movie|media)(name|id|file|filename|path)?"
FRAME = "(video|stimulus|start|onset|first)?frame(index|nr|num|number)?"
_OBSERVER = "(sub|subj|sbj|viewer|worker|user|person)(id|name|nr|number)?|pp?id|pp"
_KIND = "(event|(eye)?movement)?(type|label|class|category)?"
_ORDER = "(current)?(fix|fixation)(index|nr|num|number|order)"
_FIXATION_STEPS_MS = 150, 1500
_NO_SAMPLES = pl.DataFrame(schema=dict.fromkeys(("time", "x", "y"), pl.Float64))


@dataclass(frozen=True, eq=False)
class ObserverTable:
    """One person's part of the table.

    For raw samples `rows` is None. Otherwise `recording` only holds the unit, and `rows` has
    `trial, stimulus, x, y, onset, duration` (seconds on the table's clock) and `frame`.
    """

    observer: str | None
    recording: Recording
    rows: pl.DataFrame | None = None
    on_screen: bool = False
    """Whether the table is known to be in the screen's pixels and not the stimulus's."""


def read_stimulus_table(source: TableSource) -> list[ObserverTable] | None:
    """None if the file is not a plain table with gaze in it."""
    if not source.path.is_file() or not source.head:
        return None
    mapped = source.options.columns
    with source.parsing():
        if not mapped:
            reader = next((reader for reader in READERS if reader.recognises(source)), None)
            if reader is not plain_table or stored.read(source):
                return None
        table, roles = plain_table.table_and_roles(source)
        if not has_gaze(roles):
            return None
        roles = _further_roles(table) | roles
        people = _people(table, roles)
        if source.options.select:
            chosen = people == source.choose(people.unique(maintain_order=True), "participants")
            table, people = table.where(chosen), people.filter(chosen)
        names = people.unique(maintain_order=True).to_list()
        if _holds_samples(source, table, roles):
            table = _a_trial_for_each_stimulus(table, roles)
            parts = [
                _of_samples(source, table.where(people.eq_missing(name)), roles, name)
                for name in names
            ]
        else:
            parts = _of_fixations(source, table, roles, people)
        on_screen = bool(table.find("recordingsessionlabel"))  # A report of EyeLink Data Viewer.
        return [replace(part, on_screen=on_screen) for part in parts]


def _of_fixations(
    source: TableSource, table: TypedTable, roles: dict[str, str], people: pl.Series
) -> list[ObserverTable]:
    tables = {"rows": _rows(source, table, roles, people)}
    unit, tables = from_top_left(source, tables, stated_unit(roles.get("x", ""), LENGTHS))
    rows = tables["rows"]
    if unit == Unit.PX and not source.options.unit and _are_fractions(rows):
        source.note("its positions lie between 0 and 1, and are read as fractions.")
        unit = Unit.FRACTION
    recording = Recording(_NO_SAMPLES, unit, metadata={"source": source.path.name})
    parts_by_name = rows.partition_by("observer", as_dict=True, include_key=False)
    return [ObserverTable(name, recording, part) for (name,), part in parts_by_name.items()]


def names_in(table: TypedTable, column: str) -> pl.Series:
    """A spreadsheet or pandas may have turned the name 3 into 3.0."""
    return table.labels(column).str.replace(r"^(\d+)[.,]0+$", "$1")


def _further_roles(table: TypedTable) -> dict[str, str]:
    """Columns as saliency data sets name them."""
    kinds = (
        name
        for name in table.columns
        if re.fullmatch(_KIND, key(name)) and table.text(name).str.contains("(?i)^sacc").any()
    )
    found = {
        "stimulus": table.find(STIMULUS, "file(name)?"),
        "participant": table.find(_OBSERVER),
        "kind": next(kinds, None),
    }
    return {role: name for role, name in found.items() if name}


def _are_fractions(rows: pl.DataFrame) -> bool:
    """However few they are, fixations are not all in a picture's corner pixel."""
    values = pl.concat([rows["x"], rows["y"]]).drop_nulls()
    return bool(values.is_between(-0.5, 1.5).all() and values.is_between(0, 1, "none").any())


def _people(table: TypedTable, roles: dict[str, str]) -> pl.Series:
    if "participant" not in roles:
        return pl.Series([None] * len(table), dtype=pl.String)
    return table.labels(roles["participant"]).forward_fill().backward_fill()


def _holds_samples(source: TableSource, table: TypedTable, roles: dict[str, str]) -> bool:
    if "x" not in roles or source.options.rate_hz:
        return True
    if "time" in roles and "duration" in roles:
        # Beside samples, a duration is that of the event they are in, and so repeats.
        lengths = table.text(roles["duration"])
        if (lengths != lengths.shift()).sum() >= len(lengths) / 2:
            return False
    return "time" in roles and not _steps_like_fixations(source, table, roles["time"])


def _steps_like_fixations(source: TableSource, table: TypedTable, time: str) -> bool:
    """Steps of 250 or so are microseconds between samples only if they are even."""
    if source.options.time_unit or stated_unit(time, UNIT_SPELLINGS):
        return False
    steps = table.text(time).str.replace(",", ".").cast(float, strict=False).diff()
    steps = steps.filter(steps > 0)
    if len(steps) < 2:
        return False
    low, usual, high = np.quantile(steps.to_numpy(), [0.25, 0.5, 0.75])
    return bool(_FIXATION_STEPS_MS[0] < usual < _FIXATION_STEPS_MS[1] and high - low > 0.2 * usual)


def _a_trial_for_each_stimulus(table: TypedTable, roles: dict[str, str]) -> TypedTable:
    """A trial may show a cross first, and trials may be numbered anew for each stimulus."""
    if "stimulus" not in roles:
        return table
    shown = names_in(table, roles["stimulus"])
    cells = table.cells.with_columns(shown.alias(roles["stimulus"]))
    if "trial" in roles:
        trial = table.labels(roles["trial"])
        if shown.count() > trial.rle_id().n_unique():  # Else only a trial's first row names it.
            cells = cells.with_columns((trial + " " + shown).alias(roles["trial"]))
    return replace(table, cells=cells)


def _of_samples(
    source: TableSource, table: TypedTable, roles: dict[str, str], observer: str | None
) -> ObserverTable:
    try:
        return ObserverTable(
            observer, plain_table.samples_draft(source, table, roles).finish(source)
        )
    except InputError as error:
        if observer is None:
            raise
        raise InputError(f"In the {len(table)} rows of observer '{observer}': {error}") from error


def _rows(
    source: TableSource, table: TypedTable, roles: dict[str, str], people: pl.Series
) -> pl.DataFrame:
    frame, start = table.find(FRAME), roles.get("onset") or roles.get("time")
    onset = duration = None
    if start:
        ticks = table.numbers(start)
        unit = source.options.time_unit or stated_unit(start, UNIT_SPELLINGS)
        lengths = table.numbers(roles["offset"]) - ticks if "offset" in roles else None
        unit = unit or unit_of_lengths(source, ticks.diff().abs() if lengths is None else lengths)
        onset = ticks / TICKS_PER_SECOND[unit]
        duration = None if lengths is None else lengths / TICKS_PER_SECOND[unit]
    if duration is None and "duration" in roles:
        # Onsets in seconds often stand beside durations in ms.
        lengths = table.numbers(roles["duration"])
        unit = stated_unit(roles["duration"], UNIT_SPELLINGS) or unit_of_lengths(source, lengths)
        duration = lengths / TICKS_PER_SECOND[unit]
    rows = pl.DataFrame({"observer": people}).with_columns(
        *(table.numbers(roles[axis]).alias(axis) for axis in "xy"),
        **{
            role: names_in(table, roles[role]) if role in roles else None
            for role in ("trial", "stimulus")
        },
        onset=onset,
        duration=duration,
        frame=table.numbers(frame) if frame else None,
        kind=table.text(roles["kind"]) if "kind" in roles else pl.lit("fixation"),
        eye=eye_names(table.labels(roles["eye"])) if "eye" in roles else pl.lit("both"),
    )
    if order := None if start else table.find(_ORDER):
        rows = rows.sort(table.numbers(order), maintain_order=True)
    rows = rows.cast(
        {"trial": str, "stimulus": str, "onset": float, "duration": float, "frame": float}
    )
    rows = rows.filter(pl.col("kind").str.contains("(?i)fix|pursuit"))
    # A fixation that is listed for each eye is still one fixation.
    fuller_eye = pl.col("eye").mode().sort().first().over("observer", "trial", "stimulus")
    return rows.filter(pl.col("eye").eq_missing(fuller_eye)).drop("kind", "eye")
