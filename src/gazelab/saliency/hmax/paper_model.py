"""The paper's read-outs as saliency models, and fitting any HMAX model by its name."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from gazelab.core.arrays import Image
from gazelab.core.errors import InputError
from gazelab.core.progress import Progress
from gazelab.media import Frame
from gazelab.saliency.data import ViewedStimulus
from gazelab.saliency.hmax import (
    FEATURE_NAMES,
    Sampler,
    cell_centres,
    grey_on,
    grid_of,
    regression,
    to_grey,
)
from gazelab.saliency.hmax.classifier import RECALL_WEIGHT, Classifier
from gazelab.saliency.hmax.examples import CELL_PX, LEAST_STEP_S, Examples, collect
from gazelab.saliency.hmax.markov import HiddenMarkov
from gazelab.saliency.hmax.network import adapter
from gazelab.saliency.hmax.regression import Feedback, Linear, Readout
from gazelab.saliency.labels import GAZE_LATENCY_MS
from gazelab.saliency.maps import Map, size_of
from gazelab.saliency.models import SaliencyModel, Stored, fingerprint
from gazelab.saliency.neural import FiringRates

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
                raise InputError(f"Frame {frame.index} has no time. Give a film, or `fps`.")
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


PAPER_METHODS = tuple(READOUTS)
METHODS = ("hmax", *PAPER_METHODS)


def fit_hmax(
    stimuli: Sequence[ViewedStimulus],
    method: str = "hmax",
    *,
    spikes: FiringRates | None = None,
    seed: int = 0,
    progress: Progress | None = None,
) -> SaliencyModel:
    """Fit a model on HMAX features.

    Args:
        stimuli: From `load_gaze` or `ViewedStimulus.of`.
        method: `hmax` adapts the model that ships. The other `METHODS` are the paper's, fitted
            from nothing.
        spikes: `neural` needs them, and `hmm` uses them if they are given.
        seed: For what is drawn at random.
        progress: Counts the stimuli.
    """
    return hmax_fitter(stimuli, method, spikes=spikes, seed=seed, progress=progress)(stimuli)


def hmax_fitter(
    stimuli: Sequence[ViewedStimulus],
    method: str = "hmax",
    *,
    spikes: FiringRates | None = None,
    seed: int = 0,
    progress: Progress | None = None,
) -> Callable[[Sequence[ViewedStimulus]], SaliencyModel]:
    """A function that fits to any part of `stimuli`, whose features are computed only once."""
    check_methods([method], stimuli, spikes, METHODS)
    if method == "hmax":
        return adapter(stimuli, seed, progress)
    examples = dict(zip(stimuli, collect(stimuli, spikes, seed, progress), strict=True))

    def fit(some: Sequence[ViewedStimulus]) -> SaliencyModel:
        model = PaperModel(method, fit_readout(method, [examples[one] for one in some], seed))
        model.trained_on = frozenset(map(fingerprint, some))
        return model

    return fit


def fit_readout(method: str, examples: Sequence[Examples], seed: int = 0) -> Readout:
    fitters: dict[str, Callable[[Sequence[Examples]], Readout]] = {
        "regression": regression.fit_to_gaze,
        "regression-20": regression.fit_to_twenty_pixels,
        "neural": regression.fit_to_firing,
        "svm": Classifier.fit,
        "svm-recall": lambda some: Classifier.fit(some, RECALL_WEIGHT),
        "feedback": regression.Feedback.fit,
        "hmm": lambda some: HiddenMarkov.fit(some, seed),
    }
    return fitters[method](examples)


def check_methods(
    methods: Sequence[str],
    stimuli: Sequence[ViewedStimulus],
    spikes: FiringRates | None,
    known: Sequence[str],
) -> None:
    """Refuse now what would fail after the features are computed."""
    if unknown := [method for method in methods if method not in known]:
        raise InputError(f"'{unknown[0]}' is no method here. Choose among: {', '.join(known)}.")
    if not stimuli:
        raise InputError("There is no stimulus to fit to. Give stimuli with gaze.")
    if "neural" in methods and spikes is None:
        raise InputError("The neural model is fitted to firing rates. Give `spikes` and `fields`.")
    if spikes is not None and not {"neural", "hmm"} & set(methods):
        raise InputError(
            "Only the methods neural and hmm use spikes. Choose one, or leave them out."
        )
    in_time = [method for method in methods if method in ("feedback", "hmm")]
    if in_time and not any(stimulus.is_video for stimulus in stimuli):
        raise InputError(
            f"The {in_time[0]} model works from frame to frame, and these stimuli are all images. "
            "Give videos, or use the regression."
        )
