import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from sklearn.linear_model import LogisticRegression

from gazelab.attention.causes import Study, evaluation
from gazelab.attention.causes.evaluation import learner_of
from gazelab.attention.causes.pooling import pool


@given(st.lists(st.integers(1, 4), min_size=1, max_size=6), st.integers(0, 99))
def test_a_shuffle_keeps_each_wearers_habits(sizes, seed):
    random = np.random.default_rng(seed)
    groups = random.permutation(np.repeat(np.arange(len(sizes)), sizes))
    labels = random.integers(3, size=len(groups))
    other = evaluation.shuffled(labels, groups, random)
    habits = [sorted(sorted(one[groups == g]) for g in set(groups)) for one in (labels, other)]
    assert habits[0] == habits[1]


def test_wearers_with_one_session_each_are_still_shuffled():
    labels = np.arange(20)
    assert (evaluation.shuffled(labels, labels, np.random.default_rng(0)) != labels).sum() > 15


def test_the_interval_is_students_over_wearers():
    values, groups = np.random.default_rng(0).uniform(0.3, 0.7, 40), np.repeat(np.arange(5), 8)
    expected = stats.ttest_1samp(values.reshape(5, 8).mean(axis=1), 0).confidence_interval()
    found = evaluation.ratio(values, np.ones(40), groups)
    assert (found.low, found.high) == pytest.approx(expected)


def test_a_rules_weights_are_those_of_logistic_regression(study):
    learner = learner_of("sparse", study, pool(study.sessions, study.triplets))
    train = study.groups > 0
    rule = learner.fit(study.labels, train).rules[0]
    design = learner.features.design(rule.terms)[train, 1:]
    reference = LogisticRegression(C=10, tol=1e-8).fit(design, study.labels[train] == 0)
    assert rule.weights == pytest.approx([*reference.intercept_, *reference.coef_[0]], abs=0.05)


def test_a_wearers_own_behaviour_never_reaches_their_prediction(study):
    learner = learner_of("sparse", study, pool(study.sessions, study.triplets))
    own = study.groups == 0
    first, second = (
        evaluation.held_out(learner, labels, study.groups, 2)
        for labels in (study.labels, np.where(own, 1 - study.labels, study.labels))
    )
    assert (first[own] == second[own]).all()
    assert (first[~own] != second[~own]).any()


def test_sessions_that_lead_up_to_one_response_are_shuffled_as_one(tables):
    triplets, coding = tables
    last = pl.int_range(pl.len()) // 3 * 3 + 2
    coding = coding.with_columns(pl.col("wearer", "behaviour", "response_onset").gather(last))
    study, shuffles = Study.of(triplets, coding), []

    def predict(labels):
        shuffles.append(labels.reshape(-1, 3))
        return np.full((len(labels), 2), 0.5)

    evaluation.permutation_p(predict, 1, study.labels, study.groups, study.responses, 5)
    assert np.ptp(shuffles, axis=2).max() == 0
    assert np.ptp(shuffles, axis=0).max() == 1
