"""What one frame shows of the participant, before any calibration."""

from dataclasses import dataclass
from typing import Self

from gazelab.camera.eyes import Eyes, eyes_of
from gazelab.camera.head import Head, head_of
from gazelab.camera.mesh import Face
from gazelab.core.arrays import Image


@dataclass(frozen=True, eq=False)
class Observation:
    image: Image
    face: Face
    head: Head
    eyes: Eyes

    @classmethod
    def of(cls, image: Image, face: Face | None) -> Self | None:
        """None without both eyes in the frame: the network invents those that are cut off."""
        if face is None:
            return None
        height, width = image.shape[:2]
        if not all(0 <= x < width and 0 <= y < height for x, y in face.irises[:, 0].tolist()):
            return None
        return cls(image, face, head_of(face), eyes_of(face))

    @property
    def lid_gap(self) -> float:
        return float(self.eyes.lid_gaps.sum()) / 2


def frame_size(image: Image) -> tuple[int, int]:
    return image.shape[1], image.shape[0]


def why_no_face(name: str, brightest: float) -> str:
    """The message for a source without one usable frame. `brightest` is a level of 0 to 255."""
    if brightest < 40:
        return (
            f"{name}: no face was found, and the frames are too dark. Light the face from the "
            "front, check that the lens is not covered, and record again."
        )
    return (
        f"{name}: no face was found in any frame. Both eyes must be in view and the face upright; "
        "if the frames lie on their side, give --rotate."
    )


def brightness(image: Image) -> float:
    """The mean level of a sparse sample, which is enough to call a frame dark."""
    return float(image[::16, ::16].mean())
