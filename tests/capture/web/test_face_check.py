import io
from dataclasses import replace

import numpy as np
import PIL.Image
import pytest

from gazelab.camera.face import Observation
from gazelab.camera.face.follower import FaceFollower
from gazelab.capture.web.face_check import decode_frame, face_check
from gazelab.core.errors import InputError
from gazelab.media import open_frames
from gazelab.models import ModelStore
from gazelab.simulate import Participant
from gazelab.simulate.participant import Moment, draw

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def check():
    follower = FaceFollower(ModelStore())
    return lambda image: face_check(image, Observation.of(image, follower(image, None)))


def drawn(distance=50, **looks):
    return draw(replace(Participant(), **looks), Moment((0, -10), (0, -2, distance)), (640, 480))


@pytest.mark.parametrize(
    ("image", "advice"),
    [
        (lambda: drawn(distance=110), "closer"),
        (lambda: drawn(distance=16), "Move back"),
        (lambda: drawn(light=0.17), "dim"),
        (lambda: drawn() // 50, "too dark"),
        (lambda: np.full((480, 640, 3), 150, np.uint8), "No face"),
    ],
)
def test_advice(check, image, advice):
    assert advice in " ".join(check(image())["advice"])


@pytest.mark.parametrize("skin", [(250, 218, 196), (112, 74, 52), (80, 52, 38)])
def test_any_skin_in_good_light_needs_no_advice(check, skin):
    result = check(drawn(skin=skin))
    (x, y, width, height), *eyes = result["boxes"]
    assert result["advice"] == []
    assert len(eyes) == 2
    assert all(
        x < ex + w / 2 < x + width and y < ey + h / 2 < y + height / 2 for ex, ey, w, h in eyes
    )


def test_a_real_well_lit_face_needs_no_advice(check, shared_data):
    frames = shared_data / "camera" / "ipad_dots" / "test" / "rgb"
    assert check(next(iter(open_frames(frames))).image)["advice"] == []


@pytest.mark.parametrize(
    ("kind", "side", "cut"), [("PNG", 64, 0), ("JPEG", 2049, 0), ("JPEG", 64, 300)]
)
def test_only_whole_jpegs_within_the_limit_are_frames(kind, side, cut):
    content = io.BytesIO()
    PIL.Image.effect_noise((side, 64), 50).save(content, kind)
    with pytest.raises(InputError, match="frame"):
        decode_frame(content.getvalue()[: -cut or None])
