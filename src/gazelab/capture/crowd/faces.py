"""Finding the face in uploaded frames, from several threads."""

import math
import queue
from collections.abc import Iterator
from contextlib import contextmanager

from gazelab.camera.face import Observation
from gazelab.camera.face.follower import FaceFollower
from gazelab.camera.network_crops import LOOSE_EYE, Regions
from gazelab.core.arrays import Floats, Image
from gazelab.core.errors import GeometryError
from gazelab.formats.datasets.gazecapture_writer import FaceBoxes
from gazelab.formats.gazecapture import Box
from gazelab.models import ModelStore

_ON_ITS_SIDE = math.radians(60)


class FacePool:
    """A follower serves one thread at a time, so up to `size` are made and lent out."""

    def __init__(self, size: int) -> None:
        self._idle: queue.LifoQueue[FaceFollower | None] = queue.LifoQueue()
        # One is made now, so that missing models stop the start and not a participant.
        for follower in [*[None] * (size - 1), FaceFollower(ModelStore())]:
            self._idle.put(follower)

    @contextmanager
    def lend(self) -> Iterator[FaceFollower]:
        follower = self._idle.get()
        try:
            follower = follower or FaceFollower(ModelStore())
            yield follower
        finally:
            self._idle.put(follower)

    def look(self, image: Image) -> Observation | None:
        with self.lend() as follower:
            return observe(follower, image, None)


def observe(follower: FaceFollower, image: Image, time: float | None) -> Observation | None:
    """The face, if it is upright and both eyes are in the frame."""
    try:
        seen = Observation.of(image, follower(image, time))
    except GeometryError:
        follower.reset()
        return None
    return seen if seen and abs(seen.head.roll) < _ON_ITS_SIDE else None


def head_deg(seen: Observation | None) -> tuple[float, float] | None:
    """Yaw to the participant's right and pitch up, from facing the camera."""
    if seen is None:
        return None
    return (-math.degrees(seen.head.yaw), -math.degrees(seen.head.pitch))


def square_boxes(seen: Observation | None) -> FaceBoxes | None:
    """Squares, as GazeCapture's are, since its users scale each crop to a square."""
    if seen is None:
        return None
    x, y, side = Regions.of(seen)[:3]
    # The participant's left eye is on the image's right.
    right, left = seen.face.eyes[:, [0, 8]].mean(axis=1)
    eye_side = side * LOOSE_EYE
    return FaceBoxes(_square((x, y), side), _square(left, eye_side), _square(right, eye_side))


def _square(centre: Floats | tuple[float, float], side: float) -> Box:
    return round(centre[0] - side / 2), round(centre[1] - side / 2), round(side), round(side)
