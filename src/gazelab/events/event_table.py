"""From labels in time to one row per event, with its place, size and speed."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from gazelab.core.arrays import Floats, Integers
from gazelab.events.kinds import Label, Labels, runs
from gazelab.events.trace import Trace
from gazelab.events.velocity import speed_ahead, window_span

PEAK_VELOCITY_WINDOW_S = 0.008
MEASURES = ("x", "y", "start_x", "start_y", "end_x", "end_y")
MEASURES_IN_UNIT = ("amplitude", "peak_velocity", "dispersion")


def measure_events(
    trace: Trace, native: Floats, edges: Floats, labels: Labels
) -> dict[str, NDArray[Any]]:
    """The events of one trace, placed by its `native` gaze. Only seen samples enter a measure."""
    starts, stops = runs(labels)
    kind, onset, offset = labels[starts], edges[starts], edges[stops]
    columns: dict[str, NDArray[Any]] = {"kind": kind, "onset": onset, "offset": offset}
    time, gaze = trace.time, trace.gaze
    rows = np.searchsorted(time, offset) - np.searchsorted(time, onset)
    if not trace.seen.all():
        time, gaze, native = time[trace.seen], gaze[:, trace.seen], native[:, trace.seen]
    first, after = np.searchsorted(time, onset), np.searchsorted(time, offset)
    columns["valid"] = np.where(rows > 0, (after - first) / np.maximum(rows, 1), np.nan)
    columns |= {name: np.full(len(kind), np.nan) for name in (*MEASURES, *MEASURES_IN_UNIT)}

    # A jump is measured between the samples on either side: at 30 Hz none may lie inside it.
    jump = (kind == Label.SACCADE) | (kind == Label.PSO)
    has_gaze = kind <= Label.PURSUIT
    opens, closes = np.roll(has_gaze, 1), np.roll(has_gaze, -1)
    opens[0] = closes[-1] = False
    before = np.maximum(np.searchsorted(time, onset, side="right") - 1, 0)
    first = np.where(jump & opens, before, first)
    after = np.where(jump & closes, np.minimum(after + 1, len(time)), after)
    measured = has_gaze & (after > first)
    if measured.any():
        spans = first[measured], after[measured]
        for name, values in _measures(time, gaze, native, trace.step, *spans):
            columns[name][measured] = values
    return {name: values[kind != Label.NONE] for name, values in columns.items()}


def _measures(
    time: Floats, gaze: Floats, native: Floats, step: float, first: Integers, after: Integers
) -> list[tuple[str, Floats]]:
    def over(reduction: np.ufunc, values: Floats, stop: Integers = after) -> Floats:
        # reduceat takes no index past the end, so the last sample is met on its own.
        last = values.shape[-1] - 1
        bounds = np.stack([first, stop], axis=1).ravel().clip(0, last)
        result: Floats = reduction.reduceat(values, bounds, axis=-1)[..., ::2]
        short = (stop > last) & (first < last)
        result[..., short] = reduction(result[..., short], values[..., last:])
        return result

    amplitude = np.hypot(*(gaze[:, after - 1] - gaze[:, first]))
    centre = over(np.add, native) / (after - first)
    # Only windows that lie within an event count for it. One shorter than a window has its mean.
    span = window_span(time, step, PEAK_VELOCITY_WINDOW_S)
    elapsed = time[after - 1] - time[first]
    peak = amplitude / np.where(elapsed > 0, np.maximum(elapsed, step / 2), np.nan)
    if span:
        windowed = over(np.maximum, speed_ahead(time, gaze, step, span), after - span)
        peak = np.where(after - first > span, windowed, peak)
    dispersion = (over(np.maximum, gaze) - over(np.minimum, gaze)).sum(axis=0)
    values = (*centre, *native[:, first], *native[:, after - 1], amplitude, peak, dispersion)
    return list(zip((*MEASURES, *MEASURES_IN_UNIT), values, strict=True))
