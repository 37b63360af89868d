"""Where a flat surface lies in a scene frame, and fitting that to matched points.

Points count from the top left corner of the first pixel, so they are OpenCV's plus a half.
"""

from dataclasses import dataclass, replace
from typing import Self

import cv2
import numpy as np

from gazelab.core.arrays import Booleans, Floats
from gazelab.media.lens import Lens

_BEND_SD, _SETTLED_BEND_SD = 0.1, 0.003
_BENDS = (-0.7, 0.1)
_FRESH = 0.1  # One frame's errors are much like the last one's, so each adds little knowledge.
_ROUNDS = 2
_NEAR_SHARE, _FAR_WEIGHT = 0.15, 0.01
_LEAST_NOISE = 0.1  # Of the tolerance. A few points can fit better than they were measured.


@dataclass(frozen=True)
class SceneCamera:
    """Without a `lens`, its distortion is a `bend`: the one term of the division model."""

    size: tuple[int, int]
    lens: Lens | None = None

    @property
    def centre(self) -> Floats:
        return np.asarray(np.divide(self.size, 2))

    @property
    def reach(self) -> float:
        return float(np.hypot(*self.centre))

    def straighten(self, points: Floats, bend: Floats | float) -> Floats:
        """From the frame, to half diagonals from the centre of a frame with no distortion."""
        if self.lens:
            return (self.lens.undistort(points) - self.centre) / self.reach
        seen = (points - self.centre) / self.reach
        gain = 1 + np.asarray(bend) * (seen**2).sum(axis=-1)
        return np.asarray(seen / np.where(gain > 0.05, gain, np.nan)[..., None])

    def show(self, straight: Floats, bend: Floats | float) -> Floats:
        if self.lens:
            return self.lens.distort(straight * self.reach + self.centre)
        return _bent(straight, bend)[0] * self.reach + self.centre


@dataclass(frozen=True, eq=False)
class Pose:
    """The homography from the surface to `SceneCamera.straighten`'s plane: one, or one a point."""

    camera: SceneCamera
    matrix: Floats
    bend: Floats | float = 0.0

    def to_frame(self, points: Floats) -> Floats:
        return self.camera.show(project(self.matrix, points), self.bend)

    def to_surface(self, points: Floats) -> Floats:
        return project(
            np.asarray(np.linalg.inv(self.matrix)), self.camera.straighten(points, self.bend)
        )

    def scale_at(self, point: Floats) -> float:
        """Frame pixels to one unit of the surface, at this point of it."""
        shown = self.to_frame(point + 1e-3 * np.eye(3)[:, 1:])
        (a, b), (c, d) = shown[1:] - shown[0]
        return float(np.sqrt(abs(a * d - b * c)) / 1e-3)

    def moved_on(self, earlier: Self) -> "Pose":
        """As it would be after moving once more as it did from `earlier`."""
        step = self.matrix @ np.linalg.inv(earlier.matrix)
        return Pose(self.camera, step @ self.matrix, self.bend)


@dataclass(frozen=True, eq=False)
class Fit:
    """`error` is the inliers' root mean square distance from the fit, in frame pixels.

    `straight` are the fitted points, which the measured ones `miss`, each with its `weight`.
    """

    pose: Pose
    inliers: Booleans
    error: float
    covariance: Floats
    straight: Floats
    miss: Floats
    weights: Floats

    def near(self, point: Floats) -> Pose:
        """The pose that suits the points around this one best. It makes up for some of a page's
        curve, a rolling shutter, and a lens that is not quite as its model has it."""
        distance = np.hypot(*(self.straight - project(self.pose.matrix, point)).T)
        reach = np.sort(distance)[int(_NEAR_SHARE * len(distance))]
        weights = self.weights * (_FAR_WEIGHT + np.exp(-((distance / reach) ** 2)))
        rows = _slopes(self.straight, self.pose.bend)[1][..., :8].reshape(-1, 8)
        weighted = rows.T * weights.repeat(2)
        step = np.linalg.solve(weighted @ rows + 1e-12 * np.eye(8), weighted @ self.miss.ravel())
        return replace(self.pose, matrix=_stepped(self.pose.matrix, step))

    def uncertainty_at(self, point: Floats) -> float:
        """The standard error of a point of the surface, in frame pixels. It grows with the distance
        from the points that were matched."""
        slopes = _slopes(project(self.pose.matrix, point[None]), self.pose.bend)[1][0]
        return (
            float(np.sqrt(np.trace(slopes @ self.covariance @ slopes.T))) * self.pose.camera.reach
        )


class Fitter:
    """Fits poses. If the lens is unknown, it learns the bend from those that are accepted."""

    def __init__(self, camera: SceneCamera) -> None:
        self.camera, self._bend = camera, 0.0
        self._knowledge = _BEND_SD**-2 if camera.lens is None else 1e18

    def __call__(
        self, on_surface: Floats, in_frame: Floats, tolerance: float, *, robust: bool = True
    ) -> Fit | None:
        """If `robust`, points more than `tolerance` frame pixels off are left out.

        None if there are too few, or if the surface would be seen from behind.
        """
        camera, bend, reach = self.camera, self._bend, tolerance / self.camera.reach
        straight = camera.straighten(in_frame, bend)
        usable = np.isfinite(straight).all(axis=1)
        if usable.sum() < 4:
            return None
        points = on_surface[usable]
        matrix, _ = cv2.findHomography(
            points, straight[usable] * camera.reach, cv2.RANSAC * robust, tolerance, maxIters=600
        )
        if matrix is None or not np.isfinite(matrix).all():
            return None
        matrix = np.diag([1, 1, camera.reach]) @ matrix
        matrix *= np.sign(matrix[2] @ [*points.mean(axis=0), 1])
        seen = camera.straighten(in_frame[usable], 0.0)
        for done in range(_ROUNDS + 1):
            shown, slopes = _slopes(project(matrix, points), bend)
            miss = np.nan_to_num(seen - shown, nan=1.0)
            distance = np.hypot(*miss.T)
            weights = (1 - (robust * distance / (1.5 * reach)).clip(0, 1) ** 2) ** 2
            if (weights > 0).sum() < 4:
                return None
            squares = weights @ distance**2
            noise = max(squares / max(2 * weights.sum() - 8, 1), (_LEAST_NOISE * reach) ** 2)
            rows = np.nan_to_num(slopes).reshape(-1, 9)
            weighted = rows.T * weights.repeat(2) / noise
            covariance = np.linalg.inv(weighted @ rows + np.diag([*[1e-3] * 8, self._knowledge]))
            if done < _ROUNDS:
                pull = weighted @ miss.ravel()
                pull[8] += self._knowledge * (self._bend - bend)
                step = covariance @ pull
                matrix = _stepped(matrix, step)
                bend = float(np.clip(bend + step[8], *_BENDS))
        if not np.linalg.det(matrix) > 0 or np.linalg.cond(matrix) > 1e12:
            return None
        inliers = np.zeros(len(in_frame), dtype=bool)
        inliers[usable] = distance < reach
        error = float(np.sqrt(squares / weights.sum())) * camera.reach
        pose = Pose(camera, matrix / np.abs(matrix).max(), bend)
        # What the whole fit misses by a little may still be right in its own neighbourhood.
        loose = (1 - (distance / (3 * reach)).clip(0, 1) ** 2) ** 2 if robust else weights
        used = (project(matrix, points)[loose > 0], miss[loose > 0], loose[loose > 0])
        return Fit(pose, inliers, error, covariance, *used)

    def accept(self, fit: Fit) -> None:
        if self.camera.lens is None:
            gained = max(1 / fit.covariance[8, 8] - self._knowledge, 0)
            self._bend = float(fit.pose.bend)
            self._knowledge = min(self._knowledge + _FRESH * gained, _SETTLED_BEND_SD**-2)


def project(matrix: Floats, points: Floats) -> Floats:
    """NaN beyond the horizon."""
    if matrix.ndim == 2:
        moved = points @ matrix[:, :2].T + matrix[:, 2]
    else:
        moved = np.vecdot(matrix[..., :2], points[..., None, :]) + matrix[..., 2]
    return np.asarray(moved[..., :2] / np.where(moved[..., 2:] > 0, moved[..., 2:], np.nan))


def corners_of(size: Floats) -> Floats:
    """Clockwise from the top left."""
    return np.asarray(np.array([[0, 0], [1, 0], [1, 1], [0, 1]]) * size)


def _stepped(matrix: Floats, step: Floats) -> Floats:
    return np.asarray((np.eye(3) + np.append(step[:8], 0).reshape(3, 3)) @ matrix)


def _bent(straight: Floats, bend: Floats | float) -> tuple[Floats, Floats, Floats]:
    """The points, their gain, and its slope against bend x radius squared."""
    inner = 1 - 4 * np.asarray(bend) * (straight**2).sum(axis=-1)
    root = np.sqrt(np.where(inner > 0, inner, np.nan))[..., None]
    gain = 2 / (1 + root)
    return straight * gain, gain, gain**2 / root


def _slopes(straight: Floats, bend: Floats | float) -> tuple[Floats, Floats]:
    """The bent points, and n x 2 x 9: how they move with a small homography and with the bend."""
    shown, gain, slope = _bent(straight, bend)
    slopes = np.zeros((len(straight), 2, 9))
    slopes[:, 0, :2] = slopes[:, 1, 3:5] = straight
    slopes[:, 0, 2] = slopes[:, 1, 5] = 1
    outer = straight[:, :, None] * straight[:, None, :]
    slopes[:, :, 6:8] = -outer
    slopes = (gain[..., None] * np.eye(2) + 2 * bend * slope[..., None] * outer) @ slopes
    slopes[:, :, 8] = straight * slope * (straight**2).sum(axis=1, keepdims=True)
    return shown, slopes
