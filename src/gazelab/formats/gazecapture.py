"""GazeCapture's layout (Krafka et al.): its conventions, its devices, and a subject's folder."""

import json
import math
import re
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from gazelab.core.arrays import Floats, Integers
from gazelab.core.errors import GeometryError, InputError
from gazelab.core.screen import Screen
from gazelab.formats.device_motion import N_MOTION, motion_at
from gazelab.formats.tables.cells import key, read_typed_table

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


MAX_JSON_BYTES = 2**28
_MAX_PX = 50_000
_OFF_SCREEN = 0.1  # of its side: a status bar may be left out of the size
_BOX = ("X", "Y", "W", "H", "IsValid")
_FIELDS = {
    "appleFace": _BOX,
    "appleLeftEye": _BOX,
    "appleRightEye": _BOX,
    "dotInfo": ("DotNum", "Time", "XPts", "YPts"),
    "screen": ("W", "H", "Orientation"),
}


@dataclass(frozen=True, eq=False)
class Subject:
    """The frames whose rows are sound. `faults` counts the other frames by cause.

    `boxes` is frames x (face, left eye, right eye) x (x, y, width, height), all in frame pixels.
    """

    n_frames: int
    faults: Counter[str]
    indices: Integers
    files: list[Path]
    boxes: Floats
    dots: Integers
    times: Floats
    dot_px: Floats
    orientations: Integers
    screens: list[Screen]
    motion: Floats


class DamagedSubject(InputError):
    """Nothing in this folder can be used, which says nothing of the other subjects."""


def is_subject(folder: Path) -> bool:
    return any((folder / f"{name}.json").is_file() for name in ("frames", "appleFace", "dotInfo"))


def count_frames(folder: Path) -> int:
    """The files that are there, for a subject whose lists cannot be believed."""
    return sum(1 for _ in (folder / FRAMES_FOLDER).glob("[!.]*"))


def read_info(folder: Path) -> tuple[str, str]:
    """The split and the device's name. Either is empty where info.json does not give it."""
    info = _read_json(folder / "info.json", dict)
    return str(info.get("Dataset") or ""), str(info.get("DeviceName") or "")


def read_subject(folder: str | Path, screen: Screen | None = None) -> Subject:
    """`screen`, upright and with its camera, stands in for a device that is not known."""
    folder = Path(folder)
    names = _read_json(folder / "frames.json", list)
    files = {name: _read_json(folder / f"{name}.json", dict) for name in _FIELDS}
    arrays = [_array(name, files[name], f) for name in _FIELDS for f in _FIELDS[name]]
    lengths = {len(names), *map(len, arrays)}
    if len(lengths) > 1:
        # Nothing says which entry was lost, and a guess would pair frames with the wrong dots.
        raise DamagedSubject(
            f"its arrays have unequal lengths, from {min(lengths)} to {max(lengths)} entries"
        )
    table = np.column_stack(arrays)
    boxes, dots, poses = table[:, :15].reshape(-1, 3, 5).copy(), table[:, 15:19], table[:, 19:]
    detected = (boxes[..., 4] == 1).all(axis=1)
    sane = (np.abs(boxes) < _MAX_PX).all(axis=(1, 2)) & (boxes[..., 2:4] > 1).all(axis=(1, 2))
    boxes[:, 1:, :2] += boxes[:, :1, :2]
    labelled = (np.abs(dots) < _MAX_PX).all(axis=1) & np.isin(poses[:, 2], (1, 2, 3, 4))
    labelled &= ((poses[:, :2] >= 1) & (poses[:, :2] < _MAX_PX)).all(axis=1)
    reach = poses[:, :2] * (0.5 + _OFF_SCREEN)
    labelled &= (np.abs(dots[:, 2:] - poses[:, :2] / 2) <= reach).all(axis=1)
    rows = np.flatnonzero(detected & sane & labelled)
    faults = Counter(
        invalid_box=int((~(detected & sane)).sum()),
        invalid_target=int((detected & sane & ~labelled).sum()),
    )
    in_cm = [_array("dotInfo", {f: [], **files["dotInfo"]}, f) for f in ("XCam", "YCam")]
    whole = all(len(axis) == len(names) for axis in in_cm)
    camera_cm = np.column_stack(in_cm) if whole else np.full((len(names), 2), np.nan)
    screens = {}
    for pose in np.unique(poses[rows], axis=0):
        on_it = labelled & (poses == pose).all(axis=1)
        width, height, orientation = map(int, pose)
        screens[tuple(pose)] = _screen(
            folder, (width, height, orientation), dots[on_it, 2:], camera_cm[on_it], screen
        )
    return Subject(
        n_frames=len(names),
        faults=faults,
        indices=rows,
        # Only the name counts, so that a list cannot reach outside its folder.
        files=[folder / FRAMES_FOLDER / Path(str(names[row])).name for row in rows],
        boxes=boxes[rows, :, :4],
        dots=dots[rows, 0].astype(int),
        times=dots[rows, 1],
        dot_px=dots[rows, 2:],
        orientations=poses[rows, 2].astype(int),
        screens=[screens[tuple(pose)] for pose in poses[rows]],
        motion=_motion(folder, dots[rows]),
    )


def _screen(
    folder: Path, pose: Pose, points: Floats, camera_cm: Floats, given: Screen | None
) -> Screen:
    device = read_info(folder)[1]
    screen = (
        listed_screens(folder).get(pose)
        or apple_screen(device, pose)
        or screen_of_dots(pose, points, camera_cm)
    )
    if screen is None and given is not None and given.camera_cm is not None:
        turned = given.turned(QUARTER_TURNS[pose[2]])
        screen = turned if (turned.width_px, turned.height_px) == pose[:2] else None
    if screen is None:
        raise GeometryError(
            f"{folder}: the device '{device}' is unknown, and nothing gives the geometry of its "
            f"screen of {pose[0]}x{pose[1]} points in orientation {pose[2]}. Give the upright "
            "screen with `screen_px`, `screen_cm` and `camera_at`, or put a setups.csv in the "
            "folder."
        )
    return screen


def _motion(folder: Path, dots: Floats) -> Floats:
    try:
        return motion_at(_read_json(folder / "motion.json", list), dots[:, 0], dots[:, 1])
    except DamagedSubject:  # Motion is optional, and training says how many frames have it.
        return np.zeros((len(dots), N_MOTION))


def _array(name: str, fields: dict[str, Any], field: str) -> Floats:
    values = fields.get(field)
    if not isinstance(values, list):
        raise DamagedSubject(f"{name}.json has no array {field}")
    numbers = [v if isinstance(v, int | float) and abs(v) < 1e300 else math.nan for v in values]
    return np.array(numbers, dtype=float)


def _read_json(path: Path, kind: type) -> Any:
    try:
        if path.stat().st_size > MAX_JSON_BYTES:
            raise DamagedSubject(f"{path.name} is over the limit of {MAX_JSON_BYTES // 2**20} MB")
        content = json.loads(path.read_bytes())
    except OSError as error:
        raise DamagedSubject(f"{path.name} cannot be read ({error.strerror})") from error
    except (ValueError, RecursionError) as error:
        raise DamagedSubject(f"{path.name} is not JSON ({error})") from error
    if not isinstance(content, kind):
        raise DamagedSubject(f"{path.name} does not hold what GazeCapture's does")
    return content
