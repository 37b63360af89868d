"""Attention sessions with no labels: a fixation or pursuit, long enough, on a meaningful thing."""

import warnings

import numpy as np
import polars as pl

from gazelab.core.errors import GazelabWarning
from gazelab.events import detect_events
from gazelab.events.blinks import LONGEST_BLINK_S
from gazelab.events.measures.looks import LOOKING
from gazelab.wearable import Footage, Profile, profile_named, without_head_motion

SCHEMA = pl.Schema(
    {
        "session": pl.Int64(),
        **dict.fromkeys(("onset", "offset", "duration", "attentive"), pl.Float64()),
    }
)
MIN_SCORE = MIN_GAZE_WEIGHT = 0.5

_MOST = 0.5  # The share of a session that must be attentive.


def gaze_events(footage: Footage, motion: pl.DataFrame) -> pl.DataFrame:
    """`detect_events` with the head's motion taken out, and positions in the scene frame.

    An eye that holds a still thing while the head turns is a fixation here.

    Args:
        footage: From `wearable.open_footage`.
        motion: From `wearable.measure_head_motion`.

    Returns:
        The columns of `detect_events`, and `shift_deg`: how far a fixation or pursuit starts from
        the end of the one before.
    """
    events = detect_events(without_head_motion(footage.recording, motion)).with_row_index("event")
    step = [pl.col(f"start_{axis}") - pl.col(f"end_{axis}").shift() for axis in "xy"]
    shifts = events.filter(pl.col("kind").is_in(LOOKING)).select(
        "event", shift_deg=(step[0] ** 2 + step[1] ** 2).sqrt() / footage.px_per_degree
    )
    places = (
        footage.recording.samples.select("time", "x", "y")
        .drop_nulls()
        .join_asof(events.select("event", "onset", "offset"), left_on="time", right_on="onset")
        .filter(pl.col("time") < pl.col("offset"))
        .group_by("event")
        .agg(
            pl.col("x", "y").mean(),
            pl.col("x", "y").first().name.prefix("start_"),
            pl.col("x", "y").last().name.prefix("end_"),
        )
    )
    placed = events.drop(places.columns[1:]).join(places, "event", "left", maintain_order="left")
    placed = placed.with_columns(
        pl.when(~pl.col("kind").is_in(["blink", "lost"])).then(pl.col(name))
        for name in places.columns[1:]
    )
    placed = placed.join(shifts, "event", "left", maintain_order="left")
    return placed.select(*events.columns[1:], "shift_deg")


def find_sessions(
    events: pl.DataFrame, scores: pl.DataFrame, profile: str | Profile = "human"
) -> pl.DataFrame:
    """The spans in which a fixation or pursuit stays long enough on a meaningful thing.

    Args:
        events: From `gaze_events`.
        scores: A row for each thing in each analysed frame, with `time`, `score` and
            `gaze_weight`, and a row with `time` alone for an empty frame.
        profile: A species, or a `Profile` with your own thresholds.

    Returns:
        A row per session: `session` (from 1); `onset`, `offset` and `duration` in seconds; and
        `attentive`, the share of it in which all three conditions hold.

    Examples:
        >>> look = {"kind": "fixation", "onset": 1.0, "offset": 3.0, "shift_deg": 20.0}
        >>> seen = {"time": [1.5, 2.5], "score": 0.9, "gaze_weight": 1.0}
        >>> find_sessions(pl.DataFrame(look), pl.DataFrame(seen)).rows()
        [(1, 1.0, 3.0, 2.0, 1.0)]
    """
    profile = profile_named(profile)
    looks = steady_looks(events, profile)
    long = looks.filter(pl.col("held") >= profile.min_attention_ms / 1000 - 1e-9)
    sessions = join_stretches(_meaningful_parts(long, scores), profile)
    if sessions.is_empty():
        cause = _why_none(events, looks, long, profile)
        warnings.warn(f"No attention was found: {cause}", GazelabWarning, stacklevel=2)
    return sessions


def steady_looks(events: pl.DataFrame, profile: Profile) -> pl.DataFrame:
    """Fixations and pursuits, joined over blinks and corrective saccades that stay within reach.

    `held` is the time in fixation or pursuit between `onset` and `offset`.
    """
    onset, offset = pl.col("onset"), pl.col("offset")
    goes_on = (pl.col("shift_deg") <= profile.reach_deg) & (
        onset - offset.shift() <= LONGEST_BLINK_S
    )
    return (
        events.filter(pl.col("kind").is_in(LOOKING))
        .group_by(look=(~goes_on.fill_null(False)).cum_sum(), maintain_order=True)
        .agg(onset.min(), offset.max(), held=(offset - onset).sum())
    )


def join_stretches(stretches: pl.DataFrame, profile: Profile) -> pl.DataFrame:
    """Attentive stretches (`onset`, `offset`, in order) as sessions that are mostly attentive."""
    found: list[list[float]] = []
    for onset, offset in stretches.select("onset", "offset").iter_rows():
        if found:
            start, end, attentive = found[-1]
            attentive += offset - onset
            is_brief = onset - end <= profile.max_break_ms / 1000 + 1e-9
            if is_brief and attentive > _MOST * (offset - start):
                found[-1] = [start, offset, attentive]
                continue
        found.append([onset, offset, offset - onset])
    rows = [
        (onset, offset, offset - onset, min(attentive / (offset - onset), 1.0))
        for onset, offset, attentive in found
        if attentive > 0 and attentive >= profile.min_attention_ms / 1000 - 1e-9
    ]
    return pl.DataFrame([(n, *row) for n, row in enumerate(rows, 1)], SCHEMA, orient="row")


def _meaningful_parts(looks: pl.DataFrame, scores: pl.DataFrame) -> pl.DataFrame:
    """Each analysed frame speaks for the part of its look that is nearest to it."""
    near = (pl.col("score") >= MIN_SCORE) & (pl.col("gaze_weight") >= MIN_GAZE_WEIGHT)
    time = pl.col("time")
    frames = (
        scores.group_by("time")
        # A frame in a blink has no gaze, and says nothing against the look around it.
        .agg(meaningful=near.any(), blind=pl.col("gaze_weight").count() < pl.col("score").count())
        .filter(~pl.col("blind"))
        .sort("time")
        .join_asof(looks, left_on="time", right_on="onset")
        .filter(time < pl.col("offset"))
    )
    return frames.with_columns(
        onset=((time + time.shift(1)) / 2).over("look").fill_null(pl.col("onset")),
        offset=((time + time.shift(-1)) / 2).over("look").fill_null(pl.col("offset")),
    ).filter("meaningful")


def _why_none(
    events: pl.DataFrame, looks: pl.DataFrame, long: pl.DataFrame, profile: Profile
) -> str:
    if looks.is_empty():
        lost = events.filter(pl.col("kind").is_in(["blink", "lost"]))["duration"].to_numpy().sum()
        share = lost / max(events["duration"].to_numpy().sum(), 1e-9)
        return (
            f"the gaze has no fixation or pursuit, and is lost {share:.0%} of the time. "
            "Check the eye camera and the calibration."
        )
    if long.is_empty():
        return (
            f"the longest look lasts {np.max(looks['held'].to_numpy()) * 1000:.0f} ms, and a "
            f"{profile.name}'s must last {profile.min_attention_ms:g} ms. Check the gaze for noise."
        )
    return (
        f"{len(long)} looks last long enough, but none stays on a thing that was detected. Check "
        "the calibration, and that the detector knows the things in view."
    )
