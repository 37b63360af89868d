"""Plots of gaze in time and of its events. Each function draws on the axes that it is given."""

import numpy as np
import polars as pl
from matplotlib.axes import Axes
from matplotlib.ticker import FuncFormatter, LogLocator, NullLocator

from gazelab.core.recording import Recording
from gazelab.events.measures.summary import fit_main_sequence, sized_saccades
from gazelab.events.sampling import Sampling
from gazelab.report.plots.style import (
    BLUE,
    INK,
    KIND_COLOURS,
    MUTED,
    ORANGE,
    RULE,
    say_empty,
    tidy,
    title,
)


def plot_trace(
    axes: Axes,
    recording: Recording,
    events: pl.DataFrame,
    column: str = "x",
    start_s: float = -np.inf,
    end_s: float = np.inf,
) -> None:
    """One column of the samples against time, coloured by event, with blinks and loss shaded.

    Args:
        axes: Where to draw.
        recording: The recording.
        events: One eye's events, as from `detect_events`.
        column: The samples' column to draw.
        start_s: The first time shown.
        end_s: The last.
    """
    sampling = Sampling.of(recording)
    shown = slice(*np.searchsorted(sampling.time, [start_s, end_s]))
    time, value = sampling.time[shown], recording.samples[column][shown].cast(float).to_numpy()
    events = events.filter(pl.col("offset") > start_s, pl.col("onset") < end_s).sort("onset")
    latest = np.searchsorted(events["onset"].to_numpy(), time, side="right")
    within = time < np.r_[-np.inf, events["offset"].to_numpy()][latest]
    kinds = ["", *KIND_COLOURS]
    codes = [0, *(kinds.index(kind) if kind in kinds else 0 for kind in events["kind"])]
    code = np.where(within, np.array(codes)[latest], 0)
    gaps = np.flatnonzero(~sampling.joined[shown])
    for number, kind in enumerate(kinds):
        own = code == number
        if own.any():
            # Reaching one sample on joins each event's line to the next.
            line = np.where(own | np.r_[False, own[:-1]], value, np.nan)
            broken = np.insert(time, gaps, np.nan), np.insert(line, gaps, np.nan)
            axes.plot(*broken, color=KIND_COLOURS.get(kind, MUTED), linewidth=1, label=kind or None)
    for kind in ("blink", "lost"):
        spans = events.filter(kind=kind).select("onset", pl.col("offset") - pl.col("onset")).rows()
        bars = axes.broken_barh(spans, (0, 1), transform=axes.get_xaxis_transform())
        bars.set(color=KIND_COLOURS[kind], alpha=0.2, linewidth=0)
    unit = recording.unit if column[-1] in "xy" else recording.metadata.get(f"{column}_unit")
    axes.set(xlabel="time (s)", ylabel=f"{column} ({unit})" if unit else column)
    if len(time) > 1 and time[-1] > time[0]:
        axes.set_xlim(time[0], time[-1])
    axes.yaxis.set_inverted(column.endswith("y"))
    tidy(axes)


def plot_main_sequence(axes: Axes, events: pl.DataFrame) -> None:
    """Saccades' peak velocity against amplitude, or their duration if there are no velocities.

    Args:
        axes: Where to draw.
        events: One eye's events, as from `detect_events`.
    """
    saccades = sized_saccades(events)
    if saccades.is_empty():
        return say_empty(axes, "No saccade with a known size")
    unit = _unit(events)
    if (saccades["peak_velocity"] > 0).any():
        values, label = saccades["peak_velocity"], f"peak velocity ({unit}/s)"
    else:
        values, label = 1000 * (saccades["offset"] - saccades["onset"]), "duration (ms)"
    amplitude, values = saccades["amplitude"].filter(values > 0), values.filter(values > 0)
    fade = float(np.clip(12 / max(len(values), 1) ** 0.5, 0.08, 0.8))
    axes.scatter(amplitude, values, s=6 + 18 * fade, color=ORANGE, alpha=fade, linewidths=0)
    if fit := fit_main_sequence(events):
        ends = np.quantile(amplitude.to_numpy(), [0.01, 0.99])
        formula = f"{float(f'{fit[0]:.3g}'):g} \u00d7 amplitude ^ {fit[1]:.2f}"
        axes.plot(ends, fit[0] * ends ** fit[1], color=INK, linewidth=1, label=formula)
        axes.legend(frameon=False, fontsize=9, loc="upper left")
    axes.set(xscale="log", yscale="log", xlabel=f"amplitude ({unit})", ylabel=label)
    for axis in (axes.xaxis, axes.yaxis):
        low, high = axis.get_view_interval()
        steps = (1,) if high / low > 300 else (1, 2, 5) if high / low > 4 else range(1, 10)
        axis.set_major_locator(LogLocator(subs=steps))
        axis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}"))
        axis.set_minor_locator(NullLocator())
    title(axes, "Main sequence")
    return tidy(axes)


def plot_fixation_durations(axes: Axes, events: pl.DataFrame) -> None:
    """A histogram of the fixations' durations.

    Args:
        axes: Where to draw.
        events: One eye's events, as from `detect_events`.
    """
    fixations = events.filter(kind="fixation")
    _histogram(axes, 1000 * (fixations["offset"] - fixations["onset"]), BLUE, "Fixations")
    axes.set_xlabel("duration (ms)")


def plot_saccade_amplitudes(axes: Axes, events: pl.DataFrame) -> None:
    """A histogram of the saccades' amplitudes.

    Args:
        axes: Where to draw.
        events: One eye's events, as from `detect_events`.
    """
    _histogram(axes, sized_saccades(events)["amplitude"], ORANGE, "Saccades")
    axes.set_xlabel(f"amplitude ({_unit(events)})")


def plot_saccade_directions(axes: Axes, events: pl.DataFrame) -> None:
    """Counts of saccades by their direction on the screen. Give it polar axes.

    Args:
        axes: Where to draw.
        events: One eye's events, as from `detect_events`.
    """
    moves = sized_saccades(events).select(
        right=pl.col("end_x") - pl.col("start_x"), up=pl.col("start_y") - pl.col("end_y")
    )
    right, up = moves.drop_nulls().to_numpy().T
    if not len(right):
        return say_empty(axes, "No directions")
    width = np.pi / 12
    counts = np.bincount(np.round(np.arctan2(up, right) / width).astype(int) % 24, minlength=24)
    axes.bar(np.arange(24) * width, counts, width=width, color=ORANGE, edgecolor="white", zorder=3)
    axes.set_xticks(np.arange(4) * np.pi / 2, ["right", "up", "left", "down"])
    axes.set_yticks([])
    axes.tick_params(labelcolor=MUTED, labelsize=9)
    axes.grid(color=RULE)
    axes.spines[:].set_color(RULE)
    return title(axes, "Saccade directions")


def plot_pupil_response(axes: Axes, average: pl.DataFrame, unit: str = "%") -> None:
    """The mean change in pupil size, with a band of one standard error.

    Args:
        axes: Where to draw.
        average: A result of `average_epochs`.
        unit: That of its mean, for the label.
    """
    time, mean, error = average.select("time", "mean", "sem").to_numpy().T
    axes.axhline(0, color=RULE, linewidth=1)
    axes.fill_between(time, mean - error, mean + error, color=BLUE, alpha=0.18, linewidth=0)
    axes.plot(time, mean, color=BLUE)
    axes.set(xlabel="time in the epoch (s)", ylabel=f"pupil change ({unit})")
    axes.margins(x=0)
    tidy(axes)


def _unit(events: pl.DataFrame) -> str:
    return str(events["unit"][0]) if "unit" in events.columns and len(events) else "deg"


def _histogram(axes: Axes, series: pl.Series, colour: str, name: str) -> None:
    values = series.drop_nulls().to_numpy()
    if not len(values):
        return say_empty(axes, f"No {name.lower()} to show")
    top = 1.05 * float(np.quantile(values, 0.98, method="higher")) or 1
    bins = int(np.clip(2 * len(values) ** 0.5, 6, 30))
    axes.hist(values, bins=bins, range=(0, top), color=colour, edgecolor="white", linewidth=0.4)
    axes.axvline(float(np.median(values)), color=INK, linewidth=1, linestyle=":")
    beyond = int((values > top).sum())
    title(axes, f"{name} ({beyond:,} beyond the axis)" if beyond else name)
    axes.yaxis.get_major_locator().set_params(integer=True)  # type: ignore[call-arg]
    return tidy(axes)
