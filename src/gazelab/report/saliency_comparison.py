"""The page of what a saliency model expected against where someone looked."""

from collections.abc import Sequence
from contextlib import closing
from dataclasses import replace

import numpy as np
import polars as pl
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from gazelab.core.arrays import Image
from gazelab.core.outputs import Destination, claim
from gazelab.core.result_kinds import COMPARISON_PAGE
from gazelab.report.cells import AS_IS, NUMBER, count, shown
from gazelab.report.page import (
    Block,
    Heading,
    Headline,
    Headlines,
    Picture,
    Section,
    Text,
    write_page,
)
from gazelab.report.saliency_scores import scores_blocks
from gazelab.report.scene_plots import plot_scanpath
from gazelab.report.stimuli import Stimulus
from gazelab.report.style import BLUE, INK, MUTED, new_figure, tidy, title
from gazelab.saliency.comparison import Comparison
from gazelab.saliency.data import Moment, ViewedStimulus
from gazelab.saliency.evaluation import with_notes
from gazelab.saliency.maps import Map, fixation_map, resized, shrunk, size_of
from gazelab.saliency.overlay import draw_density

SCENES = 12
_SHOWN_PIXELS = 400_000
_USUAL_FIXATION_S = 0.25


def write_comparison(
    comparison: Comparison,
    path: Destination,
    *,
    scenes: int = SCENES,
    notes: Sequence[str] = (),
    overwrite: bool = False,
) -> None:
    """One self-contained page, which draws at most `scenes` stimuli. `notes` join its findings."""
    comparison = replace(comparison, evaluation=with_notes(comparison.evaluation, notes))
    who = comparison.participant or "everyone"
    write_page(
        claim(path, COMPARISON_PAGE, overwrite=overwrite),
        f"Expected and looked at: {who}",
        comparison_sections(comparison, scenes),
        provenance=comparison.evaluation.provenance,
    )


def comparison_sections(comparison: Comparison, scenes: int = SCENES) -> list[Section]:
    return [
        Section("Agreement", agreement_blocks(comparison)),
        Section("Expected and looked at", scene_blocks(comparison, scenes)),
    ]


def agreement_blocks(comparison: Comparison) -> list[Block]:
    fixations, summary = comparison.fixations, comparison.evaluation.summary
    bits = summary.filter(model=comparison.label, metric="information_gain")["mean"][0]
    ranks = fixations["rank"].to_numpy()
    headlines = [
        Headline(f"{bits:z.2f}", "bits over centre bias", f"by {comparison.label}; 0 is no gain"),
        Headline(
            f"{np.mean(ranks < 0.5):.0%}",
            "of fixations in the model's favourite places",
            "where it expected 50%",
        ),
        Headline(f"{np.mean(ranks > 0.95):.0%}", "of fixations unexpected", "where it expected 5%"),
        Headline(f"{len(fixations):,}", "fixations scored"),
    ]
    return [Headlines(headlines), *scores_blocks(comparison.evaluation)]


def scene_blocks(comparison: Comparison, scenes: int = SCENES) -> list[Block]:
    scores = comparison.evaluation.scores.filter(model=comparison.label)
    scores = scores.sort("information_gain", descending=True)
    by_name = {stimulus.name: stimulus for stimulus in comparison.stimuli}
    blocks: list[Block] = []
    if 0 < scenes < len(scores):
        blocks.append(
            Text(f"{scenes} of {len(scores)} stimuli, from the best predicted to the worst.")
        )
    drawn = np.linspace(0, len(scores) - 1, min(scenes, len(scores))).round().astype(int)
    for row in scores[drawn].iter_rows(named=True):
        stimulus, views = by_name[row["stimulus"]], comparison.views[row["stimulus"]]
        caption = (
            f"{count(row['fixations'], 'fixation')}, {row['information_gain']:z.2f} bits over "
            "centre bias. Circles mark the fixations, and yellow what the model expected most."
        )
        if stimulus.is_video:
            figure = _film(stimulus, views, comparison.fixations.filter(stimulus=stimulus.name))
        else:
            figure = _still(stimulus, *views[0], comparison.participant)
        blocks += [Heading(stimulus.name), Picture.of(figure, caption, "webp")]
    columns = {"stimulus": ("Stimulus", AS_IS), "fixations": ("Fixations", AS_IS)}
    columns |= {"information_gain": ("Bits", NUMBER), "auc_judd": ("AUC-Judd", NUMBER)}
    return [
        *blocks,
        shown(scores, columns | {"nss": ("NSS", NUMBER)}, "The model on each stimulus."),
    ]


def _still(stimulus: ViewedStimulus, moment: Moment, density: Map, observer: str | None) -> Figure:
    image = _small(stimulus.image())
    figure = new_figure(0.4 + min(4.7 * stimulus.height / stimulus.width, 6))
    expected, looked = figure.subplots(1, 2)
    _expected(expected, image, moment, density, "What the model expected")
    own = stimulus.fixations.filter(observer is None or pl.col("observer") == observer)
    if own["viewing"].n_unique() == 1:
        offset = pl.col("onset") + pl.col("duration").fill_null(_USUAL_FIXATION_S)
        events = own.with_columns(onset=pl.int_range(pl.len()), kind=pl.lit("fixation"))
        bounds = (0, stimulus.width, 0, stimulus.height)
        plot_scanpath(looked, events.with_columns(offset=offset), bounds, Stimulus(image, bounds))
    else:
        size = size_of(density)
        found = fixation_map(moment.places[moment.lands] * size, size, np.hypot(*size) / 60)
        looked.imshow(draw_density(image, found))
    looked.set_axis_off()
    title(looked, "Where the eyes went")
    return figure


def _film(
    stimulus: ViewedStimulus, views: Sequence[tuple[Moment, Map]], fixations: pl.DataFrame
) -> Figure:
    rows, frame_height = -(-len(views) // 3), 0.35 + min(3.1 * stimulus.height / stimulus.width, 4)
    figure = new_figure(1.8 + rows * frame_height)
    grid = figure.add_gridspec(rows + 1, 3, height_ratios=[*[frame_height] * rows, 1.4])
    with closing(stimulus.frames()) as frames:
        for place, (moment, density) in enumerate(views):
            wanted = stimulus.frame_at(moment.time)
            image = _small(np.asarray(next(f.image for f in frames if f.index == wanted)))
            _expected(
                figure.add_subplot(grid[place]), image, moment, density, f"{moment.time:.2f} s"
            )
    course = figure.add_subplot(grid[-1, :])
    course.axhline(0, color=MUTED, linewidth=0.8)
    course.plot(fixations["time"], fixations["bits"], "o", color=BLUE, markersize=3, alpha=0.6)
    course.set(xlim=(0, stimulus.duration_s), xlabel="Time (s)", ylabel="Bits")
    tidy(course)
    return figure


def _expected(axes: Axes, image: Image, moment: Moment, density: Map, text: str) -> None:
    axes.imshow(draw_density(image, density))
    x, y = (moment.places[moment.lands] * size_of(image)).T
    size = 45 if len(x) <= 30 else 8
    axes.scatter(x, y, size, "white", edgecolors=INK, linewidths=size**0.5 / 7)
    axes.set_axis_off()
    title(axes, text)


def _small(image: Image) -> Image:
    return resized(image, shrunk(size_of(image), _SHOWN_PIXELS))
