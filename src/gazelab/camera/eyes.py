"""The iris and the lids within each eye, and the gaze that their geometry implies."""

import math
from typing import NamedTuple

import numpy as np

from gazelab.camera.head import Head
from gazelab.camera.mesh import Face
from gazelab.core.arrays import Floats

# An iris 1 cm from the centre of an eye 2.7 cm wide moves 0.37 widths a radian. The network
# understates that, as it does the parallax of a turning head.
EYE_GAIN = 1 / 0.3
HEAD_GAIN = 0.8
_LEVEL_UPPER_LID = -0.18  # eye widths below the corners when the eye looks straight ahead

TYPICAL_OPEN_GAP = 0.28
CLOSED_OPENNESS = 0.3  # The lowest gaze on a screen leaves the lids 0.4 of their open gap.

# Sums over an eye's outline: the corners' midpoint, the line between them, the upper and the
# lower lid's middle.
_SUMS = np.zeros((4, 16))
_SUMS[0, [0, 8]] = 1 / 2
_SUMS[1, [0, 8]] = -1, 1
_SUMS[2, 11:14] = _SUMS[3, 3:6] = 1 / 3


class Eyes(NamedTuple):
    """Pairs of offsets from the middle of each eye's corners, in eye widths, right and down."""

    iris_x: Floats
    iris_y: Floats
    upper_lid: Floats
    lower_lid: Floats

    @property
    def lid_gaps(self) -> Floats:
        return np.maximum(self.lower_lid - self.upper_lid, 0)


def eyes_of(face: Face) -> Eyes:
    # As complex numbers, one division levels and scales.
    middle, across, upper, lower = _SUMS @ (face.eyes[:, :16] @ (1, 1j)).T
    level = middle[1] - middle[0]
    offsets = np.array([face.irises[:, 0] @ (1, 1j), upper, lower]) - middle
    offsets /= level / abs(level) * abs(across)
    return Eyes(offsets[0].real, *offsets.imag)


def geometric_angles(head: Head, eyes: Eyes) -> Floats:
    """Gaze yaw and pitch for an average face.

    Pitch comes from the upper lid, which follows the eye and is easier to see than a half-covered
    iris.
    """
    yaw = EYE_GAIN * math.fsum(eyes.iris_x) / 2
    pitch = EYE_GAIN * (math.fsum(eyes.upper_lid) / 2 - _LEVEL_UPPER_LID)
    return np.array([yaw + HEAD_GAIN * head.yaw, pitch + HEAD_GAIN * head.pitch])
