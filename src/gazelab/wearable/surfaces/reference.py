"""A picture made ready to be found and followed, or refused if it could not be."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from gazelab.core.arrays import Floats, Image
from gazelab.core.errors import InputError
from gazelab.media.images import read_stimulus
from gazelab.wearable.surfaces.track import Surface

_LARGEST_PX, _SMALLEST_PX = 2800, 40  # Sides of a square of the same area, as are those below
_FIRST_SEARCH_PX, _CLOSE_SEARCH_PX, _SELF_MATCH_PX = 420, 1300, 300
_FEWEST_FEATURES, _FEWEST_CORNERS = 20, 20
_LEVEL_STEP = 2**-0.5
_WEAKEST_CORNER, _WEAK_SHARE = 4e-5, 0.01
_REPEAT, _PATCH = 0.9, 0.3
_USE_MARKERS = "Put markers around it and give `tags`: 'gazelab wearable markers' makes them."


@dataclass(frozen=True, eq=False)
class Features:
    """SIFT's points, with descriptors of length 1."""

    points: Floats
    descriptors: NDArray[np.float32]

    @classmethod
    def of(cls, grey: Image, side: float, most: int, corner: Any = (0, 0)) -> "Features":
        """In the pixels of `grey`, which is first shrunk to `side` and lies at `corner`."""
        small = shrunk(grey, side)
        # Its threshold suits a picture that uses all of the range, and scene videos are often dim.
        even = cv2.createCLAHE(2.0, (4, 4)).apply(small)
        sift = cv2.SIFT.create(most, contrastThreshold=0.025, enable_precise_upscale=True)
        found, descriptors = sift.detectAndCompute(even, None)
        if not found:
            return cls(np.empty((0, 2)), np.empty((0, 128), np.float32))
        points = (np.array([one.pt for one in found]) + 0.5) * grey.shape[::-1] / small.shape[::-1]
        shares = descriptors / descriptors.sum(axis=1, keepdims=True).clip(1)
        return cls(points + corner, np.sqrt(shares, dtype=np.float32))

    def matches(self, scene: "Features", ratio: float = 0.85) -> tuple[Floats, Floats]:
        """Our points and the scene's, for those of the scene that have one clear match here."""
        if len(self.points) < 2 or not len(scene.points):
            return np.empty((0, 2)), np.empty((0, 2))
        likeness = scene.descriptors @ self.descriptors.T
        rows, best = np.arange(len(likeness)), likeness.argmax(axis=1)
        first = 1 - likeness[rows, best]
        likeness[rows, best] = 0
        doubt = first / (1 - likeness.max(axis=1)).clip(1e-6)
        clear = np.flatnonzero(doubt < ratio**2)
        clear = clear[np.argsort(doubt[clear], kind="stable")]
        # Many points that all match one would pass for a view from very far away.
        once = np.unique(self.points[best[clear]].round(), axis=0, return_index=True)[1]
        clear = clear[np.sort(once)]
        return self.points[best[clear]], scene.points[clear]


class Level:
    """The picture at one size. `scale` is its pixels to one of the reference's, for x and y."""

    def __init__(self, grey: Image, size: Floats) -> None:
        self.grey, self.scale = grey, np.array(grey.shape[::-1]) / size

    @cached_property
    def corners(self) -> Floats:
        """The best point to follow in each cell that has one, in reference pixels and shuffled."""
        cell = int(np.clip(np.sqrt(self.grey.size) / 16, 5, 24))
        rows, columns = (side // cell for side in self.grey.shape)
        if not rows * columns:
            return np.empty((0, 2))
        strength = cv2.cornerMinEigenVal(self.grey, 5)[: rows * cell, : columns * cell]
        cells = strength.reshape(rows, cell, columns, cell).swapaxes(1, 2).reshape(-1, cell**2)
        best, peaks = cells.argmax(axis=1), cells.max(axis=1)
        row, column = np.divmod(np.arange(len(cells)), columns)
        points = np.stack([column * cell + best % cell, row * cell + best // cell], axis=1) + 0.5
        points = points[peaks > max(_WEAKEST_CORNER, _WEAK_SHARE * np.quantile(peaks, 0.9))]
        return np.asarray(np.random.default_rng(0).permutation(points) / self.scale)


class Reference:
    """A picture to look for. One that is too plain or repeats itself raises an InputError."""

    def __init__(self, path: Path) -> None:
        grey = cv2.cvtColor(read_stimulus(path), cv2.COLOR_RGB2GRAY)
        self.surface = Surface(path.stem, np.array(grey.shape[::-1], dtype=float), path)
        self.levels = [Level(shrunk(np.asarray(grey, np.uint8), _LARGEST_PX), self.surface.size)]
        while (side := np.sqrt(self.levels[-1].grey.size) * _LEVEL_STEP) >= _SMALLEST_PX:
            # From twice the size where there is one, which is quicker and sharper.
            source = self.levels[max(len(self.levels) - 2, 0)].grey
            self.levels.append(Level(shrunk(source, side), self.surface.size))
        self.features = self._features(_FIRST_SEARCH_PX, 1500)
        middling = self._level_of(_SELF_MATCH_PX)
        if _repeats(middling):
            raise InputError(
                f"{path} repeats itself, so one part could be taken for another. {_USE_MARKERS}"
            )
        if len(self.features.points) < _FEWEST_FEATURES or len(middling.corners) < _FEWEST_CORNERS:
            raise InputError(
                f"{path} has too little texture to be found in a video. {_USE_MARKERS}"
            )

    @cached_property
    def close_features(self) -> Features | None:
        """For a view of a small part, if the picture has that much detail."""
        has_detail = self.levels[0].grey.size > (1.5 * _FIRST_SEARCH_PX) ** 2
        return self._features(_CLOSE_SEARCH_PX, 5000) if has_detail else None

    def level_for(self, scale: float) -> Level:
        """The one nearest to `scale` pixels for each of the reference's."""
        return min(self.levels, key=lambda level: abs(np.log(level.scale.mean() / scale) - 0.1))

    def _level_of(self, side: float) -> Level:
        return self.level_for(side / np.sqrt(self.surface.size.prod()))

    def _features(self, side: float, most: int) -> Features:
        level = self._level_of(side * 1.1)
        found = Features.of(level.grey, side, most)
        return Features(found.points / level.scale, found.descriptors)


def shrunk(grey: Image, side: float) -> Image:
    """With no more pixels than a square of that side."""
    if (scale := side / np.sqrt(grey.size)) >= 1:
        return grey
    size = [max(round(length * scale), 1) for length in grey.shape[::-1]]
    return np.asarray(cv2.resize(grey, size, interpolation=cv2.INTER_AREA), np.uint8)


def _repeats(level: Level) -> bool:
    """Whether most of the patches that have detail are found a second time, elsewhere."""
    smooth = cv2.GaussianBlur(level.grey.astype(np.float32), (0, 0), 1)
    detail = smooth - cv2.GaussianBlur(smooth, (0, 0), 4)
    size = np.array(detail.shape[::-1])
    (width, height), votes = (size * _PATCH).astype(int).clip(1), []
    corners = level.corners * level.scale
    for place in ((0.1, 0.1), (0.6, 0.1), (0.35, 0.35), (0.1, 0.6), (0.6, 0.6)):
        left, top = start = (size * place).astype(int)
        if ((corners > start) & (corners < start + np.array([width, height]))).all(
            axis=1
        ).sum() < 3:
            continue
        patch = detail[top : top + height, left : left + width]
        likeness = cv2.matchTemplate(detail, patch, cv2.TM_CCORR)
        energy = cv2.boxFilter(detail**2, -1, (width, height), anchor=(0, 0), normalize=False)
        likeness *= 2 / (energy[: len(likeness), : likeness.shape[1]] + (patch**2).sum())
        count, _ = cv2.connectedComponents((likeness > _REPEAT).astype(np.uint8))
        votes.append(count > 2)  # The background, and the patch itself
    return 2 * sum(votes) > len(votes)
