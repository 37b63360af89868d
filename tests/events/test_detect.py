import json
import tracemalloc
from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from polars.testing import assert_frame_equal

import gazelab
from gazelab import Recording, Screen
from gazelab.core.errors import GazelabWarning, GeometryError, InputError
from gazelab.events import IVT, Learned, describe_detection, detect_events
from gazelab.events.detect import METHODS, SCHEMA

EVERY_METHOD = pytest.mark.parametrize("method", METHODS)
THREE_LOOKS = ["fixation", "saccade", "fixation", "saccade", "fixation"]


def looks(rate=500, noise=0.02):
    """Three seconds in degrees: 8 to the right at 1 s, then 6 down at 2 s, each in 40 ms."""
    time = np.arange(3 * rate) / rate
    phase = np.clip((time - np.array([[1], [2]])) / 0.04, 0, 1)
    x, y = np.array([[8], [6]]) * (1 - np.cos(np.pi * phase)) / 2
    jitter = np.random.default_rng(0).normal(0, noise, (2, len(time)))
    return pl.DataFrame({"time": time, "x": x + jitter[0], "y": y + jitter[1]})


def between(start, stop):
    return pl.col("time").is_between(start - 1e-9, stop - 1e-9, closed="left")


def without_gaze(samples, *spans):
    lost = pl.any_horizontal(between(*span) for span in spans)
    return samples.with_columns(pl.when(~lost).then(pl.col("x", "y")))


def detect(samples, method="learned", **options):
    return detect_events(Recording(samples, "deg"), method, **options)


def spans(events, kind):
    return events.filter(kind=kind).select("onset", "offset").to_numpy()


@EVERY_METHOD
def test_events_have_their_place_size_and_speed(method):
    events = detect(looks(), method)
    assert events.schema == SCHEMA
    assert events["kind"].to_list() == THREE_LOOKS
    fixations, saccades = events.filter(kind="fixation"), events.filter(kind="saccade")
    np.testing.assert_allclose(fixations.select("x", "y"), [[0, 0], [8, 0], [8, 6]], atol=0.03)
    np.testing.assert_allclose(spans(events, "saccade"), [[1, 1.04], [2, 2.04]], atol=0.013)
    lost_to_fixations = 2 if method == "idt" else 0.2
    np.testing.assert_allclose(saccades["amplitude"], [8, 6], atol=lost_to_fixations)
    peaks = np.array([8, 6]) * np.pi / 2 / 0.04
    np.testing.assert_allclose(saccades["peak_velocity"], peaks, rtol=0.05)
    assert events["onset"][0] == 0
    assert events["offset"][-1] == pytest.approx(3)


def test_measures_equal_those_of_the_samples_in_each_fixation():
    samples = without_gaze(looks(), (0.5, 0.51))
    for event in detect(samples).filter(kind="fixation").iter_rows(named=True):
        rows = samples.filter(between(event["onset"], event["offset"]))
        gaze = rows.drop_nulls().select("x", "y").to_numpy()
        assert [event["x"], event["y"]] == pytest.approx(gaze.mean(axis=0))
        assert [event["start_x"], event["end_y"]] == [gaze[0, 0], gaze[-1, 1]]
        assert event["dispersion"] == pytest.approx(np.ptp(gaze, axis=0).sum())
        assert event["valid"] == pytest.approx(len(gaze) / len(rows))
        assert event["peak_velocity"] < 30


def test_a_saccade_between_two_samples_still_parts_the_fixations():
    events = detect(looks(rate=20, noise=0.3))
    assert events["kind"].to_list() == THREE_LOOKS
    np.testing.assert_allclose(events.filter(kind="saccade")["amplitude"], [8, 6], atol=1)


def test_positions_keep_their_unit_and_sizes_are_degrees():
    screen = Screen(1920, 1080, 53, 30, 60)
    x, y = screen.deg_to_px(looks().select("x", "y").to_numpy()).T
    events = gazelab.detect_events(Recording(looks().with_columns(x=x, y=y), screen=screen))
    assert events["unit"].unique().to_list() == ["deg"]
    assert events.row(0, named=True)["x"] == pytest.approx(960, abs=1)
    assert events["amplitude"][1] == pytest.approx(8, abs=0.2)


@pytest.mark.parametrize("method", ["learned", "engbert-kliegl"])
def test_without_geometry_the_scale_changes_nothing_and_the_result_says_so(method):
    small, large = (
        Recording(looks().with_columns(pl.col("x", "y") * scale)) for scale in (1 / 64, 64)
    )
    events = detect_events(large, method)
    assert events["kind"].to_list() == THREE_LOOKS
    assert_frame_equal(events[:, :3], detect_events(small, method)[:, :3])
    assert events["unit"][0] == "px"
    assert events["amplitude"][1] == pytest.approx(8 * 64, rel=0.03)
    assert "unit-free" in describe_detection(large, method)["text"]


@pytest.mark.parametrize("method", ["ivt", "idt"])
def test_thresholds_in_degrees_ask_for_geometry(method):
    with pytest.raises(GeometryError, match="`px_per_degree`"):
        detect_events(Recording(looks(), screen=Screen(1920, 1080)), method)


@EVERY_METHOD
def test_a_short_loss_is_a_blink_and_a_long_one_or_one_at_the_edge_is_lost(method):
    events = detect(without_gaze(looks(), (0, 0.1), (0.5, 0.65), (2.1, 2.85)), method)
    np.testing.assert_allclose(spans(events, "blink"), [[0.5, 0.65]], atol=0.02)
    assert len(spans(events, "lost")) == 2
    assert events.filter(pl.col("kind").is_in(["blink", "lost"]))["x"].null_count() == 3


def test_flickering_tracking_is_not_blinking():
    flicker = [(start, start + 0.06) for start in np.arange(1.15, 1.95, 0.17)]
    events = detect(without_gaze(looks(), *flicker))
    assert len(spans(events, "lost")) == len(flicker)
    assert "blink" not in events["kind"]


def test_a_dropout_ends_a_fixation_only_on_request():
    samples = without_gaze(looks(), (0.5, 0.52))
    assert detect(samples)["kind"].to_list() == THREE_LOOKS
    strict = detect(samples, Learned(max_dropout_ms=0))
    np.testing.assert_allclose(spans(strict, "lost"), [[0.5, 0.52]])


@EVERY_METHOD
def test_a_brief_closure_is_a_blink_and_a_long_one_or_unseen_eyes_are_lost(method):
    state = (
        pl.when(between(0.5, 0.53) | between(1.1, 1.9))
        .then(pl.lit("closed"))
        .when(between(2.4, 2.6))
        .then(pl.lit("not_seen"))
        .otherwise(pl.lit("open"))
    )
    events = detect(looks(rate=30, noise=0.1).with_columns(state=state), method)
    np.testing.assert_allclose(spans(events, "blink"), [[0.5, 0.533]], atol=0.04)
    np.testing.assert_allclose(spans(events, "lost"), [[1.1, 1.9], [2.4, 2.6]], atol=0.04)


def test_one_frame_without_a_face_does_not_split_a_blink():
    state = ["open"] * 15 + ["closed"] * 3 + ["not_seen"] + ["closed"] * 3 + ["open"] * 68
    events = detect(looks(rate=30, noise=0.1).with_columns(state=pl.Series(state)))
    np.testing.assert_allclose(spans(events, "blink"), [[15 / 30, 22 / 30]], atol=0.04)
    assert "lost" not in events["kind"]


def test_lid_opening_tells_a_closure_from_a_dropout():
    samples = without_gaze(looks(), (0.5, 0.53), (1.5, 1.53)).with_columns(
        openness=pl.when(between(0.5, 0.53)).then(0.5).when(~between(1.5, 1.53)).then(10.0)
    )
    events = detect(samples)
    assert "blink" not in events.filter(pl.col("onset") > 1)["kind"]
    assert events.filter(pl.col("onset") <= 0.51, pl.col("offset") > 0.51)["kind"][0] != "fixation"


@EVERY_METHOD
def test_no_event_covers_a_gap_or_a_change_of_block(method):
    samples = looks().filter(~between(0.4, 0.6))
    events = detect(samples.with_columns(block=(pl.col("time") >= 2.5).cast(int)), method)
    edges = events.group_by("stretch").agg(pl.min("onset"), pl.max("offset")).sort("stretch")
    np.testing.assert_allclose(edges[:, 1:], [[0, 0.4], [0.6, 2.5], [2.5, 3]], atol=1e-9)


def test_short_trials_between_long_pauses_do_not_pass_for_a_slow_rate():
    time = (np.arange(50)[:, None] * 3 + np.arange(6) / 30).ravel()
    events = detect(pl.DataFrame({"time": time, "x": 1.0, "y": 1.0}))
    assert events["duration"].to_list() == pytest.approx(50 * [0.2])


def test_a_block_of_two_distant_samples_is_no_fixation():
    strays = pl.DataFrame({"time": [10.0, 1e9], "x": 0.0, "y": 0.0, "block": 1})
    events = detect(pl.concat([looks().with_columns(block=0), strays], how="vertical_relaxed"))
    assert events["kind"].to_list() == THREE_LOOKS


STAMP_FAULTS = {
    "rounded to 4 ms": lambda t: np.floor(t * 250 + 1e-6) / 250,
    "in bursts": lambda t: np.floor(t * 125 + 1e-6) / 125 + np.arange(len(t)) % 8 * 1e-6,
    "swapped in pairs": lambda t: t.reshape(-1, 2)[:, ::-1].ravel(),
    "one at zero": lambda t: np.where(np.arange(len(t)) == 1500, 0, t),
    "last at zero": lambda t: np.append(t[:-1], 0),
    "one far ahead": lambda t: np.where(np.arange(len(t)) == 1500, 1e9, t),
    "some empty": lambda t: np.where(np.arange(len(t)) % 50 == 7, np.nan, t),
    "uneven": lambda t: t + np.random.default_rng(1).uniform(0, 0.002, len(t)),
}


@pytest.mark.parametrize("fault", STAMP_FAULTS)
def test_faulty_stamps_give_the_same_events(fault):
    samples = looks(rate=1000)
    events = detect(samples.with_columns(time=STAMP_FAULTS[fault](samples["time"].to_numpy())))
    events = events.filter(pl.col("kind") != "pso")
    assert events["kind"].to_list() == THREE_LOOKS
    np.testing.assert_allclose(spans(events, "saccade"), [[1, 1.04], [2, 2.04]], atol=0.015)


def test_a_clock_that_restarts_is_not_shuffled_into_one_trace():
    with pytest.warns(GazelabWarning, match="jumps back 1 time"):
        events = detect(pl.concat([looks(), looks().with_columns(-pl.col("x"))]))
    assert events["kind"].to_list() == 2 * THREE_LOOKS
    assert events["stretch"].to_list() == 5 * [0] + 5 * [1]


def test_one_eye_can_be_chosen():
    samples = looks().with_columns(left_x=0.0, left_y=0.0, right_x="x", right_y="y")
    assert detect(samples, eye="left")["kind"].to_list() == ["fixation"]
    assert detect(samples, eye="right")["kind"].to_list() == THREE_LOOKS


@pytest.mark.parametrize(
    ("samples", "options", "message"),
    [
        (looks().clear(), {}, "no gaze samples"),
        (looks().with_columns(time=None), {}, "frame rate"),
        (looks().with_columns(time=1.0), {}, "never advances"),
        (looks().with_columns(pl.col("time") * 1000), {}, "`time_unit`"),
        (looks().with_columns(pl.col("time") / 1000), {}, "`time_unit`"),
        (looks().with_columns(state=pl.lit("Ohio")), {}, "'Ohio' in column 'state'"),
        (looks(), {"eye": "left"}, "no gaze of the left eye"),
        (looks(), {"eye": "both"}, "left or right"),
        (looks(), {"method": "best"}, "learned, ivt"),
    ],
)
def test_bad_input_is_named(samples, options, message):
    with pytest.raises(InputError, match=message):
        detect(samples, **options)


def test_a_result_says_how_it_was_made():
    recording = Recording(looks(rate=30), "deg")
    record = json.loads(json.dumps(describe_detection(recording)))
    assert record["kinds"] == ["fixation", "saccade", "blink", "lost"]
    assert record["models"]["events"][:12] in detect_events(recording)["detector"][0]
    assert "threshold_deg_s=45" in detect_events(recording, IVT(threshold_deg_s=45))["detector"][0]
    worn = replace(recording, samples=looks(), metadata={"head_mounted": True})
    assert "No search was made for smooth pursuit" in describe_detection(worn)["text"]


@st.composite
def unruly_samples(draw):
    rng = np.random.default_rng(draw(st.integers(0, 2**32)))
    count, rate = draw(st.integers(2, 400)), draw(st.sampled_from([8, 30, 120, 500, 2000]))
    steps = rng.choice([1, 1.3, 0, -1, 200], count, p=[0.72, 0.2, 0.05, 0.02, 0.01])
    steps = np.maximum(steps / rate, -0.01) if count > 50 else np.ones(count) / rate
    gaze = rng.normal(0, draw(st.sampled_from([0, 0.01, 5, 1e7])), (2, count)).cumsum(axis=1)
    gaze[0, rng.random(count) < draw(st.sampled_from([0, 0.1, 0.9, 1]))] = np.nan
    gaze[1, rng.random(count) < 0.01] = np.inf
    return pl.DataFrame({"time": steps.cumsum(), "x": gaze[0], "y": gaze[1]})


@pytest.mark.filterwarnings("error")
@EVERY_METHOD
@given(samples=unruly_samples(), in_degrees=st.booleans())
def test_any_signal_gives_ordered_finite_events(method, samples, in_degrees):
    unit = "deg" if in_degrees or METHODS[method].needs_degrees else "px"
    try:
        events = detect_events(Recording(samples, unit), method)
    except InputError as error:
        assume("is noise" not in str(error))
        raise
    onset, offset = events["onset"].to_numpy(), events["offset"].to_numpy()
    assert (offset > onset).all()
    assert (onset[1:] >= offset[:-1]).all()
    assert np.isfinite(events.select(pl.col(pl.Float64)).fill_null(0).to_numpy()).all()
    assert not (events["valid"] > 1).any()


def test_a_long_recording_is_worked_in_pieces_that_leave_no_seam():
    gaze = looks(rate=2000).select("x", "y")
    x, y = np.tile(pl.concat([gaze, gaze.reverse()]).to_numpy().T, 60)
    recording = Recording(pl.DataFrame({"time": np.arange(len(x)) / 2000, "x": x, "y": y}), "deg")
    tracemalloc.start()
    events = detect_events(recording)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert events["kind"].to_list() == 240 * ["fixation", "saccade"] + ["fixation"]
    amplitudes = events.filter(kind="saccade")["amplitude"]
    np.testing.assert_allclose(amplitudes, 60 * [8, 6, 6, 8], atol=0.2)
    assert peak < 5 * recording.samples.estimated_size()
