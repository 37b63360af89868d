import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.ndimage import uniform_filter1d

from gazelab import GazelabError
from gazelab.core.errors import GazelabWarning
from gazelab.fatigue.model import FatigueModel
from gazelab.fatigue.model.evaluation import evaluate, grade, with_perclos
from gazelab.fatigue.model.sessions import Session, splits


def table(seed=0, count=300, related=True, **more):
    """Each column is noise under a sliding window, so neighbouring rows are near copies."""
    waves = uniform_filter1d(np.random.default_rng(seed).normal(size=(9, count)), 8)
    onset = 10.0 * np.arange(count)
    perclos = (0.3 + 0.2 * waves[0 if related else 8]).clip(0, 1)
    features = {f"f{index}": wave for index, wave in enumerate(waves[:8])}
    columns = {"onset": onset, "offset": onset + 60, "perclos": perclos, **features}
    return pl.DataFrame(columns).with_columns(smooth_s=30.0, **more)


def test_the_papers_six_segments():
    result = evaluate(table())
    tested = result.windows.filter(role="test")
    assert tested["onset"].to_list() == [10.0 * k for k in range(300) if k % 100 >= 70]
    assert result.scores["segment", "windows"].rows() == [(1, 30), (2, 30), (3, 30)]
    mean = result.windows.filter(role="train")["perclos"].mean()
    for part, score in zip(tested.partition_by("segment"), result.scores.to_dicts(), strict=True):
        truth, guess = part["perclos"].to_numpy(), part["prediction"].to_numpy()
        assert score["mse"] == pytest.approx(np.mean((truth - guess) ** 2))
        assert score["baseline_mse"] == pytest.approx(np.mean((truth - mean) ** 2))
        assert score["r"] == pytest.approx(np.corrcoef(truth, guess)[0, 1])
        assert score["r"] > 0.95


def test_the_label_is_never_a_feature():
    with pytest.raises(GazelabError, match="'percent' is a copy of PERCLOS"):
        evaluate(table(percent=100 * pl.col("perclos")))
    own = table(blink_rate=pl.col("f1") ** 2)
    assert "blink_rate" in Session("s", own).features
    assert "blink_rate" not in Session("s", own.with_columns(microsleeps=1)).features


@given(st.sampled_from(["paper", "folds"]), st.integers(30, 400), st.integers(2, 9))
def test_training_windows_keep_a_window_clear_of_test_windows(protocol, count, folds):
    session = Session("s", table(count=count))
    onset = session.numbers("onset")
    for split in splits([session], protocol, folds):
        distance = np.abs(onset[:, None] - onset[split.test[0] > 0]).min(axis=1)
        assert np.array_equal(split.train[0], distance >= 120)


def test_overlap_alone_earns_no_score():
    scores = evaluate({str(k): table(k, related=False) for k in range(3)}, "folds").means
    assert abs(scores["r"]) < 0.25
    assert scores["mse"] > 0.95 * scores["baseline_mse"]


def test_test_labels_never_reach_the_model():
    plain = table()
    spoilt = plain.with_columns(
        perclos=pl.when(pl.col("onset") % 1000 >= 700).then(0.9).otherwise("perclos")
    )
    first, second = (evaluate(each).windows["prediction"] for each in (plain, spoilt))
    assert first.equals(second)


def test_a_persons_sessions_stay_together():
    people = ["Ann", "bo", "ann "]
    sessions = [Session(str(k), table(k, 80), name) for k, name in enumerate(people)]
    assert [(*s.train, "|", *s.test) for s in splits(sessions, "people")] == [
        (1, "|", 0, 2),
        (0, 2, "|", 1),
    ]
    assert evaluate(sessions, "people").means["r"] > 0.95


@pytest.mark.parametrize(
    ("tables", "options", "message"),
    [
        ({"a": table(), "b": table(1)}, {"protocol": "people"}, "does not say whose"),
        ({"a": table(), "b": table()}, {}, "same windows"),
        ({"a": table(count=20)}, {}, "too short"),
        ({"a": table()}, {"gap_s": 10}, "would reach the training"),
        ({"a": table().drop("perclos")}, {}, "no column 'perclos'"),
        ({"a": table(perclos=pl.col("perclos") * 100)}, {}, "shares from 0 to 1"),
        ({"a": table(), "b": table(1, offset=pl.col("onset") + 30)}, {}, "one window"),
        ({"a": pl.concat([table(), table(1)])}, {}, "two rows with one onset"),
        ({"a": table()}, {"protocol": "shuffled"}, "Give one of"),
    ],
)
def test_what_cannot_be_scored_is_refused(tables, options, message):
    with pytest.raises(GazelabError, match=message):
        evaluate(tables, **options)


def test_a_stored_model_predicts_the_same(tmp_path):
    model = FatigueModel.fit(table(smoothed=pl.col("perclos"), perclos_valid=1.0))
    assert model.features == [f"f{index}" for index in range(8)]
    model.save(tmp_path / "m")
    blank = pl.when(pl.col("onset") > 0).then(pl.col("^f.$"))
    new = table(1).with_columns(blank).with_columns(f7=pl.lit(None, pl.Float64))
    predicted = FatigueModel.load(tmp_path / "m").predict(new)
    assert predicted.equals(model.predict(new))
    assert predicted["prediction"].is_null().arg_true().to_list() == [0]
    assert (predicted["prediction"] - new["perclos"]).abs().mean() < 0.01
    with pytest.warns(GazelabWarning, match="flatter"):
        model.predict(table())
    with pytest.raises(GazelabError, match="lacks the feature 'f2'"):
        model.predict(new.drop("f2"))
    with pytest.raises(GazelabError, match="windows of 30 s"):
        model.predict(new.with_columns(offset=pl.col("onset") + 30))


def test_a_detector_is_graded_on_the_models_segments():
    truth = table()
    own = truth.select(pl.col("onset", "offset") - 7, prediction=pl.col("perclos") + 0.1)
    result = grade(with_perclos(own, truth, offset_s=7))
    assert result.scores["baseline_mse"].equals(evaluate(truth).scores["baseline_mse"])
    assert (result.means["mse"], result.means["r"]) == pytest.approx((0.01, 1))
    with pytest.raises(GazelabError, match="clocks do not overlap"):
        with_perclos(own, truth, offset_s=1e5)


def test_moments_are_averaged_and_another_scale_has_no_error():
    time = np.arange(3050.0)
    truth = table(perclos=pl.col("onset") / 3000)
    session = with_perclos(pl.DataFrame({"time": time, "prediction": time}), truth)
    assert session.table["prediction"][:2].to_list() == [29.5, 39.5]
    with pytest.warns(GazelabWarning, match="only their correlation"):
        means = grade(session).means
    assert (means["mse"], means["r"]) == (None, pytest.approx(1))


def test_missing_predictions_are_not_filled_in():
    own = table(prediction=pl.col("perclos")).filter(~pl.col("onset").is_between(700, 790))
    result = grade(with_perclos(own, table()))
    assert result.scores["windows"].to_list() == [20, 30, 30]
    assert "10 of 90 test windows have no prediction." in result.findings
