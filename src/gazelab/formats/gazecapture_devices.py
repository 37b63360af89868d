"""The screen behind a GazeCapture recording, with the camera's place."""

import math
import re
from pathlib import Path

import numpy as np

from gazelab.core.arrays import Floats
from gazelab.core.screen import Screen
from gazelab.formats.typed_table import key, read_typed_table

# Upright, in mm: the camera right of and above the screen's top left corner, the width, the height.
_APPLE = {
    ("iPhone 6s Plus", "iPhone 6 Plus"): (23.54, 8.66, 68.36, 121.54),
    ("iPhone 6s", "iPhone 6"): (18.61, 8.04, 58.49, 104.05),
    ("iPhone 5s", "iPhone 5c", "iPhone 5"): (25.85, 10.65, 51.7, 90.39),
    ("iPhone 4s",): (14.96, 9.78, 49.92, 74.88),
    ("iPad Mini",): (60.7, 8.7, 121.3, 161.2),
    ("iPad Air 2",): (76.86, 7.37, 153.71, 203.11),
    ("iPad Air",): (74.4, 9.9, 149, 198.1),
    ("iPad 2", "iPad 3", "iPad 4"): (74.5, 10.5, 149, 198.1),
    ("iPad Pro",): (98.31, 10.69, 196.61, 262.15),
}
_BY_KEY = {key(name): sizes for names, sizes in _APPLE.items() for name in names}
QUARTER_TURNS = {1: 0, 2: 2, 3: 3, 4: 1}  # clockwise, by orientation
_SETUP_COLUMNS = ("width_cm", "height_cm", "camera_x_cm", "camera_y_cm")
_EXACT_CM = 0.02

Pose = tuple[int, int, int]
"""The screen's width and height in points as it is held, and its orientation."""


def device_kind(device: str) -> str:
    """`iPhone` for an iPhone 6, and `tablet` for a tablet 820x1180."""
    return re.split(r"\s", device.strip(), maxsplit=1)[0]


def apple_screen(device: str, pose: Pose) -> Screen | None:
    if (sizes := _BY_KEY.get(key(device))) is None:
        return None
    right, above, width, height = (mm / 10 for mm in sizes)
    upright = Screen(min(pose[:2]), max(pose[:2]), width, height, camera_cm=(right, -above))
    return upright.turned(QUARTER_TURNS[pose[2]])


def listed_screens(subject: Path) -> dict[Pose, Screen]:
    """From the setups.csv that gazelab's own export writes, and that users may add."""
    if not (subject / "setups.csv").is_file():
        return {}
    columns = ("width_px", "height_px", "orientation", *_SETUP_COLUMNS)
    table = read_typed_table(subject / "setups.csv", columns)
    rows = zip(*(table.numbers(name).fill_null(math.nan) for name in columns), strict=True)
    return {
        (int(w), int(h), int(orientation)): Screen(int(w), int(h), w_cm, h_cm, camera_cm=(x, y))
        for w, h, orientation, w_cm, h_cm, x, y in rows
        if math.isfinite(w + h + orientation)
    }


def screen_of_dots(pose: Pose, points: Floats, camera_cm: Floats) -> Screen | None:
    """The screen on which dots given in both units lie, if they settle it."""
    known = np.isfinite(camera_cm).all(axis=1)
    points, down_cm = points[known], camera_cm[known] * (1, -1)
    if not known.any() or np.ptp(points, axis=0).min() < 1:
        return None
    scale, offset = np.transpose([np.polyfit(points[:, i], down_cm[:, i], 1) for i in (0, 1)])
    size = scale * pose[:2]
    if size.min() < 1 or np.abs(points * scale + offset - down_cm).max() > _EXACT_CM:
        return None
    return Screen(pose[0], pose[1], size[0], size[1], camera_cm=(-offset[0], -offset[1]))
