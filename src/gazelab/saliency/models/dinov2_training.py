"""Fitting the default model's read-out by maximum likelihood. Needs PyTorch."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import torch
from torch.nn import functional

from gazelab.models.pytorch import best_device
from gazelab.saliency.models.dinov2_readout import Arithmetic, Example, Readout, read_out

_BATCH = 4
_WEIGHT_DECAY = 0.1
_LUCK_BITS = 0.15  # What a copy can gain on one picture by chance.

_DEVICE = best_device()
_PREDICTING = Arithmetic(
    lambda a: torch.from_numpy(a).to(_DEVICE, torch.float32), torch.exp, torch.erf
)
_LEARNING = replace(_PREDICTING, dropout=functional.dropout)


def _bits(weights: Readout, example: Example, xp: Arithmetic) -> torch.Tensor:
    """The fixations' summed log likelihood, over that of an even density."""
    tokens, places = example
    # On the CPU, since not every GPU has this step's gradient.
    found = functional.grid_sample(
        read_out(weights, tokens, xp)[None, None].cpu(),
        torch.tensor(2 * places - 1).float()[None, None],
        padding_mode="border",
        align_corners=False,
    )
    return found.log2().sum()


def _tensors(readout: Readout) -> dict[str, torch.Tensor]:
    return {name: torch.tensor(values, device=_DEVICE) for name, values in readout.items()}


def mean_bits(readout: Readout, examples: Sequence[Example]) -> float:
    weights = _tensors(readout)
    total = sum(float(_bits(weights, example, _PREDICTING)) for example in examples)
    return total / sum(len(places) for _, places in examples)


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
    weights, random = _tensors(start), np.random.default_rng(seed)
    free = {name: each.requires_grad_() for name, each in weights.items() if name != "centre"}
    layers = [each for name, each in free.items() if "habits" not in name]
    habits = [each for name, each in free.items() if "habits" in name]
    optimiser = torch.optim.AdamW(
        [{"params": layers, "weight_decay": _WEIGHT_DECAY}, {"params": habits, "weight_decay": 0}]
    )
    batches = math.ceil(len(examples) / _BATCH)
    schedule = torch.optim.lr_scheduler.OneCycleLR(
        optimiser, [rate, habit_rate], total_steps=epochs * batches, pct_start=0.15
    )
    usual = np.mean([len(places) for _, places in examples]) * _BATCH
    best, best_bits = start, 0.0
    if checks:
        best_bits = mean_bits(start, checks) + _LUCK_BITS / math.sqrt(len(checks))
    with torch.random.fork_rng():
        torch.manual_seed(seed)
        for _ in range(epochs):
            for batch in np.array_split(random.permutation(len(examples)), batches):
                optimiser.zero_grad()
                for index in batch:
                    torch.autograd.backward(-_bits(weights, examples[index], _LEARNING) / usual)
                optimiser.step()
                schedule.step()
            now = {name: tensor.numpy(force=True).copy() for name, tensor in weights.items()}
            if not checks:
                best = now
            elif (found := mean_bits(now, checks)) > best_bits:
                best, best_bits = now, found
    return best
