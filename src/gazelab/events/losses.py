"""Which losses are blinks, and which are lost data."""

import numpy as np

from gazelab.core.arrays import Booleans, Floats, Integers
from gazelab.events.kinds import Label, Labels, runs, true_runs
from gazelab.events.trace import Sight

BLINK_S = (0.05, 0.7)

_AWAY_S = 0.05
_LID_MOVEMENT_S = 0.04
# Tracking flickers where more than a few other spells of loss lie nearby.
_FLICKER_SPELL_S = 0.02
_FLICKER_REACH_S = 1.0
_FLICKER_SPELLS = 2


def mark_losses(
    edges: Floats, labels: Labels, sight: Labels, usable: Booleans, lids_known: bool
) -> Labels:
    """Label the samples without gaze, and the lid movement (BLINK in `labels`) beside them.

    Sample i lasts from `edges[i]` to `edges[i + 1]`. The tracker's word on the lids is final.
    Without it, a blink is a loss of a blink's length that either shows the lid moving or
    interrupts steady tracking.
    """
    disturbed = ~usable | (labels == Label.BLINK.value)
    if not disturbed.any():
        return labels
    # A frame without a face in the middle of a closure does not make two blinks of it.
    starts, stops = runs(sight)
    away = (sight[starts] == Sight.NOT_SEEN) & (edges[stops] - edges[starts] > _AWAY_S)
    starts, stops = runs(disturbed.view(np.int8) + np.repeat(away, stops - starts))
    blink = np.maximum.reduceat(sight, starts) == Sight.CLOSED
    if not lids_known:
        blink |= _like_blinks(edges, sight == Sight.SEEN.value, disturbed, starts, stops)
    marked = labels.copy()
    marked[disturbed] = Label.LOST
    marked[np.repeat(blink, stops - starts) & disturbed] = Label.BLINK
    return marked


def _like_blinks(
    edges: Floats, seen: Booleans, disturbed: Booleans, starts: Integers, stops: Integers
) -> Booleans:
    onset, offset = edges[starts], edges[stops]
    lid = np.flatnonzero(disturbed & seen)
    lid_time = np.concatenate([[0], np.cumsum(edges[lid + 1] - edges[lid])])
    before, after = lid_time[np.searchsorted(lid, [starts, stops])]
    steady = _spells_near(edges, seen, onset, offset) <= _FLICKER_SPELLS
    whole = (starts > 0) & (stops < len(seen))
    timely = (offset - onset >= BLINK_S[0] - 1e-9) & (offset - onset <= BLINK_S[1])
    return np.asarray(whole & timely & (steady | (after - before >= _LID_MOVEMENT_S)))


def _spells_near(edges: Floats, seen: Booleans, onset: Floats, offset: Floats) -> np.ndarray:
    starts, stops = true_runs(~seen)
    spells = edges[starts][edges[stops] - edges[starts] >= _FLICKER_SPELL_S]
    bounds = [onset - _FLICKER_REACH_S, onset, offset, offset + _FLICKER_REACH_S]
    far_before, before, after, far_after = np.searchsorted(spells, bounds)
    return np.asarray(before - far_before + far_after - after)


def drop_short_fixations(edges: Floats, labels: Labels, shortest_s: float) -> None:
    starts, stops = runs(labels)
    short = edges[stops] - edges[starts] < shortest_s - 1e-9
    labels[np.repeat(short & (labels[starts] == Label.FIXATION), stops - starts)] = Label.NONE
