"""A stand-in for the page, and frames for it to send."""

import io
import json
import time

import PIL.Image
from websockets.sync.client import connect

from gazelab import Screen
from gazelab.capture.live.app import FRAME_HEADER
from gazelab.simulate import Participant
from gazelab.simulate.participant import Moment, draw

SCREEN = Screen(1920, 1080, 34.4, 19.4).with_camera_at("top")


def jpeg_of(image):
    content = io.BytesIO()
    PIL.Image.fromarray(image).save(content, "JPEG", quality=92)
    return content.getvalue()


def face(x=960, y=540, openness=1.0, size=(640, 480)):
    moment = Moment(tuple(SCREEN.px_to_camera_cm((x, y))), (0, -2, 50), openness=openness)
    return jpeg_of(draw(Participant(), moment, size))


class Page:
    """Speaks as the page does. Its clock starts at 100 s, and `time` is the last frame's."""

    def __init__(self, address, **set_up):
        self.socket = connect(f"{address.replace('http', 'ws')}/page", proxy=None).__enter__()
        self.socket.recv()
        self.time, self.index = 100.0, 0
        self._origin = time.perf_counter() - 100
        self.fresh_frame(face(), age=5)
        self.time = 100.0
        sizes = {"width_px": 1920, "height_px": 1080, "width_cm": 34.4, "height_cm": 19.4}
        self.ask("set_up", **{"name": "p01", **sizes, **set_up})

    def send(self, message):
        self.socket.send(message)
        return json.loads(self.socket.recv())

    def ask(self, kind, **fields):
        reply = self.send(json.dumps({"type": kind, **fields}))
        assert "error" not in reply, reply
        return reply["result"]

    def refusal(self, kind, **fields):
        return self.send(json.dumps({"type": kind, **fields}))["error"]

    def frame(self, jpeg, step=0.1):
        self.time, self.index = self.time + step, self.index + 1
        return self.send(FRAME_HEADER.pack(self.index, self.time, self.now()) + jpeg)

    def now(self):
        return time.perf_counter() - self._origin

    def fresh_frame(self, jpeg, age):
        """A frame that was captured `age` seconds ago."""
        self.time = self.now() - age
        return self.frame(jpeg, step=0)

    def show_dots(self, purpose, places, looks_at=lambda x, y: face(x, y)):
        """The dots' log, after five frames on each."""
        self.ask("begin_dots", purpose=purpose)
        dots = []
        for x, y in places:
            jpeg, onset = looks_at(x, y), self.time
            for _ in range(5):
                self.frame(jpeg, step=0.3)
            dots.append({"onset": onset + 0.01, "offset": self.time + 0.01, "x": x, "y": y})
        return dots
