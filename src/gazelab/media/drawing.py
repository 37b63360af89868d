"""Marks on frames, in place: gaze, labels, and blur over whoever must not be recognised."""

import functools

import cv2
import numpy as np
import PIL.Image
from PIL import ImageDraw, ImageFont

from gazelab.core.arrays import Floats, Image

Colour = tuple[int, int, int]
WHITE, DARK, RED = (255, 255, 255), (25, 32, 42), (225, 30, 60)
HEAD_CELLS = 5

_FRACTION_BITS, _FARTHEST_PX = 4, 10**5


def blur_box(image: Image, box: Floats, cells: int) -> None:
    """Down to `cells` along the long side of the box, which is left, top, right, bottom."""
    left, top, right, bottom = box.clip(0, image.shape[1::-1] * 2).round().astype(int)
    if (part := image[top:bottom, left:right]).size:
        size = part.shape[1::-1]
        few = [max(round(side * cells / max(size)), 1) for side in size]
        part[:] = cv2.resize(cv2.resize(part, few, interpolation=cv2.INTER_AREA), size)


def draw_gaze(image: Image, point: Floats, radius: float, colour: Colour = RED) -> None:
    """A ring that shows on any background. Lost gaze gets none."""
    width = max(2, round(max(image.shape) / 480))
    draw_ring(image, point, max(radius, 5), WHITE, width + 2)
    draw_ring(image, point, max(radius, 5), colour, width)


def draw_ring(image: Image, point: Floats, radius: float, colour: Colour, width: int) -> None:
    """A `width` of -1 fills it."""
    if np.isfinite(point).all():
        centre, reach = _fixed(point).tolist(), round(radius * 2**_FRACTION_BITS)
        cv2.circle(image, centre, reach, colour, width, cv2.LINE_AA, _FRACTION_BITS)


def draw_path(image: Image, points: Floats, colour: Colour, width: int) -> None:
    """It breaks off at each point that is NaN."""
    steps = np.stack([points[:-1], points[1:]], axis=1)
    if len(steps := steps[np.isfinite(steps).all(axis=(1, 2))]):
        cv2.polylines(image, [*_fixed(steps)], False, colour, width, cv2.LINE_AA, _FRACTION_BITS)


def _fixed(points: Floats) -> np.ndarray:
    places = (points - 0.5).clip(-_FARTHEST_PX, _FARTHEST_PX)
    return np.asarray((places * 2**_FRACTION_BITS).round(), np.int32)


def text_px(image: Image) -> int:
    return max(round(max(image.shape) / 64), 12)


@functools.lru_cache(256)
def label(text: str, size: int, ink: Colour = WHITE, paper: Colour = DARK) -> Image:
    """By Pillow with Matplotlib's font, since users' words need more letters than OpenCV 4 has."""
    font, text = _font(size), " ".join(text[:200].split())
    tag = PIL.Image.new("RGB", (round(font.getlength(text)) + 8, round(1.4 * size)), paper)
    ImageDraw.Draw(tag).text((4, 1), text, ink, font)
    return np.asarray(tag)


@functools.cache
def _font(size: int) -> ImageFont.FreeTypeFont:
    from matplotlib.font_manager import findfont

    return ImageFont.truetype(findfont("DejaVu Sans"), size)


def paste(canvas: Image, tag: Image, left: int, top: int) -> None:
    """As near to that place as lets it fit."""
    tag = tag[: canvas.shape[0], : canvas.shape[1]]
    top, left = np.clip((top, left), 0, np.subtract(canvas.shape[:2], tag.shape[:2]))
    canvas[top : top + tag.shape[0], left : left + tag.shape[1]] = tag
