"""One recording's rows in the tidy tables."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import polars as pl

from gazelab.core.sums import stable_mean, stable_sum
from gazelab.events.summary import sized_saccades
from gazelab.events.trials import split_by_trial
from gazelab.report.analysis import Analysis, recorded_s
from gazelab.study.columns import as_variable

_AS_THEY_ARE = ("aoi_measures", "aoi_transitions", "reading")
_DURATION = pl.col("offset") - pl.col("onset")


def measure(analysis: Analysis) -> dict[str, pl.DataFrame]:
    tables = {name: analysis.tables[name] for name in _AS_THEY_ARE if name in analysis.tables}
    events = _in_trials(analysis.events.drop("detector", strict=False), analysis.trials)
    if len(events):
        tables["events"] = events
    return tables | {"trials": _trials(analysis, events)}


def recording_row(analysis: Analysis, calibration: Mapping[str, Any] | None) -> dict[str, Any]:
    """`accuracy` is in degrees: the tracker's validation, or a calibration's expected error."""
    recording = analysis.recording
    row: dict[str, Any] = {
        "format": "camera" if calibration else recording.metadata.get("format"),
        "recorded": float(np.nan_to_num(recorded_s(recording))) or None,
        "trials": len(analysis.trials),
    }
    if "quality" in analysis.tables:
        whole = analysis.tables["quality"].row(0, named=True)
        gaze = ("loss", "off_screen", "rms_s2s", "sd", "unit", "accuracy")
        row |= {name: whole[name] for name in ("rate_hz", *(gaze if _has_gaze(analysis) else ()))}
    elif len(recording.samples):
        row["loss"] = recording.samples["x"].null_count() / len(recording.samples)
    if calibration:
        row |= {"accuracy": calibration["deg"]}
        row |= {f"calibration_error_{unit}": calibration[unit] for unit in ("px", "cm")}
    return row


def sees_blinks(analysis: Analysis) -> bool:
    """WebGazer reports gaze right through them."""
    return analysis.recording.metadata.get("format") != "jspsych"


def _has_gaze(analysis: Analysis) -> bool:
    """A table of lid opening has none to lose."""
    samples = analysis.recording.samples
    return bool(samples["x"].count()) or "openness" not in samples.columns


def _in_trials(events: pl.DataFrame, trials: pl.DataFrame) -> pl.DataFrame:
    """Each event once and whole, with the trial in which it begins."""
    spans = trials.select("trial", start="onset", end="offset").drop_nulls().sort("start")
    found = events.drop("trial", strict=False).sort("onset", maintain_order=True)
    found = found.join_asof(spans, left_on="onset", right_on="start")
    trial = pl.when(pl.col("onset") < pl.col("end")).then("trial")
    return found.select(trial, pl.exclude("trial", "start", "end"))


def _trials(analysis: Analysis, events: pl.DataFrame) -> pl.DataFrame:
    variables = analysis.trials.drop("trial", "onset", "offset", "stimulus")
    measured = analysis.tables["trials"]
    table = measured[:, : measured.width - variables.width]
    if len(events) and _has_gaze(analysis):
        table = table.join(_movements(analysis, events), "trial", "left", maintain_order="left")
        table = table.with_columns(unit=pl.lit(events["unit"][0]))
        if not analysis.detection:
            table = table.drop(_unreported(events))
        elif not sees_blinks(analysis):
            table = table.drop("blinks", "blink_rate")
    else:
        gone = ("fixations", "saccades", "blinks", "loss")
        table = table.drop(gone[:3] if _has_gaze(analysis) else gone, strict=False)
    if analysis.cleaned is not None:
        pupils = split_by_trial(analysis.cleaned.samples.select("time", "pupil"), analysis.trials)
        means = pupils.group_by("trial").agg(stable_mean(pl.col("pupil")))
        table = table.join(means, "trial", "left", maintain_order="left").with_columns(
            pupil_unit=pl.lit(analysis.cleaned.metadata.get("pupil_unit"), pl.String)
        )
    return table.with_columns(
        column.cast(pl.String).alias(as_variable(column.name)) for column in variables
    )


def _unreported(events: pl.DataFrame) -> list[str]:
    """A list of fixations alone does not say that nobody blinked, nor how long the eye was seen."""
    kinds = set(events["kind"])
    gone = [] if "blink" in kinds else ["blinks", "blink_rate"]
    if not kinds >= {"fixation", "saccade"}:
        gone += ["observed", "fixation_rate", "blink_rate"]
        gone += [f"{kind}s" for kind in ("fixation", "saccade") if kind not in kinds]
    return [*dict.fromkeys(gone)]


def _movements(analysis: Analysis, events: pl.DataFrame) -> pl.DataFrame:
    """Means over the events that begin in each trial, and rates over its time that is not lost."""
    kind = pl.col("kind")
    pieces = analysis.tables["events_by_trial"].filter(kind != "lost")
    observed = pieces.group_by("trial").agg(observed=stable_sum(_DURATION))
    looks = events.group_by("trial").agg(
        fixation_duration=stable_mean(_DURATION.filter(kind == "fixation")),
        fixation_rate=(kind == "fixation").sum(),
        blink_rate=60 * (kind == "blink").sum(),
    )
    sizes = (
        sized_saccades(events)
        .group_by("trial")
        .agg(saccade_amplitude=stable_mean(pl.col("amplitude")))
    )
    joined = observed.join(looks, "trial", "left").join(sizes, "trial", "left")
    return joined.with_columns(
        pl.col("fixation_rate", "blink_rate").fill_null(0) / pl.col("observed")
    )
