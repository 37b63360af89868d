import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from gazelab.camera.face import Observation
from gazelab.camera.face.follower import FaceFollower
from gazelab.camera.network_crops import LOOSE, SHIFTS, TIGHT, Regions
from gazelab.models import ModelStore
from gazelab.simulate import Moment, Participant, draw

# Red is a pixel's column and green its row, so a crop tells where it was cut.
RULER = np.dstack([*np.meshgrid(range(250), range(200)), np.zeros((200, 250))]).astype(np.uint8)
REGIONS = Regions(120, 100, 80, left_x=140, left_y=90, right_x=100, right_y=92, eye_span=40)


def middles(pictures):
    return pictures[..., :2].mean(axis=(1, 2)) + 0.5


@pytest.mark.parametrize(("cropper", "eye"), [(TIGHT, (24.8, 16)), (LOOSE, (24, 24))])
def test_the_25_views_pair_five_faces_with_five_eyes_and_the_grid_follows(cropper, eye):
    views = cropper.views(cropper.cut(RULER, REGIONS).repeat(25), range(25))
    of_face, of_eyes = np.repeat(SHIFTS, 5, axis=0), np.tile(SHIFTS, (5, 1))
    assert middles(views["face"]) == pytest.approx((120, 100) + of_face * (10, 8), abs=0.2)
    for name, middle in (("left_eye", (140, 90)), ("right_eye", (100, 92))):
        assert middles(views[name]) == pytest.approx(middle + of_eyes * eye / 20, abs=0.2)
    for grid, (right, down) in zip(views["grid"], of_face, strict=True):
        expected = np.zeros((25, 25))
        expected[8 + down : 18 + down, 8 + right : 16 + right] = 1
        assert np.array_equal(grid, expected)


@given(st.floats(-300, 550), st.floats(-300, 500), st.floats(2, 600), st.integers(0, 24))
def test_a_face_that_leaves_the_frame_keeps_its_share_of_the_grid(x, y, side, view):
    record = TIGHT.cut(RULER, REGIONS._replace(face_x=x, face_y=y, face_side=side))
    grid = TIGHT.views(record, [view])["grid"][0]
    for axis, middle, whole in ((0, x, 250), (1, y, 200)):
        start, end = np.clip([middle - side / 2, middle + side / 2], 0, whole) * 25 / whole
        assert grid.any(axis=axis).sum() <= end - start + 2.2


def test_left_is_the_participants_left():
    image = draw(Participant(), Moment((0, -5), (0, 0, 35)), (320, 240))
    regions = Regions.of(Observation.of(image, FaceFollower(ModelStore())(image, None)))
    half_span = 3.15 / 35 * 200 / np.tan(np.radians(32.5))
    expected = [160 + half_span, 120, 160 - half_span, 120]
    assert regions[3:7] == pytest.approx(expected, abs=2.5)
