from dataclasses import replace

import numpy as np
import polars as pl
import pytest
import torch

from gazelab import Screen
from gazelab.camera import calibration_dots
from gazelab.itracker import CompactITracker, PersonalCalibration
from gazelab.itracker.baselines import LinearSvr
from gazelab.itracker.networks.prediction import Predictions
from gazelab.itracker.personal import OTHER_DOT, calibrate_people, pattern_ranks

pytestmark = pytest.mark.slow

SIZE = np.array([375, 667])
USUAL = calibration_dots(Screen(*SIZE))
TO_THE_MARGINS = 40 + (USUAL / SIZE - 0.1) / 0.8 * (SIZE - 80)


def table_of(points):
    x, y = np.array(points).T
    same = dict.fromkeys(("person", "device", "orientation", "recording"), 1)
    sizes = {"screen_width_px": SIZE[0], "screen_height_px": SIZE[1]}
    return pl.DataFrame({"x_px": x, "y_px": y, "dot": range(len(x)), **same, **sizes})


@pytest.mark.parametrize("fixed", [USUAL, TO_THE_MARGINS])
def test_the_fixed_dots_are_found_among_random_ones_each_time_they_show(fixed):
    others = np.random.default_rng(0).uniform(40, SIZE - 40, (47, 2))
    ranks, exact = pattern_ranks(table_of([*others, *fixed, fixed[2]]))
    assert ranks.tolist() == [*[OTHER_DOT] * 47, *range(13), 2]
    assert exact.all()
    ranks, exact = pattern_ranks(table_of(others))
    assert (sorted(ranks)[:14], exact.any()) == (list(range(14)), False)
    assert (pattern_ranks(table_of(fixed))[0] == -1).all()


def test_a_persons_offset_and_gain_are_learnt():
    rng = np.random.default_rng(0)
    mixing = rng.normal(size=(2, 128))

    def seen(points):
        features = points @ mixing + rng.normal(size=(len(points), 128))
        return Predictions(points * 0.8 + (2, -1), features[:, None], None)

    lesson, test = (USUAL - SIZE / 2) / 30, rng.uniform(-5, 5, (50, 2))
    calibrated = PersonalCalibration.fit(seen(lesson), lesson)(seen(test))
    assert np.linalg.norm(calibrated - test, axis=1).mean() < 0.4
    assert np.linalg.norm(seen(test).gaze - test, axis=1).mean() > 2


def test_a_regression_finds_a_map_among_many_features():
    rng = np.random.default_rng(0)
    points = rng.uniform(0, 1000, (150, 2))
    features = points @ rng.normal(size=(2, 500)) + rng.normal(0, 100, (150, 500))
    fitted = LinearSvr.fit_tuned(features[:100], points[:100], np.arange(100) // 10)
    assert np.abs(fitted(features[100:]) - points[100:]).mean() < 15


def test_fewer_dots_never_see_the_labels_of_the_others(dataset):
    torch.manual_seed(0)
    network, test = CompactITracker(face=False), dataset.split("test")
    ranks = pattern_ranks(test.frames)[0]
    moved = replace(test, frames=test.frames.with_columns(pl.col("x") + pl.Series(ranks >= 5)))
    first, second = (calibrate_people(network, d, views=(0,)).errors for d in (test, moved))
    assert first[5]["x"].equals(second[5]["x"])
    assert not first[9]["x"].equals(second[9]["x"])
    for errors in first.values():
        assert errors["frame"].equals(test.frames["frame"].filter(ranks == OTHER_DOT))
