"""Every measure under one import: `from gazelab.events import measures`."""

from gazelab.events.measures.aoi import place_aois
from gazelab.events.measures.drift import (
    correct_drift,
    estimate_drift,
    snap_to_lines,
    tracker_drift_checks,
)
from gazelab.events.measures.looks import (
    Looks,
    aoi_measures,
    aoi_transitions,
    aoi_visits,
    find_looks,
    looks_over_time,
    pool_looks_over_time,
    summarise_aois,
)
from gazelab.events.measures.pupil import clean_pupil, pupil_summary
from gazelab.events.measures.quality import data_quality, quality_over_time, target_errors
from gazelab.events.measures.reading import reading_measures
from gazelab.events.measures.stimuli.presentations import find_presentations
from gazelab.events.measures.summary import (
    fit_main_sequence,
    gaze_density,
    summarise_events,
    summarise_trials,
    vendor_events_of_one_eye,
)
from gazelab.events.measures.time_course import average_epochs, cut_epochs, subtract_baseline
from gazelab.events.measures.trials import common_messages, find_trials, split_by_trial
from gazelab.formats.annotations.aois import read_aois

__all__ = [
    "Looks",
    "aoi_measures",
    "aoi_transitions",
    "aoi_visits",
    "average_epochs",
    "clean_pupil",
    "common_messages",
    "correct_drift",
    "cut_epochs",
    "data_quality",
    "estimate_drift",
    "find_looks",
    "find_presentations",
    "find_trials",
    "fit_main_sequence",
    "gaze_density",
    "looks_over_time",
    "place_aois",
    "pool_looks_over_time",
    "pupil_summary",
    "quality_over_time",
    "read_aois",
    "reading_measures",
    "snap_to_lines",
    "split_by_trial",
    "subtract_baseline",
    "summarise_aois",
    "summarise_events",
    "summarise_trials",
    "target_errors",
    "tracker_drift_checks",
    "vendor_events_of_one_eye",
]
