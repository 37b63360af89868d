"""Sizes and places as people type them, such as 1920x1080."""

import re
from dataclasses import replace
from typing import TYPE_CHECKING

from gazelab.core.errors import InputError

if TYPE_CHECKING:
    from gazelab.core.screen import Screen


def parse_pair(text: str, option: str, example: str) -> tuple[float, float]:
    """Two numbers as in `34.4x19.4` or `34,4 X 19,4`."""
    number = r"\s*(-?\d+(?:[.,]\d+)?)\s*"
    match = re.fullmatch(f"{number}[xX\u00d7*]{number}", text)
    if match is None:
        raise InputError(f"{option} is '{text}'. Give two numbers, as in {example}.")
    first, second = (float(part.replace(",", ".")) for part in match.groups())
    return first, second


def parse_pixels(text: str) -> tuple[int, int]:
    width, height = parse_pair(text, "`screen_px`", "1920x1080")
    if not (width.is_integer() and height.is_integer()):
        raise InputError(f"`screen_px` is '{text}'. It takes whole pixels; cm go in `screen_cm`.")
    return int(width), int(height)


def parse_screen(
    size_px: str | None, size_cm: str | None, camera_at: str | None = None
) -> "Screen | None":
    """`camera_at` is an edge, or cm from the top left corner."""
    from gazelab.core.screen import Edge, Screen  # The command line starts without NumPy.

    if camera_at is not None and (size_px is None or size_cm is None):
        raise InputError("`camera_at` needs the screen's size: give `screen_px` and `screen_cm`.")
    if size_px is None:
        if size_cm is not None:
            raise InputError(
                "`screen_cm` needs the size in pixels too, as in `screen_px=(1920, 1080)`."
            )
        return None
    if size_cm is None:
        return Screen(*parse_pixels(size_px))
    screen = Screen(*parse_pixels(size_px), *parse_pair(size_cm, "`screen_cm`", "34.4x19.4"))
    if camera_at is None:
        return screen
    if camera_at.lower() in list(Edge):
        return screen.with_camera_at(camera_at.lower())
    place = parse_pair(camera_at, "`camera_at`", "17.2x-0.8, or top, bottom, left or right")
    return replace(screen, camera_cm=place)
