"""A hidden Markov model of each place's true saliency, seen through features, spikes and gaze."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from gazelab.core.arrays import Floats
from gazelab.saliency.hmax.examples import Examples, Run
from gazelab.saliency.hmax.regression import Readout, fit_to_gaze

STATES = 6
GAZE, RATE = -2, -1
"""The last two of the observations. Those before them sum up the features."""
_COMPONENTS = 3
_MOST_OBSERVATIONS = 120_000
_MOST_ROUNDS = 30
_LEAST_GAIN = 1e-3  # In log likelihood for each observation.
# Gaze is exactly zero in most places. A state that narrow would be blind to all else.
_LEAST_VARIANCE = 0.05


@dataclass(frozen=True, eq=False)
class Chain:
    """Hidden states with independent Gaussian observations, of which any may be NaN."""

    start: Floats
    transitions: Floats
    means: Floats
    variances: Floats

    def likelihoods(self, observed: np.ndarray) -> tuple[Floats, Floats]:
        """Of each state over that of the likeliest, and the log of the latter."""
        known, values = np.isfinite(observed), np.nan_to_num(observed)
        constant = self.means**2 / self.variances + np.log(2 * np.pi * self.variances)
        logs = values @ (self.means / self.variances).T
        logs -= (values**2 @ (1 / self.variances).T + known @ constant.T) / 2
        top = logs.max(axis=-1, keepdims=True)
        return np.exp(logs - top) + 1e-100, top

    def improved(self, sequences: Sequence[np.ndarray], floor: Floats) -> tuple[Self, float]:
        """One round of Baum-Welch on arrays of steps x places x observations, and the log
        likelihood from before it."""
        start, moves = np.full_like(self.start, 1e-3), np.full_like(self.transitions, 1e-3)
        moments, total = np.zeros((3, *self.means.shape)), 0.0
        for observed in sequences:
            likely, top = self.likelihoods(observed)
            belief, norms = np.empty_like(likely), np.empty_like(top)
            for step in range(len(observed)):
                joint = likely[step] * (belief[step - 1] @ self.transitions if step else self.start)
                norms[step] = joint.sum(axis=1, keepdims=True)
                belief[step] = joint / norms[step]
            total += float(np.sum(np.log(norms) + top))
            ahead = np.ones_like(belief[0])
            for step in range(len(observed) - 1, 0, -1):
                belief[step] *= ahead
                ahead = ahead * likely[step] / norms[step]
                moves += self.transitions * (belief[step - 1].T @ ahead)
                ahead = ahead @ self.transitions.T
            belief[0] *= ahead
            start += belief[0].sum(axis=0)
            weights, flat = belief.reshape(-1, len(start)).T, observed.reshape(-1, len(floor))
            values = np.nan_to_num(flat)
            moments += [weights @ part for part in (np.isfinite(flat), values, values**2)]
        seen = moments[0] > 1e-6
        means = np.divide(moments[1], moments[0], out=self.means.copy(), where=seen)
        squares = np.divide(moments[2], moments[0], out=self.variances + means**2, where=seen)
        transitions = moves / moves.sum(axis=1, keepdims=True)
        variances = np.maximum(squares - means**2, floor)
        return type(self)(start / start.sum(), transitions, means, variances), total

    @classmethod
    def fit(cls, sequences: Sequence[np.ndarray], states: int = STATES, lead: int = 0) -> Self:
        """By expectation maximisation, from states spread along observation number `lead`."""
        flat = np.ma.masked_invalid(np.concatenate([s.reshape(-1, s.shape[2]) for s in sequences]))
        spread = np.maximum(flat.var(axis=0).filled(1), 1e-12)
        means = np.tile(flat.mean(axis=0).filled(0), (states, 1))
        low, high = np.quantile(flat[:, lead].compressed(), [0.02, 0.99])
        means[:, lead] = np.linspace(low, high, states)
        transitions = 0.9 * np.eye(states) + 0.1 / states
        chain = cls(np.full(states, 1 / states), transitions, means, np.tile(spread, (states, 1)))
        before = -np.inf
        for _ in range(_MOST_ROUNDS):
            chain, likelihood = chain.improved(sequences, _LEAST_VARIANCE * spread)
            if likelihood - before < _LEAST_GAIN * len(flat):
                break
            before = likelihood
        return chain


@dataclass(frozen=True, eq=False)
class HiddenMarkov(Readout):
    """Each cell has a chain of its own, and all share the parameters.

    As 128 observations would drown the other two, `projection` reduces the features to the
    regression's saliency and their three leading components. To predict, only features up to now
    are seen, and saliency is the eye-position value that the state leads one to expect.
    """

    projection: Floats
    start: Floats
    transitions: Floats
    means: Floats
    variances: Floats

    @classmethod
    def fit(cls, examples: Sequence[Examples], seed: int = 0) -> Self:
        runs = [run for one in examples for run in one.runs]
        projection = _projection(runs, fit_to_gaze(examples).weights)
        share = _MOST_OBSERVATIONS / sum(run.gaze.size for run in runs)
        rng = np.random.default_rng(seed)
        sequences = [_observations(run, projection, share, rng) for run in runs]
        return cls(projection, **vars(Chain.fit(sequences, lead=GAZE)))

    def step(self, features: np.ndarray, memory: Any) -> tuple[np.ndarray, Any]:
        seen = Chain(self.start, self.transitions, self.means[:, :GAZE], self.variances[:, :GAZE])
        belief = seen.likelihoods(features @ self.projection)[0]
        belief *= self.start if memory is None else memory @ self.transitions
        belief /= belief.sum(axis=-1, keepdims=True)
        return belief @ self.means[:, GAZE], belief


def _projection(runs: Sequence[Run], weights: Floats) -> Floats:
    rows = np.concatenate([run.features[::20].reshape(-1, len(weights)) for run in runs])
    rows = rows[:: 1 + len(rows) // 50_000].astype(float)
    spread = np.where(rows.std(axis=0) > 0, rows.std(axis=0), 1)
    # What the regression already says is taken out, since the states treat these as independent.
    covariance = np.cov(rows / spread, rowvar=False)
    own = weights * spread
    rest = np.eye(len(own)) - np.outer(own, covariance @ own) / (own @ covariance @ own or 1)
    leading = np.linalg.eigh(rest.T @ covariance @ rest)[1][:, -_COMPONENTS:]
    return np.column_stack([weights, rest @ leading / spread[:, None]])


def _observations(run: Run, projection: Floats, share: float, rng: np.random.Generator) -> Floats:
    """Some of the cells, and every one that has firing rates."""
    chosen = (rng.random(run.gaze.shape[1:]) < share) | np.isfinite(run.rates[0])
    chosen.flat[rng.integers(chosen.size)] = True
    return np.dstack(
        [run.features[:, chosen] @ projection, run.gaze[:, chosen], run.rates[:, chosen]]
    )
