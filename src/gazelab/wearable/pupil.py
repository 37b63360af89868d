"""Finding the pupil in an infrared picture of one eye."""

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import cv2
import numpy as np

from gazelab.core.arrays import Image
from gazelab.core.errors import InputError
from gazelab.core.provenance import provenance
from gazelab.core.recording import EyeState
from gazelab.wearable.ellipse import Ellipse, on_edge
from gazelab.wearable.pupil_network import Candidate, Pyramid, shipped_network

VISIBLE_FROM = 0.5
SMALLEST_SIDE = 16

# In pixels. A picture is searched coarsely, and then at half its size, within these bounds.
_SEARCH_AREAS, _COARSE_AREA = (96 * 96, 160 * 120), 72 * 54
# A close-up's side, and the pupil's size in it. The first is best for judging, and the second
# for the shape of a pupil that is partly covered.
_CLOSE_UP, _CLOSER_UP = (64, 14.0), (80, 22.0)
_CLOSE_UP_MIDDLE = 24
_CLOSER_UNDER_OUTLINE = 0.65
_WRONG_SIZE = math.log(1.25)
_HOPELESS_LOGIT, _SURE_LOGIT = -3.0, 2.0
_OUTLINE_PUPIL = 28.0
_EDGE_WEIGHT, _SURE_OUTLINE, _WHOLE_OUTLINE = 4.0, 0.35, 0.8
_SEARCH_EVERY_S = 0.25


class Pupil(NamedTuple):
    """One frame's result. The ellipse is the whole pupil's, also where a lid covers part of it.

    Attributes:
        x: Pixels right of the top left pixel's centre. The ellipse is None unless `visible`.
        y: Pixels down from there.
        major: The long axis's full length in pixels.
        minor: The short axis's.
        angle: The long axis's direction in degrees from x towards y, from 0 to 180.
        confidence: The belief that a pupil shows, from 0 to 1.
        visible: Whether that is at least 0.5.
        outline: The share of the ellipse along which its edge was found.
        state: "open", "closed" for a hidden pupil, or "not_seen" for a blank picture.
    """

    x: float | None = None
    y: float | None = None
    major: float | None = None
    minor: float | None = None
    angle: float | None = None
    confidence: float = 0.0
    visible: bool = False
    outline: float | None = None
    state: EyeState = EyeState.NOT_SEEN


class _Detection(NamedTuple):
    logit: float
    ellipse: Ellipse
    outline: float

    @property
    def is_sure(self) -> bool:
        return self.logit > _SURE_LOGIT and self.outline > _SURE_OUTLINE


class PupilDetector:
    """Finds a dark pupil, whatever the picture's size, exposure and orientation.

    A network searches a shrunken picture and then judges the likeliest places in close-up. The
    best ellipse is moved onto the pupil's edge.

    Examples:
        >>> import cv2
        >>> import numpy as np
        >>> eye = np.full((120, 160), 180, np.uint8)
        >>> for radius, grey in (30, 100), (12, 20):  # the iris, then the pupil
        ...     eye = cv2.circle(eye, (90, 50), radius, grey, -1)
        >>> pupil = PupilDetector().detect(eye)
        >>> round(pupil.x), round(pupil.y)
        (90, 50)
    """

    def __init__(self) -> None:
        self._network = shipped_network()
        self._last: Ellipse | None = None
        self._searched_at = -math.inf

    @property
    def provenance(self) -> dict[str, Any]:
        """The version, the threshold and the network's hash."""
        return provenance({"visible_from": VISIBLE_FROM}, {"pupil": self._network.sha256})

    def detect(self, image: Image, time: float | None = None) -> Pupil:
        """Find the pupil in one frame.

        Args:
            image: uint8, of height x width or height x width x RGB.
            time: Seconds. With it, the pupil is followed from the last frame.
        """
        pyramid = Pyramid(_grey(image))
        last, self._last = self._last, None
        if pyramid.is_blank:
            return Pupil()
        looks = []
        if time is not None and last is not None:
            looks.append(self._inspect(pyramid, last))
        # Searching now and then keeps a look-alike from being followed for long.
        is_due = time is None or not 0 <= time - self._searched_at < _SEARCH_EVERY_S
        if is_due or not looks or not looks[0].is_sure:
            looks += self._search(pyramid)
            self._searched_at = -math.inf if time is None else time
        if not looks:
            return Pupil(state=EyeState.CLOSED)
        logit, ellipse, outline = max(looks, key=lambda look: look.logit)
        confidence = (1 + math.tanh(logit / 2)) / 2
        if confidence < VISIBLE_FROM:
            return Pupil(confidence=confidence, state=EyeState.CLOSED)
        if outline < _CLOSER_UNDER_OUTLINE:
            verdict, closer = self._close_up(pyramid, ellipse, *_CLOSER_UP)
            if verdict > 0 and _size_change(ellipse, closer) < 2 * _WRONG_SIZE:
                ellipse, outline = _on_edge(pyramid, closer)
        self._last = None if time is None else ellipse
        x, y = ellipse.centre.tolist()
        return Pupil(x, y, *ellipse.axes, confidence, True, outline, EyeState.OPEN)

    def _search(self, pyramid: Pyramid) -> list[_Detection]:
        """Close looks at the best place of each size and the best other one, until one is sure."""
        large = next(coarse := self._places(pyramid, _COARSE_AREA))
        # The coarse search takes a quarter of the time, and is enough for a pupil in plain view.
        first = self._inspect(pyramid, large.ellipse) if large.logit > 0 else None
        if first and first.is_sure and first.outline >= _CLOSER_UNDER_OUTLINE:
            return [first]
        least, most = _SEARCH_AREAS
        fine, looks = self._places(pyramid, min(max(pyramid.area // 4, least), most)), []
        for place in next(fine), large, max(next(fine), next(coarse), key=lambda one: one.logit):
            if place.logit > _HOPELESS_LOGIT:
                looks.append((place is large and first) or self._inspect(pyramid, place.ellipse))
                if looks[-1].is_sure:
                    break
        return looks

    def _places(self, pyramid: Pyramid, area: int) -> Iterator[Candidate]:
        picture, factor = pyramid.with_area(area)
        for logit, ellipse in self._network.candidates(picture):
            yield Candidate(logit, ellipse.scaled(1 / factor))

    def _inspect(self, pyramid: Pyramid, guess: Ellipse) -> _Detection:
        """The network's verdict at the size that it knows best, weighed with the edge."""
        logit, found = self._close_up(pyramid, guess, *_CLOSE_UP)
        if logit > 0 and _size_change(guess, found) > _WRONG_SIZE:
            logit, found = self._close_up(pyramid, found, *_CLOSE_UP)
        found, outline = _on_edge(pyramid, found) if logit > 0 else (found, 0.0)
        return _Detection(logit + _edge_evidence(outline), found, outline)

    def _close_up(self, pyramid: Pyramid, guess: Ellipse, side: int, pupil: float) -> Candidate:
        zoom = pupil / guess.major
        level, factor = pyramid.at_least(zoom)
        step = factor / zoom
        corner = guess.scaled(factor).centre - step * (side - 1) / 2
        close_up = cv2.warpAffine(
            level,
            np.array([[step[0], 0, corner[0]], [0, step[1], corner[1]]]),
            (side, side),
            flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP,
            borderMode=cv2.BORDER_REPLICATE,
        )
        margin = (side - _CLOSE_UP_MIDDLE) // 2
        logit, seen = next(self._network.candidates(np.asarray(close_up, np.uint8), margin))
        in_level = Ellipse(corner + step * seen.centre, seen.shape * step[:, None])
        return Candidate(logit, in_level.scaled(1 / factor))


def _size_change(before: Ellipse, after: Ellipse) -> float:
    return abs(math.log(after.major / before.major))


def _on_edge(pyramid: Pyramid, guess: Ellipse) -> tuple[Ellipse, float]:
    level, factor = pyramid.at_least(_OUTLINE_PUPIL / guess.major)
    ellipse, outline = on_edge(level, guess.scaled(factor))
    return ellipse.scaled(1 / factor), outline


def _edge_evidence(outline: float) -> float:
    """The network alone may imagine a pupil in a lash line, or inside a large, plain pupil."""
    return _EDGE_WEIGHT * min(outline - _WHOLE_OUTLINE, 0)


def _grey(image: Image) -> Image:
    image = np.asarray(image)
    if image.dtype != np.uint8 or image.ndim < 2 or image.shape[2:] not in ((), (1,), (3,)):
        raise InputError(
            f"A frame is {image.dtype} of shape {image.shape}. "
            "Give uint8 of height x width, or of height x width x RGB."
        )
    if min(image.shape[:2]) < SMALLEST_SIDE:
        raise InputError(
            f"A frame of {image.shape[1]} x {image.shape[0]} pixels is too small to show an eye. "
            f"Give at least {SMALLEST_SIDE} each way."
        )
    if image.shape[2:] == (3,):
        return np.asarray(cv2.cvtColor(image, cv2.COLOR_RGB2GRAY), dtype=np.uint8)
    return np.ascontiguousarray(image.reshape(image.shape[:2]))
