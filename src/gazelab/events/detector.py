"""What every detection method provides."""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass, fields
from typing import ClassVar

from gazelab.core.arrays import Floats
from gazelab.core.errors import InputError
from gazelab.events.kinds import EventKind, Labels
from gazelab.events.segments import GazeSegment, SignalProperties


@dataclass(frozen=True, kw_only=True)
class Detector(ABC):
    """A method and its parameters.

    A loss shorter than `max_dropout_ms` does not end the event around it; 0 makes every lost
    sample end it.
    """

    name: ClassVar[str]
    needs_degrees: ClassVar[bool] = False

    max_dropout_ms: float = 40.0

    def __post_init__(self) -> None:
        for name, value in self.parameters.items():
            may_be_zero = name.endswith("_ms")
            if not (0 < value < math.inf or (may_be_zero and value == 0)):
                wanted = "zero or a positive number" if may_be_zero else "a positive number"
                raise InputError(f"The {self.name} method's {name} is {value}. Give {wanted}.")

    @property
    def parameters(self) -> dict[str, float]:
        return {field.name: getattr(self, field.name) for field in fields(self) if field.repr}

    @property
    def models(self) -> dict[str, str]:
        """The SHA-256 of each model that the method runs."""
        return {}

    @property
    def min_fixation_s(self) -> float:
        """Shorter fixations are left out, once the losses have cut them."""
        return 0.0

    def kinds(self, signal: SignalProperties) -> set[EventKind]:
        """The kinds that this method can report on this signal."""
        return set(EventKind) - {EventKind.PSO, EventKind.PURSUIT}

    def label_times(self, segment: GazeSegment) -> Floats:
        """The times at which an event may begin."""
        return segment.time

    @abstractmethod
    def label(self, segment: GazeSegment, signal: SignalProperties, at: Floats) -> Labels:
        """The label at each of the times `at`, which include those of all samples."""

    @abstractmethod
    def describe(self) -> str:
        """The method in words, to follow 'Events were detected with'."""
