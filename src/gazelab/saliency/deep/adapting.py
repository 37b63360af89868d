"""Adapting the default model to a study's own stimuli and gaze."""

import math
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import numpy as np

from gazelab.core.errors import InputError
from gazelab.saliency.deep.features import FeatureSource
from gazelab.saliency.deep.learning import Example, trained
from gazelab.saliency.deep.model import DeepSaliency
from gazelab.saliency.deep.readout import Readout
from gazelab.saliency.film_fitting import FilmExample, fitted_recipe
from gazelab.saliency.model import Progress, fingerprint
from gazelab.saliency.moments import moments_of
from gazelab.saliency.viewed import ViewedStimulus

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
        self.start, self._seed, self._lessons = start, seed, {}
        for done, stimulus in enumerate(stimuli, 1):
            self._lessons[stimulus] = self._lesson(stimulus)
            if progress:
                progress(done, len(stimuli))

    def __call__(self, stimuli: Sequence[ViewedStimulus]) -> DeepSaliency:
        """Images teach the read-out, and videos the film recipe."""
        lessons = [self._lessons[stimulus] for stimulus in stimuli]
        images = [lesson for lesson in lessons if isinstance(lesson, Example)]
        films = [lesson for lesson in lessons if isinstance(lesson, FilmExample)]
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

    def _lesson(self, stimulus: ViewedStimulus) -> Example | FilmExample:
        moments, degree = moments_of(stimulus), stimulus.px_per_degree
        if not moments:
            raise InputError(f"No fixation lands on {stimulus.name}. Leave it out.")
        if not stimulus.is_video:
            return Example(self.start.features(stimulus.image(), degree), moments[0].places)
        return FilmExample.of(stimulus, self.start.film, self.start.map)


@contextmanager
def remembering(model: DeepSaliency) -> Iterator[DeepSaliency]:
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
