"""What one frame shows of the participant, before any calibration: mesh, head pose and eyes."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from gazelab.camera.face.eyes import Eyes, eyes_of, landmarks_of
from gazelab.camera.face.mesh import CORNERS, Face
from gazelab.core.arrays import Floats, Image

EYE_SPAN_CM = 6.3  # The adult mean. People differ from it by about 6%, and so does their distance.

# Three sums over the mesh: across the face between mirror twins, down from brow to chin, and
# between the middles of the eyes.
_SUMS = np.zeros((3, 468))
_SUMS[0, [33, 133, 234, 127, 162, 21, 130, 226, 93]] = -1
_SUMS[0, [263, 362, 454, 356, 389, 251, 359, 446, 323]] = 1
_SUMS[1, [10, 109, 338]] = -1 / 3
_SUMS[1, [152, 148, 377, 175]] = 1 / 4
_SUMS[2, CORNERS] = [[-1 / 2], [1 / 2]]


class Head(NamedTuple):
    """`x`, `y` and `span` are the eyes' midpoint and spacing in frame pixels.

    Angles are in radians. `roll` is clockwise in the frame. `yaw` (to the frame's right) and
    `pitch` (down) count from facing the camera, as the mesh network sees only its crop.
    """

    x: float
    y: float
    span: float
    roll: float
    yaw: float
    pitch: float


def head_of(face: Face) -> Head:
    across, down, span = (_SUMS @ face.mesh).tolist()
    ax, ay, az = across
    dx, dy, dz = down
    fx, fy, fz = dy * az - dz * ay, dz * ax - dx * az, dx * ay - dy * ax  # out of the face
    roll = math.atan2(ay, ax)
    right = fx * math.cos(roll) + fy * math.sin(roll)
    below = fy * math.cos(roll) - fx * math.sin(roll)
    x, y = face.mesh[CORNERS.ravel(), :2].sum(axis=0).tolist()
    yaw, pitch = math.atan2(right, -fz), math.atan2(below, math.hypot(right, fz))
    return Head(x / 4, y / 4, math.hypot(*span), roll, yaw, pitch)


@dataclass(frozen=True, eq=False)
class Observation:
    image: Image
    face: Face
    head: Head
    eyes: Eyes

    @classmethod
    def of(cls, image: Image, face: Face | None) -> Self | None:
        """None without both eyes in the frame: the network invents those that are cut off."""
        if face is None:
            return None
        height, width = image.shape[:2]
        if not all(0 <= x < width and 0 <= y < height for x, y in face.irises[:, 0].tolist()):
            return None
        return cls(image, face, head_of(face), eyes_of(face))

    @cached_property
    def landmarks(self) -> Floats:
        return landmarks_of(self.face, self.head.span, self.head.roll)

    @cached_property
    def lid_gap(self) -> float:
        return float(self.eyes.lid_gaps.sum()) / 2


def frame_size(image: Image) -> tuple[int, int]:
    return image.shape[1], image.shape[0]


def why_no_face(name: str, brightest: float) -> str:
    """The message for a source without one usable frame. `brightest` is a level of 0 to 255."""
    if brightest < 40:
        return (
            f"{name}: no face was found, and the frames are too dark. Light the face from the "
            "front, check that the lens is not covered, and record again."
        )
    return (
        f"{name}: no face was found in any frame. Both eyes must be in view and the face upright; "
        "if the frames lie on their side, give `rotate`."
    )


def brightness(image: Image) -> float:
    """The mean level of a sparse sample, which is enough to call a frame dark."""
    return float(image[::16, ::16].mean())
