"""Plots of causal attention: sessions by behaviour, rationale graphs and the study's statistics."""

import textwrap
from collections.abc import Sequence

import numpy as np
import polars as pl
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import FancyArrowPatch, Patch
from matplotlib.ticker import PercentFormatter

from gazelab.attention.causes.pooling import PARTS, STEPS
from gazelab.report.plots.style import (
    BLUE,
    INK,
    MUTED,
    ORANGE,
    RULE,
    SERIES_COLOURS,
    literal,
    new_figure,
    tidy,
)

MOST_LINES = 30
_PANELS, _MOST_TRIPLETS, _MOST_TICKS = 5, 6, 20
_FAINT = "#a3acb7"


def timeline_figure(sessions: pl.DataFrame) -> Figure:
    """A line for each wearer's recording, with its sessions in the colour of their behaviour."""
    lines = sessions.drop_nulls("onset").partition_by("recording", "wearer")[:MOST_LINES]
    commonest = sessions["behaviour"].value_counts().sort("count", "behaviour", descending=True)
    colours = dict(zip(commonest["behaviour"], SERIES_COLOURS, strict=False))
    figure = new_figure(1.2 + 0.3 * len(lines))
    axes = figure.subplots()
    by_recording = len(lines) == len({line["recording"][0] for line in lines})
    for place, line in enumerate(lines):
        axes.broken_barh(
            line.select("onset", length=pl.col("offset") - pl.col("onset")).rows(),
            (place - 0.28, 0.56),
            facecolors=[colours.get(name, _FAINT) for name in line["behaviour"]],
        )
        axes.vlines(line["response_onset"].drop_nulls(), place - 0.42, place + 0.42, INK, lw=0.7)
    names = [line["recording" if by_recording else "wearer"][0] for line in lines]
    axes.set_yticks(range(len(lines)), [literal(name) for name in names])
    axes.set_ylim(len(lines) - 0.4, -0.6)
    axes.set_xlabel("Time (s)")
    tidy(axes)
    figure.legend(
        [Patch(color=colour) for colour in colours.values()],
        [literal(name) for name in colours],
        loc="outside upper left",
        ncols=4,
        frameon=False,
        fontsize=9,
    )
    return figure


def rationale_figure(graph: pl.DataFrame) -> Figure:
    """One session's scene graph in five stretches of two steps, with its rationale in colour."""
    weight = (pl.col("chosen").any(), pl.col("rationale_score").max(), pl.col("score").sum())
    leading = graph.group_by(PARTS).agg(*weight)
    leading = leading.sort("chosen", "rationale_score", "score", *PARTS, descending=True)
    triplets = leading.head(_MOST_TRIPLETS).select(PARTS).rows()
    subjects = list(dict.fromkeys(subject for subject, _, _ in triplets))
    triplets.sort(key=lambda triplet: subjects.index(triplet[0]))
    rows = {triplet: row for row, triplet in enumerate(triplets)}
    heights = {s: float(np.mean([row for t, row in rows.items() if t[0] == s])) for s in subjects}
    figure = Figure(figsize=(9.6, 0.55 + 0.42 * len(rows)))
    axes = figure.add_axes((0, 0, 1, 1), xlim=(0, _PANELS), ylim=(len(rows) - 0.45, -1.4))
    axes.set_axis_off()
    first = graph.row(0, named=True)
    length = None if first["onset"] is None else first["offset"] - first["onset"]
    for panel in range(_PANELS):
        steps = STEPS // _PANELS
        heading = f"steps {panel * steps + 1} to {(panel + 1) * steps}"
        if length is not None:
            start = first["onset"] + (panel * steps + 1 - first["step"]) * length
            heading = f"{start:.1f} to {start + steps * length:.1f} s"
        axes.text(panel + 0.5, -1.05, heading, ha="center", va="center", color=MUTED, size=9)
        if panel:
            axes.axvline(panel, color=RULE, lw=0.8)
        shown = graph.filter((pl.col("step") - 1) // steps == panel).group_by(PARTS).agg(*weight)
        edges = [(edge[:3], edge[3], edge[4]) for edge in shown.rows() if edge[:3] in rows]
        for triplet, chosen, score in sorted(edges, key=lambda edge: rows[edge[0]]):
            _edge(axes, panel, heights[triplet[0]], rows[triplet], triplet, score if chosen else 0)
        for subject in sorted({triplet[0] for triplet, _, _ in edges}):
            is_cause = any(chosen for triplet, chosen, _ in edges if triplet[0] == subject)
            _node(axes, panel + 0.15, heights[subject], subject, is_cause)
    return figure


def _edge(
    axes: Axes, panel: int, start: float, row: int, triplet: tuple[str, ...], score: float
) -> None:
    _, relation, object = triplet
    colour, width = (ORANGE, 1 + 1.5 * score) if score else (_FAINT, 0.8)
    axes.plot(panel + np.array([0.15, 0.29, 0.34]), [start, row, row], color=colour, lw=width)
    ends = (panel + 0.33, row), (panel + 0.75, row)
    axes.add_patch(
        FancyArrowPatch(*ends, arrowstyle="-|>", mutation_scale=7, color=colour, lw=width)
    )
    axes.text(
        panel + 0.51,
        row - 0.1,
        literal(relation),
        ha="center",
        size=7,
        color=INK if score else MUTED,
    )
    if object:
        _node(axes, panel + 0.86, row, object, bool(score))


def _node(axes: Axes, x: float, y: float, name: str, is_cause: bool) -> None:
    box = {"boxstyle": "round,pad=0.25", "fc": "white", "ec": ORANGE if is_cause else _FAINT}
    words = "\n".join(
        literal(line) for line in textwrap.wrap(name, 9, max_lines=2, placeholder="\u2026")
    )
    axes.text(x, y, words, ha="center", va="center", size=7, color=INK, bbox=box)


def trials_figure(by_trial: pl.DataFrame) -> Figure:
    """The mean Rationale Score of each trial and condition, in a band of one standard deviation."""
    number = pl.col("trial").str.extract(r"(\d+)").cast(pl.Float64)
    trials = by_trial.select("trial").unique().sort(number, "trial")["trial"].to_list()
    places = {trial: place for place, trial in enumerate(trials)}
    figure = new_figure(3)
    axes = figure.subplots()
    for part, colour in zip(by_trial.partition_by("condition"), SERIES_COLOURS, strict=False):
        x = [places[trial] for trial in part["trial"]]
        mean, sd = part["mean"].to_numpy(), part["sd"].fill_null(0).to_numpy()
        axes.fill_between(x, np.maximum(mean - sd, 0), mean + sd, color=colour, alpha=0.12, lw=0)
        axes.plot(x, mean, "o-", color=colour, ms=4, label=literal(part["condition"][0]))
    ticks = range(0, len(trials), 1 + (len(trials) - 1) // _MOST_TICKS)
    axes.set_xticks(ticks, [literal(trials[tick]) for tick in ticks])
    axes.set(xlabel="Trial", ylabel="Rationale Score")
    axes.set_ylim(bottom=0)
    tidy(axes)
    figure.legend(loc="outside upper left", ncols=5, frameon=False, fontsize=9)
    return figure


def shares_figure(shares: pl.DataFrame, by: Sequence[str]) -> Figure:
    shares = shares.head(MOST_LINES)
    figure = new_figure(0.8 + 0.35 * len(shares))
    axes = figure.subplots()
    places = np.arange(len(shares))
    axes.barh(places, shares["share"], 0.6, color=BLUE)
    axes.hlines(places, shares["low"].to_numpy(), shares["high"].to_numpy(), INK, lw=1.2)
    names = [", ".join(literal(word or "not given") for word in row) for row in shares[by].rows()]
    axes.set_yticks(places, names)
    axes.set(xlim=(0, 1), ylim=(len(shares) - 0.5, -0.5), xlabel="Time spent attending")
    axes.xaxis.set_major_formatter(PercentFormatter(1))
    tidy(axes)
    return figure
