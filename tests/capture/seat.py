"""A drawn participant in front of a real headless Chromium.

Chromium's fake camera loops a short video and reads the file anew for each frame. Rewriting that
file in place lets the participant react to the page.
"""

import shutil
import time
from dataclasses import replace
from urllib.parse import urlsplit

import cv2
import numpy as np

from gazelab.simulate import Participant
from gazelab.simulate.participant import Moment, draw

FLAGS = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1, EXCLUDE localhost",
    "--use-fake-ui-for-media-stream",
    "--use-fake-device-for-media-stream",
]
# The pages admit Safari 16.4, which lacks these.
_AS_OLD_AS_ADMITTED = """
for (const [owner, names] of [
    [Promise, "withResolvers try"], [Object, "groupBy"], [Map, "groupBy"], [AbortSignal, "any"],
    [URL, "canParse parse"], [Set.prototype, "union intersection difference isSubsetOf"],
    [Iterator.prototype, "map filter find some every reduce forEach toArray"],
    [Uint8Array.prototype, "toHex toBase64"], [window, "requestIdleCallback"],
]) for (const name of names.split(" ")) delete owner[name];
"""
_LOOPED_FRAMES = 4
_CENTRE = """selector => {
    const target = document.querySelector(selector);
    if (!target?.checkVisibility({ visibilityProperty: true })) return null;
    const box = target.getBoundingClientRect();
    return [box.x + box.width / 2, box.y + box.height / 2];
}"""


class Seat:
    """`screen` is the page's size in CSS pixels and cm. `options` go to Playwright's context.

    `problems` collects script errors, blocked content and requests to other hosts.
    """

    def __init__(
        self, playwright, folder, screen, *, person=None, frame_size=(640, 480), fps=30, **options
    ):
        self.screen, self.person = screen, person or Participant()
        self._frame_size, self._video = frame_size, folder / "camera.y4m"
        self._header = "YUV4MPEG2 W{} H{} F{}:1 Ip A1:1 C420jpeg\n".format(*frame_size, fps)
        self._noise = np.random.default_rng(0).integers(
            -2, 3, (_LOOPED_FRAMES, frame_size[1] * 3 // 2, frame_size[0]), np.int16
        )
        self._video.touch()
        self.look_at(*screen.centre_px)
        self.browser = playwright.chromium.launch(
            executable_path=shutil.which("chromium"),
            args=[*FLAGS, f"--use-file-for-fake-video-capture={self._video}"],
        )
        size = {"width": screen.width_px, "height": screen.height_px}
        self.context = self.browser.new_context(**{"viewport": size, "screen": size, **options})
        self.context.set_default_timeout(60_000)
        self.context.add_init_script(_AS_OLD_AS_ADMITTED)
        self.problems = []
        self.context.on("weberror", lambda error: self.problems.append(str(error.error)))
        self.context.on("console", self._note_console)
        self.context.on("request", self._note_request)
        self.page = self.context.new_page()

    def look_at(self, x, y, openness=1.0, head_deg=(0, 0, 0)):
        screen = self.screen if self.screen.camera_cm else self.screen.with_camera_at("top")
        self._gaze = (x, y)
        moment = Moment(tuple(screen.px_to_camera_cm((x, y))), (0, -2, self.person.distance))
        self.show(
            draw(
                self.person, replace(moment, openness=openness, head_deg=head_deg), self._frame_size
            )
        )

    def close_eyes(self):
        self.look_at(*self._gaze, openness=0.0)

    def leave(self):
        self.show(np.full((*self._frame_size[::-1], 3), 150, np.uint8))

    def show(self, image):
        """Put any RGB image of the frame size before the camera."""
        frames = (cv2.cvtColor(image, cv2.COLOR_RGB2YUV_I420) + self._noise).clip(0, 255)
        body = b"".join(b"FRAME\n" + frame.astype(np.uint8).tobytes() for frame in frames)
        with self._video.open("r+b") as video:
            video.write(self._header.encode() + body)

    def glance(self, selector):
        """Look at the element's centre, if it is shown."""
        centre = self.page.evaluate(_CENTRE, selector)
        if centre and tuple(centre) != self._gaze:
            self.look_at(*centre)

    def follow(self, selector, until, timeout=120):
        """Keep looking at an element until the one that `until` selects is shown."""
        deadline = time.monotonic() + timeout
        while not self.page.evaluate(_CENTRE, until):
            assert time.monotonic() < deadline, self.page.inner_text("body")
            self.glance(selector)
            self.page.wait_for_timeout(40)

    def close(self):
        self.browser.close()

    def _note_console(self, message):
        if "Content Security Policy" in message.text:
            self.problems.append(message.text)

    def _note_request(self, request):
        if urlsplit(request.url).hostname not in (None, "127.0.0.1", "localhost"):
            self.problems.append(f"Requested {request.url}")
