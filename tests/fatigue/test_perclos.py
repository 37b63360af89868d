import json
from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import gazelab
from gazelab.camera.face.eyes import blinking
from gazelab.core.errors import InputError
from gazelab.core.units import Unit
from gazelab.fatigue.closure import eye_closure
from gazelab.fatigue.perclos import closures, eye_measures, overall_perclos, perclos
from gazelab.fatigue.windows import Windows
from tests.fatigue.eye_signals import blinks, clock, during, recording, states

TIME = clock()
SHUT = during(TIME, (10, 13), (65, 71))


def whole(source, definition=None):
    return overall_perclos(source, definition)["perclos"]


@pytest.mark.parametrize(
    ("source", "definition"),
    [
        (recording(TIME, SHUT), "tracker"),
        (recording(TIME, state=states(SHUT)), "tracker"),
        (recording(TIME, openness=np.where(SHUT, 0.3, 9)), "p80"),
        (recording(TIME, visible=~SHUT, major=20), "pupil"),
    ],
)
def test_every_source_gives_the_same_curve(source, definition):
    table = perclos(source)
    assert table.columns[:4] == ["onset", "offset", "perclos", "valid"]
    assert table["onset"].to_list() == [0, 10, 20, 30, 40, 50, 60]
    assert table["perclos"].to_list() == pytest.approx(np.array([3, 8, 6, 6, 6, 6, 6]) / 60)
    assert table["smoothed"][1] == pytest.approx(17 / 180)
    assert table["valid"].to_list() == pytest.approx([1] * 7)
    assert set(table["definition"]) == {definition}
    json.dumps(overall_perclos(source), allow_nan=False)


def test_p80_p70_and_mean_square_differ_as_defined():
    opening = np.select([TIME < 12, TIME < 36, TIME < 48], [1.0, 2.5, 5.0], 10.0)
    source = recording(TIME, openness=opening)
    assert whole(source, "P80") == pytest.approx(0.1)
    assert whole(source, "p70") == pytest.approx(0.3)
    assert whole(source, "mean_square") == pytest.approx(0.081 + 0.2 * 0.75**2 + 0.025)


def test_a_person_who_is_mostly_asleep_keeps_their_open_level():
    asleep = TIME > 6
    source = recording(TIME, asleep, openness=np.where(asleep, 1.0, 9.0))
    assert whole(source) == pytest.approx(0.95, abs=0.001)


def test_lids_alone_show_a_person_who_is_asleep_nearly_throughout():
    opening = np.where(TIME > 6, 0.05, 1) + np.random.default_rng(0).normal(0, 0.01, len(TIME))
    assert whole(recording(TIME, True, openness=opening)) == pytest.approx(0.95, abs=0.001)


@pytest.mark.parametrize("mark", [-1, 999, 9999])
def test_a_mark_of_loss_is_no_lid_opening(mark):
    opening = np.where(TIME >= 90, mark, np.where(SHUT, 0.3, 9))
    assert whole(recording(TIME, True, openness=opening)) == pytest.approx(0.1)


def test_lids_lost_within_a_closure_are_shut_and_other_losses_are_not():
    low = during(TIME, (10, 16), (30, 31), (60, 82))
    lost = during(TIME, (11, 15), (31, 41), (61, 81))
    opening = np.where(lost, np.nan, np.where(low, 1, 9))
    assert whole(recording(TIME, openness=opening)) == pytest.approx((6 + 1 + 2) / 90)


def test_shut_lids_that_do_not_measure_zero():
    shut = SHUT | during(TIME, *blinks(120)[-5:])
    aspect_ratio = recording(TIME, True, openness=np.where(shut, 0.11, 0.3))
    assert whole(aspect_ratio) == pytest.approx(10 / 120)
    pixels = recording(TIME, True, openness=np.where(shut, 11, 30))
    assert "No closure shows" in overall_perclos(pixels)["text"]
    assert whole(eye_closure(pixels, shut_level=11)) == pytest.approx(10 / 120)
    with pytest.raises(InputError, match="less than the open level, 30"):
        eye_closure(pixels, shut_level=40)


@pytest.mark.parametrize("flags", [SHUT, SHUT * 1, SHUT * 1.0, np.where(SHUT, "Yes", "No")])
def test_a_column_of_blinks_counts_though_gaze_was_filled_in(flags):
    assert whole(recording(TIME, Blink=flags)) == pytest.approx(9 / 120)


@given(st.floats(1e-3, 1e3), st.floats(7, 300))
def test_neither_the_unit_nor_the_rate_matters(unit, rate):
    time = clock(60, rate)
    source = recording(time, openness=unit * np.where(during(time, (5, 17)), 0.1, 1))
    assert whole(source) == pytest.approx(0.2, abs=0.005)


@pytest.mark.parametrize("definition", ["p80", "tracker"])
def test_a_face_out_of_view_is_not_sleep(definition):
    away = during(TIME, (20, 50), (72, 120))
    opening = np.where(away, np.nan, 1.0 - SHUT)
    table = perclos(recording(TIME, away, openness=opening, state=states(SHUT, away)), definition)
    assert table.row(0)[2:4] == pytest.approx((0.1, 0.5))
    assert table.row(6)[2:5] == (None, pytest.approx(0.2), None)


def test_a_pause_between_blocks_is_not_sleep():
    time = TIME[~during(TIME, (20, 50))]
    table = perclos(recording(time, during(time, (10, 13)), block=(time > 30).astype(int)))
    assert table.row(0)[2:4] == pytest.approx((0.1, 0.5))


def test_a_long_loss_is_absence_from_a_remote_tracker_and_closure_under_glasses():
    lost = during(TIME, (10, 40))
    remote = overall_perclos(recording(TIME, lost))
    assert (remote["perclos"], remote["valid"]) == pytest.approx((0, 0.75))
    assert "over 15 s (1 here)" in remote["text"]
    assert whole(recording(TIME, lost, {"head_mounted": True})) == pytest.approx(0.25)
    assert whole(eye_closure(recording(TIME, lost), longest_loss_s=np.inf)) == pytest.approx(0.25)


def test_glasses_that_are_taken_off_are_not_sleep():
    off = during(TIME, (90, 120))
    source = recording(TIME, off, {"format": "pupil_cloud"}, state=states(SHUT, off))
    blink = pl.DataFrame({"kind": ["blink"], "onset": [10.0], "offset": [13.0]})
    assert whole(replace(source, vendor_events=blink)) == pytest.approx(0.1)


def test_a_blink_counts_though_the_tracker_kept_writing_gaze():
    rows = [("blink", "left", 10, 13), ("blink", "right", 10, 13), ("blink", "left", 20, 26)]
    events = pl.DataFrame(rows, ["kind", "eye", "onset", "offset"], orient="row")
    assert whole(replace(recording(TIME), vendor_events=events)) == pytest.approx(3 / 120)


def test_events_alone_give_blinks_plus_clos():
    rows = [
        ("fixation", 0, 30),
        ("saccade", 30, 40),
        ("blink", 32, 38),
        ("fixation", 44, 50),
        ("fixation", 60, 110),
    ]
    events = pl.DataFrame(rows, ["kind", "onset", "offset"], orient="row")
    trials = pl.DataFrame({"trial": ["1", "2"], "onset": [0, 60], "offset": [50, 110]})
    source = replace(recording(clock(0)), vendor_events=events, trials=trials)
    assert whole(source) == pytest.approx((6 + 4) / 100)
    with pytest.raises(InputError, match="without both fixations and saccades"):
        perclos(replace(source, vendor_events=events.filter(kind="fixation")))


def webcam(gaps):
    return recording(
        TIME,
        openness=np.minimum(gaps / 0.28, 1),
        lid_gap=gaps,
        state=states(blinking(TIME, gaps, 0.28)),
    )


def test_dim_eyes_that_measure_half_open_when_shut_are_counted():
    gaps = np.select([during(TIME, *blinks(60)), during(TIME, (70, 79))], [0.125, 0.16], 0.33)
    assert whole(webcam(gaps)) == pytest.approx((15 * 0.2 + 9) / 120)
    assert webcam(gaps).samples.filter(state="closed").height == 12 * 50


def test_looking_down_is_not_counted():
    gaps = np.select([during(TIME, *blinks(60)), during(TIME, (70, 79))], [0.03, 0.13], 0.33)
    assert whole(webcam(gaps)) == pytest.approx(15 * 0.2 / 120)


NOISE = np.random.default_rng(0).random(len(TIME))


@pytest.mark.parametrize(
    ("source", "definition", "message"),
    [
        (recording(clock(30)), None, "p01.csv lasts 30 s"),
        (recording(TIME), "p90", "no definition"),
        (recording(TIME), "p80", "no lid opening"),
        (recording(TIME), "pupil", "when the pupil was visible"),
        (recording(TIME, True), None, "never found an open eye"),
        (recording(TIME, openness=0.0), None, "0 throughout"),
        (recording(TIME, state=states(SHUT, True)), None, "never seen"),
        (recording(TIME, state=["x"] * len(TIME)), None, "'x' in column 'state'"),
        (recording(TIME, visible=False, major=0), None, "no pupil is visible"),
        (recording(TIME, metadata={"openness_unit": "mm"}, openness=NOISE), None, "hardly ever"),
        (recording(TIME, metadata={"format": "pupil_native"}), None, "neither blinks nor"),
        (recording(TIME, metadata={"format": "jspsych"}), None, "while the eyes are shut"),
        (recording(TIME * np.nan), None, "p01.csv: This needs samples with time stamps"),
    ],
)
def test_bad_input_gets_a_message_and_no_number(source, definition, message):
    with pytest.raises(InputError, match=message):
        perclos(source, definition)


def test_the_papers_formula_equals_a_count_of_smi_rows(shared_data):
    path = shared_data / "formats" / "smi" / "etg_begaze_raw_trial1.csv"
    rows = pl.read_csv(path, infer_schema=False)["Category Binocular"]
    closed = rows.is_in(["Blink", "-"])
    assert closed.mean() == pytest.approx(0.166, abs=0.0005)
    source = gazelab.read(path)
    assert whole(source) == pytest.approx(closed.mean(), abs=0.0005)
    assert perclos(source)["perclos"][0] == pytest.approx(closed[:3615].mean(), abs=0.002)


def test_acted_closures_rank_as_they_should(shared_data):
    def p80(act):
        source = gazelab.read(shared_data / "eyes" / "openness" / f"P1_{act}.tsv.gz")
        return perclos(source, windows=Windows())["perclos"].item()

    assert p80("partial_blinks") < 0.02 < p80("squints") < 0.1 < 0.5 < p80("very_long_blinks")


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
