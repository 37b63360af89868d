"""Finding surfaces by their AprilTag or ArUco markers."""

from collections.abc import Collection, Sequence
from functools import cache
from typing import Any

import cv2
import numpy as np

from gazelab.core.arrays import Floats, Image
from gazelab.formats.annotations.markers import (
    DEFAULT_FAMILY,
    FAMILIES,
    MarkerLayout,
    Markers,
)
from gazelab.wearable.surfaces.alignment import GreyFrame
from gazelab.wearable.surfaces.pose import Fit, Fitter
from gazelab.wearable.surfaces.track import Track

_ENLARGED_PX, _SMALLEST_PX, _MOST_SECOND_LOOKS = 64, 10, 24
MARKER_LIMIT, _TOLERANCE = 0.01, 0.002  # Of the frame's width
_MISPLACED = 0.25  # Of a marker's side
_REMEMBERED_S = 0.5


def find_markers(grey: Image, families: Collection[str] = (DEFAULT_FAMILY,)) -> Markers:
    """Find markers in a picture, down to some 16 pixels a side.

    Args:
        grey: Rows x columns.
        families: Such as "tag36h11" or "aruco4x4".

    Returns:
        By family and id, four corners in pixels, clockwise. An id that is seen twice is left out.
    """
    found: Markers = {}
    for family in families:
        seen, doubtful = _detect(grey, family)
        squares = [corners for corners in doubtful if _may_be_marker(corners)]
        for corners in sorted(squares, key=_side)[-_MOST_SECOND_LOOKS:]:
            seen += _closer_look(grey, family, corners)
        for number in {number for number, _ in seen}:
            first, *others = (corners for one, corners in seen if one == number)
            if all(np.hypot(*(first - other).mean(axis=0)) < _side(first) for other in others):
                found[family, number] = first
    return found


class MarkerFinder:
    """Takes a video's frames in order, or the markers that were found in them."""

    def __init__(self, layouts: Sequence[MarkerLayout], tracks: Sequence[Track]) -> None:
        self.layouts = [*layouts]
        self._surfaces = [
            (layout, track, Fitter(track.camera))
            for layout, track in zip(layouts, tracks, strict=True)
        ]
        self._families = {family for layout in layouts for family, _ in layout.markers}
        self._wanted = {marker for layout in layouts for marker in layout.markers}
        self._last: dict[tuple[str, int], tuple[float, Floats]] = {}
        self.seen: set[tuple[str, int]] = set()

    def add(self, frame: GreyFrame) -> None:
        grey = frame.halved()
        found = find_markers(grey, self._families)
        for marker, (time, corners) in self._last.items():
            if marker not in found and frame.time - time < _REMEMBERED_S:
                again = dict(_closer_look(grey, marker[0], corners, margin=1.5))
                found |= {marker: again[marker[1]]} if marker[1] in again else {}
        self._last |= {one: (frame.time, found[one]) for one in self._wanted & found.keys()}
        self.add_found(frame.index, found)

    def add_found(self, frame: int, found: Markers) -> None:
        self.seen |= found.keys()
        for layout, track, fitter in self._surfaces:
            own = [marker for marker in layout.markers if marker in found]
            # One marker alone cannot say how a surface many times its size is slanted.
            if len(own) < min(2, len(layout.markers)):
                continue
            on_surface, in_frame = (
                np.array([all_[m] for m in own]) for all_ in (layout.markers, found)
            )
            if not layout.knows_turns and len(own) > 1:
                on_surface = _turned_to_fit(on_surface, in_frame)
            if fitted := _fit(fitter, on_surface, in_frame):
                fitter.accept(fitted[0])
                track.add(frame, *fitted)

    def tracks(self) -> list[Track]:
        return [track for _, track, _ in self._surfaces]


def _fit(fitter: Fitter, on_surface: Floats, in_frame: Floats) -> tuple[Fit, Floats] | None:
    """By least squares. A marker that is not where the layout has it is left out, if most are."""
    tolerance, fewest = _TOLERANCE * fitter.camera.size[0], min(len(in_frame), 2)

    def without(left_out: int) -> tuple[float, Fit | None, Floats, Floats]:
        keep = np.arange(len(in_frame)) != left_out
        points, shown = on_surface[keep], in_frame[keep]
        fit = fitter(points.reshape(-1, 2), shown.reshape(-1, 2), tolerance, robust=False)
        return fit.error if fit else np.inf, fit, points, shown

    most = len(in_frame) // 2
    error, fit, on_surface, in_frame = without(-1)
    allowed = max(tolerance, _MISPLACED * float(np.mean([*map(_side, in_frame)])))
    while not error <= allowed and len(in_frame) > max(most + 1, fewest):
        trials = (without(left_out) for left_out in range(len(in_frame)))
        error, fit, on_surface, in_frame = min(trials, key=lambda trial: trial[0])
    return (fit, on_surface.reshape(-1, 2)) if fit and error <= allowed else None


def _turned_to_fit(on_surface: Floats, in_frame: Floats) -> Floats:
    """Each marker's corners, starting from the one with which it points to the other markers.

    So it does not matter which way up one was stuck on, or which program drew it.
    """
    centres, shown = on_surface.mean(axis=1), in_frame.mean(axis=1)
    turned = []
    for corners, centre, seen, middle in zip(on_surface, centres, in_frame, shown, strict=True):
        choices = np.array([np.roll(corners, -turn, axis=0) for turn in range(4)])
        maps = np.linalg.pinv(choices - centre) @ (seen - middle)
        pointing = (centres - centre) @ maps
        pointing /= np.linalg.norm(pointing, axis=-1, keepdims=True).clip(1e-9)
        turned.append(choices[(pointing * (shown - middle)).sum(axis=(1, 2)).argmax()])
    return np.array(turned)


def dictionary_of(family: str) -> Any:
    return cv2.aruco.getPredefinedDictionary(getattr(cv2.aruco, FAMILIES[family]))


@cache
def _detector(family: str, close: bool) -> Any:
    options = cv2.aruco.DetectorParameters()
    options.cornerRefinementMethod = cv2.aruco.CORNER_REFINE_SUBPIX
    options.adaptiveThreshWinSizeMin, options.adaptiveThreshWinSizeStep = (
        (9, 20) if close else (15, 20)
    )
    options.adaptiveThreshWinSizeMax = 49 if close else 15
    options.minMarkerPerimeterRate = 0.3 if close else 0.025
    options.perspectiveRemovePixelPerCell, options.perspectiveRemoveIgnoredMarginPerCell = 6, 0.25
    # A marker's white margin is often only one cell wide, and its outline must not hide the marker.
    options.minMarkerDistanceRate = 0.05
    return cv2.aruco.ArucoDetector(dictionary_of(family), options)


def _detect(
    grey: Image, family: str, close: bool = False
) -> tuple[list[tuple[int, Floats]], list[Floats]]:
    corners, ids, rejected = _detector(family, close).detectMarkers(grey)
    numbers = [] if ids is None else ids.ravel().tolist()
    found, doubtful = (
        [one.reshape(4, 2) + np.float64(0.5) for one in own] for own in (corners, rejected)
    )
    return [*zip(numbers, found, strict=True)], doubtful


def _closer_look(
    grey: Image, family: str, corners: Floats, margin: float = 0.5
) -> list[tuple[int, Floats]]:
    """Enlarged and sharpened, since OpenCV misreads cells of two or three pixels."""
    side = _side(corners)
    left, top = low = (corners.min(axis=0) - margin * side).clip(0).astype(int)
    right, bottom = (corners.max(axis=0) + margin * side).astype(int)
    if min((part := grey[top:bottom, left:right]).shape) < _SMALLEST_PX:
        return []
    zoom = _ENLARGED_PX / side
    method = cv2.INTER_CUBIC if zoom > 1 else cv2.INTER_AREA
    large = cv2.resize(part, None, fx=zoom, fy=zoom, interpolation=method)
    sharp = cv2.addWeighted(large, 2, cv2.GaussianBlur(large, (0, 0), 4), -1, 0)
    found, _ = _detect(np.asarray(sharp, np.uint8), family, close=True)
    return [(number, own / zoom + low) for number, own in found]


def _side(corners: Floats) -> float:
    return float(np.linalg.norm(corners - corners[[1, 2, 3, 0]], axis=1).mean())


def _may_be_marker(corners: Floats) -> bool:
    sides = np.linalg.norm(corners - corners[[1, 2, 3, 0]], axis=1)
    return bool(
        sides.min() > max(sides.max() / 2.5, _SMALLEST_PX) and sides.max() < 2 * _ENLARGED_PX
    )
