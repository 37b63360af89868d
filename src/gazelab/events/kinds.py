"""The kinds of event, and the runs of equal labels that events are made from."""

from enum import IntEnum, StrEnum
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gazelab.core.arrays import Integers


class EventKind(StrEnum):
    """The values of the `kind` column."""

    FIXATION = "fixation"
    SACCADE = "saccade"
    PSO = "pso"
    PURSUIT = "pursuit"
    BLINK = "blink"
    LOST = "lost"


class Label(IntEnum):
    """A sample's kind as a small number, in the order of `EventKind`."""

    FIXATION = 0
    SACCADE = 1
    PSO = 2
    PURSUIT = 3
    BLINK = 4
    LOST = 5
    NONE = 6


class Sight(IntEnum):
    """What the tracker says of a sample."""

    SEEN = 0
    MISSING = 1
    NOT_SEEN = 2
    CLOSED = 3


Labels = NDArray[np.int8]


def runs(values: NDArray[Any]) -> tuple[Integers, Integers]:
    """The first index of each run of equal values, and the index after its last."""
    changes = np.flatnonzero(values[1:] != values[:-1]) + 1
    if len(values) == 0:
        return changes, changes
    return np.concatenate([[0], changes]), np.concatenate([changes, [len(values)]])


def true_runs(flags: NDArray[np.bool_]) -> tuple[Integers, Integers]:
    starts, stops = runs(flags)
    return starts[flags[starts]], stops[flags[starts]]
