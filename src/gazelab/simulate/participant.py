"""A drawn participant, as a camera would see them.

The head is built in three dimensions and projected, so irises and lids move as real ones do.
Head coordinates are in cm from between the eyes: x to the frame's right, y down, z into the head.
"""

from dataclasses import dataclass
from functools import lru_cache
from typing import Self

import cv2
import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial.transform import Rotation

from gazelab.core.arrays import Floats, Image
from gazelab.core.screen import Camera

Colour = tuple[float, float, float]

_SKIN_RANGE = np.array([(250, 218, 196), (226, 180, 146), (180, 128, 92), (112, 74, 52)])
_HAIR: list[Colour] = [(28, 24, 22), (62, 42, 28), (110, 72, 40), (168, 132, 78), (140, 138, 135)]
_IRISES: list[Colour] = [(58, 36, 22), (92, 60, 32), (72, 92, 64), (70, 102, 134)]

_SUPERSAMPLING = 2
_SUBPIXEL_BITS = 4
_IRIS_REACH, _IRIS_RADIUS, _PUPIL_RADIUS = 1.05, 0.59, 0.22
_TURN = np.linspace(0, 2 * np.pi, 40, endpoint=False)
_ACROSS = np.linspace(-1, 1, 15)
_LATITUDES = np.linspace(-np.pi / 2, np.pi / 2, 25)[:, None]


@dataclass(frozen=True)
class Participant:
    """A drawn person's face and posture.

    Lengths are in cm and angles in degrees. `light` scales the scene's brightness, and
    `side_light` makes one side of it brighter than the other by that share.
    """

    skin: Colour = (226, 180, 146)
    hair: Colour = (62, 42, 28)
    iris: Colour = (92, 60, 32)
    shirt: Colour = (52, 86, 128)
    wall: Colour = (196, 202, 208)
    face_width: float = 14.6
    face_height: float = 21.0
    eye_span: float = 6.3
    eye_width: float = 2.8
    lid_gap: float = 1.0
    brow_height: float = 1.9
    light: float = 1.0
    side_light: float = 0.1
    distance: float = 50.0
    yaw: float = 0.0
    pitch: float = 0.0
    roll: float = 0.0

    @classmethod
    def random(cls, seed: int) -> Self:
        """A person of any skin colour, with their own posture and light."""
        rng = np.random.default_rng(seed)
        shade = rng.uniform(0, len(_SKIN_RANGE) - 1)
        red, green, blue = (np.interp(shade, range(len(c)), c).item() for c in _SKIN_RANGE.T)
        return cls(
            skin=(red, green, blue),
            hair=_HAIR[rng.integers(len(_HAIR) if shade < 1.5 else 2)],
            iris=_IRISES[rng.integers(len(_IRISES))],
            shirt=tuple(rng.uniform(30, 190, 3)),
            wall=tuple(rng.uniform(140, 210) + rng.uniform(-20, 20, 3)),
            face_width=rng.uniform(13.8, 15.4),
            face_height=rng.uniform(20, 22),
            eye_span=rng.uniform(5.9, 6.7),
            eye_width=rng.uniform(2.6, 3.0),
            lid_gap=rng.uniform(0.85, 1.15),
            brow_height=rng.uniform(1.6, 2.2),
            light=rng.uniform(0.65, 1.1),
            side_light=rng.uniform(-0.4, 0.4),
            distance=rng.uniform(42, 60),
            yaw=rng.uniform(-7, 7),
            pitch=rng.uniform(-7, 3),
            roll=rng.uniform(-5, 5),
        )


@dataclass(frozen=True)
class Moment:
    """A participant's gaze, head and lids in one frame.

    Attributes:
        gaze_cm: Where they look, from the camera: x to the participant's right, y up.
        eyes_cm: Where the eyes are, in the same axes, and then their distance.
        head_deg: Yaw (to their right), pitch (up) and roll (to their right shoulder), from facing
            the screen squarely.
        openness: From 0, closed, to 1, as open as this gaze leaves the lids.
    """

    gaze_cm: tuple[float, float]
    eyes_cm: tuple[float, float, float]
    head_deg: tuple[float, float, float] = (0, 0, 0)
    openness: float = 1.0


def draw(
    participant: Participant,
    moment: Moment,
    size: tuple[int, int] = (640, 480),
    camera: Camera | None = None,
) -> Image:
    """One upright RGB frame, free of sensor noise.

    Args:
        participant: Who is drawn.
        moment: Their gaze, head and lids.
        size: The frame's width and height in pixels.
        camera: The lens. By default a usual webcam's.

    Examples:
        >>> draw(Participant(), Moment(gaze_cm=(0, -10), eyes_cm=(0, -2, 50)), (320, 240)).shape
        (240, 320, 3)
    """
    pen = _Pen(participant, moment, size, camera or Camera())
    _draw_head(pen, participant)
    _draw_nose_and_mouth(pen, participant)
    for side in (-1, 1):
        _draw_eye(pen, participant, moment, side)
    frame = cv2.GaussianBlur(
        cv2.resize(pen.canvas, size, interpolation=cv2.INTER_AREA), (3, 3), 0.5
    )
    light = _light(participant.light, participant.side_light, size)
    return np.asarray(cv2.multiply(frame, light, scale=1 / 128), dtype=np.uint8)


@lru_cache(maxsize=4)
def _light(level: float, side: float, size: tuple[int, int]) -> Image:
    """Each pixel's gain, in 128ths."""
    gains = 128 * level * (1 + side * np.linspace(-1, 1, size[0]))
    return np.tile(gains.clip(0, 255).astype(np.uint8)[:, None], (size[1], 1, 3))


class _Pen:
    """Paints shapes given in head coordinates."""

    def __init__(
        self, participant: Participant, moment: Moment, size: tuple[int, int], camera: Camera
    ) -> None:
        width, height = (side * _SUPERSAMPLING for side in size)
        self.canvas = np.empty((height, width, 3), np.uint8)
        cv2.rectangle(self.canvas, (0, 0), (width, height), participant.wall, cv2.FILLED)
        yaw, pitch, roll = moment.head_deg
        self.rotation = Rotation.from_euler("YXZ", (yaw, -pitch, -roll), degrees=True).as_matrix()
        self.origin = np.multiply(moment.eyes_cm, (-1, -1, 1))
        self._focal = camera.focal_px(size) * _SUPERSAMPLING
        self._centre = np.array([width, height]) / 2 - 0.5

    def project(self, points: ArrayLike, *, turns: bool = True) -> cv2.typing.MatLike:
        points = np.asarray(points, dtype=float)
        seen = (points @ self.rotation.T if turns else points) + self.origin
        pixels = seen[:, :2] / seen[:, 2:] * self._focal + self._centre
        return np.asarray(np.round(pixels * 2**_SUBPIXEL_BITS), dtype=np.int32)

    def fill(self, points: ArrayLike, colour: ArrayLike, *, turns: bool = True) -> None:
        _fill(self.canvas, self.project(points, turns=turns), colour)

    def solid(self, points: Floats, colour: ArrayLike) -> None:
        """The silhouette of a convex body."""
        _fill(self.canvas, cv2.convexHull(self.project(points)), colour)

    def fill_within(self, opening: Floats, shapes: list[tuple[Floats, ArrayLike]]) -> None:
        """Paint the parts of `shapes` that show through `opening`."""
        outline = self.project(opening)
        limit = self.canvas.shape[1::-1]
        low = np.clip((outline.min(axis=0) >> _SUBPIXEL_BITS) - 2, 0, limit)
        high = np.clip((outline.max(axis=0) >> _SUBPIXEL_BITS) + 3, 0, limit)
        area = self.canvas[low[1] : high[1], low[0] : high[0]]
        if not area.size:
            return
        corner = (low << _SUBPIXEL_BITS).astype(np.int32)
        layer, mask = area.copy(), np.zeros_like(area)
        for points, colour in shapes:
            _fill(layer, self.project(points) - corner, colour)
        _fill(mask, outline - corner, (255, 255, 255))
        area[:] = area + (layer.astype(float) - area) * mask / 255


def _fill(canvas: Image, outline: cv2.typing.MatLike, colour: ArrayLike) -> None:
    rgb = np.clip(np.asarray(colour, dtype=float), 0, 255).tolist()
    cv2.fillPoly(canvas, [outline], rgb, cv2.LINE_AA, _SUBPIXEL_BITS)


def _curve(x: ArrayLike, y: ArrayLike, z: ArrayLike) -> Floats:
    return np.stack(np.broadcast_arrays(x, y, z), axis=-1).reshape(-1, 3).astype(float)


def _oval(x: float, y: float, z: float, half_width: float, half_height: float) -> Floats:
    return _curve(x + half_width * np.cos(_TURN), y + half_height * np.sin(_TURN), z)


def _ellipsoid(y: float, z: float, radii: tuple[float, float, float]) -> Floats:
    ring = np.cos(_LATITUDES)
    return _curve(
        radii[0] * ring * np.cos(_TURN),
        y + radii[1] * np.sin(_LATITUDES),
        z + radii[2] * ring * np.sin(_TURN),
    )


def _between(upper: Floats, lower: Floats) -> Floats:
    return np.vstack([upper, lower[::-1]])


def _draw_head(pen: _Pen, person: Participant) -> None:
    skin, half, tall = np.array(person.skin), person.face_width / 2, person.face_height / 2
    pen.fill(_oval(0, 27, 9, 22, 13.5), person.shirt, turns=False)
    pen.fill(_oval(0, 9.5, 8, 5, 7.5), skin * 0.74, turns=False)
    pen.solid(_ellipsoid(-3.2, 7.5, (half + 1, tall - 1.5, 9)), person.hair)
    for side in (-1, 1):
        pen.fill(_oval(side * (half + 0.3), 1.8, 7, 1.1, 2.8), skin * 0.82)
    jaw = np.vstack(
        [_ellipsoid(tall - 2.6, 2.2, (3, 3, 2.8)), _ellipsoid(4.5, 5, (half - 1, 5, 5))]
    )
    face = np.vstack([_ellipsoid(-0.6, 5.5, (half, tall - 2.6, 6.4)), jaw])
    # Nested silhouettes, each lighter and nearer, shade the face as a round thing.
    for step in np.linspace(0, 1, 6):
        inner = face * (1 - 0.3 * step, 1 - 0.12 * step, 1 - 0.6 * step)
        pen.solid(inner, skin * (0.86 + 0.14 * step))
    sweep = np.linspace(-np.pi / 2, np.pi / 2, 15)
    x, z, arch = half * np.sin(sweep), 6 - 5.6 * np.cos(sweep), np.cos(sweep) ** 0.6
    crown, hairline = _curve(x, -3 - (tall - 2.4) * arch, z + 2), _curve(x, -2 - 4.6 * arch, z)
    for i in range(len(sweep) - 1):  # in strands, since one outline would fold as the head turns
        pen.solid(np.vstack([crown[i : i + 2], hairline[i : i + 2]]), person.hair)


def _draw_nose_and_mouth(pen: _Pen, person: Participant) -> None:
    skin, length = np.array(person.skin), person.face_height / 21
    tip = 3.7 * length
    sides = [(-0.7, 0.2, -0.6), (0.7, 0.2, -0.6), (1.6, tip + 0.4, -1), (-1.6, tip + 0.4, -1)]
    pen.fill(sides, skin * 0.88)
    pen.fill(_oval(0, tip + 0.35, -1.3, 1.8, 0.75), skin * 0.78)
    ridge = [(-0.35, -0.3, -1.1), (0.35, -0.3, -1.1), (0.7, tip, -3), (-0.7, tip, -3)]
    pen.fill(ridge, skin * 1.03)
    pen.fill(_oval(0, tip - 0.1, -3, 0.95, 0.7), skin * 1.03)
    for side in (-1, 1):
        pen.fill(_oval(side * 0.85, tip + 0.7, -1.7, 0.42, 0.2), skin * 0.35)
    x, y, bow = 2.5 * _ACROSS, 7 * length, 1 - _ACROSS**2
    z, lips = -0.2 - 1.3 * bow, skin * (0.86, 0.6, 0.62)
    pen.fill(_between(_curve(x, y - 0.65 * bow, z), _curve(x, y + 0.9 * bow, z)), lips)
    pen.fill(_between(_curve(x, y - 0.03 * bow, z), _curve(x, y + 0.1 * bow, z)), lips * 0.45)


def _draw_eye(pen: _Pen, person: Participant, moment: Moment, side: int) -> None:
    skin, middle = np.array(person.skin), side * person.eye_span / 2
    ball = np.array([middle, -0.1, 0.75])
    target = np.array([-moment.gaze_cm[0], -moment.gaze_cm[1], 0])
    sight = (target - pen.origin) @ pen.rotation - ball
    sight /= np.linalg.norm(sight)

    x, bow = middle + person.eye_width / 2 * _ACROSS, 1 - _ACROSS**2
    z = 0.25 * side * _ACROSS + 0.1 - 0.55 * bow
    # The upper lid rides on the eyeball, and the lower one follows a little.
    lower = 0.38 * person.lid_gap + 0.25 * sight[1]
    upper = min(-0.62 * person.lid_gap + 0.9 * sight[1], lower)
    upper = lower + (upper - lower) * moment.openness

    def lid(height: float, thickness: float = 0) -> Floats:
        return _curve(x, height * bow - thickness * np.sqrt(bow), z)

    pen.fill(_oval(middle, -0.25, 0.1, person.eye_width * 0.68, 1.15), skin * 0.88)
    pen.fill(_between(lid(-0.95, 0.1), lid(-0.95)), skin * 0.68)
    pen.fill(_between(lid(lower), lid(lower, -0.08)), skin * 0.66)
    across = np.cross(sight, (0, 1, 0))
    across /= np.linalg.norm(across)
    disc = np.outer(np.cos(_TURN), across) + np.outer(np.sin(_TURN), np.cross(sight, across))
    iris = ball + _IRIS_REACH * sight
    if moment.openness > 0:
        pen.fill_within(
            _between(lid(upper), lid(lower)),
            [
                (_oval(middle, 0, 0, 2, 2), (232, 226, 220)),
                (iris + disc * _IRIS_RADIUS, np.multiply(person.iris, 0.6)),
                (iris + disc * _IRIS_RADIUS * 0.86, person.iris),
                (iris + disc * _PUPIL_RADIUS, (12, 10, 10)),
            ],
        )
    pen.fill(_between(lid(upper, 0.14), lid(upper)), (34, 24, 20))

    x, y = middle + side * 0.2 + 2.1 * _ACROSS, -person.brow_height + 0.25 - 0.45 * bow
    z = -0.6 + 0.7 * side * _ACROSS - 0.4 * bow
    brow = _between(_curve(x, y - 0.5 * np.sqrt(bow), z), _curve(x, y, z))
    pen.fill(brow, np.multiply(person.hair, 0.8))
