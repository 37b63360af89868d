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

_DARK, _WASHED_OUT = 45, 235  # mean levels of 255
_BACKLIT = 0.35  # the face's level over the frame's
_SIDE_LIT = 2.2  # one cheek's level over the other's
_FAR = 0.145  # the face's width over the frame's diagonal: 75 cm from a usual webcam
_NEAR = 0.85  # its width over the frame's short side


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
        dark = brightness(image) < _DARK
        advice = (
            "It is too dark. Light your face from the front, and uncover the lens."
            if dark
            else "No face is seen. Face the camera, with both eyes in view."
        )
        return {"face": False, "boxes": [], "advice": [advice]}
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
    findings = {
        "Your face is dim. Add light from the front.": level < _DARK,
        "The light is too strong. Turn away from it.": face.mean() > _WASHED_OUT,
        "The light is behind you. Turn to face it.": _DARK <= level < _BACKLIT * brightness(image),
        "The light comes from one side. Make it even.": max(left, right)
        > _SIDE_LIT * min(left, right),
        "Come closer to the camera.": width < _FAR * np.hypot(*size),
        "Move back a little.": width > _NEAR * min(size),
        "Move so that your whole face is in the picture.": min(x, y) < 0
        or x + width > size[0]
        or y + height > size[1],
    }
    return [advice for advice, applies in findings.items() if applies]
