"""From labels in time to one row per event, with its place, size and speed."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gazelab.core.arrays import AT_ONCE, Floats, Integers
from gazelab.core.intervals import runs
from gazelab.events.kinds import Label, Labels
from gazelab.events.segments import GazeSegment, speed_ahead, window_span

PEAK_VELOCITY_WINDOW_S = 0.008
MEASURES = ("x", "y", "start_x", "start_y", "end_x", "end_y")
MEASURES_IN_UNIT = ("amplitude", "peak_velocity", "dispersion")


def measure_events(
    segment: GazeSegment, native: Floats, edges: Floats, labels: Labels
) -> Iterator[dict[str, NDArray[Any]]]:
    """The events of one segment in batches, placed by its `native` gaze."""
    starts, stops = runs(labels)
    kind, onset, offset = labels[starts], edges[starts], edges[stops]
    has_gaze = np.concatenate([[False], kind <= Label.PURSUIT, [False]])
    # A jump is measured between the samples on either side: at 30 Hz none may lie inside it.
    jump = (kind == Label.SACCADE) | (kind == Label.PSO)
    first, after = np.searchsorted(segment.time, [onset, offset])
    wide_first = np.searchsorted(segment.time, onset, side="right") - 1
    events = {
        "kind": kind,
        "onset": onset,
        "offset": offset,
        "first": np.where(jump & has_gaze[:-2], wide_first, first),
        "after": np.where(jump & has_gaze[2:], np.minimum(after + 1, len(segment.time)), after),
    }
    for start, stop in zip(*runs(first // AT_ONCE), strict=True):
        yield _measure_batch(segment, native, **{name: v[start:stop] for name, v in events.items()})


def _measure_batch(
    segment: GazeSegment,
    native: Floats,
    kind: Labels,
    onset: Floats,
    offset: Floats,
    first: Integers,
    after: Integers,
) -> dict[str, NDArray[Any]]:
    """Only samples that were seen enter a measure."""
    seen = first.min() + np.flatnonzero(segment.seen[first.min() : after.max()])
    time = segment.time[seen]
    rows = np.diff(np.searchsorted(segment.time, [onset, offset]), axis=0)[0]
    seen_rows = np.diff(np.searchsorted(time, [onset, offset]), axis=0)[0]
    columns: dict[str, NDArray[Any]] = {"kind": kind, "onset": onset, "offset": offset}
    columns["valid"] = seen_rows / np.where(rows > 0, rows, np.nan)
    columns |= {name: np.full(len(kind), np.nan) for name in (*MEASURES, *MEASURES_IN_UNIT)}
    first, after = np.searchsorted(seen, [first, after])
    measured = (kind <= Label.PURSUIT) & (after > first)
    if measured.any():
        gaze = segment.gaze.take(seen, axis=1), native.take(seen, axis=1)
        for name, values in _measures(time, *gaze, segment.step, first[measured], after[measured]):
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
