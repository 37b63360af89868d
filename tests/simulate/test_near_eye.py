import math

import numpy as np
import pytest

from gazelab.simulate.near_eye import near_eye, photograph


def eye(seed, opening):
    return near_eye(np.random.default_rng(seed), 96, (48.3, 40.6), 24, opening)


def test_the_dark_patch_lies_where_the_truth_says():
    rows, columns = np.indices((96, 96))
    misses = []
    for found in filter(lambda e: e.uncovered > 0.9, (eye(seed, 4) for seed in range(40))):
        assert np.linalg.svd(found.shape)[1][0] == pytest.approx(12, rel=0.13)
        offsets = np.stack([columns, rows], axis=-1) - found.centre
        radii = np.linalg.norm(offsets @ np.linalg.inv(found.shape).T, axis=-1)
        level = np.median(found.light[radii < 0.8]) / (1 - found.contrast / 2)
        misses.append(np.hypot(*offsets[(radii < 1.3) & (found.light < level)].mean(axis=0)))
    assert len(misses) >= 5
    assert np.median(misses) < 1


def test_the_lid_covers_the_pupil_as_it_falls():
    shares = [np.mean([eye(s, lid).uncovered for s in range(8)]) for lid in (-math.inf, 0, 3)]
    assert shares[0] < 0.02 < 0.25 < shares[1] < 0.55 < 0.75 < shares[2]


def test_a_seed_gives_one_picture():
    first, second = (photograph(np.random.default_rng(1), eye(1, 2).light) for _ in range(2))
    assert first.dtype == np.uint8
    assert np.array_equal(first, second)
