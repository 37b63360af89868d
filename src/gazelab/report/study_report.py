"""The report of a whole study: its time courses, comparisons, quality and group heat maps."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
import polars as pl
from matplotlib.ticker import PercentFormatter
from PIL import Image as Pillow

from gazelab.core.arrays import Floats
from gazelab.core.errors import listing
from gazelab.events.measures.stimuli import read_behind
from gazelab.report.figure_files import saved_picture
from gazelab.report.formatting import (
    AS_IS,
    NUMBER,
    PERCENT,
    SECONDS,
    count,
    span,
    table_block,
)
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
from gazelab.report.plots.scene import Stimulus, plot_density
from gazelab.report.plots.style import (
    BLUE,
    ORANGE,
    literal,
    new_figure,
    tidy,
    title,
)
from gazelab.report.sections.comparisons import comparison_blocks
from gazelab.report.sections.quality import shared_findings
from gazelab.report.sections.reading import READING_NAMES, ReadingResults, reading_sections
from gazelab.report.sections.time_courses import TimeCourse, time_course_section

_IN_A_ROW, _KEPT_PX = 3, 700
_WHOLE = (0.0, 1.0, 0.0, 1.0)


@dataclass(frozen=True, eq=False)
class GroupMap:
    """The density of `people`'s looks at a scene, in one `level` or in all.

    It covers the image, or else what `frame` describes. `shape` is its height over its width.
    """

    scene: str
    level: str | None
    people: int
    density: Floats
    shape: float
    image: Path | None
    frame: str = ""


def map_pictures(maps: Sequence[GroupMap]) -> Iterator[Picture]:
    for start in range(0, len(maps), _IN_A_ROW):
        row = maps[start : start + _IN_A_ROW]
        columns = max(2, min(len(maps), _IN_A_ROW))
        shapes = [float(np.clip(one.shape, 0.2, 1.6)) for one in row]
        figure = new_figure(0.7 + 9.3 / columns * max(shapes))
        for place, (one, shape) in enumerate(zip(row, shapes, strict=True), 1):
            axes = figure.add_subplot(1, columns, place)
            plot_density(axes, one.density, _WHOLE, _behind(one.image) if one.image else None)
            axes.set(aspect="auto", box_aspect=shape, xticks=[], yticks=[])
            who = "everyone" if one.level is None else literal(one.level)
            title(axes, f"{literal(one.scene)}\n{who}, n = {one.people}")
        names = (f"{one.scene} ({one.frame})" if one.frame else one.scene for one in row)
        yield saved_picture(figure, "heat maps", "; ".join(dict.fromkeys(names)), "webp")


def _behind(file: Path) -> Stimulus:
    image = Pillow.fromarray(read_behind(file))
    image.thumbnail((_KEPT_PX, _KEPT_PX))
    return Stimulus(np.asarray(image), _WHOLE)


_MOST_FINDINGS, _MOST_NAMED, _UNFOLDED_ROWS = 200, 16, 2
_QUALITY = {
    "recorded": ("Recorded", SECONDS),
    "loss": ("Loss", PERCENT),
    "rms_s2s": ("RMS", NUMBER),
    "unit": ("Unit", AS_IS),
    "accuracy": ("Error (deg)", NUMBER),
    "accuracy_px": ("Error (px)", NUMBER),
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
    "reading_regions.csv": "A row for each region of words in each trial",
    "looks_over_time.csv": "Each participant's looks over time, by condition",
    "pupil_over_time.csv": "Each participant's pupil size over time, by condition",
    "curves.csv": "The means over participants that are drawn, with their intervals",
    "clusters.csv": "A row for each cluster in which two curves may differ",
    "divergence.csv": "When two curves diverge",
    "epochs.csv": "A row for each epoch",
    "looks_by_epoch.csv": "A row for each epoch, area and bin, for mixed models",
    "pupil_by_epoch.csv": "A row for each epoch and bin, for mixed models",
    "aoi_periods.csv": "A row for each area in each interest period",
    "pupil_periods.csv": "The pupil's mean in each interest period",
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
    intervals: pl.DataFrame = field(default_factory=pl.DataFrame)
    comparisons: pl.DataFrame = field(default_factory=pl.DataFrame)
    factors: Sequence[str] = ()
    epochs: pl.DataFrame = field(default_factory=pl.DataFrame)
    courses: Sequence[TimeCourse] = ()
    maps: Sequence[GroupMap] = ()
    scenes: int = 0
    findings: Mapping[str, list[str]] = field(default_factory=dict)
    pages: Mapping[str, str] = field(default_factory=dict)
    files: Sequence[str] = ()
    notes: Sequence[str] = ()
    methods: str = ""
    reading: ReadingResults | None = None


def study_sections(results: StudyResults) -> list[Section]:
    overview = Section("Overview", list(_overview(results)))
    if results.recordings.is_empty():
        return [overview]
    files = [name for name in _FILES if name in results.files]
    listed = pl.DataFrame({"File": files, "Holds": [_FILES[name] for name in files]})
    caption = "Excluded rows are kept, with true in the column 'excluded'. "
    caption += "The folder 'figures' has each figure as SVG."
    sections = [
        overview,
        *_reading(results),
        time_course_section(results.courses),
        Section("Comparisons by condition", list(_conditions(results))),
        Section("Quality by participant", list(_quality(results))),
        Section("Group heat maps", list(_maps(results))),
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
        if len(epochs := results.epochs):
            out = epochs["excluded"].sum()
            used = epochs.filter(~pl.col("excluded"))
            rejected = used.get_column("rejection", default=pl.Series()).count()
            note = f", {rejected:,} with no pupil curve" if rejected else ""
            headlines.append(Headline(f"{len(epochs):,}", "epochs", f"{out:,} excluded{note}"))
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
    columns["perclos"] = ("PERCLOS in trials", PERCENT)
    caption = (
        "Loss includes blinks. RMS is from sample to sample. The error is the tracker's "
        "validation, or what a camera's calibration expects."
    )
    yield table_block(people, columns, caption, "participants.csv")
    if len(excluded := results.recordings.filter("excluded")):
        columns = {"recording": ("Excluded recording", AS_IS), "exclusion": ("Reason", AS_IS)}
        caption = "Their gaze counts in no mean, test or map. trials.csv has each trial's reason."
        yield table_block(excluded, columns, caption, "recordings.csv")


def _quality_picture(people: pl.DataFrame) -> Picture:
    usual = people["unit"].drop_nulls().mode().sort().first()
    people = people.with_columns(pl.when(pl.col("unit") == usual).then("rms_s2s"))
    panels = {"loss": "Loss", "rms_s2s": f"RMS precision ({usual!s})", "accuracy": "Error (deg)"}
    panels |= {} if people["accuracy"].count() else {"accuracy_px": "Error (px)"}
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
    caption = "A bar for each participant, best first. Orange is excluded."
    return saved_picture(figure, "quality", caption)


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
    if not (results.factors or len(results.means) or any(c.factor for c in results.courses)):
        yield Text("There are no conditions. Name them in study.toml, which gazelab init writes.")
    if lacking := [name for name in results.factors if name not in results.means["factor"]]:
        yield Text(
            f"With one level, or too many to draw, {listing(lacking, 6)} is not compared here. "
            "conditions.csv has the means."
        )
    yield from _comparisons(results, ~_OF_READING, "means")


_OF_READING = pl.col("measure").is_in([*READING_NAMES])


def _reading(results: StudyResults) -> list[Section]:
    means = results.means.filter(_OF_READING)
    intervals = results.intervals.join(means, ["factor", "measure"], "semi", maintain_order="left")
    comparisons = [*_comparisons(results, _OF_READING, "reading")]
    return reading_sections(results.reading, results.participants, intervals, comparisons)


def _comparisons(results: StudyResults, measures: pl.Expr, name: str) -> Iterator[Block]:
    means, tests = results.means.filter(measures), results.comparisons.filter(measures)
    return comparison_blocks(means, results.intervals, tests, name)


def _recordings(results: StudyResults) -> Iterator[Block]:
    columns = {"recording": ("Recording", AS_IS), "participant": ("Participant", AS_IS)}
    columns |= {"rate_hz": ("Rate (Hz)", NUMBER), **_QUALITY, "excluded": ("Excluded", AS_IS)}
    caption = "A name leads to that recording's page." if results.pages else ""
    table = table_block(results.recordings, columns, caption, "recordings.csv")
    yield replace(table, links=[*map(results.pages.get, results.recordings["recording"])])
    if lines := shared_findings(results.findings):
        yield Folded(count(len(lines), "finding"), [Findings(lines[:_MOST_FINDINGS])])
