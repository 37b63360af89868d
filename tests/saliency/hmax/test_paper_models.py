from dataclasses import replace

import numpy as np
import polars as pl
import pytest

from gazelab.core.errors import InputError
from gazelab.saliency import ViewedStimulus, evaluate, fit_hmax, load_firing_rates, load_model
from gazelab.saliency.hmax import examples as collecting
from gazelab.saliency.hmax.classifier import Classifier
from gazelab.saliency.hmax.markov import RATE, HiddenMarkov
from gazelab.saliency.hmax.paper_model import PaperModel, fit_readout
from gazelab.saliency.hmax.regression import Feedback, Linear, fit_to_firing
from gazelab.saliency.hmax.validation import validate_examples, validate_hmax
from gazelab.saliency.labels import endpoints
from tests.saliency.spikes import features_at, plant, write_spikes


@pytest.mark.parametrize("method", ["regression", "regression-20", "svm", "feedback", "hmm"])
def test_each_finds_the_patch_in_an_unseen_film_after_being_stored(method, examples, tmp_path):
    readout, unseen = fit_readout(method, examples[:2]), examples[2]
    PaperModel(method, readout).save(tmp_path / "m.zip")
    film = unseen.stimulus
    frames = (frame for frame in film.frames() if frame.index < 12)
    maps = [found for _, found in load_model(tmp_path / "m.zip").maps(frames, film.px_per_degree)]
    landings = endpoints(film).filter(pl.col("frame") < 12).select("frame", "x", "y").rows()
    above = [maps[f][int(y // 16), int(x // 16)] > maps[f].mean() for f, x, y in landings]
    assert np.mean(above) > 0.85
    replayed = readout.through(unseen.runs[0].features[:12])[-1]
    assert np.corrcoef(replayed.ravel(), maps[-1].ravel())[0, 1] > 0.999


@pytest.mark.slow
def test_validation_by_clip_scores_as_a_model_fitted_to_the_others_does(examples, films):
    scores = validate_examples(examples, ["regression"]).scores
    direct = evaluate({"regression": fit_hmax(films[:2], "regression")}, films).scores
    own, expected = (s.filter(model="regression", stimulus="film2") for s in (scores, direct))
    assert own["nss"][0] == pytest.approx(expected["nss"][0], abs=0.01)
    assert own["nss"][0] > scores.filter(model="Centre bias", stimulus="film2")["nss"][0]


def test_the_papers_split_keeps_30_percent_from_the_svm(examples, monkeypatch):
    taught, fit = [], Classifier.fit
    monkeypatch.setattr(Classifier, "fit", lambda some: taught.append(some[0]) or fit(some))
    result = validate_examples(examples[:1], ["svm"], split="paper")
    row, total = result.scores.filter(model="svm").row(0, named=True), len(examples[0].targets)
    assert len(taught[0].targets) == len(taught[0].others) == total - row["fixations"]
    assert row["fixations"] == int(0.3 * total)
    assert row["accuracy"] > 0.9
    assert any("flatters" in note for note in result.notes)


def test_weighting_trades_false_alarms_for_recall(examples):
    rng = np.random.default_rng(0)
    taught, tested = (
        replace(
            examples[0], targets=rng.normal(0.1, 1, (n, 128)), others=rng.normal(0, 1, (n, 128))
        )
        for n in (100, 500)
    )
    plain, eager = (fit_readout(m, [taught]).scores(tested) for m in ("svm", "svm-recall"))
    assert eager["recall"] > plain["recall"] + 0.05


def test_regression_equals_least_squares():
    rng = np.random.default_rng(0)
    features = rng.random((1000, 128))
    labels = features @ rng.normal(size=128) + rng.normal(3, 1, 1000)
    expected = np.linalg.lstsq(np.c_[np.ones(1000), features], labels)[0]
    found = Linear.fit([(features, labels)], 1, ridges=[0])
    assert np.r_[found.intercept, found.weights] == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize("gain", [0.0, 2.0])
def test_a_planted_feedback_gain_is_found(examples, gain):
    truth = Feedback(np.random.default_rng(0).random(128) / 50, np.array(0.0), np.array(gain))
    run = examples[0].runs[0]
    planted = replace(examples[0], runs=[replace(run, gaze=truth.through(run.features))])
    assert Feedback.fit([planted]).gain == gain


@pytest.mark.slow
def test_planted_weights_come_back_from_simulated_spikes(tmp_path):
    rng = np.random.default_rng(0)
    frames = rng.integers(256, size=(40, 128, 160, 1), dtype=np.uint8).repeat(3, axis=3)
    looks = pl.DataFrame({"x": 80.0, "y": 60.0, "onset": [0.2], "duration": 1.0})
    film = ViewedStimulus.of(frames, looks, frame_times=np.arange(40) / 30, px_per_degree=640 / 42)
    places = rng.uniform(30, 98, (150, 2)).round(2)
    features = features_at(film, places)
    weights, rates_hz = plant(features, rng)
    files = write_spikes(tmp_path, film, places, rates_hz, 20, rng)
    found = collecting.collect([film], load_firing_rates([film], *files))
    spread = features.std(axis=(0, 1))
    assert np.corrcoef(fit_to_firing(found).weights * spread, weights * spread)[0, 1] > 0.9
    assert np.ptp(HiddenMarkov.fit(found).means[:, RATE]) > 0


def test_long_films_are_kept_in_stretches_with_every_endpoint(films, examples, monkeypatch):
    monkeypatch.setattr(collecting, "_MOST_CELLS", 80 * 20)
    parts = collecting.collect(films[:2])
    (run,), whole = parts[0].runs, examples[0]
    assert len(run.frames) == 10
    assert np.array_equal(run.features, whole.runs[0].features[run.frames])
    assert np.array_equal(parts[0].targets, whole.targets)
    result = validate_examples(parts, ["regression"])
    assert any("stretches" in note for note in result.notes)
    assert result.scores.filter(model="regression")["itti"].min() > 0.9


def test_images_serve_as_films_of_one_frame(films):
    stills = [
        ViewedStimulus.of(
            film.source[frame], endpoints(film).filter(frame=frame), px_per_degree=640 / 42
        )
        for film in films
        for frame in (5, 17, 29)
    ]
    scores = validate_hmax(stills, ["regression"]).scores.filter(model="regression")
    assert scores["itti"].to_list() == [1] * 9
    with pytest.raises(InputError, match="all images"):
        fit_hmax(stills, "hmm")
    with pytest.raises(InputError, match="needs 20"):
        fit_hmax(stills[:2], "svm")


def test_what_cannot_be_fitted_is_refused(films):
    with pytest.raises(InputError, match="`spikes`"):
        fit_hmax(films, "neural")
    with pytest.raises(InputError, match="Choose among"):
        fit_hmax(films, "forest")
    with pytest.raises(InputError, match="`split='paper'`"):
        validate_hmax([films[0], replace(films[0], name="copy")])
