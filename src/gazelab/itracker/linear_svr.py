"""Linear support vector regression from features to points, by LIBLINEAR as in the paper."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.svm import LinearSVR
from sklearn.utils.extmath import randomized_svd

from gazelab.core.arrays import Floats, Integers

_EPSILON = 0.02  # of the points' spread
_STRENGTHS = (1.0, 10.0, 100.0, 1e3, 1e4, 1e5)
_MOST_DIMENSIONS = 400
_FOLDS = 4


@dataclass(frozen=True, eq=False)
class LinearSvr:
    weights: Floats
    intercept: Floats

    def __call__(self, features: NDArray[Any]) -> Floats:
        return np.asarray(features @ self.weights + self.intercept)

    @classmethod
    def fit(cls, features: NDArray[Any], points: Floats, strength: float) -> Self:
        """`strength` is C times the number of rows, for centred rows of unit mean square length.

        So neither the features' scale nor copies of the rows change the fit.
        """
        centre, middle = features.mean(axis=0, dtype=float), points.mean(axis=0)
        rows = features - centre
        length, spread = np.sqrt(rows.var(axis=0).sum()) or 1, (points - middle).std() or 1
        machine = LinearSVR(
            C=strength / len(rows),
            epsilon=_EPSILON,
            loss="squared_epsilon_insensitive",
            dual=False,
            fit_intercept=False,
        )
        axes = [machine.fit(rows / length, axis).coef_ for axis in (points - middle).T / spread]
        weights = np.column_stack(axes) * spread / length
        return cls(weights, middle - centre @ weights)

    @classmethod
    def fit_tuned(cls, features: NDArray[Any], points: Floats, groups: Integers) -> Self:
        """The strength is that which best predicts the last quarter of the sorted `groups`.

        Wide features are first cut to their leading principal components.
        """
        basis = np.eye(features.shape[1]) if features.shape[1] <= _MOST_DIMENSIONS else None
        if basis is None:
            centred = features - features.mean(axis=0)
            basis = randomized_svd(centred, _MOST_DIMENSIONS, n_iter=2, random_state=0)[2].T
        rows = features @ basis
        names, ranks = np.unique(groups, return_inverse=True)
        out = ranks >= len(names) - max(len(names) // _FOLDS, 1)

        def miss(strength: float) -> float:
            trial = cls.fit(rows[~out], points[~out], strength)
            return float(np.linalg.norm(trial(rows[out]) - points[out], axis=1).mean())

        fitted = cls.fit(rows, points, _STRENGTHS[2] if out.all() else min(_STRENGTHS, key=miss))
        return cls(basis @ fitted.weights, fitted.intercept)
