"""The one rule for which losses and closures are blinks, in events and in PERCLOS."""

from enum import Enum
from typing import NamedTuple

import numpy as np
import polars as pl

from gazelab.core.arrays import Booleans, Floats
from gazelab.core.intervals import runs, true_runs
from gazelab.core.recording import Recording
from gazelab.events.kinds import Label, Labels, Validity

LONGEST_BLINK_S = 0.5
LONGEST_GLIMPSE_S = 0.05
LONGEST_DROPOUT_S = 0.25
"""Eyes that seem open, or go unseen, for less than these two do not end a closure."""

# Tracking flickers where more than a few other spells of loss lie nearby.
_FLICKER_SPELL_S = 0.02
_FLICKER_REACH_S = 1.0
_FLICKER_SPELLS = 2
_SLACK_S = 1e-9
_GAZE_WITH_EYES_SHUT = (
    *("jspsych", "gorilla", "openface"),  # Webcams lose gaze when they lose the face.
    *("pupil_cloud", "pupil_native", "pupil_surface"),  # Glasses are off, or the surface unseen.
)
_YES, _NO = ("1", "1.0", "true", "yes"), ("0", "0.0", "false", "no")

_AWAY_S = 0.05
_LID_MOVEMENT_S, _LID_REACH_S = 0.04, 0.08


class Evidence(float, Enum):
    """What shows that the eyes are shut, with the shortest blink by that evidence in seconds."""

    LIDS = 0.015
    STATE = 0.03
    LOSS = 0.05


class Closures(NamedTuple):
    onset: Floats
    offset: Floats
    is_blink: Booleans
    in_doubt: Booleans
    """A blink's length, but amid flickering tracking: only the lid's movement can tell."""

    @property
    def is_long(self) -> Booleans:
        return np.asarray(self.offset - self.onset >= LONGEST_BLINK_S - _SLACK_S)


def find_closures(
    onset: Floats, offset: Floats, shut: Booleans, observed: Booleans, evidence: Evidence
) -> Closures:
    """The closures in sorted stretches of time, and which are neither too short nor too long.

    A mere loss must also interrupt steady tracking.
    """
    starts, stops = true_runs(shut)
    if evidence == Evidence.LOSS:  # Or a tracker that drops odd samples would never stop blinking.
        lasting = offset[stops - 1] - onset[starts] >= _FLICKER_SPELL_S
        starts, stops = starts[lasting], stops[lasting]
    if not len(starts):
        return Closures(onset[:0], offset[:0], shut[:0], shut[:0])
    at = np.concatenate([*map(np.arange, starts, stops)])
    ends = onset[at[1:]] - offset[at[:-1]] > LONGEST_DROPOUT_S
    for near in np.flatnonzero(~ends & (np.diff(at) > 1)):
        rows = slice(at[near] + 1, at[near + 1])
        ends[near] = (offset[rows] - onset[rows]) @ observed[rows] >= LONGEST_GLIMPSE_S - _SLACK_S
    first, last = at[np.r_[True, ends]], at[np.r_[ends, True]]
    begin, end = onset[first], offset[last]
    timely = (end - begin >= evidence.value - _SLACK_S) & (end - begin < LONGEST_BLINK_S - _SLACK_S)
    steady = np.ones(len(begin), dtype=bool)
    if evidence == Evidence.LOSS:
        before = np.where(first > 0, offset[first - 1], -np.inf)
        after = np.where(last + 1 < len(onset), onset.take(last + 1, mode="clip"), np.inf)
        timely &= np.maximum(begin - before, after - end) <= LONGEST_GLIMPSE_S
        bounds = [begin - _FLICKER_REACH_S, begin, end, end + _FLICKER_REACH_S]
        far_before, before, after, far_after = np.searchsorted(onset[starts], bounds)
        steady = before - far_before + far_after - after <= _FLICKER_SPELLS
    return Closures(begin, end, timely & steady, timely & ~steady)


def loss_shows_closure(recording: Recording) -> bool:
    """Whether the source loses gaze when the eyes shut, so that a loss may be a blink or closure.

    Where it does not, only what the samples say of the lids counts, such as a column `state`.
    """
    return recording.metadata.get("format") not in _GAZE_WITH_EYES_SHUT


def flagged_blinks(samples: pl.DataFrame) -> Booleans:
    """Stored recordings, and those built by hand, may mark blinks in a column and have no state."""
    for column in samples.select(pl.col(r"^(?i)(is_?)?blink(ing)?$")):
        flags = column.cast(pl.String).str.to_lowercase()
        if flags.drop_nulls().is_in([*_YES, *_NO]).all():
            return flags.is_in(_YES).fill_null(False).to_numpy()
    return np.zeros(len(samples), bool)


def mark_losses(
    edges: Floats,
    labels: Labels,
    validity: Labels,
    usable: Booleans,
    evidence: Evidence,
    loss_is_shut: bool,
) -> Labels:
    """Label the samples without gaze, and the lid movement (BLINK in `labels`) beside them.

    Sample i lasts from `edges[i]` to `edges[i + 1]`.
    """
    disturbed = ~usable | (labels == Label.BLINK.value)
    if not disturbed.any():
        return labels
    shut = validity == Validity.CLOSED.value
    if evidence == Evidence.LOSS and loss_is_shut:
        shut |= validity == Validity.MISSING.value
    spells = find_closures(
        edges[:-1], edges[1:], shut, validity != Validity.NOT_SEEN.value, evidence
    )
    lid = disturbed & (validity == Validity.SEEN.value)
    lid_onset, lid_time = edges[:-1][lid], np.append(0, np.cumsum(edges[1:][lid] - edges[:-1][lid]))
    around = [
        spells.onset - _LID_REACH_S,
        spells.onset,
        spells.offset,
        spells.offset + _LID_REACH_S,
    ]
    early, begun, ended, late = lid_time[np.searchsorted(lid_onset, around)]
    shows_lid = begun - early + late - ended >= _LID_MOVEMENT_S
    is_blink = spells.is_blink | (spells.in_doubt & shows_lid)
    in_blink = np.zeros(len(validity), dtype=bool)
    for start, stop in np.searchsorted(edges, np.transpose(spells[:2])[is_blink]):
        in_blink[start:stop] = True
    disturbed |= in_blink
    starts, stops = runs(validity)
    away = (validity[starts] == Validity.NOT_SEEN) & (edges[stops] - edges[starts] > _AWAY_S)
    starts, stops = runs(disturbed.view(np.int8) + (np.repeat(away, stops - starts) & ~in_blink))
    blink = np.logical_or.reduceat(in_blink, starts)
    if evidence == Evidence.LOSS and loss_is_shut:
        # Some trackers report junk through a blink, which only the detector can tell.
        lasts = edges[stops] - edges[starts]
        junk = (np.maximum.reduceat(validity, starts) == Validity.SEEN) & (starts > 0)
        blink |= (
            junk & (stops < len(validity)) & (lasts >= evidence.value) & (lasts < LONGEST_BLINK_S)
        )
    marked = labels.copy()
    marked[disturbed] = Label.LOST
    marked[np.repeat(blink, stops - starts) & disturbed] = Label.BLINK
    return marked


def drop_short_fixations(edges: Floats, labels: Labels, shortest_s: float) -> None:
    starts, stops = runs(labels)
    short = edges[stops] - edges[starts] < shortest_s - 1e-9
    labels[np.repeat(short & (labels[starts] == Label.FIXATION), stops - starts)] = Label.NONE
