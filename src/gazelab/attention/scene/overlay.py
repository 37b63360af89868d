"""Drawing gaze, boxes, bodies and triplets over a scene frame."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np
import PIL.Image
from PIL import ImageDraw, ImageFont

from gazelab.attention.scene.bodies import ANKLE, ELBOW, HIP, KNEE, SHOULDER, WRIST, Body
from gazelab.core.arrays import Floats, Image

_WHITE, _GREEN, _ORANGE, _DARK = (255, 255, 255), (70, 230, 140), (255, 150, 40), (25, 32, 42)
_LIMBS = ((SHOULDER, ELBOW), (ELBOW, WRIST), (SHOULDER, HIP), (HIP, KNEE), (KNEE, ANKLE))
_BONES = (SHOULDER, HIP, *(bone for limb in _LIMBS for bone in zip(*limb, strict=True)))


@dataclass(frozen=True, eq=False)
class Marks:
    """In pixels of the frame. A box comes with its label, and whether it is looked at."""

    gaze: Floats
    gaze_radius: float
    boxes: Sequence[tuple[Floats, str, bool]]
    bodies: Sequence[Body]
    lines: Sequence[str]


def draw(image: Image, marks: Marks, long_side: int) -> Image:
    scale = long_side / max(image.shape[:2])
    method = cv2.INTER_AREA if scale < 1 else cv2.INTER_LINEAR
    canvas = np.asarray(cv2.resize(image, None, None, scale, scale, method), dtype=np.uint8)
    text_px = max(round(long_side / 64), 12)

    def at(points: Floats) -> list[list[int]]:
        return [[round(x), round(y)] for x, y in (points.reshape(-1, 2) * scale).tolist()]

    for body in marks.bodies:
        for bone in _BONES:
            if body.shows(*bone):
                start, end = at(body.points[list(bone)])
                cv2.line(canvas, start, end, _GREEN, 1 + long_side // 900, cv2.LINE_AA)
    for box, label, is_looked_at in sorted(marks.boxes, key=lambda each: each[2]):
        start, end = at(box)
        colour = _ORANGE if is_looked_at else _WHITE
        cv2.rectangle(canvas, start, end, colour, 1 + is_looked_at)
        tag = _tag(label, text_px, *((_DARK, _ORANGE) if is_looked_at else (_WHITE, _DARK)))
        _paste(canvas, tag, start[0], start[1] - len(tag))
    if not np.isnan(marks.gaze).any():
        radius = max(round(marks.gaze_radius * scale), 5)
        for colour, thickness in ((_WHITE, 4), ((225, 30, 60), 2)):
            cv2.circle(canvas, at(marks.gaze)[0], radius, colour, thickness, cv2.LINE_AA)
    for row, line in enumerate(marks.lines):
        tag = _tag(line, text_px, _WHITE, _DARK)
        _paste(canvas, tag, 0, row * len(tag))
    return canvas


@functools.lru_cache(256)
def _tag(text: str, size: int, ink: tuple[int, ...], paper: tuple[int, ...]) -> Image:
    """By Pillow with Matplotlib's font, since users' words need more letters than OpenCV 4 has."""
    from matplotlib.font_manager import findfont

    font = ImageFont.truetype(findfont("DejaVu Sans"), size)
    text = " ".join(text[:200].split())
    tag = PIL.Image.new("RGB", (round(font.getlength(text)) + 8, round(1.4 * size)), paper)
    ImageDraw.Draw(tag).text((4, 1), text, ink, font)
    return np.asarray(tag)


def _paste(canvas: Image, tag: Image, left: int, top: int) -> None:
    tag = tag[: canvas.shape[0], : canvas.shape[1]]
    top, left = np.clip((top, left), 0, np.subtract(canvas.shape[:2], tag.shape[:2]))
    canvas[top : top + tag.shape[0], left : left + tag.shape[1]] = tag
