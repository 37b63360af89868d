from types import SimpleNamespace

import numpy as np
import pytest

from gazelab import Screen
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
