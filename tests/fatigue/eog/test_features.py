from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import gazelab
from gazelab import GazelabError
from gazelab.core.recording.eog import Eog
from gazelab.fatigue.eog import Alignment, Movements, align, eog_features
from gazelab.fatigue.eog.alignment import match
from gazelab.fatigue.model.evaluation import evaluate
from gazelab.fatigue.windows import Windows, sum_in, time_in
from gazelab.simulate.drowsy import Amplifier, drowsy_session
from tests.fatigue import eog_data as data


@pytest.fixture(scope="module")
def session():
    return drowsy_session(3600, amplifier=Amplifier(rate_hz=100), seed=5)


@pytest.fixture(scope="module")
def found(session):
    return Movements.of(session.eog)


def test_features_are_near_the_truth(session, found):
    table, truth = eog_features(found, windows=Windows(smooth_s=0)), session.truth.closures
    assert table["onset"].to_list() == list(range(0, 3541, 10))
    rate = sum_in(table, truth["shut"])
    assert np.abs(table["blink_rate_per_min"].to_numpy() - rate).mean() < 0.05 * rate.mean()
    shut = time_in(table, truth["shut"], truth["reopening"]) / 60
    assert np.abs(table["closed_share"].to_numpy() - shut).mean() < 0.01
    rolling = time_in(table, *session.truth.rolls["onset", "offset"])
    for method in ("wavelet", "fourier"):
        assert np.corrcoef(table[f"slow_share_{method}"], rolling)[0, 1] > 0.85
    saccades = sum_in(table, session.truth.saccades["onset"])
    assert np.corrcoef(table["rapid_rate_per_min"], saccades)[0, 1] > 0.9


@pytest.mark.slow
def test_the_whole_chain_follows_perclos(session, found):
    means = evaluate(eog_features(found, session.tracker)).means
    assert means["r"] > 0.85
    assert means["mse"] < means["baseline_mse"] / 5


def test_lost_time_lowers_valid_and_not_the_rates(session, found):
    vertical = session.eog.vertical[:30_000].copy()
    vertical[6000:12_000] = np.nan
    table = eog_features(Eog(vertical, None, 100), windows=Windows(60, 20, 0))
    assert table["valid"][:7].to_list() == pytest.approx([1, 2 / 3, 1 / 3, 0, 1 / 3, 2 / 3, 1])
    assert table["blink_share"][:7].is_null().to_list() == [0, 0, 1, 1, 1, 0, 0]
    blinks = found.blinks["peak"].is_between(20, 60).sum()
    assert table["blink_rate_per_min"][1] == pytest.approx(1.5 * blinks, abs=1.6)


def test_a_recording_shorter_than_a_window_is_refused(session):
    with pytest.raises(GazelabError, match="shorter than one window"):
        eog_features(Eog(session.eog.vertical[:5000], None, 100))


@pytest.mark.parametrize("method", ["markers", "blinks"])
def test_clocks_are_aligned_with_their_drift(session, found, method):
    clocks, truth = (
        align(found, session.tracker, method),
        Alignment(session.offset_s, session.drift),
    )
    assert abs(session.drift) * 3600 > 0.1
    assert clocks.tracker_time([0, 3600]) == pytest.approx(truth.tracker_time([0, 3600]), abs=0.02)
    assert clocks.method == method


@settings(max_examples=15)
@given(st.floats(-5000, 5000), st.floats(-1500, 1500), st.integers(0, 2000), st.integers(0, 99))
def test_events_match_through_misses_extras_and_a_late_start(offset, ppm, start, seed):
    rng = np.random.default_rng(seed)
    first = np.cumsum(0.4 + rng.exponential(4, 800))
    seen = first[(first > start) & (rng.random(800) < 0.7)]
    seen = np.r_[seen + rng.normal(0, 0.02, len(seen)), rng.uniform(start, 4000, 100)]
    line = match(first, np.sort(offset + (1 + ppm / 1e6) * seen), 0.15)
    assert line.at(seen) == pytest.approx(offset + (1 + ppm / 1e6) * seen, abs=0.04)


def test_another_sitting_is_not_aligned(found):
    other = drowsy_session(900, amplifier=Amplifier(rate_hz=50), seed=6).tracker
    with pytest.raises(GazelabError, match="do not overlap, or cannot be aligned"):
        align(found, other)
    with pytest.raises(GazelabError, match="clocks do not overlap"):
        eog_features(found, other, alignment=Alignment(5000))


def marked(session, mine, theirs):
    def table(marks):
        return pl.DataFrame(marks, {"time": pl.Float64, "text": pl.String}, orient="row")

    return replace(session.eog, messages=table(mine)), replace(
        session.tracker, messages=table(theirs)
    )


def test_two_named_markers_give_offset_and_drift(session):
    pair = marked(
        session,
        [(10, "Stimulus/S  1"), (3010, "Stimulus/S  2")],
        [(4, "hello"), (15, "TRIGGER 1"), (3015.3, "TRIGGER 2")],
    )
    assert align(*pair).tracker_time([10, 3010]) == pytest.approx([15, 3015.3])


def test_the_same_pulses_under_other_names(session):
    renamed = session.tracker.messages.with_columns(text=pl.lit("TTL"))
    clocks = align(session.eog, replace(session.tracker, messages=renamed), "markers")
    assert clocks.offset_s == pytest.approx(session.offset_s, abs=0.01)


def test_markers_that_settle_nothing_give_way_to_blinks(session):
    ticks = [(second, "tick") for second in range(0, 600, 2)]
    pair = marked(session, [(0, "start"), *ticks], [(0, "start"), *ticks])
    clocks = align(*pair)
    assert (clocks.method, clocks.offset_s) == ("blinks", pytest.approx(session.offset_s, abs=0.02))


def test_real_half_blinks_align_video_with_eog(shared_data):
    lids = gazelab.read(data.DRIVING, columns={"openness": "eye_aspect_ratio"}, rate_hz=100)
    clocks = align(Eog(data.driving()[0][12_345:], None, 100), lids)
    assert clocks.tracker_time([0, 1200]) == pytest.approx([123.45, 1323.45], abs=0.12)
