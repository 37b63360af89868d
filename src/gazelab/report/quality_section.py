"""The report's first section: how good the data are."""

from collections.abc import Callable, Iterator

import polars as pl

from gazelab.events.drift import tracker_drift_checks
from gazelab.events.quality import PRECISION_WINDOW_MS
from gazelab.report import quality_plots
from gazelab.report.analysis import Analysis, recorded_s
from gazelab.report.cells import (
    AS_IS,
    NUMBER,
    PERCENT,
    SECONDS,
    count,
    figure,
    percent,
    shown,
    span,
)
from gazelab.report.findings import findings
from gazelab.report.page import Block, Findings, Folded, Headline, Headlines, Picture, Section, Text
from gazelab.report.style import new_figure


def quality_section(analysis: Analysis, *, plots: bool = True) -> Section:
    blocks: list[Block] = [Text(_source(analysis)), Headlines(list(_headlines(analysis)))]
    if lines := findings(analysis):
        blocks.append(Findings(lines))
    if "quality" in analysis.tables:
        blocks += _signal(analysis, plots)
    return Section("Data quality", [*blocks, *_calibration(analysis, plots)])


def quality_columns(unit: str) -> dict[str, tuple[str, str]]:
    return {
        "loss": ("Loss", PERCENT),
        "rms_s2s": (f"RMS ({unit})", NUMBER),
        "sd": (f"SD ({unit})", NUMBER),
        "accuracy": ("Accuracy (deg)", NUMBER),
    }


def _source(analysis: Analysis) -> str:
    recording = analysis.recording
    facts, screen = recording.metadata, recording.screen
    parts = [str(facts[name]) for name in ("manufacturer", "model") if facts.get(name)]
    if facts.get("format"):
        parts.append(f"format {facts['format']}")
    if eyes := recording.eyes:
        parts.append("both eyes" if len(eyes) == 2 else f"{eyes[0]} eye")
    if screen is not None:
        frame = "scene camera" if facts.get("head_mounted") else "screen"
        text = f"{frame} {screen.width_px} \u00d7 {screen.height_px} px"
        if screen.width_cm:
            text += f", {screen.width_cm:.3g} \u00d7 {screen.height_cm:.3g} cm"
        parts.append(text + (f" at {screen.distance_cm:.3g} cm" if screen.distance_cm else ""))
    if recording.px_per_degree:
        parts.append(f"{recording.px_per_degree[0]:.3g} px per degree")
    return " \u00b7 ".join(parts)


def _headlines(analysis: Analysis) -> Iterator[Headline]:
    recording, events = analysis.recording, analysis.events
    if recording.duration_s:
        seconds, trials = recorded_s(recording), len(analysis.trials)
        notes = [count(trials, "trial")] if trials > 1 else []
        notes += (
            [f"over {span(recording.duration_s)}"] if recording.duration_s > 1.02 * seconds else []
        )
        yield Headline(span(seconds), "recorded", " ".join(notes))
    if "quality" not in analysis.tables:
        if len(recording.samples):
            yield Headline(f"{len(recording.samples):,}", "samples")
            yield Headline(
                percent(recording.samples["x"].null_count() / len(recording.samples)),
                "without gaze",
            )
        for kind in ("fixation", "saccade", "blink"):
            if number := len(events.filter(kind=kind)):
                yield Headline(f"{number:,}", f"{kind}s", "by the tracker")
        return
    whole = analysis.tables["quality"].row(0, named=True)
    unit = "\u00b0" if whole["unit"] == "deg" else f" {whole['unit']}"
    yield Headline(f"{figure(whole['rate_hz'])} Hz", "true rate", count(whole["samples"], "sample"))
    blinks = count(len(events.filter(kind="blink")), "blink") if len(events) else ""
    yield Headline(percent(whole["loss"]), "data loss", blinks)
    if whole["rms_s2s"] is not None:
        unit = "" if whole["unit"] == "fraction" else unit
        note = f"SD {figure(whole['sd'])}{unit or ', of the frame'}"
        yield Headline(f"{figure(whole['rms_s2s'])}{unit}", "RMS precision", note)
    if whole["accuracy"] is None:
        yield Headline("\u2013", "accuracy", "no validation in force")
    else:
        yield Headline(f"{whole['accuracy']:.2f}\u00b0", "accuracy", "at validation")


def _signal(analysis: Analysis, is_drawn: bool) -> Iterator[Block]:
    quality, over_time = analysis.tables["quality"], analysis.tables["quality_over_time"]
    if is_drawn and len(over_time) > 2:
        picture = new_figure(2.3)
        left, right = picture.subplots(1, 2)
        quality_plots.plot_loss(left, over_time)
        quality_plots.plot_precision(right, over_time)
        paused = " Grey marks pauses in the recording." if over_time["loss"].has_nulls() else ""
        yield Picture.of(picture, f"Quality through the recording. Lower is better.{paused}")
    columns = {
        "eye": ("Eye", AS_IS),
        **quality_columns(quality["unit"][0]),
        "dropped": ("Rows missing", PERCENT),
        "off_screen": ("Off screen", PERCENT),
        "step_sd_ms": ("Interval SD (ms)", NUMBER),
    }
    caption = (
        "Loss includes blinks and missing rows. RMS (sample to sample) and SD are medians over "
        f"{PRECISION_WINDOW_MS} ms windows without saccades."
    )
    if len(eyes := analysis.recording.eyes) < 2:
        quality = quality.with_columns(eye=pl.lit(eyes[0] if eyes else None))
    yield shown(quality.with_columns(pl.col("step_sd_ms").round(3)), columns, caption)


def _calibration(analysis: Analysis, is_drawn: bool) -> Iterator[Block]:
    validations, checks = analysis.recording.validations, tracker_drift_checks(analysis.recording)
    plots: list[tuple[Callable[..., None], pl.DataFrame]] = [
        (quality_plots.plot_validation, validations)
    ] * bool(validations["errors"].list.len().sum())
    plots += [(quality_plots.plot_drift_checks, checks)] * bool(len(checks))
    if is_drawn and plots:
        picture = new_figure(3.1)
        for place, (plot, table) in enumerate(plots, 1):
            plot(picture.add_subplot(1, len(plots), place), table)
        yield Picture.of(picture, "The tracker's own checks of its calibration.")
    if len(validations):
        columns = {
            "time": ("Time", SECONDS),
            "eye": ("Eye", AS_IS),
            "grade": ("Grade", AS_IS),
            "mean_error": ("Mean error (deg)", AS_IS),
            "max_error": ("Largest error (deg)", AS_IS),
        }
        listed = shown(validations, columns, "A negative time is before the first sample.")
        yield Folded(f"Validations ({len(validations)})", [listed])
