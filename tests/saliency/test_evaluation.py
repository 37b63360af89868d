from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from scipy import stats

from gazelab.core.errors import InputError
from gazelab.saliency import CentreBias, ViewedStimulus, compare, evaluate
from gazelab.saliency.maps import as_density, values_at
from gazelab.saliency.models import fingerprint
from tests.saliency.planted import Brightness, drawn_to, planted_film, planted_images, spots

FLAT = CentreBias(np.ones((4, 4), np.float32) / 16)


def means(evaluation, metric):
    return dict(evaluation.summary.filter(metric=metric).select("model", "mean").iter_rows())


def test_the_true_density_gains_its_known_bits_and_other_observers_come_near():
    stimuli = planted_images(8)
    truths = [as_density(one.image()[..., 0]) for one in stimuli]
    known = np.mean([np.sum(truth * np.log2(truth * truth.size)) for truth in truths])
    result = evaluate({"truth": Brightness()}, stimuli, baseline=FLAT)
    bits = means(result, "information_gain")
    assert bits["truth"] == pytest.approx(known, abs=0.25)
    assert bits["truth"] - 0.4 < bits["Other observers"] < bits["truth"]
    assert bits["Centre bias"] == 0
    assert means(result, "shuffled_auc")["Centre bias"] == 0.5

    each = result.scores.filter(model="truth")["nss"].to_numpy()
    interval = result.summary.filter(model="truth", metric="nss").select("low", "high").row(0)
    assert interval == pytest.approx(stats.t.interval(0.95, 7, each.mean(), stats.sem(each)))
    assert result.table().columns == ["Metric", "Centre bias", "truth", "Other observers"]


def test_nobody_is_predicted_from_their_own_fixations():
    random, image = np.random.default_rng(0), spots([(40, 30)])
    x, y = np.repeat(random.random((6, 2)) * (80, 60), 20, axis=0).T
    loners = pl.DataFrame({"observer": np.arange(120) // 20, "x": x, "y": y})
    result = evaluate({}, [ViewedStimulus.of(image, loners)], baseline=FLAT)
    assert means(result, "information_gain")["Other observers"] < 0.5


def test_the_centre_bias_comes_from_the_other_stimuli():
    random = np.random.default_rng(0)

    def looked_at(x):
        image = spots([(x, 10)])
        return ViewedStimulus.of(image, pl.DataFrame(drawn_to(image, 100, random), ["x", "y"]))

    *_, usual, odd = CentreBias.of_the_others([looked_at(x) for x in (10, 11, 12, 13, 70)])
    left, right = values_at(odd.grid, [(7, 8), (42, 8)])
    assert left > 20 * right
    assert values_at(usual.grid, [(42, 8)]) > 5 * right


def test_stimuli_that_a_model_was_fitted_on_are_left_out_and_named():
    stimuli, model = planted_images(3), Brightness()
    model.trained_on = frozenset([fingerprint(replace(stimuli[1], name="renamed"))])
    result = evaluate({"mine": model}, stimuli)
    assert set(result.scores["stimulus"]) == {"0.png", "2.png"}
    assert "mine was fitted on 1.png" in result.notes[0]
    assert evaluate({"mine": model}, stimuli, include_trained=True).summary["stimuli"].min() == 3
    with pytest.raises(InputError, match="`include_trained`"):
        evaluate({"mine": model}, stimuli[1:2])


def test_what_cannot_be_scored_is_said():
    image = spots([(40, 30)])
    beside = ViewedStimulus.of(image, pl.DataFrame({"x": [-5], "y": [5]}), name="empty")
    alone = ViewedStimulus.of(image, pl.DataFrame({"x": [40, 99], "y": [30, 5]}), name="alone")
    result = evaluate({"truth": Brightness()}, [beside, alone])
    notes = " ".join(result.notes)
    for words in ("lands on empty", "2 fixations fell outside", "one on alone", "42 degrees"):
        assert words in notes
    assert means(result, "nss")["Other observers"] is None
    assert means(result, "shuffled_auc")["truth"] is None
    assert result.summary["low"].is_null().all()


@pytest.mark.parametrize(("lag_frames", "latency_ms"), [(0, 0), (2, 200)])
def test_a_film_is_scored_at_the_frame_that_drew_each_fixation(lag_frames, latency_ms):
    right, wrong = Brightness(), Brightness()
    right.latency_ms, wrong.latency_ms = latency_ms, 100
    result = evaluate({"right": right, "wrong": wrong}, [planted_film(lag_frames)], baseline=FLAT)
    auc = means(result, "auc_judd")
    assert auc["right"] > 0.75
    assert auc["wrong"] < 0.62
    assert auc["Centre bias"] == pytest.approx(0.5)
    assert result.scores["fixations"].to_list() == [50] * 4


def test_a_comparison_ranks_one_participants_fixations_evenly_under_the_true_density():
    stimuli = planted_images(6, observers=3, each=60)
    result = compare(stimuli, model=Brightness(), participant="p1")
    assert result.participant == "P1"
    expected = pl.concat(one.fixations.filter(observer="P1") for one in stimuli)
    assert result.fixations["x"].to_numpy() == pytest.approx(expected["x"].to_numpy())
    assert np.mean(result.fixations["rank"].to_numpy() < 0.5) == pytest.approx(0.5, abs=0.08)
    gain = means(result.evaluation, "information_gain")["brightness"]
    assert result.fixations["bits"].mean() == pytest.approx(gain, abs=1e-4)
    with pytest.raises(InputError, match="P0, P1, P2"):
        compare(stimuli, model=Brightness(), participant="P9")


def test_a_map_that_ignores_the_picture_earns_no_shuffled_auc():
    # The places differ enough between stimuli for the others' centre bias to fit them closely.
    random, stimuli = np.random.default_rng(0), []
    for number in range(6):
        x, y = random.normal(random.uniform((50, 35), (70, 50)), 2, (80, 2)).T
        looks = pl.DataFrame({"x": x, "y": y})
        stimuli.append(ViewedStimulus.of(np.full((60, 80, 3), number, np.uint8), looks))
    summary = evaluate({"blob": "centre"}, stimuli).summary.filter(metric="shuffled_auc")
    assert summary["mean"][:2].to_list() == pytest.approx([0.5, 0.5], abs=0.01)


def test_one_participants_map_is_not_everyones():
    looks = pl.DataFrame({"observer": ["on", "off", "off too"], "x": [20.0, 60, 60], "y": 30.0})
    stimuli = [ViewedStimulus.of(spots([(20, 30)]), looks, px_per_degree=3)]
    on, off = (
        means(evaluate({"spot": Brightness()}, stimuli, observer=who), "cc")
        for who in ("on", "off")
    )
    assert on["spot"] > 0.9 > 0.1 > off["spot"]
    assert off["Other observers"] > 0.5 > 0.1 > on["Other observers"]
