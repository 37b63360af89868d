"""Smoothing that calms fixations and leaves saccades sharp."""

from dataclasses import replace

import numpy as np
import polars as pl

from gazelab.core.errors import InputError
from gazelab.core.recording import Recording

_REACH = 2.0  # times the usual step between samples: beyond it, a neighbour is another fixation


def smooth(recording: Recording, window_ms: float = 300) -> Recording:
    """Average each sample with those near it in both time and place.

    What counts as near in place follows the recording's own noise. The window is centred, so
    nothing is delayed, and it reaches across neither lost samples nor gaps.
    """
    samples = recording.samples
    if samples["time"].has_nulls():
        raise InputError("Stills have no time to smooth over. Give their rate with --fps.")
    if not window_ms > 0:
        raise InputError(f"The window is {window_ms} ms. Give a positive length.")
    times, points = samples["time"].to_numpy(), samples.select("x", "y").to_numpy()
    steps = np.linalg.norm(np.diff(points, axis=0), axis=1)
    if not (steps > 0).any():
        return recording
    reach, half_window = _REACH * np.median(steps[steps > 0]), window_ms / 2000
    stretch = np.append(0, (np.isnan(steps) | (np.diff(times) <= 0)).cumsum())

    columns = [name for name in ("x", "y", "camera_x_cm", "camera_y_cm") if name in samples]
    values = samples.select(columns).to_numpy().astype(float)
    sums, weights = values.copy(), np.ones(len(times))
    for lag in range(1, len(times)):
        apart = (times[lag:] - times[:-lag]) / half_window
        pairs = np.flatnonzero((stretch[lag:] == stretch[:-lag]) & (apart <= 1))
        if not len(pairs):
            break
        away = np.linalg.norm(points[pairs + lag] - points[pairs], axis=1) / reach
        weight = np.exp(-(apart[pairs] ** 2) - away**2 / 2)
        for own, other in ((pairs, pairs + lag), (pairs + lag, pairs)):
            sums[own] += weight[:, None] * values[other]
            weights[own] += weight
    smoothed = pl.DataFrame(sums / weights[:, None], schema=columns, orient="row").fill_nan(None)
    metadata = {**recording.metadata, "smoothed_ms": window_ms}
    return replace(recording, samples=samples.with_columns(smoothed), metadata=metadata)
