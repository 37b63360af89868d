"""What the learned session detector sees of each frame: gaze differences and pooled scores."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from gazelab.core.arrays import Floats
from gazelab.core.clock import sampling_interval
from gazelab.wearable import Footage, without_head_motion

HALF_WINDOW_S = 1.0
GAZE_STEP_S = 1 / 15
POOLED_STEPS = 5

_STILL_DEG = 0.2
_LONGEST_FRAME_S = 0.25
_NAME = pl.concat_str("subject", "relation", "object", separator=" | ", ignore_nulls=True)


def frame_table(footage: Footage, motion: pl.DataFrame) -> pl.DataFrame:
    """A row per scene frame: `frame`, `time`, and the gaze as `x`, `y` in pixels, null if lost.

    `world_x`, `world_y` are the gaze in degrees with the head's motion taken out. Only their
    differences mean something.
    """
    times = footage.scene.times
    steady = replace(footage, recording=without_head_motion(footage.recording, motion))
    gaze, world = footage.gaze_at(times), steady.gaze_at(times) / footage.px_per_degree
    columns = dict(zip(("x", "y", "world_x", "world_y"), [*gaze.T, *world.T], strict=True))
    table = pl.DataFrame({"time": times, **columns}, nan_to_null=True)
    return table.select(pl.int_range(pl.len()).alias("frame"), pl.all())


def frame_spans(frames: pl.DataFrame) -> pl.DataFrame:
    """Each frame's `onset` and `offset`. None reaches across a gap between two parts."""
    step = pl.col("time").diff().shift(-1)
    length = (
        pl.when(step <= _LONGEST_FRAME_S).then(step).otherwise(sampling_interval(frames["time"]))
    )
    return frames.select(onset="time", offset=pl.col("time") + length)


def commonest_triplets(scores: Sequence[pl.DataFrame], masked: bool, most: int) -> list[str]:
    """The triplets and lone objects with the most score, as `subject | relation | object`."""
    totals = pl.concat([_named(table, masked) for table in scores]).group_by("name").sum()
    ranked = totals.filter(pl.col("value") > 0).sort("value", "name", descending=[True, False])
    return ranked["name"].head(most).to_list()


class FrameFeatures:
    """The detector's input around any times of one recording. Windows are in seconds, not frames.

    `masked` weights each score by its nearness to the gaze.
    """

    def __init__(
        self, frames: pl.DataFrame, scores: pl.DataFrame, triplets: Sequence[str], masked: bool
    ) -> None:
        self._times = frames["time"].to_numpy()
        self._gaze = frames.select("world_x", "world_y").to_numpy()
        self._analysed = np.unique(scores["time"].to_numpy())
        named = _named(scores, masked)
        rows = np.searchsorted(self._analysed, named["time"].to_numpy())
        numbers = {name: number for number, name in enumerate(triplets, 1)}
        columns = named["name"].replace_strict(numbers, default=0, return_dtype=pl.Int64).to_numpy()
        # Column 0 is the best of all scores, so that a thing which training never saw still counts.
        matrix = np.zeros((len(self._analysed), 1 + len(triplets)))
        for column in (columns, np.zeros_like(columns)):
            np.maximum.at(matrix, (rows, column), named["value"].to_numpy())
        self._totals = np.vstack([np.zeros(matrix.shape[1]), matrix.cumsum(axis=0)])

    def __call__(self, times: Floats) -> Floats:
        return np.hstack([self._gaze_differences(times), self._pooled_scores(times)])

    def _gaze_differences(self, times: Floats) -> Floats:
        """Each step's log length, since its direction says nothing, and whether it is lost."""
        reach = round(HALF_WINDOW_S / GAZE_STEP_S)
        at = times[:, None] + GAZE_STEP_S * np.arange(-reach, reach + 1)
        path = [np.interp(at, self._times, axis, np.nan, np.nan) for axis in self._gaze.T]
        steps = np.hypot(*np.diff(path, axis=-1))
        return np.hstack([np.nan_to_num(np.log1p(steps / _STILL_DEG)) / 2, np.isnan(steps)])

    def _pooled_scores(self, times: Floats) -> Floats:
        """The mean matrix of each step; for a step with no analysed frame, the nearest one."""
        if not len(self._analysed):
            return np.zeros((len(times), POOLED_STEPS * self._totals.shape[1]))
        edges = times[:, None] + np.linspace(-HALF_WINDOW_S, HALF_WINDOW_S, POOLED_STEPS + 1)
        bounds = np.searchsorted(self._analysed, edges)
        borders = (self._analysed[1:] + self._analysed[:-1]) / 2
        nearest = np.searchsorted(borders, (edges[:, 1:] + edges[:, :-1]) / 2)
        is_empty = bounds[:, 1:] == bounds[:, :-1]
        first = np.where(is_empty, nearest, bounds[:, :-1])
        after = np.where(is_empty, nearest + 1, bounds[:, 1:])
        means = (self._totals[after] - self._totals[first]) / (after - first)[..., None]
        return np.asarray(means.reshape(len(times), -1))


def _named(scores: pl.DataFrame, masked: bool) -> pl.DataFrame:
    weight = pl.col("gaze_weight").fill_null(0) if masked else 1
    found = scores.drop_nulls(["subject", "score"])
    return found.select("time", name=_NAME, value=(pl.col("score") * weight).cast(pl.Float64))
