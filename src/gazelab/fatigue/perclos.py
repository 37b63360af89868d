"""PERCLOS, each blink and microsleep, and the other signs of fatigue, for every source."""

import warnings
from typing import Any

import numpy as np
import polars as pl

from gazelab.core.errors import GazelabWarning, InputError
from gazelab.core.intervals import within
from gazelab.core.provenance import provenance
from gazelab.core.recording import Recording
from gazelab.events import detect_events
from gazelab.events.blinks import Evidence, find_closures
from gazelab.events.detect import TIMES_SACCADES_FROM_HZ
from gazelab.fatigue.closure import Closure, Definition, as_closure
from gazelab.fatigue.windows import Windows, mean_in, ratio, sum_in, time_in

MIN_VALID = 0.25
QUESTIONABLE_FROM, DROWSY_FROM = 0.075, 0.15
"""The usual bands. They hold for P80 alone."""

_FASTEST_EYE_DEG_S = 1000


def perclos(
    source: Recording | Closure,
    definition: str | None = None,
    windows: Windows | None = None,
    *,
    min_valid: float = MIN_VALID,
) -> pl.DataFrame:
    """The share of time with the eyes closed, in sliding windows.

    Args:
        source: A recording or, to set more than the definition, the result of `eye_closure`.
        definition: "tracker", "p80", "p70", "mean-square" or "pupil". By default the best that
            the recording allows.
        windows: By default 60 s every 10 s.
        min_valid: A window with a smaller observed share has no value.

    Returns:
        A row per window.

        - `onset`, `offset`: seconds on the recording's clock.
        - `perclos`: from 0 to 1, over the observed part of the window.
        - `valid`: the share of the window in which the eyes were observed, open or closed.
        - `smoothed`: the sliding average of `perclos`, which the paper takes as its label.
        - `definition`: the one that was used.

    Examples:
        >>> time = np.arange(3000) / 50
        >>> lids = {"time": time, "x": None, "y": None, "openness": 1.0 * (time % 10 < 9)}
        >>> perclos(Recording(pl.DataFrame(lids))).select("perclos", "definition").rows()
        [(0.1, 'p80')]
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
    """The whole recording as one window. The arguments are those of `perclos`.

    Returns:
        `onset`, `offset`, `perclos`, `valid` and `definition`; the provenance (`gazelab`,
        `parameters`, `models`); and a `text` for a methods section.
    """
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


def closures(source: Recording | Closure, definition: str | None = None) -> pl.DataFrame:
    """Each blink and microsleep. The arguments are those of `perclos`.

    With lid opening, a closure lasts while the lids are 80% closed or the tracker says closed.

    Returns:
        A row per closure: `kind` ("microsleep" from half a second, and else "blink"), and `onset`,
        `offset` and `duration` in seconds.

    Examples:
        >>> time = np.arange(1000) / 50
        >>> lids = {"time": time, "x": None, "y": None, "openness": 1.0 * (time // 2 != 4)}
        >>> closures(Recording(pl.DataFrame(lids))).rows()
        [('microsleep', 8.0, 10.0, 2.0)]
    """
    closure = as_closure(source, definition)
    evidence = Evidence.LIDS
    if closure.definition == Definition.TRACKER:
        evidence = Evidence.LOSS if "absences" in closure.parameters else Evidence.STATE
    spells = find_closures(closure.onset, closure.offset, closure.shut, closure.observed, evidence)
    (onset, offset, is_blink, in_doubt), is_long = spells, spells.is_long
    if evidence == Evidence.LOSS:
        if "blink" in closure.recording.vendor_events["kind"]:  # Its other losses are lapses.
            is_blink, in_doubt = np.zeros_like(is_blink), is_blink | in_doubt
        if in_doubt.any():
            is_blink |= in_doubt & within((onset + offset) / 2, closure.known_blinks)
    table = pl.DataFrame({"onset": onset, "offset": offset, "duration": offset - onset})
    kind = pl.when(pl.Series(is_long)).then(pl.lit("microsleep")).otherwise(pl.lit("blink"))
    return table.select(kind.alias("kind"), pl.all()).filter(is_long | is_blink)


def eye_measures(
    recording: Recording,
    closure: Closure | None = None,
    windows: Windows | None = None,
    *,
    min_valid: float = MIN_VALID,
    events: pl.DataFrame | None = None,
) -> pl.DataFrame:
    """PERCLOS with blink and eye-movement measures, in sliding windows.

    Args:
        recording: From `read_eyes` or `gazelab.read`.
        closure: Its `eye_closure`, if already made.
        windows: By default 60 s every 10 s.
        min_valid: A window with a smaller observed share has no value.
        events: Its `detect_events`, if already made.

    Returns:
        The table of `perclos`, and these for the events that begin in each window. All are null
        where `perclos` is.

        - `blink_rate`, in a minute of observed time; `blink_duration`, their mean in seconds.
        - `microsleeps`, a count; `microsleep_duration`, their mean in seconds.
        - `fixation_duration`, a mean in seconds.
        - `saccade_speed`, the mean peak velocity in `speed_unit`. Null under 45 samples a second.
    """
    closure = closure or as_closure(recording, None)
    table = perclos(closure, windows=windows, min_valid=min_valid)
    found, (events, unit) = closures(closure), _gaze_events(recording, closure.name, events)
    blinks, sleeps = (found.filter(kind=kind) for kind in ("blink", "microsleep"))
    fixations, saccades = (events.filter(kind=kind) for kind in ("fixation", "saccade"))
    minutes = (table["valid"] * (table["offset"] - table["onset"]) / 60).to_numpy()
    measures = {
        "blink_rate": ratio(sum_in(table, blinks["onset"]), minutes),
        "blink_duration": mean_in(table, blinks["onset"], blinks["duration"]),
        "microsleeps": sum_in(table, sleeps["onset"]).astype(np.int64),
        "microsleep_duration": mean_in(table, sleeps["onset"], sleeps["duration"]),
        "fixation_duration": mean_in(
            table, fixations["onset"], fixations["offset"] - fixations["onset"]
        ),
        "saccade_speed": mean_in(table, saccades["onset"], saccades["peak_velocity"]),
    }
    known = pl.col("perclos").is_not_null()
    return table.with_columns(
        *(
            pl.when(known).then(pl.Series(values, nan_to_null=True)).alias(name)
            for name, values in measures.items()
        ),
        speed_unit=pl.lit(f"{unit}/s" if saccades["peak_velocity"].count() else None, pl.String),
    )


def _gaze_events(
    recording: Recording, name: str, detected: pl.DataFrame | None
) -> tuple[pl.DataFrame, str]:
    """The events in the samples or, where there are none to search, the tracker's own."""
    events, unit = recording.vendor_events, "deg"
    if recording.samples["x"].count():
        try:
            events = detect_events(recording) if detected is None else detected
            unit = events["unit"][0] if len(events) else unit
        except InputError as error:
            message = f"{name}: no fixations or saccades were detected. {error}"
            warnings.warn(message, GazelabWarning, stacklevel=3)
    if (recording.rate_hz or np.inf) < TIMES_SACCADES_FROM_HZ:
        events = events.with_columns(peak_velocity=pl.lit(None, pl.Float64))
    if unit == "deg":  # SMI's exports hold peaks of 90,000, and one such would decide the mean.
        speed = pl.col("peak_velocity")
        events = events.with_columns(pl.when(speed <= _FASTEST_EYE_DEG_S).then(speed))
    return events, unit
