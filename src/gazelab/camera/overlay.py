"""Drawing what the tracker saw over a frame."""

import cv2
import numpy as np

from gazelab.camera.tracker import Sample, Tracker
from gazelab.core.arrays import Floats, Image

_LONG_SIDE = 960
_LIDS = [*range(9), *range(15, 8, -1)]
_WHITE, _GREEN, _ORANGE, _DARK = (255, 255, 255), (70, 230, 140), (255, 150, 40), (25, 32, 42)
_SUBPIXEL_BITS = 4


def draw_overlay(image: Image, sample: Sample, tracker: Tracker) -> Image:
    """The frame that the tracker last processed, with landmarks, state and a map of the screen."""
    upright = tracker.camera.upright(image)
    scale = _LONG_SIDE / max(upright.shape[:2])
    canvas = np.asarray(cv2.resize(upright, None, fx=scale, fy=scale), dtype=np.uint8)
    if tracker.seen is not None:
        face = tracker.seen.face
        for outline, iris in zip(face.eyes[:, _LIDS] * scale, face.irises * scale, strict=True):
            lids = np.round(outline * 2**_SUBPIXEL_BITS).astype(np.int32)
            cv2.polylines(canvas, [lids], True, _GREEN, 1, cv2.LINE_AA, _SUBPIXEL_BITS)
            if sample.x is not None:
                _circle(canvas, iris[0], float(np.linalg.norm(iris[1] - iris[0])), _ORANGE, 1)

    margin, zoom = 12, _LONG_SIDE / 5 / tracker.screen.size_px.max()
    right, bottom = (margin + round(side * zoom) for side in tracker.screen.size_px.tolist())
    cv2.rectangle(canvas, (margin, margin), (right, bottom + 26), _DARK, cv2.FILLED)
    cv2.rectangle(canvas, (margin, margin), (right, bottom), _WHITE, 1)
    if sample.x is not None and sample.y is not None:
        point = tracker.screen.truncate((sample.x, sample.y)) * zoom + margin
        _circle(canvas, point, 6, _ORANGE, 2 if sample.off_screen else cv2.FILLED)
    label = "off screen" if sample.off_screen else sample.state.replace("_", " ")
    font = cv2.FONT_HERSHEY_SIMPLEX
    cv2.putText(canvas, label, (margin + 6, bottom + 19), font, 0.55, _WHITE, 1, cv2.LINE_AA)
    return canvas


def _circle(
    canvas: Image, centre: Floats, radius: float, colour: tuple[int, int, int], thickness: int
) -> None:
    x, y, size = (round(float(value) * 2**_SUBPIXEL_BITS) for value in (*centre, radius))
    cv2.circle(canvas, (x, y), size, colour, thickness, cv2.LINE_AA, _SUBPIXEL_BITS)
