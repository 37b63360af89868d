"""A tiny read-out with random weights, a centre bias, a saccade model that looks right, and the
record of a folder in which `predict` wrote `poster.npy` and `poster.png` from `poster.jpg`."""

import json
import shutil
from pathlib import Path

import numpy as np
import PIL.Image
import pytest

from gazelab.saliency import SaccadeModel, load_model, predict
from gazelab.saliency.models.dinov2_readout import PatchTokens, read_out

HERE = Path(__file__).parent


def test_a_dinov2_model_opens():
    model = load_model(HERE / "v1-saliency-dinov2.zip")
    assert (model.features.blocks, model.trained_on) == ([1], {"0123456789abcdef"})
    assert (model.film.offset, model.film.in_pixels) == ((3, -4), True)
    assert (model.film.held_share, model.film.least_degree_px) == (0, 0)
    tokens = 30 * np.sin(np.arange(2 * 3 * 390)).reshape(2, 3, 390)
    density = read_out(model.readout, PatchTokens(tokens, tokens[:1, :2], (6, 4)))
    assert density[1].tolist() == pytest.approx(
        [0.1533, 1.7551, 0.2919, 3.8101, 0.2541, 2.8033], abs=1e-3
    )


def test_a_dinov2_model_that_holds_gaze_in_the_middle_opens():
    film = load_model(HERE / "v1-saliency-dinov2-held.zip").film
    assert (film.held_share, film.least_degree_px, film.offset) == (0.4, 25, (3, -4))


def test_a_centre_bias_opens():
    density = load_model(HERE / "v1-saliency-centre.zip").density(np.zeros((1, 2), np.uint8))
    assert density[0].tolist() == pytest.approx([0.25, 0.75])


def test_a_saccade_model_opens():
    density = SaccadeModel.load(HERE / "v1-saccades.zip").next_density(
        np.ones((9, 9)), [(4.5, 4.5)]
    )
    assert density[4, 8] / density[4, 0] == pytest.approx(np.e**2, rel=0.01)


def test_a_folders_record_still_tells_its_results_from_pictures(tmp_path):
    record = shutil.copy(HERE / "v1-gazelab-saliency.json", tmp_path / "gazelab-saliency.json")
    earlier = json.loads(record.read_text())["files"]
    for name in ("poster.jpg", "poster.png", "new.jpg"):
        PIL.Image.new("RGB", (4, 3)).save(tmp_path / name)
    predict(tmp_path / "new.jpg", tmp_path, model="centre")
    assert json.loads(record.read_text())["files"].items() > earlier.items()
    written = predict(tmp_path, tmp_path, model="centre")
    assert [source.name for source in written] == ["new.jpg", "poster.jpg"]
    assert written[tmp_path / "poster.jpg"] == [tmp_path / "poster.npy", tmp_path / "poster.png"]
