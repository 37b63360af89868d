"""Adapting the default model to a study's own stimuli and gaze."""

import math
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from itertools import chain
from pathlib import Path

import numpy as np

from gazelab.core.arrays import Floats
from gazelab.core.errors import InputError
from gazelab.saliency import film
from gazelab.saliency.deep.features import FeatureSource
from gazelab.saliency.deep.learning import Example, trained
from gazelab.saliency.deep.model import DeepSaliency
from gazelab.saliency.maps import Map, resized, shrunk, size_of
from gazelab.saliency.model import Progress, fingerprint
from gazelab.saliency.moments import moments_of
from gazelab.saliency.viewed import ViewedStimulus

_STEPS, _LEAST_EPOCHS, _MOST_EPOCHS = 80, 3, 20
_RATE, _HABIT_RATE = 1e-3, 0.04
_CHECKED_SHARE = 0.2
_CUE_CELLS = 2000


@dataclass
class _Lesson:
    """What one stimulus teaches the read-out, and the film recipe."""

    examples: list[Example] = field(default_factory=list)
    frames: list[tuple[np.ndarray, Floats]] = field(default_factory=list)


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
        """A fifth of the stimuli decide when to stop, so that a small study cannot spoil the model.

        With only one, none is left to decide, and only the few broadest settings move.
        """
        order = np.random.default_rng(self._seed).permutation(len(stimuli))
        lessons = [self._lessons[stimuli[index]] for index in order]
        frames = list(chain(*(lesson.frames for lesson in lessons)))
        recipe = self.start.film.fitted(frames) if frames else self.start.film
        checked = math.ceil(_CHECKED_SHARE * len(lessons)) if lessons[1:] else 0
        checks, examples = (
            [
                replace(example, film=example.film and (recipe.weights, example.film[1]))
                for lesson in some
                for example in lesson.examples
            ]
            for some in (lessons[:checked], lessons[checked:])
        )
        readout = trained(
            self.start.readout,
            examples,
            epochs=int(np.clip(4 * _STEPS / len(examples), _LEAST_EPOCHS, _MOST_EPOCHS)),
            rate=_RATE if checks else 0,
            habit_rate=_HABIT_RATE,
            checks=checks,
            seed=self._seed,
        )
        model = DeepSaliency(self.start.features, readout, recipe)
        model.trained_on = self.start.trained_on | set(map(fingerprint, stimuli))
        return model

    def _lesson(self, stimulus: ViewedStimulus) -> _Lesson:
        moments, degree = moments_of(stimulus), stimulus.px_per_degree
        if not moments:
            raise InputError(f"No fixation lands on {stimulus.name}. Leave it out.")
        if not stimulus.is_video:
            return _Lesson(
                [Example(self.start.features(stimulus.image(), degree), moments[0].places)]
            )
        landed = {int(stimulus.frame_at(one.time)): one.places[one.lands] for one in moments}
        lesson, recipe, looked = _Lesson(), self.start.film, []

        def still(image: np.ndarray) -> Map:
            looked.append(self.start.features(image, degree))
            return self.start.map(image, degree)

        # A frame that DINOv2 saw answers for the fixations up to the next such frame.
        for frame, cues in recipe.cues(stimulus.frames(), degree, still):
            if looked:
                small = resized(cues, shrunk(size_of(cues), _CUE_CELLS))
                lesson.examples.append(
                    Example(looked.pop(), np.empty((0, 2)), (recipe.weights, small))
                )
            if frame.index in landed:
                places, last = landed[frame.index], lesson.examples[-1]
                lesson.frames.append(film.example(cues, places))
                lesson.examples[-1] = replace(last, places=np.vstack([last.places, places]))
        lesson.examples = [example for example in lesson.examples if len(example.places)]
        return lesson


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
