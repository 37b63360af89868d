"""A support vector machine with an RBF kernel: fitted by scikit-learn, kept as plain arrays."""

import hashlib
from dataclasses import dataclass, fields
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from gazelab.core.arrays import Floats, pack_arrays, unpack_arrays
from gazelab.core.errors import InputError

_KERNEL_CELLS = 2**19  # 4 MB at a time, whatever the number of rows.


@dataclass(frozen=True, eq=False)
class SupportVectorMachine:
    """f(x) = intercept + sum of weights * exp(-gamma * |(x - centre) / scale - vectors|^2).

    Features are standardised by the training rows. `gamma` is in those units, and is
    1 / the number of features unless given.
    """

    centre: Floats
    scale: Floats
    vectors: Floats
    weights: Floats
    intercept: float
    gamma: float

    @classmethod
    def fit_regression(
        cls,
        features: ArrayLike,
        targets: ArrayLike,
        *,
        c: float = 1.0,
        gamma: float | None = None,
        epsilon: float = 0.1,
    ) -> Self:
        """`c` and `epsilon` apply to the standardised targets; predictions are in their unit."""
        from sklearn.svm import SVR

        values = np.asarray(targets, dtype=float)
        mean, spread = float(values.mean()), float(values.std()) or 1.0
        machine = SVR(C=c, epsilon=epsilon)
        return cls._fit(machine, features, (values - mean) / spread, gamma, mean, spread)

    @classmethod
    def fit_decision(
        cls,
        features: ArrayLike,
        positive: ArrayLike,
        *,
        c: float = 1.0,
        gamma: float | None = None,
        balanced: bool = True,
        positive_weight: float = 1.0,
    ) -> Self:
        """Predictions are above zero on the side of the rows that are `positive`.

        An error on a positive row costs `positive_weight` times as much again.
        """
        from sklearn.svm import SVC

        labels = np.asarray(positive, dtype=bool)
        if labels.all() or not labels.any():
            raise InputError("The examples are all of one class. Give some of both.")
        no, yes = len(labels) / (2 * np.bincount(labels)) if balanced else (1, 1)
        machine = SVC(C=c, class_weight={False: no, True: yes * positive_weight})
        return cls._fit(machine, features, labels, gamma)

    @classmethod
    def _fit(
        cls,
        machine: Any,
        features: ArrayLike,
        targets: ArrayLike,
        gamma: float | None,
        mean: float = 0.0,
        spread: float = 1.0,
    ) -> Self:
        rows = np.asarray(features, dtype=float)
        if not (rows.size and np.isfinite(rows).all() and np.isfinite(targets).all()):
            raise InputError("The examples are empty or have missing values. Leave those rows out.")
        centre, scale = rows.mean(axis=0), rows.std(axis=0)
        scale[scale <= 1e-12 * np.abs(centre)] = 1  # A constant's spread is rounding error.
        gamma = 1 / rows.shape[1] if gamma is None else float(gamma)
        machine.set_params(gamma=gamma).fit((rows - centre) / scale, targets)
        weights, intercept = machine.dual_coef_[0] * spread, machine.intercept_[0] * spread + mean
        return cls(centre, scale, machine.support_vectors_, weights, float(intercept), gamma)

    def predict(self, features: ArrayLike) -> Floats:
        """The regression's value or the decision function, for each row of `features`."""
        rows = np.asarray(features)
        if rows.ndim != 2 or rows.shape[1] != len(self.centre):
            raise InputError(
                f"The model takes rows of {len(self.centre)} features, and these have the shape "
                f"{rows.shape}. Compute them as for its training."
            )
        # With two more columns, one product gives -gamma * the squared distances.
        squares = np.square(self.vectors).sum(axis=1)
        right = self.gamma * np.vstack([2 * self.vectors.T, -np.ones_like(squares), -squares])
        result = np.empty(len(rows))
        step = max(1, _KERNEL_CELLS // max(right.shape))
        for start in range(0, len(rows), step):
            part = (rows[start : start + step] - self.centre) / self.scale
            kernel = (
                np.column_stack([part, np.square(part).sum(axis=1), np.ones(len(part))]) @ right
            )
            result[start : start + step] = np.exp(kernel, out=kernel) @ self.weights
        return result + self.intercept

    def to_bytes(self) -> bytes:
        """An npz file, to be a member of an archive."""
        return pack_arrays(self._arrays(), compress=True)

    @classmethod
    def from_bytes(cls, content: bytes) -> Self:
        """Damage is a ValueError or KeyError, which `ArchiveFormat.open` explains to the user."""
        stored = unpack_arrays(content)
        arrays = [stored[field.name].astype(float) for field in fields(cls)]
        centre, scale, vectors, weights, intercept, gamma = arrays
        count, width = vectors.shape
        if (centre.shape, scale.shape, weights.shape) != ((width,), (width,), (count,)):
            raise ValueError("its support vectors and their weights do not match")
        if not (all(np.isfinite(array).all() for array in arrays) and scale.all() and gamma > 0):
            raise ValueError("its support vectors hold impossible numbers")
        return cls(centre, scale, vectors, weights, float(intercept), float(gamma))

    @property
    def sha256(self) -> str:
        """Of the numbers themselves, so that it does not change with their container."""
        numbers = (np.asarray(array, dtype="<f8").tobytes() for array in self._arrays().values())
        return hashlib.sha256(b"".join(numbers)).hexdigest()

    def _arrays(self) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in fields(self)}
