"""Features of a face that a calibration can map to gaze."""

import math
from collections.abc import Callable, Sequence
from typing import Protocol

import cv2
import numpy as np
from scipy import fft, ndimage

from gazelab.camera.face import Observation
from gazelab.camera.face.crop import cut
from gazelab.camera.face.eyes import EYE_WIDTH
from gazelab.camera.face.mesh import EYE_POINTS
from gazelab.core.arrays import Floats

Shift = tuple[float, float]
Geometry = Callable[[Observation], Floats]

_COLUMNS, _ROWS, _OVERSAMPLING = 20, 12, 3
_PATCH_WIDTH = 1.3  # eye widths
_BLACK_LEVEL = 40  # keeps the logarithm from amplifying the noise in dark eyes
_FLAT = 1e-3  # does the same for a patch without contrast
_GREY_AND_RED = np.array([(0.299, 0.587, 0.114), (1, 0, 0)], np.float32)[:, :, None]
_ANCHORS = [0, 8, 16, 24, 32, 40]  # in line with the corners
_COARSE_ANCHORS = EYE_POINTS[:, _ANCHORS]


def geometric_angles(seen: Observation) -> Floats:
    """Gaze yaw and pitch for an average face, in radians as `Sightlines` counts them.

    An iris 1 cm from the centre of an eye 2.7 cm wide moves 0.37 widths a radian, which the mesh
    understates. The upper lid follows the eye, and helps where the iris is half covered.
    """
    iris_x, iris_y, upper_lid = seen.landmarks[:3].tolist()
    eyes = 3.2 * iris_x, 2 * iris_y + 2.3 * upper_lid + 0.6
    return np.array([eyes[0] + 0.8 * seen.head.yaw, eyes[1] + 0.8 * seen.head.pitch])


def rough_angles(seen: Observation) -> Floats:
    """The same for a face that no calibration knows.

    The head's pitch counts for half, since the shape of a face is easily taken for it.
    """
    iris_x, iris_y, upper_lid = seen.landmarks[:3].tolist()
    eyes = 3.6 * iris_x, 4 * iris_y + 2.5 * upper_lid + 0.755
    return np.array([eyes[0] + 0.95 * seen.head.yaw, eyes[1] + 0.4 * seen.head.pitch])


class Encoder(Protocol):
    """Turns an observation into a vector of fixed length.

    One that sees pixels may also have a `cautious_spread`, for eyes that look unfamiliar. It is a
    fifth of `spread` otherwise.
    """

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
    """The observation's `landmarks`, and the head's yaw and pitch.

    The head's spread is small. A calibration with a still head says nothing about head turns,
    and they must stay with the geometry.
    """

    name = "landmarks-2"
    sees_pixels = False
    spread = np.array(
        [
            (3.5, 2.5, 2.5, 2.5, 1.2, 1.2, 1.2, 0.2, 0.06),
            (2.5, 3.5, 3.5, 1.2, 1.2, 1.2, 1.2, 0.06, 0.2),
        ]
    ).T

    def encode(self, seen: Observation, shift: Shift) -> Floats:
        return np.append(seen.landmarks, (seen.head.yaw, seen.head.pitch))


def _patch_filters() -> Floats:
    """2 x pixels x coefficients: from a patch to the cosine transform of each of its two views."""
    pixels = np.eye(_ROWS * _COLUMNS).reshape(-1, _ROWS, _COLUMNS)
    y, x = np.mgrid[:_ROWS, :_COLUMNS]
    plain = ndimage.gaussian_filter(pixels, (0, 0.8, 0.8), mode="mirror")
    detail = plain - ndimage.gaussian_filter(plain, (0, 3, 3), mode="mirror")
    opening = np.exp(-(((x - 9.5) / 6.5) ** 2 + ((y - 4.8) / 3.3) ** 2) / 2)
    kept = np.hypot(x / _COLUMNS, y / _ROWS) < 0.7  # The blur leaves little of the rest.
    views = [
        (view - (view * window).sum(axis=(1, 2), keepdims=True) / window.sum()) * window
        for view, window in ((plain, np.ones_like(opening)), (detail, opening))
    ]
    return np.array([fft.dctn(view, axes=(1, 2), norm="ortho")[:, kept] for view in views])


class PatchEncoder:
    """Two small views of each eye, turned to face the camera and normalised.

    The plain grey view is the more exact while nothing changes. The other is the fine detail of
    the eye's opening in red light, which a new posture alters least: shadows are broad, frames of
    glasses lie at the edge, and coated lenses reflect blue and green.
    """

    name = "patches-2"
    sees_pixels = True
    _FILTERS = _patch_filters()
    spread = np.repeat([(1.3, 1.3), (0.15, 0.15)], 2 * _FILTERS.shape[2], axis=0)
    cautious_spread = np.repeat([(0.01, 0.01), (1.35, 1.35)], 2 * _FILTERS.shape[2], axis=0)

    def encode(self, seen: Observation, shift: Shift) -> Floats:
        face, head = seen.face, seen.head
        # The coarse mesh is the steadier, and the refined points are the truer to a new pose.
        anchors = np.concatenate([face.mesh[_COARSE_ANCHORS, :2], face.eyes[:, _ANCHORS]])
        centres = anchors.sum(axis=1) / len(_ANCHORS)
        width, height = _COLUMNS * _OVERSAMPLING, _ROWS * _OVERSAMPLING
        cos, sin = math.cos(head.roll), math.sin(head.roll)
        across, down = (head.span * EYE_WIDTH * math.cos(turn) for turn in (head.yaw, head.pitch))
        eye_axes = np.array([[cos * across, -sin * down], [sin * across, cos * down]])
        pixel_axes = eye_axes * (_PATCH_WIDTH / width)
        matrices = np.empty((4, 2, 3))
        matrices[..., :2] = pixel_axes
        matrices[..., 2] = centres + (eye_axes @ shift - pixel_axes @ (width / 2, height / 2))
        crops = [cut(seen.image, matrix, width, height) for matrix in matrices]
        stacked = np.concatenate(crops).reshape(2, -1, 3).astype(np.float32) @ _GREY_AND_RED
        small = cv2.resize(
            stacked.reshape(-1, width), (_COLUMNS, 4 * _ROWS), interpolation=cv2.INTER_AREA
        )
        views = np.log(small + _BLACK_LEVEL, dtype=float).reshape(2, 2, -1) @ self._FILTERS
        return np.ravel(views / np.sqrt(2 * (views**2).sum(axis=2, keepdims=True) + _FLAT))


DEFAULT_ENCODERS: Sequence[Encoder] = (LandmarkEncoder(), PatchEncoder())


def features_of(
    seen: Observation,
    encoders: Sequence[Encoder],
    shift: Shift = (0, 0),
    geometry: Geometry = geometric_angles,
) -> Floats:
    """The geometric yaw and pitch, then each encoder's features."""
    return np.concatenate([geometry(seen), *(each.encode(seen, shift) for each in encoders)])
