import numpy as np
import polars as pl
import pytest

import gazelab
from gazelab.core.units import Unit
from gazelab.fatigue.perclos import closures, eye_measures
from tests.fatigue.eye_signals import blinks, clock, during, recording, states

TIME = clock()


def test_blinks_and_microsleeps_are_counted_per_observed_minute():
    shut, away = during(TIME, *blinks(30), (2, 3.5), (22, 22.5)), during(TIME, (30, 60))
    source = recording(TIME, True, state=states(shut, away))
    first = eye_measures(source).row(0, named=True)
    assert (first["blink_rate"], first["blink_duration"]) == pytest.approx((16, 0.2))
    assert (first["microsleeps"], first["microsleep_duration"]) == pytest.approx((2, 1))
    assert first["fixation_duration"] is first["saccade_speed"] is None


def test_a_dropout_splits_no_closure_and_a_pause_joins_none():
    time = TIME[~during(TIME, (50.2, 70))]
    shut, away = during(time, (10, 11), (50, 70.2)), during(time, (10.4, 10.6))
    found = closures(recording(time, state=states(shut, away)))
    assert found["kind"].to_list() == ["microsleep", "blink", "blink"]
    assert found["duration"].to_list() == pytest.approx([1, 0.2, 0.2])


def test_eyes_that_never_close_have_a_rate_of_zero():
    source = recording(TIME, True, state=states(TIME < 0))
    assert closures(source).is_empty()
    assert eye_measures(source).select("blink_rate", "blink_duration").row(0) == (0, None)


def test_longer_fixations_and_slower_saccades_show():
    time = clock(120, 250)
    onsets = np.concatenate([np.arange(0.2, 60, 0.3), np.arange(60.2, 120, 0.8)])
    lengths = np.where(onsets < 60, 0.04, 0.06)
    at = np.maximum(np.searchsorted(onsets, time) - 1, 0)
    done = ((time - onsets[at]) / lengths[at]).clip(0, 1)
    x = 4 * np.cos(np.pi * (at + done))
    noise = np.random.default_rng(0).normal(0, 0.01, (2, len(time)))
    samples = pl.DataFrame({"time": time, "x": x + noise[0], "y": noise[1]})
    table = eye_measures(gazelab.Recording(samples, Unit.DEG))[[0, -1]]
    assert table["fixation_duration"].to_list() == pytest.approx([0.26, 0.74], abs=0.03)
    assert table["saccade_speed"].to_list() == pytest.approx(4 * np.pi / lengths[[0, -1]], rel=0.1)
    assert table["speed_unit"][0] == "deg/s"


def test_smi_lapses_of_tracking_are_no_blinks(shared_data):
    source = gazelab.read(shared_data / "formats" / "smi" / "etg_begaze_raw_trial1.csv")
    labelled = source.vendor_events.filter(kind="blink")
    found = closures(source).filter(kind="blink")
    assert 3 <= len(found) <= (labelled["offset"] - labelled["onset"] < 0.5).sum()


def test_an_impossible_peak_does_not_decide_the_saccade_speed(shared_data):
    source = gazelab.read(shared_data / "formats" / "smi" / "etg_begaze36_events.txt")
    assert source.vendor_events["peak_velocity"].max() > 90_000
    assert eye_measures(source)["saccade_speed"].is_between(80, 250).all()
