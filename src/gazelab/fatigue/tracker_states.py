"""Closure as Gao, Zhang, Zheng and Lu (2015) read it from a tracker: blinks and "CLOS".

CLOS is the time in none of the tracker's states. A slow or long closure is no blink to a tracker:
it just stops reporting fixations and saccades.
"""

import numpy as np
import polars as pl

from gazelab.core.arrays import Booleans, Floats
from gazelab.core.errors import InputError
from gazelab.core.recording import EyeState, Recording
from gazelab.events.blinks import flagged_blinks

_NOT_OPEN = ("blink", "lost")
# These give gaze with the eyes shut, and lose it only when the glasses are off.
_LOSE_GAZE_WHEN_OFF = ("pupil_cloud", "pupil_native")


def closed_samples(
    recording: Recording, states: pl.Series | None, name: str
) -> tuple[Floats, bool]:
    """1, 0 or NaN for each sample, and whether closure is inferred from lost tracking."""
    samples, events = recording.samples, recording.vendor_events
    closed = np.zeros(len(samples), bool) if states is None else _is(states, EyeState.CLOSED)
    gaze_is_no_sign = recording.metadata.get("format") in _LOSE_GAZE_WHEN_OFF
    if states is not None and (events.is_empty() or gaze_is_no_sign):
        return np.where(_is(states, EyeState.NOT_SEEN), np.nan, closed).astype(float), False
    if gaze_is_no_sign:
        raise InputError(
            f"{name} has neither blinks nor lid opening, and these glasses report gaze while the "
            "eyes are shut. Export the blinks too, or give the eye video."
        )
    if recording.metadata.get("format") == "jspsych":
        raise InputError(
            f"{name}: WebGazer reports gaze while the eyes are shut, so its data cannot show "
            "closure. Give a video of the face."
        )
    # SMI keeps writing positions through CLOS, so only its labels show it.
    if recording.metadata.get("manufacturer") == "SMI" and _tells_open_eyes(events):
        return (~_open_at(samples["time"].to_numpy(), events)).astype(float), True
    closed = closed | flagged_blinks(samples)
    if len(events):
        times, eyes = samples["time"].to_numpy(), events.partition_by("eye")
        closed = closed | np.all([within(times, eye.filter(kind="blink")) for eye in eyes], axis=0)
    return (closed | samples["x"].is_null().to_numpy()).astype(float), True


def closed_between_events(recording: Recording, name: str) -> tuple[Floats, Floats, Floats]:
    """Onsets, offsets and closure, for a file of events with no samples."""
    events, trials = recording.vendor_events, recording.trials.drop_nulls(["onset", "offset"])
    if events.is_empty():
        raise InputError(f"{name} holds no samples and no events. Export it again.")
    if not _tells_open_eyes(events):
        raise InputError(
            f"{name} has no samples, and without both fixations and saccades the time between "
            "its events cannot be told from closed eyes. Export the samples or all events."
        )
    start, end = events["onset"].min(), events["offset"].max()
    bounds = pl.concat([table[edge] for table in (events, trials) for edge in ("onset", "offset")])
    edges = bounds.filter(bounds.is_between(start, end)).unique().sort().to_numpy()
    onset = edges[:-1]
    recorded = within(onset, events)
    # An EyeLink calls every loss a blink, so there a gap is a pause between blocks.
    if recording.metadata.get("manufacturer") != "SR Research":
        recorded |= within(onset, trials) if len(trials) else True
    return onset, edges[1:], np.where(recorded, 1.0 - _open_at(onset, events), np.nan)


def _is(states: pl.Series, state: EyeState) -> Booleans:
    return (states == state.value).to_numpy()


def _tells_open_eyes(events: pl.DataFrame) -> bool:
    return {"fixation", "saccade"} <= set(events["kind"].unique())


def _open_at(times: Floats, events: pl.DataFrame) -> Booleans:
    """Whether either eye is open. A blink outweighs the saccade that some trackers put round it."""
    is_open, shut = np.zeros(len(times), bool), pl.col("kind").is_in(_NOT_OPEN)
    for eye in events.partition_by("eye"):
        is_open |= within(times, eye.filter(~shut)) & ~within(times, eye.filter(shut))
    return is_open


def within(times: Floats, intervals: pl.DataFrame) -> Booleans:
    begun, ended = (
        np.searchsorted(intervals[edge].sort(), times, "right") for edge in ("onset", "offset")
    )
    return np.asarray(begun > ended)
