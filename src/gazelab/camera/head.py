"""The head's pose, from the mesh."""

import math
from typing import NamedTuple

import numpy as np

from gazelab.camera.mesh import CORNERS, Face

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
