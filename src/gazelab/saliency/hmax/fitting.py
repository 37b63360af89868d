"""The HMAX models by name, fitted to stimuli with gaze."""

from collections.abc import Callable, Sequence

from gazelab.core.errors import InputError
from gazelab.saliency.hmax import regression
from gazelab.saliency.hmax.classifier import RECALL_WEIGHT, Classifier
from gazelab.saliency.hmax.examples import Examples, collect
from gazelab.saliency.hmax.markov import HiddenMarkov
from gazelab.saliency.hmax.network_training import adapter
from gazelab.saliency.hmax.paper_model import READOUTS, PaperModel
from gazelab.saliency.hmax.readout import Readout
from gazelab.saliency.model import Progress, SaliencyModel, fingerprint
from gazelab.saliency.neural import FiringRates
from gazelab.saliency.viewed import ViewedStimulus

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

    `hmax` adapts the model that ships. The other `METHODS` are the paper's, fitted from nothing.

    `neural` needs `spikes`, and `hmm` uses them if they are given.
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
        raise InputError("The neural model is fitted to firing rates. Give --spikes and --fields.")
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
