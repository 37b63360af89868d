"""Between gaze angles at the eyes and points on the screen's plane.

Angles count from the line between the eyes and the camera, and roll with the head. In that frame
a face looks the same wherever it is, so what was learnt in one place holds in another.
"""

import numpy as np
from numpy.typing import ArrayLike

from gazelab.camera.face import EYE_SPAN_CM
from gazelab.core.arrays import Floats
from gazelab.core.screen import Camera

_GRAZING = 0.05  # A ray that misses the plane is sent far off the screen instead.


class Sightlines:
    """The lines from rows of `Head` to the camera, which sits in the screen's plane.

    Points are in cm from the camera, x to the participant's right and y up.
    """

    def __init__(self, heads: ArrayLike, camera: Camera, frame_size: tuple[int, int]) -> None:
        x, y, span, roll = np.atleast_2d(heads).T[:4]
        offsets = [
            x - frame_size[0] / 2,
            y - frame_size[1] / 2,
            0 * x + camera.focal_px(frame_size),
        ]
        # In the camera's axes: x to the frame's right, y down, z towards the participant.
        self.eyes: Floats = (np.array(offsets) * EYE_SPAN_CM / span).T
        self.distance_cm: Floats = np.sqrt((self.eyes**2).sum(axis=1))
        self._away = self.eyes / self.distance_cm[:, None]
        self._right = _square_to(np.array([np.cos(roll), np.sin(roll), 0 * x]).T, self._away)
        down = _square_to(np.array([-np.sin(roll), np.cos(roll), 0 * x]).T, self._away)
        self._down = _square_to(down, self._right)

    def angles(self, points_cm: Floats) -> Floats:
        """Yaw and pitch in radians, to the frame's right and down."""
        rays = self._rays(points_cm)
        right, down, away = ((rays * a).sum(axis=1) for a in (self._right, self._down, self._away))
        return np.column_stack([np.arctan2(right, -away), np.arcsin(down)])

    def directions(self, angles: Floats) -> Floats:
        """Unit vectors in the camera's axes."""
        yaw, pitch = np.atleast_2d(angles).T[:, :, None]
        level = np.sin(yaw) * self._right - np.cos(yaw) * self._away
        return np.asarray(np.cos(pitch) * level + np.sin(pitch) * self._down)

    def points(self, angles: Floats) -> Floats:
        rays = self.directions(angles)
        reach = self.eyes[:, 2:] / np.maximum(-rays[:, 2:], _GRAZING)
        return np.asarray(-(self.eyes + reach * rays)[:, :2])

    def degrees_between(self, points_cm: Floats, others_cm: Floats) -> Floats:
        chords = np.linalg.norm(self._rays(points_cm) - self._rays(others_cm), axis=1)
        return np.asarray(np.degrees(2 * np.arcsin(chords / 2)))

    def _rays(self, points_cm: Floats) -> Floats:
        return _unit(np.column_stack([-points_cm, np.zeros(len(points_cm))]) - self.eyes)


def _square_to(vectors: Floats, normals: Floats) -> Floats:
    return _unit(vectors - normals * (vectors * normals).sum(axis=1, keepdims=True))


def _unit(vectors: Floats) -> Floats:
    return np.asarray(vectors / np.sqrt((vectors**2).sum(axis=1, keepdims=True)))
