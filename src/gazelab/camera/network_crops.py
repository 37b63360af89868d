"""What a gaze network sees of a frame. Training and tracking both cut their pictures here.

Each picture is cut once with a margin, so that Krafka's 25 shifted views are plain slices of it.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from gazelab.camera.face import Observation, frame_size
from gazelab.camera.face.crop import cut
from gazelab.camera.face.mesh import EYE_POINTS
from gazelab.core.arrays import Floats, Image
from gazelab.formats.gazecapture import GRID_CELLS, face_grid

SHIFTS = ((0, 0), (1, 0), (-1, 0), (0, 1), (0, -1))
N_VIEWS = len(SHIFTS) ** 2
"""View 5 f + e moves the face by SHIFTS[f] and the eyes by SHIFTS[e]. View 0 moves nothing."""

PICTURES = ("face", "left_eye", "right_eye")

Inputs = dict[str, NDArray[Any]]
"""`PICTURES` as N x size x size x RGB uint8, and `grid` as N x 25 x 25 float32."""

LOOSE_EYE = 0.3  # of the face's side, as in GazeCapture
_TIGHT_EYE = (0.62, 0.4)  # of the span between the eyes
_SPAN = 0.38  # of the face's side, where there are no landmarks to measure it
# In line with the corners, and from the coarse mesh: the refined points drift with the gaze.
_ANCHORS = EYE_POINTS[::-1, [0, 8, 16, 24, 32, 40]]


class Regions(NamedTuple):
    """Middles and lengths in frame pixels. Left is the participant's left."""

    face_x: float
    face_y: float
    face_side: float
    left_x: float
    left_y: float
    right_x: float
    right_y: float
    eye_span: float

    @classmethod
    def of(cls, seen: Observation) -> Self:
        points = seen.face.mesh.T[:2].copy()  # NumPy reduces along rows many times as fast.
        (left, top), (right, bottom) = points.min(axis=1).tolist(), points.max(axis=1).tolist()
        eyes = points[:, _ANCHORS].sum(axis=2).T.ravel() / _ANCHORS.shape[1]
        face = [(left + right) / 2, (top + bottom) / 2, max(right - left, bottom - top)]
        return cls._make([*face, *eyes.tolist(), seen.head.span])

    @classmethod
    def of_boxes(cls, boxes: Floats) -> Self:
        """From another detector's x, y, width and height of the face, left eye and right eye."""
        middles, side = boxes[:, :2] + boxes[:, 2:] / 2, boxes[0, 2:].max()
        return cls(*np.hstack([middles[0], side, middles[1:].ravel(), side * _SPAN]))


@dataclass(frozen=True)
class Cropper:
    """`name` is stored in models and caches. It must change whenever the pictures do."""

    name: str
    size: int
    tight: bool

    @property
    def _margins(self) -> tuple[int, int]:
        """The face's holds one cell of the grid for any face that is five cells wide."""
        return self.size // 5, self.size // 20

    @cached_property
    def record(self) -> np.dtype[np.void]:
        """One frame: its pictures with margins, the face's cells, and a cell in face pixels."""
        face, eye = (self.size + 2 * margin for margin in self._margins)
        sides = zip(PICTURES, (face, eye, eye), strict=True)
        pictures = [(name, "u1", (side, side, 3)) for name, side in sides]
        return np.dtype([*pictures, ("cells", "<i2", (4,)), ("cell_px", "<i2", (2,))])

    def cut(self, image: Image, regions: Regions) -> NDArray[np.void]:
        """An array of one `record`."""
        x, y, side, *eyes, span = regions
        eye = [span * share for share in _TIGHT_EYE] if self.tight else [side * LOOSE_EYE] * 2
        places = ((x, y, side, side), (*eyes[:2], *eye), (*eyes[2:], *eye))
        record = np.empty(1, self.record)
        for name, (middle_x, middle_y, width, height) in zip(PICTURES, places, strict=True):
            padded, across, down = record[name].shape[1], width / self.size, height / self.size
            left, top = middle_x - across * padded / 2, middle_y - down * padded / 2
            record[name] = cut(image, np.array([[across, 0, left], [0, down, top]]), padded, padded)
        box = (round(x - side / 2), round(y - side / 2), round(side), round(side))
        record["cells"] = face_grid(box, frame_size(image))
        cell = [length / GRID_CELLS * self.size / side for length in frame_size(image)]
        record["cell_px"] = [min(round(length), self._margins[0]) for length in cell]
        return record

    def views(self, records: NDArray[np.void], views: Sequence[int]) -> Inputs:
        """One view of each record."""
        count, size, (face_margin, eye_margin) = len(views), self.size, self._margins
        inputs: Inputs = {name: np.empty((count, size, size, 3), np.uint8) for name in PICTURES}
        inputs["grid"] = np.zeros((count, GRID_CELLS, GRID_CELLS), np.float32)
        places = zip(views, records["cells"].tolist(), records["cell_px"].tolist(), strict=True)
        for row, (view, (x, y, width, height), (cell_x, cell_y)) in enumerate(places):
            (right, down), (eye_right, eye_down) = (SHIFTS[i] for i in divmod(view, len(SHIFTS)))
            face = (face_margin + right * cell_x, face_margin + down * cell_y)
            eye = (eye_margin * (1 + eye_right), eye_margin * (1 + eye_down))
            for name, (left, top) in zip(PICTURES, (face, eye, eye), strict=True):
                inputs[name][row] = records[name][row, top : top + size, left : left + size]
            x, y = x - 1 + right, y - 1 + down
            inputs["grid"][row, max(y, 0) : max(y + height, 0), max(x, 0) : max(x + width, 0)] = 1
        return inputs

    def inputs(self, seen: Observation, views: Sequence[int] = (0,)) -> Inputs:
        """A batch of some views of one frame."""
        record = self.cut(seen.image, Regions.of(seen))
        return self.views(np.broadcast_to(record, len(views)), views)


LOOSE = Cropper("loose-224-1", 224, tight=False)
TIGHT = Cropper("tight-80-1", 80, tight=True)
CROPPERS = {cropper.name: cropper for cropper in (LOOSE, TIGHT)}
