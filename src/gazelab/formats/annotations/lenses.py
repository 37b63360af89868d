"""The scene camera's lens, from the files in which glasses keep it."""

import math
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import msgpack
import numpy as np

from gazelab.core.errors import InputError
from gazelab.formats.pupil_labs.core import recording_file
from gazelab.formats.source import Source
from gazelab.media.lens import Lens

LENS_FILES = ("world.intrinsics", "calibration.bin", "scene_camera.json", "recording.g3")
_SAME_SHAPE = 0.01
_NEON_FRAME, _INVISIBLE_FRAME = (1600, 1200), (1088, 1080)


def find_lens(folders: Iterable[Path], size: tuple[int, int]) -> Lens | None:
    """The first lens that these folders hold for frames of `size`."""
    for folder in folders:
        for name in LENS_FILES:
            source = recording_file(Source(folder / "world"), name)
            if source and (lens := _lens_in(source, size)):
                return lens
    return None


def read_lens(path: str | Path, size: tuple[int, int]) -> Lens:
    """One of `LENS_FILES`, or JSON with `camera_matrix` and `dist_coefs`, for frames of `size`."""
    if lens := _lens_in(Source(Path(path)), size):
        return lens
    raise InputError(
        f"{path} has no lens for frames of {size[0]} x {size[1]}. Give the scene camera's "
        f"{' or '.join(LENS_FILES)}, or leave `lens` out."
    )


def _lens_in(source: Source, size: tuple[int, int]) -> Lens | None:
    with source.parsing():
        lenses = [_lens(camera, size) for camera in _cameras(source)]
    if not all(np.isfinite([*one.focal, *one.centre, *one.distortion]).all() for one in lenses):
        raise source.damaged("the lens has a value that is no number")
    if any(min(*one.focal, *one.size) <= 0 for one in lenses):
        raise source.damaged("the lens has no focal length or no size")
    # Pupil Core crops its sensor differently for each size, so the very size comes first.
    for lens in sorted(lenses, key=lambda one: one.size != size):
        if math.isclose(lens.size[0] / lens.size[1], size[0] / size[1], rel_tol=_SAME_SHAPE):
            return lens.scaled_to(size)
    return None


def _cameras(source: Source) -> list[dict[str, Any]]:
    if source.path.suffix == ".intrinsics":
        stored = msgpack.unpackb(source.content(2**20), strict_map_key=False)
        return [camera for camera in stored.values() if isinstance(camera, dict)]
    if source.path.suffix == ".bin":
        # Neon: a version byte and a serial number of six come first.
        values = np.frombuffer(source.head, "<f8", count=17, offset=7)
        camera = {"camera_matrix": values[:9], "dist_coefs": values[9:], "resolution": _NEON_FRAME}
        return [camera] * bool(values[8] == 1)
    facts = source.json()
    if source.path.suffix != ".g3":
        return [facts]
    if not (tobii := facts.get("scenecamera", {}).get("camera-calibration")):
        return []
    (fx, fy), (cx, cy) = tobii["focal-length"], tobii["principal-point"]
    k1, k2, *k3 = tobii["radial-distortion"]
    terms = [k1, k2, *tobii["tangential-distortion"], *k3]
    matrix = [fx, 0, cx, 0, fy, cy, 0, 0, 1]
    return [{"camera_matrix": matrix, "dist_coefs": terms, "resolution": tobii["resolution"]}]


def _lens(camera: dict[str, Any], size: tuple[int, int]) -> Lens:
    fx, _, cx, _, fy, cy, *_ = np.asarray(camera["camera_matrix"], float).reshape(9).tolist()
    terms = camera["distortion_coefficients" if "dist_coefs" not in camera else "dist_coefs"]
    # Pupil Cloud states no size. The principal point tells which of its cameras it is.
    fits = (own for own in (_NEON_FRAME, _INVISIBLE_FRAME) if abs(2 * cx / own[0] - 1) < 0.1)
    stated = next(fits, size) if "serial_number" in camera else size
    width, height = map(int, camera.get("resolution", stated))
    distortion = tuple(np.asarray(terms, float).ravel().tolist())
    return Lens(
        (width, height), (fx, fy), (cx, cy), distortion, camera.get("cam_type") == "fisheye"
    )
