"""Whether a network that answers by itself fits the screen and the camera at hand."""

import warnings
from dataclasses import replace

from gazelab.camera.gaze_model import GazeModel
from gazelab.core.camera import Camera
from gazelab.core.errors import CalibrationError, GazelabWarning, GeometryError
from gazelab.core.screen import Screen


def setup_for(
    model: GazeModel, screen: Screen | None, camera: Camera
) -> tuple[Screen | None, Camera]:
    """A network that answers in pixels belongs to one screen and camera, and brings them along."""
    name = model.reference.name
    if model.screen_px is None:
        if model.mirrored and not camera.mirrored:
            warnings.warn(
                f"{name} was trained on a camera that gives mirror images. If these frames are "
                "from that camera, give --mirrored, or left and right are swapped.",
                GazelabWarning,
                stacklevel=3,
            )
        return screen, camera
    width, height = model.screen_px
    if screen is not None and (screen.width_px, screen.height_px) != (width, height):
        raise GeometryError(
            f"{name} answers in pixels of a {width}x{height} screen, and this one has "
            f"{screen.width_px}x{screen.height_px}. Use that screen, or calibrate with the model."
        )
    mirrored = camera.mirrored or model.mirrored
    return screen or Screen(width, height), replace(camera, mirrored=mirrored)


def check_frame(model: GazeModel, size: tuple[int, int]) -> None:
    if (own := model.frame_size) and own != size:
        raise CalibrationError(
            f"{model.reference.name} was trained for one camera: its frames are {own[0]}x{own[1]} "
            f"and these are {size[0]}x{size[1]}. Record as for its training, or calibrate with it."
        )
