"""A recurrent head that steadies gaze over frames, and the plain smoothing it has to beat.

Both see only the past. Neither sees the clock: frames are recorded only on dots, so a gap in time
would give away that the dot has moved.
"""

import numpy as np
import polars as pl
import torch
from scipy.signal import lfilter
from torch import Tensor, nn

from gazelab.core.arrays import Floats, Integers
from gazelab.core.errors import InputError
from gazelab.itracker.data import Dataset
from gazelab.itracker.networks.prediction import Predictions

_HIDDEN = 16
STATE_SIZE = _HIDDEN + 3
"""The cell's memory, the last steady gaze, and 1 once there has been a frame."""

_WINDOW, _BATCH, _RATE = 24, 64, 0.02
_LEAST_STEPS, _MOST_STEPS = 40, 400
_SHARES = np.linspace(0.1, 1, 10)


class RecurrentHead(nn.Module):
    """A GRU that decides, for each frame, how far to move towards the network's new point.

    `share` is that of the best plain smoothing on the frames that the head was fitted to.
    """

    noise: Tensor
    share: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.cell, self.gate = nn.GRUCell(4, _HIDDEN), nn.Linear(_HIDDEN, 2)
        self.register_buffer("noise", torch.ones(()))
        self.register_buffer("share", torch.ones(()))

    def forward(self, gaze: Tensor, closed: Tensor, state: Tensor) -> tuple[Tensor, Tensor]:
        """The steady gaze and the next state. The first state is all zeros."""
        memory, last, started = state[:, :_HIDDEN], state[:, _HIDDEN:-1], state[:, -1:]
        last = last * started + gaze * (1 - started)
        news = gaze - last
        sizes = (1 + news.abs() / self.noise).log()
        memory = self.cell(torch.cat([sizes, closed[:, None], started], dim=1), memory)
        steady = last + self.gate(memory).sigmoid() * news
        return steady, torch.cat([memory, steady, torch.ones_like(started)], dim=1)

    def run(self, gaze: Tensor, closed: Tensor) -> Tensor:
        """Over sequences x frames."""
        state, steps = gaze.new_zeros(len(gaze), STATE_SIZE), []
        for frame in range(gaze.shape[1]):
            steady, state = self(gaze[:, frame], closed[:, frame], state)
            steps.append(steady)
        return torch.stack(steps, dim=1)


def sequences(dataset: Dataset) -> list[Integers]:
    """The rows of each recording that is a film."""
    timed = dataset.frames.with_row_index("at").drop_nulls("time")
    return [
        rows.to_numpy().astype(int)
        for rows in timed.group_by("shard", maintain_order=True).agg("at")["at"]
    ]


def window_starts(dataset: Dataset) -> Integers:
    starts = [rows[: 1 - _WINDOW] for rows in sequences(dataset) if len(rows) >= _WINDOW]
    if not starts:
        raise InputError(
            f"A recurrent head needs films of {_WINDOW} frames or more, and these are stills or "
            "shorter. Give a folder's rate with `fps`, or leave out `recurrent`."
        )
    return np.concatenate(starts)


def fit_head(dataset: Dataset, predicted: Predictions, seed: int) -> RecurrentHead:
    starts, rng = window_starts(dataset), np.random.default_rng(seed)
    gaze, closed = _tensors(predicted)
    truth = torch.tensor(dataset.targets, dtype=torch.float32)
    torch.manual_seed(seed)
    head = RecurrentHead()
    head.noise.fill_(max((gaze - truth).norm(dim=1).median().item(), 1e-6))
    misses = [dataset.errors(smoothed(dataset, predicted.gaze, s)).mean() for s in _SHARES]
    head.share.fill_(_SHARES[np.argmin(misses)])
    n_steps = min(max(len(starts) // 4, _LEAST_STEPS), _MOST_STEPS)
    optimiser = torch.optim.Adam(head.parameters(), _RATE)
    decay = torch.optim.lr_scheduler.CosineAnnealingLR(optimiser, n_steps)
    for _ in range(n_steps):
        rows = torch.as_tensor(rng.choice(starts, (_BATCH, 1)) + np.arange(_WINDOW))
        optimiser.zero_grad()
        misses_now = (head.run(gaze[rows], closed[rows]) - truth[rows]).norm(dim=2)
        (misses_now.mean() / head.noise).backward()
        optimiser.step()
        decay.step()
    return head


def smoothed(dataset: Dataset, gaze: Floats, share: float) -> Floats:
    """Exponential smoothing: each frame moves the point by `share` of the way."""
    result = gaze.copy()
    for rows in sequences(dataset):
        first = gaze[rows[0]]
        result[rows] = first + lfilter([share], [1, share - 1], gaze[rows] - first, axis=0)
    return result


def steadied(head: RecurrentHead, dataset: Dataset, predicted: Predictions) -> Floats:
    result, (gaze, closed) = predicted.gaze.copy(), _tensors(predicted)
    with torch.inference_mode():
        for rows in sequences(dataset):
            result[rows] = head.run(gaze[rows][None], closed[rows][None])[0]
    return result


def compare_smoothing(
    head: RecurrentHead, dataset: Dataset, predicted: Predictions
) -> pl.DataFrame:
    """`method` and mean `error`, for single frames, plain smoothing and the head."""
    methods = {
        "single frames": predicted.gaze,
        "plain smoothing": smoothed(dataset, predicted.gaze, head.share.item()),
        "recurrent head": steadied(head, dataset, predicted),
    }
    errors = [dataset.errors(points).mean() for points in methods.values()]
    return pl.DataFrame({"method": list(methods), "error": errors})


def _tensors(predicted: Predictions) -> tuple[Tensor, Tensor]:
    closed = np.zeros(len(predicted.gaze)) if predicted.closed is None else predicted.closed
    return torch.tensor(predicted.gaze).float(), torch.tensor(closed).float()
