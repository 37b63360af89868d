"""Curves over time with their intervals, and the clusters in which they differ."""

from collections.abc import Sequence

import numpy as np
import polars as pl
from matplotlib.axes import Axes

from gazelab.report.plots.style import INK, MUTED, RULE, SERIES_COLOURS, literal, tidy


def plot_time_course(
    axes: Axes,
    curves: pl.DataFrame,
    by: str = "level",
    *,
    levels: Sequence[str] = (),
    bin_s: float = 0,
    clusters: pl.DataFrame | None = None,
    divergence: pl.DataFrame | None = None,
) -> None:
    """Each level's mean with its interval, where at least half of its participants have data.

    Args:
        axes: Where to draw.
        curves: A result of `curve_intervals`.
        by: Its column of levels.
        levels: Their order. By default that of the table.
        bin_s: The width of a bin, whose mean is drawn at its middle.
        clusters: The rows of `cluster_test` to mark, as bars below the curves.
        divergence: Rows of `divergence_point`, marked below those.
    """
    for place, level in enumerate(levels or curves[by].unique(maintain_order=True)):
        own = curves.filter(pl.col(by).eq_missing(level))
        own = own.filter(pl.col("n") >= pl.max("n") / 2)
        time, mean, low, high = own["time", "mean", "low", "high"].cast(pl.Float64).to_numpy().T
        colour = SERIES_COLOURS[place % len(SERIES_COLOURS)]
        label = f"{literal(level or 'all')} (n = {own['n'].to_numpy().max(initial=0)})"
        axes.fill_between(time + bin_s / 2, low, high, color=colour, alpha=0.16, linewidth=0)
        # Matplotlib leaves a label that starts with _ out of the legend.
        axes.plot(time + bin_s / 2, mean, color=colour, linewidth=1.8, label=f" {label}")
    bottom, top = axes.get_ylim()
    step = (top - bottom) / 16
    if clusters is not None and len(clusters):
        axes.hlines(
            np.full(len(clusters), bottom), clusters["onset"], clusters["offset"], INK, lw=4
        )
    points = [] if divergence is None else divergence.drop_nulls("onset").iter_rows(named=True)
    for row, point in enumerate(points, 1):
        axes.plot(point["onset"], bottom - row * step, "D", color=INK, markersize=4)
        if point["high"] is not None:
            axes.hlines(bottom - row * step, point["low"], point["high"], INK, linewidth=1)
    axes.margins(x=0.01)
    if axes.get_xlim()[0] < -bin_s:
        axes.axvline(0, color=RULE, linewidth=1, zorder=0)
    axes.legend(frameon=False, fontsize=9, labelcolor=MUTED)
    axes.set_xlabel("Time (s)")
    tidy(axes)
