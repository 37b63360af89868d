from itertools import product

import numpy as np
import pytest
from scipy.stats import norm

from gazelab.saliency.hmax.markov import Chain

TRUTH = Chain(
    np.array([0.7, 0.3]),
    np.array([[0.95, 0.05], [0.2, 0.8]]),
    np.array([[0.0, 1, 0], [2, 0, 1.5]]),
    np.array([[1.0, 0.5, 1], [1, 0.5, 0.6]]),
)


def simulate(steps, places):
    rng = np.random.default_rng(0)
    states = [(rng.random(places) < TRUTH.start[1]).astype(int)]
    for _ in range(steps - 1):
        states.append((rng.random(places) < TRUTH.transitions[states[-1], 1]).astype(int))
    observed = rng.normal(TRUTH.means[states], np.sqrt(TRUTH.variances[states]))
    observed[..., 2][rng.random((steps, places)) < 0.7] = np.nan
    return observed


def test_the_likelihood_is_the_sum_over_every_path():
    observed = simulate(5, 1)
    logs = np.nansum(norm.logpdf(observed, TRUTH.means, np.sqrt(TRUTH.variances)), axis=2)
    total = sum(
        TRUTH.start[path[0]]
        * TRUTH.transitions[path[:-1], path[1:]].prod()
        * np.exp(logs[range(5), path].sum())
        for path in product(range(2), repeat=5)
    )
    assert TRUTH.improved([observed], np.zeros(3))[1] == pytest.approx(np.log(total))


def test_em_recovers_a_known_chain_despite_missing_observations():
    found = Chain.fit([simulate(60, 300)], states=2)
    assert found.transitions == pytest.approx(TRUTH.transitions, abs=0.03)
    assert found.means == pytest.approx(TRUTH.means, abs=0.1)
    assert found.variances == pytest.approx(TRUTH.variances, abs=0.1)
