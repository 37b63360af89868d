"""The features that calibrations of format version 1 were fitted to, and still need."""

import math
from collections.abc import Sequence

import cv2
import numpy as np

from gazelab.camera.encoders import DEFAULT_ENCODERS, Encoder, Shift
from gazelab.camera.face import Observation
from gazelab.camera.face.crop import cut
from gazelab.camera.face.mesh import EYE_POINTS
from gazelab.core.arrays import Floats

UNFAMILIAR = 3.0  # times the calibration's own variance


def geometric_angles(seen: Observation) -> Floats:
    """Yaw from the iris and pitch from the upper lid, each with 0.8 of the head's."""
    eyes = math.fsum(seen.eyes.iris_x) / 2, math.fsum(seen.eyes.upper_lid) / 2 + 0.18
    return np.asarray(np.array(eyes) / 0.3 + 0.8 * np.array([seen.head.yaw, seen.head.pitch]))


def encoders_for(given: Sequence[Encoder]) -> list[Encoder]:
    """The default encoders give way to their forerunners, and a user's own stay."""
    landmarks, patches = DEFAULT_ENCODERS
    older: dict[str, Encoder] = {landmarks.name: _LandmarkEncoder(), patches.name: _PatchEncoder()}
    return [older.get(encoder.name, encoder) for encoder in given]


class _LandmarkEncoder:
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


class _PatchEncoder:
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
