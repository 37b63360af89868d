"""Triplets from any other scene-graph generator, in place of gazelab's own detections and rules."""

import numpy as np
import polars as pl

from gazelab.attention.scene.detections import Detection, without_doubles
from gazelab.attention.scene.graph import CLAIM_SCHEMA, TRIPLET
from gazelab.attention.scene.observations import Observations, Schedule
from gazelab.core.arrays import Floats
from gazelab.core.clock import sampling_interval
from gazelab.core.errors import InputError
from gazelab.formats.annotations.triplets import BOX_COLUMNS

_LONGEST_HOLD_S = 2.0
_MOST_OVERHANG = 1.45  # Boxes may reach past the frame. Those of 1080p on 720p reach 1.5.


def scheduled(times: Floats, rate_hz: float) -> Observations:
    """Observations with steps and moments, and nothing in them yet."""
    observed, schedule, step = Observations(), Schedule(rate_hz), 0
    for frame, (starts_step, is_moment) in enumerate(map(schedule, times.tolist())):
        step = frame if starts_step else step
        if is_moment:
            observed.moments.setdefault(step, []).append(frame)
    return observed


def claims_from(
    triplets: pl.DataFrame, name: str, moments: list[int], times: Floats, size: tuple[int, int]
) -> pl.DataFrame:
    """Each triplet at the moments that it spans, or at the nearest if it falls between two."""
    if "recording" in triplets and (count := triplets["recording"].drop_nulls().n_unique()) > 1:
        raise InputError(f"{name} has the triplets of {count} videos. Keep only this video's rows.")
    onset, offset = _spans(triplets, name, times)
    if len(triplets) and np.mean(onset > times[-1] + 1) + np.mean(offset < times[0] - 1) > 0.5:
        raise InputError(
            f"{name} runs from {onset.min():g} to {offset.max():g}, and the video lasts "
            f"{times[-1]:.2f} s. Give times in seconds from the video's first frame."
        )
    at = times[moments]
    first, after = np.searchsorted(at, [onset - 1e-6, offset - 1e-6])
    within = (onset <= times[-1]) & (offset >= times[0])
    first = np.minimum(first, len(at) - within)  # The last frames come after the last moment.
    after = np.minimum(np.maximum(after, (first + 1) * within), len(at))
    rows = np.repeat(np.arange(len(triplets)), after - first)
    places = np.arange(len(rows)) - np.searchsorted(rows, rows) + first[rows]
    absent = (pl.lit(None).alias(column) for column in CLAIM_SCHEMA if column not in triplets)
    return (
        _in_pixels(triplets, name, size)[rows]
        .with_columns(absent)
        .with_columns(frame=np.array(moments)[places], time=at[places])
        .with_columns(subject_track=None, object_track=None)
        .select(CLAIM_SCHEMA.names())
        .cast(CLAIM_SCHEMA)
        .sort("frame", "score", descending=[False, True], maintain_order=True)
        .unique(["frame", *TRIPLET], keep="first", maintain_order=True)
    )


def detections_in(claims: pl.DataFrame, frames: list[int]) -> dict[int, list[Detection]]:
    """The things that the triplets give boxes for, so that they too can be tracked."""
    found: dict[int, list[Detection]] = {frame: [] for frame in frames}
    for part, columns in (("subject", BOX_COLUMNS[:4]), ("object", BOX_COLUMNS[4:])):
        boxed = claims.filter(pl.col("frame").is_in(frames)).select("frame", part, *columns)
        for frame, label, *box in boxed.drop_nulls().iter_rows():
            # The score is the relation's. That the thing is there is taken as given.
            found[frame].append(Detection(label, 1.0, np.array(box)))
    return {frame: without_doubles(those) for frame, those in found.items()}


def _spans(triplets: pl.DataFrame, name: str, times: Floats) -> tuple[Floats, Floats]:
    """A triplet of one frame holds until the generator's next frame is due."""
    timed = [
        c for c in ("onset", "time", "frame") if c in triplets and not triplets[c].null_count()
    ]
    if not timed:
        raise InputError(
            f"{name} does not say when each triplet holds. Give every row a frame (from 0), a "
            "time, or an onset and an offset, in seconds from the video's first frame."
        )
    onset = triplets[timed[0]].to_numpy().astype(float)
    if timed[0] == "frame":
        if len(onset) and not 0 <= onset.min() <= onset.max() < len(times):
            raise InputError(
                f"{name} has frames {onset.min():g} to {onset.max():g}, and the video has 0 to "
                f"{len(times) - 1}. Check that it is this video's, and counts from 0."
            )
        onset = times[onset.astype(int)]
    hold = min(sampling_interval(np.unique(onset)), _LONGEST_HOLD_S)
    offset = triplets["offset"].to_numpy()
    return onset, np.where(np.isnan(offset), onset + hold, offset)


def _in_pixels(triplets: pl.DataFrame, name: str, size: tuple[int, int]) -> pl.DataFrame:
    """Boxes that all lie within 0 to 1 are fractions of the frame."""
    boxes = [column for column in BOX_COLUMNS if column in triplets]
    for own in (BOX_COLUMNS[:4], BOX_COLUMNS[4:]):
        if 0 < len(absent := [column for column in own if column not in boxes]) < len(own):
            raise InputError(f"{name} has no column {absent[0]}. Give all four edges of a box.")
    for start, end in ((BOX_COLUMNS[n], BOX_COLUMNS[n + 2]) for n in (0, 1, 4, 5)):
        if start in boxes and (triplets[end] < triplets[start]).any():
            raise InputError(
                f"{name} has a row whose {end} is less than its {start}. Give a box's edges, "
                "counted from the top left, and not its width and height."
            )
    for n, column in enumerate(BOX_COLUMNS):
        if column in boxes and (triplets[column] > _MOST_OVERHANG * size[n % 2]).any():
            raise InputError(
                f"{name} has a {column} far outside the video's {size[0]} x {size[1]} pixels. "
                "Give pixels of this video, or fractions of the frame."
            )
    if not boxes or (triplets.select(pl.max_horizontal(boxes).max()).item() or 0) > 1.5:
        return triplets
    return triplets.with_columns(pl.col(c) * size[BOX_COLUMNS.index(c) % 2] for c in boxes)
