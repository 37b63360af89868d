import subprocess
import sys

import numpy as np
import polars as pl
import pytest
import safetensors.torch
import torch
from hypothesis import given
from hypothesis import strategies as st

from gazelab.core.errors import GazelabError
from gazelab.models import SALIENCY_CATALOG, ModelStore
from gazelab.saliency import CentreBias, ViewedStimulus, fit, load_model, metrics
from gazelab.saliency.maps import as_density
from gazelab.saliency.models import dinov2 as features
from gazelab.saliency.models import fingerprint, scored_points
from gazelab.saliency.models.dinov2_backbone import Backbone
from tests.saliency.osie import load_osie
from tests.saliency.planted import drawn_to, spots

pytestmark = pytest.mark.slow


@pytest.fixture(autouse=True)
def _one_thread():
    torch.set_num_threads(1)


@pytest.fixture
def few_patches(monkeypatch):
    monkeypatch.setattr(features, "_LEAST_PATCHES", 48)
    monkeypatch.setattr(features, "_MOST_PATCHES", 48)


def test_the_backbone_gives_the_tokens_of_transformers(tmp_path):
    from transformers import Dinov2Config, Dinov2Model

    weights = ModelStore(catalog=SALIENCY_CATALOG).load(*SALIENCY_CATALOG)
    safetensors.torch.save_file(safetensors.torch.load(weights), tmp_path / "model.safetensors")
    config = Dinov2Config(hidden_size=384, num_attention_heads=6, image_size=518)
    peer = Dinov2Model.from_pretrained(tmp_path, config=config, attn_implementation="eager")
    image = np.random.default_rng(0).integers(0, 255, (42, 70, 3), np.uint8)
    pixels = torch.tensor((image / 255 - (0.485, 0.456, 0.406)) / (0.229, 0.224, 0.225)).float()
    with torch.no_grad():
        theirs = peer(
            pixels.permute(2, 0, 1)[None], output_hidden_states=True, output_attentions=True
        )
    ours = Backbone(weights, torch.device("cpu"))(image, [5, 11]).flatten(1, 2)
    for found, block in zip(ours, (5, 11), strict=True):
        tokens = torch.nn.functional.layer_norm(theirs.hidden_states[block][0, 1:], (384,))
        paid = theirs.attentions[block - 1][0, :, 0, 1:].T
        expected = torch.cat([tokens, torch.log(15 * paid / paid.sum(0) + 0.05)], 1)
        torch.testing.assert_close(found, expected, atol=2e-3, rtol=0)


@pytest.mark.usefixtures("shared_data")
def test_the_shipped_model_predicts_real_fixations_that_it_never_saw():
    model, test = load_model(), load_osie("test")
    assert not model.trained_on & set(map(fingerprint, test))
    assert len(model.trained_on) == 500
    bias = as_density(CentreBias.usual().grid, (800, 600))
    density = model.density(test[0].image(), 24)
    assert metrics.information_gain(density, bias, scored_points(test[0])) > 1.5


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
def test_fitting_on_a_film_finds_the_trackers_offset():
    image = spots([(40, 25)])
    x, y = np.random.default_rng(0).normal((40, 33), 2, (200, 2)).T
    looks = pl.DataFrame({"x": x, "y": y, "onset": 0.01})
    result = fit([ViewedStimulus.of(np.array([image] * 3), looks, frame_times=[0, 0.1, 0.2])])
    assert result.evaluation is None
    assert result.model.film.in_pixels
    assert result.model.film.offset[1] > 3


def test_without_the_extra_the_message_has_both_ways_out(monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", None)
    with pytest.raises(GazelabError, match=r'(?s)pip install "torch>=2.6".*`model=.hmax.`'):
        load_model()


def test_the_core_models_load_no_pytorch():
    code = (
        "import sys, gazelab.study.demo.sections as demo; demo.load_model('hmax'); "
        "sys.exit('torch' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
