"""A camera that faces the participant: its lens, and how its frames are turned."""

import math
from dataclasses import dataclass

import numpy as np

from gazelab.core.arrays import Image
from gazelab.core.errors import GeometryError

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
