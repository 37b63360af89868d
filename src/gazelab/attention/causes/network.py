"""The CANINE network of Zhao et al. (2022), section 3.1, with its losses corrected."""

import math
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from gazelab.attention.causes.pooling import STEPS, PooledTriplets, Rationale
from gazelab.core.arrays import Booleans, Floats, Integers

_RESTRAINT = 0.003


@dataclass(frozen=True)
class Settings:
    """`alpha`, `beta` and `eta` are those of Eq. 6; `eta` is a share of the non-zero elements."""

    alpha: float = 1.0
    beta: float = 0.6
    eta: float = 0.1
    hidden: int = 16
    passes: int = 120
    learning_rate: float = 0.03
    decay: float = 0.6
    seed: int = 0


@dataclass(frozen=True, eq=False)
class Elements:
    """The non-zero elements of the score matrices, of which there are few."""

    session: Tensor
    triplet: Tensor
    step: Tensor
    value: Tensor
    n_sessions: int


class ScoreLayer(nn.Module):
    """A linear layer over a score matrix.

    A weight is the triplet's own plus one for the step, so that a cue that was learned early in a
    session is still known when it comes late.
    """

    def __init__(self, n_triplets: int, width: int) -> None:
        super().__init__()
        self.of_triplet = nn.Parameter(torch.zeros(n_triplets, width))
        self.of_step = nn.Parameter(torch.zeros(n_triplets * STEPS, width))
        self.bias = nn.Parameter(torch.zeros(width))

    def weights(self, seen: Elements) -> Tensor:
        in_step = self.of_step.index_select(0, seen.triplet * STEPS + seen.step)
        return self.of_triplet.index_select(0, seen.triplet) + in_step

    def forward(self, seen: Elements, value: Tensor) -> Tensor:
        sums = torch.zeros(seen.n_sessions, len(self.bias))
        return sums.index_add(0, seen.session, self.weights(seen) * value[:, None]) + self.bias

    def penalty(self) -> Tensor:
        """A group lasso: a study has few sessions for its hundreds of triplets."""
        squares = self.of_triplet.square().sum(dim=1)
        return (squares + 1e-4).sqrt().sum() + STEPS * self.of_step.square().sum()


def binary_mask(score: Tensor) -> Tensor:
    """Rounds, with the gradient of not rounding: as printed, none reaches the generator."""
    return score + (score.round() - score).detach()


def generator_loss(rationale: Tensor, complete: Tensor, kept: Tensor, settings: Settings) -> Tensor:
    """Eq. 6, from the two predictors' losses and the share of elements kept.

    As printed, Eq. 3 punishes a rationale that predicts better than the complete set, and Eq. 4
    lacks the absolute value without which `eta` does nothing.
    """
    gap = functional.relu(rationale - complete)
    return rationale + settings.alpha * gap + settings.beta * (kept - settings.eta).abs()


class CanineNetwork(nn.Module):
    def __init__(self, n_triplets: int, n_classes: int, hidden: int) -> None:
        super().__init__()
        self.complete = ScoreLayer(n_triplets, n_classes)
        self.generator = nn.Sequential(
            nn.Linear(1 + n_classes, hidden), nn.ReLU(), nn.Linear(hidden, 1), nn.Sigmoid()
        )
        # A mask that starts shut leaves the predictor nothing to learn from.
        nn.init.ones_(self.generator[2].get_parameter("bias"))
        self.reader = ScoreLayer(n_triplets, hidden)
        self.predictor = nn.Sequential(nn.Tanh(), nn.Linear(hidden, n_classes))

    def generator_input(self, seen: Elements) -> Tensor:
        """Each element beside the complete predictor's weights for it."""
        weights = self.complete.weights(seen).detach()
        scale = self.complete.of_triplet.detach().abs().max().clamp(min=1e-6)
        return torch.cat([seen.value[:, None], 3 * weights / scale], dim=1)

    def forward(self, seen: Elements, joined: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """The rationale predictor's logits, and each element's score and mask."""
        score = self.generator(joined)[:, 0]
        mask = binary_mask(score)
        return self.predictor(self.reader(seen, seen.value * mask)), score, mask


class Canine:
    """With `complete_only`, the paper's baseline that has no rationale."""

    def __init__(
        self,
        pooled: PooledTriplets,
        n_classes: int,
        settings: Settings | None = None,
        *,
        complete_only: bool = False,
    ) -> None:
        self.pooled, self.n_classes, self.complete_only = pooled, n_classes, complete_only
        self.settings = settings or Settings()

    def fit(self, labels: Integers, train: Booleans) -> "CanineFit":
        settings, everything = self.settings, self._elements(np.ones_like(train))
        with torch.random.fork_rng(devices=[]):
            torch.manual_seed(settings.seed)
            network = CanineNetwork(len(self.pooled.vocabulary), self.n_classes, settings.hidden)
        seen, wanted = self._elements(train), torch.tensor(labels[train], dtype=torch.long)
        complete_loss = self._train_complete(network, seen, wanted)
        if not self.complete_only and len(seen.value):
            self._train_rationale(network, seen, wanted, complete_loss)
        with torch.no_grad():
            logits, score, _ = network(everything, network.generator_input(everything))
            if self.complete_only:
                logits = network.complete(everything, everything.value)
        steps = np.zeros_like(self.pooled.values)
        steps[self.pooled.values > 0] = score.numpy()
        return CanineFit(self.pooled, logits.softmax(dim=1).double().numpy(), steps)

    def _train_complete(self, network: CanineNetwork, seen: Elements, wanted: Tensor) -> Tensor:
        optimiser = torch.optim.Adam(network.complete.parameters(), self.settings.learning_rate)
        for _ in range(self.settings.passes):
            optimiser.zero_grad()
            loss = functional.cross_entropy(network.complete(seen, seen.value), wanted)
            torch.autograd.backward(loss + self._decay(seen) * network.complete.penalty())
            optimiser.step()
        network.complete.requires_grad_(False)
        return loss.detach()

    def _train_rationale(
        self, network: CanineNetwork, seen: Elements, wanted: Tensor, complete_loss: Tensor
    ) -> None:
        free = [parameter for parameter in network.parameters() if parameter.requires_grad]
        optimiser = torch.optim.Adam(free, self.settings.learning_rate)
        joined = network.generator_input(seen)
        for done in range(self.settings.passes):
            optimiser.zero_grad()
            logits, score, mask = network(seen, joined)
            # The mask narrows only once the predictor can say what it would miss.
            beta = self.settings.beta * min(2 * done / self.settings.passes, 1) ** 2
            loss = generator_loss(
                functional.cross_entropy(logits, wanted),
                complete_loss,
                mask.mean(),
                replace(self.settings, beta=beta),
            )
            last = network.predictor[1].get_parameter("weight")
            penalty = network.reader.penalty() + last.square().sum()
            # A score that has reached 0 or 1 has no gradient, and would stay there.
            saturation = _RESTRAINT * torch.logit(score, 1e-6).square().mean()
            torch.autograd.backward(loss + self._decay(seen) * penalty + saturation)
            optimiser.step()

    def _decay(self, seen: Elements) -> float:
        """Chance associations shrink with the root of the number of sessions, and so does this."""
        return self.settings.decay / math.sqrt(seen.n_sessions)

    def _elements(self, sessions: Booleans) -> Elements:
        pooled = self.pooled
        entry, step = np.nonzero(pooled.values * sessions[pooled.session, None])
        renumbered = np.cumsum(sessions) - 1
        return Elements(
            torch.tensor(renumbered[pooled.session[entry]]),
            torch.tensor(pooled.triplet[entry]),
            torch.tensor(step),
            torch.tensor(pooled.values[entry, step], dtype=torch.float32),
            int(sessions.sum()),
        )


@dataclass(frozen=True, eq=False)
class CanineFit:
    pooled: PooledTriplets
    chances: Floats
    steps: Floats

    def probabilities(self) -> Floats:
        return self.chances

    def rationale(self, labels: Integers | None = None) -> Rationale:
        """A triplet's score is the mean over its steps. The generator sees no label."""
        score = self.steps.sum(axis=1) / (self.pooled.values > 0).sum(axis=1)
        return Rationale(self.steps, score, score > 0.5, self.chances.argmax(axis=1))
