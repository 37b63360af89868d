"""The report's sections on reading: the measures, and each trial's fixations on its text."""

import base64
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import polars as pl

from gazelab.events.measures.analysis import Analysis
from gazelab.events.measures.reading import SUMMARIES
from gazelab.report.figure_files import SavedPicture
from gazelab.report.formatting import (
    AS_IS,
    MILLISECONDS,
    NUMBER,
    PERCENT,
    count,
    percent,
    rounded,
    table_block,
)
from gazelab.report.page import Block, Folded, Heading, Section, Table, Text
from gazelab.report.plots.reading import lines_svg

MOST_PAGES = 48
READING_NAMES = {
    "skipping_rate": "Skipping rate",
    "first_fixation_duration": "First fixation",
    "gaze_duration": "Gaze duration",
    "go_past_time": "Go-past time",
    "total_reading_time": "Total reading time",
    "regression_rate": "Regression rate",
    "landing_position": "Landing position",
}
_MEASURES = {
    name: (text, MILLISECONDS if SUMMARIES[name][1] == "s" else PERCENT)
    for name, text in READING_NAMES.items()
}
_LINES = {
    "trial": ("Trial", AS_IS),
    "stimulus": ("Text", AS_IS),
    "set_aside": ("Set aside", PERCENT),
    "line_drift": ("Drift (lines)", NUMBER),
    "line_doubt": ("Doubt", AS_IS),
}
_DEFINITIONS = (
    "Means over the words of a trial. A skipped word counts only towards the skipping rate and "
    "the total time. The landing position is a share of the word's width."
)
_LEGEND = "A dot has the colour of its line, and grows with duration. A ring is set aside."


@dataclass(frozen=True, eq=False)
class ReadingResults:
    """A study's `trials` with a text, and by recording and trial the words and fixations drawn."""

    trials: pl.DataFrame
    pages: Mapping[tuple[str, str], tuple[pl.DataFrame, pl.DataFrame]]


def reading_sections(
    reading: ReadingResults | None,
    participants: pl.DataFrame,
    intervals: pl.DataFrame,
    comparisons: Sequence[Block],
) -> list[Section]:
    """`intervals` and `comparisons` are those of the reading measures."""
    if "skipping_rate" not in participants.columns:
        return [Section("Reading measures", comparisons)]
    caption = f"{_DEFINITIONS} Trials are then averaged."
    columns = {"participant": ("Participant", AS_IS)} | _MEASURES
    people = table_block(participants, columns, caption, "participants.csv")
    measures = [*_by_level(intervals), *comparisons, Folded("By participant", [people])]
    return [
        Section("Reading measures", measures if comparisons else [people]),
        Section("Fixations on their lines", list(_study_lines(reading)) if reading else []),
    ]


def lines_section(analysis: Analysis) -> Section | None:
    """One recording's reading measures and pages."""
    if (trials := analysis.tables.get("reading_by_trial")) is None:
        return None
    blocks: list[Block] = [table_block(trials, _LINES | _MEASURES, _DEFINITIONS)]
    if (lines := analysis.lines) is None:
        return Section("Reading", blocks)
    for trial, doubt in trials["trial", "line_doubt"].iter_rows():
        page = lines.words.filter(trial=trial), lines.fixations.filter(trial=trial)
        if page[0]["line"].n_unique() > 1 or doubt or len(blocks) <= MOST_PAGES:
            blocks.append(_page(f"Trial {trial}", doubt, *page))
    return Section("Reading", blocks)


def describe_lines(analysis: Analysis) -> Iterator[str]:
    """The sentences for the methods."""
    if analysis.lines is None:
        return
    yield (
        "Fixations were assigned to lines of text by the likeliest reading under a model of "
        "readers' moves and of smooth vertical drift, and stray ones were removed before the "
        "reading measures were taken."
    )
    if merge_ms := analysis.lines.merge_ms:
        yield f"Fixations under {merge_ms:g} ms were merged with a neighbour within one character."
    if analysis.lines.is_edited:
        yield "Some of these assignments were corrected by hand."


def _by_level(intervals: pl.DataFrame) -> Iterator[Table]:
    whole_texts = intervals.filter(pl.col("aoi").is_null())
    for (factor,), own in whole_texts.group_by("factor", maintain_order=True):
        rows: dict[str, dict[str, str]] = {}
        for row in own.sort("level", maintain_order=True).iter_rows(named=True):
            scale, unit = (1000, "ms") if row["unit"] == "s" else (100, "%")
            mean, low, high = (row[n] and scale * row[n] for n in ("mean", "low", "high"))
            name = f"{READING_NAMES[row['measure']]} ({unit})"
            interval = "" if low is None else f" ({rounded(low)} to {rounded(high)})"
            cells = rows.setdefault(row["measure"], {"Measure": name})
            cells[f"{factor}: {row['level']}"] = rounded(mean) + interval
        table = pl.DataFrame([rows[name] for name in READING_NAMES if name in rows])
        caption = "Means over participants, with their 95% intervals."
        yield Table(table.fill_null("\u2013"), caption)


def _study_lines(reading: ReadingResults) -> Iterator[Block]:
    trials = reading.trials
    doubtful = trials.drop_nulls("line_doubt")
    yield Text(
        f"Of a trial's fixations, {percent(trials['set_aside'].to_numpy().mean())} were set aside "
        f"on average. Of {count(len(trials), 'trial')}, {len(doubtful) or 'none'} "
        f"{'are' if len(doubtful) > 1 else 'is'} in doubt. To correct a fixation, copy the header "
        "and its row from events.csv to line_corrections.csv beside study.toml, change its line "
        "(0 sets it aside), and run again."
    )
    if len(doubtful):
        columns = {"recording": ("Recording", AS_IS)} | _LINES
        caption = "They count in the measures. Each one's reason is below."
        yield table_block(doubtful.drop("line_doubt"), columns, caption, "trials.csv")
    if len(reading.pages) < len(trials):
        yield Text(f"These are {len(reading.pages)} trials. Each recording's page has more.")
    about = {
        row[:2]: row[2:] for row in trials["recording", "trial", "stimulus", "line_doubt"].rows()
    }
    pages = []
    for (recording, trial), page in reading.pages.items():
        stimulus, doubt = about[recording, trial]
        names = (recording, f"trial {trial}" if trial not in ("all", stimulus) else None, stimulus)
        pages.append(_page(", ".join(filter(None, names)), doubt, *page))
    for first in pages[:1]:
        yield from (Heading(first.summary), *first.blocks)
    yield from pages[1 : len(doubtful)]
    if rest := pages[max(len(doubtful), 1) :]:
        yield Folded(count(len(rest), "more trial"), rest)


def _page(name: str, doubt: str | None, words: pl.DataFrame, fixations: pl.DataFrame) -> Folded:
    svg = lines_svg(words, fixations)
    uri = f"data:image/svg+xml;base64,{base64.b64encode(svg).decode()}"
    picture = SavedPicture(uri, _LEGEND, has_lettering=True, name=f"lines {name}", svg=svg)
    return Folded(f"{name}: {doubt}" if doubt else name, [picture])
