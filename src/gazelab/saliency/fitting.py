"""Fitting any kind of model to a user's gaze, and scoring it on stimuli that it did not see."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from gazelab.core.errors import InputError
from gazelab.core.progress import Progress
from gazelab.saliency.data import ViewedStimulus
from gazelab.saliency.evaluation import Candidate, Evaluation, evaluate
from gazelab.saliency.hmax.paper_model import METHODS, hmax_fitter
from gazelab.saliency.models import (
    DEFAULT,
    CentreBias,
    SaliencyModel,
    fingerprint,
    load_model,
    scored_points,
)
from gazelab.saliency.models.dinov2 import DeepSaliency
from gazelab.saliency.models.dinov2_fitting import Adapter, with_feature_cache
from gazelab.saliency.models.saccades import SaccadeModel, check_enough, fit_saccades
from gazelab.saliency.neural import FiringRates

BEFORE, FITTED = "Before fitting", "Fitted, held out"
_ENOUGH_HELD_OUT = 100

Fitter = Callable[[Sequence[ViewedStimulus]], SaliencyModel]


@dataclass(frozen=True, eq=False)
class Fit:
    """The result of `fit`.

    Attributes:
        model: Fitted on all the stimuli.
        evaluation: Of models that were fitted on all but the stimuli that they are scored on.
        saccades: The adapted saccade model, if it was asked for.
    """

    model: SaliencyModel
    evaluation: Evaluation | None
    saccades: SaccadeModel | None = None


def fit(
    stimuli: Sequence[ViewedStimulus],
    model: str | Path | SaliencyModel = DEFAULT,
    *,
    folds: int = 5,
    spikes: FiringRates | None = None,
    saccades: bool = False,
    seed: int = 0,
    progress: Progress | None = None,
) -> Fit:
    """Adapt `dinov2` or a model made from it, or fit `centre` or one of the HMAX `METHODS`.

    Args:
        stimuli: From `load_gaze` or `ViewedStimulus.of`.
        model: The name of a method, or a DINOv2 model to go on from.
        folds: They split by stimulus, and stop once 100 stimuli have been held out. With 0, or a
            single stimulus, nothing is scored.
        spikes: For the methods `neural` and `hmm`.
        saccades: Also adapt the saccade model.
        seed: For the folds and the fitting.
        progress: Counts the stimuli, the folds and the scoring in turn.

    Returns:
        The model, and its scores on stimuli held out.

    Examples:
        >>> import polars as pl
        >>> gaze = pl.DataFrame({"x": [20, 22], "y": [30, 28]})
        >>> seen = [ViewedStimulus.of(np.full((60, 80, 3), v, np.uint8), gaze) for v in (0, 9)]
        >>> fit(seen, "centre").evaluation.scores["model"][:3].to_list()
        ['Centre bias', 'Before fitting', 'Fitted, held out']
    """
    if folds < 0 or folds == 1 or seed < 0:
        raise InputError("Give 2 folds or more, or 0 for no scores, and a seed of 0 or more.")
    stimuli = [stimulus for stimulus in stimuli if stimulus.fixations["landing"].any()]
    if not stimuli:
        raise InputError("No fixation begins while a stimulus is shown. Check the gaze's clock.")
    if saccades:  # Now, since a refusal at the end would cost the fitted model too.
        check_enough(sum(len(scored_points(one)) for one in stimuli if not one.is_video))
    prints = [fingerprint(stimulus) for stimulus in stimuli]
    distinct = np.random.default_rng(seed).permutation(sorted(set(prints)))
    groups = (
        np.array_split(distinct, min(folds, len(distinct))) if folds and distinct[1:].size else []
    )
    groups = groups[
        : int(np.searchsorted(np.cumsum([len(g) for g in groups]), _ENOUGH_HELD_OUT)) + 1
    ]

    with _fitter(model, stimuli, spikes, seed, progress) as (fitter, before):
        fitted, unseen = fitter(stimuli), dict[ViewedStimulus, SaliencyModel]()
        for done, group in enumerate(groups, 1):
            if progress:
                progress(done, len(groups) + 1)
            held = [one for one, key in zip(stimuli, prints, strict=True) if key in group]
            unseen |= dict.fromkeys(held, fitter([one for one in stimuli if one not in held]))
        evaluation = None
        if unseen:
            models: dict[str, Candidate] = {BEFORE: before} if before else {}
            models[FITTED] = unseen.__getitem__
            scored = [stimulus for stimulus in stimuli if stimulus in unseen]
            evaluation = evaluate(models, scored, include_trained=True, progress=progress)
        if not saccades:
            return Fit(fitted, evaluation)
        viewings = (
            (one, unseen.get(one, fitted).map(one.image(), one.px_per_degree))
            for one in stimuli
            if not one.is_video
        )
        return Fit(fitted, evaluation, fit_saccades(viewings, start=SaccadeModel.load(), seed=seed))


@contextmanager
def _fitter(
    model: str | Path | SaliencyModel,
    stimuli: Sequence[ViewedStimulus],
    spikes: FiringRates | None,
    seed: int,
    progress: Progress | None,
) -> Iterator[tuple[Fitter, SaliencyModel | None]]:
    """A function that fits the model, and the model that there is without fitting."""
    method = model.strip().lower() if isinstance(model, str) else None
    if method and method in METHODS:
        shipped = load_model("hmax") if method == "hmax" else None
        yield hmax_fitter(stimuli, method, spikes=spikes, seed=seed, progress=progress), shipped
        return
    if spikes is not None:
        raise InputError("This model does not use spikes. Give `model='neural'` or `model='hmm'`.")
    if (
        isinstance(model, str)
        and not Path(model).exists()
        and method not in (DEFAULT, "centre", "center")
    ):
        names = ", ".join([DEFAULT, *METHODS, "centre"])
        raise InputError(
            f"There is no model '{model}' to fit. Give {names}, or a fitted DINOv2 model."
        )
    start = load_model(model)
    if isinstance(start, CentreBias):
        yield CentreBias.fit, start
        return
    if not isinstance(start, DeepSaliency):
        raise InputError(f"{model} cannot be adapted further. Fit it anew, with its method's name.")
    with with_feature_cache(start) as start:
        yield Adapter(start, stimuli, seed, progress), start
