"""The drowsiness curve of one recording, with the closures and the other signs behind it."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import polars as pl
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from gazelab.fatigue.agreement import Agreement
from gazelab.fatigue.perclos import DROWSY_FROM, QUESTIONABLE_FROM
from gazelab.report.formatting import percent, span
from gazelab.report.page import Block, Headline, Headlines, Picture, Section, Text
from gazelab.report.plots import style

_SIGNS = {
    "blink_rate": ("Blinks a minute", 1),
    "blink_duration": ("Blink duration (ms)", 1000),
    "fixation_duration": ("Fixation duration (ms)", 1000),
    "saccade_speed": ("Peak saccade speed ({unit})", 1),
}
_FEW_WINDOWS = 40


def perclos_section(
    table: pl.DataFrame,
    closures: pl.DataFrame,
    whole: Mapping[str, Any],
    agreement: Agreement | None = None,
) -> Section:
    """From the results of `eye_measures` (or `perclos`), `closures` and `overall_perclos`."""
    window = span(table["offset"][0] - table["onset"][0])
    blocks: list[Block] = [
        *perclos_summary(closures, whole).blocks,
        Picture.of(
            _curve_figure(table, closures, whole),
            f"PERCLOS in windows of {window}, drawn at their middles. Below it are each closure "
            "and the share of each window in which the eyes were observed.",
        ),
    ]
    if signs := [name for name in _SIGNS if name in table and table[name].count() > 1]:
        blocks.append(Picture.of(_signs_figure(table, signs), "Other signs, in the same windows."))
    if agreement:
        blocks.append(Picture.of(_agreement_figure(agreement), str(agreement)))
    return Section("Eye closure", blocks)


def perclos_summary(closures: pl.DataFrame, whole: Mapping[str, Any]) -> Section:
    """The section without its plots."""
    blinks, sleeps = (closures.filter(kind=kind)["duration"] for kind in ("blink", "microsleep"))
    minutes = whole["valid"] * (whole["offset"] - whole["onset"]) / 60
    longest = f"the longest {span(sleeps.to_numpy().max())}" if len(sleeps) else ""
    headlines = [
        Headline(percent(whole["perclos"]), "PERCLOS", f"{whole['definition']}, whole recording"),
        Headline(
            percent(whole["valid"]), "observed", f"of {span(whole['offset'] - whole['onset'])}"
        ),
        Headline(f"{len(blinks) / minutes:.1f}", "blinks a minute", f"{len(blinks):,} in all"),
        Headline(f"{len(sleeps):,}", "microsleeps", longest),
    ]
    return Section("Eye closure", [Headlines(headlines), Text(whole["text"])])


def plot_perclos(axes: Axes, table: pl.DataFrame) -> None:
    """The curve and its sliding average over minutes. Only P80 gets the usual alarm bands."""
    _line(axes, table, table["perclos"], color=style.BLUE, alpha=0.4, lw=1, label="each window")
    _line(axes, table, table["smoothed"], color=style.BLUE, lw=2, label="sliding average")
    if table["definition"][0] == "p80":
        for level, name, dashes in (
            (QUESTIONABLE_FROM, "questionable", ":"),
            (DROWSY_FROM, "drowsy", "--"),
        ):
            axes.axhline(level, color=style.ORANGE, lw=1, ls=dashes, label=name)
    axes.set_ylim(0, max(axes.get_ylim()[1] * 1.1, 0.05))
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    axes.legend(loc="lower right", bbox_to_anchor=(1, 1), ncols=4, frameon=False, fontsize=9)
    style.title(axes, f"PERCLOS ({table['definition'][0]})")


def _line(axes: Axes, table: pl.DataFrame, values: pl.Series, **look: Any) -> None:
    marker = "o" if len(table) <= _FEW_WINDOWS else None
    axes.plot((table["onset"] + table["offset"]) / 120, values, marker=marker, ms=3, **look)
    style.tidy(axes)


def _curve_figure(table: pl.DataFrame, closures: pl.DataFrame, whole: Mapping[str, Any]) -> Figure:
    figure = style.new_figure(5.4)
    curve, each, valid = figure.subplots(3, sharex=True, height_ratios=(3, 1.5, 0.8))
    plot_perclos(curve, table)
    for kind, colour in (("blink", style.KIND_COLOURS["blink"]), ("microsleep", style.ORANGE)):
        rows = closures.filter(kind=kind)
        each.plot(rows["onset"] / 60, rows["duration"], ".", ms=4, color=colour, label=kind)
    each.set(yscale="log", ylim=(0.01, 2 * np.max(closures["duration"].to_numpy(), initial=1)))
    each.yaxis.set_major_formatter("{x:g}")
    each.minorticks_off()
    each.legend(loc="lower right", bbox_to_anchor=(1, 1), ncols=2, frameon=False, fontsize=9)
    style.title(each, "Closures (s)")
    style.tidy(each)
    _line(valid, table, table["valid"], color=style.MUTED)
    valid.set(ylim=(0, 1.1), yticks=(0, 1), xlabel="minutes")
    valid.set_xlim(whole["onset"] / 60, whole["offset"] / 60)
    valid.yaxis.set_major_formatter(PercentFormatter(1))
    style.title(valid, "Observed")
    return figure


def _signs_figure(table: pl.DataFrame, signs: list[str]) -> Figure:
    figure, rows = style.new_figure(2.1 * ((len(signs) + 1) // 2)), (len(signs) + 1) // 2
    for place, name in enumerate(signs, 1):
        axes, (heading, scale) = figure.add_subplot(rows, 2, place), _SIGNS[name]
        _line(axes, table, table[name] * scale, color=style.BLUE)
        axes.set(xlabel="minutes", ylim=(0, 1.1 * axes.get_ylim()[1]))
        style.title(axes, heading.format(unit=table["speed_unit"][0]))
    return figure


def _agreement_figure(agreement: Agreement) -> Figure:
    figure, table = style.new_figure(3.4), agreement.table
    course, scatter = figure.subplots(1, 2, width_ratios=(2, 1))
    names = [style.literal(name) for name in agreement.names]
    for column, name, colour in zip(("first", "second"), names, style.SERIES_COLOURS, strict=False):
        _line(course, table, table[column], color=colour, label=f" {name}")
    course.set(xlabel="minutes", ylim=(0, None))
    course.legend(frameon=False, fontsize=9)
    style.title(course, "Two sources of PERCLOS")
    scatter.plot(table["first"], table["second"], ".", color=style.INK)
    scatter.axline((0, 0), slope=1, color=style.RULE, zorder=0)
    limits = course.get_ylim()
    scatter.set(xlabel=names[0], ylabel=names[1], xlim=limits, ylim=limits)
    for axis in (course.yaxis, scatter.xaxis, scatter.yaxis):
        axis.set_major_formatter(PercentFormatter(1, decimals=0))
    style.tidy(scatter)
    return figure
