"""Fitting the default model to a study's own stimuli and gaze, by maximum likelihood."""

import math
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import numpy as np

from gazelab.core.errors import InputError, MissingExtraError, require
from gazelab.core.progress import Progress
from gazelab.saliency.data import ViewedStimulus, moments_of
from gazelab.saliency.models import fingerprint
from gazelab.saliency.models.dinov2 import DeepSaliency, FeatureSource
from gazelab.saliency.models.dinov2_readout import Example, Readout
from gazelab.saliency.models.film_fitting import FilmExample, fitted_recipe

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
        if not all(stimulus.is_video for stimulus in stimuli):
            try:
                require("Fitting the DINOv2 model to images", "torch")
            except MissingExtraError as error:
                raise MissingExtraError(
                    f"{error}\nOr give `model='hmax'`, which needs no extra."
                ) from error
        self.start, self._seed, self._examples = start, seed, {}
        for done, stimulus in enumerate(stimuli, 1):
            self._examples[stimulus] = self._example(stimulus)
            if progress:
                progress(done, len(stimuli))

    def __call__(self, stimuli: Sequence[ViewedStimulus]) -> DeepSaliency:
        """Images teach the read-out, and videos the film recipe."""
        examples = [self._examples[stimulus] for stimulus in stimuli]
        images = [example for example in examples if isinstance(example, tuple)]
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
        from gazelab.saliency.models.dinov2_training import trained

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
            return self.start.features(stimulus.image(), degree), moments[0].places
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
