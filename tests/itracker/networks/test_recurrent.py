import numpy as np
import polars as pl
import pytest

from gazelab.itracker import Dataset
from gazelab.itracker.networks.prediction import Predictions
from gazelab.itracker.recurrent import compare_smoothing, fit_head, smoothed, steadied

pytestmark = pytest.mark.slow


def fixations(seed):
    """Two recordings of 30 dots with 8 noisy frames each."""
    rng = np.random.default_rng(seed)
    truth = rng.uniform(-10, 10, (60, 2)).repeat(8, axis=0)
    columns = {"x": truth[:, 0], "y": truth[:, 1], "shard": np.arange(480) // 240, "time": 0.0}
    frames = pl.DataFrame(columns | {"left": -20, "right": 20, "top": 20, "bottom": -20})
    noisy = truth + rng.normal(size=truth.shape)
    return Dataset(frames, "cm", pl.DataFrame(), []), Predictions(noisy, np.empty(0), None)


def test_the_head_beats_smoothing_on_new_jumps_and_both_see_only_their_own_past():
    head, (dataset, predicted) = fit_head(*fixations(0), seed=0), fixations(1)
    single, plain, recurrent = compare_smoothing(head, dataset, predicted)["error"]
    assert recurrent < 0.85 * min(single, plain)

    moved = predicted._replace(gaze=predicted.gaze + 5 * (np.arange(480) // 40 == 5)[:, None])
    for method in (lambda p: steadied(head, dataset, p), lambda p: smoothed(dataset, p.gaze, 0.5)):
        changed = (method(moved) != method(predicted)).any(axis=1)
        assert np.flatnonzero(changed).tolist() == list(range(200, 240))
