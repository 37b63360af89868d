"""Adam in NumPy, so that the core install can fit. scikit-learn's own is private."""

from collections.abc import Mapping

import numpy as np

Weights = dict[str, np.ndarray]


class Adam:
    """Moves its own copy of `weights`. The decay rates are 0.9 and 0.99."""

    def __init__(self, weights: Mapping[str, np.ndarray], epsilon: float) -> None:
        self.weights, self._epsilon, self._steps = dict(weights), epsilon, 0
        self._means: Weights = {}
        self._squares: Weights = {}

    def step(self, gradients: Mapping[str, np.ndarray], rate: float) -> None:
        self._steps += 1
        pace = rate * (1 - 0.99**self._steps) ** 0.5 / (1 - 0.9**self._steps)
        for name, slope in gradients.items():
            mean = self._means[name] = 0.9 * self._means.get(name, 0) + 0.1 * slope
            square = self._squares[name] = 0.99 * self._squares.get(name, 0) + 0.01 * slope**2
            self.weights[name] = self.weights[name] - pace * mean / (
                np.sqrt(square) + self._epsilon
            )
