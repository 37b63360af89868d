"""The head that names the causing action from a session's rationale, where causes were coded."""

import warnings

import numpy as np
import polars as pl

from gazelab.attention.causes.pooling import PooledTriplets, Rationale
from gazelab.core.arrays import Booleans


def named_actions(
    pooled: PooledTriplets, rationale: Rationale, causes: pl.Series, train: Booleans
) -> pl.Series:
    """For every session, the coded cause that an MLP fitted to the `train` sessions gives it.

    It reads the rationale set alone, so it can name nothing that the chosen triplets do not show.
    """
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.neural_network import MLPClassifier

    train = train & causes.is_not_null().to_numpy()
    known, chosen = causes.filter(train), rationale.chosen
    if known.n_unique() < 2 or not chosen.any():
        commonest = known.mode().min()
        return pl.repeat(commonest, pooled.n_sessions, dtype=pl.String, eager=True)
    used, column = np.unique(pooled.triplet[chosen], return_inverse=True)
    rationale_set = np.zeros((pooled.n_sessions, len(used)))
    rationale_set[pooled.session[chosen], column] = pooled.values[chosen].max(axis=1)
    head = MLPClassifier((32,), solver="lbfgs", alpha=0.3, max_iter=60, random_state=0)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)
        head.fit(rationale_set[train], known.to_list())
    return pl.Series(head.predict(rationale_set).tolist(), dtype=pl.String)
