"""The PyTorch twin of `gazelab.events.learned.model`, and its fitting."""

import copy
from dataclasses import dataclass

import numpy as np
import torch
from torch import nn
from torch.nn import functional

from training.events.examples import Source

IGNORE = -100


class Twin(nn.Module):
    """Has an output bias for each source of labels. The one for coder MN ships."""

    def __init__(self, inputs, width, dilations, outputs):
        super().__init__()
        self.dilations = dilations
        self.first = nn.Linear(inputs, width)
        self.hidden = nn.ModuleList(nn.Linear(width * (3 if d else 1), width) for d in dilations)
        self.last = nn.Linear(width, outputs)
        self.leanings = nn.Parameter(torch.zeros(len(Source), outputs))

    def forward(self, features, source):
        state = self.first(features).relu()
        for layer, dilation in zip(self.hidden, self.dilations, strict=True):
            taps = state
            if dilation:
                padded = functional.pad(state, (0, 0, dilation, dilation))
                taps = torch.cat([padded[:, : -2 * dilation], state, padded[:, 2 * dilation :]], 2)
            state = state + layer(taps).relu()
        return self.last(state) + functional.one_hot(source, len(Source)).float() @ self.leanings

    @torch.no_grad()
    def weights(self):
        width = self.first.out_features
        hidden = torch.zeros(len(self.hidden), 3, width, width)
        for taps, layer, dilation in zip(hidden, self.hidden, self.dilations, strict=True):
            taps[slice(None) if dilation else slice(1, 2)] = layer.weight.T.reshape(
                -1, width, width
            )
        tensors = {
            "first": self.first.weight.T,
            "first_bias": self.first.bias,
            "hidden": hidden,
            "hidden_bias": torch.stack([layer.bias for layer in self.hidden]),
            "last": self.last.weight.T,
            "last_bias": self.last.bias + self.leanings[Source.MN],
        }
        arrays = {name: tensor.detach().numpy().copy() for name, tensor in tensors.items()}
        return arrays | {"dilations": np.array(self.dilations)}


@dataclass(frozen=True)
class Pool:
    """The rows of many examples, end to end. `targets` has a column for each output in a row."""

    features: np.ndarray
    targets: np.ndarray
    source: np.ndarray
    participant: np.ndarray

    @classmethod
    def of(cls, rows):
        """From (features, targets, example) for each example."""
        parts = [
            (
                features.astype(np.float16, order="C"),
                targets.astype(np.int8),
                np.full(len(features), example.source, dtype=np.int8),
                np.full(len(features), example.participant, dtype="S4"),
            )
            for features, targets, example in rows
        ]
        return cls(*map(np.concatenate, zip(*parts, strict=True)))

    def starts(self, length, without):
        """Where a crop of this length may start, if it must hold none of these participants."""
        barred = np.isin(self.participant, np.array(sorted(without), dtype="S4"))
        before = np.concatenate([[0], barred.cumsum()])
        return np.flatnonzero(before[length:] == before[:-length])


def fit(model, pools, *, without=(), steps, length, rate, decay):
    """A fitted copy of the model. `pools` pairs each pool with its number of crops in a batch."""
    model = copy.deepcopy(model)
    rng = np.random.default_rng(0)
    starts = [pool.starts(length, without) for pool, _ in pools]
    optimiser = torch.optim.AdamW(model.parameters(), rate, weight_decay=decay, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, rate, steps, pct_start=0.1)
    for _ in range(steps):
        crops = []
        for (pool, count), allowed in zip(pools, starts, strict=True):
            rows = allowed[rng.integers(len(allowed), size=(count, 1))] + np.arange(length)
            crops.append((pool.features[rows], pool.targets[rows], pool.source[rows]))
        features, targets, source = (
            torch.from_numpy(np.concatenate(part)) for part in zip(*crops, strict=True)
        )
        scores = model(features.float(), source.long()).reshape(targets.numel(), -1)
        # With the classes on the middle axis, PyTorch's softmax is several times faster.
        loss = functional.cross_entropy(
            scores.T[None], targets.long().reshape(1, -1), ignore_index=IGNORE
        )
        optimiser.zero_grad()
        loss.backward()
        nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        optimiser.step()
        schedule.step()
    return model
