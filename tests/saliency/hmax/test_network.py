import numpy as np
import polars as pl
import pytest

from gazelab.saliency import ViewedStimulus, evaluate, fit_hmax, load_model
from gazelab.saliency.hmax.network import Picture, gradient, log_likelihood, pictures_of


@pytest.fixture(scope="module")
def model():
    return load_model("hmax")


@pytest.mark.slow
def test_the_shipped_model_beats_the_centre_bias_on_unseen_photographs(model, shared_data):
    from tests.saliency.osie import load_osie

    scores = evaluate({"hmax": model}, load_osie("test")[:6]).scores.filter(model="hmax")
    assert len(scores) == 6
    assert scores["information_gain"].mean() > 0.4


@pytest.mark.parametrize("shape", [(1, 1), (3, 900), (2000, 9), (90, 60)])
def test_any_shape_gives_a_density(model, shape):
    image = np.random.default_rng(0).integers(256, size=shape, dtype=np.uint8)
    density = model.density(image, px_per_degree=100)
    assert density.shape == shape
    assert density.sum() == pytest.approx(1, abs=1e-4)


def test_the_gradient_is_that_of_the_likelihood(model):
    rng = np.random.default_rng(0)
    weights = {name: value.astype(float) for name, value in model.weights.items()}
    values = rng.normal(weights["mean"], weights["spread"], (9, 7, 64)).T
    picture = Picture(values, rng.poisson(0.5, (7, 9)))
    for name, slope in gradient(weights, picture).items():
        nudge = 1e-6 * rng.normal(size=np.shape(slope))
        up, down = (
            log_likelihood(weights | {name: weights[name] + way * nudge}, [picture])
            for way in (1, -1)
        )
        assert (down - up) / 2 == pytest.approx(np.sum(slope * nudge), rel=1e-3)


def test_adapting_learns_what_these_observers_look_for(model):
    def task(seed):
        """Everyone seeks the upright stripes and ignores the level ones."""
        (rows, columns), image = np.indices((120, 180)), np.full((120, 180), 120.0)
        sought, ignored = np.random.default_rng(seed).permutation([45, 135])
        for x, across in ((sought, columns), (ignored, rows)):
            image += 90 * np.sin(across) * (np.hypot(columns - x, rows - 60) < 15 + seed)
        looks = pl.DataFrame({"x": [float(sought)] * 20, "y": 60.0})
        return ViewedStimulus.of(np.dstack([image] * 3).astype(np.uint8), looks, px_per_degree=15)

    *taught, unseen = map(task, range(8))
    adapted, pictures = fit_hmax(taught), pictures_of(unseen)
    gain = log_likelihood(adapted.weights, pictures) - log_likelihood(model.weights, pictures)
    assert gain / 20 > np.log(1.5)
    assert len(adapted.trained_on - model.trained_on) == 7


@pytest.mark.slow
def test_adapting_to_films_helps_on_another(model, films):
    # These two move in different directions, so that lag cannot pass for a tracker's offset.
    scores = evaluate({"before": model, "after": fit_hmax(films[1:])}, films[:1]).scores
    before, after = (scores.filter(model=m)["information_gain"][0] for m in ("before", "after"))
    assert after > before + 0.2
