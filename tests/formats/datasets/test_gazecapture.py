"""The public set may not be redistributed, so these folders are made up after its description."""

import json
import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from gazelab import Screen
from gazelab.core.errors import GeometryError
from gazelab.formats.device_motion import motion_at
from gazelab.formats.gazecapture import apple_screen, orientation_of, read_subject

POINTS = {"XPts": [40, 280, 100], "YPts": [50, 100, 500]}


def subject(folder, device="iPhone 5s", in_cm=None):
    def boxes(x, y, side):
        return {"X": [x] * 3, "Y": [y] * 3, "W": [side] * 3, "H": [side] * 3, "IsValid": [1] * 3}

    files = {
        "frames": ["00000.jpg", "00001.jpg", "../../00002.jpg"],
        "info": {"Dataset": "val", "DeviceName": device},
        "appleFace": boxes(-10.5, 200, 300),
        "appleLeftEye": boxes(160, 40, 90),
        "appleRightEye": boxes(50, 42, 90),
        "dotInfo": {"DotNum": [0, 1, 2], "Time": [0.1] * 3, **POINTS, **(in_cm or {})},
        "screen": {"W": [320] * 3, "H": [568] * 3, "Orientation": [1] * 3},
    }
    for name, content in files.items():
        (folder / f"{name}.json").write_text(json.dumps(content))
    return folder


def test_eye_boxes_count_from_the_face_and_files_stay_in_the_folder(tmp_path):
    read = read_subject(subject(tmp_path))
    assert read.boxes[0, :, :2].tolist() == [[-10.5, 200], [149.5, 240], [39.5, 242]]
    assert {file.parent for file in read.files} == {tmp_path / "frames"}
    assert not read.motion.any()


def test_a_dot_far_off_the_screen_is_counted_and_left_out(tmp_path):
    read = read_subject(subject(tmp_path, in_cm={"XPts": [0, 4000, 320]}))
    assert (read.indices.tolist(), read.faults["invalid_target"]) == ([0, 2], 1)


def test_the_public_set_keeps_all_of_gravity_under_the_name_of_one_axis():
    vector = {"X": 0.0, "Y": -0.8, "Z": -0.6}
    sample = dict.fromkeys(("GravityX", "UserAcceleration", "RotationRate"), vector)
    motion = motion_at([{**sample, "DotNum": 0, "Time": 0}], np.zeros(1), np.zeros(1))
    assert motion.tolist() == [[0, -0.8, -0.6] * 3]


@given(st.integers(1, 4), st.floats(0, 1), st.floats(0, 1))
def test_apples_screens_follow_the_papers_geometry(orientation, across, down):
    dx, dy, w, h = 18.61, 8.04, 58.49, 104.05
    points, mm = ((375, 667), (w, h)) if orientation < 3 else ((667, 375), (h, w))
    u, v = across * mm[0], down * mm[1]
    expected = [
        (u - dx, -dy - v),
        (u + dx - w, dy + h - v),
        (u + dy, w - dx - v),
        (u - dy - h, dx - v),
    ]
    screen = apple_screen("iphone 6S", (*points, orientation))
    point = screen.px_to_camera_cm(screen.size_px * (across, down))
    assert point * 10 == pytest.approx(expected[orientation - 1], abs=1e-6)
    assert orientation_of(screen) == orientation


def test_an_unknown_device_needs_a_geometry_from_somewhere(tmp_path):
    screen = Screen(320, 568, 6.4, 11.36, camera_cm=(2, -1))
    with pytest.raises(GeometryError, match="'Pixel 9' is unknown"):
        read_subject(subject(tmp_path, "Pixel 9"))
    assert read_subject(tmp_path, screen).screens[0] == screen

    in_cm = {"XCam": [-1.2, 3.6, 0], "YCam": [-2, -3, -11]}
    fitted = read_subject(subject(tmp_path, "Pixel 9", in_cm)).screens[0]
    assert (*fitted.size_cm, *fitted.camera_cm) == pytest.approx((6.4, 11.36, 2, -1))
    with pytest.raises(GeometryError, match="is unknown"):
        read_subject(subject(tmp_path, "Pixel 9", in_cm | {"XCam": [-1.2, 3.6, 2]}))

    (tmp_path / "setups.csv").write_text(
        "Orientation;width_px;height_px;width_cm;height_cm;camera_x_cm;camera_y_cm\n"
        "1;320;568;6,4;11,36;2;-1\n"
    )
    assert read_subject(tmp_path).screens[0] == screen


def test_apples_motion_and_any_browsers_give_the_same_numbers():
    def axes(values, factor=1, names="XYZ"):
        return dict(zip(names, (np.multiply(values, factor)).tolist(), strict=True))

    gravity, own, turning = np.array([0, -0.8, -0.6]), np.array([0.1, 0, -0.05]), (0.2, 0, -1)
    apple = {f"Gravity{axis}": value for axis, value in axes(gravity).items()}
    samples = [apple | {"UserAcceleration": axes(own), "RotationRate": axes(turning)}]
    for g in (9.80665, -9.80665):
        for attitude in ({"Alpha": 10, "Beta": 53, "Gamma": 0}, None):
            samples.append(
                {
                    "Acceleration": axes(own, g),
                    "AccelerationIncludingGravity": axes(own + gravity, g),
                    "RotationRate": axes(turning, 180 / math.pi, ("Alpha", "Beta", "Gamma")),
                    "Attitude": attitude,
                }
            )
    samples.append({"Acceleration": None})
    stamped = [{**sample, "DotNum": dot, "Time": 0.5} for dot, sample in enumerate(samples)]
    motion = motion_at(stamped, np.array([*range(6), 0]), np.array([0.55] * 6 + [1.5]))
    assert motion[:5] == pytest.approx(np.tile([*gravity, *own, *turning], (5, 1)))
    assert not motion[5:].any()
