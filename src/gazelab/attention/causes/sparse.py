"""Sparse logistic regression from triplets to behaviour by forward selection, and its rationale."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from typing import Any, Self

import numpy as np
from scipy import sparse
from scipy.special import expit, ndtri

from gazelab.attention.causes.confounds import Confounds, standardised
from gazelab.attention.causes.pooling import FAINT, PooledTriplets, Rationale
from gazelab.core.arrays import Booleans, Floats, Integers

Term = tuple[int, ...]
"""Rows of `TripletMatrix.matrix`, which are multiplied."""

FALSE_TERM_RATE = 0.05
FEWEST_SESSIONS = 3
_RIDGE = 0.1  # Keeps the weight of a triplet that never fails finite.
_MOST_TERMS, _MOST_PARENTS, _TRIED_PER_STEP = 25, 8, 4
# In deviance: presence is preferred to a graded reading, and one triplet to a pair.
_GRADED_COST, _PAIR_COST = 4.0, 5.0
_Z_WITHOUT_A_WEARER = 1.64

_LEAST_PROBABILITY, _LEAST_SCORE = 0.005, 0.05


@dataclass(frozen=True, eq=False)
class TripletMatrix:
    """Three readings of each triplet (is it there, its peak, its mean over the steps) by session.

    Triplets that always come together cannot be told apart, and share a row as its `members`.
    """

    matrix: Any
    members: list[list[int]]
    kinds: list[int]

    @classmethod
    def of(cls, pooled: PooledTriplets) -> Self:
        order = np.argsort(pooled.triplet, kind="stable")
        triplets, starts = np.unique(pooled.triplet[order], return_index=True)
        rows: dict[bytes, tuple[Integers, Floats, list[int], int]] = {}
        for triplet, entries in zip(triplets, np.split(order, starts[1:]), strict=False):
            if len(entries) < FEWEST_SESSIONS:
                continue
            where, steps = pooled.session[entries], pooled.values[entries]
            clear = steps.max(axis=1) >= FAINT * steps.max()
            readings = (np.ones(len(where)), steps.max(axis=1) * clear, steps.mean(axis=1) * clear)
            for place, reading in enumerate(readings):
                held = reading > 0
                scaled = np.round(reading[held] / reading[held].mean(), 6)
                if np.ptp(scaled) or held.sum() < pooled.n_sessions:
                    row = (where[held], scaled, list[int](), place)
                    members = rows.setdefault(row[0].tobytes() + scaled.tobytes(), row)[2]
                    members += [int(triplet)] * (triplet not in members)
        kept = list(rows.values())
        matrix = sparse.csr_array(
            (
                np.concatenate([np.zeros(0), *(row[1] for row in kept)]),
                np.concatenate([np.zeros(0, int), *(row[0] for row in kept)]),
                np.cumsum([0, *(len(row[0]) for row in kept)]),
            ),
            shape=(len(kept), pooled.n_sessions),
        )
        return cls(matrix, [row[2] for row in kept], [row[3] for row in kept])

    @cached_property
    def cost(self) -> Floats:
        return np.where(self.kinds, _GRADED_COST, 0.0)

    @cached_property
    def squares(self) -> Any:
        return self.matrix.power(2)

    @cached_property
    def present(self) -> Any:
        return self.matrix.sign()

    @cached_property
    def owner(self) -> Integers:
        return np.array([members[0] for members in self.members], dtype=int)

    @cached_property
    def n_triplets(self) -> int:
        return len(set(self.owner.tolist()))

    def column(self, term: Term) -> Floats:
        product = np.ones(self.matrix.shape[1])
        for row in term:
            part, factor = slice(*self.matrix.indptr[row : row + 2]), np.zeros_like(product)
            factor[self.matrix.indices[part]] = self.matrix.data[part]
            product *= factor
        return product

    def design(self, terms: Sequence[Term]) -> Floats:
        """Sessions by terms, after a column of ones."""
        return np.column_stack([self.column(term) for term in [(), *terms]])


@dataclass(frozen=True, eq=False)
class Regression:
    """A logistic regression of one behaviour against the rest. Weight 0 is the intercept."""

    terms: list[Term]
    weights: Floats
    deviance: float
    curvature: Floats

    def cautious_weights(self) -> Floats:
        """Each at the low end of its 95% interval, since a rare triplet's is large by luck."""
        low = self.weights - 2 * np.sqrt(np.diag(np.linalg.inv(self.curvature)))
        return np.append(self.weights[0], np.maximum(low, self.weights / 4)[1:])


def entry_bar(features: TripletMatrix, n_classes: int, nth: int = 1) -> float:
    """The deviance that the nth term must gain, which allows for how many triplets are tried."""
    tries = max(features.n_triplets, 1) * n_classes
    return float(ndtri(min(FALSE_TERM_RATE * nth / tries, FALSE_TERM_RATE)) ** 2)


def sound_triplets(
    features: TripletMatrix, confounds: Confounds, shows: Floats, n_classes: int
) -> set[int]:
    """The triplets that by themselves go with a behaviour, beyond chance and the confounds."""
    bar, everyone, sound = entry_bar(features, n_classes), np.ones(len(shows), bool), set[int]()
    for row, members in enumerate(features.members):
        x, reading = features.column((row,)), (members[0], features.kinds[row])
        z = standardised((x - x.mean()) * (shows - shows.mean()))
        if z > np.sqrt(bar) and confounds.allow(x, [reading], shows, everyone, bar):
            sound.update(members)
    return sound


def worth_searching(features: TripletMatrix, shows: Floats, train: Booleans) -> Booleans:
    """For each column of `shows`, whether a first term could enter: under chance, seldom."""
    weight = train.astype(float)
    count, share = weight.sum(), shows[train].mean(axis=0)
    total = features.matrix @ weight
    spread = features.squares @ weight - total**2 / count
    excess = features.matrix @ (shows * weight[:, None]) - np.outer(total, share)
    needed = np.outer(spread * (entry_bar(features, len(share)) + features.cost), share - share**2)
    return np.asarray(((excess > 1e-9) & (excess**2 > needed)).any(axis=0))


@dataclass(frozen=True, eq=False)
class ForwardSelection:
    """`shows` is 1 for a session with the behaviour. Only the `train` sessions count."""

    features: TripletMatrix
    confounds: Confounds
    shows: Floats
    train: Booleans
    groups: Integers
    n_classes: int

    def run(self) -> Regression:
        rule, tried = self._fit([]), set[Term]()
        for _ in range(_MOST_TERMS):
            bar = entry_bar(self.features, self.n_classes, len(rule.terms) + 1)
            used = list(dict.fromkeys(row for term in rule.terms for row in term))
            wider = self._widened(rule, used[:_MOST_PARENTS], bar, tried)
            if wider is None:
                break
            tried.add(wider.terms[-1])
            rule = self._pruned(wider, bar)
        for term in [term for term in rule.terms if len(term) > 1]:
            # The half that came first was chosen alone, and may only be the true one's companion.
            without = self._fit([other for other in rule.terms if other != term])
            gain = without.deviance - rule.deviance - self._cost(term)
            rule = self._widened(without, term, max(gain, 0), {term}) or rule
        return rule

    def _widened(
        self, rule: Regression, parents: Sequence[int], bar: float, tried: set[Term]
    ) -> Regression | None:
        """The rule with the term that gains most, if that is more than `bar`."""
        fitted = expit(self.features.design(rule.terms) @ rule.weights)
        tests = sorted(self._score_tests(rule, fitted, parents), reverse=True)
        entry = entry_bar(self.features, self.n_classes, len(rule.terms) + 1)
        least = min(bar, entry)
        fresh = (term for gain, term in tests if gain > least and term not in tried)
        sound = (
            term
            for term in fresh
            if self._holds_without_any_wearer(term, fitted)
            and self._holds_at_equal_times(term, entry)
        )
        best = None
        for term in islice(sound, _TRIED_PER_STEP):
            wider = self._fit([*rule.terms, term], np.append(rule.weights, 0))
            gain = rule.deviance - wider.deviance - self._cost(term)
            if gain > bar and wider.weights[-1] > 0:
                best, bar = wider, gain
        return best

    def _cost(self, term: Term) -> float:
        return float(self.features.cost[list(term)].sum() + _PAIR_COST * (len(term) - 1))

    def _score_tests(
        self, rule: Regression, fitted: Floats, parents: Sequence[int]
    ) -> Iterator[tuple[float, Term]]:
        """Rao's test of every triplet, alone and with each of the `parents`, with no refit."""
        features, design = self.features, self.features.design(rule.terms)
        residual, weight = (self.shows - fitted) * self.train, fitted * (1 - fitted) * self.train
        weighted = design * weight[:, None]
        inverse = np.linalg.inv(design.T @ weighted + 1e-6 * np.eye(design.shape[1]))
        alone = [term[0] for term in rule.terms if len(term) == 1]
        for parent in [(), *((row,) for row in parents)]:
            factor = features.column(parent)
            excess = features.matrix @ (residual * factor)
            shared = features.matrix @ (weighted * factor[:, None])
            spread = features.squares @ (weight * factor**2) - ((shared @ inverse) * shared).sum(1)
            gain = np.maximum(excess, 0) ** 2 / np.maximum(spread, 1e-3)
            gain -= features.cost + _PAIR_COST * len(parent)
            support = features.present @ (self.shows * self.train * (factor > 0))
            gain[support < FEWEST_SESSIONS] = 0
            for row in parent or alone:
                gain[features.owner == features.owner[row]] = 0
            for row in np.argsort(-gain)[: 3 * _TRIED_PER_STEP].tolist():
                yield float(gain[row]), tuple(sorted((*parent, row)))

    def _holds_without_any_wearer(self, term: Term, fitted: Floats) -> bool:
        """The sofa in one dog's home must not become the cause of that dog's habit."""
        x, groups = self.features.column(term)[self.train], self.groups[self.train]
        if groups.min() == groups.max():
            return True
        residual, weight = (self.shows - fitted)[self.train], (fitted * (1 - fitted))[self.train]
        xr, r, w, wx, wxx = (
            values.sum() - np.bincount(groups, values)
            for values in (x * residual, residual, weight, weight * x, weight * x * x)
        )
        spread = np.maximum(wxx - wx**2 / w, 1e-6)
        return bool(((xr - r * wx / w) / np.sqrt(spread)).min() > _Z_WITHOUT_A_WEARER)

    def _holds_at_equal_times(self, term: Term, bar: float) -> bool:
        readings = [(int(self.features.owner[row]), self.features.kinds[row]) for row in term]
        x = self.features.column(term)
        return self.confounds.allow(x, readings, self.shows, self.train, bar)

    def _pruned(self, rule: Regression, bar: float) -> Regression:
        """Without the earlier terms that the newest has made idle."""
        for term in rule.terms[:-1]:
            place = rule.terms.index(term) + 1
            fewer = self._fit([other for other in rule.terms if other != term])
            if rule.weights[place] <= 0 or fewer.deviance - rule.deviance < bar:
                rule = fewer
        return rule

    def _fit(self, terms: list[Term], start: Floats | None = None) -> Regression:
        design, shows = self.features.design(terms)[self.train], self.shows[self.train]
        ridge = np.array([1e-6, *[_RIDGE] * len(terms)])

        def deviance(weights: Floats) -> float:
            logit = design @ weights
            return float(2 * (np.logaddexp(0, logit).sum() - shows @ logit) + ridge @ weights**2)

        if start is None:
            start = np.append(np.log(shows.sum() / (1 - shows).sum()), np.zeros(len(terms)))
        weights, least = start, deviance(start)
        for _ in range(30):
            fitted = expit(design @ weights)
            slope = design.T @ (shows - fitted) - ridge * weights
            curvature = (design.T * fitted * (1 - fitted)) @ design + np.diag(ridge)
            step = np.linalg.solve(curvature, slope)
            if step @ slope < 1e-3:
                break
            while (reached := deviance(weights + step)) > least:  # Newton overshoots rare triplets.
                step = step / 2
            weights, least = weights + step, reached
        return Regression(terms, weights, least, curvature)


class SparseLogistic:
    """Each behaviour has a rule of its own, with positive weights only.

    One joint model would explain the last behaviour by the absence of the others' causes, and so
    never name its own.
    """

    def __init__(
        self, pooled: PooledTriplets, confounds: Confounds, groups: Integers, n_classes: int
    ) -> None:
        self.pooled, self.groups, self.n_classes = pooled, groups, n_classes
        self.features, self.confounds = TripletMatrix.of(pooled), confounds

    def fit(self, labels: Integers, train: Booleans) -> "SparseFit":
        shows = np.eye(self.n_classes)[labels]
        rules = {}
        for label in np.flatnonzero(worth_searching(self.features, shows, train)).tolist():
            rule = ForwardSelection(
                self.features, self.confounds, shows[:, label], train, self.groups, self.n_classes
            ).run()
            if rule.terms:
                rules[label] = rule
        return SparseFit(self.pooled, self.features, rules, shows[train].mean(axis=0))


@dataclass(frozen=True, eq=False)
class SparseFit:
    pooled: PooledTriplets
    features: TripletMatrix
    rules: dict[int, Regression]
    shares: Floats

    def probabilities(self) -> Floats:
        """Sessions by classes. Classes with no rule share what the rules leave."""
        chances = np.tile(self.shares, (self.pooled.n_sessions, 1))
        if not self.rules:
            return chances
        for label, rule in self.rules.items():
            chances[:, label] = expit(self.features.design(rule.terms) @ rule.weights)
        rest = [label for label in range(len(self.shares)) if label not in self.rules]
        left = np.maximum(1 - chances[:, list(self.rules)].sum(axis=1), _LEAST_PROBABILITY)
        chances[:, rest] *= left[:, None] / max(self.shares[rest].sum(), _LEAST_PROBABILITY)
        return np.asarray(chances / chances.sum(axis=1, keepdims=True))

    def rationale(self, labels: Integers | None = None) -> Rationale:
        """The evidence for the coded class, or if the scene spoke against that, for another."""
        pooled = self.pooled
        owed = np.zeros((len(pooled.session), len(self.shares)))
        for label, rule in self.rules.items():
            for triplet, shares in self._owed(rule).items():
                entries = pooled.triplet == triplet
                owed[entries, label] = shares[pooled.session[entries]]
        has_evidence = np.zeros((pooled.n_sessions, len(self.shares)), bool)
        np.logical_or.at(has_evidence, pooled.session, owed >= _LEAST_SCORE)
        lift = self.probabilities() / np.maximum(self.shares, _LEAST_PROBABILITY)
        preference = np.where(has_evidence & (lift >= 1), lift, 0)
        if labels is not None:
            coded = np.arange(pooled.n_sessions), labels
            preference[coded] = np.where(preference[coded] > 0, np.inf, 0.5)
        speaks_for = np.where(
            preference.any(axis=1), preference.argmax(axis=1), lift.argmax(axis=1)
        )
        score = owed[np.arange(len(owed)), speaks_for[pooled.session]]
        return Rationale(
            score[:, None] * (pooled.values > 0), score, score >= _LEAST_SCORE, speaks_for
        )

    def _owed(self, rule: Regression) -> dict[int, Floats]:
        """By triplet, the share of the behaviour's probability that would go without it.

        Of two causes that each suffice, neither is needed. So the share is also taken with the
        rule's other terms absent, and the larger counts.
        """
        parts = self.features.design(rule.terms) * rule.cautious_weights()
        whole, base = parts.sum(axis=1), parts[:, 0]
        own: dict[int, Floats] = {}
        for place, term in enumerate(rule.terms, 1):
            for triplet in {member for row in term for member in self.features.members[row]}:
                own[triplet] = own.get(triplet, 0) + parts[:, place]
        return {
            triplet: np.clip(
                1
                - np.minimum(expit(whole - part) / expit(whole), expit(base) / expit(base + part)),
                0,
                1,
            )
            for triplet, part in own.items()
        }
