"""Between gaze angles at the eyes and points on the screen's plane.

Angles count from the line between the eyes and the camera, and roll with the head. In that frame
a face looks the same wherever it is, so what was learnt in one place holds in another.
"""

from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from gazelab.camera.face import EYE_SPAN_CM
from gazelab.core.arrays import Floats
from gazelab.core.screen import Camera, Edge, Screen

STAND_IN_DIAGONAL_CM = 40.0  # of a screen known in pixels only; a calibration absorbs the error
_NEXT, _LAST = np.array([1, 2, 0]), np.array([2, 0, 1])
_GRAZING = 0.05  # A ray that misses the plane is sent far off the screen instead.


def plane_of(screen: Screen, diagonal_cm: float) -> Screen:
    """The screen with stand-ins for what it lacks: this diagonal, and a camera on top."""
    if screen.width_cm is None:
        width, height = screen.size_px * diagonal_cm / np.hypot(*screen.size_px)
        screen = replace(screen, width_cm=width, height_cm=height)
    return screen if screen.camera_cm else screen.with_camera_at(Edge.TOP)


class Sightlines:
    """The lines from rows of `Head` to the camera, which sits in the screen's plane.

    Points are in cm from the camera, x to the participant's right and y up.
    """

    def __init__(self, heads: ArrayLike, camera: Camera, frame_size: tuple[int, int]) -> None:
        x, y, span, roll = np.atleast_2d(heads).T[:4]
        (width, height), zero = frame_size, 0 * x
        # In the camera's axes: x to the frame's right, y down, z towards the participant.
        offsets = np.array([x - width / 2, y - height / 2, zero + camera.focal_px(frame_size)])
        length = np.sqrt((offsets**2).sum(axis=0))
        self.eyes: Floats = (offsets * (EYE_SPAN_CM / span)).T
        self.distance_cm: Floats = length * EYE_SPAN_CM / span
        self._away = (offsets / length).T
        self._right = _square_to(np.array([np.cos(roll), np.sin(roll), zero]).T, self._away)
        self._down = self._away[:, _NEXT] * self._right[:, _LAST]  # np.cross takes thrice as long.
        self._down -= self._away[:, _LAST] * self._right[:, _NEXT]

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
