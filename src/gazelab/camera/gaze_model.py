"""What the tracker asks of a gaze network, whoever trained it."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from gazelab.camera.encoders import Shift
from gazelab.camera.observation import Observation
from gazelab.core.arrays import Floats

_ANGLE_SPREAD = np.array([(0.4, 0.05), (0.05, 0.4)])


class Reading(NamedTuple):
    """A network's answer to one frame.

    `features` starts with yaw and pitch. A network that answers with a point gives it too, in cm
    from the camera or in pixels. `closed` is a probability, and `memory` is for the next frame.
    """

    features: Floats
    point_cm: Floats | None = None
    point_px: Floats | None = None
    closed: float = 0.0
    memory: Any = None


@dataclass(frozen=True)
class ModelReference:
    """What a calibration keeps of its model. `source` is as `--model` takes it."""

    name: str
    sha256: str
    source: str


class GazeModel(ABC):
    """An `Encoder` that also gives gaze by itself. It keeps nothing from frame to frame.

    A network of one set-up has that `screen_px` and `frame_size`, and `mirrored` says that its
    camera gave mirror images.
    """

    name: str
    reference: ModelReference
    spread: Floats
    sees_pixels = True
    screen_px: tuple[int, int] | None = None
    frame_size: tuple[int, int] | None = None
    mirrored = False

    @property
    def sha256(self) -> str:
        return self.reference.sha256

    @abstractmethod
    def read(self, seen: Observation, shift: Shift = (0, 0), memory: Any = None) -> Reading:
        """`shift` moves the eye crops right and down, and `memory` is the last reading's."""

    def encode(self, seen: Observation, shift: Shift) -> Floats:
        return self.read(seen, shift).features


def spread_of(n_hidden: int, hidden_spread: float) -> Floats:
    """An encoder's `spread` for yaw, pitch and a hidden layer."""
    return np.vstack([_ANGLE_SPREAD, np.full((n_hidden, 2), hidden_spread)])
