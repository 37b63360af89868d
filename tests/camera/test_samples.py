import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from gazelab import Recording
from gazelab.camera import smooth
from gazelab.core.errors import InputError


def smoothed(x, y, times=None):
    times = np.arange(len(x)) / 30 if times is None else times
    samples = pl.DataFrame({"time": times, "x": x, "y": y})
    return smooth(Recording(samples)).samples.select("x", "y").to_numpy()


def test_fixations_calm_down_and_saccades_stay_one_frame_long():
    truth = np.repeat([[200.0, 200], [500, 250], [300, 600]], 30, axis=0)
    noisy = truth + np.random.default_rng(0).normal(0, 20, truth.shape)
    result = smoothed(*noisy.T)
    assert np.std(result - truth) < 0.5 * np.std(noisy - truth)
    assert np.abs(result - truth).max() < 40


@given(st.lists(st.floats(-1e4, 1e4) | st.just(np.nan), min_size=1, max_size=40))
def test_lost_samples_stay_lost_and_nothing_overshoots(values):
    x = np.array(values)
    result = smoothed(x, x)[:, 0]
    assert np.array_equal(np.isnan(result), np.isnan(x))
    kept = ~np.isnan(x)
    assert np.all(np.abs(result[kept]) <= np.abs(x[kept]).max(initial=0) + 1e-9)


def test_nothing_reaches_across_a_blink_or_a_gap():
    x = np.array([0, 10, 0, np.nan, 20, 20, 30, 30])
    result = smoothed(x, x, np.array([0, 1, 2, 3, 4, 5, 60, 61]) / 30)[:, 0]
    assert result[4:].tolist() == pytest.approx([20, 20, 30, 30])


def test_stills_cannot_be_smoothed():
    with pytest.raises(InputError, match="`fps`"):
        smoothed([1.0], [1.0], [None])
