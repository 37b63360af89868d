"""Plots of data quality. Each function draws on the axes that it is given."""

from typing import Any

import numpy as np
import polars as pl
from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter

from gazelab.report.plots.style import BLUE, INK, MUTED, ORANGE, say_empty, tidy, title

_EYE_COLOURS = {"left": BLUE, "right": ORANGE}


def plot_loss(axes: Axes, over_time: pl.DataFrame) -> None:
    """Data loss in each row of `quality_over_time`. Stretches with no recording are shaded.

    Args:
        axes: Where to draw.
        over_time: A result of `quality_over_time`.
    """
    onset, offset, loss = over_time.select("onset", "offset", "loss").to_numpy().T
    edges = np.r_[onset, offset[-1]]
    shade: dict[str, Any] = {"fill": True, "linewidth": 0}
    axes.stairs(
        np.isnan(loss), edges, color="#eceff3", transform=axes.get_xaxis_transform(), **shade
    )
    axes.stairs(np.nan_to_num(loss), edges, color=ORANGE, **shade)
    top = min(1, max(0.1, 1.1 * np.nan_to_num(loss).max()))
    axes.set(xlim=edges[[0, -1]], ylim=(0, top), xlabel="time (s)")
    axes.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    title(axes, "Data loss" if np.nan_to_num(loss).any() else "Data loss: none")
    tidy(axes)


def plot_precision(axes: Axes, over_time: pl.DataFrame) -> None:
    """RMS and SD precision in each row of `quality_over_time`.

    Args:
        axes: Where to draw.
        over_time: A result of `quality_over_time`.
    """
    if over_time["sd"].is_null().all():
        return say_empty(axes, "No unbroken gaze to measure precision on")
    middle = (over_time["onset"] + over_time["offset"]) / 2
    axes.plot(middle, over_time["sd"], ".-", color=MUTED, label="SD", markersize=3, linewidth=0.8)
    axes.plot(
        middle, over_time["rms_s2s"], ".-", color=BLUE, label="RMS", markersize=3, linewidth=1
    )
    axes.set(xlim=(over_time["onset"][0], over_time["offset"][-1]), xlabel="time (s)")
    axes.set_ylim(bottom=0)
    _legend(axes)
    title(axes, f"Precision ({over_time['unit'][0]})")
    return tidy(axes)


def plot_validation(axes: Axes, validations: pl.DataFrame) -> None:
    """The error in degrees at each target of each eye's last validation.

    Args:
        axes: Where to draw.
        validations: A recording's `validations`.
    """
    last = (
        validations.filter(pl.col("errors").list.len() > 0).unique("eye", keep="last").sort("eye")
    )
    if last.is_empty():
        return say_empty(axes, "No validation points")
    for row, (eye, x, y, errors) in enumerate(
        last.select("eye", "target_x", "target_y", "errors").iter_rows()
    ):
        colour = _EYE_COLOURS.get(eye, INK)
        size = 12 + 260 * np.minimum(errors, 2.5) ** 2
        axes.scatter(x, y, s=size, facecolors="none", edgecolors=colour, linewidths=1.1)
        axes.plot([], [], "o", color=colour, fillstyle="none", label=eye or "gaze")
        for target, error in zip(zip(x, y, strict=True), errors, strict=True):
            shift = (9, 1 - 8 * row)
            axes.annotate(
                f"{error:.2f}", target, shift, textcoords="offset points", fontsize=7, color=colour
            )
    axes.margins(0.15)
    axes.yaxis.set_inverted(True)
    axes.set(xlabel="x (px)", ylabel="y (px)")
    _legend(axes)
    title(axes, "Error at the last validation (deg)")
    return tidy(axes)


def plot_drift_checks(axes: Axes, checks: pl.DataFrame) -> None:
    """The error in degrees at each drift check, by eye.

    Args:
        axes: Where to draw.
        checks: A result of `tracker_drift_checks`.
    """
    if checks.is_empty():
        return say_empty(axes, "No drift checks")
    for (eye,), own in checks.sort("eye", "time").group_by("eye", maintain_order=True):
        axes.plot(
            own["time"],
            own["error"],
            "o-",
            color=_EYE_COLOURS[eye],
            markersize=4,
            linewidth=1,
            label=eye,
        )
    axes.set(xlabel="time (s)", ylim=(0, max(1, 1.1 * checks["error"].to_numpy().max())))
    _legend(axes)
    title(axes, "Error at each drift check (deg)")
    return tidy(axes)


def _legend(axes: Axes) -> None:
    corner: dict[str, Any] = {
        "loc": "lower right",
        "bbox_to_anchor": (1, 1),
        "borderaxespad": 0,
        "borderpad": 0,
    }
    axes.legend(frameon=False, fontsize=9, ncols=2, columnspacing=1, handlelength=1.2, **corner)
