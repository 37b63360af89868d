"""Spike times from a table, a MATLAB file or NWB, and the table of receptive fields."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from gazelab.core.arrays import Floats
from gazelab.core.errors import InputError, listing, require
from gazelab.formats import read_options
from gazelab.formats.datasets.observers import STIMULUS, names_in
from gazelab.formats.stamps import TICKS_PER_SECOND, UNIT_SPELLINGS, infer_unit
from gazelab.formats.tables.cells import TypedTable, key
from gazelab.formats.tables.roles import stated_unit
from gazelab.formats.tables.source import TableSource

_IN_UNIT = f"(in)?({'|'.join(UNIT_SPELLINGS.values())})?"
_SPIKE_TIME = f"(spikes?|spiketimes?|times?|timestamps?|t){_IN_UNIT}"
_SPIKE_VARIABLE = f"(spikes?|spk|st|raster)(data|times?|trains?)?{_IN_UNIT}"
_LABELS = {
    "unit": "(unit|neuron|cell|cluster|site)(id|name|nr|number)?",
    "trial": "trial(id|index|nr|num|number)?",
    "stimulus": STIMULUS,
}
_PLACE = "(rf|field|receptivefield)?(centre|center)?{}(px|pixels?)?"
_SHOWN_AT = "(stimulus|stim|image|video|movie)(on|onset|start)(times?)?"
_LIKELY_RATES_HZ = (0.5, 499)
_SPIKES = {"unit": pl.String, "trial": pl.String, "time": pl.Float64}
_TRIALS = {"trial": pl.String, "stimulus": pl.String, "onset": pl.Float64}


@dataclass(frozen=True, eq=False)
class Spikes:
    """`times` has `unit, trial, time` (s). Without a `trial`, time runs through the session.

    `trials` has `trial, stimulus, onset`, with those in which nothing fired. `onset` is when the
    stimulus appeared, on the spikes' clock. `notes` says what had to be inferred. `observed` has
    rows of start and stop for a unit that was held for only a part of the session.
    """

    times: pl.DataFrame
    trials: pl.DataFrame
    notes: list[str]
    observed: dict[str, Floats] = field(default_factory=dict)

    def of(self, unit: str, trial: str | None = None) -> Floats:
        own = (pl.col("unit") == unit) & pl.col("trial").eq_missing(trial)
        return np.sort(self.times.filter(own)["time"].drop_nulls().to_numpy())


def read_spikes(
    path: str | Path, *, time_unit: str | None = None, variable: str | None = None
) -> Spikes:
    """Read NWB units and trials, a table with a row per spike, or a MATLAB file of one neuron.

    A table has `time` and may have `unit`, `trial` and `stimulus`. A MATLAB `variable` holds, for
    each trial, spike times or a 0 or 1 per millisecond. A lone neuron is named after its file.
    """
    source = TableSource(Path(path), read_options(time_unit=time_unit))
    observed: dict[str, Floats] = {}
    with source.parsing():
        if source.head.startswith(b"MATLAB"):
            times, trials = _from_matlab(source, variable)
        elif source.head.startswith(b"\x89HDF"):
            times, trials, observed = _from_nwb(source)
        else:
            times, trials = _from_table(source)
    if not times["time"].count():
        raise InputError(f"{path} holds no spike. Check that it is the file of spike times.")
    times, trials = times.cast(pl.Schema(_SPIKES)), trials.cast(pl.Schema(_TRIALS))
    return Spikes(times, trials, source.notes, observed)


def read_fields(path: str | Path) -> pl.DataFrame:
    """`unit, trial, stimulus, x, y, onset, duration`, null where the table has no such column.

    x, y is the centre of the receptive field in the stimulus's pixels. Times become seconds.
    """
    source = TableSource(Path(path))
    if not source.has_columns(*map(_PLACE.format, "xy")):
        raise InputError(
            f"{path} has no columns x and y. Give each receptive field's centre in the stimulus's "
            "pixels, with its unit, and its trial if the stimulus was moved between trials."
        )
    with source.parsing():
        table = source.table(*map(_PLACE.format, "xy"))
        columns = _labels(table) | {a: table.numbers(table.need(_PLACE.format(a), a)) for a in "xy"}
        for role, form in (
            ("onset", "(stimulus)?(onset|start|starttime)"),
            ("duration", "duration"),
        ):
            name = table.find(form + _IN_UNIT)
            unit = (name and stated_unit(name, UNIT_SPELLINGS)) or "s"
            values = (
                table.numbers(name) if name else pl.Series([None] * len(table), dtype=pl.Float64)
            )
            columns[role] = values / TICKS_PER_SECOND[unit]
    if len(blank := table.lines.filter(columns["x"].is_null() | columns["y"].is_null())):
        raise InputError(f"{path}, line {blank[0]}: x or y is empty. Fill it in or remove the row.")
    return pl.DataFrame(columns)


def _labels(table: TypedTable) -> dict[str, pl.Series]:
    names = {role: table.find(form) for role, form in _LABELS.items()}
    return {
        role: names_in(table, name) if name else pl.Series([None] * len(table), dtype=pl.String)
        for role, name in names.items()
    }


def _from_table(source: TableSource) -> tuple[pl.DataFrame, pl.DataFrame]:
    if not source.has_columns(_SPIKE_TIME):
        raise InputError(
            f"{source.path} is not NWB, MATLAB or a table with a column 'time'. "
            "Give a row for each spike, with unit, trial and time."
        )
    table = source.table(_SPIKE_TIME)
    name = table.need(_SPIKE_TIME, "time")
    rows = pl.DataFrame(_labels(table) | {"time": table.numbers(name)})
    # A row with a trial and no time is a trial without spikes.
    rows = rows.filter(pl.any_horizontal(pl.col("trial", "time").is_not_null()))
    rows = rows.with_columns(pl.col("unit").fill_null(source.path.stem))
    if rows.select(pl.col("stimulus").n_unique().over("trial").max() > 1).item():
        # Trials are numbered within each stimulus, or not at all.
        rows = rows.with_columns(
            trial=pl.concat_str("stimulus", "trial", separator="\n", ignore_nulls=True)
        )
    trials = rows.select("trial", "stimulus", onset=0.0).unique(maintain_order=True)
    return _in_seconds(source, rows.select(*_SPIKES), name), trials


def _in_seconds(source: TableSource, rows: pl.DataFrame, name: str) -> pl.DataFrame:
    unit = source.options.time_unit or stated_unit(name, UNIT_SPELLINGS)
    if unit is None:
        gaps = rows.sort("time").select(pl.col("time").diff().over("unit", "trial").drop_nulls())
        stamps = pl.Series(name, np.r_[0, np.cumsum(gaps["time"].to_numpy())])
        if (unit := infer_unit(source, stamps, rates_hz=_LIKELY_RATES_HZ)) != "s":
            source.note(
                f"'{name}' is read in {unit}, the one unit that gives a likely firing rate."
            )
    return rows.with_columns(pl.col("time") / TICKS_PER_SECOND[unit])


def _from_matlab(source: TableSource, variable: str | None) -> tuple[pl.DataFrame, pl.DataFrame]:
    from scipy.io import loadmat
    from scipy.io.matlab import MatReadError
    from scipy.sparse import issparse

    if source.head.startswith(b"MATLAB 7.3"):
        raise InputError(f"{source.path} is in MATLAB's 7.3 format. Save it again with -v7.")
    try:
        found = dict(_variables(loadmat(source.path, simplify_cells=True)))
    except (OSError, MatReadError) as error:
        raise source.damaged(error) from error
    form = re.escape(key(variable.rpartition(".")[2])) if variable else _SPIKE_VARIABLE
    names = [name for name in found if re.fullmatch(form, key(name.rpartition(".")[2]))]
    if variable in found or (len(found) == 1 and not variable):
        names = [variable] if variable else list(found)
    if len(names) != 1:
        raise InputError(
            f"{source.path}: which of {listing(names or found)} holds the spikes is not clear. "
            "Call it 'spikes', or name it as the variable to read."
        )
    value = found[names[0]]
    value = value.toarray() if issparse(value) else value
    value = np.atleast_1d(value) if not isinstance(value, list) else np.fromiter(value, object)
    if value.ndim > (1 if value.dtype == object else 2):
        raise InputError(
            f"{source.path}: '{names[0]}' has the shape {value.shape}, so units cannot be told "
            "from trials. Save a file for each unit, with a cell or a row for each trial."
        )
    trains = [
        np.ravel(one).astype(float)
        for one in (value if value.dtype == object else np.atleast_2d(value))
    ]
    everything = np.concatenate(trains)
    everything = everything[np.isfinite(everything)]
    is_raster = np.isin(everything, [0, 1]).all()
    if is_raster:
        if value.ndim == 2 and len(value) > value.shape[1]:  # Trials are fewer than milliseconds.
            trains = list(value.T)
        trains = [np.flatnonzero(train == 1) / 1000 for train in trains]
    trial = [str(number) for number in range(1, len(trains) + 1)] if trains[1:] else [None]
    labels = pl.Series(trial, dtype=pl.String).gather(
        np.repeat(range(len(trains)), list(map(len, trains)))
    )
    rows = pl.DataFrame({"unit": source.path.stem, "trial": labels, "time": np.concatenate(trains)})
    rows = rows.drop_nans("time")
    trials = pl.DataFrame({"trial": trial, "stimulus": None, "onset": 0.0})
    return rows if is_raster else _in_seconds(source, rows, names[0]), trials


def _variables(struct: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for name, value in struct.items():
        if isinstance(value, dict):
            yield from _variables(value, f"{prefix}{name}.")
        elif isinstance(value, list) and value and all(isinstance(one, dict) for one in value):
            # An array of structs, one for each trial.
            yield from ((f"{prefix}{name}.{f}", [one[f] for one in value]) for f in value[0])
        elif not name.startswith("__"):
            yield prefix + name, value


def _from_nwb(source: TableSource) -> tuple[pl.DataFrame, pl.DataFrame, dict[str, Floats]]:
    pynwb = require(f"Reading {source.path}", "pynwb")
    try:
        with pynwb.NWBHDF5IO(source.path, "r") as file:
            session = file.read()
            if session.units is None or "spike_times" not in session.units.colnames:
                raise InputError(f"{source.path} has no units with spike times. Sort them first.")
            units = [
                pl.DataFrame({"unit": str(name), "trial": None, "time": np.asarray(times, float)})
                for name, times in zip(
                    session.units.id[:], session.units["spike_times"][:], strict=True
                )
            ]
            observed = {}
            if "obs_intervals" in session.units.colnames:
                held = zip(session.units.id[:], session.units["obs_intervals"][:], strict=True)
                observed = {str(name): np.reshape(spans, (-1, 2)) for name, spans in held}
            trials = pl.DataFrame({"trial": [None], "stimulus": None, "onset": 0.0})
            if session.trials is not None:
                shown, onset = (
                    next((n for n in session.trials.colnames if re.fullmatch(form, key(n))), None)
                    for form in (STIMULUS, _SHOWN_AT)
                )
                trials = pl.DataFrame(
                    {
                        "trial": [str(name) for name in session.trials.id[:]],
                        "stimulus": shown and [str(name) for name in session.trials[shown][:]],
                        "onset": session.trials[onset or "start_time"][:],
                    }
                ).drop_nans("onset")  # An aborted trial showed nothing.
    except OSError as error:
        raise source.damaged(error) from error
    return pl.concat(units), trials, observed
