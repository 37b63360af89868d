"""PERCLOS, the share of time with the eyes closed, by one path for every source."""

from typing import Any

import numpy as np
import polars as pl

from gazelab.core.errors import InputError
from gazelab.core.provenance import provenance
from gazelab.core.recording import Recording
from gazelab.fatigue.closure import Closure, as_closure
from gazelab.fatigue.windows import Windows, ratio, time_in

MIN_VALID = 0.25
QUESTIONABLE_FROM, DROWSY_FROM = 0.075, 0.15
"""The usual bands. They hold for P80 alone."""


def perclos(
    source: Recording | Closure,
    definition: str | None = None,
    windows: Windows | None = None,
    *,
    min_valid: float = MIN_VALID,
) -> pl.DataFrame:
    """The share of time with the eyes closed.

    A row per window, by default of 60 s every 10 s.

    - `onset`, `offset`: seconds on the recording's clock.
    - `perclos`: from 0 to 1, over the observed part of the window. Null if `valid` is under
      `min_valid`.
    - `valid`: the share of the window in which the eyes were observed, open or closed.
    - `smoothed`: the sliding average of `perclos`, which the paper takes as its label.
    - `definition`: "tracker", "p80", "p70", "mean-square" or "pupil". See `Definition`.

    To set more than the definition, pass the result of `eye_closure`.
    """
    closure, windows = as_closure(source, definition), windows or Windows()
    table = perclos_in(closure, windows.over(*closure.span, closure.name), min_valid=min_valid)
    smoothed = pl.Series("smoothed", windows.smooth(table["perclos"]).clip(0, 1), nan_to_null=True)
    return table.insert_column(4, smoothed)


def perclos_in(
    closure: Closure, intervals: pl.DataFrame, *, min_valid: float = MIN_VALID
) -> pl.DataFrame:
    """`intervals`, such as trials or another device's windows, with PERCLOS in each."""
    if not 0 <= min_valid <= 1:
        raise InputError(f"The least observed share is {min_valid:g}. Give a number from 0 to 1.")
    seen = time_in(intervals, closure.onset, closure.offset, closure.observed)
    closed = time_in(intervals, closure.onset, closure.offset, np.nan_to_num(closure.value))
    valid = ratio(seen, (intervals["offset"] - intervals["onset"]).to_numpy())
    valid = np.nan_to_num(valid).clip(0, 1).round(9)
    share = np.where(valid >= min_valid, ratio(closed, seen).clip(0, 1).round(9), np.nan)
    return intervals.with_columns(
        perclos=pl.Series(share, nan_to_null=True),
        valid=pl.Series(valid),
        definition=pl.lit(closure.definition.value),
    )


def overall_perclos(source: Recording | Closure, definition: str | None = None) -> dict[str, Any]:
    """The whole recording as one window, with the provenance and a `text` for a methods section."""
    closure = as_closure(source, definition)
    start, end = closure.span
    whole = perclos_in(closure, pl.DataFrame({"onset": [start], "offset": [end]}), min_valid=0)
    parameters = {"definition": closure.definition.value, **closure.parameters}
    record = provenance(parameters, closure.models)
    return {**whole.row(0, named=True), **record, "text": _method(closure)}


def _method(closure: Closure) -> str:
    given = closure.parameters
    sentences = [f"PERCLOS ({closure.definition}) is {closure.definition.meaning}."]
    if "open_level" in given:
        sentences.append(
            f"In '{given['column']}', {given['open_level']:.3g} counted as open, and "
            f"{given['shut_level']:.3g} as shut."
        )
    if given.get("longest_loss_s"):
        sentences.append(
            f"Losses of over {given['longest_loss_s']:g} s ({given['absences']} here) counted as "
            "absence, not as closed eyes."
        )
    if "absences" in given and not closure.shut.any():
        sentences.append("No closure shows at all: check that lost samples were not filled in.")
    if "open_level" in given and not closure.shut.any():
        sentences.append("No closure shows at all: check what the source writes for shut lids.")
    return " ".join([*sentences, "Time in which the eyes were not observed is left out."])
