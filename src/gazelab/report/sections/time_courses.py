"""A study's curves over time, each with the answer that its tests give."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import polars as pl
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from gazelab.events.measures.time_course.clusters import ALPHA
from gazelab.report.figure_files import saved_picture
from gazelab.report.formatting import AS_IS, SECONDS, count, p_value, rounded, table_block
from gazelab.report.page import Block, Folded, Heading, Picture, Section, Text
from gazelab.report.plots.style import MUTED, literal, new_figure
from gazelab.report.plots.time_course import plot_time_course

PUPIL, BY_ROLE = "pupil", "looks"
_UNFOLDED, _MOST_WORDED = 4, 6
_PHONE_INCHES = (3.7, 3.8)
_ABOVE: dict[str, Any] = {"loc": "lower left", "bbox_to_anchor": (0, 1), "borderaxespad": 0}
_COLUMNS = {
    "pair": ("Comparison", AS_IS),
    "onset": ("From", SECONDS),
    "offset": ("To", SECONDS),
    "size": ("Mean difference", AS_IS),
    "p": ("p", AS_IS),
}


@dataclass(frozen=True, eq=False)
class TimeCourse:
    """One measure by the `levels` of one factor, of which the `pairs` were tested.

    `curves`, `clusters` and `divergence` are results of `curve_intervals`, `cluster_test` and
    `divergence_point`. The last two name their pair in `first` and `second`.
    """

    measure: str
    factor: str | None
    unit: str
    bin_s: float
    levels: list[str]
    curves: pl.DataFrame
    pairs: list[tuple[str, str]]
    clusters: pl.DataFrame
    divergence: pl.DataFrame

    @property
    def is_pupil(self) -> bool:
        return self.unit != "share"

    @property
    def title(self) -> str:
        if (self.measure, self.factor) == (BY_ROLE, "aoi"):
            return "Looks by role"
        what = "Pupil size" if self.is_pupil else f"Looks at {self.measure}"
        return what + (f", by {self.factor}" if self.factor else "")


def time_course_section(courses: Sequence[TimeCourse]) -> Section:
    blocks = [block for one in courses[:_UNFOLDED] for block in _blocks(one)]
    if rest := courses[_UNFOLDED:]:
        more = [block for one in rest for block in _blocks(one)]
        blocks.append(Folded(count(len(rest), "more time course"), more))
    if (tests := sum(len(one.pairs) for one in courses)) > 1:
        blocks.append(
            Text(
                f"Each p is corrected over time, but not over these {tests} comparisons. For one "
                f"that you did not plan, ask for a p under {ALPHA / tests:.2g}."
            )
        )
    return Section("Time courses", blocks)


def _blocks(course: TimeCourse) -> Iterator[Block]:
    effects = course.clusters.filter(pl.col("p") < ALPHA)
    yield Heading(course.title)
    if answer := " ".join(_answer(course, effects)):
        yield Text(answer)
    figure, is_one_pair = _figure(course, effects), len(course.levels) == 2
    caption = "Means over participants, with 95% intervals."
    if is_one_pair and len(effects):
        caption += f" A bar marks each cluster with p < {ALPHA:g}."
    if is_one_pair and course.divergence["onset"].count():
        caption += " The diamond is the divergence point, with its 95% interval."
    picture = saved_picture(figure, course.title, caption)
    figure.set_size_inches(_PHONE_INCHES)
    figure.axes[0].legend(**_ABOVE, frameon=False, fontsize=9, labelcolor=MUTED)
    yield replace(picture, narrow_uri=Picture.of(figure, caption, "svg").uri)
    if len(clusters := course.clusters):
        worded = clusters.with_columns(
            pair=pl.format("{} \u2212 {}", "second", "first"),
            size=pl.Series([_size(course, value) for value in clusters["difference"]]),
            p=pl.Series([*map(p_value, clusters["p"])]),
        )
        caption = "A cluster's p says whether the curves differ. Its edges are only rough."
        table = table_block(worded, _COLUMNS, caption, "clusters.csv")
        passed = f"{len(effects) or 'none'} with p < {ALPHA:g}"
        yield Folded(f"{count(len(clusters), 'cluster')}, {passed}", [table])


def _figure(course: TimeCourse, effects: pl.DataFrame) -> Figure:
    figure, is_one_pair = new_figure(3.6), len(course.levels) == 2
    # With several pairs, a bar would not say whose it is.
    plot_time_course(
        axes := figure.subplots(),
        course.curves,
        levels=course.levels,
        bin_s=course.bin_s,
        clusters=effects if is_one_pair else None,
        divergence=course.divergence if is_one_pair else None,
    )
    if course.is_pupil:
        axes.set_ylabel(f"Change from baseline ({literal(course.unit)})")
    else:
        axes.set_ylabel("Share of looking")
        axes.yaxis.set_major_formatter(PercentFormatter(1))
    return figure


def _size(course: TimeCourse, difference: float) -> str:
    if course.is_pupil and course.unit != "%":
        return f"{rounded(difference)} ({course.unit})"
    return f"{rounded(difference * (1 if course.is_pupil else 100))} percentage points"


def _least_p(clusters: pl.DataFrame) -> float:
    """Groups of one size give the same mass when they change places."""
    is_mirrored = (pl.col("test") == "welch") & (pl.col("n_first") == pl.col("n_second"))
    return float(clusters.select(((1 + is_mirrored) / pl.col("permutations")).min()).item())


def _answer(course: TimeCourse, effects: pl.DataFrame) -> Iterator[str]:
    if course.levels and not course.pairs:
        yield "Nothing was tested. That takes two bins, and two known participants in each level."
    elif len(course.clusters) and (floor := _least_p(course.clusters)) >= ALPHA:
        yield f"Too few people took part for a test: no p can be under {p_value(floor)}."
    elif course.pairs and effects.is_empty():
        which = " and ".join(course.levels) if len(course.levels) == 2 else "the levels"
        least = min(course.clusters["p"], default=None)
        why = "no cluster formed" if least is None else f"the smallest p was {p_value(least)}"
        yield f"No difference was found between {which}: {why}."
    what = "The pupil was larger" if course.is_pupil else "There was more looking"
    for row in effects.head(_MOST_WORDED).iter_rows(named=True):
        lower, higher = (row["first"], row["second"])[:: 1 if row["mass"] > 0 else -1]
        at = "at" if course.factor == "aoi" else "in"
        p = p_value(row["p"])
        yield (
            f"{what} {at} {higher} than {at} {lower}, by {_size(course, abs(row['difference']))} "
            f"in a cluster from {row['onset']:g} to {row['offset']:g} s "
            f"(p {p.replace('<', '< ') if '<' in p else f'= {p}'})."
        )
    for row in course.divergence.drop_nulls("onset").head(_MOST_WORDED).iter_rows(named=True):
        who = f"of {row['first']} and {row['second']} " * (len(course.levels) > 2)
        interval = (
            f"95% interval {row['low']:g} to {row['high']:g} s"
            if row["high"] is not None
            else f"but only in {row['found']:.0%} of the resamples"
        )
        yield f"The curves {who}diverged at {row['onset']:g} s ({interval})."
