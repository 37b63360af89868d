"""Which losses are blinks, which are lost data, and which are too short to end an event."""

import numpy as np

from gazelab.core.arrays import Booleans, Floats
from gazelab.events.kinds import Label, Labels, runs
from gazelab.events.trace import Sight

# With no word from the tracker on the lids, a loss counts as a blink by its length.
BLINK_S = (0.05, 0.7)


def mark_losses(edges: Floats, labels: Labels, sight: Labels, usable: Booleans) -> Labels:
    """Label the samples without gaze, and the lid movement (BLINK in `labels`) beside them.

    Sample i lasts from `edges[i]` to `edges[i + 1]`.
    """
    disturbed = ~usable | (labels == Label.BLINK.value)
    starts, stops = runs(disturbed)
    told = np.maximum.reduceat(sight, starts)
    duration = edges[stops] - edges[starts]
    like_a_blink = (starts > 0) & (stops < len(sight))
    like_a_blink &= (duration >= BLINK_S[0]) & (duration <= BLINK_S[1])
    blink = (told == Sight.CLOSED.value) | ((told <= Sight.MISSING.value) & like_a_blink)
    blink = np.repeat(blink, stops - starts) & (sight != Sight.NOT_SEEN.value)
    marked = labels.copy()
    marked[disturbed] = Label.LOST
    marked[disturbed & blink] = Label.BLINK
    return marked


def drop_short_fixations(edges: Floats, labels: Labels, shortest_s: float) -> None:
    starts, stops = runs(labels)
    short = edges[stops] - edges[starts] < shortest_s - 1e-9
    labels[np.repeat(short & (labels[starts] == Label.FIXATION), stops - starts)] = Label.NONE
