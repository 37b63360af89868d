"""The sections of one recording's report, in order."""

from collections.abc import Iterator

import polars as pl

from gazelab.events.epochs import average_epochs, cut_epochs, subtract_baseline
from gazelab.events.pupil import pupil_summary
from gazelab.events.summary import summarise_events
from gazelab.events.trials import SOURCE_TRIAL, common_messages
from gazelab.report import event_plots
from gazelab.report.analysis import Analysis, recorded_s
from gazelab.report.aoi_section import aoi_section
from gazelab.report.cells import AS_IS, MILLISECONDS, NUMBER, PERCENT, SECONDS, count, shown
from gazelab.report.methods import methods_text
from gazelab.report.page import Block, Folded, Picture, Section, Text
from gazelab.report.quality_section import quality_columns, quality_section
from gazelab.report.scene_section import scene_section, screen_section
from gazelab.report.style import KIND_NAMES, new_figure, title
from gazelab.report.traces import BUDGET_BYTES, zoomable_traces

_MOST_VARIABLES, _LONGEST_VARIABLE = 6, 24
_MOST_MESSAGES = 100
_BASELINE_MS, _LONGEST_EPOCH_MS, _FEWEST_EPOCHS = 200, 6000, 3


def sections_of(
    analysis: Analysis,
    *,
    scenes: int | None = None,
    trace_bytes: int = BUDGET_BYTES,
    plots: bool = True,
) -> list[Section]:
    """`plots` take most of the time. Without them, tables, traces and one heat map remain."""
    sections = [
        quality_section(analysis, plots=plots),
        _traces(analysis, trace_bytes, plots),
        scene_section([analysis], scenes) if plots else screen_section(analysis),
        _events(analysis, plots),
        aoi_section([analysis], plots=plots),
        _pupil(analysis, plots),
        _trials(analysis),
        Section("Methods", [Text(methods_text(analysis))]),
    ]
    return [section for section in sections if section is not None]


def _traces(analysis: Analysis, budget: int, still: bool) -> Section | None:
    if analysis.recording.rate_hz is None and analysis.events.is_empty():
        return None
    ribbons = {"gazelab": analysis.events} if analysis.detection else {}
    ribbons["tracker"] = analysis.vendor_events
    trials = analysis.trials if len(analysis.trials) > 1 else analysis.trials.clear()
    traces = zoomable_traces(analysis.recording, ribbons, trials, budget_bytes=budget, still=still)
    return Section("Traces", [traces])


def _events(analysis: Analysis, plots: bool) -> Section | None:
    events = analysis.events
    if events.is_empty():
        return None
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
    blocks: list[Block] = [
        shown(summary, columns, "Durations, amplitudes and velocities are medians.")
    ]
    if analysis.detection and len(vendor := analysis.vendor_events):
        own = summarise_events(vendor, recorded_s(analysis.recording))
        columns["amplitude"] = (f"Amplitude ({vendor['unit'][0]})", NUMBER)
        columns["peak_velocity"] = ("Peak velocity (deg/s)", NUMBER)
        blocks.append(
            Folded("The tracker's own events", [shown(own, columns, "One eye at a time.")])
        )
    if not plots or not events["kind"].is_in(["saccade", "fixation"]).any():
        return Section("Eye movements", blocks)
    if (events["kind"] == "saccade").any():
        picture = new_figure(5.4)
        grid = picture.add_gridspec(2, 2)
        event_plots.plot_main_sequence(picture.add_subplot(grid[0, 0]), events)
        event_plots.plot_saccade_directions(picture.add_subplot(grid[0, 1], polar=True), events)
        event_plots.plot_saccade_amplitudes(picture.add_subplot(grid[1, 0]), events)
        event_plots.plot_fixation_durations(picture.add_subplot(grid[1, 1]), events)
        caption = (
            "Real saccades form one rising band in the main sequence; points far from it suggest "
            "noise or lid movement. Dotted lines are medians."
        )
    else:
        picture, caption = new_figure(2.6), "There are no saccades. The dotted line is the median."
        event_plots.plot_fixation_durations(picture.subplots(), events)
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
        shown(summary if len(summary) != 2 else summary.tail(1), columns, caption)
    ]
    trials = analysis.showings.while_shown
    length_ms = min(
        _LONGEST_EPOCH_MS,
        1000 * trials.select((pl.col("offset") - pl.col("onset")).median()).item(),
    )
    if plots and len(trials) >= _FEWEST_EPOCHS and length_ms > 3 * _BASELINE_MS:
        # Recording often starts with the trial, so the baseline lies inside it.
        rate = min(50, cleaned.rate_hz or 50)
        epochs = cut_epochs(cleaned, trials, 0, length_ms, columns=["pupil"], rate_hz=rate)
        average = average_epochs(subtract_baseline(epochs, 0, _BASELINE_MS, method="percent"))
        if (most := average["n"].to_numpy().max()) >= _FEWEST_EPOCHS:
            picture = new_figure(2.4)
            enough = pl.when(pl.col("n") >= max(_FEWEST_EPOCHS, most / 2))
            event_plots.plot_pupil_response(
                axes := picture.subplots(), average.with_columns(enough.then(pl.col("mean")))
            )
            title(axes, "Pupil size through a trial")
            caption = (
                f"Mean and standard error over {most} trials from the stimulus's onset, against "
                f"the first {_BASELINE_MS} ms. Brightness and gaze direction change the measured "
                "size too."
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
        yield shown(table, columns, f"{count(len(table), 'trial')}.")
    if len(messages := common_messages(analysis.recording)):
        columns = {
            "example": ("Message", AS_IS),
            "count": ("Count", AS_IS),
            "first": ("First", SECONDS),
        }
        caption = (
            "Messages that differ only in their numbers count as one kind. --trials takes a "
            "regular expression for those that start a trial."
        )
        kinds = shown(messages.head(_MOST_MESSAGES), columns, caption)
        yield Folded(f"Messages ({len(analysis.recording.messages):,})", [kinds])
