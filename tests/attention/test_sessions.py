import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from gazelab.attention.session_evaluation import (
    eye_tracking_sessions,
    saliency_at_gaze,
    saliency_sessions,
)
from gazelab.attention.sessions import SCHEMA, find_sessions, gaze_events, join_stretches
from gazelab.core.errors import GazelabWarning
from gazelab.core.recording import Recording
from gazelab.core.screen import Screen
from gazelab.wearable import Footage, profile_named
from gazelab.wearable.head_motion import TERMS


def events(*rows):
    table = pl.DataFrame(rows, ["kind", "onset", "offset", "shift_deg"], orient="row")
    return table.with_columns(duration=pl.col("offset") - pl.col("onset")).cast(
        {"shift_deg": float}
    )


def scores(near=lambda time: 1.0, score=0.9):
    times = np.arange(0.05, 10, 0.1)
    weights = pl.Series([near(time) for time in times], dtype=pl.Float64)
    return pl.DataFrame({"time": times, "score": score, "gaze_weight": weights})


def spans(sessions):
    return sessions.select("onset", "offset").to_numpy().round(3).tolist()


def test_each_of_the_three_conditions_is_needed():
    looks = events(
        ("fixation", 0.0, 1.0, None),
        ("lost", 1.0, 2.0, None),
        ("fixation", 2.0, 2.2, 20.0),  # too short
        ("fixation", 3.0, 4.0, 20.0),  # on nothing
        ("pursuit", 5.0, 8.0, 20.0),  # on something from 6 s on
    )
    found = find_sessions(looks, scores(lambda time: 0.1 if 3 <= time < 6 else 1.0))
    assert spans(found) == [[0, 1], [6, 8]]
    assert found["session"].to_list() == [1, 2]


def test_a_look_goes_on_through_a_blink_and_a_small_saccade():
    looks = events(
        ("fixation", 0.0, 0.2, None), ("fixation", 0.4, 0.6, 1.0), ("fixation", 0.65, 0.8, 9.0)
    )
    blind = scores(lambda time: None if 0.2 < time < 0.4 else 1.0)
    assert spans(find_sessions(looks, blind)) == [[0, 0.6]]


def test_a_dog_must_look_for_longer():
    looks = events(("fixation", 0.0, 0.35, None))
    assert len(find_sessions(looks, scores(), "human")) == 1
    with pytest.warns(GazelabWarning, match="longest look lasts 350 ms, and a dog's must last 400"):
        assert find_sessions(looks, scores(), " Dog").is_empty()


@pytest.mark.parametrize(
    ("kind", "score", "cause"), [("lost", 0.9, "lost 100%"), ("fixation", 0.2, "none stays on")]
)
def test_no_attention_at_all_names_its_cause(kind, score, cause):
    with pytest.warns(GazelabWarning, match=cause):
        found = find_sessions(events((kind, 0.0, 5.0, None)), scores(score=score))
    assert found.is_empty()
    assert found.schema == SCHEMA


@given(st.lists(st.tuples(st.floats(0, 1.5), st.floats(0.01, 1.5)), max_size=20))
def test_sessions_are_apart_long_enough_and_mostly_attentive(steps):
    edges = np.cumsum(steps, dtype=float).reshape(-1, 2)
    stretches = pl.DataFrame({"onset": edges[:, 0], "offset": edges[:, 1]})
    found = join_stretches(stretches, profile_named("human"))
    assert (np.diff(found.select("onset", "offset").to_numpy().ravel()) >= 0).all()
    assert (found["duration"] > 0.299).all()
    assert (found["attentive"] > 0.5).all()
    for onset, offset in edges[edges[:, 1] - edges[:, 0] > 0.3]:
        assert ((found["onset"] <= onset) & (found["offset"] >= offset)).any()


def test_an_eye_that_holds_a_thing_through_a_head_shake_fixates():
    time = np.arange(400) / 100
    sway = 200 * np.sin(2 * np.pi * 2 * time)
    noise = np.random.default_rng(0).normal(0, 0.5, (2, 400))
    samples = pl.DataFrame({"time": time, "x": 500 + sway + noise[0], "y": 300 + noise[1]})
    recording = Recording(samples, screen=Screen(1000, 600), px_per_degree=(10, 10))
    still = pl.DataFrame({"time": time, **dict.fromkeys(TERMS, 0.0)})
    footage = Footage(recording, None, (1000, 600))
    found = gaze_events(footage, still.with_columns(dx=np.diff(sway, prepend=0)))
    assert found["kind"].to_list() == ["fixation"]
    assert (found["x"][0], found["end_x"][0]) == pytest.approx((500, 500 + sway[-1]), abs=2)
    assert gaze_events(footage, still).filter(kind="fixation")["duration"].sum() < 2


def test_the_baselines_follow_their_one_cue():
    time = np.arange(120) / 30
    world = np.where((time >= 1) & (time < 3), 0.0, np.arange(120) * 10.0 + 50)
    x = np.where(time < 2, 10.0, 90.0)
    frames = pl.DataFrame({"time": time, "x": x, "y": 50.0, "world_x": world, "world_y": 0.0})
    (found,) = spans(eye_tracking_sessions(frames))
    assert found == pytest.approx([1, 3], abs=0.04)
    rising = np.tile(np.arange(10.0), (4, 1))
    ranks = saliency_at_gaze(frames, [(0.0, rising), (3.0, rising[:, ::-1])], (100, 100))
    assert ranks[[0, 60, 90]].tolist() == [0.1, 0.9, 0.0]
    assert spans(saliency_sessions(frames, ranks)) == [[2, 3]]
