import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from gazelab.attention import Detection
from gazelab.attention.scene.dwell import looked_at
from gazelab.attention.scene.observations import Schedule
from gazelab.attention.scene.tracks import (
    CameraPath,
    Track,
    TrackedStep,
    carry_points,
    follow,
    place,
)
from gazelab.wearable.head_motion import SCHEMA

SIZE = (1600, 900)
TIMES = np.arange(40) / 10


def path_of(**terms):
    columns = {**dict.fromkeys(SCHEMA, 0.0), **terms, "time": TIMES}
    return CameraPath(pl.DataFrame(columns), SIZE)


def bowl(x, label="bowl", score=0.9):
    return Detection(label, score, np.array([x, 400, x + 60, 440.0]))


def test_the_path_agrees_with_the_flow_that_head_motion_states():
    path = path_of(dx=3, dy=-2, dx_u=1, dy_u=2, dx_v=-2, dy_v=1, bend_u=4, bend_v=1)
    u, v = 0.5, -0.25
    bend = 4 * u + v
    flow = (3 + u - 2 * v + bend * u, -2 + 2 * u + v + bend * v)
    point = np.array([1200.0, 250.0])
    assert carry_points(point, path.between(0, 0.1)) - point == pytest.approx(flow, abs=0.03)
    assert path.between(1, 0) @ path.between(0, 1) == pytest.approx(np.eye(3), abs=1e-9)


def test_two_bowls_keep_their_tracks_when_the_head_turns_one_onto_the_other():
    steps = [[bowl(100 + 200 * n), bowl(300 + 200 * n)] for n in range(4)]
    tracks = follow(steps, TIMES[:20:5], path_of(dx=40))
    assert [track.places for track in tracks] == [[0] * 4, [1] * 4]


def test_a_miss_and_a_wrong_name_are_bridged_and_a_flash_is_dropped():
    steps = [
        [bowl(100)],
        [bowl(900, "cat", 0.6)],
        [bowl(100, "frisbee", 0.6)],
        [bowl(100, score=0.3)],
    ]
    (track,) = follow(steps, TIMES[:20:5], path_of())
    assert (track.label, track.steps) == ("bowl", [0, 2, 3])
    assert len(follow([[bowl(100)], [], [], [], [bowl(100)]], TIMES[:25:5], path_of())) == 2


def test_a_box_follows_a_shake_of_the_head_between_detections():
    shake = np.zeros(40)
    shake[1:5] = 50, 50, -50, -50
    path = path_of(dx=shake)
    tracks = follow([[bowl(100)], [bowl(110)]], TIMES[[0, 5]], path)
    first, _ = place(tracks, [0, 5], TIMES[:10], path)
    assert first.boxes[:, 0, 0] == pytest.approx([100, 152, 204, 156, 108])


def test_gaze_goes_to_the_likeliest_thing():
    boxes = {
        "table": (0, 500, 800, 900),
        "bottle": (300, 550, 340, 690),
        "person": (1000, 100, 1300, 800),
        "chair": (1250, 300, 1350, 400),
    }
    tracks = [Track(found=[bowl(0, label)], number=n) for n, label in enumerate(boxes, 1)]
    gaze = np.array([(355, 600), (600, 700), (1240, 350), (1320, 350), (500, 100), (np.nan,) * 2])
    placed = TrackedStep(range(6), tracks, np.tile(np.array([*boxes.values()], float), (6, 1, 1)))
    assert looked_at([placed], gaze, 30).to_list() == [2, 1, 3, 4, None, None]


def test_the_corner_of_a_box_is_what_lies_behind_it():
    tracks = [Track(found=[bowl(0, label)], number=n) for n, label in enumerate(("rug", "dog"), 1)]
    boxes = np.tile([(0.0, 0, 1200, 900), (600, 450, 1000, 750)], (2, 1, 1))
    gaze = np.array([(610.0, 460), (680, 560)])
    assert looked_at([TrackedStep(range(2), tracks, boxes)], gaze, 30).to_list() == [1, 2]


@given(st.floats(0.2, 20), st.sampled_from([24, 25, 30000 / 1001, 60]))
def test_the_schedule_keeps_its_rate_at_any_frame_rate(rate, fps):
    times = np.arange(round(10 * fps)) / fps
    steps, moments = np.transpose([*map(Schedule(rate), times)])
    assert steps[0]
    assert moments[steps].all()
    assert abs(steps.sum() - 10 * rate) <= 1.01
    assert moments.sum() >= 80
