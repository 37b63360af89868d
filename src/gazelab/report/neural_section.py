"""Rasters and firing rates."""

from collections.abc import Sequence

import numpy as np
import polars as pl
from matplotlib.axes import Axes

from gazelab.core.arrays import Floats
from gazelab.report.formatting import count
from gazelab.report.page import Block, Findings, Folded, Picture, Section, Table, Text
from gazelab.report.plots.style import BLUE, INK, new_figure, tidy
from gazelab.saliency.neural import FiringRates, Site

MOST_SITES = 12
_UNFOLDED = 3
_IMAGE_BINS = 10


def plot_raster(axes: Axes, trains: Sequence[Floats], shift_ms: float = 0) -> None:
    """A row of ticks for each trial's spikes.

    Args:
        axes: Where to draw.
        trains: Each trial's spike times, in seconds.
        shift_ms: How far to move them back, such as the latency.
    """
    times = np.concatenate(list(trains)) - shift_ms / 1000
    rows = np.repeat(np.arange(len(trains)) + 1, [len(train) for train in trains])
    axes.vlines(times, rows - 0.4, rows + 0.4, color=INK, linewidth=0.5)
    axes.set(ylim=(len(trains) + 0.5, 0.5), ylabel="Trial", yticks=sorted({1, len(trains)}))
    tidy(axes)


def plot_rate(axes: Axes, edges: Floats, rate_hz: Floats) -> None:
    """The firing rate in each bin.

    Args:
        axes: Where to draw.
        edges: The bins' edges, in seconds.
        rate_hz: Spikes a second in each bin.
    """
    axes.stairs(rate_hz, edges, fill=True, color=BLUE, alpha=0.8)
    axes.set(xlim=(edges[0], edges[-1]), xlabel="Time (s)", ylabel="Spikes a second")
    tidy(axes)


def neural_section(rates: FiringRates) -> Section:
    """Every site in a table, and a raster with its rate for those that fire fastest."""
    sites = sorted(rates.sites, key=lambda site: -site.rate_hz.mean())
    pictures: list[Block] = [_picture(site, rates.latency_ms) for site in sites[:MOST_SITES]]
    table = pl.DataFrame(
        {
            "Unit": site.unit,
            "Stimulus": site.stimulus,
            "Field (px)": f"{site.x:.0f}, {site.y:.0f}",
            "Trials": str(len(site.trains)),
            "Mean rate (Hz)": f"{site.rate_hz.mean():.1f}",
            "Peak rate (Hz)": f"{site.rate_hz.max():.1f}",
        }
        for site in rates.sites
    )
    key = (
        f"Spikes are moved back by {rates.latency_ms:g} ms, so that each stands at the frame that "
        "caused it. The rate is the mean over trials, frame by frame for a video."
    )
    blocks = [*([Findings(rates.notes)] if rates.notes else []), Text(key), *pictures[:_UNFOLDED]]
    if rest := pictures[_UNFOLDED:]:
        blocks.append(Folded(f"{len(rest)} more", rest))
    listed = Table(table, "A row for each neuron and place.", table.columns[2:])
    return Section(
        "Neural saliency", [*blocks, Folded(f"All {count(len(sites), 'site')}", [listed])]
    )


def _picture(site: Site, latency_ms: float) -> Picture:
    figure = new_figure(3.2)
    raster, rate = figure.subplots(2, 1, sharex=True)
    plot_raster(raster, site.trains, latency_ms)
    edges, rate_hz = site.edges, site.rate_hz
    if len(rate_hz) == 1:  # An image has one rate, which says nothing of the response's course.
        edges = np.linspace(edges[0], edges[-1], _IMAGE_BINS + 1)
        counts = np.histogram(np.concatenate(site.trains) - latency_ms / 1000, edges)[0]
        rate_hz = counts / (len(site.trains) * np.diff(edges))
    plot_rate(rate, edges, rate_hz)
    where = f"{site.x:.0f}, {site.y:.0f} px of {site.stimulus}"
    return Picture.of(figure, f"Unit {site.unit}, with its field at {where}.")
