"""The batches of a run. Each follows from the seed and its step alone, so a run that is resumed,
or spread over several processes, sees what it would have seen in one go.
"""

import math
from collections.abc import Sequence
from typing import Protocol

import cv2
import numpy as np

from gazelab.camera.network_crops import N_VIEWS, PICTURES, Cropper, Inputs
from gazelab.core.arrays import Floats, Integers
from gazelab.itracker.dataset import Dataset
from gazelab.itracker.seen_frames import SeenFrames
from gazelab.itracker.settings import Settings

_LEVELS = np.arange(256)[:, None] / 255
_GAMMA, _TINT = 0.3, 0.1  # standard deviations of their logarithms
_WITHOUT_MOTION = 0.2  # of the samples, so that the network also works where no sensor is


class Lessons(Protocol):
    """A teacher's answers for the rows of a data set."""

    name: str
    n_features: int
    people: Sequence[str]
    seen: SeenFrames

    def __call__(self, rows: Integers) -> Inputs:
        """`teacher_gaze` and `teacher_features`, and `taught` where there are any."""


class Batches:
    def __init__(
        self,
        dataset: Dataset,
        cropper: Cropper,
        settings: Settings,
        lessons: Lessons | None = None,
        share: tuple[int, int] = (0, 1),
    ) -> None:
        """`share` is this process's rank, and the number of processes."""
        self._dataset, self._cropper = dataset, cropper
        self._settings, self._lessons = settings, lessons
        self._rank, self._world = share
        self.size = math.ceil(settings.batch_for(len(dataset)) / self._world) * self._world
        self._closed = dataset.frames["closed"].to_numpy()
        self._judged = dataset.frames["head_yaw"].is_not_null().to_numpy()
        self._first_views = np.random.default_rng(settings.seed).integers(
            N_VIEWS, size=len(dataset), dtype=np.int8
        )
        self._order: tuple[int, Integers] = (-1, np.empty(0, int))

    def __len__(self) -> int:
        return math.ceil(self._settings.passes * len(self._dataset) / self.size)

    def rows_and_views(self, step: int) -> tuple[Integers, Integers]:
        """In 25 passes each frame is seen once in each of its views."""
        samples = step * self.size + np.arange(self._rank, self.size, self._world)
        passes, rows = np.divmod(samples, len(self._dataset))
        for number in np.unique(passes).tolist():
            if self._order[0] != number:
                rng = np.random.default_rng((self._settings.seed, 1, number))
                self._order = number, rng.permutation(len(self._dataset))
            rows[passes == number] = self._order[1][rows[passes == number]]
        # A stride of 6 changes both the face's and the eyes' shift from one pass to the next.
        return rows, (self._first_views[rows] + 6 * passes) % N_VIEWS * self._settings.augment

    def __getitem__(self, step: int) -> Inputs:
        rows, views = self.rows_and_views(step)
        batch = self._dataset.inputs(self._cropper, rows, views)
        rng = np.random.default_rng((self._settings.seed, 2, step))
        own = slice(self._rank, None, self._world)
        batch["motion"] *= rng.random((self.size, 1))[own] >= _WITHOUT_MOTION
        if self._settings.augment:
            _relight(batch, rng.normal(size=(self.size, 4))[own])
        batch["target"] = self._dataset.targets[rows].astype(np.float32)
        batch["closed"], batch["judged"] = self._closed[rows], self._judged[rows]
        return batch | self._lessons(rows) if self._lessons else batch


def _relight(batch: Inputs, draws: Floats) -> None:
    """Another exposure and colour of light for each sample, as another sitting would bring."""
    for row, draw in enumerate(draws):
        curves = _LEVELS ** np.exp(_GAMMA * draw[0]) * np.exp(_TINT * draw[1:])
        table = (curves * (255 / curves.max())).round().astype(np.uint8)[:, None]
        for name in PICTURES:
            batch[name][row] = cv2.LUT(batch[name][row], table)
