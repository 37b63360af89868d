"""A made-up headset with known truth. It shares no code with the model that is fitted to it."""

import cv2
import numpy as np
import polars as pl

from gazelab.media import write_video
from tests.wearable.plain_eyes import plain_eye, write_film

SIZE = (1280, 720)
GRID = np.array([(x, y) for y in (150, 360, 570) for x in (280, 520, 760, 1000)], dtype=float)


def pupil_of(targets, seed=0):
    """Where an eye camera below the eye sees the pupil, for points of a pinhole scene camera."""
    rng = np.random.default_rng(seed)
    rays = np.column_stack(
        [(np.asarray(targets) - np.divide(SIZE, 2)) / 800, np.ones(len(targets))]
    )
    sights = rays / np.linalg.norm(rays, axis=1, keepdims=True) * 1500 - [31, 20, -15]  # mm
    pupils = 10.5 * sights / np.linalg.norm(sights, axis=1, keepdims=True)
    turn = np.array([rng.uniform(0.2, 0.6), rng.uniform(-0.4, 0.4), rng.uniform(-0.3, 0.3)])
    lens = np.array([[170.0, 0, 160], [0, 170, 120], [0, 0, 1]])
    place = np.array([rng.uniform(-3, 3), rng.uniform(-3, 3), rng.uniform(35, 50)])
    return cv2.projectPoints(pupils * [-1, 1, -1], turn, place, lens, None)[0][:, 0]


def table(times, points):
    return pl.DataFrame({"time": np.asarray(times, float), "x": points[:, 0], "y": points[:, 1]})


def texture(width, height, seed=0):
    noise = np.random.default_rng(seed).random((height // 8, width // 8, 1)).repeat(3, axis=2)
    return cv2.resize(
        (255 * noise).astype(np.uint8), (width, height), interpolation=cv2.INTER_CUBIC
    )


def numbered_video(path, count, fps=10, size=(64, 36), first=0):
    """Frame n is the grey 8 n, so that a decoded frame tells which it is."""
    with write_video(path) as add:
        for index in range(count):
            add(np.full((size[1], size[0], 3), 8 * (first + index) % 256, np.uint8), index / fps)
    return path


def write_headset(folder, late_frames=0):
    """`headset/`, `marks.csv` and `checks.csv`; gives the ten targets, looked at for 0.3 s each.

    The headset slips before the last two.
    """
    targets = np.vstack([GRID[[0, 1, 3, 4, 6, 8, 10, 11]], [[640, 360], [400, 480]]])
    pupils = pupil_of(targets, 3)
    pupils = (pupils - pupils.mean(axis=0)) * 1.5 + [160, 120]
    pupils[8:] += [2, -1]
    looks = [picture for x, y in pupils for picture in [plain_eye(x, y)] * 3]
    write_film(folder / "headset/eye video.mp4", [*looks, plain_eye(shut=True)])
    write_film(folder / "headset/world video.mp4", [texture(640, 360)[..., 0]] * (31 + late_frames))
    rows = [f"{late_frames + 1 + 3 * n};{x};{y}" for n, (x, y) in enumerate(targets / 2)]
    (folder / "marks.csv").write_text("\n".join(["Frame;X;Y", *rows[:8]]))
    (folder / "checks.csv").write_text("\n".join(["Frame;X;Y", rows[8]]))
    return targets / 2
