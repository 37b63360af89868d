import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from gazelab.core.errors import InputError
from gazelab.wearable import Pupil, PupilDetector
from tests.wearable.eye_pictures import stills
from tests.wearable.plain_eyes import plain_eye

detect = PupilDetector().detect


@settings(max_examples=25)
@given(st.floats(120, 200), st.floats(105, 135), st.floats(22, 50), st.floats(0, 179))
def test_the_ellipse_is_found_to_a_fraction_of_a_pixel(x, y, major, angle):
    pupil = detect(plain_eye(x, y, (major, 0.75 * major), angle))
    assert (pupil.x, pupil.y) == pytest.approx((x, y), abs=0.4)
    assert (pupil.major, pupil.minor) == pytest.approx((major, 0.75 * major), abs=1.2)
    assert abs((pupil.angle - angle + 90) % 180 - 90) < 4
    assert pupil.visible
    assert pupil.outline > 0.7


@pytest.mark.parametrize("zoom", [0.25, 0.61, 2, 6.1])
def test_the_size_of_the_picture_does_not_matter(zoom):
    method = cv2.INTER_AREA if zoom < 1 else cv2.INTER_LINEAR
    pupil = detect(cv2.resize(plain_eye(141, 127), None, fx=zoom, fy=zoom, interpolation=method))
    found = (np.array([pupil.x, pupil.y]) + 0.5) / zoom - 0.5
    assert found == pytest.approx((141, 127), abs=0.7)


@pytest.mark.parametrize(("gain", "glare"), [(0.2, 0), (0.3, 150), (1.8, 0)])
def test_nor_do_exposure_and_orientation(gain, glare):
    pupil = detect(cv2.convertScaleAbs(plain_eye(141, 127), alpha=gain, beta=glare).T[::-1])
    assert (pupil.x, pupil.y) == pytest.approx((127, 319 - 141), abs=0.5)


def test_a_shut_eye_is_closed_and_a_blank_picture_is_not_seen():
    shut = detect(plain_eye(shut=True))
    assert (shut.visible, shut.state, shut.x, shut.major) == (False, "closed", None, None)
    assert detect(np.full((100, 100, 3), 7, np.uint8)) == Pupil()


def test_noise_holds_no_pupil():
    rng = np.random.default_rng(0)
    assert not any(detect(rng.integers(0, 255, (192, 192), np.uint8)).visible for _ in range(10))


def test_following_keeps_up_with_a_jump():
    follow = PupilDetector().detect
    places = [120, 121, 200, 199, 130]
    found = [follow(plain_eye(x), frame / 200).x for frame, x in enumerate(places)]
    assert found == pytest.approx(places, abs=0.4)


@given(arrays(np.uint8, st.tuples(st.integers(16, 90), st.integers(16, 400))))
def test_any_picture_gets_an_answer(picture):
    pupil = detect(picture)
    assert 0 <= pupil.confidence <= 1
    assert not pupil.visible or np.isfinite(pupil[:5]).all()


@pytest.mark.parametrize("picture", [np.zeros((50, 50)), np.zeros((5, 50), "B"), np.zeros(9, "B")])
def test_what_is_no_picture_is_refused(picture):
    with pytest.raises(InputError, match="A frame"):
        detect(picture)


@pytest.mark.usefixtures("shared_data")
@pytest.mark.parametrize("name", ["pupil_noir", "pupil_itu"])
@pytest.mark.slow
def test_real_pupils_are_within_five_pixels(name):
    hits = []
    for still in stills(name):
        pupil = detect(still.grey)
        hits.append(pupil.visible and np.hypot(pupil.x - still.x, pupil.y - still.y) <= 5)
    assert np.mean(hits) >= 0.8


def test_the_model_card_describes_the_shipped_network(pytestconfig):
    card = pytestconfig.rootpath / "docs" / "reference" / "model-cards" / "pupil.md"
    assert PupilDetector().provenance["models"]["pupil"] in card.read_text()
