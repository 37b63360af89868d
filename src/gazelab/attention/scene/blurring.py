"""Hiding who is in a key frame, which is stored without anyone asking for a picture."""

from collections.abc import Callable, Sequence

import cv2
import numpy as np

from gazelab.attention.scene.bodies import EAR, NOSE, Body
from gazelab.core.arrays import Floats, Image

People = Sequence[tuple[Floats, Body | None]]
"""The box of each person, and their pose if it was made out."""
Blur = Callable[[Image, People], Image]

_HEAD_CELLS, _PERSON_CELLS, _FRAME_CELLS = 5, 10, 24
_MARGIN = 0.05  # Of the person's size, since a box lags behind someone who moves.


def people_blurred(image: Image, people: People) -> Image:
    """The head where a pose shows it, and otherwise the whole person."""
    image = image.copy()
    for box, body in people:
        size = float((box[2:] - box[:2]).max())
        if body and body.shows(NOSE):
            nose = body.points[NOSE]
            reach = max(0.2 * size, 2 * float(np.hypot(*(body.points[list(EAR)] - nose).T).max()))
            _blur(image, np.r_[nose - reach, nose + reach], _HEAD_CELLS)
        else:
            _blur(image, box + _MARGIN * size * np.array([-1, -1, 1, 1]), _PERSON_CELLS)
    return image


def all_blurred(image: Image, _: People) -> Image:
    image = image.copy()
    _blur(image, np.array([0.0, 0.0, *image.shape[1::-1]]), _FRAME_CELLS)
    return image


def _blur(image: Image, box: Floats, cells: int) -> None:
    """In place, down to `cells` along the box's long side."""
    left, top, right, bottom = box.clip(0, image.shape[1::-1] * 2).round().astype(int)
    if (part := image[top:bottom, left:right]).size:
        size = part.shape[1::-1]
        few = [max(round(side * cells / max(size)), 1) for side in size]
        part[:] = cv2.resize(cv2.resize(part, few, interpolation=cv2.INTER_AREA), size)
