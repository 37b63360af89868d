"""What a reader should know before trusting a recording's numbers, in sentences."""

from collections.abc import Iterator, Mapping

import polars as pl

from gazelab.core.tables import FAILED, NOT_VALIDATED
from gazelab.core.units import Unit
from gazelab.events.quality import COMBINED
from gazelab.events.stimuli import is_video
from gazelab.events.summary import FASTEST_EYE_DEG_S, too_fast_share
from gazelab.report.analysis import Analysis
from gazelab.report.cells import count, figure, listing, percent

# Levels at which to look closer. They exclude nothing.
LOSS = 0.2
TRIAL_LOSS = 0.3
OFF_SCREEN = 0.1
ACCURACY_DEG = 1.0
RMS_DEG = 0.5
SLOW_HZ = 100
UNEVEN = 0.25
TOO_FAST = 0.05


def findings(analysis: Analysis, *, notes: bool = True) -> list[str]:
    """`notes` puts first what the reader noticed in the file, and has already warned of."""
    lines = [*map(str, analysis.recording.metadata.get("notes", []))] if notes else []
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
        f"{'All' if len(names) == len(by_recording) else listing(names)}: {line}"
        for line, names in whose.items()
    ]


def _of_calibration(analysis: Analysis) -> Iterator[str]:
    checks = analysis.recording.validations
    last = checks.unique("eye", keep="last")
    for grade, what in ((FAILED, "failed"), (NOT_VALIDATED, "was not validated")):
        if grade in checks["grade"]:
            which = "The last calibration" if grade in last["grade"] else "A calibration"
            eyes = " and ".join(sorted(set(checks.filter(grade=grade)["eye"])))
            yield f"{which} {what} ({eyes} eye), so the accuracy of the gaze after it is unknown."


def _of_samples(analysis: Analysis) -> Iterator[str]:
    recording, quality = analysis.recording, analysis.tables["quality"]
    whole = quality.row(0, named=True)
    if whole["loss"] > LOSS:
        unwritten = whole["dropped"] > 0.01
        part = f" ({percent(whole['dropped'])} have no row in the file)" if unwritten else ""
        yield f"{percent(whole['loss'])} of the samples have no gaze{part}."
    eyes = quality.filter(pl.col("eye") != COMBINED).sort("loss").select("eye", "loss").rows()
    if eyes and eyes[1][1] - eyes[0][1] > LOSS:
        (better, less), (worse, more) = eyes
        yield f"The {worse} eye lost {percent(more)} of its samples, the {better} {percent(less)}."
    trials = analysis.tables["trials"]
    if len(trials) > 1 and len(bad := trials.filter(pl.col("loss") > TRIAL_LOSS)["trial"]):
        yield (
            f"{len(bad):,} of {len(trials):,} trials lost more than {TRIAL_LOSS:.0%} of gaze: "
            f"{listing(bad.to_list())}."
        )
    if (whole["accuracy"] or 0) > ACCURACY_DEG:
        yield (
            f"The validation error was {figure(whole['accuracy'])}\u00b0. Areas of interest need "
            "margins at least that wide."
        )
    if (whole["off_screen"] or 0) > OFF_SCREEN:
        frame = "scene camera's frame" if recording.metadata.get("head_mounted") else "screen"
        yield (
            f"{percent(whole['off_screen'])} of the gaze lies outside the {frame}. "
            "Check its size and the calibration."
        )
    if whole["unit"] == Unit.DEG and (whole["rms_s2s"] or 0) > RMS_DEG:
        yield f"The gaze is noisy (RMS {figure(whole['rms_s2s'])}\u00b0) and hides small saccades."
    if whole["rms_s2s"] == 0:
        yield "Gaze mostly repeats its last value, as a mouse's or a heavily filtered signal does."
    if whole["rate_hz"] and whole["step_sd_ms"] * whole["rate_hz"] / 1000 > UNEVEN:
        yield f"The time between samples is uneven (SD {figure(whole['step_sd_ms'])} ms)."
    if analysis.undetected:
        instead = ", so those below are the tracker's own" if len(analysis.events) else ""
        yield f"No events were detected{instead}. {analysis.undetected}"
    elif whole["rate_hz"] and whole["rate_hz"] < SLOW_HZ:
        yield (
            f"At {figure(whole['rate_hz'])} Hz a saccade spans few samples or none: its duration "
            "is coarse and its peak velocity is too low."
        )
    if not recording.has_degrees:
        ways = (
            "--px-per-degree"
            if recording.unit == Unit.PX or recording.screen
            else "--screen with --px-per-degree"
        )
        sizes = ("" if recording.screen else "--screen, ") + "--screen-cm and --distance-cm"
        if recording.unit == Unit.CM:
            ways = sizes
        elif not recording.metadata.get("head_mounted"):
            ways += f", or {sizes}"
        yield f"The geometry is unknown, so sizes are not in degrees. To get degrees, give {ways}."


def _of_design(analysis: Analysis) -> Iterator[str]:
    trials, looks = analysis.trials, analysis.looks
    for found, outcome in (
        (analysis.showings.unclear, "names several stimuli ({}), so it has none"),
        (analysis.showings.passed_over, "also showed {}, which no measure of its stimulus covers"),
    ):
        for trial, names in list(found.items())[:1]:
            more = f", and likewise {len(found) - 1:,} more" * (len(found) > 1)
            yield (
                f"Trial {trial} {outcome.format(listing(names))}{more}. To make each a trial, give "
                "the message that shows it, as in --trials 'show (?P<stimulus>\\S+)'."
            )
    if analysis.images is not None:
        rows = trials.select("trial", "stimulus").iter_rows()
        unshown = dict.fromkeys(
            stimulus or f"trial {trial}"
            for trial, stimulus in rows
            if not analysis.image_of(stimulus)
        )
        if videos := [name for name in unshown if is_video(name)]:
            yield f"Videos are not drawn behind their gaze: {listing(videos)}."
        if lacking := [name for name in unshown if not is_video(name)]:
            yield (
                f"No image was found for {listing(lacking)}. An image takes "
                "the name of the trial's stimulus, of one of its variables, or of the trial."
            )
    if looks is None:
        return
    if bare := trials.join(looks.areas, on="trial", how="anti", maintain_order="left")[
        "trial"
    ].to_list():
        yield (
            f"No area of interest applies to {count(len(bare), 'trial')}: {listing(bare)}. "
            "The areas' stimulus and trial columns must match the table of trials."
        )
    if len(looks.table) and looks.table["aoi"].is_null().all():
        yield (
            "No look fell in any area of interest. Check that the areas are in "
            f"{analysis.recording.unit}, from the screen's top left corner."
        )
