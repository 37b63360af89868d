"""A plain table with a row for each event, or for each fixation."""

from collections.abc import Mapping

import polars as pl

from gazelab.formats.assembly import Draft, eye_names
from gazelab.formats.clock import TICKS_PER_SECOND, UNIT_SPELLINGS, infer_unit
from gazelab.formats.column_roles import has_gaze, stated_unit
from gazelab.formats.source import Source
from gazelab.formats.table_units import in_unit
from gazelab.formats.typed_table import TypedTable

_VALUES = ("start_x", "start_y", "end_x", "end_y", "amplitude", "peak_velocity")
_EVENTS_PER_SECOND = (0.2, 199)  # Events last from some milliseconds to some seconds.


def has_events(roles: Mapping[str, str]) -> bool:
    is_timed = "onset" in roles and ("offset" in roles or "duration" in roles)
    return is_timed and ("kind" in roles or has_gaze(roles))


def events_draft(source: Source, table: TypedTable, roles: Mapping[str, str]) -> Draft:
    onset = table.numbers(roles["onset"])
    stated = source.options.time_unit or stated_unit(roles["onset"], UNIT_SPELLINGS)
    if "offset" in roles:
        offset = table.numbers(roles["offset"])
        unit = stated or unit_of_lengths(source, offset - onset)
    else:
        # Onsets in seconds often stand beside durations in ms.
        length = table.numbers(roles["duration"])
        unit = stated or unit_of_lengths(source, onset.diff().abs())
        own = stated_unit(roles["duration"], UNIT_SPELLINGS) or unit_of_lengths(source, length)
        offset = onset + length * (TICKS_PER_SECOND[unit] / TICKS_PER_SECOND[own])
    events = pl.DataFrame(
        {
            "onset": onset,
            "offset": offset,
            **{axis: table.numbers(roles[axis]) for axis in "xy" if axis in roles},
            **{name: table.numbers(name) for name in _VALUES if name in table},
        }
    ).with_columns(
        kind=table.text(roles["kind"]).str.to_lowercase()
        if "kind" in roles
        else pl.lit("fixation"),
        eye=eye_names(table.labels(roles["eye"])) if "eye" in roles else pl.lit("both"),
    )
    space, events = in_unit(source, events, roles.get("x", ""))
    tables = {"vendor_events": events}
    if trial := roles.get("trial") or roles.get("stimulus"):
        stimulus = table.labels(roles["stimulus"]) if "stimulus" in roles else None
        labelled = events.with_columns(trial=table.labels(trial), stimulus=stimulus)
        tables = _with_trials(source, labelled, TICKS_PER_SECOND[unit])
    return Draft("table", unit, tables=tables, unit=space, origin=0)


def unit_of_lengths(source: Source, lengths: pl.Series) -> str:
    ends = pl.Series(lengths.name, [0.0, *lengths.drop_nulls()]).cum_sum()
    return infer_unit(source, ends, rates_hz=_EVENTS_PER_SECOND)


def _with_trials(source: Source, events: pl.DataFrame, second: int) -> dict[str, pl.DataFrame]:
    onset, offset = pl.col("onset"), pl.col("offset")
    trials = (
        events.drop_nulls("trial")
        .group_by("trial", maintain_order=True)
        .agg(onset.min(), offset.max(), pl.col("stimulus").drop_nulls().first())
    )
    # Mostly overlapping trials each count from their own start, which latencies must keep.
    overlap = (offset.cum_max().shift() - onset) / (offset - onset)
    if (trials.sort("onset").select(overlap.median()).item() or 0) > 0.5:
        source.note("each trial has its own clock. They are laid end to end, one second apart.")
        trials = trials.with_columns(onset=0.0, shift=(offset + second).cum_sum() - offset - second)
        moved = (onset + pl.col("shift"), offset + pl.col("shift"))
        events = events.join(trials["trial", "shift"], "trial", "left", maintain_order="left")
        events, trials = (table.with_columns(moved).drop("shift") for table in (events, trials))
    return {"vendor_events": events.drop("trial", "stimulus"), "trials": trials}
