"""The plots of a gaze network's training and evaluation."""

from collections.abc import Mapping, Sequence
from itertools import groupby
from typing import Any

import numpy as np
import polars as pl
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection, PatchCollection
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle
from matplotlib.ticker import NullLocator

from gazelab.core.arrays import Image
from gazelab.core.outputs import Output, write_result
from gazelab.itracker.scores import CENTRE, Activation
from gazelab.report.formatting import rounded
from gazelab.report.plots import style
from gazelab.report.plots.style import (
    BLUE,
    INK,
    MUTED,
    ORANGE,
    RULE,
    literal,
    new_figure,
    tidy,
    title,
)

_MOST_DOTS = 150


def method_errors(scores: pl.DataFrame, unit: str) -> Figure:
    figure = new_figure(0.8 + 0.32 * len(scores))
    axes = figure.subplots()
    for place, row in enumerate(scores.iter_rows(named=True)):
        fixed = row["method"] == CENTRE or row["method"].endswith(" + SVR")
        axes.barh(place, row["error"], 0.62, color=MUTED if fixed else BLUE)
        if row["low"] is not None:
            axes.plot([row["low"], row["high"]], [place, place], color=INK, linewidth=1.2)
        end = max(row["error"], row["high"] or 0)
        label = f"\u00a0{rounded(row['error'])}"
        axes.text(end, place, label, va="center", fontsize=9, color=INK)
    names = [name[-48:].replace("$", r"\$") for name in scores["method"]]
    axes.set_yticks(range(len(scores)), names)
    axes.set(ylim=(len(scores) - 0.5, -0.5), xlabel=f"Mean error ({unit})")
    axes.margins(x=0.08)
    tidy(axes)
    return figure


def error_map(cell_errors: pl.DataFrame, unit: str) -> Figure:
    figure = new_figure(4.4)
    axes, side = figure.subplots(), cell_errors["cell"][0]
    corners = cell_errors.select("x", "y").to_numpy() - side / 2
    squares = PatchCollection([Rectangle(at, side, side) for at in corners], cmap="viridis")
    errors = cell_errors["error"].to_numpy()
    squares.set_array(errors)
    squares.set_clim(0, np.quantile(errors, 0.98))
    axes.add_collection(squares)
    figure.colorbar(squares, label=f"Mean error ({unit})", extend="max", shrink=0.85)
    _as_screen(axes, unit)
    return figure


def dot_misses(frames: pl.DataFrame, people: pl.DataFrame, unit: str) -> Figure:
    """The best, the median and the worst person, each as they held their screen most."""
    places = {0: "Best", len(people) // 2: "Median", len(people) - 1: "Worst"}
    figure = new_figure(4.2 if len(places) == 1 else 2.7)
    panels = figure.subplots(1, len(places), squeeze=False)[0]
    for axes, (place, rank) in zip(panels, places.items(), strict=True):
        person = people.row(place, named=True)
        own = frames.filter(person=person["person"])
        own = own.filter(pl.col("orientation") == pl.col("orientation").mode().min())
        dots = own.group_by("recording", "dot", maintain_order=True).agg(
            pl.col("true_x", "true_y", "x", "y").mean()
        )
        lines = dots.head(_MOST_DOTS).drop("recording", "dot").to_numpy().reshape(-1, 2, 2)
        axes.add_collection(LineCollection(list(lines), colors=RULE, zorder=1))
        axes.scatter(*lines[:, 0].T, s=12, color=INK)
        axes.scatter(*lines[:, 1].T, s=12, color=ORANGE)
        words = f"{literal(person['person'])}, {rounded(person['error'])} {unit}"
        title(axes, f"{rank}: {words}" if len(places) > 1 else words)
        _as_screen(axes, unit)
    return figure


def _as_screen(axes: Axes, unit: str) -> None:
    if unit == "cm":
        axes.plot(0, 0, "^", color=INK, markersize=5)
        axes.set(xlabel="cm right of the camera", ylabel="cm above the camera")
    else:
        axes.set(xlabel="x (px)", ylabel="y (px)")
        axes.invert_yaxis()
    axes.autoscale_view()
    axes.set_aspect("equal")
    tidy(axes)


def head_motion(people: pl.DataFrame, unit: str) -> Figure:
    figure = new_figure(3)
    axes = figure.subplots()
    axes.scatter(people["head_motion"], people["error"], s=22, color=BLUE)
    axes.set(xlabel="Head motion (square degrees)", ylabel=f"Mean error ({unit})")
    axes.set_ylim(0, 1.1 * people["error"].to_numpy().max())
    tidy(axes)
    return figure


def calibration(overall: pl.DataFrame, people: pl.DataFrame, unit: str) -> Figure:
    figure = new_figure(3)
    axes = figure.subplots()
    for own in people.partition_by("person"):
        axes.plot(own["dots"], own["error"], color=RULE, linewidth=1)
    axes.plot(overall["dots"], overall["error"], "o-", color=BLUE)
    axes.set(xlabel="Calibration dots", ylabel=f"Mean error ({unit})", xticks=overall["dots"])
    axes.set_ylim(0, 1.1 * people["error"].to_numpy().max())
    tidy(axes)
    return figure


def growth(table: pl.DataFrame, unit: str) -> Figure:
    figure = new_figure(3.2)
    axes = figure.subplots()
    lines = (("people", "Fewer people", BLUE), ("samples", "Fewer samples of everyone", ORANGE))
    for fewer, label, colour in lines:
        own = table.filter(fewer=fewer)
        axes.plot(own["train_frames"], own["error"], "o-", color=colour, label=label)
    axes.set(xscale="log", xlabel="Training frames", ylabel=f"Mean error ({unit})")
    ticks = table.filter(fewer="people")["train_frames"]
    axes.set_xticks(ticks, [f"{count:,}" for count in ticks])
    axes.xaxis.set_minor_locator(NullLocator())
    axes.set_ylim(0, 1.1 * table["error"].to_numpy().max())
    axes.legend(frameon=False, fontsize=9)
    tidy(axes)
    return figure


def sample_faces(samples: pl.DataFrame, faces: Sequence[Image], unit: str) -> Figure:
    labels = [f"{rounded(error)} {unit}" for error in samples["error"]]
    return _rows_of_pictures(list(zip(samples["kind"], labels, faces, strict=True)))


def activations(found: Sequence[Activation]) -> Figure:
    return _rows_of_pictures([(each.layer, f"channel {each.channel}", each.map) for each in found])


def _rows_of_pictures(tiles: Sequence[tuple[str, str, np.ndarray]]) -> Figure:
    """Each tile is its row's name, its own, and its picture."""
    rows = [(name, list(own)) for name, own in groupby(tiles, lambda tile: tile[0])]
    figure = new_figure(1.4 * len(rows))
    grid = figure.subplots(len(rows), max(len(own) for _, own in rows), squeeze=False)
    for axes in grid.flat:
        axes.set(xticks=[], yticks=[], frame_on=False)
    for panels, (name, own) in zip(grid, rows, strict=True):
        panels[0].set_ylabel(name, color=INK)
        for axes, (_, label, picture) in zip(panels, own, strict=False):
            axes.imshow(picture, cmap="gray")
            axes.set_xlabel(label, fontsize=8.5, color=MUTED)
    return figure


_LINES = {
    "train_error": ("training frames", style.BLUE, "o-"),
    "val_error": ("validation", style.ORANGE, "o-"),
    "val_centre_error": ("the screen's centre, on validation", style.MUTED, "--"),
}


def save_curves(curves: Sequence[Mapping[str, Any]], output: Output) -> None:
    figure = style.new_figure(4)
    axes = figure.subplots()
    for column, (label, colour, form) in _LINES.items():
        if curves[0][column] is not None:
            points = ([row[name] for row in curves] for name in ("passes", column))
            axes.plot(*points, form, color=colour, label=label, markersize=3)
    axes.set(xlabel="Passes over the training frames", ylabel=f"Mean error ({curves[0]['unit']})")
    axes.set(xlim=(0, None), ylim=(0, None))
    axes.legend(frameon=False)
    style.tidy(axes)
    with write_result(output) as scratch:
        figure.savefig(scratch, dpi=120)
