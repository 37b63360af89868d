"""Correcting a guessed pose against the picture itself, so that errors never add up."""

from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from gazelab.core.arrays import Floats, Image
from gazelab.wearable.surfaces.pose import Fit, Fitter, Pose, corners_of
from gazelab.wearable.surfaces.reference import Reference

FINE_PX, COARSE_PX = 340, 170
"""The visible part of the picture is compared with as many pixels as a square of this side."""

_MOST_POINTS, _FEWEST_POINTS = 120, 12
_SMALLEST_VIEW_PX, _MARGIN_PX, _GRID_PX = 36, 12, 12
_TOLERANCE_PX = 1.5
_WINDOW = 15
_AROUND = (np.mgrid[:_WINDOW, :_WINDOW].reshape(2, -1) - _WINDOW / 2).astype(np.float32)
_STOP = (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 12, 0.03)
_ALIKE = 0.55
# A hand or glare hides a point behind something plain. Another picture shows other detail there.
_PLAIN = 0.15
_LEAST_SEEN, _SURE_AGREEMENT = 0.22, 0.68
# A thing that comes before the picture does so bit by bit. The next slide comes at once.
_KEPT_AGREEMENT, _SUDDEN_DROP = 0.5, 0.2


class GreyFrame:
    """A scene frame, halved as often as is asked for."""

    def __init__(self, index: int, time: float, grey: Image) -> None:
        self.index, self.time, self._halves = index, time, [grey]

    def halved(self, times: int = 0) -> Image:
        while len(self._halves) <= times:
            height, width = (side // 2 for side in self._halves[-1].shape)
            even = self._halves[-1][: 2 * height, : 2 * width]
            half = cv2.resize(even, (width, height), interpolation=cv2.INTER_AREA)
            self._halves.append(np.asarray(half, np.uint8))
        return self._halves[times]

    def part(self, low: Floats, high: Floats, scale: float) -> tuple[Image, Floats, Floats]:
        """The box at about that scale; its corner; and the frame's pixels to one of its own."""
        times = max(int(-np.log2(scale) + 0.3), 0)
        (left, top), (right, bottom) = (np.array([low, high]) / 2**times).astype(int)
        box = self.halved(times)[top:bottom, left:right]
        size = (np.array(box.shape[::-1]) * min(scale * 2**times, 1)).round().astype(int).clip(1)
        step = 2**times * np.array(box.shape[::-1]) / size
        corner = np.array([left, top]) * 2.0**times
        return np.asarray(cv2.resize(box, size.tolist()), np.uint8), corner, step


@dataclass(frozen=True, eq=False)
class Alignment:
    """`agreement` is the share of the visible points that match, of those not plainly covered.

    `shift` is how far the guess was off, in the pixels that were compared.
    """

    fit: Fit
    matched: Floats
    agreement: float
    seen: float
    shift: float

    def is_sure(self, before: float | None) -> bool:
        """`before` is the agreement in the frame before, if the picture was found there."""
        is_gradual = before is not None and before - self.agreement < _SUDDEN_DROP
        least = _KEPT_AGREEMENT if is_gradual else _SURE_AGREEMENT
        return self.agreement >= least and self.seen >= _LEAST_SEEN


def align(
    reference: Reference, frame: GreyFrame, guess: Pose, fitter: Fitter, side: float
) -> Alignment | None:
    """Draw the picture where it is guessed to be, and follow its corners into the frame."""
    if (view := _view(reference, guess)) is None:
        return None
    low, high, magnified = view
    area = (high - low).prod()
    scale = min(side / np.sqrt(area), 1, 1.5 * reference.levels[0].scale.mean() / magnified)
    if (high - low).min() * scale < _WINDOW or area < _SMALLEST_VIEW_PX**2:
        return None
    margin = _MARGIN_PX / scale
    scene, corner, step = frame.part((low - margin).clip(0), high + margin, scale)
    level = reference.level_for(magnified / step.mean())
    size = np.array(scene.shape[::-1])

    # The lens is undone on a coarse grid only.
    cells = -(-size // _GRID_PX) + 2
    grid = (np.mgrid[: cells[0], : cells[1]].T - 0.5) * _GRID_PX
    source = np.nan_to_num(guess.to_surface(grid * step + corner) * level.scale - 0.5, nan=-1e4)
    places = cv2.resize(source.clip(-3e4, 3e4).astype(np.float32), (cells * _GRID_PX).tolist())
    places = places[_GRID_PX:, _GRID_PX:][: size[1], : size[0]]
    drawn = _sampled(level.grey, places, None)

    # A window that crosses the picture's edge would hold the wall in one image and not the other.
    inset = _WINDOW / 2 / level.scale
    points = level.corners
    points = points[((points > inset) & (points < reference.surface.size - inset)).all(axis=1)]
    start = (guess.to_frame(points) - corner) / step
    visible = np.flatnonzero(((start > _WINDOW / 2) & (start < size - _WINDOW / 2)).all(axis=1))
    points, start = points[visible[:_MOST_POINTS]], start[visible[:_MOST_POINTS]]
    if len(points) < _FEWEST_POINTS:
        return None
    end, followed = follow(_even(drawn), _even(scene), start, levels=2)
    expected = _patches(drawn, start)
    alike = np.flatnonzero(followed & (_likeness(expected, _patches(scene, end)) > _ALIKE))
    if len(alike) < _FEWEST_POINTS:
        return None
    fit = fitter(points[alike], end[alike] * step + corner, _TOLERANCE_PX * step.mean())
    if fit is None or len(agreeing := alike[fit.inliers]) < _FEWEST_POINTS:
        return None

    fitted = (fit.pose.to_frame(points) - corner) / step
    found = _patches(scene, fitted)
    agrees = _likeness(expected, found) > _ALIKE
    agrees[agreeing] = True
    contrast = _length(found) / _length(expected)
    in_view = ((fitted > 0) & (fitted < size)).all(axis=1)
    differs = ~agrees & in_view & (contrast > _PLAIN * np.median(contrast[agreeing]))
    agreement = len(agreeing) / (len(agreeing) + differs.sum())
    shift = float(np.sort(np.hypot(*(fitted - start)[agreeing].T))[len(agreeing) * 9 // 10])
    return Alignment(fit, points[agreeing], agreement, len(agreeing) / len(points), shift)


def carried(
    reference: Reference, pose: Pose, earlier: GreyFrame, frame: GreyFrame, fitter: Fitter
) -> Pose | None:
    """The pose moved along with the scene, which reaches further than `align` does."""
    if (view := _view(reference, pose)) is None:
        return None
    times = max(round(np.log2(pose.camera.size[0] / 400)), 0)
    before, after = earlier.halved(times), frame.halved(times)
    if before.shape != after.shape:
        return None
    start = np.mgrid[1:8, 1:8].T.reshape(-1, 2) / 8 * (view[1] - view[0]) + view[0]
    end, followed = follow(before, after, start / 2**times, levels=4)
    points = pose.to_surface(start)
    followed &= np.isfinite(points).all(axis=1)
    if followed.sum() < _FEWEST_POINTS:
        return None
    moves = start[followed], end[followed] * 2**times
    motion, _ = cv2.estimateAffinePartial2D(*moves, ransacReprojThreshold=2.0 * 2**times)
    if motion is None:
        return None
    fit = fitter(points[followed], moves[0] @ motion[:, :2].T + motion[:, 2], 1, robust=False)
    return fit.pose if fit else None


def follow(first: Image, second: Image, points: Floats, levels: int) -> tuple[Floats, NDArray[Any]]:
    start = (points - 0.5).astype(np.float32)
    end, found, _ = cv2.calcOpticalFlowPyrLK(
        first, second, start, start.copy(), None, None, (_WINDOW, _WINDOW), levels, _STOP
    )
    return end.reshape(-1, 2).astype(float) + 0.5, found.ravel() == 1


_ACROSS = np.mgrid[:13, :13].T.reshape(-1, 2) / 12


def _view(reference: Reference, pose: Pose) -> tuple[Floats, Floats, float] | None:
    """The box of the picture's visible part, and the frame's pixels to one of the reference's."""
    frame, size = np.array(pose.camera.size, dtype=float), reference.surface.size
    # Points of the picture that are in the frame, and points of the frame that are on the picture
    on_surface = np.concatenate(
        [_ACROSS * size, pose.to_surface(_ACROSS * frame), corners_of(size)]
    )
    shown = pose.to_frame(on_surface)
    is_both = (on_surface >= 0) & (on_surface <= size) & (shown > -1) & (shown < frame + 1)
    if (both := is_both.all(axis=1)).sum() < 4:
        return None
    magnified = pose.scale_at(on_surface[both].mean(axis=0))
    if not magnified > 0:
        return None
    return shown[both].min(axis=0).clip(0), np.minimum(shown[both].max(axis=0), frame), magnified


def _even(grey: Image) -> Image:
    """With the same brightness and contrast everywhere, whatever the light."""
    smooth, around = cv2.GaussianBlur(grey, (3, 3), 0), cv2.blur(grey, (25, 25))
    contrast = cv2.blur(cv2.absdiff(smooth, around), (25, 25))
    gains = 36 / (np.arange(256, dtype=np.float32) + 0.15 * cv2.mean(contrast)[0] + 0.7)
    detail = cv2.subtract(smooth, around, dtype=cv2.CV_32F) * cv2.LUT(contrast, gains)
    return np.asarray(cv2.addWeighted(detail, 1, detail, 0, 128, dtype=cv2.CV_8U), np.uint8)


def _patches(grey: Image, points: Floats) -> NDArray[np.float32]:
    """The window around each point as a row, less its mean."""
    x, y = np.fmin(points, 3e4).clip(-99).astype(np.float32).T[..., None]
    rows = _sampled(grey, x + _AROUND[0], y + _AROUND[1]).astype(np.float32)
    return np.asarray(rows - rows.mean(axis=1, keepdims=True))


def _sampled(grey: Image, first: Any, second: Any) -> Image:
    found = cv2.remap(grey, first, second, cv2.INTER_LINEAR, None, cv2.BORDER_REPLICATE)
    return np.asarray(found, np.uint8)


def _likeness(first: NDArray[np.float32], second: NDArray[np.float32]) -> NDArray[np.float32]:
    return np.asarray(np.vecdot(first, second) / (_length(first) * _length(second)))


def _length(rows: NDArray[np.float32]) -> NDArray[np.float32]:
    return np.asarray(np.sqrt(np.vecdot(rows, rows) + 1))
