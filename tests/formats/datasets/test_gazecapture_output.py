import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from gazelab import Screen
from gazelab.formats.datasets.gazecapture_writer import CapturedFrame, FaceBoxes, SubjectWriter
from gazelab.formats.gazecapture import face_grid, orientation_of

DX, DY, W, H = 1.861, 0.804, 5.849, 10.405
IPHONE_6 = Screen(375, 667, W, H, camera_cm=(DX, -DY))
# By clockwise quarter turns: the data set's orientation, and its own rule for the camera's space.
PUBLISHED = {
    0: (1, lambda u, v: (u - DX, -DY - v)),
    2: (2, lambda u, v: (u + DX - W, DY + H - v)),
    3: (3, lambda u, v: (u + DY, W - DX - v)),
    1: (4, lambda u, v: (u - DY - H, DX - v)),
}


def test_a_subject_is_written_in_the_public_layout(tmp_path):
    writer = SubjectWriter(tmp_path / "00007")
    boxes = FaceBoxes((-20, 200, 300, 300), (160, 260, 90, 90), (30, 262, 90, 90))
    for turns in PUBLISHED:
        seen, screen = boxes if turns else None, IPHONE_6.turned(turns)
        writer.add(CapturedFrame(bytes([turns]), (480, 640), seen, turns, (90, 310), 0.6, screen))
    writer.finish("val", "iPhone 6", [{"DotNum": 0, "Time": 0.1}])
    files = {file.stem: json.loads(file.read_text()) for file in tmp_path.glob("00007/*.json")}

    assert files["frames"] == ["00000.jpg", "00001.jpg", "00002.jpg", "00003.jpg"]
    assert (tmp_path / "00007" / "frames" / "00001.jpg").read_bytes() == bytes([2])
    assert list(files["info"].values()) == [4, 3, 3, "val", "iPhone 6"]
    tables = ("appleFace", "appleLeftEye", "faceGrid")
    second = {name: {k: v[1] for k, v in files[name].items()} for name in tables}
    assert second["appleFace"] == {"X": -20, "Y": 200, "W": 300, "H": 300, "IsValid": 1}
    assert second["appleLeftEye"] == {"X": 180, "Y": 60, "W": 90, "H": 90, "IsValid": 1}
    assert second["faceGrid"] == {"X": 0, "Y": 9, "W": 16, "H": 12, "IsValid": 1}
    assert files["appleRightEye"]["IsValid"] == [0, 1, 1, 1]
    assert files["screen"]["W"] == [375, 375, 667, 667]
    for row, (orientation, to_camera) in enumerate(PUBLISHED.values()):
        assert files["screen"]["Orientation"][row] == orientation
        place = (files["dotInfo"]["XCam"][row], files["dotInfo"]["YCam"][row])
        assert place == pytest.approx(to_camera(90 * W / 375, 310 * H / 667), abs=0.002)


@given(st.floats(0.6, W - 0.6), st.floats(-3, 0.5), st.integers(0, 3))
def test_the_orientation_follows_the_camera_even_inside_the_screen(x, y, turns):
    screen = Screen(375, 667, W, H, camera_cm=(x, y)).turned(turns)
    assert orientation_of(screen) == PUBLISHED[turns][0]


def test_halves_of_a_cell_round_away_from_zero():
    assert face_grid((10, -10, 50, 50), (100, 100)) == (4, -2, 13, 13)
