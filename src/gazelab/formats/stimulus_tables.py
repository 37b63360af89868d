"""A plain table of many people's gaze on many stimuli: raw samples, or a row for each fixation."""

from dataclasses import dataclass

import polars as pl

from gazelab.core.recording import Recording
from gazelab.formats import own_tables, plain_table
from gazelab.formats.assembly import eye_names
from gazelab.formats.clock import TICKS_PER_SECOND, UNIT_SPELLINGS
from gazelab.formats.column_roles import has_gaze, stated_unit
from gazelab.formats.event_list import unit_of_lengths
from gazelab.formats.recognition import READERS
from gazelab.formats.recorded_table import TableSource
from gazelab.formats.table_units import in_unit
from gazelab.formats.typed_table import TypedTable

STIMULUS = "(stimulus|stim|image|img|picture|video|clip|movie|media)(name|id|file|filename)?"
FRAME = "(video|stimulus)?frame(index|nr|num|number)?"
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


def read_stimulus_table(source: TableSource) -> list[ObserverTable] | None:
    """None if the file is not a plain table with gaze in it."""
    if not source.path.is_file() or not source.head:
        return None
    mapped = source.options.columns
    with source.parsing():
        if not mapped:
            reader = next((reader for reader in READERS if reader.recognises(source)), None)
            if reader is not plain_table or own_tables.read(source):
                return None
        table, roles = plain_table.table_and_roles(source)
        if not has_gaze(roles):
            return None
        if "stimulus" not in roles and (name := table.find(STIMULUS, "file(name)?")):
            roles["stimulus"] = name
        people = _people(table, roles)
        if source.options.select:
            chosen = people == source.choose(people.unique(maintain_order=True), "participants")
            table, people = table.where(chosen), people.filter(chosen)
        names = people.unique(maintain_order=True).to_list()
        if _holds_samples(source, table, roles):
            parts = ((name, table.where(people.eq_missing(name))) for name in names)
            return [
                ObserverTable(name, plain_table.samples_draft(source, part, roles).finish(source))
                for name, part in parts
            ]
        unit, rows = in_unit(source, _rows(source, table, roles, people), roles.get("x", ""))
        recording = Recording(_NO_SAMPLES, unit, metadata={"source": source.path.name})
        parts_by_name = rows.partition_by("observer", as_dict=True, include_key=False)
        return [ObserverTable(name, recording, part) for (name,), part in parts_by_name.items()]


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
        return (lengths != lengths.shift()).sum() < len(lengths) / 2
    return "time" in roles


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
            role: table.labels(roles[role]) if role in roles else None
            for role in ("trial", "stimulus")
        },
        onset=onset,
        duration=duration,
        frame=table.numbers(frame) if frame else None,
        kind=table.text(roles["kind"]) if "kind" in roles else pl.lit("fixation"),
        eye=eye_names(table.labels(roles["eye"])) if "eye" in roles else pl.lit("both"),
    )
    rows = rows.cast(
        {"trial": str, "stimulus": str, "onset": float, "duration": float, "frame": float}
    )
    rows = rows.filter(pl.col("kind").str.contains("(?i)fix|pursuit"))
    # A fixation that is listed for each eye is still one fixation.
    fuller_eye = pl.col("eye").mode().sort().first().over("observer", "trial", "stimulus")
    return rows.filter(pl.col("eye").eq_missing(fuller_eye)).drop("kind", "eye")
