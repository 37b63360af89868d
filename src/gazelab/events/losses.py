"""Which losses are blinks, and which are lost data."""

import numpy as np

from gazelab.core.arrays import Booleans, Floats
from gazelab.events.kinds import Label, Labels, runs, true_runs
from gazelab.events.trace import Sight

BLINK_S = (0.05, 0.7)

_LID_MOVEMENT_S = 0.04
# Tracking flickers where more than a few other spells of loss lie nearby.
_FLICKER_SPELL_S = 0.02
_FLICKER_REACH_S = 1.0
_FLICKER_SPELLS = 2


def mark_losses(edges: Floats, labels: Labels, sight: Labels, usable: Booleans) -> Labels:
    """Label the samples without gaze, and the lid movement (BLINK in `labels`) beside them.

    Sample i lasts from `edges[i]` to `edges[i + 1]`. The tracker's word on the lids is final.
    Without it, a blink is a loss of a blink's length that either shows the lid moving or
    interrupts steady tracking.
    """
    disturbed = ~usable | (labels == Label.BLINK.value)
    if not disturbed.any():
        return labels
    starts, stops = runs(disturbed)
    onset, offset = edges[starts], edges[stops]
    seen = sight == Sight.SEEN.value
    lid = np.flatnonzero(disturbed & seen)
    lid_time = np.concatenate([[0], np.cumsum(edges[lid + 1] - edges[lid])])
    lid_moved = (
        np.diff(lid_time[np.searchsorted(lid, [starts, stops])], axis=0)[0] >= _LID_MOVEMENT_S
    )
    like_a_blink = (starts > 0) & (stops < len(sight))
    like_a_blink &= (offset - onset >= BLINK_S[0] - 1e-9) & (offset - onset <= BLINK_S[1])
    like_a_blink &= lid_moved | (_spells_near(edges, seen, onset, offset) <= _FLICKER_SPELLS)

    told = np.maximum.reduceat(sight, starts)
    blink = (told == Sight.CLOSED) | ((told <= Sight.MISSING) & like_a_blink)
    blink = np.repeat(blink, stops - starts) & (sight != Sight.NOT_SEEN.value)
    marked = labels.copy()
    marked[disturbed] = Label.LOST
    marked[disturbed & blink] = Label.BLINK
    return marked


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
