"""Which losses are blinks, and which are lost data."""

import numpy as np

from gazelab.core.arrays import Booleans, Floats
from gazelab.events.blinks import LONGEST_BLINK_S, Evidence, shut_spells
from gazelab.events.kinds import Label, Labels, runs
from gazelab.events.trace import Sight

_AWAY_S = 0.05
_LID_MOVEMENT_S, _LID_REACH_S = 0.04, 0.08


def mark_losses(
    edges: Floats, labels: Labels, sight: Labels, usable: Booleans, evidence: Evidence
) -> Labels:
    """Label the samples without gaze, and the lid movement (BLINK in `labels`) beside them.

    Sample i lasts from `edges[i]` to `edges[i + 1]`.
    """
    disturbed = ~usable | (labels == Label.BLINK.value)
    if not disturbed.any():
        return labels
    shut = sight == Sight.CLOSED.value
    if evidence == Evidence.LOSS:
        shut |= sight == Sight.MISSING.value
    spells = shut_spells(edges[:-1], edges[1:], shut, sight != Sight.NOT_SEEN.value, evidence)
    lid = disturbed & (sight == Sight.SEEN.value)
    lid_onset, lid_time = edges[:-1][lid], np.append(0, np.cumsum(np.diff(edges)[lid]))
    around = [
        spells.onset - _LID_REACH_S,
        spells.onset,
        spells.offset,
        spells.offset + _LID_REACH_S,
    ]
    early, begun, ended, late = lid_time[np.searchsorted(lid_onset, around)]
    shows_lid = begun - early + late - ended >= _LID_MOVEMENT_S
    is_blink = spells.is_blink | (spells.in_doubt & shows_lid)
    in_blink = np.zeros(len(sight), dtype=bool)
    for start, stop in np.searchsorted(edges, np.transpose(spells[:2])[is_blink]):
        in_blink[start:stop] = True
    disturbed |= in_blink
    starts, stops = runs(sight)
    away = (sight[starts] == Sight.NOT_SEEN) & (edges[stops] - edges[starts] > _AWAY_S)
    starts, stops = runs(disturbed.view(np.int8) + (np.repeat(away, stops - starts) & ~in_blink))
    blink = np.logical_or.reduceat(in_blink, starts)
    if evidence == Evidence.LOSS:
        # Some trackers report junk through a blink, which only the detector can tell.
        lasts = edges[stops] - edges[starts]
        junk = (np.maximum.reduceat(sight, starts) == Sight.SEEN) & (starts > 0)
        blink |= junk & (stops < len(sight)) & (lasts >= evidence.value) & (lasts < LONGEST_BLINK_S)
    marked = labels.copy()
    marked[disturbed] = Label.LOST
    marked[np.repeat(blink, stops - starts) & disturbed] = Label.BLINK
    return marked


def drop_short_fixations(edges: Floats, labels: Labels, shortest_s: float) -> None:
    starts, stops = runs(labels)
    short = edges[stops] - edges[starts] < shortest_s - 1e-9
    labels[np.repeat(short & (labels[starts] == Label.FIXATION), stops - starts)] = Label.NONE
