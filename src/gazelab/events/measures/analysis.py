"""From one recording to all its tables: the pipeline behind every report and study."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from statistics import median
from typing import Any, Literal

import numpy as np
import polars as pl

from gazelab.core.arrays import floats
from gazelab.core.errors import InputError
from gazelab.core.intervals import sums_between
from gazelab.core.recording import Recording
from gazelab.core.sums import stable_mean, stable_sum
from gazelab.events import describe_detection, detect_events
from gazelab.events.blinks import loss_shows_closure
from gazelab.events.detector import Detector
from gazelab.events.measures.aoi import stimuli_of
from gazelab.events.measures.area_tables import area_tables
from gazelab.events.measures.looks import Looks, find_looks, is_too_coarse
from gazelab.events.measures.pupil import clean_pupil, has_pupil
from gazelab.events.measures.quality import QualityMeter
from gazelab.events.measures.reading.correction import LineCorrection, correct_lines
from gazelab.events.measures.stimuli import Placement, find_image, list_drawable
from gazelab.events.measures.stimuli.presentations import Presentations, find_presentations
from gazelab.events.measures.summary import (
    sized_saccades,
    summarise_events,
    summarise_trials,
    vendor_events_of_one_eye,
)
from gazelab.events.measures.time_course import (
    average_epochs,
    cut_epochs,
    looks_over_time,
    subtract_baseline,
)
from gazelab.events.measures.trials import find_trials, join_trial_table, split_by_trial
from gazelab.events.sampling import Sampling

VENDOR = "vendor"
"""The `method` that takes the tracker's own events."""
BASELINE_MS, _LONGEST_EPOCH_MS, _FEWEST_EPOCHS = 200, 6000, 3
_DURATION = pl.col("offset") - pl.col("onset")
_OF_FIXATIONS = ("fixations", "saccades", "fixation_duration", "fixation_rate", "saccade_amplitude")
_USUAL_BINS, _MOST_BINS = 100, 2000
_BINS_MS = (20, 50, 100, 200, 500, 1000, 2000, 5000, 10_000, 30_000, 60_000)


@dataclass(frozen=True, eq=False)
class Analysis:
    """Everything that is measured from one recording.

    Attributes:
        name: The recording's name.
        recording: The recording.
        presentations: The trials, and when and where each one's stimulus was shown.
        events: gazelab's if `detection` describes them, and else the tracker's own.
        vendor_events: The tracker's own, of one eye.
        tables: Those that the recording allows of `quality, quality_over_time, trials, events,
            events_by_trial, event_summary, aoi_measures, aoi_visits, aoi_transitions, reading,
            reading_by_trial, reading_regions, messages`.
        detection: The result of `describe_detection`.
        undetected: Why detection failed, if it did.
        looks: The result of `find_looks`, if there are areas.
        lines: The result of `correct_lines`, if they are the words of a text.
        cleaned: The result of `clean_pupil`, if there is a pupil size.
        images: The stimuli's files, by name.
        placement: How they were shown.
        patterns: Those that start and end a trial.
        is_coarse: Whether `is_too_coarse` holds, so that no table measures fixations or saccades.
    """

    name: str
    recording: Recording
    presentations: Presentations
    events: pl.DataFrame
    vendor_events: pl.DataFrame
    tables: dict[str, pl.DataFrame]
    detection: dict[str, Any] | None
    undetected: str | None
    looks: Looks | None
    cleaned: Recording | None
    images: dict[str, list[Path]] | None
    placement: Placement | None
    patterns: tuple[str | None, str | None]
    lines: LineCorrection | None = field(default=None, kw_only=True)
    is_coarse: bool = field(default=False, kw_only=True)

    @property
    def trials(self) -> pl.DataFrame:
        return self.presentations.trials

    def image_of(self, stimulus: str | None) -> Path | None:
        return find_image(self.images, stimulus) if self.images and stimulus else None


def analyse(
    recording: Recording,
    name: str = "recording",
    *,
    stimuli: str | Path | None = None,
    aois: pl.DataFrame | None = None,
    aois_move_with_head: bool = False,
    trials: str | None = None,
    trial_end: str | None = None,
    placement: Placement | None = None,
    method: str | Detector | None = None,
    trial_table: pl.DataFrame | None = None,
    roles: Mapping[str, Sequence[str]] | None = None,
    looks: Literal["fixations", "samples"] | None = None,
    detect: Callable[..., pl.DataFrame] = detect_events,
    lines: bool | None = None,
    line_corrections: pl.DataFrame | None = None,
    merge_ms: float | None = None,
    regions: pl.DataFrame | None = None,
) -> Analysis:
    """Run each measure that the recording allows.

    Args:
        recording: The recording.
        name: Its name, which may also name its only stimulus.
        stimuli: The folder of the images and videos that the trials showed.
        aois: Areas of interest, as from `read_aois`. By default the file's own.
        aois_move_with_head: Allow fixed areas on head-mounted gaze.
        trials: A regular expression for the messages that start a trial. By default the file's own.
        trial_end: One for the messages that end a trial.
        placement: How an image of another size than the screen's was shown.
        method: That of `detect_events`, or "vendor" for the tracker's own events.
        trial_table: This participant's rows of `read_trial_table`.
        roles: As for `place_aois`.
        looks: What areas count. By default samples if `is_too_coarse`, and else fixations.
        detect: Stands in for `detect_events`, for a caller that keeps its results.
        lines: Whether to assign fixations to lines where the areas are the words of a text. By
            default yes, unless both the areas and the `method` are the tracker's own. True
            also takes areas for words whose names do not fit their widths.
        line_corrections: As for `correct_lines`.
        merge_ms: As for `correct_lines`.
        regions: As for `region_measures`.

    Returns:
        The tables, and what they were made from.

    Examples:
        >>> from gazelab.simulate.gaze_signal import simulate_gaze
        >>> recording = simulate_gaze(4, seed=0).recording
        >>> analysis = analyse(recording, method="ivt")
        >>> analysis.tables["trials"].select("trial", pl.col("duration").round(1)).rows()
        [('all', 4.0)]
    """
    images = None if stimuli is None else list_drawable(stimuli)
    files = [paths[0].name for paths in (images or {}).values()]
    found = find_trials(recording, trials, trial_end)
    presentations = _presentations(recording, found, files, aois, trial_table, name)
    found, shown = presentations.trials, presentations.while_shown
    timed = recording.rate_hz is not None
    vendor = events = vendor_events_of_one_eye(recording)
    detection = undetected = cleaned = matched = corrected = None
    if method == VENDOR and vendor.is_empty():
        raise InputError("The file holds none of the tracker's own events. Leave out `method`.")
    tables: dict[str, pl.DataFrame] = {}
    if timed and method != VENDOR:
        chosen = () if method is None else (method,)
        try:
            events = detect(recording, *chosen)
            detection = describe_detection(recording, *chosen)
        except InputError as error:
            if method is not None and recording.samples["x"].count():
                raise
            undetected = str(error)
    is_coarse = detection is not None and looks != "fixations" and is_too_coarse(recording, events)
    if timed:
        meter = QualityMeter(recording)
        tables |= {"quality": meter.table(), "quality_over_time": meter.over_time()}

    tables["trials"] = summarise_trials(events, found).with_columns(
        stimulus_onset=shown["onset"], stimulus_offset=shown["offset"]
    )
    if timed:
        quality = meter.table(found, each_eye=False)
        tables["trials"] = tables["trials"].hstack(
            quality.select("loss", "rms_s2s", "sd", "accuracy", "unit")
        )
        del meter  # It holds several values for each sample.
        cleaned = clean_pupil(recording) if has_pupil(recording) else None
    tables["trials"] = tables["trials"].with_columns(
        variable.alias(f"var_{variable.name}") if variable.name in tables["trials"] else variable
        for variable in found.drop("trial", "onset", "offset", "stimulus")
    )
    if is_coarse:
        tables["trials"] = tables["trials"].with_columns(
            pl.lit(None, pl.UInt32).alias(name) for name in ("fixations", "saccades")
        )
    if aois is not None or len(recording.interest_areas):
        match = partial(find_looks, recording, aois_move_with_head=aois_move_with_head, roles=roles)
        counts_samples = is_coarse or looks == "samples"
        matched = match(None if counts_samples else events, aois, presentations)
        wants_lines = (aois is not None or method != VENDOR) if lines is None else lines
        if wants_lines and not counts_samples:
            corrected = correct_lines(
                events,
                matched,
                line_corrections=line_corrections,
                merge_ms=merge_ms,
                are_words=bool(lines),
            )
        if corrected:
            events, matched = corrected.events, match(corrected.on_lines, aois, presentations)
    if len(events):
        tables["events"] = events
        tables["events_by_trial"] = split_by_trial(events, found)
        tables["event_summary"] = summarise_events(events, recorded_s(recording))
    if matched and len(matched.areas):
        tables |= area_tables(matched, events, corrected, regions)
    if len(recording.messages):
        tables["messages"] = recording.messages
    return Analysis(
        name, recording, presentations, events, vendor, tables, detection, undetected, matched,
        cleaned, images, placement, (trials, trial_end), lines=corrected, is_coarse=is_coarse,
    )  # fmt: skip


def _presentations(
    recording: Recording,
    trials: pl.DataFrame,
    files: list[str],
    aois: pl.DataFrame | None,
    table: pl.DataFrame | None,
    name: str,
) -> Presentations:
    """A table may be joined by the stimulus, or may be what names it."""
    others = [*stimuli_of(aois), *stimuli_of(table)]
    if table is None:
        return find_presentations(recording, trials, files, others, name)
    if "stimulus" in table.columns and "trial" not in table.columns:
        trials = find_presentations(recording, trials, files, others, name).trials
    return find_presentations(recording, join_trial_table(trials, table), files, others, name)


def trial_measures(analysis: Analysis) -> pl.DataFrame:
    """Means over the events that begin in each trial, and rates over its time that is not lost.

    Args:
        analysis: A result of `analyse`.

    Returns:
        A row per trial: `trial, stimulus, onset, offset, duration`, its quality, the counts of
        `fixations, saccades, blinks`, the seconds `observed`, `fixation_duration` (s),
        `fixation_rate` (1/s), `blink_rate` (1/min), `saccade_amplitude` in `unit`, and `pupil` in
        `pupil_unit`. What the source cannot show is left out.
    """
    events = events_in_trials(analysis.events, analysis.trials)
    variables = analysis.trials.drop("trial", "onset", "offset", "stimulus")
    measured = analysis.tables["trials"]
    table = measured[:, : measured.width - variables.width]
    if len(events) and has_gaze(analysis.recording):
        table = table.join(_movements(analysis, events), "trial", "left", maintain_order="left")
        table = table.with_columns(unit=pl.lit(events["unit"][0]))
        if not analysis.detection:
            table = table.drop(_unreported(events))
        elif not sees_blinks(analysis.recording):
            table = table.drop("blinks", "blink_rate")
        table = table.drop(_OF_FIXATIONS if analysis.is_coarse else ())
    else:
        gone = ("fixations", "saccades", "blinks", "loss")
        table = table.drop(gone[:3] if has_gaze(analysis.recording) else gone, strict=False)
    if (reading := analysis.tables.get("reading_by_trial")) is not None:
        table = table.join(reading, "trial", "left", maintain_order="left")
    if analysis.cleaned is not None:
        samples = analysis.cleaned.samples
        time, pupil = samples["time"].to_numpy(), floats(samples["pupil"])
        rows = [time.searchsorted(analysis.trials[edge]) for edge in ("onset", "offset")]
        seen = ~np.isnan(pupil)
        counts = pl.Series(sums_between(seen, *rows)).replace(0, None)
        means = analysis.trials.select(
            "trial", pupil=pl.Series(sums_between(np.where(seen, pupil, 0), *rows)) / counts
        )
        table = table.join(means, "trial", "left", maintain_order="left").with_columns(
            pupil_unit=pl.lit(analysis.cleaned.metadata.get("pupil_unit"), pl.String)
        )
    return table


def pupil_response(analysis: Analysis) -> pl.DataFrame | None:
    """`average_epochs` of the pupil's change in percent, if enough trials are long enough.

    Recording often starts with the trial, so the baseline is its first `BASELINE_MS`. The `mean` is
    null where fewer than half of the trials have data.
    """
    cleaned, trials = analysis.cleaned, analysis.presentations.while_shown
    if cleaned is None or len(trials) < _FEWEST_EPOCHS:
        return None
    length_ms = min(_LONGEST_EPOCH_MS, 1000 * trials.select(_DURATION.median()).item())
    if not length_ms > 3 * BASELINE_MS:
        return None
    rate = min(50, cleaned.rate_hz or 50)
    epochs = cut_epochs(cleaned, trials, 0, length_ms, columns=["pupil"], rate_hz=rate)
    average = average_epochs(subtract_baseline(epochs, 0, BASELINE_MS, method="percent"))
    if (most := average["n"].to_numpy().max()) < _FEWEST_EPOCHS:
        return None
    return average.with_columns(pl.when(pl.col("n") >= max(_FEWEST_EPOCHS, most / 2)).then("mean"))


def stack_tables(analyses: Sequence[Analysis], name: str) -> pl.DataFrame | None:
    """One of the tables for all recordings that have it, with a `recording` column in front."""
    tables = {analysis.name: analysis.tables.get(name) for analysis in analyses}
    if name == "looks_over_time":
        tables = _looks_over_time(analyses)
    parts = [
        table.rename({"recording": "var_recording"}, strict=False).select(
            pl.lit(recording).alias("recording"), pl.all()
        )
        for recording, table in tables.items()
        if table is not None
    ]
    return pl.concat(parts, how="diagonal_relaxed") if parts else None


def _looks_over_time(analyses: Sequence[Analysis]) -> dict[str, pl.DataFrame | None]:
    """Made only now, since all recordings must share their bins."""
    looks = {a.name: a.looks for a in analyses if a.looks is not None and len(a.looks.areas)}
    lengths = [s for own in looks.values() for s in own.trials["offset"] - own.trials["onset"]] or [
        0
    ]
    least_ms = 1000 * max(median(lengths) / _USUAL_BINS, max(lengths) / _MOST_BINS)
    bin_ms = next((ms for ms in _BINS_MS if ms >= least_ms), least_ms)
    return {name: looks_over_time(own, bin_ms=bin_ms) for name, own in looks.items()}


def recorded_s(recording: Recording) -> float:
    """The recording's length without its pauses."""
    if recording.rate_hz is None:
        return recording.duration_s or float("nan")
    return Sampling.of(recording).recorded_s


def sees_blinks(recording: Recording) -> bool:
    """Some sources, such as WebGazer, report gaze right through blinks and never mark one."""
    return loss_shows_closure(recording) or "state" in recording.samples.columns


def has_gaze(recording: Recording) -> bool:
    """A table of lid opening has none to lose."""
    samples = recording.samples
    return bool(samples["x"].count()) or "openness" not in samples.columns


def events_in_trials(events: pl.DataFrame, trials: pl.DataFrame) -> pl.DataFrame:
    """Each event once and whole, with the trial in which it begins."""
    spans = trials.select("trial", start="onset", end="offset").drop_nulls().sort("start")
    found = events.drop("trial", strict=False).sort("onset", maintain_order=True)
    found = found.join_asof(spans, left_on="onset", right_on="start")
    trial = pl.when(pl.col("onset") < pl.col("end")).then("trial")
    return found.select(trial, pl.exclude("trial", "start", "end"))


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
