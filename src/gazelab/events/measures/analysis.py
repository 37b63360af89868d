"""All the tables that the report of one recording draws."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import median
from typing import Any

import polars as pl

from gazelab.core.errors import InputError
from gazelab.core.recording import Recording
from gazelab.events import describe_detection, detect_events
from gazelab.events.detector import Detector
from gazelab.events.measures.aoi import stimuli_of
from gazelab.events.measures.looks import (
    Looks,
    aoi_measures,
    aoi_transitions,
    aoi_visits,
    find_looks,
    looks_over_time,
)
from gazelab.events.measures.pupil import clean_pupil, has_pupil
from gazelab.events.measures.quality import QualityMeter
from gazelab.events.measures.reading import reading_measures
from gazelab.events.measures.stimuli import Placement, find_image, list_stimuli
from gazelab.events.measures.stimuli.presentations import Presentations, find_presentations
from gazelab.events.measures.summary import (
    summarise_events,
    summarise_trials,
    vendor_events_of_one_eye,
)
from gazelab.events.measures.trials import find_trials, split_by_trial
from gazelab.events.sampling import Sampling

_USUAL_BINS, _MOST_BINS = 100, 2000
_BINS_MS = (20, 50, 100, 200, 500, 1000, 2000, 5000, 10_000, 30_000, 60_000)


@dataclass(frozen=True, eq=False)
class Analysis:
    """`events` are gazelab's if `detection` describes them, and else the tracker's own.

    `tables` holds what this recording allows, by name. `undetected` is why detection failed.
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
    detect: Callable[..., pl.DataFrame] = detect_events,
) -> Analysis:
    """Run each measure that the recording allows. `trials` and `trial_end` are message patterns.

    `detect` stands in for `detect_events`, for a caller that keeps its results.
    """
    images = None if stimuli is None else list_stimuli(stimuli)
    files = [paths[0].name for paths in (images or {}).values()]
    found = find_trials(recording, trials, trial_end)
    presentations = find_presentations(recording, found, files, stimuli_of(aois), name)
    found, shown = presentations.trials, presentations.while_shown
    timed = recording.rate_hz is not None
    vendor = events = vendor_events_of_one_eye(recording)
    detection = undetected = cleaned = looks = None
    tables: dict[str, pl.DataFrame] = {}
    if timed:
        chosen = () if method is None else (method,)
        try:
            events = detect(recording, *chosen)
            detection = describe_detection(recording, *chosen)
        except InputError as error:
            if method is not None and recording.samples["x"].count():
                raise
            undetected = str(error)
        meter = QualityMeter(recording)
        tables |= {"quality": meter.table(), "quality_over_time": meter.over_time()}
        cleaned = clean_pupil(recording) if has_pupil(recording) else None

    tables["trials"] = summarise_trials(events, found).with_columns(
        stimulus_onset=shown["onset"], stimulus_offset=shown["offset"]
    )
    if timed:
        quality = meter.table(found, each_eye=False)
        tables["trials"] = tables["trials"].hstack(
            quality.select("loss", "rms_s2s", "sd", "accuracy", "unit")
        )
    tables["trials"] = tables["trials"].with_columns(
        variable.alias(f"var_{variable.name}") if variable.name in tables["trials"] else variable
        for variable in found.drop("trial", "onset", "offset", "stimulus")
    )
    if len(events):
        tables["events"] = events
        tables["events_by_trial"] = split_by_trial(events, found)
        tables["event_summary"] = summarise_events(events, recorded_s(recording))
    if aois is not None or len(recording.interest_areas):
        looks = find_looks(
            recording, events, aois, presentations, aois_move_with_head=aois_move_with_head
        )
        tables |= _aoi_tables(looks) if len(looks.areas) else {}
    if len(recording.messages):
        tables["messages"] = recording.messages
    return Analysis(
        name, recording, presentations, events, vendor, tables, detection, undetected, looks,
        cleaned, images, placement, (trials, trial_end),
    )  # fmt: skip


def stacked(analyses: Sequence[Analysis], name: str) -> pl.DataFrame | None:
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


def _aoi_tables(looks: Looks) -> dict[str, pl.DataFrame]:
    tables = {
        "aoi_measures": aoi_measures(looks),
        "aoi_visits": aoi_visits(looks),
        "aoi_transitions": aoi_transitions(looks),
    }
    if looks.areas["order"].is_not_null().any():
        tables["reading"] = reading_measures(looks)
    return tables
