"""A screen's geometry, and the conversions between pixels, centimetres and degrees."""

import math
from dataclasses import dataclass, replace
from enum import StrEnum
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from gazelab.core.arrays import Booleans, Floats, Image
from gazelab.core.errors import GeometryError


class Edge(StrEnum):
    """An edge of the screen, as the participant sees it."""

    TOP = "top"
    BOTTOM = "bottom"
    LEFT = "left"
    RIGHT = "right"


@dataclass(frozen=True)
class Screen:
    """A screen as the participant sees it. What is not known is None, and is never guessed.

    `distance_cm` runs from the eyes to the screen's centre. `camera_cm` is the lens's place from
    the screen's top left corner, x right and y down: a camera above the screen has a negative y.
    """

    width_px: int
    height_px: int
    width_cm: float | None = None
    height_cm: float | None = None
    distance_cm: float | None = None
    camera_cm: tuple[float, float] | None = None

    def __post_init__(self) -> None:
        for name in ("width_px", "height_px", "width_cm", "height_cm", "distance_cm"):
            value = getattr(self, name)
            if value is not None and not 0 < value < math.inf:
                raise GeometryError(f"The screen's {name} is {value}. Give a positive number.")
            if isinstance(value, np.generic):  # which JSON cannot store
                object.__setattr__(self, name, value.item())
        if (self.width_cm is None) != (self.height_cm is None):
            raise GeometryError("Give both the screen's width_cm and its height_cm, or neither.")
        if self.camera_cm is not None:
            x, y = self.camera_cm
            if not math.isfinite(x + y):
                raise GeometryError(f"The camera's place is {x}, {y}. Give two numbers in cm.")
            object.__setattr__(self, "camera_cm", (float(x), float(y)))

    @property
    def size_px(self) -> Floats:
        return np.array([self.width_px, self.height_px], dtype=float)

    @property
    def size_cm(self) -> Floats:
        if self.width_cm is None:
            raise GeometryError(
                "This needs the screen's size in cm. Measure the lit area and give it, "
                "as in `screen_cm=(34.4, 19.4)`."
            )
        return np.array([self.width_cm, self.height_cm], dtype=float)

    @property
    def centre_px(self) -> Floats:
        return self.size_px / 2

    def contains(self, points_px: ArrayLike) -> Booleans:
        points = np.asarray(points_px, dtype=float)
        return np.asarray(((points >= 0) & (points <= self.size_px)).all(axis=-1))

    def truncate(self, points_px: ArrayLike) -> Floats:
        """Move each point off the screen to the nearest point on it."""
        return np.asarray(np.clip(np.asarray(points_px, dtype=float), 0, self.size_px))

    def px_to_cm(self, points_px: ArrayLike) -> Floats:
        """Centimetres from the top left corner, y down."""
        return np.asarray(np.asarray(points_px, dtype=float) * self.size_cm / self.size_px)

    def cm_to_px(self, points_cm: ArrayLike) -> Floats:
        return np.asarray(np.asarray(points_cm, dtype=float) * self.size_px / self.size_cm)

    def px_to_deg(self, points_px: ArrayLike) -> Floats:
        """Visual angle from the screen's centre along each axis, y down."""
        from_centre = self.px_to_cm(points_px) - self.size_cm / 2
        return np.asarray(np.degrees(np.arctan2(from_centre, self._distance())))

    def deg_to_px(self, points_deg: ArrayLike) -> Floats:
        from_centre = np.tan(np.radians(np.asarray(points_deg, dtype=float))) * self._distance()
        return self.cm_to_px(from_centre + self.size_cm / 2)

    def px_to_camera_cm(self, points_px: ArrayLike) -> Floats:
        """Centimetres from the camera, x to the participant's right and y up (Krafka's space)."""
        return np.asarray((self.px_to_cm(points_px) - self._camera()) * (1, -1))

    def camera_cm_to_px(self, points_cm: ArrayLike) -> Floats:
        return self.cm_to_px(np.asarray(points_cm, dtype=float) * (1, -1) + self._camera())

    def with_camera_at(self, edge: Edge | str, gap_cm: float = 0.8) -> Self:
        """This screen with the lens beside the middle of an edge, `gap_cm` outside the lit area."""
        width, height = self.size_cm
        places = {
            Edge.TOP: (width / 2, -gap_cm),
            Edge.BOTTOM: (width / 2, height + gap_cm),
            Edge.LEFT: (-gap_cm, height / 2),
            Edge.RIGHT: (width + gap_cm, height / 2),
        }
        return replace(self, camera_cm=places[Edge(edge)])

    def turned(self, quarter_turns: int) -> Self:
        """The same device after the participant turns it clockwise."""
        screen = self
        for _ in range(quarter_turns % 4):
            camera = screen.camera_cm
            screen = replace(
                screen,
                width_px=screen.height_px,
                height_px=screen.width_px,
                width_cm=screen.height_cm,
                height_cm=screen.width_cm,
                camera_cm=camera and (screen.size_cm[1] - camera[1], camera[0]),
            )
        return screen

    def _distance(self) -> float:
        if self.distance_cm is None:
            raise GeometryError("Degrees need the distance from the eyes to the screen. Give it.")
        return self.distance_cm

    def _camera(self) -> tuple[float, float]:
        if self.camera_cm is None:
            raise GeometryError("This needs the camera's place. Give the screen's camera_cm.")
        return self.camera_cm


TYPICAL_FOV_DEG = 65.0


@dataclass(frozen=True)
class Camera:
    """A camera's lens and mounting.

    `fov_deg` spans the frame's diagonal; without it, that of a typical webcam is assumed.

    `rotate` is the clockwise turn that stands the frames upright, for a device that is turned
    and does not say so. `mirrored` frames show the participant as a mirror would.
    """

    fov_deg: float | None = None
    rotate: int = 0
    mirrored: bool = False

    def __post_init__(self) -> None:
        if self.fov_deg is not None and not 1 <= self.fov_deg < 180:
            raise GeometryError(f"The field of view is {self.fov_deg}. Give 1 to 179 degrees.")
        if self.rotate not in (0, 90, 180, 270):
            raise GeometryError(f"The rotation is {self.rotate}. Give 0, 90, 180 or 270 degrees.")
        for name, value in vars(self).items():
            if isinstance(value, np.generic):  # which JSON cannot store
                object.__setattr__(self, name, value.item())

    def focal_px(self, frame_size: tuple[int, int]) -> float:
        half_fov = math.radians(self.fov_deg or TYPICAL_FOV_DEG) / 2
        return math.hypot(*frame_size) / 2 / math.tan(half_fov)

    def upright(self, image: Image) -> Image:
        """The frame as a person standing at the camera would see the scene."""
        if not self.rotate and not self.mirrored:
            return image
        turned = np.rot90(image, -self.rotate // 90)
        return np.ascontiguousarray(turned[:, ::-1] if self.mirrored else turned)
