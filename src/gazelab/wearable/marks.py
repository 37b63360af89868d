"""Points at which the wearer is known to have looked, and correcting a headset's slip by them."""

import warnings
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl

from gazelab.core.errors import GazelabWarning, InputError
from gazelab.core.recording.metadata import Metadata
from gazelab.formats.annotations.targets import read_targets
from gazelab.wearable.footage import Footage
from gazelab.wearable.stamped_video import StampedVideo, position_at

Marks = str | Path | pl.DataFrame

_SAME_CHECK_S = 2.0
_REACH_S = 0.05
_LARGEST_SLIP_DEG = 15.0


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


def correct_offsets(footage: Footage, checks: Marks) -> Footage:
    """Shift the gaze so that it meets the points that the wearer is known to have looked at.

    Marks less than two seconds apart are one check, and give their median offset. It holds from
    the check's first mark to the next check; gaze before the first check stays as it is.

    Args:
        footage: The gaze to correct.
        checks: A table, or its file, of `x`, `y` in scene pixels and a `frame` or `time` (s).

    Returns:
        Footage whose samples have a `section` from 0. `metadata["offsets"]` lists each shift as
        `onset` (s), `dx`, `dy` (pixels), `deg` and `n_marks`.
    """
    samples = footage.recording.samples
    marks = read_marks(checks, footage.scene, footage.size)
    gaze = position_at(samples, marks["time"], _REACH_S)
    dx, dy = (marks.select("x", "y").to_numpy() - gaze).T
    found = (
        marks.with_columns(dx=dx, dy=dy)
        .fill_nan(None)
        .group_by(check=(pl.col("time").diff().fill_null(0) >= _SAME_CHECK_S).cum_sum())
        .agg(pl.col("dx", "dy").median(), onset=pl.col("time").min(), n_marks=pl.col("dx").count())
        .sort("onset")
        .select("onset", "dx", "dy", "n_marks")
        .with_columns(deg=(pl.col("dx") ** 2 + pl.col("dy") ** 2).sqrt() / footage.px_per_degree)
    )
    is_slip = (found["deg"] <= _LARGEST_SLIP_DEG).fill_null(False)
    if not is_slip.all():
        fault = (
            f"At the check at {', '.join(f'{at:.2f}' for at in found['onset'].filter(~is_slip))} s "
            f"the gaze is lost, or over {_LARGEST_SLIP_DEG:g} degrees from the mark."
        )
        if not is_slip.any():
            raise InputError(f"{fault} Mark moments at which the wearer looks at the point.")
        warnings.warn(f"{fault} The section before it goes on.", GazelabWarning, stacklevel=2)
    found = found.filter(is_slip)
    section = np.searchsorted(found["onset"].to_numpy() - _REACH_S, samples["time"], side="right")
    shift = np.vstack([[0, 0], found.select("dx", "dy").to_numpy()])[section]
    samples = samples.with_columns(
        *(
            pl.col(f"^((left|right)_)?{axis}$") + pl.Series(along)
            for axis, along in zip("xy", shift.T, strict=True)
        ),
        section=section,
    )
    # A new block keeps the step between two sections from being taken for a saccade.
    parts = pl.struct(*{"block", "section"} & set(samples.columns))
    samples = samples.with_columns(block=parts.rle_id().cast(pl.Int32))
    metadata: Metadata = {**footage.recording.metadata, "offsets": found.to_dicts()}
    return replace(
        footage, recording=replace(footage.recording, samples=samples, metadata=metadata)
    )
