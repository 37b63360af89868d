"""What the paper's models share: the 128 features of each cell in, a saliency for each out."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, fields
from typing import Any, Self

import numpy as np

from gazelab.saliency.model import pack, unpack


@dataclass(frozen=True, eq=False)
class Readout(ABC):
    """Its fields are arrays, and are all that is stored."""

    @abstractmethod
    def step(self, features: np.ndarray, memory: Any) -> tuple[np.ndarray, Any]:
        """From rows x columns x 128 to rows x columns, with what the next frame should know.

        `memory` is None for an image, and for a film's first frame.
        """

    def through(self, features: np.ndarray) -> np.ndarray:
        """`step` for each of successive frames."""
        maps, memory = np.empty(features.shape[:-1], np.float32), None
        for index, frame in enumerate(features):
            maps[index], memory = self.step(frame.astype(np.float32), memory)
        return maps

    def to_bytes(self) -> bytes:
        return pack({field.name: getattr(self, field.name) for field in fields(self)})

    @classmethod
    def from_bytes(cls, content: bytes) -> Self:
        return cls(**unpack(content))
