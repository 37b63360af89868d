"""A person's joints and fingers, from MediaPipe's pose and hand networks."""

import math
from dataclasses import dataclass

import numpy as np
import scipy

from gazelab.attention.scene.detections import centre, distance_to
from gazelab.camera.face.crop import Box, body_square, cut, transform
from gazelab.camera.face.detector import POSE_GRIDS
from gazelab.core.arrays import Floats, Image
from gazelab.models import ModelStore, catalog
from gazelab.models.tflite import Network

MODELS = (catalog.POSE_DETECTOR, catalog.POSE, catalog.HAND)

Pair = tuple[int, int]
"""Two of MediaPipe's joints: the person's left, then their right."""

NOSE = 0
EAR, SHOULDER, ELBOW, WRIST, LITTLE_FINGER, INDEX_FINGER = (
    (n, n + 1) for n in (7, 11, 13, 15, 17, 19)
)
HIP, KNEE, ANKLE = ((n, n + 1) for n in (23, 25, 27))
N_JOINTS = 33
DOWN, TO_CAMERA = np.array([0.0, 1.0, 0.0]), np.array([0.0, 0.0, -1.0])

_DETECTOR_SIDE, _POSE_SIDE, _HAND_SIDE = 224, 256, 224
_MARGIN = 1.25
_HANGING_DEG = 35
_FINGERS = np.arange(5, 21).reshape(4, 4)  # Index to little finger, each from knuckle to tip.


@dataclass(frozen=True, eq=False)
class Body:
    """`points` are pixels, and `world` is metres from the hips: x right, y down, z away.

    `seen` is each joint's chance of being in view. `fingers` has a row for each hand: how far its
    index to little fingers are stretched, from 0 to 1, or NaN where the hand was not made out.
    """

    points: Floats
    seen: Floats
    world: Floats
    fingers: Floats

    def shows(self, *joints: int) -> bool:
        return all(self.seen[joint] > 0.5 for joint in joints)

    def middle(self, pair: Pair) -> Floats:
        return np.asarray((self.points[pair[0]] + self.points[pair[1]]) / 2)

    def limb(self, start: Pair, end: Pair, side: int | None = None) -> Floats:
        """From one joint to another in the world, on one side or between the two."""
        sides = (0, 1) if side is None else (side,)
        return np.asarray(
            sum(self.world[end[n]] - self.world[start[n]] for n in sides) / len(sides)
        )

    def bend(self, start: Pair, joint: Pair, end: Pair, side: int | None = None) -> float:
        """Degrees by which a joint is bent: 0 is straight."""
        return angle(self.limb(start, joint, side), self.limb(joint, end, side))

    def lift(self, start: Pair, end: Pair, side: int) -> float:
        """Degrees by which a limb is lifted, from hanging down or from lying along the trunk."""
        limb = self.limb(start, end, side)
        return min(angle(limb, DOWN), angle(limb, self.limb(SHOULDER, HIP)))

    def hand(self, side: int) -> Floats:
        return self.middle((INDEX_FINGER[side], LITTLE_FINGER[side]))


class BodyReader:
    def __init__(self, store: ModelStore) -> None:
        self._detector, self._pose, self._hand = (Network(store.load(model)) for model in MODELS)
        self._anchors = np.concatenate(
            [
                np.repeat((np.mgrid[:n, :n][::-1].reshape(2, -1).T + 0.5) / n, each, axis=0)
                for n, each in POSE_GRIDS
            ]
        )

    def find(self, image: Image, box: Floats) -> tuple[Body, Box] | None:
        """The body of the person in a box, and the square in which to follow it.

        The detector goes by the face. Without one it is better to have no body than a guess.
        """
        side = _MARGIN * float((box[2:] - box[:2]).max())
        matrix = _box(centre(box), side, 0).matrix(_DETECTOR_SIDE)
        crop = cut(image, matrix, _DETECTOR_SIDE, _DETECTOR_SIDE)
        regressions, logits = self._detector(
            crop.astype(np.float32) / np.float32(127.5) - np.float32(1)
        )
        # The face's centre, its size, the hips, and a point above the head.
        points = regressions[:, :8].reshape(-1, 4, 2) + _DETECTOR_SIDE * self._anchors[:, None]
        points = transform(points, matrix)
        own = np.flatnonzero((logits[:, 0] > 0) & (distance_to(box, points[:, 0]) == 0))
        if not len(own):
            return None
        first = self._joints(image, body_square(*points[own[logits[own, 0].argmax()], 2:]))
        return first and self.follow(image, first[-1])

    def follow(
        self, image: Image, square: Box, before: Body | None = None
    ) -> tuple[Body, Box] | None:
        """The body in the square where it just was, and the square for the next frame.

        A hand that hangs down keeps the fingers it had `before`, which saves most of the work.
        """
        if (found := self._joints(image, square)) is None:
            return None
        points, seen, world, square = found
        body = Body(points, seen, world, np.full((2, 4), np.nan))
        for side in range(2):
            forearm = world[WRIST[side]] - world[ELBOW[side]]
            if before and angle(forearm, DOWN) < _HANGING_DEG:
                body.fingers[side] = before.fingers[side]
            elif body.shows(ELBOW[side], WRIST[side]):
                body.fingers[side] = self._fingers(image, body, side)
        return body, square

    def _joints(self, image: Image, square: Box) -> tuple[Floats, Floats, Floats, Box] | None:
        matrix = square.matrix(_POSE_SIDE)
        crop = cut(image, matrix, _POSE_SIDE, _POSE_SIDE)
        values, present, _, _, world = self._pose(crop.astype(np.float32) / np.float32(255))
        if present[0] < 0.5:
            return None
        joints = values.reshape(-1, 5).astype(float)
        points = transform(joints[:, :2], matrix)
        inside = distance_to(np.array([0.0, 0.0, *image.shape[1::-1]]), points) == 0
        seen = scipy.special.expit(joints[:, 3:].min(axis=1)) * inside
        metres = world.reshape(-1, 3).astype(float)
        metres[:, :2] = metres[:, :2] @ matrix[:, :2].T * _POSE_SIDE / square.side
        following = body_square(*points[N_JOINTS : N_JOINTS + 2])
        return points[:N_JOINTS], seen[:N_JOINTS], metres[:N_JOINTS], following

    def _fingers(self, image: Image, body: Body, side: int) -> Floats:
        wrist, elbow, palm = body.points[WRIST[side]], body.points[ELBOW[side]], body.hand(side)
        shoulders = math.dist(*body.points[list(SHOULDER)])
        size = max(4 * math.dist(wrist, palm), 1.3 * math.dist(wrist, elbow), shoulders)
        square = _box(palm, size, _tilt(wrist, palm))
        for _ in range(2):  # The pose places a hand only roughly, so the first look aims a second.
            matrix = square.matrix(_HAND_SIDE)
            crop = cut(image, matrix, _HAND_SIDE, _HAND_SIDE)
            values, present, _, world = self._hand(crop.astype(np.float32) / np.float32(255))
            if present[0] < 0.1:
                break
            points = transform(values.reshape(-1, 3)[:, :2].astype(float), matrix)
            low, high = points.min(axis=0), points.max(axis=0)
            square = _box((low + high) / 2, 2 * (high - low).max(), _tilt(points[0], points[9]))
        if present[0] < 0.5:
            return np.full(4, np.nan)
        joints = world.reshape(-1, 3)[np.c_[np.zeros(4, int), _FINGERS]]
        length = np.linalg.norm(np.diff(joints, axis=1), axis=2).sum(axis=1)
        return np.asarray(np.linalg.norm(joints[:, -1] - joints[:, 0], axis=1) / length, float)


def angle(first: Floats, second: Floats) -> float:
    """In degrees, between two directions in the picture or in the world."""
    lengths = math.sqrt((first @ first) * (second @ second))
    return (
        math.degrees(math.acos(max(-1, min(1, float(first @ second) / lengths))))
        if lengths
        else 90.0
    )


def _tilt(bottom: Floats, top: Floats) -> float:
    return math.atan2(top[0] - bottom[0], bottom[1] - top[1])


def _box(middle: Floats, side: float, tilt: float) -> Box:
    return Box(middle[0], middle[1], side, tilt)
