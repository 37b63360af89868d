"""The face mesh, with refined lids and irises.

The network finds a coarse mesh, cuts a levelled window around each eye out of an early feature
map, and refines the eye from that window. LiteRT lacks the operators that do the cutting, so the
network is run as a trunk and two eye heads, with the cutting done here. Its lip head is skipped.
"""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from gazelab.camera.face.crop import Box, cut, transform
from gazelab.core.arrays import Floats, Image
from gazelab.models import ModelStore
from gazelab.models.catalog import FACE_MESH
from gazelab.models.tflite import Graph, Tensor

_SIZE = 192
_FEATURE_STRIDE = 4
_WINDOW = 16
_MARGIN = 1.5
_WINDOW_GRID = np.mgrid[:_WINDOW, :_WINDOW][::-1].reshape(2, -1).T.astype(float)

# The names of each part's inputs and outputs.
TRUNK = ["input_1"], ["output_mesh", "conv_faceflag", "p_re_lu_3"]
EYE_HEADS = (
    ["transform_tensor_bilinear_v2_1", "transform_tensor_bilinear_v2_2"],
    ["conv_left_eye", "conv_left_iris", "conv_right_eye", "conv_right_iris"],
)

# The mesh points that an eye head refines, for the eye on the image's left and on its right.
# The first 16 outline the lids: the outer corner, the lower lid, the inner corner, the upper lid.
# fmt: off
EYE_POINTS = np.array([
    [33, 7, 163, 144, 145, 153, 154, 155, 133, 246, 161, 160, 159, 158, 157, 173, 130, 25, 110, 24,
     23, 22, 26, 112, 243, 247, 30, 29, 27, 28, 56, 190, 226, 31, 228, 229, 230, 231, 232, 233, 244,
     113, 225, 224, 223, 222, 221, 189, 35, 124, 46, 53, 52, 65, 143, 111, 117, 118, 119, 120, 121,
     128, 245, 156, 70, 63, 105, 66, 107, 55, 193],
    [263, 249, 390, 373, 374, 380, 381, 382, 362, 466, 388, 387, 386, 385, 384, 398, 359, 255, 339,
     254, 253, 252, 256, 341, 463, 467, 260, 259, 257, 258, 286, 414, 446, 261, 448, 449, 450, 451,
     452, 453, 464, 342, 445, 444, 443, 442, 441, 413, 265, 353, 276, 283, 282, 295, 372, 340, 346,
     347, 348, 349, 350, 357, 465, 383, 300, 293, 334, 296, 336, 285, 417],
])
# fmt: on
CORNERS = np.array([[33, 133], [362, 263]])  # each eye's, from the image's left to its right


@dataclass(frozen=True, eq=False)
class Face:
    """Landmarks in frame pixels. Pairs run from the eye on the image's left to the other.

    `mesh` is 468 x 3, with depth in pixels, growing away from the camera. `eyes` (2 x 71 x 2)
    refines the `EYE_POINTS`. `irises` (2 x 5 x 2) holds a centre, then four points on the rim.
    """

    mesh: Floats
    eyes: Floats
    irises: Floats
    presence: float

    @cached_property
    def box(self) -> Box:
        """Where to look for this face in the next frame."""
        points = self.mesh[:, :2]
        centre, size, angle = _levelled_bounds(points, points[33], points[263])
        return Box(centre[0], centre[1], _MARGIN * size.max(), angle)


class FaceMesher:
    def __init__(self, store: ModelStore) -> None:
        graph = Graph(store.load(FACE_MESH))
        self._trunk, self._eye_heads = graph.part(*TRUNK), graph.part(*EYE_HEADS)

    def __call__(self, image: Image, box: Box) -> Face | None:
        """The face in the box, if there is one."""
        to_frame = box.matrix(_SIZE)
        crop = cut(image, to_frame, _SIZE, _SIZE).astype(np.float32)
        crop *= np.float32(1 / 255)
        coarse, logit, features = self._trunk(crop)
        if logit.item() < 0:
            return None
        mesh = coarse.reshape(-1, 3).astype(float)
        cells = mesh[:, :2] / _FEATURE_STRIDE
        windows = list(map(_eye_window, cells[EYE_POINTS], cells[CORNERS]))
        outputs = self._eye_heads(*(_sample(features, window) for window in windows))
        # The heads answer in input pixels from their window's corner.
        in_windows = np.concatenate(outputs, axis=None).reshape(2, -1, 2) / _FEATURE_STRIDE
        refined = np.stack([transform(*pair) for pair in zip(in_windows, windows, strict=True)])
        refined = transform(refined * _FEATURE_STRIDE, to_frame)
        mesh[:, :2] = transform(mesh[:, :2], to_frame)
        mesh[:, 2] *= box.side / _SIZE
        return Face(mesh, refined[:, :71], refined[:, 71:], 1 / (1 + math.exp(-logit.item())))


def _levelled_bounds(points: Floats, start: Floats, end: Floats) -> tuple[Floats, Floats, float]:
    """The centre, size and angle of the points' bounds along the line from `start` to `end`."""
    angle = math.atan2(end[1] - start[1], end[0] - start[0])
    axes = np.array([[math.cos(angle), math.sin(angle)], [-math.sin(angle), math.cos(angle)]])
    level = axes @ points.T
    low, high = level.min(axis=1), level.max(axis=1)
    return (low + high) / 2 @ axes, high - low, angle


def _eye_window(points: Floats, corners: Floats) -> Floats:
    """The 2 x 3 map from an eye head's window to the feature map."""
    centre, size, angle = _levelled_bounds(points, *corners)
    cos, sin = math.cos(angle), math.sin(angle)
    width, height = (_MARGIN / _WINDOW * size).tolist()
    rows = zip(
        (cos * width, sin * width), (-sin * height, cos * height), centre.tolist(), strict=True
    )
    return np.array([(a, b, middle - (a + b) * _WINDOW / 2) for a, b, middle in rows])


def _sample(features: Tensor, window: Floats) -> Tensor:
    """Bilinear samples of a feature map. OpenCV's would round positions to 1/32 of a cell."""
    side = len(features)
    points = transform(_WINDOW_GRID, window).clip(0, side - 1.001)
    cells = points.astype(int)
    right, down = (points - cells).astype(np.float32).T[:, :, None]
    first = cells[:, 1] * side + cells[:, 0]
    corners = features.reshape(side * side, -1).take(np.add.outer((0, 1, side, side + 1), first), 0)
    rows = corners[::2] + (corners[1::2] - corners[::2]) * right
    return np.asarray(rows[0] + (rows[1] - rows[0]) * down).reshape(_WINDOW, _WINDOW, -1)
