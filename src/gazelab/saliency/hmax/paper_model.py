"""One of the paper's read-outs as a saliency model."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from gazelab.core.arrays import Image
from gazelab.core.errors import InputError
from gazelab.media import Frame
from gazelab.saliency.hmax.classifier import Classifier
from gazelab.saliency.hmax.examples import CELL_PX, LEAST_STEP_S
from gazelab.saliency.hmax.feature_maps import FEATURE_NAMES, Sampler, to_grey
from gazelab.saliency.hmax.markov import HiddenMarkov
from gazelab.saliency.hmax.readout import Readout
from gazelab.saliency.hmax.regression import Feedback, Linear
from gazelab.saliency.hmax.scale import cell_centres, grey_on, grid_of
from gazelab.saliency.labels import GAZE_LATENCY_MS
from gazelab.saliency.maps import Map, size_of
from gazelab.saliency.model import SaliencyModel, Stored

READOUTS: dict[str, type[Readout]] = {
    "regression": Linear,
    "regression-20": Linear,
    "neural": Linear,
    "svm": Classifier,
    "svm-recall": Classifier,
    "feedback": Feedback,
    "hmm": HiddenMarkov,
}
_FLOOR = 0.01


@dataclass(eq=False)
class PaperModel(SaliencyModel):
    """It has no centre bias and no blur. Its map is the read-out's value, moved to be positive."""

    method: str
    readout: Readout
    kind = "hmax-paper"
    latency_ms = GAZE_LATENCY_MS

    def map(self, image: Image, px_per_degree: float | None = None) -> Map:
        return next(self.maps([Frame(0, 0.0, image)], px_per_degree))[1]

    def maps(
        self, frames: Iterable[Frame], px_per_degree: float | None = None
    ) -> Iterator[tuple[Frame, Map]]:
        sampler, grid, memory, then = Sampler(), None, None, -np.inf
        for frame in frames:
            if frame.time is None:
                raise InputError(f"Frame {frame.index} has no time. Give a film, or --fps.")
            if not 0 <= frame.time - then < LEAST_STEP_S:
                grey, then = to_grey(frame), frame.time
                grid = grid or grid_of(size_of(grey), px_per_degree, CELL_PX)
                features = sampler(grey_on(grey, grid, CELL_PX), cell_centres(grid, CELL_PX))
                values, memory = self.readout.step(features.reshape(*grid[::-1], -1), memory)
                saliency = positive(values)
            yield frame, saliency

    def to_stored(self) -> Stored:
        return {"method": self.method}, {"readout.npz": self.readout.to_bytes()}

    @classmethod
    def from_stored(cls, settings: Mapping[str, Any], members: Mapping[str, bytes]) -> Self:
        readout = READOUTS[settings["method"]].from_bytes(members["readout.npz"])
        if not np.isfinite(readout.through(np.zeros((2, 1, 1, len(FEATURE_NAMES))))).all():
            raise ValueError("its weights hold impossible numbers")
        return cls(settings["method"], readout)


def positive(values: np.ndarray) -> Map:
    """A shift changes neither the Itti metric, nor NSS, nor any AUC but the shuffled one."""
    return np.asarray(values - values.min() + _FLOOR * (np.ptp(values) or 1), dtype=np.float32)
