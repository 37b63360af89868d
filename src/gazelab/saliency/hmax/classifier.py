"""The paper's SVM: saccade endpoints against as many places where nobody looked."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product
from typing import Any, Self

import numpy as np

from gazelab.core.errors import InputError
from gazelab.core.splits import block_folds, leave_one_out
from gazelab.models.support_vectors import SupportVectorMachine
from gazelab.saliency.hmax import FEATURE_NAMES
from gazelab.saliency.hmax.examples import Examples
from gazelab.saliency.hmax.regression import Readout

FOLDS = 10
COSTS = (0.1, 1.0, 10.0, 100.0)
GAMMAS = tuple(factor / len(FEATURE_NAMES) for factor in (0.01, 0.1, 1, 10, 100))
RECALL_WEIGHT = 1.5
"""How much more a missed endpoint costs than a false alarm, in the model that favours recall."""
_MOST_SEARCHED, _MOST_FITTED = 500, 1500  # Pairs. An SVM's time grows with their square.


@dataclass(frozen=True, eq=False)
class Classifier(Readout):
    """Saliency is the decision function, which is above zero for an endpoint."""

    machine: SupportVectorMachine

    @classmethod
    def fit(cls, examples: Sequence[Examples], miss_weight: float = 1.0) -> Self:
        c, gamma = search(examples)
        features, is_target, _ = _balanced(examples, _MOST_FITTED)
        return cls(
            SupportVectorMachine.fit_decision(
                features, is_target, c=c, gamma=gamma, positive_weight=miss_weight
            )
        )

    def step(self, features: np.ndarray, memory: Any) -> tuple[np.ndarray, Any]:
        values = self.machine.predict(features.reshape(-1, features.shape[-1]))
        return values.reshape(features.shape[:-1]), None

    def scores(self, examples: Examples) -> dict[str, float]:
        """`accuracy` on the balanced examples, and `recall` of the endpoints."""
        recall = float(np.mean(self.machine.predict(examples.targets) > 0))
        rejected = float(np.mean(self.machine.predict(examples.others) <= 0))
        return {"accuracy": (recall + rejected) / 2, "recall": recall}

    def to_bytes(self) -> bytes:
        return self.machine.to_bytes()

    @classmethod
    def from_bytes(cls, content: bytes) -> Self:
        return cls(SupportVectorMachine.from_bytes(content))


def search(examples: Sequence[Examples]) -> tuple[float, float]:
    """The C and gamma with the best accuracy in 10-fold validation.

    A fold is a stretch of the examples in their order. It is predicted from other stimuli where
    there are any, since within a clip it pays to memorise the few places that people look at.
    """
    from sklearn.metrics.pairwise import euclidean_distances
    from sklearn.preprocessing import StandardScaler
    from sklearn.svm import SVC

    features, is_target, owner = _balanced(examples, _MOST_SEARCHED)
    fold = np.tile(block_folds(len(features) // 2, FOLDS), 2)
    correct = np.zeros((len(GAMMAS), len(COSTS)))
    for rest, held in leave_one_out(fold):
        elsewhere = ~np.isin(owner, owner[held])
        used = elsewhere if elsewhere.sum() >= held.sum() else rest
        scaled = StandardScaler().fit(features[used]).transform(features)
        distances = euclidean_distances(scaled, scaled[used], squared=True)
        for row, gamma in enumerate(GAMMAS):
            kernel = np.exp(-gamma * distances)
            for column, c in enumerate(COSTS):
                machine = SVC(C=c, kernel="precomputed").fit(kernel[used], is_target[used])
                correct[row, column] += np.sum(machine.predict(kernel[held]) == is_target[held])
    gamma, c = list(product(GAMMAS, COSTS))[correct.argmax()]
    return c, gamma


def _balanced(examples: Sequence[Examples], most: int) -> tuple[np.ndarray, ...]:
    """Features, whether each row is an endpoint, and the number of its stimulus."""
    targets = np.concatenate([one.targets for one in examples])
    if len(targets) < 2 * FOLDS:
        raise InputError(
            f"The SVM has {len(targets)} saccade endpoints to learn from, and its {FOLDS}-fold "
            f"search needs {2 * FOLDS}. Give more gaze, or use the regression."
        )
    others = np.concatenate([one.others for one in examples])
    rows = np.linspace(0, len(targets) - 1, min(most, len(targets))).round().astype(int)
    owner = np.repeat(range(len(examples)), [len(one.targets) for one in examples])[rows]
    features = np.vstack([targets[rows], others[rows]]).astype(float)
    return features, np.repeat([True, False], len(rows)), np.tile(owner, 2)
