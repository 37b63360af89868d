"""Tracked objects as moving areas of interest: which is looked at, and for how long."""

from collections.abc import Iterable, Sequence

import numpy as np
import polars as pl

from gazelab.attention.scene.detections import EDGES, centre, distance_to
from gazelab.attention.scene.graph import CLAIM_SCHEMA
from gazelab.attention.scene.tracks import TrackedStep
from gazelab.attention.scene.vocabulary import FIXTURES, WEARER
from gazelab.core.arrays import Floats
from gazelab.events.measures.looks import LOOKING, Looks, aoi_measures

_FARTHEST = 1.5  # In accuracies: gaze that is farther from a box is not on it.


def looked_at(placed: Iterable[TrackedStep], gaze: Floats, accuracy_px: float) -> pl.Series:
    """For each frame, the track that best accounts for the gaze, or null.

    Gaze at a thing spreads as the ellipse in its box does, blurred by the tracker's error. So a
    bottle wins over the table under it, even when the gaze just misses it, and the corner of a
    box, which is mostly background, counts for little.
    """
    chosen = np.zeros(len(gaze), dtype=np.int64)
    for each in placed:
        if not each.tracks:
            continue
        at = gaze[each.frames][:, None]
        # A filled ellipse has a standard deviation of a quarter of its width.
        spread = np.hypot((each.boxes[..., 2:] - each.boxes[..., :2]) / 4, accuracy_px)
        density = (np.exp(-0.5 * ((at - centre(each.boxes)) / spread) ** 2) / spread).prod(axis=-1)
        gap, is_fixture = distance_to(each.boxes, at), [t.label in FIXTURES for t in each.tracks]
        # Gaze on a person is not a near miss of the chair behind them.
        is_on_more = ((gap == 0) & ~np.array(is_fixture)).any(axis=1, keepdims=True)
        is_near = gap <= np.where(is_on_more & is_fixture, 0, _FARTHEST * accuracy_px)
        odds = np.where(is_near, density * [track.score for track in each.tracks], 0)
        numbers = np.array([track.number for track in each.tracks])
        chosen[each.frames] = numbers[odds.argmax(axis=1)] * (odds.max(axis=1) > 0)
    return pl.Series("track", chosen).replace(0, None)


def wearers_claims(claims: pl.DataFrame, frames: pl.DataFrame) -> pl.DataFrame:
    """The triplet "wearer, looking at, X" for each moment of a fixation or pursuit on a thing."""
    things = claims.filter(pl.col("relation").is_null())
    looking = frames.filter("looking").select("frame", subject_track="track")
    return (
        things.join(looking, looking.columns, "semi")
        .with_columns(
            subject=pl.lit(WEARER),
            relation=pl.lit("looking at"),
            object="subject",
            subject_track=None,
            object_track="subject_track",
        )
        .cast(CLAIM_SCHEMA)
    )


def with_events(frames: pl.DataFrame, events: pl.DataFrame) -> pl.DataFrame:
    """Each frame with the `event` that it falls in, and whether that is `looking`."""
    known = events.with_row_index("event").select("event", "kind", "onset", "offset")
    is_looking = pl.col("kind").is_in(LOOKING) & (pl.col("time") < pl.col("offset"))
    return frames.join_asof(known, left_on="time", right_on="onset").select(
        *frames.columns, "event", looking=is_looking.fill_null(False)
    )


def find_looks(frames: pl.DataFrame, events: pl.DataFrame) -> pl.DataFrame:
    """Fixations and pursuits, divided where gaze passes from one thing to another.

    A row has `event, onset, offset, track, label`, with nulls for a look at nothing known.
    """
    looking = events.with_row_index("event").filter(pl.col("kind").is_in(LOOKING))
    pieces = (
        frames.filter("looking", pl.col("x").is_not_null())
        .group_by(piece=pl.struct("event", "track").rle_id(), maintain_order=True)
        .agg(pl.first("event", "track"), label=pl.first("looked_at"), start=pl.first("time"))
        .join(looking.select("event", "onset", "offset"), "event", maintain_order="left")
    )
    is_first = pl.col("event").is_first_distinct()
    return pieces.select(
        pl.col("event").cast(pl.Int64),
        onset=pl.when(is_first).then("onset").otherwise("start"),
        offset=pl.col("start").shift(-1).over("event").fill_null(pl.col("offset")),
        track="track",
        label="label",
    )


def dwell_by(column: str, looks: pl.DataFrame, objects: pl.DataFrame) -> pl.DataFrame:
    """`aoi_measures` for each `label` or each `track`, longest dwell first.

    `in_view` is the seconds for which it was tracked.
    """
    keys: Sequence[str] = ("label",) if column == "label" else ("track", "label")
    name = pl.col(column).cast(pl.String)
    shown = (
        objects.unique([column, "onset"], maintain_order=True)
        .group_by(keys, maintain_order=True)
        .agg(pl.min("onset"), pl.max("offset"), in_view=(pl.col("offset") - pl.col("onset")).sum())
        .with_columns(aoi=name)
    )
    nothing = pl.lit(None, pl.Float64)
    table = looks.with_row_index("step").with_columns(trial=pl.lit(""), aoi=name, innermost=True)
    areas = shown.select("onset", trial=pl.lit(""), name="aoi", order=nothing, time=nothing)
    measures = aoi_measures(Looks(table.cast({"step": pl.Int64}), areas, pl.DataFrame()))
    return (
        shown.join(measures.drop("trial"), "aoi", maintain_order="left")
        .drop("aoi")
        .sort("dwell", descending=True, maintain_order=True, nulls_last=True)
    )


def object_table(claims: pl.DataFrame, steps: pl.DataFrame) -> pl.DataFrame:
    """A row per step and tracked object, with its box in the step's first frame."""
    return (
        claims.filter(pl.col("relation").is_null())
        .join(steps, "frame", maintain_order="left")
        .select(
            "frame",
            "onset",
            "offset",
            pl.col("subject_track").alias("track"),
            pl.col("subject").alias("label"),
            "score",
            *(pl.col(f"subject_{edge}").cast(pl.Float64).round(1).alias(edge) for edge in EDGES),
        )
    )


def as_aois(objects: pl.DataFrame) -> pl.DataFrame:
    """The tracks as key frames of moving areas, in the layout that `read_aois` reads."""
    named = objects.with_columns(name=pl.format("{} {}", "label", "track"))
    lasts = named.unique("track", keep="last", maintain_order=True)
    return pl.concat(
        [named.select("name", *EDGES, time="onset"), lasts.select("name", *EDGES, time="offset")]
    ).sort("name", "time")


def with_key_frames(sessions: pl.DataFrame, frames: pl.DataFrame) -> pl.DataFrame:
    """Each session with what it `looked_at` most, and as `key_frame` the middle frame of those."""
    during = frames.join_asof(
        sessions.select("session", "onset", "offset"), left_on="time", right_on="onset"
    ).filter(pl.col("time") < pl.col("offset"))
    is_named = pl.col("looked_at").is_not_null()
    commonest = (
        during.group_by("session", "looked_at", maintain_order=True)
        .agg(count=pl.len(), key_frame=pl.col("frame").get(pl.len() // 2))
        .sort(is_named, "count", descending=True, maintain_order=True)
        .unique("session", keep="first")
    )
    return sessions.join(commonest.drop("count"), "session", "left", maintain_order="left")
