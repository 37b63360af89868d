import tracemalloc
from dataclasses import replace

import numpy as np
import pytest
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC, SVR

from gazelab.core.errors import InputError
from gazelab.models.support_vectors import SupportVectorMachine

ROWS = np.random.default_rng(0).normal([5, -300, 0.1], [1, 80, 0.01], (300, 3))
TARGETS = 40 + np.sin(ROWS[:, 0]) + ROWS[:, 1] / 80


def test_regression_equals_scikit_learn():
    known = TARGETS[:200]
    model = SupportVectorMachine.fit_regression(ROWS[:200], known, c=3, gamma=0.2)
    reference = make_pipeline(StandardScaler(), SVR(C=3, gamma=0.2))
    reference.fit(ROWS[:200], (known - known.mean()) / known.std())
    expected = reference.predict(ROWS[200:]) * known.std() + known.mean()
    assert model.predict(ROWS[200:]) == pytest.approx(expected, abs=1e-6)


def test_decision_equals_scikit_learn():
    labels = TARGETS > 36
    model = SupportVectorMachine.fit_decision(ROWS, labels)
    reference = make_pipeline(StandardScaler(), SVC(class_weight="balanced")).fit(ROWS, labels)
    assert model.predict(ROWS) == pytest.approx(reference.decision_function(ROWS), abs=1e-6)


def test_constant_features_and_targets_give_the_constant():
    model = SupportVectorMachine.fit_regression(np.full((9, 2), 0.1), np.full(9, 0.25))
    stored = SupportVectorMachine.from_bytes(model.to_bytes())
    assert stored.predict([[0.1, 7]]) == pytest.approx([0.25])


def test_stored_arrays_predict_the_same_and_damage_is_noticed():
    model = SupportVectorMachine.fit_regression(ROWS, TARGETS)
    stored = SupportVectorMachine.from_bytes(model.to_bytes())
    assert stored.sha256 == model.sha256
    assert np.array_equal(stored.predict(ROWS), model.predict(ROWS))
    with pytest.raises(ValueError, match="do not match"):
        SupportVectorMachine.from_bytes(replace(model, weights=model.weights[1:]).to_bytes())


def test_memory_does_not_grow_with_rows_times_vectors():
    model = SupportVectorMachine.fit_regression(ROWS, TARGETS, epsilon=0)
    rows = np.tile(ROWS, (100, 1))
    tracemalloc.start()
    predicted = model.predict(rows)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < len(rows) * len(model.vectors) * 8 / 5
    assert predicted[-300:] == pytest.approx(predicted[:300])


def test_unusable_examples_are_refused():
    with pytest.raises(InputError, match="one class"):
        SupportVectorMachine.fit_decision(ROWS, np.ones(300))
    with pytest.raises(InputError, match="missing values"):
        SupportVectorMachine.fit_regression([[1.0], [np.nan]], [1, 2])
    with pytest.raises(InputError, match="rows of 3 features"):
        SupportVectorMachine.fit_regression(ROWS, TARGETS).predict(ROWS[:, :2])
