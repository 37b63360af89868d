"""Every plot of the report under one import. Each takes Matplotlib axes first."""

from gazelab.events.measures.stimuli import screen_bounds
from gazelab.report.plots.aoi import plot_dwell, plot_looks_over_time, plot_transitions
from gazelab.report.plots.events import (
    plot_fixation_durations,
    plot_main_sequence,
    plot_pupil_response,
    plot_saccade_amplitudes,
    plot_saccade_directions,
    plot_trace,
)
from gazelab.report.plots.quality import (
    plot_drift_checks,
    plot_loss,
    plot_precision,
    plot_validation,
)
from gazelab.report.plots.scene import (
    load_stimulus,
    plot_aois,
    plot_heat_map,
    plot_scanpath,
    plot_scene,
)

__all__ = [
    "load_stimulus",
    "plot_aois",
    "plot_drift_checks",
    "plot_dwell",
    "plot_fixation_durations",
    "plot_heat_map",
    "plot_looks_over_time",
    "plot_loss",
    "plot_main_sequence",
    "plot_precision",
    "plot_pupil_response",
    "plot_saccade_amplitudes",
    "plot_saccade_directions",
    "plot_scanpath",
    "plot_scene",
    "plot_trace",
    "plot_transitions",
    "plot_validation",
    "screen_bounds",
]
