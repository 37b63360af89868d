"""From decoded video frames to the RGB pictures that a player would show."""

from typing import Any

import av
import cv2
import numpy as np
from av.sidedata.sidedata import Type
from av.video.reformatter import VideoReformatter

from gazelab.core.arrays import Image

# PyAV before 17, which is the newest for ARM Macs before macOS 14, has one thread and no argument.
_ONE_THREAD: dict[str, Any] = {"threads": 1} if int(av.__version__.partition(".")[0]) >= 17 else {}


class Upright:
    """Applies a stream's pixel shape, rotation and flips, as its first frame states them."""

    def __init__(self, first: av.VideoFrame, stream: av.VideoStream) -> None:
        self._reformatter = VideoReformatter()
        self._aspect = stream.sample_aspect_ratio or 1
        self._width, self._height = first.width, first.height
        stated = first.side_data.get(Type.DISPLAYMATRIX)
        matrix = np.frombuffer(bytes(stated), np.int32).reshape(3, 3) if stated else np.eye(3)
        (a, b), (c, d) = matrix[:2, :2].tolist()
        self._transposed = abs(b) > abs(a)
        self._flips = (b < 0, c < 0) if self._transposed else (d < 0, a < 0)

    def __call__(self, frame: av.VideoFrame) -> Image:
        width, height = frame.width, frame.height
        # Browsers change a recording's resolution with the load. It is still the same view.
        if abs(width * self._height / (height * self._width) - 1) < 0.01:
            width, height = self._width, self._height
        image: cv2.typing.MatLike = self._reformatter.reformat(
            frame, round(width * self._aspect), height, "rgb24", **_ONE_THREAD
        ).to_ndarray()
        if self._transposed:
            image = cv2.transpose(image)
        for axis, flipped in enumerate(self._flips):
            if flipped:
                image = cv2.flip(image, axis)
        return np.asarray(image, dtype=np.uint8)
