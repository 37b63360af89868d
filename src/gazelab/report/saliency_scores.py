"""The scores of saliency models, as a table and a plot, and the files that they go to."""

import json
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import polars as pl
from matplotlib.figure import Figure

from gazelab.core.errors import OutputError
from gazelab.core.outputs import Destination, Output, Outputs
from gazelab.core.result_kinds import PAGE_SUFFIXES, SALIENCY_PAGE, SALIENCY_SCORES, TABLE_SUFFIXES
from gazelab.formats.tables.output import save_table
from gazelab.report.neural_section import neural_section
from gazelab.report.page import Block, Findings, Folded, Picture, Section, Table, Text, write_page
from gazelab.report.style import BLUE, INK, MUTED, literal, new_figure, tidy, title
from gazelab.saliency.data.spikes import FiringRates
from gazelab.saliency.evaluation import CENTRE_BIAS, OBSERVERS, Evaluation, with_notes
from gazelab.saliency.fitting import Fit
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
    """A page, with `more` sections, or the summary as a table, as the name's suffix says."""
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
