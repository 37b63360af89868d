"""Blurring the heads of people who happen to be in a scene video."""

from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import product

import cv2
import numpy as np

from gazelab.camera.face.detector import FaceDetector
from gazelab.core.arrays import Floats, Image
from gazelab.media import Frame
from gazelab.media.drawing import HEAD_CELLS, blur_box
from gazelab.models import ModelStore
from gazelab.models.catalog import FAR_FACES, NEAR_FACES, POSE_DETECTOR

MODELS = (NEAR_FACES, FAR_FACES, POSE_DETECTOR)
_SEARCH_EVERY_S, _BEFORE_S, _AFTER_S = 0.25, 0.55, 1.0
_MOST_WAITING = 40
# Tiles, in the frame's shorter side. The finest are searched half at a time.
_BODY_TILES, _FACE_TILES, _FINEST_TILES = (1, 0.56), (1, 0.56), 0.3
_OVERLAP, _BEYOND, _SMALLEST_TILE_PX, _TILE_PX = 0.2, 0.15, 120, 448
_LEAST_LOGIT = 0.5  # Below it, most of what these networks find in a room is furniture.
_LARGE, _LARGE_LOGIT = 0.35, 1.2  # A near face is plain to see, and a round table is not one.
_FLOW_PX = 480
_GROWTH = 0.3  # Of a head's size, for each second in which it is only followed
_GRID = np.mgrid[-1:2, -1:2].T.reshape(-1, 2) * 0.2


class HeadFinder:
    """Faces on tiles of several sizes, and the heads that the pose detector infers from bodies,
    which it does for people who are turned away, bent or half hidden."""

    def __init__(self, store: ModelStore | None = None) -> None:
        store = store or ModelStore(catalog=MODELS)
        self._faces, self._bodies = FaceDetector.far(store), FaceDetector.of_bodies(store)
        self._near, self._searches = FaceDetector.near(store), 0

    def __call__(self, image: Image) -> Floats:
        """A row of x, y and side for each head. One may be listed several times."""
        size, turn = np.array(image.shape[1::-1]), self._searches % 2
        self._searches += 1
        tiles: list[tuple[FaceDetector, int, int, int]] = [
            (detector, (size[0] - side) // 2, (size[1] - side) // 2, side)
            for side in (size.max(), 2 * size.max())
            for detector in (self._near, self._faces)
        ]
        tiles += [(self._bodies, *tile) for share in _BODY_TILES for tile in _tiles(size, share)]
        tiles += [(self._faces, *tile) for share in _FACE_TILES for tile in _tiles(size, share)]
        tiles += [(self._faces, *tile) for tile in _tiles(size, _FINEST_TILES)[turn::2]]
        heads = []
        for detector, left, top, side in tiles:
            tile = _tile(image, left, top, side)
            # The pose detector's box has room for a head already, whatever its size.
            zoom, room = side / len(tile), 0.9 if detector is self._bodies else 1.25
            boxes, large = detector(tile, _LEAST_LOGIT), _LARGE * size.min() / zoom
            if any(box.side > large for box in boxes):
                boxes = [box for box in boxes if box.side <= large] + detector(tile, _LARGE_LOGIT)
            heads += [(left + zoom * b.x, top + zoom * b.y, zoom * room * b.side) for b in boxes]
        return np.reshape(heads, (-1, 3)).astype(float)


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
