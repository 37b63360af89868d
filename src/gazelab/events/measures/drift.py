"""Drift: measured on known targets and taken out of the gaze."""

import re
import warnings
from dataclasses import replace
from itertools import pairwise

import numpy as np
import polars as pl

from gazelab.core.errors import GazelabWarning, GeometryError, InputError
from gazelab.core.provenance import provenance
from gazelab.core.recording import Recording
from gazelab.core.recording.tables import CROSS_MESSAGE
from gazelab.core.units import Unit, convert
from gazelab.events.measures.quality import target_errors
from gazelab.events.measures.stimuli import Place, loads_of, places_in
from gazelab.events.measures.trials import stimulus_key

MAX_DRIFT_DEG = 3.0
SALIENCY_DRIFT = ("saliency_drift_x", "saliency_drift_y")
"""The samples' columns that hold what a saliency model took out."""
_LARGEST_DRIFT_DEG = 12.0
_CROSS = r"\+|(fix(ation)?[-_ ]?(cross|dot|point)?|cross)[-_ ]?\d*"


def estimate_drift(
    recording: Recording,
    targets: pl.DataFrame,
    *,
    max_drift: float | None = None,
    settle_ms: float = 300,
) -> pl.DataFrame:
    """`target_errors`, with gaze minus target as `dx`, `dy`, and whether the check is `used`.

    A check further off than `max_drift` (3 degrees unless given), or with gaze that wandered by
    half of that, is not used: the person was looking elsewhere. Without geometry, give `max_drift`
    in the recording's unit.

    Args:
        recording: The recording.
        targets: `onset, offset` (s) and `x, y` in the recording's unit.
        max_drift: The largest error that is taken for drift.
        settle_ms: The time left out at each target's start.
    """
    if max_drift is None and not recording.has_degrees:
        raise GeometryError(
            "Telling drift from a look elsewhere needs degrees. Give the recording its geometry, "
            f"or give `max_drift` in {recording.unit}."
        )
    limit = MAX_DRIFT_DEG if max_drift is None else max_drift
    return target_errors(recording, targets, settle_ms=settle_ms).with_columns(
        dx=pl.col("gaze_x") - pl.col("x"),
        dy=pl.col("gaze_y") - pl.col("y"),
        used=((pl.col("error") <= limit) & (pl.col("spread") <= limit / 2)).fill_null(False),
    )


def correct_drift(recording: Recording, drift: pl.DataFrame, *, gradual: bool = False) -> Recording:
    """Subtract the drift from `estimate_drift` from the samples and the vendor's events.

    Each check holds from its onset until the next, and gaze before the first is left as it is. With
    `gradual`, the correction runs in a line from each check to the next. Both eyes move alike.

    Args:
        recording: The recording.
        drift: A result of `estimate_drift`.
        gradual: Interpolate between the checks.

    Returns:
        A new recording, with the checks in its metadata as `drift_correction`.
    """
    used = drift.filter("used").sort("onset")
    if used.is_empty():
        raise InputError(
            "No drift check is usable: gaze was lost or far from every target. "
            "Check the targets' times and positions, or raise `max_drift`."
        )

    def shift(time: pl.Series, axis: str) -> pl.Series:
        amounts = used[f"d{axis}"].to_numpy()
        if gradual:
            middles = (used["onset"] + used["offset"]).to_numpy() / 2
            return pl.Series(np.interp(time.to_numpy(), middles, amounts))
        latest = np.searchsorted(used["onset"].to_numpy(), time.to_numpy(), side="right")
        return pl.Series(np.r_[0, amounts][latest])

    def corrected(table: pl.DataFrame, clock: str, prefixes: tuple[str, ...]) -> pl.DataFrame:
        for axis in "xy":
            names = [prefix + axis for prefix in prefixes if prefix + axis in table.columns]
            table = table.with_columns(pl.col(names) - shift(table[clock], axis))
        return table

    checks = used.select("onset", "offset", "dx", "dy").to_dict(as_series=False)
    record = provenance({"gradual": gradual, "checks": checks}, {})
    return replace(
        recording,
        samples=corrected(recording.samples, "time", ("", "left_", "right_")),
        vendor_events=corrected(recording.vendor_events, "onset", ("", "start_", "end_")),
        metadata={**recording.metadata, "drift_correction": record},
    )


def correct_on_checks(
    recording: Recording, checks: pl.DataFrame | None = None, *, max_drift: float | None = None
) -> Recording:
    """Measure drift on looks whose place is known, and take it out.

    Args:
        recording: Any tracker's recording.
        checks: `onset, offset, x, y`, as from `read_checks`. By default its `fixation_crosses`.
        max_drift: A check further off is a look elsewhere. In degrees, or without geometry in the
            recording's unit. By default three times the median error, and from 3 to 12 degrees.

    Returns:
        The recording, row for row. `metadata["drift_correction"]` lists the checks that were used.
    """
    checks = fixation_crosses(recording) if checks is None else checks
    if checks.is_empty() and (learnt := recording.metadata.get("crosses_learnt")):
        said = f"The tracker took out its own drift at {learnt} crosses. No more is taken out."
        warnings.warn(said, GazelabWarning, stacklevel=2)
        return recording
    if checks.is_empty():
        raise InputError(
            "The recording does not say where a fixation cross was. List the known targets in "
            "`checks`, or correct it by its `stimuli`."
        )
    checks = checks.select("onset", "offset", "x", "y")
    if max_drift is None:
        errors = target_errors(recording, checks).select(pl.col("error", "spread").median())
        error, spread = (value or 0 for value in errors.row(0))
        max_drift = max(3 * error, 6 * spread)
        if recording.has_degrees:
            max_drift = min(max(max_drift, MAX_DRIFT_DEG), _LARGEST_DRIFT_DEG)
    return correct_drift(recording, estimate_drift(recording, checks, max_drift=max_drift))


def describe_drift(recording: Recording) -> str | None:
    """A sentence on how the recording's drift was corrected, if it was."""
    if not (record := recording.metadata.get("drift_correction")):
        return None
    shifts = record["parameters"]["checks"]
    count, size = len(shifts["onset"]), np.hypot(shifts["dx"], shifts["dy"]).mean()
    how = f"from {count} checks on known targets"
    if record["parameters"].get("method") == "saliency":
        how = f"by the shifts that a saliency model found likeliest on {count} images"
        if not size:
            return f"A saliency model found no drift of a degree or more on {count} images."
    return f"Drift was corrected {how}, by {size:.3g} {recording.unit} on average."


def fixation_crosses(recording: Recording) -> pl.DataFrame:
    """The crosses whose time and place the recording states: `onset, offset, x, y`.

    A cross is an image or a trial's stimulus with a name such as `cross.png`, `fixation` or `+`.
    Its place is that of its IMGLOAD, of its trial's media, or of its trial's only area. Web
    experiments' crosses are no trials, and stand in the messages.
    """
    loads, trials = loads_of(recording), recording.trials
    shown = [(a.file, a.time, b.time, a.place) for a, b in pairwise(loads)]
    for trial, place in zip(trials.iter_rows(named=True), places_in(trials), strict=True):
        areas = recording.interest_areas.filter(trial=trial["trial"])
        if place is None and len(areas) == 1:
            x, y = areas.select(pl.col("x", "y").list.mean()).row(0)
            place = Place(x, y, is_centre=True)
        shown.append((trial["stimulus"] or "", trial["onset"], trial["offset"], place))
    rows = [
        (onset, offset, *place.corners(np.zeros(2)).mean(axis=0).tolist())
        for name, onset, offset, place in shown
        if place
        and (place.is_centre or place.size)
        and re.fullmatch(_CROSS, stimulus_key(re.sub("<[^>]*>", "", name).strip()))
    ]
    form = re.sub(r"\{.*?\}", lambda _: r"(-?\d+(?:\.\d+)?)", CROSS_MESSAGE)
    told = recording.messages.filter(pl.col("text").str.contains(f"^{form}$"))
    for onset, text in told["time", "text"].iter_rows():
        x, y, lasted_ms = map(float, re.findall(form, text)[0])
        rows.append((onset, onset + lasted_ms / 1000, x, y))
    schema = dict.fromkeys(("onset", "offset", "x", "y"), pl.Float64)
    crosses = pl.DataFrame(rows, schema, orient="row").unique("onset", maintain_order=True)
    if crosses.is_empty():
        return crosses
    x, y = convert(crosses["x", "y"].to_numpy(), Unit.PX, recording.unit, recording.screen).T
    return crosses.with_columns(x=x, y=y).sort("onset")


def tracker_drift_checks(recording: Recording) -> pl.DataFrame:
    """The drift checks that an EyeLink logged: `time`, `eye` and `error` in degrees.

    Args:
        recording: The recording.
    """
    form = r"^DRIFTCORRECT\s+\w+\s+(?<eye>LEFT|RIGHT)\s.*?OFFSET\s+(?<error>\d+(?:\.\d+)?)\s+deg"
    return (
        recording.messages.select("time", pl.col("text").str.extract_groups(form))
        .unnest("text")
        .drop_nulls()
        .with_columns(pl.col("eye").str.to_lowercase(), pl.col("error").cast(pl.Float64))
    )
