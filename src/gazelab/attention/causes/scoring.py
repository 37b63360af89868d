"""How well behaviour is predicted for wearers that the model has not seen, against chance."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Protocol

import numpy as np
from scipy.special import stdtrit

from gazelab.attention.causes.pooling import Rationale
from gazelab.core.arrays import Booleans, Floats, Integers

SIGNIFICANCE = 0.01
PERMUTATIONS = 199
_ENOUGH_AS_GOOD = 10  # Besag and Clifford (1991): by then the test cannot come out significant.


class Fit(Protocol):
    def probabilities(self) -> Floats: ...

    def rationale(self, labels: Integers | None = None) -> Rationale: ...


class Learner(Protocol):
    def fit(self, labels: Integers, train: Booleans) -> Fit: ...


@dataclass(frozen=True)
class Interval:
    """An estimate and its 95% interval."""

    value: float
    low: float
    high: float


def folds(learner: Learner, labels: Integers, groups: Integers) -> Iterator[tuple[Booleans, Fit]]:
    """Each group's sessions, with the model that was fitted without them."""
    for group in range(groups.max() + 1):
        yield groups == group, learner.fit(labels, groups != group)


def held_out(learner: Learner, labels: Integers, groups: Integers, n_classes: int) -> Floats:
    chances = np.zeros((len(labels), n_classes))
    for test, fit in folds(learner, labels, groups):
        chances[test] = fit.probabilities()[test]
    return chances


def brier_gains(chances: Floats, labels: Integers, groups: Integers) -> tuple[Floats, Floats]:
    """By session, the squared error saved against the other groups' shares, and that error."""
    shows = np.eye(chances.shape[1])[labels]
    counts = np.zeros((groups.max() + 1, chances.shape[1]))
    np.add.at(counts, groups, shows)
    others = counts.sum(axis=0) - counts
    baseline = ((others / others.sum(axis=1, keepdims=True))[groups] - shows) ** 2
    return (baseline - (chances - shows) ** 2).sum(axis=1), baseline.sum(axis=1)


def skill(chances: Floats, labels: Integers, groups: Integers) -> float:
    """The Brier skill: 0 for knowing how common each behaviour is, 1 for certainty."""
    saved, error = brier_gains(chances, labels, groups)
    return float(saved.sum() / error.sum())


def shuffled(labels: Integers, groups: Integers, random: np.random.Generator) -> Integers:
    """Shuffled within each wearer, and swapped whole among wearers with as many sessions.

    So a wearer's habits survive, and a cue that varies only between wearers can still be tested.
    """
    sizes = np.bincount(groups)
    place = np.argsort(np.argsort(sizes + random.random(len(sizes))))
    steady = np.argsort(np.argsort(sizes, kind="stable"))
    result = np.empty_like(labels)
    givers = np.argsort(place[groups] + random.random(len(labels)))
    result[np.argsort(steady[groups], kind="stable")] = labels[givers]
    return result


def permutation_p(
    predict: Callable[[Integers], Floats],
    observed: float,
    labels: Integers,
    groups: Integers,
    responses: Integers,
    permutations: int = PERMUTATIONS,
    seed: int = 0,
) -> float:
    """How often shuffled behaviours are predicted with as much skill as the `observed`.

    Sessions with one number in `responses` share one response, and so keep one behaviour.
    """
    _, first = np.unique(responses, return_index=True)
    random, as_good = np.random.default_rng(seed), 0
    for done in range(1, permutations + 1):
        other = shuffled(labels[first], groups[first], random)[responses]
        as_good += skill(predict(other), other, groups) >= observed - 1e-9
        if as_good >= max(_ENOUGH_AS_GOOD, SIGNIFICANCE * (permutations + 1)):
            return as_good / done
    return (as_good + 1) / (permutations + 1)


def ratio(top: Floats, bottom: Floats, groups: Integers, least: float = 0) -> Interval:
    """sum(top) / sum(bottom). Wearers, not their sessions, are the independent units."""
    value = top.sum() / bottom.sum()
    return _around(value, (top - value * bottom) / bottom.sum(), groups, least)


def difference(shows: Floats, first: Booleans, second: Booleans, groups: Integers) -> Interval:
    """The mean of `shows` in the `first` sessions less that in the `second`."""
    one, other = shows[first].mean(), shows[second].mean()
    influence = first * (shows - one) / first.sum() - second * (shows - other) / second.sum()
    return _around(one - other, influence, groups, -1)


def _around(value: float, influence: Floats, groups: Integers, least: float) -> Interval:
    sums = np.bincount(np.unique(groups, return_inverse=True)[1], influence)
    count = len(sums)
    if count < 2:
        return Interval(float(value), np.nan, np.nan)
    reach = stdtrit(count - 1, 0.975) * np.sqrt(count / (count - 1) * (sums**2).sum())
    return Interval(float(value), float(max(value - reach, least)), float(min(value + reach, 1)))
