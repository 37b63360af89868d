"""A tracker's samples as a table, corrected by what later frames show."""

from typing import Any

import polars as pl

from gazelab.camera.blinks import blinking
from gazelab.camera.tracker import Sample
from gazelab.core.recording import EyeState

_GAZE = ("x", "y", "off_screen", "camera_x_cm", "camera_y_cm")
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
