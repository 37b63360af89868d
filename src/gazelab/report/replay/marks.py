"""What a replay draws on each frame: gaze, the last fixations, heat and captions."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np
import polars as pl

from gazelab.core.arrays import Floats, Image
from gazelab.media.drawing import (
    RED,
    WHITE,
    Colour,
    draw_gaze,
    draw_path,
    draw_ring,
    label,
    paste,
    text_px,
)
from gazelab.report.plots.scene import heat_colours

_COLOURS: list[Colour] = [RED, (0, 114, 178), (0, 158, 115), (213, 94, 0), (170, 70, 170)]
_COLOURS += [(20, 150, 190), (150, 120, 0), (110, 70, 220), (120, 80, 50), (90, 100, 110)]
_RING, _HEAT_SIGMA = 1 / 80, 1 / 45  # Of the frame's longer side
_HEAT_CELLS, _HEAT_OPACITY = 120, 0.6
_FULL_LOOK_S = 0.4
HEAT_S = 3.0
"""On a moving picture, heat shows this much of the past."""


@dataclass(frozen=True)
class Style:
    trail_s: float = 1.5
    heat: bool = False


@dataclass(frozen=True, eq=False)
class Watcher:
    """One person at one moment, in the frame's pixels.

    Their looks so far are at `places`, lasted `lengths`, and ended `ages` seconds ago.
    """

    number: int
    gaze: Floats
    places: Floats
    lengths: Floats
    ages: Floats


class Looks:
    """A person's fixations and pursuit, in order. `places` may be moved along with the scene."""

    def __init__(self, events: pl.DataFrame) -> None:
        looks = events.drop_nulls(["x", "y"]).sort("onset")
        self.onsets, self.offsets = (looks[edge].to_numpy() for edge in ("onset", "offset"))
        self.places: Floats = looks.select("x", "y").to_numpy().astype(float)

    def between(self, start: float, time: float) -> slice:
        first = np.searchsorted(self.offsets, start, side="right")
        return slice(first, np.searchsorted(self.onsets, time, side="right"))

    def watcher(self, number: int, gaze: Floats, start: float, time: float) -> Watcher:
        rows = self.between(start, time)
        ends = np.minimum(self.offsets[rows], time)
        lengths = ends - np.maximum(self.onsets[rows], start)
        return Watcher(number, gaze, self.places[rows], lengths, time - ends)


def colour_of(number: int) -> Colour:
    return _COLOURS[number % len(_COLOURS)]


def draw_watchers(image: Image, watchers: Sequence[Watcher], style: Style) -> None:
    if style.heat:
        _draw_heat(image, watchers)
    radius, width = _RING * max(image.shape), max(round(max(image.shape) / 900), 1)
    for one in watchers if style.trail_s else ():
        shown, colour = one.ages <= style.trail_s, colour_of(one.number)
        # The look that is under way is where the gaze is.
        places = np.where(one.ages[shown, None] > 0, one.places[shown], one.gaze)
        sizes = 0.5 * radius * np.sqrt(one.lengths[shown] / _FULL_LOOK_S).clip(0.3, 1.5)
        for ink, more in ((WHITE, 1), (colour, 0)):
            draw_path(image, places, ink, width + 2 * more)
            for place, size, age in zip(places, sizes, one.ages[shown], strict=True):
                if age > 0:
                    draw_ring(image, place, size + more, ink, -1)
    for one in watchers:
        draw_gaze(image, one.gaze, radius, colour_of(one.number))


def draw_captions(image: Image, caption: str, names: Sequence[str] = ()) -> None:
    """At the bottom left, with a key to the colours above it if there are several people."""
    size = round(0.7 * text_px(image))
    lines = [label(caption, size)] * bool(caption)
    if 1 < len(names) <= len(_COLOURS):
        lines += [label(name, size, WHITE, colour_of(n)) for n, name in enumerate(names)][::-1]
    for row, line in enumerate(lines, 1):
        paste(image, line, 0, len(image) - row * len(line))


def _draw_heat(image: Image, watchers: Sequence[Watcher]) -> None:
    size = np.array(image.shape[1::-1])
    x, y = np.concatenate([np.empty((0, 2)), *(one.places for one in watchers)]).T
    weights = np.concatenate([[], *(one.lengths for one in watchers)])
    cells = (size * _HEAT_CELLS / size.max()).round().astype(int).clip(1)
    time, *_ = np.histogram2d(y, x, cells[::-1], [(0, size[1]), (0, size[0])], weights=weights)
    if not time.any():
        return
    density = cv2.GaussianBlur(time, (0, 0), _HEAT_SIGMA * _HEAT_CELLS)
    colours = heat_colours(np.asarray(density, float), _HEAT_OPACITY)
    cover = colours[..., 3:].repeat(3, axis=2)
    added, kept = (
        cv2.resize((255 * part).round().astype(np.uint8), size.tolist())
        for part in (colours[..., :3] * cover, 1 - cover)
    )
    cv2.add(cv2.multiply(image, kept, scale=1 / 255), added, image)
