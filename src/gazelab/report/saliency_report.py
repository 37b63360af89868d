"""The pages of saliency: models' scores, and what one expected against where people looked."""

import json
from collections.abc import Sequence
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from gazelab.core.arrays import Image
from gazelab.core.errors import OutputError
from gazelab.core.outputs import Destination, Output, Outputs, claim
from gazelab.core.outputs.kinds import (
    COMPARISON_PAGE,
    PAGE_SUFFIXES,
    SALIENCY_PAGE,
    SALIENCY_SCORES,
    TABLE_SUFFIXES,
)
from gazelab.formats.tables.output import save_table
from gazelab.report.formatting import AS_IS, NUMBER, count, table_block
from gazelab.report.neural_section import neural_section
from gazelab.report.page import (
    Block,
    Findings,
    Folded,
    Heading,
    Headline,
    Headlines,
    Picture,
    Section,
    Table,
    Text,
    write_page,
)
from gazelab.report.plots.scene import Stimulus, plot_scanpath
from gazelab.report.plots.style import BLUE, INK, MUTED, literal, new_figure, tidy, title
from gazelab.saliency.comparison import Comparison
from gazelab.saliency.data import Moment, ViewedStimulus
from gazelab.saliency.evaluation import CENTRE_BIAS, OBSERVERS, Evaluation, with_notes
from gazelab.saliency.fitting import Fit
from gazelab.saliency.maps import Map, fixation_map, resized, shrunk, size_of
from gazelab.saliency.neural import FiringRates
from gazelab.saliency.overlay import draw_density
from gazelab.saliency.scoring import METRICS

_PLOTTED = ("information_gain", "auc_judd", "nss", "cc")
_HALVES = (
    " For CC, SIM and map KL, half of the observers predict the other half, so a good model can "
    "pass that ceiling."
)


def scores_blocks(evaluation: Evaluation) -> list[Block]:
    table, stimuli = evaluation.table(), evaluation.scores["stimulus"].n_unique()
    everyone = evaluation.provenance["parameters"].get("observer") is None
    return [
        *([Findings(evaluation.notes)] if evaluation.notes else []),
        Picture.of(
            _intervals(evaluation.summary),
            "A model knows something about the pictures where it lies right of the centre bias. "
            "Other observers show about how far a model can get.",
            "svg",
        ),
        Table(
            table,
            f"Means over stimuli (n = {stimuli}), with 95% intervals. "
            f"Higher is better, except for map KL.{_HALVES if everyone else ''}",
            table.columns[1:],
        ),
        Folded("How this was made", [Text(json.dumps(evaluation.provenance))]),
    ]


def claim_scores(outputs: Outputs, path: Destination) -> Output:
    """A page or a table, as the name's suffix says."""
    kind = SALIENCY_PAGE if Path(path).suffix.lower() in PAGE_SUFFIXES else SALIENCY_SCORES
    return outputs.claim(path, replace(kind, suffixes=PAGE_SUFFIXES + TABLE_SUFFIXES))


def write_scores(
    evaluation: Evaluation,
    path: Destination,
    more: Sequence[Section] = (),
    *,
    overwrite: bool = False,
) -> None:
    """Write models' scores as a page or as a table, as the name's suffix says.

    Args:
        evaluation: A result of `gazelab.saliency.evaluate`.
        path: An HTML file, or a table.
        more: Further sections for a page.
        overwrite: Also replace a file that is not gazelab's own result of this kind.
    """
    output, made = claim_scores(Outputs(overwrite=overwrite), path), evaluation.provenance
    if output.path.suffix.lower() in PAGE_SUFFIXES:
        sections = [Section("Scores", scores_blocks(evaluation)), *more]
        write_page(output, "Saliency", sections, provenance=made)
    else:
        summary = evaluation.summary.with_columns(provenance=pl.lit(json.dumps(made)))
        save_table(summary, output, made)


def write_fit(
    fit: Fit,
    path: Destination,
    *,
    notes: Sequence[str] = (),
    rates: FiringRates | None = None,
    overwrite: bool = False,
) -> None:
    """The scores on stimuli held out and, on a page, the rasters and rates of any spikes."""
    output = claim_scores(Outputs(overwrite=overwrite), path)
    more = [neural_section(rates)] if rates else []
    if fit.evaluation:
        write_scores(with_notes(fit.evaluation, notes), output, more)
    elif output.path.suffix.lower() in PAGE_SUFFIXES:
        unscored = Findings([*notes, "No stimulus was held out, so the model is not scored."])
        write_page(output, "Saliency", [Section("Scores", [unscored]), *more])
    else:
        raise OutputError(f"There are no scores for {path}, since no stimulus was held out.")


def _intervals(summary: pl.DataFrame) -> Figure:
    models = summary["model"].unique(maintain_order=True).to_list()
    figure = new_figure(0.9 + 0.35 * len(models))
    panels = figure.subplots(1, len(_PLOTTED), sharey=True)
    for axes, metric in zip(panels, _PLOTTED, strict=True):
        for row in summary.filter(metric=metric).drop_nulls("mean").iter_rows(named=True):
            place = models.index(row["model"])
            colour = {CENTRE_BIAS: MUTED, OBSERVERS: INK}.get(row["model"], BLUE)
            axes.plot(row["mean"], place, "o", color=colour)
            if row["low"] is not None:
                axes.plot([row["low"], row["high"]], [place, place], color=colour)
        tidy(axes)
        title(axes, METRICS[metric])
        axes.locator_params("x", nbins=4)
    panels[0].set_yticks(range(len(models)), [literal(model) for model in models])
    panels[0].set_ylim(len(models) - 0.5, -0.5)
    return figure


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
    """Write one page on what a saliency model expected and where people looked.

    Args:
        comparison: A result of `gazelab.saliency.compare`.
        path: The HTML file.
        scenes: The most stimuli to draw.
        notes: Lines to add to its findings.
        overwrite: Also replace a file that is not gazelab's own result of this kind.
    """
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
        table_block(scores, columns | {"nss": ("NSS", NUMBER)}, "The model on each stimulus."),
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
