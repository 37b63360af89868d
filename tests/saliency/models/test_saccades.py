import numpy as np
import polars as pl
import pytest

from gazelab.core.errors import InputError
from gazelab.saliency import SaccadeModel, ViewedStimulus, fit, fit_saccades
from gazelab.saliency.maps import as_density, values_at
from tests.saliency.planted import spots

FLAT = as_density(np.ones((120, 160)))
DEGREE = 5


def viewed(paths):
    x, y = np.vstack(paths).T
    who = np.repeat(range(len(paths)), len(paths[0]))
    fixations = pl.DataFrame({"observer": who, "x": x, "y": y})
    return ViewedStimulus.of(np.zeros((120, 160, 3), np.uint8), fixations, px_per_degree=DEGREE)


def test_a_planted_habit_is_recovered(tmp_path):
    random = np.random.default_rng(0)
    steps = random.normal((15, 0), 4, (150, 6, 2))
    readers = viewed(np.array([30, 60]) + random.normal(0, 8, (150, 1, 2)) + steps.cumsum(axis=1))
    fit_saccades([(readers, FLAT)], epochs=10).save(tmp_path / "habit")
    density = SaccadeModel.load(tmp_path / "habit").next_density(FLAT, [(55, 60), (70, 60)], DEGREE)
    y, x = np.indices(density.shape) + 0.5
    assert (np.sum(x * density), np.sum(y * density)) == pytest.approx((85, 60), abs=3)
    assert np.sum((y - 60) ** 2 * density) ** 0.5 == pytest.approx(4, abs=2)


def test_shipped_saccades_are_short_level_and_go_back():
    model = SaccadeModel.load()
    density = model.next_density(FLAT, [(110, 35), (80, 60)], DEGREE)
    assert density.sum() == pytest.approx(1)
    near, far, back, unvisited = values_at(density, [(60, 60), (10, 60), (110, 35), (110, 85)])
    assert near > 1.5 * far
    assert density[57:63, 30:130].sum() > density[10:110, 77:83].sum()
    assert back > 1.5 * unvisited


def test_the_score_is_that_of_the_density():
    model, saliency = (
        SaccadeModel.load(),
        as_density(spots([(40, 40), (120, 70)], (160, 120), 9)[..., 0]),
    )
    path = np.array([(42.5, 38.5), (118.5, 72.5), (125.5, 65.5), (38.5, 45.5)])
    chances = [values_at(model.next_density(saliency, path[:k], DEGREE), path[k]) for k in range(4)]
    gain = model.information_gain(saliency, FLAT, viewed([path]))
    assert gain == pytest.approx(np.log2(np.array(chances) * FLAT.size).mean(), abs=0.1)


def test_samples_follow_the_density_and_the_seed():
    model, saliency = (
        SaccadeModel.load(),
        as_density(spots([(40, 40), (120, 70)], (160, 120), 9)[..., 0]),
    )
    options = {"count": 300, "fixations": 1, "px_per_degree": DEGREE}
    sampled = model.sample(saliency, [(45, 45)], **options)
    assert sampled.filter(fixation=1).select("x", "y").unique().rows() == [(45, 45)]
    expected = model.next_density(saliency, [(45, 45)], DEGREE)[:, 80:].sum()
    assert (sampled.filter(fixation=2)["x"] > 80).mean() == pytest.approx(expected, abs=0.08)
    assert model.sample(saliency).equals(model.sample(saliency))
    assert not model.sample(saliency).equals(model.sample(saliency, seed=1))


def test_impossible_requests_are_refused():
    model = SaccadeModel.load()
    with pytest.raises(InputError, match="rows of x, y"):
        model.next_density(FLAT, [(1, np.nan)])
    with pytest.raises(InputError, match="100,000"):
        model.sample(FLAT, count=10**6)
    with pytest.raises(InputError, match="500 fixations"):
        fit_saccades([(viewed([np.ones((3, 2))]), FLAT)])


def test_too_few_fixations_for_saccades_are_refused_before_any_fitting():
    steps = []
    with pytest.raises(InputError, match="there are 3"):
        fit([viewed([np.ones((3, 2))])], "hmax", saccades=True, progress=lambda *_: steps.append(1))
    assert not steps
