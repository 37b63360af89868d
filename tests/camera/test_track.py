import time
from dataclasses import replace

import cv2
import numpy as np
import pytest

from gazelab.camera import Tracker, TrackingInterrupted, errors_against, track
from gazelab.camera.face.eyes import blinking
from gazelab.core.errors import GazelabWarning, InputError
from gazelab.media import Frame, LiveCamera, Video
from gazelab.simulate import dots


def test_blinks_and_microsleeps_are_found_where_they_are(record, rough_tracker):
    drowsy = record(dots([(960, 540)], dwell=12), drowsiness=0.8, fps=15)
    samples = track(drowsy, rough_tracker).samples
    closed, openness = samples["state"] == "closed", drowsy.truth["openness"]
    assert (openness == 0).sum() > 10
    assert closed.filter(openness == 0).all()
    assert not closed.filter(openness > 0.7).any()
    assert samples["x"].is_null().equals(closed)


@pytest.mark.parametrize(
    ("dip", "closed"),
    [
        ([0.2, 0.14, 0.13, 0.2], [1, 2]),  # a blink that small eyes blur
        ([0.13] * 12, []),  # a glance down
        ([0.15] + [0.02] * 20 + [0.15], range(22)),  # a long closure, with its half-closed edges
        ([np.nan] * 3, []),
    ],
)
def test_a_blink_is_told_from_a_look_down(dip, closed):
    gaps = np.array([0.3] * 15 + dip + [0.3] * 15)
    found = blinking(np.arange(len(gaps)) / 30, gaps, open_gap=0.3)
    assert (np.flatnonzero(found) - 15).tolist() == list(closed)


def test_blinks_show_what_a_long_closure_looks_like_in_blurred_eyes():
    blink, sleep, look_down = [0.3] * 30 + [0.11] * 3, [0.12] * 60, [0.17] * 60
    gaps = np.array(blink * 3 + [0.3] * 30 + sleep + [0.3] * 30 + look_down)
    found = blinking(np.arange(len(gaps)) / 30, gaps, open_gap=0.3)
    assert np.array_equal(found, gaps < 0.15)


def test_frames_of_another_size_do_not_cost_the_rest(task, film, calibration):
    frames = [*task.frames[:3], replace(task.frames[3], image=task.frames[3].image[:400])]
    with pytest.warns(GazelabWarning, match="frame 3: .*640x400"):
        states = track(film(frames), Tracker(calibration)).samples["state"]
    assert states.to_list() == ["open"] * 3 + ["not_seen"]


@pytest.mark.parametrize(("level", "cause"), [(3, "too dark"), (150, "Both eyes must be in view")])
def test_no_face_is_explained_and_leaves_no_overlay(film, rough_tracker, tmp_path, level, cause):
    frames = film(Frame(i, i / 30, np.full((48, 64, 3), level, np.uint8)) for i in range(3))
    with pytest.raises(InputError, match=cause):
        track(frames, rough_tracker, overlay=tmp_path / "a.mp4")
    assert not list(tmp_path.iterdir())


def test_ctrl_c_keeps_what_was_tracked(task, rough_tracker, tmp_path):
    def interrupt(done, total):
        if done == 5:
            raise KeyboardInterrupt

    with pytest.raises(TrackingInterrupted) as caught:
        track(task, rough_tracker, progress=interrupt, overlay=tmp_path / "a.mp4")
    recording = caught.value.recording
    assert (recording.samples["x"].count(), recording.metadata["complete"]) == (5, False)
    assert [frame.time for frame in Video(tmp_path / "a.mp4")] == [0, 0.1, 0.2, 0.3, 0.4]


def test_a_recording_says_how_it_was_made(task, calibration):
    metadata = track(task, Tracker(calibration, truncate=True)).metadata
    assert metadata["parameters"]["truncate"]
    assert metadata["parameters"]["calibration"]["expected_error"]["px"] > 0
    assert metadata["models"]["face_landmark_with_attention"].startswith("e06a804e")


def test_a_dim_room_is_tracked(task, film, calibration):
    dim = film(replace(frame, image=frame.image // 6) for frame in task)
    errors = errors_against(track(dim, Tracker(calibration)), task.truth)["error_cm"]
    assert errors.count() > 0.8 * len(errors)
    assert errors.mean() < 3


@pytest.fixture
def webcam(task, monkeypatch):
    """A camera that shows the task at 100 frames a second, stamps them, and is then unplugged."""

    class Capture:
        released = False

        def __init__(self, number):
            self.index = -1

        def isOpened(self):
            return True

        def grab(self):
            time.sleep(0.01)
            self.index += 1
            return self.index < len(task.frames)

        def get(self, what):
            return 7000 + 10 * self.index

        def retrieve(self):
            return True, task.frames[self.index].image[..., ::-1].copy()

        def release(self):
            Capture.released = True

    monkeypatch.setattr(cv2, "VideoCapture", Capture)
    return Capture


def test_an_unplugged_camera_keeps_its_frames_on_the_devices_clock(webcam, rough_tracker):
    with pytest.warns(GazelabWarning, match="stopped giving frames"):
        recording = track(LiveCamera(), rough_tracker, progress=lambda *_: time.sleep(0.05))
    frames = recording.samples["frame"]
    assert recording.samples["time"].to_list() == pytest.approx((frames / 100).to_list())
    assert frames.diff().max() > 1  # A slow reader skips frames instead of falling behind.
    assert recording.metadata["source"]["clock_origin_s"] == "7.0"
    assert webcam.released


def test_a_live_camera_stops_after_its_duration(webcam, rough_tracker):
    assert track(LiveCamera(duration=0.3), rough_tracker).samples["time"].max() < 0.3
    assert webcam.released


def test_a_missing_camera_is_explained(webcam, rough_tracker):
    webcam.isOpened = lambda self: False
    with pytest.raises(InputError, match="Camera 3 cannot be opened"):
        track(LiveCamera(3), rough_tracker)
