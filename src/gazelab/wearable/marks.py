"""Moments of the scene video at which the wearer is known to have looked at a point."""

from pathlib import Path

import numpy as np
import polars as pl

from gazelab.core.errors import InputError
from gazelab.formats.annotations.targets import read_targets
from gazelab.wearable.stamped_video import StampedVideo

Marks = str | Path | pl.DataFrame


def read_marks(source: Marks, scene: StampedVideo, size: tuple[int, int]) -> pl.DataFrame:
    """`time`, `x`, `y`, from a table with `x`, `y` in scene pixels and a `frame` or a `time`."""
    targets = read_targets(source)
    name, rows = targets.name, targets.rows.drop_nulls()
    if targets.key == "file" or rows.is_empty():
        raise InputError(f"{name}: give each point's x, y and its frame (from 0) or time (s).")
    when = rows[targets.key].to_numpy()
    is_frame = targets.key == "frame"
    if (outside := when >= len(scene.times) if is_frame else ~scene.covers(when)).any():
        raise InputError(
            f"{name}: {targets.key} {when[outside][0]:g} is not in {scene.name}, which has "
            f"{len(scene.times)} frames from {scene.describe_spans()}. Count from its first frame."
        )
    points = rows.select("x", "y").to_numpy()
    if (beyond := ((points < 0) | (points > size)).any(axis=1)).any() or points.max() <= 1:
        x, y = points[np.argmax(beyond)]
        raise InputError(
            f"{name}: the point {x:g}, {y:g} is not in pixels of the scene video, which is "
            f"{size[0]} x {size[1]}. Mark the points in frames of that size, from the top left."
        )
    time = scene.times[when.astype(int)] if is_frame else when
    return rows.select(pl.Series("time", time), "x", "y")
