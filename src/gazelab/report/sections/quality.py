"""The report's first section: how good the data are, and what to know before trusting them."""

from collections.abc import Callable, Iterator, Mapping

import polars as pl

from gazelab.core.errors import listing
from gazelab.core.file_names import is_video
from gazelab.core.recording import Recording
from gazelab.core.recording.tables import FAILED, NOT_VALIDATED
from gazelab.core.units import Unit
from gazelab.events.measures.analysis import Analysis, recorded_s, sees_blinks
from gazelab.events.measures.drift import tracker_drift_checks
from gazelab.events.measures.quality import COMBINED, PRECISION_WINDOW_MS, web_validation
from gazelab.events.measures.summary import FASTEST_EYE_DEG_S, too_fast_share
from gazelab.report.formatting import (
    AS_IS,
    NUMBER,
    PERCENT,
    SECONDS,
    count,
    percent,
    rounded,
    span,
    table_block,
)
from gazelab.report.page import Block, Findings, Folded, Headline, Headlines, Picture, Section, Text
from gazelab.report.plots import quality as quality_plots
from gazelab.report.plots.style import panels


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
    parts = [str(part) for part in (facts.get("manufacturer"), facts.get("model")) if part]
    if facts.get("format"):
        parts.append(f"format {facts['format']}")
    if eyes := recording.eyes:
        parts.append("both eyes" if len(eyes) == 2 else f"{eyes[0]} eye")
    if screen is not None:
        frame = "scene camera" if facts.get("head_mounted") else "screen"
        frame = "surface" if "surface" in facts else frame
        text = f"{frame} {screen.width_px} \u00d7 {screen.height_px} px"
        if screen.width_cm:
            text += f", {screen.width_cm:.3g} \u00d7 {screen.height_cm:.3g} cm"
        parts.append(text + (f" at {screen.distance_cm:.3g} cm" if screen.distance_cm else ""))
    if recording.px_per_degree:
        parts.append(f"{recording.px_per_degree[0]:.3g} px per degree")
    return " \u00b7 ".join(parts)


def is_uncalibrated(recording: Recording) -> bool:
    """Whether this is gaze from gazelab's camera tracker, run without a calibration."""
    parameters = recording.metadata.get("parameters")
    return isinstance(parameters, Mapping) and parameters.get("calibration", True) is None


def expected_error(recording: Recording) -> str | None:
    """The mean of the errors that gazelab's camera tracker gave its frames, with its unit."""
    parameters, samples = recording.metadata.get("parameters"), recording.samples
    tracked = isinstance(parameters, Mapping) and "calibration" in parameters
    if not (tracked and "error" in samples and samples["error"].count()):
        return None
    px, screen = float(samples.select(pl.mean("error")).item()), recording.screen
    if screen is None or screen.width_cm is None:
        return f"{px:.0f}\u00a0px"
    return f"{px * screen.width_cm / screen.width_px:.1f}\u00a0cm"


def _stated_accuracy(recording: Recording) -> Iterator[Headline]:
    if error := expected_error(recording):
        note = "not calibrated" if is_uncalibrated(recording) else "the tracker's estimate"
        yield Headline(error, "expected error", note)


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
            yield from _stated_accuracy(recording)
        for kind in ("fixation", "saccade", "blink"):
            if number := len(events.filter(kind=kind)):
                yield Headline(f"{number:,}", f"{kind}s", "by the tracker")
        return
    whole = analysis.tables["quality"].row(0, named=True)
    unit = "\u00b0" if whole["unit"] == "deg" else f" {whole['unit']}"
    yield Headline(
        f"{rounded(whole['rate_hz'])} Hz", "true rate", count(whole["samples"], "sample")
    )
    blinks = count(len(events.filter(kind="blink")), "blink")
    is_counted = len(events) and sees_blinks(recording)
    yield Headline(percent(whole["loss"]), "data loss", blinks if is_counted else "")
    if whole["rms_s2s"] is not None:
        unit = "" if whole["unit"] == "fraction" else unit
        note = f"SD {rounded(whole['sd'])}{unit or ', of the frame'}"
        yield Headline(f"{rounded(whole['rms_s2s'])}{unit}", "RMS precision", note)
    yield from (stated := list(_stated_accuracy(recording)))
    if whole["accuracy"] is not None:
        yield Headline(f"{whole['accuracy']:.2f}\u00b0", "accuracy", "at validation")
    elif (px := web_validation(recording).get("accuracy_px")) is not None:
        yield Headline(f"{px:.0f}\u00a0px", "accuracy", "at validation")
    elif not stated:
        yield Headline("\u2013", "accuracy", "no validation in force")


def _signal(analysis: Analysis, is_drawn: bool) -> Iterator[Block]:
    quality, over_time = analysis.tables["quality"], analysis.tables["quality_over_time"]
    if is_drawn and len(over_time) > 2:
        picture, (left, right) = panels(2.3, [None] * 2)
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
    yield table_block(quality.with_columns(pl.col("step_sd_ms").round(3)), columns, caption)


def _calibration(analysis: Analysis, is_drawn: bool) -> Iterator[Block]:
    validations, checks = analysis.recording.validations, tracker_drift_checks(analysis.recording)
    plots: list[tuple[Callable[..., None], pl.DataFrame]] = [
        (quality_plots.plot_validation, validations)
    ] * bool(validations["errors"].list.len().sum())
    plots += [(quality_plots.plot_drift_checks, checks)] * bool(len(checks))
    if is_drawn and plots:
        picture, places = panels(3.1, [None] * len(plots))
        for axes, (plot, table) in zip(places, plots, strict=True):
            plot(axes, table)
        yield Picture.of(picture, "The tracker's own checks of its calibration.")
    if len(validations):
        columns = {
            "time": ("Time", SECONDS),
            "eye": ("Eye", AS_IS),
            "grade": ("Grade", AS_IS),
            "mean_error": ("Mean error (deg)", AS_IS),
            "max_error": ("Largest error (deg)", AS_IS),
            "mean_error_px": ("Mean error (px)", NUMBER),
            "in_roi": ("Near the targets", PERCENT),
        }
        validations = validations.with_columns(pl.col("mean_error", "max_error").round(2))
        listed = table_block(validations, columns, "A negative time is before the first sample.")
        yield Folded(f"Validations ({len(validations)})", [listed])


# Levels at which to look closer. They exclude nothing.
LOSS = 0.2
TRIAL_LOSS = 0.3
OFF_SCREEN = 0.1
ACCURACY_DEG = 1.0
RMS_DEG = 0.5
SLOW_HZ = 100
UNEVEN = 0.25
TOO_FAST = 0.05
CUT_SHORT = "This recording was cut short."


def findings(analysis: Analysis, *, notes: bool = True) -> list[str]:
    """`notes` puts first what the reader noticed in the file, and has already warned of."""
    lines = [*map(str, analysis.recording.metadata.get("notes", []))] if notes else []
    lines += [] if analysis.recording.metadata.get("complete", True) else [CUT_SHORT]
    if "quality" in analysis.tables:
        lines += _of_samples(analysis)
    elif len(analysis.recording.samples):
        lines.append("The samples have no clock, as with still images, so there are no events.")
    elif len(analysis.events):
        lines.append(
            "The file holds the tracker's events but no samples, so loss and precision cannot be "
            "measured, and the events below are the tracker's own."
        )
    else:
        lines.append("The file holds no samples and no events.")
    if (share := too_fast_share(analysis.events)) > TOO_FAST:
        lines.append(
            f"{percent(share)} of the saccades exceed {FASTEST_EYE_DEG_S:,}\u00b0/s, which no eye "
            "does. They are artefacts, or the geometry is wrong."
        )
    return [*lines, *_of_calibration(analysis), *_of_design(analysis)]


def shared_findings(by_recording: Mapping[str, list[str]]) -> list[str]:
    """Each finding once, after the recordings that it holds for."""
    whose: dict[str, list[str]] = {}
    for name, lines in by_recording.items():
        for line in lines:
            whose.setdefault(line.removeprefix(f"{name}: "), []).append(name)
    return [
        f"{'All' if len(names) == len(by_recording) else listing(names, 6)}: {line}"
        for line, names in whose.items()
    ]


def _of_calibration(analysis: Analysis) -> Iterator[str]:
    if is_uncalibrated(analysis.recording):
        yield (
            "The gaze was not calibrated. It comes from a model of an average face and is several "
            "degrees off, above all vertically, so only large regions can be told apart."
        )
    if reason := analysis.recording.metadata.get("exclusion"):
        yield f"The recording is marked as excluded: {reason}."
    checks = analysis.recording.validations
    last = checks.unique("eye", keep="last")
    for grade, what in ((FAILED, "failed"), (NOT_VALIDATED, "was not validated")):
        if grade in checks["grade"]:
            which = "The last calibration" if grade in last["grade"] else "A calibration"
            eyes = " and ".join(sorted(set(checks.filter(grade=grade)["eye"])))
            eyes = "" if eyes == "both" else f" ({eyes} eye)"
            yield f"{which} {what}{eyes}, so the accuracy of the gaze after it is unknown."


def _of_samples(analysis: Analysis) -> Iterator[str]:
    recording, quality = analysis.recording, analysis.tables["quality"]
    whole = quality.row(0, named=True)
    if surface := recording.metadata.get("surface"):
        yield (
            f"The surface was found {percent(surface['found'])} of the time, and looked at "
            f"{percent(surface['looked_at'])}. Loss counts only the time in which it was found."
        )
    if (whole["loss"] or 0) > LOSS:
        unwritten = whole["dropped"] > 0.01
        part = f" ({percent(whole['dropped'])} have no row in the file)" if unwritten else ""
        yield f"{percent(whole['loss'])} of the time has no gaze{part}."
    eyes = quality.filter(pl.col("eye") != COMBINED).sort("loss").select("eye", "loss").rows()
    if eyes and eyes[1][1] - eyes[0][1] > LOSS:
        (better, less), (worse, more) = eyes
        yield f"The {worse} eye lost {percent(more)} of its samples, the {better} {percent(less)}."
    trials = analysis.tables["trials"]
    if len(trials) > 1 and len(bad := trials.filter(pl.col("loss") > TRIAL_LOSS)["trial"]):
        yield (
            f"{len(bad):,} of {len(trials):,} trials lost more than {TRIAL_LOSS:.0%} of gaze: "
            f"{listing(bad.to_list(), 6)}."
        )
    if (whole["accuracy"] or 0) > ACCURACY_DEG:
        yield (
            f"The validation error was {rounded(whole['accuracy'])}\u00b0. Areas of interest need "
            "margins at least that wide."
        )
    if (whole["off_screen"] or 0) > OFF_SCREEN and not surface:
        frame = "scene camera's frame" if recording.metadata.get("head_mounted") else "screen"
        yield (
            f"{percent(whole['off_screen'])} of the gaze lies outside the {frame}. "
            "Check its size and the calibration."
        )
    if whole["unit"] == Unit.DEG and (whole["rms_s2s"] or 0) > RMS_DEG:
        yield f"The gaze is noisy (RMS {rounded(whole['rms_s2s'])}\u00b0) and hides small saccades."
    if whole["rms_s2s"] == 0:
        yield "Gaze mostly repeats its last value, as a mouse's or a heavily filtered signal does."
    if whole["rate_hz"] and whole["step_sd_ms"] * whole["rate_hz"] / 1000 > UNEVEN:
        yield f"The time between samples is uneven (SD {rounded(whole['step_sd_ms'])} ms)."
    if analysis.undetected:
        instead = ", so those below are the tracker's own" if len(analysis.events) else ""
        yield f"No events were detected{instead}. {analysis.undetected}"
    elif whole["rate_hz"] and whole["rate_hz"] < SLOW_HZ:
        yield (
            f"At {rounded(whole['rate_hz'])} Hz a saccade spans few samples or none: its duration "
            "is coarse and its peak velocity is too low."
        )
    if surface and not recording.has_degrees:
        yield (
            "The lens or the surface's size is unknown, so sizes are not in degrees. "
            "To get degrees, map it with `lens` or `fov_deg`."
        )
    elif not recording.has_degrees:
        ways = (
            "`px_per_degree`"
            if recording.unit == Unit.PX or recording.screen
            else "`screen_px` with `px_per_degree`"
        )
        sizes = ("" if recording.screen else "`screen_px`, ") + "`screen_cm` and `distance_cm`"
        if recording.unit == Unit.CM:
            ways = sizes
        elif not recording.metadata.get("head_mounted"):
            ways += f", or {sizes}"
        yield f"The geometry is unknown, so sizes are not in degrees. To get degrees, give {ways}."


def _of_design(analysis: Analysis) -> Iterator[str]:
    trials, looks = analysis.trials, analysis.looks
    for found, outcome in (
        (analysis.presentations.unclear, "names several stimuli ({}), so it has none"),
        (
            analysis.presentations.passed_over,
            "also showed {}, which no measure of its stimulus covers",
        ),
    ):
        for trial, names in list(found.items())[:1]:
            more = f", and likewise {len(found) - 1:,} more" * (len(found) > 1)
            yield (
                f"Trial {trial} {outcome.format(listing(names, 6))}{more}. To make each a trial, "
                "give the message that shows it, as in 'show (?P<stimulus>\\S+)' for `trials`."
            )
    if analysis.images is not None and analysis.recording.duration_s is not None:
        rows = trials.select("trial", "stimulus").iter_rows()
        unshown = dict.fromkeys(
            stimulus or f"trial {trial}"
            for trial, stimulus in rows
            if not analysis.image_of(stimulus)
        )
        if videos := [name for name in unshown if is_video(name)]:
            yield f"Videos are not drawn behind their gaze: {listing(videos, 6)}."
        if lacking := [name for name in unshown if name not in videos]:
            yield (
                f"No image was found for {listing(lacking, 6)}. An image takes "
                "the name of the trial's stimulus, of one of its variables, or of the trial."
            )
    if looks is None:
        return
    if bare := trials.join(looks.areas, on="trial", how="anti", maintain_order="left")[
        "trial"
    ].to_list():
        yield (
            f"No area of interest applies to {count(len(bare), 'trial')}: {listing(bare, 6)}. "
            "The areas' stimulus and trial columns must match the table of trials."
        )
    if len(looks.table) and looks.table["aoi"].is_null().all():
        yield (
            "No look fell in any area of interest. Check that the areas are in "
            f"{analysis.recording.unit}, from the screen's top left corner."
        )
