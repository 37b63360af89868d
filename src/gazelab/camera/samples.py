"""A tracker's samples as a table, and what later frames allow: finding blinks, and smoothing."""

from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from gazelab.camera.face.eyes import blinking
from gazelab.camera.tracker import Sample
from gazelab.core.errors import InputError
from gazelab.core.recording import EyeState, Recording
from gazelab.core.recording.metadata import Metadata

_GAZE = ("x", "y", "off_screen", "camera_x_cm", "camera_y_cm", "error")
_SCHEMA = {
    "frame": pl.Int64,
    "time": pl.Float64,
    **dict.fromkeys(Sample._fields, pl.Float64),
    "state": pl.String,
    "off_screen": pl.Boolean,
    "file": pl.String,
}
_CHUNK_ROWS = 2000


class SampleTable:
    """Rows packed into tables as they come: Python objects would take five times the memory."""

    def __init__(self) -> None:
        self._chunks: list[pl.DataFrame] = []
        self._open: list[tuple[Any, ...]] = []

    def __bool__(self) -> bool:
        return bool(self._chunks or self._open)

    def add(self, frame: int, time: float | None, sample: Sample, file: str | None = None) -> None:
        self._open.append((frame, time, *sample, file))
        if len(self._open) == _CHUNK_ROWS:
            self._chunks, self._open = [*self._chunks, self._packed()], []

    def finished(self, open_gap: float, stranger_until: float) -> pl.DataFrame:
        """The table with its blinks, and without the samples of someone else's face."""
        table = pl.concat([*self._chunks, self._packed()])
        table = table if table["file"].is_not_null().any() else table.drop("file")
        return _with_blinks(_unseen_until(table, stranger_until), open_gap)

    def _packed(self) -> pl.DataFrame:
        return pl.DataFrame(self._open, schema=_SCHEMA, orient="row")


def _unseen_until(samples: pl.DataFrame, time: float) -> pl.DataFrame:
    early = pl.col("time") <= time
    return samples.with_columns(
        pl.when(early).then(pl.lit(value, samples[name].dtype)).otherwise(name).alias(name)
        for name, value in Sample()._asdict().items()
    )


def _with_blinks(samples: pl.DataFrame, open_gap: float) -> pl.DataFrame:
    times = None if samples["time"].has_nulls() else samples["time"].to_numpy()
    closed = pl.Series(blinking(times, samples["lid_gap"].to_numpy(), open_gap))
    return samples.with_columns(
        *(pl.when(~closed).then(name).alias(name) for name in _GAZE),
        confidence=pl.when(closed).then(0.0).otherwise("confidence"),
        state=pl.when(closed).then(pl.lit(EyeState.CLOSED.value)).otherwise("state"),
    )


_REACH = 2.0  # times the usual step between samples: beyond it, a neighbour is another fixation


def smooth(recording: Recording, window_ms: float = 300) -> Recording:
    """Average each sample with those near it in both time and place.

    What counts as near in place follows the recording's own noise. The window is centred, so
    nothing is delayed, and it reaches across neither lost samples nor gaps.

    Args:
        recording: Gaze with times.
        window_ms: The whole width of the window.
    """
    samples = recording.samples
    if samples["time"].has_nulls():
        raise InputError("Stills have no time to smooth over. Give their rate with `fps`.")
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
    metadata: Metadata = {**recording.metadata, "smoothed_ms": window_ms}
    return replace(recording, samples=samples.with_columns(smoothed), metadata=metadata)
