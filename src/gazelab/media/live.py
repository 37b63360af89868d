"""A live camera. A slow reader gets the newest frame, never a queue of old ones."""

import itertools
import threading
import time
from collections.abc import Generator
from datetime import UTC, datetime

import cv2
import numpy as np

from gazelab.core.errors import InputError
from gazelab.media.frames import Frame, FrameSource

_SILENCE_S = 10


class LiveCamera(FrameSource):
    """Camera `number`, until the reader stops or `duration` seconds have passed.

    Skipped indices are dropped frames.

    Args:
        number: From 0.
        size: The width and height to ask for, in pixels. The camera may refuse them.
        duration: In seconds.
    """

    live = True

    def __init__(
        self, number: int = 0, size: tuple[int, int] | None = None, duration: float | None = None
    ) -> None:
        self.name = f"Camera {number}"
        self.metadata = {"kind": "camera", "name": self.name}
        self._number, self._size, self._duration = number, size, duration
        self._newest: Frame | None = None
        self._ended = False
        self._changed = threading.Condition()

    def __iter__(self) -> Generator[Frame]:
        capture = self._open()
        self._newest, self._ended = None, False
        reader = threading.Thread(target=self._read, args=(capture,), daemon=True)
        reader.start()
        try:
            while True:
                frame = self._take()
                if self._duration is not None and (frame.time or 0) >= self._duration:
                    return
                yield frame
        finally:
            self._ended = True
            reader.join(timeout=1)

    def _open(self) -> cv2.VideoCapture:
        # OpenCV logs each back end that it tries, which buries the message below.
        # Its switch moved in 4.13, which has no wheel for Intel Macs before macOS 14.
        set_log_level = getattr(cv2.utils, "logging", cv2).setLogLevel
        level = set_log_level(0)
        capture = cv2.VideoCapture(self._number)
        set_log_level(level)
        if not capture.isOpened():
            raise InputError(
                f"{self.name} cannot be opened. Check that it is plugged in, that no other program "
                "uses it and that this terminal may use the camera, or try another number."
            )
        if self._size is not None:
            capture.set(cv2.CAP_PROP_FRAME_WIDTH, self._size[0])
            capture.set(cv2.CAP_PROP_FRAME_HEIGHT, self._size[1])
        return capture

    def _take(self) -> Frame:
        with self._changed:
            self._changed.wait_for(lambda: self._newest or self._ended, timeout=_SILENCE_S)
            frame, self._newest = self._newest, None
        if frame is None:
            raise InputError(f"{self.name} stopped giving frames. Check its cable, then try again.")
        return frame

    def _read(self, capture: cv2.VideoCapture) -> None:
        try:
            for index in itertools.count():
                if self._ended or not capture.grab():
                    return
                arrival = time.perf_counter()
                device = capture.get(cv2.CAP_PROP_POS_MSEC) / 1000
                if index == 0:
                    # Drivers that stamp no frames report zero or less.
                    stamped = device > 0
                    origin = device if stamped else arrival
                    self.metadata["clock"] = "device" if stamped else "arrival"
                    self.metadata["clock_origin_s"] = repr(origin)
                    self.metadata["started"] = datetime.now(UTC).isoformat()
                decoded, bgr = capture.retrieve()
                if decoded:
                    image = np.asarray(cv2.cvtColor(bgr, cv2.COLOR_BGR2RGB), dtype=np.uint8)
                    with self._changed:
                        self._newest = Frame(
                            index, (device if stamped else arrival) - origin, image
                        )
                        self._changed.notify()
        finally:
            capture.release()
            with self._changed:
                self._ended = True
                self._changed.notify()
