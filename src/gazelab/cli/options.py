"""Options that several commands share, and their parsing."""

import re
from typing import TYPE_CHECKING, Annotated

import typer

from gazelab.core.errors import InputError

if TYPE_CHECKING:
    from gazelab.core.screen import Screen

ScreenPx = Annotated[
    str | None, typer.Option("--screen", metavar="WxH", help="Screen in pixels: 1920x1080.")
]
ScreenCm = Annotated[
    str | None,
    typer.Option("--screen-cm", metavar="WxH", help="The screen's lit area in cm: 34.4x19.4."),
]


def parse_pair(text: str, option: str, example: str) -> tuple[float, float]:
    """Two numbers as in `34.4x19.4` or `34,4 X 19,4`."""
    number = r"\s*(-?\d+(?:[.,]\d+)?)\s*"
    match = re.fullmatch(f"{number}[xX\u00d7*]{number}", text)
    if match is None:
        raise InputError(f"{option} is '{text}'. Give two numbers, as in {option} {example}.")
    first, second = (float(part.replace(",", ".")) for part in match.groups())
    return first, second


def parse_screen(size_px: str | None, size_cm: str | None) -> "Screen | None":
    from gazelab.core.screen import Screen

    if size_px is None:
        if size_cm is not None:
            raise InputError("--screen-cm needs the size in pixels too, as in --screen 1920x1080.")
        return None
    width, height = parse_pair(size_px, "--screen", "1920x1080")
    if not (width.is_integer() and height.is_integer()):
        raise InputError(f"--screen is '{size_px}'. It takes whole pixels; cm go in --screen-cm.")
    if size_cm is None:
        return Screen(int(width), int(height))
    return Screen(int(width), int(height), *parse_pair(size_cm, "--screen-cm", "34.4x19.4"))
