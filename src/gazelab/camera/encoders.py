"""Features of a face that a calibration can map to gaze."""

import math
from collections.abc import Sequence
from typing import Protocol

import cv2
import numpy as np

from gazelab.camera.face import Head, Observation
from gazelab.camera.face.crop import cut
from gazelab.camera.face.eyes import Eyes
from gazelab.camera.face.mesh import EYE_POINTS
from gazelab.core.arrays import Floats

Shift = tuple[float, float]

# An iris 1 cm from the centre of an eye 2.7 cm wide moves 0.37 widths a radian. The network
# understates that, as it does the parallax of a turning head.
EYE_GAIN = 1 / 0.3
HEAD_GAIN = 0.8
_LEVEL_UPPER_LID = -0.18  # eye widths below the corners when the eye looks straight ahead


def geometric_angles(head: Head, eyes: Eyes) -> Floats:
    """Gaze yaw and pitch for an average face.

    Pitch comes from the upper lid, which follows the eye and is easier to see than a half-covered
    iris.
    """
    yaw = EYE_GAIN * math.fsum(eyes.iris_x) / 2
    pitch = EYE_GAIN * (math.fsum(eyes.upper_lid) / 2 - _LEVEL_UPPER_LID)
    return np.array([yaw + HEAD_GAIN * head.yaw, pitch + HEAD_GAIN * head.pitch])


class Encoder(Protocol):
    """Turns an observation into a vector of fixed length."""

    @property
    def name(self) -> str:
        """Stored in calibrations. It must change whenever the features do."""

    @property
    def spread(self) -> Floats:
        """Features x 2: how many radians of yaw and pitch one unit may plausibly be worth."""

    @property
    def sees_pixels(self) -> bool:
        """Whether light and pose change the features. If so, unfamiliar ones count for less."""

    def encode(self, seen: Observation, shift: Shift) -> Floats:
        """`shift` moves any eye crops right and down, in eye widths."""


class LandmarkEncoder:
    """Iris and lids (the eyes' mean, then half their difference), and the head's yaw and pitch.

    The head's spread is small. A calibration with a still head says nothing about head turns,
    and they must stay with the geometry.
    """

    name = "landmarks-1"
    sees_pixels = False
    spread = np.array([(3, 1), (1, 3), (1, 3), *[(1, 1)] * 5, (0.2, 0.06), (0.06, 0.2)])

    def encode(self, seen: Observation, shift: Shift) -> Floats:
        first, second = np.array(seen.eyes).T / 2
        return np.concatenate([first + second, first - second, (seen.head.yaw, seen.head.pitch)])


class PatchEncoder:
    """A small grey picture of each eye, levelled, and normalised for light and contrast."""

    name = "patches-1"
    sees_pixels = True
    _COLUMNS, _ROWS, _OVERSAMPLING = 20, 12, 3
    _WIDTH = 1.3  # eye widths
    _EYE_WIDTH = 0.43  # of the span between the eyes, which is steadier than an eye's own corners
    # In line with the corners, and from the coarse mesh: the refined points drift with the gaze.
    _ANCHORS = EYE_POINTS[:, [0, 8, 16, 24, 32, 40]]
    _BLACK_LEVEL = 40  # keeps the logarithm from amplifying the noise in dark eyes
    spread = np.full((2 * _COLUMNS * _ROWS, 2), 1.0)

    def encode(self, seen: Observation, shift: Shift) -> Floats:
        centres = seen.face.mesh[self._ANCHORS, :2].mean(axis=1)
        width, height = self._COLUMNS * self._OVERSAMPLING, self._ROWS * self._OVERSAMPLING
        cos, sin = math.cos(seen.head.roll), math.sin(seen.head.roll)
        eye_axes = np.array([[cos, -sin], [sin, cos]]) * seen.head.span * self._EYE_WIDTH
        pixel_axes = eye_axes * self._WIDTH / width
        corners = centres + eye_axes @ shift - pixel_axes @ (width / 2, height / 2)
        patches = np.empty((2, self._COLUMNS * self._ROWS))
        for patch, corner in zip(patches, corners, strict=True):
            crop = cut(seen.image, np.column_stack([pixel_axes, corner]), width, height)
            grey = cv2.cvtColor(crop, cv2.COLOR_RGB2GRAY).astype(np.float32)
            small = cv2.resize(grey, (self._COLUMNS, self._ROWS), interpolation=cv2.INTER_AREA)
            patch[:] = cv2.GaussianBlur(np.log(small + self._BLACK_LEVEL), (0, 0), 0.8).ravel()
        patches -= patches.sum(axis=1, keepdims=True) / patches.shape[1]
        patches /= np.sqrt(2 * (patches**2).sum(axis=1, keepdims=True) + 1e-3)
        return patches.ravel()


DEFAULT_ENCODERS: Sequence[Encoder] = (LandmarkEncoder(), PatchEncoder())
