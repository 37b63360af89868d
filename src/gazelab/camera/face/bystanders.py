"""Blurring the heads of people who happen to be in a scene video."""

from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import product

import cv2
import numpy as np

from gazelab.camera.face.crop import Box, body_square, cut
from gazelab.camera.face.detector import FaceDetector
from gazelab.core.arrays import Floats, Image
from gazelab.media import Frame
from gazelab.media.drawing import HEAD_CELLS, blur_box
from gazelab.models import ModelStore
from gazelab.models.catalog import FAR_FACES, NEAR_FACES, POSE, POSE_DETECTOR
from gazelab.models.tflite import Network

MODELS = (NEAR_FACES, FAR_FACES, POSE_DETECTOR, POSE)
_SEARCH_EVERY_S, _BEFORE_S, _AFTER_S = 0.25, 0.55, 1.0
_MOST_WAITING = 40
# Tiles, in the frame's shorter side. The finest are searched half at a time.
_TILES, _FINEST_TILES = (1, 0.56), 0.3
_OVERLAP, _BEYOND, _SMALLEST_TILE_PX, _TILE_PX = 0.2, 0.15, 120, 448
_LEAST_LOGIT = 0.5  # Below it, most of what the face networks find in a room is furniture.
_LARGE, _LARGE_LOGIT = 0.35, 1.2  # A near face is plain to see, and a round table is not one.
_FACE_ROOM, _BODY_ROOM = 1.25, 1.35
_POSE_PX, _LEAST_PRESENCE = 256, 0.65
_FLOW_PX = 480
_GROWTH = 0.3  # Of a head's size, for each second in which it is only followed
_GRID = np.mgrid[-1:2, -1:2].T.reshape(-1, 2) * 0.2


class HeadFinder:
    """Faces on tiles of several sizes, and the heads that the pose detector infers from bodies,
    which it does for people who are turned away, bent or half hidden."""

    def __init__(self, store: ModelStore | None = None) -> None:
        store = store or ModelStore(catalog=MODELS)
        self._faces, self._bodies = FaceDetector.far(store), FaceDetector.of_bodies(store)
        self._near, self._pose = FaceDetector.near(store), Network(store.load(POSE))
        self._searches = 0

    def __call__(self, image: Image) -> Floats:
        """A row of x, y and side for each head. One may be listed several times."""
        size, turn = np.array(image.shape[1::-1]), self._searches % 2
        self._searches += 1
        whole = [(*(size - side) // 2, side) for side in (size.max(), 2 * size.max())]
        tiles = [tile for share in _TILES for tile in _tiles(size, share)]
        finest = _tiles(size, _FINEST_TILES)[turn::2]
        heads: list[Floats] = []
        for place in (*whole, *tiles, *finest):
            tile = _tile(image, *place)
            zoom, corner = place[2] / len(tile), np.array(place[:2])
            detectors = [self._faces, self._near] if place in whole else [self._faces]
            found = [
                one for own in detectors for one in _faces(own, tile, _LARGE * size.min() / zoom)
            ]
            for centre, extent, hips, top in self._bodies.points(tile) if place in tiles else ():
                if self._is_body(image, body_square(corner + zoom * hips, corner + zoom * top)):
                    found.append((*centre, _BODY_ROOM * extent.max()))
            heads += [np.append(corner, 0) + zoom * np.array(one) for one in found]
        return np.reshape(heads, (-1, 3)).astype(float)

    def _is_body(self, image: Image, square: Box) -> bool:
        """The pose detector alone takes many a bottle or chair for a person."""
        crop = cut(image, square.matrix(_POSE_PX), _POSE_PX, _POSE_PX)
        return bool(self._pose(crop.astype(np.float32) / np.float32(255))[1][0] > _LEAST_PRESENCE)


def _faces(detector: FaceDetector, tile: Image, large: float) -> list[tuple[float, ...]]:
    boxes = detector(tile, _LEAST_LOGIT)
    if any(box.side > large for box in boxes):
        boxes = [box for box in boxes if box.side <= large] + detector(tile, _LARGE_LOGIT)
    return [(box.x, box.y, _FACE_ROOM * box.side) for box in boxes]


@dataclass
class _Waiting:
    frame: Frame
    small: Image
    heads: list[Floats] = field(default_factory=list)


def with_heads_blurred(frames: Iterable[Frame], finder: HeadFinder) -> Iterator[Frame]:
    """The frames, a little later. A head is followed back and on from each time it is found."""
    waiting: deque[_Waiting] = deque()
    heads, found_at, searched_at = np.empty((0, 3)), np.empty(0), -np.inf
    for frame in frames:
        if frame.image is None:
            continue
        time, scale = frame.time or 0.0, min(_FLOW_PX / max(frame.image.shape), 1)
        small = cv2.resize(
            frame.image[..., 1], None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA
        )
        now = _Waiting(frame, np.asarray(small, np.uint8))
        is_recent = time - found_at <= _AFTER_S
        heads, found_at = heads[is_recent], found_at[is_recent]
        if waiting:
            heads = _followed(heads, waiting[-1], now, scale)
        if time - searched_at >= _SEARCH_EVERY_S:
            searched_at, new = time, _merged(finder(frame.image))
            back, later = new, now
            for earlier in reversed(waiting):
                back, later = _followed(back, later, earlier, scale), earlier
                earlier.heads.append(back)
            is_other = ~_same(heads, new).any(axis=1)
            heads = np.concatenate([heads[is_other], new])
            found_at = np.concatenate([found_at[is_other], np.full(len(new), time)])
        now.heads.append(heads)
        waiting.append(now)
        while len(waiting) > 1 and (
            time - (waiting[0].frame.time or 0) > _BEFORE_S or len(waiting) > _MOST_WAITING
        ):
            yield _blurred(waiting.popleft())
    yield from map(_blurred, waiting)


def _blurred(one: _Waiting) -> Frame:
    image = np.array(one.frame.image)
    for x, y, side in _merged(np.concatenate(one.heads)):
        blur_box(
            image, np.array([x, y, x, y]) + np.array([-0.5, -0.5, 0.5, 0.5]) * side, HEAD_CELLS
        )
    return Frame(one.frame.index, one.frame.time, image)


def _followed(heads: Floats, first: _Waiting, second: _Waiting, scale: float) -> Floats:
    if not len(heads) or first.small.shape != second.small.shape:
        return heads
    start = ((heads[:, None, :2] + heads[:, None, 2:] * _GRID) * scale).astype(np.float32)
    points = start.reshape(-1, 2)
    end, found, _ = cv2.calcOpticalFlowPyrLK(first.small, second.small, points, points.copy())
    moves = np.where(found == 1, end - points, 0).reshape(start.shape) / scale
    seconds = abs((second.frame.time or 0) - (first.frame.time or 0))
    sides = heads[:, 2] * (1 + _GROWTH * seconds)
    return np.column_stack([heads[:, :2] + np.median(moves, axis=1), sides])


def _same(heads: Floats, others: Floats) -> np.ndarray:
    apart = np.abs(heads[:, None] - others[None]) / [1, 1, 2]
    return np.asarray(apart.max(axis=2) < 0.25 * others[:, 2])


def _merged(heads: Floats) -> Floats:
    """One square around those that are the same head."""
    merged = []
    while len(heads):
        same = _same(heads, heads[:1])[:, 0] | (np.arange(len(heads)) == 0)
        centres, reach = heads[same, :2], heads[same, 2:] / 2
        low, high = (centres - reach).min(axis=0), (centres + reach).max(axis=0)
        merged.append([*(low + high) / 2, (high - low).max()])
        heads = heads[~same]
    return np.reshape(merged, (-1, 3)).astype(float)


def _tiles(size: np.ndarray, share: float) -> list[tuple[int, int, int]]:
    side = round(share * size.min())
    if share < 1 and side < _SMALLEST_TILE_PX:
        return []
    # They reach past the frame's edge, so that a head which it cuts is not at a tile's edge too.
    beyond = round(_BEYOND * side) * (share < 1)
    room = size + 2 * beyond - side
    counts = np.ceil(room / ((1 - _OVERLAP) * side) - 0.3).astype(int) + 1
    starts = (
        np.linspace(0, last, n).astype(int) - beyond for last, n in zip(room, counts, strict=True)
    )
    return [(left, top, side) for left, top in product(*starts)]


def _tile(image: Image, left: int, top: int, side: int) -> Image:
    """Brightened, since glasses expose for the whole room, which leaves many a face in the dark."""
    scale = min(_TILE_PX / side, 1.0)
    matrix = np.array([[scale, 0, -left * scale], [0, scale, -top * scale]])
    tile = cv2.warpAffine(image, matrix, (round(side * scale),) * 2)
    part = image[max(top, 0) : top + side : 8, max(left, 0) : left + side : 8]
    gamma = np.clip(np.log(0.4) / np.log((part.mean() + 1) / 258), 0.55, 1)
    curve = (255 * np.linspace(0, 1, 256) ** gamma).astype(np.uint8)
    return np.asarray(cv2.LUT(tile, curve), np.uint8)
