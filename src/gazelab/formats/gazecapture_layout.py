"""The conventions of GazeCapture, the public data set of Krafka et al. (2016)."""

import math

from gazelab.core.screen import Screen

Box = tuple[int, int, int, int]
"""x, y, width and height."""

GRID_CELLS = 25
FRAMES_FOLDER = "frames"


def subject_name(number: int) -> str:
    return f"{number:05}"


def frame_name(index: int) -> str:
    return f"{index:05}.jpg"


def orientation_of(screen: Screen) -> int:
    """1 to 4 for a camera at the top, bottom, left or right of the screen as held.

    On an iPhone those are portrait, upside down, home button right and home button left.
    """
    camera = screen.camera_cm_to_px((0, 0))
    left, top = screen.px_to_cm(camera)
    right, bottom = screen.size_cm - (left, top)
    gaps = [top, bottom, left, right]
    return gaps.index(min(gaps)) + 1


def face_grid(face: Box, frame_size: tuple[int, int]) -> Box:
    """The face's cells on the grid, counted from 1. Halves round away from 0, as in MATLAB."""
    cells = (side * GRID_CELLS / whole for side, whole in zip(face, frame_size * 2, strict=True))
    x, y, width, height = (int(math.copysign(abs(value) + 0.5, value)) for value in cells)
    return x + 1, y + 1, width, height
