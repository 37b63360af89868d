"""Reading a subject's folder in GazeCapture's layout: the public set, and gazelab's exports."""

import json
import math
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from gazelab.core.arrays import Floats, Integers
from gazelab.core.errors import GeometryError, InputError
from gazelab.core.screen import Screen
from gazelab.formats.device_motion import N_MOTION, motion_at
from gazelab.formats.gazecapture_devices import (
    QUARTER_TURNS,
    Pose,
    apple_screen,
    listed_screens,
    screen_of_dots,
)
from gazelab.formats.gazecapture_layout import FRAMES_FOLDER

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
            "screen with --screen, --screen-cm and --camera-at, or put a setups.csv in the folder."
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
