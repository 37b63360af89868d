from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from gazelab import Screen
from gazelab.camera import Camera, Sample, Tracker
from gazelab.camera.sightline import Sightlines
from gazelab.core.errors import CalibrationError, GeometryError, InputError
from gazelab.simulate import Moment, Participant, draw

PERSON = Participant()


def looking(x=0, y=-5, eyes=(0, -2, 50), **moment):
    return draw(PERSON, Moment((x, y), eyes, **moment))


@pytest.mark.parametrize("seed", range(6))
def test_uncalibrated_gaze_follows_varied_people(rough_tracker, seed):
    person = Participant.random(seed)
    truth = np.array([(x, y) for x in (-15, 0, 15) for y in (0, -20)])
    frames = (draw(person, Moment(tuple(gaze), (0, -2, person.distance))) for gaze in truth)
    found = np.array([(s.camera_x_cm, s.camera_y_cm) for s in map(rough_tracker.process, frames)])
    assert np.abs(found - truth)[:, 0].mean() < 5
    assert np.corrcoef(found[:, 1], truth[:, 1])[0, 1] > 0.8


def test_head_pose_and_distance_follow_the_truth(rough_tracker):
    level = rough_tracker.process(looking())
    moved = rough_tracker.process(looking(eyes=(8, 3, 70), head_deg=(15, 12, -10)))
    assert (level.distance_cm, moved.distance_cm) == pytest.approx((50, 70.5), rel=0.08)
    assert (moved.head_yaw, moved.head_roll) == pytest.approx((15, -10), abs=4)
    assert moved.head_pitch - level.head_pitch == pytest.approx(12, abs=5)


@pytest.mark.parametrize("turns", range(4))
def test_the_same_gaze_lands_where_the_turned_device_is(turns):
    tablet = Screen(1500, 2000, 30, 40).with_camera_at("top").turned(turns)
    x_cm, y_cm = tablet.px_to_camera_cm(tablet.centre_px)
    # People turn their head towards the screen.
    head = (np.degrees(x_cm / 50), np.degrees(y_cm / 50), 0)
    sample = Tracker(screen=tablet).process(looking(x_cm, y_cm, (0, 0, 50), head_deg=head))
    assert not sample.off_screen
    others = (tablet.turned(more) for more in (1, 2, 3))
    point = np.array([sample.camera_x_cm, sample.camera_y_cm])
    own, *rest = (np.hypot(*(s.px_to_camera_cm(s.centre_px) - point)) for s in (tablet, *others))
    assert own < min(rest)


def test_sideways_and_mirrored_frames_are_stood_up(rough_tracker, screen):
    image = looking(10)
    tracker = Tracker(screen=screen, camera=Camera(rotate=90, mirrored=True))
    assert tracker.process(np.rot90(image[:, ::-1])) == rough_tracker.process(image)


def test_closed_eyes_and_no_face_differ_and_have_no_gaze(rough_tracker):
    closed = rough_tracker.process(looking(openness=0))
    assert (closed.state, closed.x, closed.y, closed.confidence) == ("closed", None, None, 0)
    assert closed.openness < 0.25
    assert rough_tracker.process(np.full((480, 640, 3), 128, np.uint8)) == Sample()


def test_an_eye_outside_the_frame_is_not_seen(rough_tracker):
    assert rough_tracker.process(looking()[:, 290:]).state == "not_seen"


def test_looking_far_down_is_open_and_off_the_screen(calibration):
    sample = Tracker(calibration).process(looking(0, -35))
    assert (sample.state, sample.off_screen) == ("open", True)
    assert sample.y > 1080


def test_truncation_is_an_option_that_keeps_the_flag(calibration):
    free, held = (Tracker(calibration, truncate=t).process(looking(30)) for t in (False, True))
    assert free.x > 1920
    assert (held.x, held.y, held.off_screen) == (1920, free.y, True)


def test_an_unfamiliar_view_lowers_the_confidence(calibration):
    tracker = Tracker(calibration)
    usual, turned = (tracker.process(looking(head_deg=(yaw, 0, 0))).confidence for yaw in (0, 25))
    assert 0 < turned < 0.9 * usual <= 0.9


def test_a_calibration_for_another_screen_or_camera_is_refused(calibration, screen):
    with pytest.raises(CalibrationError, match=r"another screen.*1920, not 1280"):
        Tracker(calibration, screen=Screen(1280, 720))
    with pytest.raises(CalibrationError, match="another screen"):
        Tracker(calibration, screen=replace(screen, width_cm=53))
    with pytest.raises(CalibrationError, match="another camera"):
        Tracker(calibration, camera=Camera(rotate=90))
    with pytest.raises(CalibrationError, match=r"another camera.*640x480 and these are 320x240"):
        Tracker(calibration, screen=Screen(1920, 1080)).process(looking()[::2, ::2])


def test_without_a_calibration_the_screens_size_is_asked_for():
    with pytest.raises(GeometryError, match="width_cm"):
        Tracker(screen=Screen(1920, 1080))


def test_a_frame_must_be_rgb_bytes(rough_tracker):
    with pytest.raises(InputError, match="RGB uint8"):
        rough_tracker.process(looking() / 255)


@given(
    st.tuples(st.floats(0, 640), st.floats(0, 480), st.floats(40, 120), st.floats(-3, 3)),
    st.tuples(st.floats(-30, 30), st.floats(-30, 30)),
)
def test_angles_and_points_are_inverse_and_zero_is_the_camera(head, point):
    lines = Sightlines(head, Camera(), (640, 480))
    assert lines.points(lines.angles(np.array([point])))[0] == pytest.approx(point, abs=1e-6)
    assert lines.points(np.zeros(2))[0] == pytest.approx((0, 0), abs=1e-9)
