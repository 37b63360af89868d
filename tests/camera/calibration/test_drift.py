import numpy as np
import pytest

from gazelab.camera.calibration.drift import Drift


def after(looks):
    drift = Drift()
    for time, yaw in looks:
        drift.learn(np.array([yaw, 0]), time)
    return drift.offset[0]


def test_looks_close_in_time_are_averaged_and_old_ones_forgotten():
    assert after([(0, 0.03), (0.1, 0.07)]) == pytest.approx(0.05, abs=0.006)
    assert after([(0, 0.03), (600, 0.07)]) == pytest.approx(0.07, abs=0.008)


def test_one_stray_click_is_set_aside_and_two_that_agree_are_a_move():
    settled = [(time, 0.02) for time in range(5)]
    assert after([*settled, (5, 0.3), (6, 0.02)]) == pytest.approx(0.02, abs=0.002)
    assert after([*settled, (5, 0.3), (6, -0.3)]) == pytest.approx(0.02, abs=0.002)
    assert after([*settled, (5, 0.3), (6, 0.32)]) == pytest.approx(0.31)
