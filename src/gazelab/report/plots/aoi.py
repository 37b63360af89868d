"""Plots of area-of-interest measures. Each function draws on the axes that it is given."""

from collections.abc import Sequence

import numpy as np
import polars as pl
from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter

from gazelab.report.plots.style import INK, SERIES_COLOURS, literal, say_empty, tidy, title


def plot_dwell(axes: Axes, measures: pl.DataFrame, names: Sequence[str] | None = None) -> None:
    """The mean dwell of each area in `aoi_measures`, with a dot for each trial.

    Args:
        axes: Where to draw.
        measures: A result of `aoi_measures`.
        names: The areas to draw, in order. By default all.
    """
    names = _names(measures["aoi"], names)
    for row, name in enumerate(names):
        dwell = measures.filter(aoi=name)["dwell"].drop_nulls().to_numpy()
        if len(dwell):
            axes.barh(row, dwell.mean(), color=SERIES_COLOURS[row % len(SERIES_COLOURS)], alpha=0.8)
        if 1 < len(dwell) <= 300:
            axes.plot(
                dwell,
                row + np.linspace(-0.25, 0.25, len(dwell)),
                ".",
                color=INK,
                markersize=3,
                alpha=0.6,
            )
    axes.set_yticks(range(len(names)), map(literal, names))
    axes.set(xlabel="seconds per trial", ylim=(len(names) - 0.4, -0.6), xlim=(0, None))
    title(axes, "Dwell")
    tidy(axes)


def plot_transitions(
    axes: Axes, transitions: pl.DataFrame, names: Sequence[str] | None = None
) -> None:
    """The counts of `aoi_transitions`, added up over trials.

    Args:
        axes: Where to draw.
        transitions: A result of `aoi_transitions`.
        names: The areas to draw, in order. By default all.
    """
    names = _names(pl.concat([transitions["source"], transitions["target"]]), names)
    place = {name: index for index, name in enumerate(names)}
    counts = np.zeros((len(names), len(names)))
    for source, target, count in transitions.select("source", "target", "count").iter_rows():
        if source in place and target in place:
            counts[place[source], place[target]] += count
    if not counts.any():
        return say_empty(axes, "No transitions")
    edges = np.arange(len(names) + 1) - 0.5
    axes.pcolormesh(
        edges, edges, np.ma.masked_equal(counts, 0), cmap="Blues", vmin=-0.15 * counts.max()
    )
    for row, column in np.argwhere(counts):
        colour = "white" if counts[row, column] > 0.55 * counts.max() else INK
        axes.text(
            column,
            row,
            f"{counts[row, column]:g}",
            ha="center",
            va="center",
            color=colour,
            fontsize=8,
        )
    labels = [*map(literal, names)]
    axes.set_xticks(range(len(names)), labels, rotation=35, ha="right", rotation_mode="anchor")
    axes.set_yticks(range(len(names)), labels)
    axes.set(xlabel="to", ylabel="from", ylim=(edges[-1], edges[0]))
    title(axes, "Transitions")
    return tidy(axes)


def plot_looks_over_time(
    axes: Axes, over_time: pl.DataFrame, names: Sequence[str] | None = None
) -> None:
    """The share of time on each area, as a line for each.

    Args:
        axes: Where to draw.
        over_time: A result of `looks_over_time`.
        names: The areas to draw, in order. By default all.
    """
    if over_time.is_empty():
        return say_empty(axes, "No looks")
    names = _names(over_time["aoi"], names)
    lines = []
    for row, name in enumerate(names):
        own = over_time.filter(aoi=name).sort("onset")
        colour = SERIES_COLOURS[row % len(SERIES_COLOURS)]
        lines += axes.plot((own["onset"] + own["offset"]) / 2, own["share"], color=colour)
    axes.legend(
        lines,
        [*map(literal, names)],
        frameon=False,
        fontsize=9,
        loc="upper left",
        bbox_to_anchor=(1, 1),
    )
    axes.set(xlabel="time from the trial's onset (s)", xlim=(0, None), ylim=(0, None))
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    title(axes, "Looks over time")
    return tidy(axes)


def _names(found: pl.Series, chosen: Sequence[str] | None) -> list[str]:
    return found.unique(maintain_order=True).to_list() if chosen is None else list(chosen)
