"""The sections of one recording's report, in order, and its methods paragraph."""

from collections.abc import Iterator
from typing import Any

import polars as pl

from gazelab.core.provenance import provenance
from gazelab.core.recording import Recording
from gazelab.events.detect import TIMES_SACCADES_FROM_HZ
from gazelab.events.measures.analysis import (
    BASELINE_MS,
    Analysis,
    pupil_response,
    recorded_s,
    sees_blinks,
)
from gazelab.events.measures.drift import describe_drift
from gazelab.events.measures.looks import MAX_GAP_MS
from gazelab.events.measures.pupil import pupil_summary
from gazelab.events.measures.quality import PRECISION_WINDOW_MS
from gazelab.events.measures.summary import summarise_events
from gazelab.events.measures.trials import SOURCE_TRIAL, common_messages
from gazelab.fatigue.vigilance import has_signs, score_vigilance
from gazelab.report.formatting import (
    AS_IS,
    MILLISECONDS,
    NUMBER,
    PERCENT,
    SECONDS,
    count,
    percent,
    rounded,
    table_block,
)
from gazelab.report.page import Block, Folded, Picture, Section, Text
from gazelab.report.plots import events as event_plots
from gazelab.report.plots.style import KIND_NAMES, panels, title
from gazelab.report.sections.aoi import aoi_section
from gazelab.report.sections.quality import (
    CUT_SHORT,
    expected_error,
    is_uncalibrated,
    quality_columns,
    quality_section,
)
from gazelab.report.sections.reading import describe_lines, lines_section
from gazelab.report.sections.scenes import scene_section, screen_section
from gazelab.report.sections.traces import BUDGET_BYTES, zoomable_traces
from gazelab.report.sections.vigilance import vigilance_section

_MOST_VARIABLES, _LONGEST_VARIABLE = 6, 24
_MOST_MESSAGES = 100
_EVENT_PLOTS = (
    event_plots.plot_main_sequence,
    event_plots.plot_saccade_directions,
    event_plots.plot_saccade_amplitudes,
    event_plots.plot_fixation_durations,
)
_TOO_COARSE = "The gaze was too coarse for fixations and saccades, so none were measured."


def notice_of(recording: Recording) -> str | None:
    return None if recording.metadata.get("complete", True) else CUT_SHORT


def sections_of(
    analysis: Analysis,
    *,
    scenes: int | None = None,
    trace_bytes: int = BUDGET_BYTES,
    plots: bool = True,
) -> list[Section]:
    """`plots` take most of the time. Without them, tables, traces and one heat map remain."""
    recording = analysis.recording
    sections = [
        quality_section(analysis, plots=plots),
        vigilance_section(score_vigilance(recording)) if plots and has_signs(recording) else None,
        _traces(analysis, trace_bytes, plots),
        scene_section([analysis], scenes) if plots else screen_section(analysis),
        _events(analysis, plots),
        lines_section(analysis),
        aoi_section([analysis], plots=plots),
        _pupil(analysis, plots),
        _trials(analysis),
        Section("Methods", [Text(methods_text(analysis))]),
    ]
    return [section for section in sections if section is not None]


def _traces(analysis: Analysis, budget: int, still: bool) -> Section | None:
    if analysis.recording.rate_hz is None and analysis.events.is_empty():
        return None
    events = analysis.events
    if analysis.is_coarse:
        events = events.filter(pl.col("kind").is_in(["blink", "lost"]))
    ribbons = {"gazelab": events} if analysis.detection else {}
    ribbons["tracker"] = analysis.vendor_events
    trials = analysis.trials if len(analysis.trials) > 1 else analysis.trials.clear()
    traces = zoomable_traces(analysis.recording, ribbons, trials, budget_bytes=budget, still=still)
    return Section("Traces", [traces])


def _events(analysis: Analysis, plots: bool) -> Section | None:
    events = analysis.events
    if events.is_empty():
        return None
    if analysis.is_coarse:
        return Section("Eye movements", [Text(_TOO_COARSE)])
    unit = events["unit"][0]
    columns = {
        "kind": ("Event", AS_IS),
        "count": ("Count", AS_IS),
        "per_minute": ("Per minute", NUMBER),
        "time_share": ("Share of time", PERCENT),
        "duration": ("Duration", MILLISECONDS),
        "amplitude": (f"Amplitude ({unit})", NUMBER),
        "peak_velocity": (f"Peak velocity ({unit}/s)", NUMBER),
    }
    summary = analysis.tables["event_summary"].with_columns(pl.col("kind").replace(KIND_NAMES))
    rate = analysis.recording.rate_hz or 0
    is_resolved = not analysis.detection or rate >= TIMES_SACCADES_FROM_HZ
    if not is_resolved:
        timed = pl.when(pl.col("kind") != "saccade").then("duration")
        summary = summary.with_columns(timed).drop("peak_velocity")
    blocks: list[Block] = [
        table_block(summary, columns, "Durations, amplitudes and velocities are medians.")
    ]
    if analysis.detection and len(vendor := analysis.vendor_events):
        own = summarise_events(vendor, recorded_s(analysis.recording))
        columns["amplitude"] = (f"Amplitude ({vendor['unit'][0]})", NUMBER)
        columns["peak_velocity"] = ("Peak velocity (deg/s)", NUMBER)
        blocks.append(
            Folded("The tracker's own events", [table_block(own, columns, "One eye at a time.")])
        )
    if not plots or not events["kind"].is_in(["saccade", "fixation"]).any():
        return Section("Eye movements", blocks)
    has_saccades = (events["kind"] == "saccade").any()
    if has_saccades and not is_resolved:
        picture, places = panels(3.0, ["polar", None, None], left_in=0.5)
        caption = "Dotted lines are medians. The rate is too low to show a main sequence."
    elif has_saccades:
        picture, places = panels(5.4, [None, "polar"], [None, None])
        caption = (
            "Real saccades form one rising band in the main sequence; points far from it suggest "
            "noise or lid movement. Dotted lines are medians."
        )
    else:
        picture, places = panels(2.6, [None])
        caption = "There are no saccades. The dotted line is the median."
    for axes, plot in zip(places, _EVENT_PLOTS[-len(places) :], strict=True):
        plot(axes, events)
    return Section("Eye movements", [*blocks, Picture.of(picture, caption)])


def _pupil(analysis: Analysis, plots: bool) -> Section | None:
    if (cleaned := analysis.cleaned) is None:
        return None
    columns = {
        "eye": ("Pupil", AS_IS),
        "median": ("Median", NUMBER),
        "low": ("5th percentile", NUMBER),
        "high": ("95th percentile", NUMBER),
        "interpolated": ("Interpolated", PERCENT),
        "loss": ("Still missing", PERCENT),
    }
    summary = pupil_summary(cleaned)
    unit = cleaned.metadata.get("pupil_unit", "not stated")
    caption = f"After removing blinks and artefacts. Unit: {unit}."
    blocks: list[Block] = [
        table_block(summary if len(summary) != 2 else summary.tail(1), columns, caption)
    ]
    if plots and (average := pupil_response(analysis)) is not None:
        picture, (axes,) = panels(2.4, [None])
        event_plots.plot_pupil_response(axes, average)
        title(axes, "Pupil size through a trial")
        axes.set_xlabel("time from the stimulus's onset (s)")
        caption = (
            f"Mean and standard error over {average['n'].to_numpy().max()} trials from the "
            f"stimulus's onset, against the first {BASELINE_MS} ms. Brightness and gaze direction "
            "change the measured size too."
        )
        blocks.append(Picture.of(picture, caption))
    return Section("Pupil", blocks)


def _trials(analysis: Analysis) -> Section | None:
    blocks = list(_trial_blocks(analysis))
    return Section("Trials and messages", blocks) if blocks else None


def _trial_blocks(analysis: Analysis) -> Iterator[Block]:
    table = analysis.tables["trials"]
    if len(table) > 1 or analysis.patterns[0] or len(analysis.recording.trials):
        columns = {
            "trial": ("Trial", AS_IS),
            "stimulus": ("Stimulus", AS_IS),
            "onset": ("Onset", SECONDS),
            "duration": ("Length", SECONDS),
            "fixations": ("Fixations", AS_IS),
            "blinks": ("Blinks", AS_IS),
            **quality_columns(table["unit"][0] if "unit" in table.columns else ""),
        }
        del columns["sd"], columns["accuracy"]
        table = table if sees_blinks(analysis.recording) else table.drop("blinks")
        measured: tuple[str, ...] = ("offset", "saccades", "sd", "accuracy", "unit", SOURCE_TRIAL)
        measured += ("stimulus_onset", "stimulus_offset")
        variables = table.drop(*measured, *columns, strict=False)
        varying = [
            column.name
            for column in variables
            if (column.n_unique() > 1 or len(table) == 1)
            and not (column.cast(pl.String).str.len_chars() > _LONGEST_VARIABLE).any()
        ]
        columns |= {name: (name, AS_IS) for name in varying[:_MOST_VARIABLES]}
        yield table_block(table, columns, f"{count(len(table), 'trial')}.")
    if len(messages := common_messages(analysis.recording)):
        columns = {
            "example": ("Message", AS_IS),
            "count": ("Count", AS_IS),
            "first": ("First", SECONDS),
        }
        caption = (
            "Messages that differ only in their numbers count as one kind. `trials` takes a "
            "regular expression for those that start a trial."
        )
        kinds = table_block(messages.head(_MOST_MESSAGES), columns, caption)
        yield Folded(f"Messages ({len(analysis.recording.messages):,})", [kinds])


def methods_text(analysis: Analysis) -> str:
    """What was done, with its parameters, to adapt for a paper."""
    return " ".join([*_recording(analysis), *_measures(analysis)])


def procedure_text(analysis: Analysis) -> str:
    """The part of the methods that does not depend on how good the data were."""
    return " ".join([*_geometry(analysis.recording), *_measures(analysis)])


def methods_record(analysis: Analysis) -> dict[str, Any]:
    start, end = analysis.patterns
    parameters = {
        "source": analysis.recording.metadata.get("source"),
        "trials": start,
        "trial_end": end,
        "precision_window_ms": PRECISION_WINDOW_MS,
        "visit_max_gap_ms": MAX_GAP_MS,
        "detection": analysis.detection and analysis.detection["parameters"],
    }
    models = analysis.detection["models"] if analysis.detection else {}
    return provenance(parameters, models) | {"methods": methods_text(analysis)}


def _recording(analysis: Analysis) -> Iterator[str]:
    recording = analysis.recording
    eyes = recording.eyes
    if "quality" not in analysis.tables:
        yield f"The data were read with gazelab {provenance({}, {})['gazelab']}."
        return
    whole = analysis.tables["quality"].row(0, named=True)
    whose = {0: "Gaze was", 1: f"The {''.join(eyes)} eye was", 2: "Both eyes were"}[len(eyes)]
    yield f"{whose} recorded at {rounded(whole['rate_hz'])} Hz, as measured from the time stamps."
    yield from _geometry(recording)
    yield f"Data loss, blinks included, was {percent(whole['loss'])}."
    if whole["rms_s2s"] is not None:
        unit = {"deg": "\u00b0", "fraction": " of the frame"}.get(
            whole["unit"], f" {whole['unit']}"
        )
        yield (
            f"Precision, as the median over {PRECISION_WINDOW_MS} ms windows without saccades "
            f"(three samples at least), was {rounded(whole['rms_s2s'])}{unit} RMS sample to sample "
            f"and {rounded(whole['sd'])}{unit} SD."
        )
    if whole["accuracy"] is not None:
        yield f"The tracker's validation gave a mean error of {whole['accuracy']:.2f}\u00b0."
    if is_uncalibrated(recording):
        yield "The camera tracker was not calibrated."
    if error := expected_error(recording):
        yield f"The camera tracker's own estimate of its mean error was {error}."


def _geometry(recording: Recording) -> Iterator[str]:
    if surface := recording.metadata.get("surface"):
        yield (
            "Gaze was mapped from the scene video onto each surface with a homography for each "
            f"frame, after removing the {surface['lens']} distortion of the lens. Time in which "
            "the surface was not found was left out."
        )
        return
    screen = recording.screen
    if recording.px_per_degree:
        across, down = recording.px_per_degree
        yield f"One degree was {across:.3g} px across and {down:.3g} px down."
    elif screen and screen.width_cm and screen.distance_cm:
        yield (
            f"The screen ({screen.width_px} \u00d7 {screen.height_px} px, {screen.width_cm:.3g} "
            f"\u00d7 {screen.height_cm:.3g} cm) was {screen.distance_cm:.3g} cm from the eyes."
        )


def _measures(analysis: Analysis) -> Iterator[str]:
    if analysis.is_coarse:
        yield _TOO_COARSE
    elif analysis.detection:
        yield analysis.detection["text"]
    elif len(analysis.events):
        yield "Events are those of the tracker's own software, for one eye at a time."
    start, end = analysis.patterns
    if start:
        yield f"Trials began at messages that matched \u201c{start}\u201d."
    if end:
        yield f"Trials ended at the next message that matched \u201c{end}\u201d."
    if drift := describe_drift(analysis.recording):
        yield drift
    if len(analysis.events):
        blur = "1\u00b0" if analysis.recording.has_degrees else "a fortieth of the width"
        yield f"Heat maps weight looks by duration and use a Gaussian with an SD of {blur}."
    yield from describe_lines(analysis)
    if "aoi_measures" in analysis.tables and analysis.looks and analysis.looks.counts_samples:
        yield "An area's share of looking is its share of the samples that have gaze."
    elif "aoi_measures" in analysis.tables:
        yield (
            "Dwell is the summed duration of fixations and smooth pursuit in an area of interest, "
            "while the stimulus was shown. A visit ended with a look elsewhere, or after "
            f"{MAX_GAP_MS} ms without any look."
        )
    if analysis.cleaned is not None:
        used = analysis.cleaned.metadata["pupil_cleaning"]["parameters"]
        yield (
            "Pupil sizes were removed where they changed faster than both the median speed plus "
            f"{used['outlier_mads']:g} MADs and three median sizes a second, and for "
            f"{used['margin_before_ms']:g} ms before and {used['margin_after_ms']:g} ms after each "
            f"blink. Gaps of up to {used['max_gap_ms']:g} ms were bridged linearly. "
            "Gaze was not interpolated."
        )
