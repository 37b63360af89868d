from types import SimpleNamespace

import numpy as np
import pytest

from gazelab import Screen
from gazelab.camera import calibration_dots
from gazelab.camera.calibration.alignment import align

SCREEN = Screen(1920, 1080)


def lag_of_stills(count, lag, noise, seed):
    rng = np.random.default_rng(seed)
    shares = rng.random((count + lag, 2))
    angles = (shares[:count] - 0.5) * (0.5, 0.24) + rng.normal(0, noise, (count, 2))
    clock, targets = np.arange(float(count)), shares[lag:] * SCREEN.size_px
    footage = SimpleNamespace(timed=False, n_frames=count, clock=clock, features=angles)
    footage.target_clock, footage.target_px = clock, targets
    return align(footage, np.ones(count, bool), SCREEN).lag


@pytest.mark.parametrize(("count", "lag", "noise"), [(7, 0, 0.06), (9, 1, 0.02), (25, 1, 0.06)])
def test_stills_are_given_a_lag_by_evidence_and_not_by_luck(count, lag, noise):
    wrong = sum(lag_of_stills(count, lag, noise, seed) != lag for seed in range(100))
    assert wrong <= 2


def lag_of_video(order, lead, seed):
    """Dots of 1.5 s, each missed by its own amount, in a video that starts `lead` s early."""
    rng = np.random.default_rng(seed)
    clock = np.arange(0, lead + 1.5 * len(order), 0.1)
    looked = order / SCREEN.size_px + rng.normal(0, 0.04, order.shape)
    shown = np.maximum((clock - lead - 0.25) // 1.5, 0).astype(int)
    angles = (looked[shown] - 0.5) * (0.5, 0.3) + rng.normal(0, 0.01, (len(clock), 2))
    footage = SimpleNamespace(timed=True, n_frames=len(clock), clock=clock, features=angles)
    footage.target_clock, footage.target_px = 1.5 * np.arange(len(order)), order
    return align(footage, np.ones(len(clock), bool), SCREEN).lag


@pytest.mark.parametrize("lead", [0, 3, 4.5, 7.5, 12])
def test_a_video_that_starts_early_is_found_in_any_order_of_dots(lead):
    dots = calibration_dots(SCREEN)
    orders = dots, dots[np.lexsort(dots.T)], np.random.default_rng(0).permutation(dots)
    for seed, order in enumerate(orders):
        assert lag_of_video(order, lead, seed) == pytest.approx(lead + 0.25, abs=0.15)


@pytest.mark.parametrize("count", [4, 5])
def test_no_lag_wins_by_dropping_one_of_few_dots(count):
    lags = [lag_of_video(calibration_dots(SCREEN, count), 0, seed) for seed in range(10)]
    assert lags == pytest.approx([0.25] * 10, abs=0.15)
