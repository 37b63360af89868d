import itertools
import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from gazelab import Screen
from gazelab.core.errors import GeometryError
from gazelab.core.screen import Camera
from gazelab.core.units import Unit, convert

MONITOR = Screen(1920, 1080, 48, 27, distance_cm=60)
points = st.tuples(st.floats(-500, 2500), st.floats(-500, 1500))


def test_degrees_follow_the_tangent():
    assert MONITOR.px_to_deg((1920, 540)) == pytest.approx([math.degrees(math.atan(24 / 60)), 0])


@given(points, st.sampled_from(list(itertools.product(Unit, Unit))))
def test_units_convert_by_any_route(point, units):
    via, last = units
    there = convert(convert(point, Unit.PX, via, MONITOR), via, last, MONITOR)
    assert convert(there, last, Unit.PX, MONITOR) == pytest.approx(point, abs=1e-6)


def test_camera_space_matches_gazecapture_in_all_four_orientations():
    dx, dy, w, h = 1.861, 0.804, 5.849, 10.405  # iPhone 6, in cm
    phone = Screen(375, 667, w, h, camera_cm=(dx, -dy))
    u, v = 2.0, 3.0
    by_turns = [(u - dx, -dy - v), (u - dy - h, dx - v), (u + dx - w, dy + h - v)]
    for turns, expected in enumerate([*by_turns, (u + dy, w - dx - v)]):
        held = phone.turned(turns)
        assert held.px_to_camera_cm(held.cm_to_px((u, v))) == pytest.approx(expected)
        assert held.px_to_cm(held.camera_cm_to_px(expected)) == pytest.approx((u, v))


@given(points)
def test_truncation_moves_only_what_is_off_the_screen(point):
    moved = MONITOR.truncate(point)
    assert MONITOR.contains(moved)
    assert np.array_equal(moved, point) == MONITOR.contains(point)


@pytest.mark.parametrize(
    ("attempt", "cause"),
    [
        (lambda: Screen(1920, 1080).px_to_cm((1, 1)), "`screen_cm"),
        (lambda: Screen(1920, 1080, 48, 27).px_to_deg((1, 1)), "distance"),
        (lambda: MONITOR.px_to_camera_cm((1, 1)), "camera's place"),
        (lambda: Screen(0, 1080), "width_px"),
        (lambda: Screen(1920, 1080, math.nan, 27), "width_cm"),
        (lambda: Screen(1920, 1080, 48), "both"),
        (lambda: Camera(fov_deg=200), "field of view"),
        (lambda: Camera(rotate=45), "rotation"),
    ],
)
def test_geometry_is_never_guessed(attempt, cause):
    with pytest.raises(GeometryError, match=cause):
        attempt()


def test_focal_length_of_a_right_angle_lens_is_half_the_diagonal():
    assert Camera(fov_deg=90).focal_px((640, 480)) == pytest.approx(400)
