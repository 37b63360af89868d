"""A residual network of dilated convolutions over time, run in NumPy."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from gazelab.events.learned.grid import Singles


@dataclass(frozen=True, eq=False)
class Network:
    """Weights by name: `first`, `hidden` (layer x tap x in x out) and `last`, each with a `_bias`.

    A hidden layer's three taps lie its `dilations` entry apart. Rows past the ends count as zero.
    """

    weights: Mapping[str, np.ndarray]

    def __call__(self, features: Singles) -> Singles:
        weights = self.weights
        state = np.maximum(features @ weights["first"] + weights["first_bias"], 0)
        layers = zip(weights["hidden"], weights["hidden_bias"], weights["dilations"], strict=True)
        for (past, present, future), bias, dilation in layers:
            change = state @ present
            change += bias
            if dilation:
                change[dilation:] += state[:-dilation] @ past
                change[:-dilation] += state[dilation:] @ future
            state += np.maximum(change, 0, out=change)
        return np.asarray(state @ weights["last"] + weights["last_bias"])
