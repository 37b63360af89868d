"""The kinds of event, and the codes that samples carry during detection."""

from enum import IntEnum, StrEnum

import numpy as np
from numpy.typing import NDArray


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


class Validity(IntEnum):
    """What the tracker says of a sample."""

    SEEN = 0
    MISSING = 1
    NOT_SEEN = 2
    CLOSED = 3


Labels = NDArray[np.int8]
