from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from scipy.signal import correlate

from gazelab import Recording, detect_events, read
from gazelab.core.errors import InputError
from gazelab.events.kinds import Label
from gazelab.events.learned.model import EventModel, shipped_model
from gazelab.simulate.gaze_signal import Viewer, simulate_gaze
from gazelab.simulate.gaze_signal_tracker import WEBCAM, TrackerModel
from tests.events import datasets
from tests.events.scoring import detected, kappa, labels_at, matched, pooled_kappas


@pytest.mark.parametrize("rate", [60, 120, 250, 500, 1000, 2000])
def test_it_agrees_with_the_simulated_truth_at_any_rate(rate):
    made = simulate_gaze(40, Viewer(pursuit_share=0.2), TrackerModel(rate_hz=rate), seed=3)
    time = made.recording.samples["time"].to_numpy()
    events = detect_events(made.recording)
    truth, found = labels_at(made.events, time), labels_at(events, time)
    for kind in (Label.FIXATION, Label.SACCADE, Label.PURSUIT, Label.BLINK):
        assert kappa(truth == kind, found == kind) > 0.75, kind.name
    if rate >= 250:
        assert kappa(truth == Label.PSO, found == Label.PSO) > 0.6
    else:
        assert "pso" not in events["kind"]


@pytest.mark.parametrize("unit", ["deg", "px"])
def test_webcam_noise_gives_neither_saccades_nor_pursuit(unit):
    made = simulate_gaze(120, Viewer(fixation_ms=400, saccade_deg=8), WEBCAM, seed=4)
    events = detect_events(replace(made.recording, unit=unit))
    true, found = made.events.filter(kind="saccade"), events.filter(kind="saccade")
    assert matched(true.filter(pl.col("amplitude") > 4), found) > 0.93
    assert matched(found, true) > 0.93
    assert set(events["kind"]) <= {"fixation", "saccade", "blink", "lost"}


@pytest.mark.parametrize("unit", ["deg", "px"])
def test_a_browser_trackers_smoothing_does_not_merge_the_fixations(unit):
    viewer = Viewer(fixation_ms=900, saccade_deg=12, blinks_per_min=0)
    made = simulate_gaze(120, viewer, replace(WEBCAM, smoothing_ms=150, loss_share=0), seed=5)
    found = detect_events(replace(made.recording, unit=unit)).filter(kind="saccade")
    large = made.events.filter(pl.col("amplitude") > 6, kind="saccade")
    assert matched(large, found, slack_s=0.35) > 0.9


@pytest.mark.parametrize("rate", [30, 300, 1000])
@pytest.mark.parametrize("noise", [0, 0.02, 0.5])
def test_a_steady_eye_is_one_fixation(rate, noise):
    x, y = np.random.default_rng(0).normal(5, noise, (2, 10 * rate))
    samples = pl.DataFrame({"time": np.arange(len(x)) / rate, "x": x, "y": y})
    assert detect_events(Recording(samples, "deg"))["kind"].to_list() == ["fixation"]


@pytest.mark.parametrize("unit", ["deg", "px"])
@pytest.mark.parametrize("rate", [30, 120, 500, 2000])
@pytest.mark.parametrize("noise", [0, 0.01, 0.2])
def test_gaze_that_steps_from_place_to_place_is_parted_at_each_step(unit, rate, noise):
    time = np.arange(5 * rate) / rate
    x, y = np.random.default_rng(0).normal(0, noise, (2, len(time)))
    samples = pl.DataFrame({"time": time, "x": x + time // 0.5 % 3 * 9, "y": y})
    events = detect_events(Recording(samples, unit)).filter(pl.col("kind") != "pso")
    assert events["kind"].to_list() == 9 * ["fixation", "saccade"] + ["fixation"]


def test_pursuit_may_start_and_stop_without_a_saccade():
    time = np.arange(3000) / 500
    x, y = np.random.default_rng(0).normal(0, 0.03, (2, len(time)))
    samples = pl.DataFrame({"time": time, "x": x + 8 * np.clip(time - 2, 0, 2), "y": y})
    events = detect_events(Recording(samples, "deg"))
    assert events["kind"].to_list() == ["fixation", "pursuit", "fixation"]
    assert events.row(1)[1:3] == pytest.approx((2, 4), abs=0.25)


def test_junk_in_place_of_a_loss_is_still_a_blink():
    made = simulate_gaze(60, Viewer(blinks_per_min=20, unnoticed_blink_share=1), seed=6)
    found = detect_events(made.recording).filter(kind="blink")
    assert matched(made.events.filter(kind="blink"), found, slack_s=0.1) > 0.8


def test_it_holds_on_another_labs_recordings(shared_data):
    trials = datasets.gazecom()
    truth = [trial.labels["final"] for trial in trials]
    fixation, saccade, _, pursuit = pooled_kappas(truth, list(map(detected, trials)))
    assert fixation > 0.6
    assert saccade > 0.7
    assert pursuit > 0.5


def test_it_finds_the_saccades_that_an_eyelink_found(shared_data):
    with pytest.warns(UserWarning, match="interest-area files"):
        recording = read(shared_data / "formats" / "eyelink" / "mono2000.asc.gz")
    ours = detect_events(recording).filter(kind="saccade")
    theirs = recording.vendor_events.filter(kind="saccade")
    np.testing.assert_allclose(ours["onset"], theirs["onset"], atol=0.008)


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
