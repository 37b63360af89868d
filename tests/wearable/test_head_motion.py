import cv2
import numpy as np
import polars as pl
import pytest

from gazelab.core.errors import GazelabWarning
from gazelab.core.recording import Recording
from gazelab.core.screen import Screen
from gazelab.media import Frame
from gazelab.wearable import HeadMotion, without_head_motion
from gazelab.wearable.head_motion import TERMS
from tests.wearable.headset import table, texture

LENS = np.array([[400.0, 0, 320], [0, 400, 180], [0, 0, 1]])


def measured(pictures):
    motion = HeadMotion()
    for index, picture in enumerate(pictures):
        motion.add(Frame(index, index / 30, picture))
    return motion.table()


def seen(times, points):
    return Recording(table(times, points), screen=Screen(640, 360), metadata={"head_mounted": True})


def test_an_eye_on_a_still_thing_stands_still_though_the_head_turns_and_someone_passes():
    room, passer, pictures, points = texture(1200, 800), texture(160, 360, seed=1), [], []
    for index in range(20):
        turn = cv2.Rodrigues(np.array([0.3, -1, 0.5]) * 0.012 * index)[0]
        view = LENS @ turn @ np.linalg.inv(LENS) @ [[1, 0, -280], [0, 1, -220], [0, 0, 1]]
        pictures.append(cv2.warpPerspective(room, view, (640, 360)))
        pictures[-1][:, 10 + 6 * index : 170 + 6 * index] = passer
        points.append(cv2.perspectiveTransform(np.array([[[850.0, 330.0]]]), view)[0, 0])
    steady = without_head_motion(seen(np.arange(20) / 30, np.array(points)), measured(pictures))
    assert np.ptp(steady.samples["scene_x"].to_numpy()) > 100
    assert np.ptp(steady.samples.select("x", "y").to_numpy(), axis=0).max() < 3


def test_a_blank_scene_leaves_the_gaze_alone_and_says_so():
    motion = measured([np.full((360, 640, 3), 90, np.uint8)] * 5)
    gaze = seen(np.arange(5) / 30, np.arange(10.0).reshape(5, 2))
    with pytest.warns(GazelabWarning, match="in 100% of its frames"):
        assert without_head_motion(gaze, motion).samples["x"].equals(gaze.samples["x"])


@pytest.mark.parametrize("lag", [-0.08, 0.0, 0.13])
def test_gaze_that_trails_the_video_is_still_steadied(lag):
    frames, times = np.arange(240) / 30, np.arange(30, 370) / 50
    dx = np.diff(60 * np.sin(4 * frames), prepend=0)
    motion = pl.DataFrame({"time": frames, **dict.fromkeys(TERMS, 0.0), "dx": dx})
    points = np.column_stack([300 + 60 * np.sin(4 * (times - lag)), np.full(len(times), 100.0)])
    points[100:110] = np.nan
    steady = without_head_motion(seen(times, points), motion)
    assert steady.metadata["gaze_lag_s"] == pytest.approx(lag)
    assert steady.samples["x"].null_count() == 10
    assert steady.samples["x"].std() < 0.5
