"""Folds for testing on what was not seen: whole groups, or unbroken stretches of time."""

from collections.abc import Hashable, Iterable, Iterator

import numpy as np

from gazelab.core.arrays import Booleans, Integers


def group_folds(groups: Iterable[Hashable], most: int | None = None) -> Integers:
    """A fold for each item, with a group's items together. Groups are dealt out as they come."""
    order: dict[Hashable, int] = {}
    folds = np.array([order.setdefault(group, len(order)) for group in groups], dtype=int)
    return folds % most if most else folds


def block_folds(count: int, folds: int) -> Integers:
    """A fold for each of `count` items in order, so that neighbours stay together."""
    return np.arange(count) * folds // max(count, 1)


def leave_one_out(folds: Integers) -> Iterator[tuple[Booleans, Booleans]]:
    """For each fold in rising order, which items train and which test."""
    from sklearn.model_selection import PredefinedSplit  # Slow to import.

    for _, test in PredefinedSplit(folds).split():
        chosen = np.zeros(len(folds), bool)
        chosen[test] = True
        yield ~chosen, chosen
