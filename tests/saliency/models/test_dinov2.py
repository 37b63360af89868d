import sys

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from gazelab.core.errors import GazelabError
from gazelab.models import ModelStore, catalog
from gazelab.models.frozen import graph_of
from gazelab.saliency import CentreBias, ViewedStimulus, fit, load_model, metrics
from gazelab.saliency.maps import as_density
from gazelab.saliency.models import dinov2 as features
from gazelab.saliency.models import dinov2_fitting, fingerprint, scored_points
from gazelab.saliency.models.dinov2_backbone import patch_tokens, write_dinov2
from tests.models.runners import float_runners
from tests.saliency.osie import load_osie
from tests.saliency.planted import drawn_to, spots

pytestmark = pytest.mark.slow


@pytest.fixture
def few_patches(monkeypatch):
    monkeypatch.setattr(features, "_LEAST_PATCHES", 48)
    monkeypatch.setattr(features, "_MOST_PATCHES", 48)


def test_the_graph_gives_the_tokens_of_transformers():
    import torch
    from transformers import Dinov2Config, Dinov2Model

    from gazelab.models.pytorch import load_transformer

    weights = ModelStore().path(catalog.DINOV2)
    config = Dinov2Config(
        hidden_size=384, num_attention_heads=6, image_size=518, attn_implementation="eager"
    )
    image = np.random.default_rng(0).integers(0, 255, (42, 70, 3), np.uint8)
    pixels = torch.tensor((image / 255 - (0.485, 0.456, 0.406)) / (0.229, 0.224, 0.225)).float()
    with torch.no_grad():
        theirs = load_transformer(Dinov2Model, config, weights)(
            pixels.permute(2, 0, 1)[None], output_hidden_states=True, output_attentions=True
        )
    parts = []
    for block in (5, 12):
        paid = theirs.attentions[block - 1][0, :, 0, 1:].T
        tokens = torch.nn.functional.layer_norm(theirs.hidden_states[block][0, 1:], (384,))
        parts += [tokens, torch.log(15 * paid / paid.sum(0) + 0.05)]
    expected = torch.cat(parts, 1).view(3, 5, -1)
    for run in float_runners(graph_of(weights, write_dinov2, int8=False, blocks=[5, 12])):
        np.testing.assert_allclose(patch_tokens(run, image), expected, atol=2e-3, rtol=1e-3)


@pytest.mark.usefixtures("shared_data")
def test_the_shipped_model_predicts_real_fixations_that_it_never_saw():
    model, test = load_model(), load_osie("test")
    assert not model.trained_on & set(map(fingerprint, test))
    assert len(model.trained_on) == 500
    bias = as_density(CentreBias.usual().grid, (800, 600))
    density = model.density(test[0].image(), 24)
    # In float32 under PyTorch, version 0.3.0 gave this.
    gain = metrics.information_gain(density, bias, scored_points(test[0]))
    assert gain == pytest.approx(1.62, abs=0.05)


@given(st.floats(0.01, 5000), st.floats(0.01, 5000))
def test_any_shape_gets_a_bounded_grid(width, height):
    columns, rows = features.patch_grid((width, height))
    assert 280 <= columns * rows <= 1900
    if 0.1 < width / height < 10:
        assert columns / rows == pytest.approx(width / height, rel=0.1)


@pytest.mark.usefixtures("few_patches")
@pytest.mark.parametrize("shape", [(1, 1), (3, 900, 3), (700, 2)])
def test_odd_shapes_get_a_density(shape):
    density = load_model().density(np.zeros(shape, np.uint8))
    assert density.shape == shape[:2]
    assert density.sum(dtype=float) == pytest.approx(1)


@pytest.mark.usefixtures("few_patches")
def test_gaze_scatters_over_more_of_a_picture_that_looks_smaller():
    model, image = load_model(), spots([(30, 25)])
    assert model.density(image, 2).max() > 2 * model.density(image, 30).max()


@pytest.mark.usefixtures("few_patches")
def test_fitting_learns_a_studys_habit_and_the_file_keeps_it(tmp_path):
    random, stimuli = np.random.default_rng(0), []
    for number in range(6):
        red, blue = (
            spots([place], sigma=6) for place in random.uniform(0.2, 0.8, (2, 2)) * (80, 60)
        )
        image = np.dstack([red[..., 0], red[..., 0] // 9, blue[..., 0]])
        looks = pl.DataFrame(drawn_to(blue, 60, random), ["x", "y"])
        stimuli.append(ViewedStimulus.of(image, looks, name=str(number)))
    result = fit(stimuli, folds=2)
    _, before, fitted, _ = result.evaluation.summary.filter(metric="information_gain")["mean"]
    assert fitted > before + 0.3
    assert not any("flatter" in note for note in result.evaluation.notes)
    assert result.model.features.folder is None
    result.model.save(tmp_path / "mine")
    again = load_model(tmp_path / "mine")
    assert fingerprint(stimuli[0]) in again.trained_on
    assert again.hashes() == result.model.hashes() != load_model().hashes()
    np.testing.assert_array_equal(again.density(image), result.model.density(image))


@pytest.mark.usefixtures("few_patches")
def test_fitting_on_a_film_finds_the_trackers_offset_without_pytorch(monkeypatch):
    # SciPy looks into whatever stands under "torch", so the module that needs it is taken away.
    monkeypatch.setitem(sys.modules, "gazelab.saliency.models.dinov2_training", None)
    monkeypatch.setattr(dinov2_fitting, "require", lambda *_: pytest.fail("It asked for PyTorch."))
    image = spots([(40, 25)])
    x, y = np.random.default_rng(0).normal((40, 33), 2, (200, 2)).T
    looks = pl.DataFrame({"x": x, "y": y, "onset": 0.01})
    result = fit([ViewedStimulus.of(np.array([image] * 3), looks, frame_times=[0, 0.1, 0.2])])
    assert result.evaluation is None
    assert result.model.film.in_pixels
    assert result.model.film.offset[1] > 3


def test_fitting_to_images_without_the_extra_has_both_ways_out(monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", None)
    seen = ViewedStimulus.of(spots([(40, 25)]), pl.DataFrame({"x": [40], "y": [25]}))
    with pytest.raises(GazelabError, match=r'(?s)pip install "torch>=2.6".*`model=.hmax.`'):
        fit([seen])


def test_weights_that_do_not_fit_together_are_refused(tmp_path):
    model = load_model()
    model.readout = {**model.readout, "mix.bias": np.zeros(3)}
    model.save(tmp_path / "odd")
    with pytest.raises(GazelabError, match=r"odd is not a .* or is damaged"):
        load_model(tmp_path / "odd")
