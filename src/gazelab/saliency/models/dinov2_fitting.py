"""Fitting the default model to a study's own stimuli and gaze, by maximum likelihood."""

import copy
import math
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import torch
from torch.nn import functional

from gazelab.core.arrays import Floats
from gazelab.core.errors import InputError
from gazelab.core.progress import Progress
from gazelab.saliency.data import ViewedStimulus, moments_of
from gazelab.saliency.models import fingerprint
from gazelab.saliency.models.dinov2 import DeepSaliency, FeatureSource, PatchTokens, Readout
from gazelab.saliency.models.film_fitting import FilmExample, fitted_recipe

_BATCH = 4
_WEIGHT_DECAY = 0.1
_LUCK_BITS = 0.15  # What a copy can gain on one picture by chance.


@dataclass(frozen=True, eq=False)
class Example:
    """A picture and its fixations, as shares of the width and height."""

    features: PatchTokens
    places: Floats


def bits(readout: Readout, example: Example) -> torch.Tensor:
    """The fixations' summed log likelihood, over that of an even density."""
    density = readout(example.features)[None, None]
    places = torch.tensor(2 * example.places - 1).float()[None, None]
    # On the CPU, since not every GPU has this step's gradient.
    found = functional.grid_sample(
        density.cpu(), places, padding_mode="border", align_corners=False
    )
    return found.log2().sum()


@torch.no_grad()
def mean_bits(readout: Readout, examples: Sequence[Example]) -> float:
    total = sum(float(bits(readout, example)) for example in examples)
    return total / sum(len(example.places) for example in examples)


def trained(
    start: Readout,
    examples: Sequence[Example],
    *,
    epochs: int,
    rate: float,
    habit_rate: float,
    checks: Sequence[Example] = (),
    seed: int = 0,
) -> Readout:
    """A fitted copy. With `checks`, it is the one that did best on them, which may be `start`."""
    readout, random = copy.deepcopy(start), np.random.default_rng(seed)
    layers = [weight for name, weight in readout.named_parameters() if "habits" not in name]
    optimiser = torch.optim.AdamW(
        [
            {"params": layers, "weight_decay": _WEIGHT_DECAY},
            {"params": readout.habits.parameters(), "weight_decay": 0},
        ]
    )
    batches = math.ceil(len(examples) / _BATCH)
    schedule = torch.optim.lr_scheduler.OneCycleLR(
        optimiser, [rate, habit_rate], total_steps=epochs * batches, pct_start=0.15
    )
    usual = np.mean([len(example.places) for example in examples]) * _BATCH
    best, best_bits = start, 0.0
    if checks:
        best_bits = mean_bits(start, checks) + _LUCK_BITS / math.sqrt(len(checks))
    with torch.random.fork_rng():
        torch.manual_seed(seed)
        for _ in range(epochs):
            readout.train()
            for batch in np.array_split(random.permutation(len(examples)), batches):
                optimiser.zero_grad()
                for index in batch:
                    torch.autograd.backward(-bits(readout, examples[index]) / usual)
                optimiser.step()
                schedule.step()
            readout.eval()
            if checks and (found := mean_bits(readout, checks)) > best_bits:
                best, best_bits = copy.deepcopy(readout), found
    return best if checks else readout


_IMAGES_SHOWN, _LEAST_EPOCHS, _MOST_EPOCHS = 400, 3, 20
_RATE, _HABIT_RATE = 1e-3, 0.04
_CHECKED_SHARE = 0.2


class Adapter:
    """Call it with any of the stimuli. DINOv2 looks at each of them once."""

    def __init__(
        self,
        start: DeepSaliency,
        stimuli: Sequence[ViewedStimulus],
        seed: int,
        progress: Progress | None,
    ) -> None:
        self.start, self._seed, self._examples = start, seed, {}
        for done, stimulus in enumerate(stimuli, 1):
            self._examples[stimulus] = self._example(stimulus)
            if progress:
                progress(done, len(stimuli))

    def __call__(self, stimuli: Sequence[ViewedStimulus]) -> DeepSaliency:
        """Images teach the read-out, and videos the film recipe."""
        examples = [self._examples[stimulus] for stimulus in stimuli]
        images = [example for example in examples if isinstance(example, Example)]
        films = [example for example in examples if isinstance(example, FilmExample)]
        model = DeepSaliency(
            self.start.features,
            self._readout(images) if images else self.start.readout,
            fitted_recipe(self.start.film, films) if films else self.start.film,
        )
        model.trained_on = self.start.trained_on | set(map(fingerprint, stimuli))
        return model

    def _readout(self, images: Sequence[Example]) -> Readout:
        """A fifth of the images decide when to stop, which guards a small study from overfitting.

        With only one, none is left to decide, and only the few broadest settings move.
        """
        shuffled = [images[i] for i in np.random.default_rng(self._seed).permutation(len(images))]
        checked = math.ceil(_CHECKED_SHARE * len(images)) if images[1:] else 0
        return trained(
            self.start.readout,
            shuffled[checked:],
            epochs=int(np.clip(_IMAGES_SHOWN / len(images), _LEAST_EPOCHS, _MOST_EPOCHS)),
            rate=_RATE if checked else 0,
            habit_rate=_HABIT_RATE,
            checks=shuffled[:checked],
            seed=self._seed,
        )

    def _example(self, stimulus: ViewedStimulus) -> Example | FilmExample:
        moments, degree = moments_of(stimulus), stimulus.px_per_degree
        if not moments:
            raise InputError(f"No fixation lands on {stimulus.name}. Leave it out.")
        if not stimulus.is_video:
            return Example(self.start.features(stimulus.image(), degree), moments[0].places)
        return FilmExample.of(stimulus, self.start.film, self.start.map)


@contextmanager
def with_feature_cache(model: DeepSaliency) -> Iterator[DeepSaliency]:
    """The model, with its features kept in a temporary folder for as long as the block lasts."""
    if model.features.folder:
        yield model
        return
    with tempfile.TemporaryDirectory(prefix="gazelab-", ignore_cleanup_errors=True) as folder:
        twin = replace(model, features=FeatureSource(model.features.blocks, Path(folder)))
        twin.trained_on = model.trained_on
        try:
            yield twin
        finally:
            twin.features.folder = None
