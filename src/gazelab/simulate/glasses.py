"""A scene camera's view of a flat picture, with its true place in each frame."""

import json
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

import cv2
import numpy as np
import polars as pl

from gazelab.core.arrays import Floats, Image
from gazelab.media import write_video
from gazelab.media.lens import Lens

_EXPOSURE_STEPS = 9
_SACCADE_S = 0.04


@dataclass(frozen=True, eq=False)
class Wearer:
    """Someone who sways and turns their head in front of a picture that is one unit wide.

    Attributes:
        lens: The scene camera's.
        seed: Of the motion.
        distance: The mean distance, in the picture's widths.
        place: Where the picture's centre hangs, right of and below straight ahead.
        turn_deg: How far the head turns to each side.
        slant_deg: How far the wearer gets from facing the picture.
        away: Degrees by which the head is turned further at each time.
    """

    lens: Lens
    seed: int = 0
    distance: float = 1.2
    place: tuple[float, float] = (0.0, 0.0)
    turn_deg: float = 12.0
    slant_deg: float = 25.0
    away: Callable[[float], float] = field(default=lambda _: 0.0)

    def matrix(self, time: float, size: Floats) -> Floats:
        """From pixels of a picture of that size, to pixels of a frame without distortion."""
        rates, phases = self._waves
        yaw, pitch, roll, slant, tilt, depth = (
            np.sin(2 * np.pi * rates * time + phases) @ [0.65, 0.27, 0.08]
        ).tolist()
        head = _turned(0.6 * self.turn_deg * pitch, self.turn_deg * yaw + self.away(time), 6 * roll)
        wall = _turned(0.4 * self.slant_deg * tilt, self.slant_deg * slant, 0)
        centre = wall @ [*self.place, 0] + [0, 0, self.distance * (1 + 0.25 * depth)]
        plane = np.column_stack([wall[:, 0], wall[:, 1], centre])
        units = np.array([[1, 0, -size[0] / 2], [0, 1, -size[1] / 2], [0, 0, size[0]]]) / size[0]
        (fx, fy), (cx, cy) = self.lens.focal, self.lens.centre
        return np.asarray(np.array([[fx, 0, cx], [0, fy, cy], [0, 0, 1]]) @ head @ plane @ units)

    def sees(self, times: Floats, points: Floats, size: Floats) -> Floats:
        """Where the frame shows a point of the picture at each time."""
        shown = np.array(
            [
                self.matrix(time, size) @ [*point, 1]
                for time, point in zip(times, points, strict=True)
            ]
        )
        return self.lens.distort(shown[:, :2] / np.where(shown[:, 2:] > 0, shown[:, 2:], np.nan))

    def draw(self, scene: Image, picture: Image, time: float, exposure_s: float = 0.0) -> Image:
        """The scene with the picture in it, smeared by the motion during the exposure."""
        size = np.array(picture.shape[1::-1], dtype=float)
        grid = np.mgrid[:9, :9].T.reshape(-1, 2) / 8 * size
        shown = self.sees(np.full(len(grid), time), grid, size)
        if not len(shown := shown[np.isfinite(shown).all(axis=1)]):
            return scene
        frame = np.array(self.lens.size)
        left, top = (shown.min(axis=0) - 60).clip(0, frame).astype(int)
        right, bottom = (shown.max(axis=0) + 60).clip(0, frame).astype(int)
        if min(right - left, bottom - top) < 1:
            return scene
        # A camera averages over each of its pixels.
        shrink = min(1.0, 1.3 * float(np.ptp(shown, axis=0).max()) / size.max())
        small_size = (size * shrink).round().astype(int).clip(1)
        small = cv2.resize(picture, small_size.tolist(), interpolation=cv2.INTER_AREA)
        scale = small_size / size
        to_small = np.array([[scale[0], 0, -0.5], [0, scale[1], -0.5], [0, 0, 1]])
        back = to_small @ np.linalg.inv(self.matrix(time, size))
        places = cv2.perspectiveTransform(self._straight[top:bottom, left:right], back)
        layer = cv2.remap(cv2.cvtColor(small, cv2.COLOR_RGB2RGBA), places, None, cv2.INTER_LINEAR)
        ends = self.sees(time + np.array([-0.5, 0.5]) * exposure_s, np.array([size / 2] * 2), size)
        if 1 < np.hypot(*(smear := ends[1] - ends[0])) < frame[0] / 10:
            layer = cv2.filter2D(layer, -1, _streak(smear))
        scene = scene.copy()
        hidden = cv2.multiply(
            scene[top:bottom, left:right], cv2.merge([255 - layer[..., 3]] * 3), scale=1 / 255
        )
        scene[top:bottom, left:right] = cv2.add(hidden, cv2.cvtColor(layer, cv2.COLOR_RGBA2RGB))
        return scene

    @cached_property
    def _waves(self) -> tuple[Floats, Floats]:
        random = np.random.default_rng(self.seed)
        rates = random.uniform(0.7, 1.3, (6, 3)) * [0.12, 0.5, 1.6]
        rates[3:] *= 0.3  # The body is slower than the head.
        return rates, random.uniform(0, 2 * np.pi, (6, 3))

    @cached_property
    def _straight(self) -> np.ndarray:
        width, height = self.lens.size
        straight = self.lens.undistort(np.mgrid[:width, :height].T + 0.5)
        return np.ascontiguousarray(np.nan_to_num(straight, nan=1e6), dtype=np.float32)


def looks_at(times: Floats, places: Floats, seed: int = 0) -> Floats:
    """The gaze at each time, as it jumps between `places` at random, after 250 to 600 ms."""
    random = np.random.default_rng(seed)
    ends = np.cumsum(random.uniform(0.25, 0.6, int((times[-1] - times[0]) / 0.25) + 2)) + times[0]
    chosen = places[random.integers(len(places), size=len(ends))].repeat(2, axis=0)
    knots = np.stack([np.append(times[0], ends[:-1]), ends - _SACCADE_S], axis=1).ravel()
    return np.stack([np.interp(times, knots, axis) for axis in chosen.T], axis=1)


def write_glasses(
    folder: Path,
    frames: Iterable[tuple[Image, float]],
    times: Floats,
    gaze: Floats,
    lens: Lens | None,
) -> Path:
    """A recording's folder: `gaze.csv` in pixels, `gaze.mp4`, and the `lens` if there is one."""
    folder.mkdir(parents=True, exist_ok=True)
    with write_video(folder / "gaze.mp4", overwrite=True) as add:
        for image, time in frames:
            add(image, time)
    table = pl.DataFrame({"time": times, "x": gaze[:, 0], "y": gaze[:, 1]})
    table.fill_nan(None).write_csv(folder / "gaze.csv")
    if lens:
        (fx, fy), (cx, cy) = lens.focal, lens.centre
        camera = {
            "camera_matrix": [[fx, 0, cx], [0, fy, cy], [0, 0, 1]],
            "dist_coefs": lens.distortion,
            "cam_type": "fisheye" if lens.fisheye else "radial",
        }
        (folder / "scene_camera.json").write_text(json.dumps(camera), encoding="utf-8")
    return folder


def _turned(*degrees: float) -> Floats:
    return np.asarray(cv2.Rodrigues(np.radians(degrees))[0])


def _streak(smear: Floats) -> Floats:
    reach = int(np.abs(smear).max() / 2) + 1
    along = np.linspace(-0.5, 0.5, _EXPOSURE_STEPS * reach)[:, None] * smear
    edges = np.arange(-reach - 0.5, reach + 1)
    kernel = np.histogram2d(along[:, 1], along[:, 0], edges)[0]
    return np.asarray(kernel / kernel.sum())


def poster(seed: int = 0, size: tuple[int, int] = (600, 450)) -> Image:
    """Coloured shapes of all sizes, which differ with the seed."""
    random, image = np.random.default_rng(seed), np.full((size[1], size[0], 3), 235, np.uint8)
    for reach in np.geomspace(0.2, 0.015, 160) * max(size):
        corners = random.uniform(0, size) + random.uniform(-reach, reach, (3, 2))
        colour = random.integers(20, 256, 3).tolist()
        cv2.fillPoly(image, [corners.astype(np.int32)], colour, cv2.LINE_AA)
    return image
