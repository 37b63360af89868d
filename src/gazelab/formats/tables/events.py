"""A plain table with a row for each event, or for each fixation."""

from collections.abc import Mapping

import polars as pl

from gazelab.formats.assembly import Draft, eye_names, trial_variables
from gazelab.formats.coordinates import LENGTHS, from_top_left
from gazelab.formats.source import Source
from gazelab.formats.stamps import TICKS_PER_SECOND, UNIT_SPELLINGS, infer_unit
from gazelab.formats.tables.cells import TypedTable
from gazelab.formats.tables.layouts import PLAIN, Layout
from gazelab.formats.tables.roles import has_gaze, stated_unit

_VALUES = ("start_x", "start_y", "end_x", "end_y", "amplitude", "peak_velocity")
_EVENTS_PER_SECOND = (0.2, 199)  # Events last from some milliseconds to some seconds.


def has_events(roles: Mapping[str, str]) -> bool:
    is_timed = "onset" in roles and ("offset" in roles or "duration" in roles)
    return is_timed and ("kind" in roles or has_gaze(roles))


def events_draft(
    source: Source, table: TypedTable, roles: Mapping[str, str], layout: Layout = PLAIN
) -> Draft:
    known = next((clock.unit for clock in layout.clocks), None)
    stated = source.options.time_unit or known or stated_unit(roles["onset"], UNIT_SPELLINGS)
    times = table.stamps if stated == "ns" else table.numbers
    onset = times(roles["onset"])
    if "offset" in roles and not (known and "duration" in roles):
        offset = times(roles["offset"])
        unit = stated or unit_of_lengths(source, offset - onset)
    else:
        # Onsets in seconds often stand beside durations in ms.
        length = table.numbers(roles["duration"])
        unit = stated or unit_of_lengths(source, onset.diff().abs())
        own = known or stated_unit(roles["duration"], UNIT_SPELLINGS)
        own = own or unit_of_lengths(source, length)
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
    in_name = stated_unit(roles.get("x", ""), LENGTHS)
    space, tables = from_top_left(
        source, {"vendor_events": events}, layout.unit or in_name, layout.origin
    )
    column = roles.get("trial") or roles.get("stimulus")
    trial = table.labels(column) if column else _trials_by_restarts(source, events)
    if trial is not None:
        taken = (*roles.values(), *_VALUES, "stimulus")
        others = [name for name in table.columns if name not in taken and layout.may_vary(name)]
        facts = trial_variables({name: table.labels(name) for name in others})
        stimulus = table.labels(roles["stimulus"]) if "stimulus" in roles else None
        labelled = tables["vendor_events"].with_columns(trial=trial, stimulus=stimulus)
        tables = _with_trials(source, labelled, TICKS_PER_SECOND[unit])
        tables["trials"] = _with_variables(
            tables["trials"], pl.DataFrame({"trial": trial, **facts})
        )
    origin = None if known == "ns" else 0
    return Draft(
        layout.format,
        unit,
        tables=tables,
        unit=space,
        origin=origin,
        metadata=dict(layout.metadata),
    )


def _trials_by_restarts(source: Source, events: pl.DataFrame) -> pl.Series | None:
    """One eye has one fixation at a time, so where many overlap, the clock has started again."""
    onset, offset = pl.col("onset"), pl.col("offset")
    overlaps = (offset.cum_max().shift() - onset > (offset - onset) / 2).over("kind", "eye")
    share = events.sort("onset").select(overlaps.mean()).item() or 0
    if share < 0.2:
        return None
    restarts = events.select((onset < (offset + onset).shift() / 2).fill_null(False)).to_series()
    if not 0 < restarts.sum() < 0.6 * len(events) or not (events["onset"].diff() < 0).any():
        raise source.unusable(
            "its events overlap in time, and no column tells their trials, eyes or participants "
            "apart. Export it with that column, or name it, as in `columns={'trial': 'NAME'}`"
        )
    source.note("it has no column of trials. A trial starts wherever the clock starts again.")
    return (restarts.cum_sum() + 1).cast(pl.String)


def _with_variables(trials: pl.DataFrame, facts: pl.DataFrame) -> pl.DataFrame:
    """The trials with each column of `facts` that changes in no trial."""
    by_trial = facts.drop_nulls("trial").group_by("trial")
    counts = by_trial.agg(pl.all().n_unique()).drop("trial")
    steady = [column.name for column in counts if column.max() == 1]
    return trials.join(by_trial.first().select("trial", *steady), "trial", maintain_order="left")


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
