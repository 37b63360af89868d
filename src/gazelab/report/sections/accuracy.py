"""Tracked gaze beside the true gaze."""

from collections.abc import Sequence

import numpy as np
import polars as pl
from matplotlib.axes import Axes
from matplotlib.patches import Rectangle

from gazelab.camera import Calibration
from gazelab.core.arrays import Image
from gazelab.core.recording import EyeState
from gazelab.core.screen import Screen
from gazelab.report.page import Headline, Headlines, Picture, Section, Text
from gazelab.report.plots.style import BLUE, INK, MUTED, ORANGE, RULE, new_figure, tidy


def accuracy_section(
    errors: pl.DataFrame, lids: pl.DataFrame, calibration: Calibration, frames: Sequence[Image]
) -> Section:
    """`errors` is from `errors_against`; `lids` has time, openness, true_openness and state."""
    means = errors.drop_nulls("error_px").mean().row(0, named=True)
    expected, summary = calibration.expected_error, calibration.summary
    share = errors["x"].count() / errors.height

    strip = new_figure(9.6 / len(frames) * frames[0].shape[0] / frames[0].shape[1])
    for index, frame in enumerate(frames, 1):
        axes = strip.add_subplot(1, len(frames), index)
        axes.imshow(frame)
        axes.set_axis_off()
    path = new_figure(5.6)
    plot_paths(path.add_subplot(), errors, calibration.screen)
    traces = new_figure(6.4)
    plot_traces(list(traces.subplots(4, sharex=True)), errors, lids)

    headlines = [
        Headline(
            f"{means['error_cm']:.2f} cm", "mean error", f"{means['error_px']:.0f} px a frame"
        ),
        Headline(
            f"{expected.cm:.2f} cm", "expected error", f"{expected.deg:.1f}°, on dots left out"
        ),
        Headline(f"{means['centre_cm']:.1f} cm", "baseline", "always the screen's centre"),
        Headline(f"{share:.0%}", "of frames have gaze", "blinks have none"),
    ]
    return Section(
        "Where did they look?",
        [
            Text(
                f"The participant calibrated on {summary.n_dots} dots, then looked at other "
                "places while their head swayed. Nothing is smoothed."
            ),
            Headlines(headlines),
            Picture.of(strip, "What the tracker saw: lids, irises and the gaze on the screen."),
            Picture.of(path, "The true and the tracked path on the screen."),
            Picture.of(traces, "The same over time. Grey bands are frames tracked as closed."),
        ],
    )


def plot_paths(axes: Axes, errors: pl.DataFrame, screen: Screen) -> None:
    width, height = screen.size_px
    axes.add_patch(Rectangle((0, 0), width, height, facecolor="#f7f9fb", edgecolor=MUTED))
    axes.plot(errors["x"], errors["y"], ".-", color=BLUE, alpha=0.45, lw=0.7, ms=6, label="tracked")
    axes.plot(errors["true_x"], errors["true_y"], color=ORANGE, lw=1.2, label="true")
    rests = errors.filter(pl.len().over("true_x", "true_y") > 2).unique(["true_x", "true_y"])
    axes.plot(rests["true_x"], rests["true_y"], "o", mec=ORANGE, mfc="none", ms=14, mew=2)
    axes.invert_yaxis()
    axes.margins(0.01)
    axes.set(aspect="equal", xlabel="x (px)", ylabel="y (px)")
    axes.legend(loc="lower right", frameon=False, ncols=2)
    tidy(axes)
    axes.spines[:].set_visible(False)


def plot_traces(rows: Sequence[Axes], errors: pl.DataFrame, lids: pl.DataFrame) -> None:
    """Four rows of axes: x, y, the error and the lids."""
    x_axes, y_axes, error_axes, lid_axes = rows
    panels = [(x_axes, errors, "x"), (y_axes, errors, "y"), (lid_axes, lids, "openness")]
    for axes, table, column in panels:
        axes.plot(table["time"], table[f"true_{column}"], color=ORANGE, lw=1.6, label="true")
        axes.plot(table["time"], table[column], color=BLUE, lw=1.1, label="tracked")
        axes.set_ylabel(column if axes is lid_axes else f"{column} (px)")
    y_axes.invert_yaxis()
    error_axes.plot(errors["time"], errors["error_cm"], color=INK, lw=1)
    error_axes.set(ylabel="error (cm)", ylim=(0, None))
    lid_axes.set_xlabel("time (s)")
    x_axes.legend(loc="upper right", frameon=False, ncols=2)
    closed = np.asarray(lids["state"] == EyeState.CLOSED.value).tolist()
    for axes in rows:
        full_height = axes.get_xaxis_transform()
        axes.fill_between(lids["time"], 0, 1, closed, transform=full_height, color=RULE, lw=0)
        axes.margins(x=0)
        tidy(axes)
