"""One step of training: its batch, its loss and its optimiser.

A batch follows from the seed and its step alone, so a run that is resumed, or spread over several
processes, sees what it would have seen in one go.
"""

import math
from collections.abc import Sequence
from typing import Protocol

import cv2
import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from gazelab.camera.network_crops import N_VIEWS, PICTURES, Cropper, Inputs
from gazelab.core.arrays import Floats, Integers
from gazelab.itracker.data import Dataset
from gazelab.itracker.networks import N_FEATURES, GazeNetwork
from gazelab.itracker.networks.trained import SeenFrames
from gazelab.itracker.settings import Settings

_LEVELS = np.arange(256)[:, None] / 255
_GAMMA, _TINT = 0.3, 0.1  # standard deviations of their logarithms
_WITHOUT_MOTION = 0.2  # of the samples, so that the network also works where no sensor is


class SoftTargets(Protocol):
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
        teacher: SoftTargets | None = None,
        share: tuple[int, int] = (0, 1),
    ) -> None:
        """`share` is this process's rank, and the number of processes."""
        self._dataset, self._cropper = dataset, cropper
        self._settings, self._teacher = settings, teacher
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
        return batch | self._teacher(rows) if self._teacher else batch


def _relight(batch: Inputs, draws: Floats) -> None:
    """Another exposure and colour of light for each sample, as another sitting would bring."""
    for row, draw in enumerate(draws):
        curves = _LEVELS ** np.exp(_GAMMA * draw[0]) * np.exp(_TINT * draw[1:])
        table = (curves * (255 / curves.max())).round().astype(np.uint8)[:, None]
        for name in PICTURES:
            batch[name][row] = cv2.LUT(batch[name][row], table)


_ROUNDED = 0.05  # of the targets' spread: below it the distance is rounded off to a square
_BLINK_WEIGHT = 1.0
_WEIGHT_DECAY = 0.05
_USUAL_FAN_IN = 1024


class Objective(nn.Module):
    """The loss of a batch, and the sum and number of its misses in the data's unit.

    Gaze counts by its distance and not the square, so a glance away from the dot does little harm.
    A teacher whose features are not an fc1 is matched through a linear layer that is then dropped.
    """

    def __init__(self, network: GazeNetwork, settings: Settings, n_taught: int | None) -> None:
        super().__init__()
        self.network, self._settings = network, settings
        same = n_taught is None or n_taught == N_FEATURES
        self.adapter = nn.Identity() if same else nn.Linear(N_FEATURES, n_taught or 0)

    def forward(self, batch: dict[str, Tensor]) -> tuple[Tensor, Tensor]:
        names = ("face", "left_eye", "right_eye", "grid", "motion")
        gaze, features, closed = self.network.outputs(*(batch[name] for name in names))
        is_open, settings = ~batch["closed"], self._settings
        loss = (self._distance(gaze, batch["target"]) * is_open).mean()
        if "taught" in batch:
            gaps = (self.adapter(features).float() - batch["teacher_features"]).square().mean(dim=1)
            distilled = settings.fc2_weight * self._distance(gaze, batch["teacher_gaze"])
            distilled = distilled + settings.fc1_weight * (gaps + _ROUNDED**2).sqrt()
            loss = settings.truth_weight * loss + (distilled * batch["taught"] * is_open).mean()
        if closed is not None:
            truth, judged = batch["closed"].float(), batch["judged"].float()
            blinks = functional.binary_cross_entropy_with_logits(closed, truth, judged)
            loss = loss + _BLINK_WEIGHT * blinks
        misses = (gaze.detach() - batch["target"]).norm(dim=1) * is_open
        return loss, torch.stack([misses.sum(), is_open.sum()])

    def _distance(self, gaze: Tensor, wanted: Tensor) -> Tensor:
        squares = ((gaze - wanted) / self.network.scale).square().sum(dim=1)
        return (squares + _ROUNDED**2).sqrt()


def initialise(network: GazeNetwork) -> None:
    """He's rule. With PyTorch's default the signal fades through layers that nothing normalises."""
    for name, layer in network.named_modules():
        if isinstance(layer, nn.Conv2d | nn.Linear):
            nn.init.kaiming_normal_(layer.weight, nonlinearity="relu")
            if layer.bias is not None:
                nn.init.zeros_(layer.bias)
            # The eyes lead at first: a face or a place is the easier way to learn frames by heart.
            if name in ("fc2", "fc2_f", "fc2_fg", "fc1_m", "fc2_blink"):
                layer.weight.data *= 0.1


def new_optimiser(objective: Objective) -> torch.optim.AdamW:
    """Each group's `share` of the rate shrinks with its layer's width, since Adam moves every
    weight alike: at the full rate one step would upset the 21,632 inputs of fc1_e.
    """
    groups: dict[tuple[float, float], list[Tensor]] = {}
    for weights in objective.parameters():
        share = min(_USUAL_FAN_IN / weights[0].numel(), 1)
        groups.setdefault((share, _WEIGHT_DECAY * (weights.ndim > 1)), []).append(weights)
    listed = [{"params": v, "share": k[0], "weight_decay": k[1]} for k, v in groups.items()]
    return torch.optim.AdamW(listed, betas=(0.9, 0.99), fused=True)
