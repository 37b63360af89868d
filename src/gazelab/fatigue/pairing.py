"""Another detector's predictions, brought onto the windows of a PERCLOS table."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import polars as pl

from gazelab.core.arrays import Floats
from gazelab.core.clock import sampling_interval
from gazelab.core.errors import InputError
from gazelab.fatigue.sessions import Session, named
from gazelab.fatigue.windows import mean_in
from gazelab.formats.datasets.windows import read_window_table


def read_predictions(
    paths: Sequence[str | Path], perclos: Sequence[str | Path], offset_s: float = 0.0
) -> list[Session]:
    """Each table of predictions with the PERCLOS table in the same place of the other list."""
    if len(paths) != len(perclos):
        raise InputError(
            f"There are {len(paths)} tables of predictions and {len(perclos)} of PERCLOS. Give "
            "--against once for each, in order."
        )
    files = named([Path(path) for path in paths])
    return [
        with_perclos(
            read_window_table(file), read_window_table(other), offset_s=offset_s, name=name
        )
        for (name, file), other in zip(files.items(), perclos, strict=True)
    ]


def with_perclos(
    predictions: pl.DataFrame,
    perclos: pl.DataFrame,
    *,
    column: str = "prediction",
    offset_s: float = 0.0,
    name: str = "The predictions",
) -> Session:
    """Put another detector's predictions beside PERCLOS, for `grade`.

    `predictions` has the `column`, and `onset` and `offset` or else `time`.

    Predictions for windows are read off at the middle of each PERCLOS window, and predictions for
    moments are averaged over it. `offset_s` is the tracker's time at their time 0.
    """
    reference = Session(f"The PERCLOS for {name}", perclos)
    onset, offset = reference.numbers("onset"), reference.numbers("offset")
    if {"onset", "offset"} <= set(predictions.columns):
        own = Session(name, predictions)
        middles = (own.numbers("onset") + own.numbers("offset")) / 2 + offset_s
        values = _read_off((onset + offset) / 2, middles, own.numbers(column))
    else:
        if not all(
            c in predictions and predictions[c].dtype.is_numeric() for c in ("time", column)
        ):
            raise InputError(f"{name} need numbers in the columns time and {column}. Add them.")
        time, moments = predictions.drop_nulls("time").select("time", column).cast(pl.Float64)
        values = mean_in(reference.table, time + offset_s, moments)
    if not (np.isfinite(values) & np.isfinite(reference.label)).any():
        raise InputError(
            f"The clocks do not overlap: {name} has no prediction in the PERCLOS windows, which "
            f"run from {onset[0]:g} to {offset[-1]:g} s. Give times in seconds, and the tracker's "
            "time at their time 0 with --offset."
        )
    paired = reference.table.with_columns(pl.Series("prediction", values, nan_to_null=True))
    return Session(name, paired)


def _read_off(wanted: Floats, middles: Floats, values: Floats) -> Floats:
    """Between neighbouring windows, but never across missing ones or beyond the ends."""
    order = np.argsort(middles)
    middles, values = middles[order], values[order]
    step = sampling_interval(middles)
    nearest = np.searchsorted((middles[1:] + middles[:-1]) / 2, wanted)
    distance = np.abs(middles[nearest] - wanted)
    between = np.interp(wanted, middles, values, left=np.nan, right=np.nan)
    between[distance > 0.51 * step] = np.nan
    return np.where(distance <= 0.01 * step, values[nearest], between)
