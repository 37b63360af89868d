from pathlib import Path

import numpy as np
import pytest
from scipy.signal import correlate

from gazelab.core.errors import InputError
from gazelab.events.learned.model import EventModel, shipped_model
from tests.events import datasets


def test_the_model_card_names_the_shipped_weights():
    card = Path(__file__).parents[3] / "docs" / "reference" / "model-cards" / "events.md"
    assert shipped_model().sha256 in card.read_text(encoding="utf-8")


def test_a_saved_model_has_the_same_weights(tmp_path):
    shipped_model().save(tmp_path / "model.zip")
    assert EventModel.load(tmp_path / "model.zip").sha256 == shipped_model().sha256


def test_a_damaged_model_is_refused(tmp_path):
    (tmp_path / "model.zip").write_bytes(b"PK")
    with pytest.raises(InputError, match="damaged"):
        EventModel.load(tmp_path / "model.zip")


def test_the_network_is_a_dilated_convolution():
    network = shipped_model().movements
    weights = network.weights
    features = np.random.default_rng(0).normal(size=(40, len(weights["first"])))
    state = np.maximum(features @ weights["first"] + weights["first_bias"], 0)
    layers = zip(weights["hidden"], weights["hidden_bias"], weights["dilations"], strict=True)
    for taps, bias, dilation in layers:
        kernel = np.zeros((2 * dilation + 1, *taps.shape[1:]))
        kernel[::dilation] = taps
        padded = np.pad(state, ((dilation, dilation), (0, 0)))
        outputs = [correlate(padded, kernel[..., out], "valid") for out in range(len(bias))]
        state = state + np.maximum(np.hstack(outputs) + bias, 0)
    expected = state @ weights["last"] + weights["last_bias"]
    np.testing.assert_allclose(network(features.astype(np.float32)), expected, atol=0.02)


def test_the_lund_protocol_has_the_published_counts(shared_data):
    trials = datasets.lund()
    scored = np.concatenate([trial.labels["MN"] for trial in trials if "MN" in trial.labels])
    assert len(trials) == 62
    assert np.bincount(scored).tolist() == [64446, 7537, 4574, 22730, 4280, 0, 311]
