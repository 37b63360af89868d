"""Predictions against PERCLOS, as in Figure 4 and Table I of Gao, Zhang, Zheng and Lu (2015)."""

import numpy as np
import polars as pl
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from gazelab.fatigue.eog import Movements
from gazelab.fatigue.model.evaluation import Evaluation
from gazelab.report.formatting import AS_IS, MOST_ROWS, NUMBER, count, rounded, table_block
from gazelab.report.page import Block, Findings, Folded, Headline, Headlines, Picture, Section, Text
from gazelab.report.plots.style import (
    BLUE,
    INK,
    KIND_COLOURS,
    MUTED,
    ORANGE,
    RULE,
    literal,
    new_figure,
    tidy,
    title,
)

_SESSIONS_IN_VIEW, _MOST_SESSIONS = 3, 60
_COLUMNS = {
    "session": ("Session", AS_IS),
    "segment": ("Test segment", AS_IS),
    "windows": ("Windows", AS_IS),
    "mse": ("MSE", NUMBER),
    "r": ("r", NUMBER),
    "baseline_mse": ("MSE of the training mean", NUMBER),
    "linear_mse": ("MSE, linear", NUMBER),
    "linear_r": ("r, linear", NUMBER),
}


def fatigue_section(result: Evaluation, heading: str = "Does it follow PERCLOS?") -> Section:
    means = result.means
    headlines = [
        Headline(
            "\u2013" if means["r"] is None else f"{means['r']:.2f}",
            "mean correlation",
            f"over {count(result.scores['r'].count(), 'test segment')}",
        ),
        Headline(rounded(means["mse"]), "mean squared error", "of PERCLOS as a share"),
        Headline(rounded(means["baseline_mse"]), "baseline", "always the training mean"),
    ]
    if "linear_mse" in means:
        headlines.append(
            Headline(rounded(means["linear_mse"]), "linear baseline", "ridge regression")
        )
    sessions = result.windows.partition_by("session")
    pictures = [
        Picture.of(
            session_figure(windows),
            f"{windows['session'][0]}: PERCLOS, and the prediction where it was tested."
            + " Grey windows are gaps, which neither train nor test." * ("gap" in windows["role"]),
        )
        for windows in sessions[:_MOST_SESSIONS]
    ]
    blocks: list[Block] = [Text(result.text), Headlines(headlines)]
    blocks += [Findings(result.findings)] if result.findings else []
    blocks += pictures[:_SESSIONS_IN_VIEW]
    if others := pictures[_SESSIONS_IN_VIEW:]:
        blocks.append(Folded(count(len(others), "more session"), others))
    if len(sessions) > _MOST_SESSIONS or len(result.scores) > MOST_ROWS:
        blocks.append(
            Text("This page shows the first sessions only. The table of scores has them all.")
        )
    blocks.append(table_block(result.scores.head(MOST_ROWS), _COLUMNS, "Each test segment."))
    return Section(heading, blocks)


def session_figure(windows: pl.DataFrame) -> Figure:
    """One session of `Evaluation.windows`."""
    drawing = new_figure(3.0)
    axes = drawing.add_subplot()
    windows = windows.with_columns(minute=(pl.col("onset") + pl.col("offset")) / 120)
    axes.plot(windows["minute"], windows["perclos"], color=BLUE, lw=1.5, label="PERCLOS")
    # A detector's own scale, such as 1 to 9, would flatten the PERCLOS curve.
    has_own_scale = bool((windows["prediction"].abs() > 2).any())
    scale = axes.twinx() if has_own_scale else axes
    for index, part in enumerate(windows.drop_nulls("segment").partition_by("segment")):
        hidden = "_" * bool(index)
        scale.plot(
            part["minute"], part["prediction"], color=ORANGE, lw=2, label=f"{hidden}prediction"
        )
        axes.plot(
            part["minute"], part["baseline"], ":", color=MUTED, label=f"{hidden}training mean"
        )
    gaps = (windows["role"] == "gap").to_list()
    axes.fill_between(
        windows["minute"],
        0,
        1,
        gaps,
        transform=axes.get_xaxis_transform(),
        color=RULE,
        lw=0,
        alpha=0.6,
    )
    axes.set(xlabel="time (min)", ylabel="PERCLOS", ylim=(0, None))
    axes.margins(x=0)
    for each in {axes, scale}:
        tidy(each)
    if has_own_scale:
        scale.set_ylabel("prediction")
    title(axes, literal(windows["session"][0]))
    drawing.legend(loc="outside upper right", frameon=False, ncols=3, fontsize=9)
    return drawing


def eog_figure(found: Movements, start_s: float, seconds: float = 30.0) -> Figure:
    """A stretch of the channels, with the events shaded."""
    eog = found.eog
    roles = [role for role in ("vertical", "horizontal") if getattr(eog, role) is not None]
    drawing = new_figure(0.6 + 1.6 * len(roles))
    rows = drawing.subplots(len(roles), sharex=True, squeeze=False)[:, 0]
    first = max(0, round((start_s - eog.start_s) * eog.rate_hz))
    for axes, role in zip(rows, roles, strict=True):
        values = getattr(eog, role)[first : first + round(seconds * eog.rate_hz)]
        time = eog.start_s + (first + np.arange(len(values))) / eog.rate_hz
        axes.plot(time, values - np.nanmedian(values), color=INK, lw=0.6)
        axes.set(ylabel=role + " (\u00b5V)" * eog.in_microvolts, xlim=(time[0], time[-1]))
        tidy(axes)
    _shade(rows[0], found.blinks, KIND_COLOURS["blink"], "blink")
    _shade(rows[-1], found.slow, KIND_COLOURS["pursuit"], "slow eye movement")
    _shade(rows[-1], found.rapid, KIND_COLOURS["saccade"], "rapid eye movement")
    rows[-1].set_xlabel("time (s)")
    drawing.legend(loc="outside upper right", frameon=False, ncols=3, fontsize=9)
    return drawing


def _shade(axes: Axes, events: pl.DataFrame, colour: str, label: str) -> None:
    spans = events.select("onset", pl.col("offset") - pl.col("onset")).rows()
    transform = axes.get_xaxis_transform()
    axes.broken_barh(spans, (0, 1), transform=transform, color=colour, alpha=0.3, lw=0, label=label)
