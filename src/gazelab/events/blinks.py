"""The one rule for which spells without sight are blinks, in events and in PERCLOS."""

from enum import Enum
from typing import NamedTuple

import numpy as np
import polars as pl

from gazelab.core.arrays import Booleans, Floats
from gazelab.events.kinds import true_runs

LONGEST_BLINK_S = 0.5
LONGEST_GLIMPSE_S = 0.05
LONGEST_DROPOUT_S = 0.25
"""Eyes that seem open, or go unseen, for less than these two do not end a closure."""

# Tracking flickers where more than a few other spells of loss lie nearby.
_FLICKER_SPELL_S = 0.02
_FLICKER_REACH_S = 1.0
_FLICKER_SPELLS = 2
_SLACK_S = 1e-9
_YES, _NO = ("1", "1.0", "true", "yes"), ("0", "0.0", "false", "no")


class Evidence(float, Enum):
    """What shows that the eyes are shut, with the shortest blink by that evidence in seconds."""

    LIDS = 0.015
    STATE = 0.03
    LOSS = 0.05


class Spells(NamedTuple):
    onset: Floats
    offset: Floats
    is_blink: Booleans
    in_doubt: Booleans
    """A blink's length, but amid flickering tracking: only the lid's movement can tell."""

    @property
    def is_long(self) -> Booleans:
        return np.asarray(self.offset - self.onset >= LONGEST_BLINK_S - _SLACK_S)


def shut_spells(
    onset: Floats, offset: Floats, shut: Booleans, observed: Booleans, evidence: Evidence
) -> Spells:
    """The closures in sorted stretches of time, and which are neither too short nor too long.

    A mere loss must also interrupt steady tracking.
    """
    starts, stops = true_runs(shut)
    if evidence == Evidence.LOSS:  # Or a tracker that drops odd samples would never stop blinking.
        lasting = offset[stops - 1] - onset[starts] >= _FLICKER_SPELL_S
        starts, stops = starts[lasting], stops[lasting]
    if not len(starts):
        return Spells(onset[:0], offset[:0], shut[:0], shut[:0])
    marks = np.zeros(len(shut) + 1, dtype=np.int8)
    marks[starts], marks[stops] = 1, -1
    at = np.flatnonzero(np.cumsum(marks[:-1], dtype=np.int8))
    seen_before = np.concatenate([[0], np.cumsum((offset - onset) * observed)])
    glimpse = seen_before[at[1:]] - seen_before[at[:-1] + 1]
    apart = onset[at[1:]] - offset[at[:-1]]
    ends = (glimpse >= LONGEST_GLIMPSE_S - _SLACK_S) | (apart > LONGEST_DROPOUT_S)
    first, last = at[np.r_[True, ends]], at[np.r_[ends, True]]
    begin, end = onset[first], offset[last]
    timely = (end - begin >= evidence.value - _SLACK_S) & (end - begin < LONGEST_BLINK_S - _SLACK_S)
    steady = np.ones(len(begin), dtype=bool)
    if evidence == Evidence.LOSS:
        before, after = np.append(-np.inf, offset)[first], np.append(onset, np.inf)[last + 1]
        timely &= np.maximum(begin - before, after - end) <= LONGEST_GLIMPSE_S
        bounds = [begin - _FLICKER_REACH_S, begin, end, end + _FLICKER_REACH_S]
        far_before, before, after, far_after = np.searchsorted(onset[starts], bounds)
        steady = before - far_before + far_after - after <= _FLICKER_SPELLS
    return Spells(begin, end, timely & steady, timely & ~steady)


def flagged_blinks(samples: pl.DataFrame) -> Booleans:
    """Stored recordings, and those built by hand, may mark blinks in a column and have no state."""
    for column in samples.select(pl.col(r"^(?i)(is_?)?blink(ing)?$")):
        flags = column.cast(pl.String).str.to_lowercase()
        if flags.drop_nulls().is_in([*_YES, *_NO]).all():
            return flags.is_in(_YES).fill_null(False).to_numpy()
    return np.zeros(len(samples), bool)
