"""A browser's camera frame: decoding it, and what to tell the person about how they sit."""

import io
from typing import Any

import numpy as np
import PIL.Image

from gazelab.camera.face import Observation, brightness, frame_size
from gazelab.core.arrays import Floats, Image
from gazelab.core.errors import InputError
from gazelab.media.images import UNREADABLE

MAX_FRAME_BYTES = 4_000_000
MAX_FRAME_SIDE = 2048

_DARK = 45  # a mean level of 255

Rules = dict[str, dict[str, tuple[float | None, float | None]]]
"""Advice, and the open ranges that measures must all lie in for it. The browser reads these too."""

WITHOUT_FACE: Rules = {
    "It is too dark. Light your face from the front, and uncover the lens.": {
        "brightness": (None, _DARK)
    },
    "No face is seen. Face the camera, with both eyes in view.": {},
}
WITH_FACE: Rules = {
    "Your face is dim. Add light from the front.": {"level": (None, _DARK)},
    "The light is too strong. Turn away from it.": {"mean": (235, None)},
    "The light is behind you. Turn to face it.": {
        "level": (_DARK, None),
        "level_over_frame": (None, 0.35),
    },
    "The light comes from one side. Make it even.": {"cheek_over_cheek": (2.2, None)},
    # 75 cm from a usual webcam
    "Come closer to the camera.": {"width_over_diagonal": (None, 0.145)},
    "Move back a little.": {"width_over_short_side": (0.85, None)},
    "Move so that your whole face is in the picture.": {"margin": (None, 0)},
}


def decode_frame(jpeg: bytes) -> Image:
    """The RGB frame. Anything but a whole JPEG within the limits is refused."""
    try:
        with PIL.Image.open(io.BytesIO(jpeg), formats=["JPEG"]) as image:
            if max(image.size) <= MAX_FRAME_SIDE:
                return np.asarray(image if image.mode == "RGB" else image.convert("RGB"))
    except UNREADABLE as error:
        raise InputError("A frame is not a whole JPEG image.") from error
    raise InputError(f"A frame may have {MAX_FRAME_SIDE} pixels a side.")


def face_check(image: Image, seen: Observation | None) -> dict[str, Any]:
    """What preview.js shows: `boxes` of the face and eyes as x, y, width, height, and `advice`."""
    if seen is None:
        advice = _applying(WITHOUT_FACE, {"brightness": brightness(image)})
        return {"face": False, "boxes": [], "advice": advice[:1]}
    face = _bounds(seen.face.mesh[:, :2])
    boxes = [face, *map(_bounds, seen.face.eyes)]
    return {"face": True, "boxes": boxes, "advice": _advice(image, face)}


def _bounds(points: Floats) -> list[int]:
    low, high = points.min(axis=0), points.max(axis=0)
    return [round(value) for value in (*low, *(high - low))]


def _advice(image: Image, box: list[int]) -> list[str]:
    x, y, width, height = box
    size = frame_size(image)
    face = image[max(y, 0) : y + height : 4, max(x, 0) : x + width : 4]
    # The brightest channel, and low thresholds, so that dark skin is not taken for poor light.
    left, right = (half.max(axis=2).mean() for half in np.array_split(face, 2, axis=1))
    level = (left + right) / 2
    measures = {
        "level": level,
        "mean": face.mean(),
        "level_over_frame": level / max(brightness(image), 1),
        "cheek_over_cheek": max(left, right) / max(min(left, right), 1),
        "width_over_diagonal": width / np.hypot(*size),
        "width_over_short_side": width / min(size),
        "margin": min(x, y, size[0] - x - width, size[1] - y - height),
    }
    return _applying(WITH_FACE, measures)


def _applying(rules: Rules, measures: dict[str, float]) -> list[str]:
    return [
        advice
        for advice, ranges in rules.items()
        if all(
            (low is None or low < measures[name]) and (high is None or measures[name] < high)
            for name, (low, high) in ranges.items()
        )
    ]
