"""The report of a whole study."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import polars as pl
from matplotlib.ticker import PercentFormatter

from gazelab.report.cells import AS_IS, NUMBER, PERCENT, SECONDS, count, listing, shown, span
from gazelab.report.findings import shared_findings
from gazelab.report.page import (
    Block,
    Findings,
    Folded,
    Headline,
    Headlines,
    Picture,
    Section,
    Table,
    Text,
)
from gazelab.report.study_conditions import condition_blocks
from gazelab.report.study_maps import GroupMap, map_pictures
from gazelab.report.style import BLUE, ORANGE, literal, new_figure, tidy, title

_MOST_FINDINGS, _MOST_NAMED, _UNFOLDED_ROWS = 200, 16, 2
_QUALITY = {
    "recorded": ("Recorded", SECONDS),
    "loss": ("Loss", PERCENT),
    "rms_s2s": ("RMS", NUMBER),
    "unit": ("Unit", AS_IS),
    "accuracy": ("Error (deg)", NUMBER),
    "perclos": ("PERCLOS", PERCENT),
}
_FILES = {
    "participants.csv": "A row for each participant",
    "recordings.csv": "A row for each recording",
    "trials.csv": "A row for each trial",
    "events.csv": "A row for each fixation, saccade, blink or other event",
    "aoi_measures.csv": "A row for each area of interest in each trial",
    "aoi_transitions.csv": "Moves from area to area in each trial",
    "reading.csv": "A row for each word in each trial",
    "windows.csv": "PERCLOS and blinks in sliding windows",
    "saliency.csv": "A row for each fixation that the saliency model was scored on",
    "saliency.html": "What the saliency model expected, against where people looked",
    "conditions.csv": "Each participant's means by condition",
    "comparisons.csv": "The tests between conditions",
}


@dataclass(frozen=True, eq=False)
class StudyResults:
    """The tables of `gazelab run`. `scenes` counts those that could have had one of the `maps`.

    `failed`, `passed_over`, `findings` and `pages` go by file or recording.
    """

    failed: Mapping[str, str]
    passed_over: Mapping[str, str]
    participants: pl.DataFrame = field(default_factory=pl.DataFrame)
    recordings: pl.DataFrame = field(default_factory=pl.DataFrame)
    means: pl.DataFrame = field(default_factory=pl.DataFrame)
    comparisons: pl.DataFrame = field(default_factory=pl.DataFrame)
    factors: Sequence[str] = ()
    maps: Sequence[GroupMap] = ()
    scenes: int = 0
    findings: Mapping[str, list[str]] = field(default_factory=dict)
    pages: Mapping[str, str] = field(default_factory=dict)
    files: Sequence[str] = ()
    notes: Sequence[str] = ()
    methods: str = ""


def study_sections(results: StudyResults) -> list[Section]:
    overview = Section("Overview", list(_overview(results)))
    if results.recordings.is_empty():
        return [overview]
    files = [name for name in _FILES if name in results.files]
    listed = pl.DataFrame({"File": files, "Holds": [_FILES[name] for name in files]})
    caption = "Excluded rows are kept, with true in the column 'excluded'."
    sections = [
        overview,
        Section("Quality by participant", list(_quality(results))),
        Section("Group heat maps", list(_maps(results))),
        Section("Comparisons by condition", list(_conditions(results))),
        Section("Each recording", list(_recordings(results))),
        Section("Tables", [Table(listed, caption, links=files)]),
        Section("Methods", [Text(results.methods)]),
    ]
    return [section for section in sections if section.blocks]


def _overview(results: StudyResults) -> Iterator[Block]:
    people, recordings = results.participants, results.recordings
    headlines = []
    if len(recordings):
        for table, noun in ((people, "participants"), (recordings, "recordings")):
            headlines.append(
                Headline(f"{len(table):,}", noun, f"{table['excluded'].sum()} excluded")
            )
        trials, used = people.select(pl.sum("trials", "trials_used")).row(0)
        headlines.append(Headline(f"{trials:,}", "trials", f"{trials - used:,} excluded"))
        if seconds := float(recordings["recorded"].sum()):
            headlines.append(Headline(span(seconds), "recorded"))
    yield Headlines([*headlines, Headline(f"{len(results.failed):,}", "files failed")])
    if results.notes:
        yield Findings(results.notes)
    if results.failed:
        yield _by_file(results.failed, "Why it failed", "These are in no table but status.csv.")
    if results.passed_over:
        reasons = _by_file(results.passed_over, "Why", "To silence one, list it under ignore.")
        yield Folded(f"{count(len(results.passed_over), 'file')} not used", [reasons])


def _by_file(reasons: Mapping[str, str], heading: str, caption: str) -> Table:
    return Table(pl.DataFrame({"File": list(reasons), heading: list(reasons.values())}), caption)


def _quality(results: StudyResults) -> Iterator[Block]:
    people = results.participants
    if len(people) > 1 and people["loss"].count():
        yield _quality_picture(people)
    columns = {"participant": ("Participant", AS_IS)}
    columns |= {name: (name, AS_IS) for name in results.factors}
    columns |= {"recordings": ("Recordings", AS_IS), "trials": ("Trials", AS_IS)}
    columns |= {"trials_used": ("Trials used", AS_IS), **_QUALITY, "exclusion": ("Excluded", AS_IS)}
    caption = (
        "Loss includes blinks. RMS is from sample to sample. The error is the tracker's "
        "validation, or what a camera's calibration expects."
    )
    yield shown(people, columns, caption, "participants.csv")
    if len(excluded := results.recordings.filter("excluded")):
        columns = {"recording": ("Excluded recording", AS_IS), "exclusion": ("Reason", AS_IS)}
        caption = "Their gaze counts in no mean, test or map. trials.csv has each trial's reason."
        yield shown(excluded, columns, caption, "recordings.csv")


def _quality_picture(people: pl.DataFrame) -> Picture:
    usual = people["unit"].drop_nulls().mode().sort().first()
    people = people.with_columns(pl.when(pl.col("unit") == usual).then("rms_s2s"))
    panels = {"loss": "Loss", "rms_s2s": f"RMS precision ({usual!s})", "accuracy": "Error (deg)"}
    panels = {name: text for name, text in panels.items() if people[name].count()}
    figure = new_figure(2.8)
    for place, (name, text) in enumerate(panels.items(), 1):
        axes, ranked = (
            figure.add_subplot(1, len(panels), place),
            people.drop_nulls(name).sort(name, maintain_order=True),
        )
        colours = np.where(ranked["excluded"].to_numpy(), ORANGE, BLUE)
        axes.bar(range(len(ranked)), ranked[name], 0.8 if len(ranked) < 60 else 1, color=colours)
        names = ranked["participant"].to_list() if len(ranked) <= _MOST_NAMED else []
        axes.set_xticks(range(len(names)), map(literal, names), rotation=90)
        if name == "loss":
            axes.yaxis.set_major_formatter(PercentFormatter(1))
        title(axes, text)
        tidy(axes)
    return Picture.of(figure, "A bar for each participant, best first. Orange is excluded.", "svg")


def _maps(results: StudyResults) -> Iterator[Block]:
    if not results.maps:
        return
    drawn = len({(one.scene, one.frame) for one in results.maps})
    some = f" These are the {drawn} of {results.scenes:,} scenes that most people saw."
    yield Text(
        "Looking time, with the same weight for each participant. Each map is scaled to its own "
        "peak." + some * (drawn < results.scenes and drawn > 3)
    )
    pictures = list(map_pictures(results.maps))
    yield from pictures[:_UNFOLDED_ROWS]
    if pictures[_UNFOLDED_ROWS:]:
        yield Folded("More maps", pictures[_UNFOLDED_ROWS:])


def _conditions(results: StudyResults) -> Iterator[Block]:
    if not results.factors:
        yield Text("There are no conditions. Name them in study.toml, which gazelab init writes.")
    if lacking := [name for name in results.factors if name not in results.means["factor"]]:
        yield Text(
            f"With one level, or too many to draw, {listing(lacking)} is not compared here. "
            "conditions.csv has the means."
        )
    yield from condition_blocks(results.means, results.comparisons)


def _recordings(results: StudyResults) -> Iterator[Block]:
    columns = {"recording": ("Recording", AS_IS), "participant": ("Participant", AS_IS)}
    columns |= {"rate_hz": ("Rate (Hz)", NUMBER), **_QUALITY, "excluded": ("Excluded", AS_IS)}
    caption = "A name leads to that recording's page." if results.pages else ""
    table = shown(results.recordings, columns, caption, "recordings.csv")
    yield replace(table, links=[*map(results.pages.get, results.recordings["recording"])])
    if lines := shared_findings(results.findings):
        yield Folded(count(len(lines), "finding"), [Findings(lines[:_MOST_FINDINGS])])
