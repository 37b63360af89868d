"""The paper's models, fitted and scored: on clips that they never saw, or as the paper did."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from gazelab.core.arrays import Booleans, Image
from gazelab.core.errors import InputError
from gazelab.core.progress import Progress
from gazelab.core.splits import leave_one_out
from gazelab.media import Frame
from gazelab.saliency.data import ViewedStimulus
from gazelab.saliency.evaluation import Evaluation, evaluate, with_notes
from gazelab.saliency.hmax.classifier import Classifier
from gazelab.saliency.hmax.examples import Examples, collect
from gazelab.saliency.hmax.paper_model import (
    PAPER_METHODS,
    PaperModel,
    check_methods,
    fit_readout,
    positive,
)
from gazelab.saliency.labels import GAZE_LATENCY_MS
from gazelab.saliency.maps import Map
from gazelab.saliency.models import SaliencyModel, fingerprint
from gazelab.saliency.neural import FiringRates

SPLITS = ("clip", "paper")
TRAINING_SHARE = 0.7
_MOST_FOLDS = 10
_PAPER_NOTE = (
    "As in the paper, each model was fitted on the stimuli that it is scored on, which flatters "
    "it. The default split leaves them out."
)


def validate_hmax(
    stimuli: Sequence[ViewedStimulus],
    methods: Sequence[str] = ("regression", "svm"),
    *,
    split: str = "clip",
    spikes: FiringRates | None = None,
    seed: int = 0,
    progress: Progress | None = None,
) -> Evaluation:
    """Fit each of the `PAPER_METHODS` and score it as `evaluate` does.

    Args:
        stimuli: From `load_gaze` or `ViewedStimulus.of`.
        methods: Which of them.
        split: `clip` leaves each stimulus out in turn, or each tenth of them. `paper` fits to each
            video on its own (to all images together) and scores 30% of the endpoints, which the SVM
            did not see. The regressions did see the eye-position maps that hold those endpoints.
        spikes: As for `fit_hmax`.
        seed: For the folds and the fitting.
        progress: Counts the stimuli, the folds and the scoring in turn.

    Returns:
        The scores. An SVM also gets its `accuracy` and `recall` on balanced examples.
    """
    check_methods(methods, stimuli, spikes, PAPER_METHODS)
    _check_split(split, stimuli)
    examples = collect(stimuli, spikes, seed, progress)
    return validate_examples(examples, methods, split=split, seed=seed, progress=progress)


def validate_examples(
    examples: Sequence[Examples],
    methods: Sequence[str],
    *,
    split: str = "clip",
    seed: int = 0,
    progress: Progress | None = None,
) -> Evaluation:
    """`validate_hmax` on what `collect` gave, so that several splits can share one pass of HMAX."""
    _check_split(split, [one.stimulus for one in examples])
    rng, everyone = np.random.default_rng(seed), range(len(examples))
    if split == "paper":
        tested = [
            rng.permutation(n) >= TRAINING_SHARE * n for n in (len(e.targets) for e in examples)
        ]
        taught = [one.with_endpoints(~held) for one, held in zip(examples, tested, strict=True)]
        images = [i for i in everyone if not examples[i].stimulus.is_video]
        groups = [[i] for i in everyone if i not in images] + ([images] if images else [])
        folds = [(group, group) for group in groups]
    else:
        tested, taught = [np.ones(len(one.targets), bool) for one in examples], list(examples)
        # Two copies of one file are one clip.
        _, clip = np.unique([fingerprint(one.stimulus) for one in examples], return_inverse=True)
        fold = rng.permutation(clip.max() + 1)[clip] % _MOST_FOLDS
        folds = [
            (np.flatnonzero(a).tolist(), np.flatnonzero(b).tolist()) for a, b in leave_one_out(fold)
        ]

    scored = [_scored_part(one, held) for one, held in zip(examples, tested, strict=True)]
    replays: dict[str, dict[ViewedStimulus, SaliencyModel]] = {method: {} for method in methods}
    classified = []
    for done, (train, test) in enumerate(folds, 1):
        for method in replays:
            readout = fit_readout(method, [taught[index] for index in train], seed)
            for index in test:
                replays[method][scored[index]] = _Replay(method, readout, examples[index])
                if isinstance(readout, Classifier) and tested[index].any():
                    scores = readout.scores(examples[index].with_endpoints(tested[index]))
                    classified.append({"model": method, "stimulus": scored[index].name, **scores})
        if progress:
            progress(done, len(folds))

    models = {method: replay.__getitem__ for method, replay in replays.items()}
    result = evaluate(models, scored, progress=progress)
    table = result.scores
    if classified:
        table = table.join(
            pl.DataFrame(classified), ["model", "stimulus"], "left", maintain_order="left"
        )
    settings = {**result.provenance["parameters"], "split": split, "seed": seed}
    result = replace(result, scores=table, provenance={**result.provenance, "parameters": settings})
    notes = [_PAPER_NOTE] if split == "paper" else []
    if not all(one.is_whole for one in examples):
        notes.append(
            "The videos are long, so maps are scored in stretches spread evenly over them."
        )
    return with_notes(result, notes)


def _check_split(split: str, stimuli: Sequence[ViewedStimulus]) -> None:
    if split not in SPLITS:
        raise InputError(f"'{split}' is no split. Give {' or '.join(SPLITS)}.")
    if split == "clip" and len(set(map(fingerprint, stimuli))) < 2:
        raise InputError(
            "Leaving a clip out needs two or more. Give more, or `split='paper'` to fit and score "
            "on the same clip as the paper did."
        )


def _scored_part(examples: Examples, tested: Booleans) -> ViewedStimulus:
    """The stimulus with only those endpoints as landings that are tested and have a map."""
    stimulus = examples.stimulus
    frames = stimulus.frame_at(stimulus.fixations["onset"].fill_null(0) - GAZE_LATENCY_MS / 1000)
    keep = stimulus.fixations["landing"].to_numpy() & (frames >= 0)
    keep[keep] = tested
    if not examples.is_whole:
        keep &= np.any(
            [(r.frames[0] <= frames) & (frames <= r.frames[-1]) for r in examples.runs], 0
        )
    return replace(stimulus, fixations=stimulus.fixations.with_columns(landing=keep))


@dataclass(eq=False)
class _Replay(PaperModel):
    """The model on one stimulus, from the features that were collected."""

    examples: Examples

    def map(self, image: Image, px_per_degree: float | None = None) -> Map:
        return positive(self.readout.through(self.examples.runs[0].features)[0])

    def maps(
        self, frames: Iterable[Frame], px_per_degree: float | None = None
    ) -> Iterator[tuple[Frame, Map]]:
        runs, times = self.examples.runs, np.asarray(self.examples.stimulus.frame_times)
        maps = np.concatenate([self.readout.through(run.features) for run in runs])
        starts = np.concatenate([run.frames for run in runs])
        for index, step in enumerate(np.searchsorted(starts, np.arange(len(times)), "right") - 1):
            yield Frame(index, times[index], None), positive(maps[step])
