import base64
import json
from pathlib import Path

import cv2
import numpy as np
import pytest

from gazelab.simulate.participant import Moment, draw
from tests.capture.online.static_host import static_host


@pytest.fixture(scope="session")
def site(tmp_path_factory):
    """The folder that `init` wrote, and its address in a sub-folder of a plain host."""
    with static_host(tmp_path_factory.mktemp("host")) as folder_and_address:
        yield folder_and_address


@pytest.fixture
def attentive(sit):
    """`attentive(screen, ...)` gives a `Seat` whose page has the `sitter` of sitter.js."""

    def take_seat(screen, frame_size=(640, 480), **options):
        seat = sit(screen, **options)
        plane = screen.with_camera_at("top")

        def face(x, y, head=(0, 0, 0), aside=0, openness=1.0, away=False):
            eyes = (aside, -2, seat.person.distance)
            moment = Moment(tuple(plane.px_to_camera_cm((x, y))), eyes, tuple(head), openness)
            image = draw(seat.person, moment, frame_size)
            png = cv2.imencode(".png", np.full_like(image, 150) if away else image[..., ::-1])[1]
            return base64.b64encode(png).decode()

        script = Path(__file__).with_name("sitter.js").read_text()
        seat.page.expose_function("drawFace", lambda key: face(**json.loads(key)))
        seat.page.add_init_script(f"{script}\nsitter.frameSize = {list(frame_size)};")
        return seat

    return take_seat
