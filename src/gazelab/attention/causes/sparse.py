"""Sparse logistic regression from triplets to behaviour, and the rationale that it gives."""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from gazelab.attention.causes.confounds import Confounds
from gazelab.attention.causes.pooling import Pooled, Rationale
from gazelab.attention.causes.selection import Features, Rule, Search, worth_searching
from gazelab.core.arrays import Booleans, Floats, Integers

_LEAST_PROBABILITY, _LEAST_SCORE = 0.005, 0.05


class SparseLogistic:
    """Each behaviour has a rule of its own, with positive weights only.

    One joint model would explain the last behaviour by the absence of the others' causes, and so
    never name its own.
    """

    def __init__(
        self, pooled: Pooled, confounds: Confounds, groups: Integers, n_classes: int
    ) -> None:
        self.pooled, self.groups, self.n_classes = pooled, groups, n_classes
        self.features, self.confounds = Features.of(pooled), confounds

    def fit(self, labels: Integers, train: Booleans) -> "SparseFit":
        shows = np.eye(self.n_classes)[labels]
        rules = {}
        for label in np.flatnonzero(worth_searching(self.features, shows, train)).tolist():
            rule = Search(
                self.features, self.confounds, shows[:, label], train, self.groups, self.n_classes
            ).run()
            if rule.terms:
                rules[label] = rule
        return SparseFit(self.pooled, self.features, rules, shows[train].mean(axis=0))


@dataclass(frozen=True, eq=False)
class SparseFit:
    pooled: Pooled
    features: Features
    rules: dict[int, Rule]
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

    def _owed(self, rule: Rule) -> dict[int, Floats]:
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
