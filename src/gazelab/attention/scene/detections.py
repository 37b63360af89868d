"""What a detector finds in one frame, and the geometry of boxes.

A box is left, top, right and bottom, in pixels of the frame.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from gazelab.attention.scene.vocabulary import PERSON
from gazelab.core.arrays import Floats, Image

EDGES = ("left", "top", "right", "bottom")
SURE = 0.5
"""The score from which a detection counts by itself. A weaker one can only continue a track."""
WEAKEST = 0.25


@dataclass(frozen=True, eq=False)
class Detection:
    """A thing found in one picture, with its box as left, top, right, bottom in pixels."""

    label: str
    score: float
    box: Floats


class Detector(Protocol):
    """Anything that finds objects. Its `identity` is JSON that changes whenever its results may."""

    @property
    def identity(self) -> Mapping[str, Any]: ...

    def __call__(self, images: Sequence[Image]) -> list[list[Detection]]:
        """The detections in each of some RGB frames of one size."""


def area(boxes: Floats) -> Floats:
    return np.asarray((boxes[..., 2:] - boxes[..., :2]).clip(0).prod(axis=-1))


def centre(boxes: Floats) -> Floats:
    return (boxes[..., :2] + boxes[..., 2:]) / 2


def shared_area(first: Floats, second: Floats) -> Floats:
    starts = np.maximum(first[..., :2], second[..., :2])
    return area(np.concatenate([starts, np.minimum(first[..., 2:], second[..., 2:])], axis=-1))


def overlap(first: Floats, second: Floats) -> Floats:
    """Intersection over union."""
    shared = shared_area(first, second)
    return np.asarray(shared / np.maximum(area(first) + area(second) - shared, 1e-9))


def distance_to(boxes: Floats, points: Floats) -> Floats:
    """From a point to the nearest edge of a box, and 0 inside it."""
    outside = np.maximum(np.maximum(boxes[..., :2] - points, points - boxes[..., 2:]), 0)
    return np.asarray(np.hypot(outside[..., 0], outside[..., 1]))


def from_centres(boxes: Floats, size: Sequence[int], image: Image) -> Floats:
    """A network's centres and sizes, in fractions of `size`, as boxes within the image."""
    corners = np.c_[boxes[:, :2] - boxes[:, 2:] / 2, boxes[:, :2] + boxes[:, 2:] / 2]
    return np.asarray((corners * np.tile(size, 2)).clip(0, image.shape[1::-1] * 2), dtype=float)


def without_doubles(ranked: Sequence[Detection], same: float = 0.5) -> list[Detection]:
    """Of boxes that overlap by `same` under one label, or almost wholly under two, the first.

    A part of a thing is a double too. Not so a person within another's box, who is farther off.
    """

    def doubles(found: Detection, other: Detection) -> bool:
        if found.label != other.label:
            return bool(overlap(found.box, other.box) > 0.8)
        is_part = shared_area(found.box, other.box) > 0.95 * area(found.box)
        return bool(overlap(found.box, other.box) > same or (is_part and found.label != PERSON))

    kept: list[Detection] = []
    for found in ranked:
        if not any(doubles(found, other) for other in kept):
            kept.append(found)
    return kept
