"""The report's section on areas of interest."""

from collections.abc import Iterator, Sequence

import polars as pl

from gazelab.events.measures.analysis import Analysis, stack_tables
from gazelab.events.measures.looks import summarise_aois
from gazelab.events.measures.time_course import pool_looks_over_time
from gazelab.report.formatting import AS_IS, MILLISECONDS, NUMBER, PERCENT, table_block
from gazelab.report.page import Block, Folded, Picture, Section
from gazelab.report.plots.aoi import plot_dwell, plot_looks_over_time, plot_transitions
from gazelab.report.plots.style import SERIES_COLOURS, new_figure

_WHERE = {"recording": ("Recording", AS_IS), "trial": ("Trial", AS_IS), "aoi": ("Area", AS_IS)}
_MEASURES = {
    "dwell": ("Dwell", MILLISECONDS),
    "dwell_share": ("Share of looking", PERCENT),
    "fixations": ("Fixations", AS_IS),
    "visits": ("Visits", AS_IS),
    "time_to_first_fixation": ("Time to first fixation", MILLISECONDS),
    "first_fixation_duration": ("First fixation", MILLISECONDS),
}
_READING = {
    "skipped": ("Skipped", AS_IS),
    "first_fixation": ("First fixation", MILLISECONDS),
    "first_pass": ("First pass", MILLISECONDS),
    "go_past": ("Go-past", MILLISECONDS),
    "total_time": ("Total", MILLISECONDS),
    "regression_out": ("Regression out", AS_IS),
    "regressions_in": ("Regressions in", AS_IS),
}


def aoi_section(analyses: Sequence[Analysis], *, plots: bool = True) -> Section | None:
    """The areas' measures over all trials of the recordings."""
    measures = stack_tables(analyses, "aoi_measures")
    if measures is None:
        return None
    where = {
        name: style for name, style in _WHERE.items() if name != "recording" or len(analyses) > 1
    }
    summary = summarise_aois(measures)
    if measures["aoi"].is_unique().all():
        blocks: list[Block] = [table_block(measures, where | _MEASURES, "A dash: never looked at.")]
    else:
        columns = {
            "aoi": _WHERE["aoi"],
            "trials": ("Trials", AS_IS),
            "looked_at": ("Looked at", PERCENT),
        }
        columns |= _MEASURES | {"fixations": ("Fixations", NUMBER), "visits": ("Visits", NUMBER)}
        caption = (
            "Means over the trials that show the area and have gaze. The last two columns count "
            "only trials in which it was looked at."
            if measures["fixations"].count()
            else "Means over the trials that show the area and have gaze, by counting samples."
        )
        by_trial = table_block(measures, where | _MEASURES, "A dash: never looked at, or no gaze.")
        blocks = [table_block(summary, columns, caption), Folded("Trial by trial", [by_trial])]
    if (reading := stack_tables(analyses, "reading")) is not None:
        caption = (
            "A skipped area has no first pass. One beyond the furthest reached is not skipped."
        )
        blocks.append(Folded("Reading measures", [table_block(reading, where | _READING, caption)]))
    if plots:
        blocks += _pictures(analyses, measures, summary)
    return Section("Areas of interest", blocks)


def _pictures(
    analyses: Sequence[Analysis], measures: pl.DataFrame, summary: pl.DataFrame
) -> Iterator[Block]:
    total = (pl.col("dwell") * pl.col("trials")).fill_null(0)
    names = summary.filter(total.rank("ordinal", descending=True) <= len(SERIES_COLOURS))[
        "aoi"
    ].to_list()
    transitions, over_time = (
        stack_tables(analyses, name) for name in ("aoi_transitions", "looks_over_time")
    )
    if over_time is None or not summary["dwell"].sum():
        return
    which = f", for the {len(names)} areas looked at most" if len(summary) > len(names) else ""
    picture = new_figure(1.7 + 0.22 * len(names) + 0.04 * min(24, max(map(len, names))))
    plot_dwell(picture.add_subplot(1, 1 + (transitions is not None), 1), measures, names)
    if transitions is not None:
        plot_transitions(picture.add_subplot(1, 2, 2), transitions, names)
    moves = "" if transitions is None else ", and moves from area to area"
    yield Picture.of(picture, f"Mean dwell{moves}{which}.", "svg")
    picture = new_figure(2.9)
    most_trials = pl.col("trials") >= pl.max("trials").over("aoi") / 2
    plot_looks_over_time(
        picture.subplots(), pool_looks_over_time(over_time).filter(most_trials), names
    )
    caption = f"The share of time on each area{which}, for as long as half the trials last."
    yield Picture.of(picture, caption, "svg")
