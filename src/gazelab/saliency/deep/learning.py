"""Fitting a read-out to fixations by maximum likelihood."""

import copy
import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch.nn import functional

from gazelab.core.arrays import Floats
from gazelab.saliency.deep.features import Features
from gazelab.saliency.deep.readout import Readout

_BATCH = 4
_WEIGHT_DECAY = 0.1
_LUCK_BITS = 0.15  # What a copy can gain on one picture by chance.


@dataclass(frozen=True, eq=False)
class Example:
    """A picture and its fixations, as shares of the width and height."""

    features: Features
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
