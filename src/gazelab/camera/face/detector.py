"""Finding faces in a whole frame, and refusing frames that are not upright."""

import math
from collections.abc import Sequence

import cv2
import numpy as np

from gazelab.camera.face.crop import Box
from gazelab.core.arrays import Floats, Image
from gazelab.core.errors import GeometryError
from gazelab.models import ModelStore
from gazelab.models.catalog import FAR_FACES, NEAR_FACES, POSE_DETECTOR
from gazelab.models.tflite import Network, Tensor

POSE_GRIDS = ((28, 2), (14, 2), (7, 6))
_MESH_MARGIN = 1.5
# The side of each network's input, and its grids of anchors.
_NEAR_LAYOUT, _FAR_LAYOUT = (128, [(16, 2), (8, 6)]), (192, [(48, 1)])


class FaceDetector:
    """A BlazeFace network. `grids` holds its anchors: cells a side, and anchors a cell."""

    def __init__(self, model: bytes, size: int, grids: Sequence[tuple[int, int]]) -> None:
        self._network = Network(model)
        self._size = size
        self._anchors = np.concatenate(
            [
                np.repeat((np.mgrid[:n, :n][::-1].reshape(2, -1).T + 0.5) * size / n, each, axis=0)
                for n, each in grids
            ]
        )

    @classmethod
    def near(cls, store: ModelStore) -> "FaceDetector":
        return cls(store.load(NEAR_FACES), *_NEAR_LAYOUT)

    @classmethod
    def far(cls, store: ModelStore) -> "FaceDetector":
        return cls(store.load(FAR_FACES), *_FAR_LAYOUT)

    @classmethod
    def of_bodies(cls, store: ModelStore) -> "FaceDetector":
        """The pose detector, which places a face by the body. Ask it for `points`."""
        return cls(store.load(POSE_DETECTOR), 224, POSE_GRIDS)

    def __call__(self, image: Image, least_logit: float = 0.0) -> list[Box]:
        """A levelled box for the mesh network around each face."""
        return [
            Box(centre[0], centre[1], _MESH_MARGIN * size.max(), math.atan2(*(other - eye)[::-1]))
            for centre, size, eye, other in self.points(image, least_logit)
        ]

    def points(self, image: Image, least_logit: float = 0.0) -> list[Floats]:
        """For each face its centre, its size and its eyes; or a body's hips and top for those."""
        regressions, logits, corner, scale = self._run(image)
        found = np.flatnonzero(logits[:, 0] > least_logit)
        weights = logits[found, 0]
        points = regressions[found, :8].reshape(-1, 4, 2).astype(float)
        points[:, [0, 2, 3]] += (self._anchors[found] - corner)[:, None]
        points /= scale
        faces = []
        while len(points):
            best = points[weights.argmax()]
            same = np.hypot(*(points[:, 0] - best[0]).T) <= abs(best[1].max()) / 2
            faces.append(np.average(points[same], axis=0, weights=weights[same]))
            points, weights = points[~same], weights[~same]
        return faces

    def best_logit(self, image: Image) -> float:
        return float(self._run(image)[1].max())

    def _run(self, image: Image) -> tuple[Tensor, Tensor, tuple[int, int], float]:
        """The network's outputs, and the frame's corner and scale within its square input."""
        height, width = image.shape[:2]
        scale = self._size / max(height, width)
        small_size = (max(round(width * scale), 1), max(round(height * scale), 1))
        left, top = ((self._size - side) // 2 for side in small_size)
        square = np.zeros((self._size, self._size, 3), np.float32)
        # Averaging every pixel of an HD frame would take as long as the network.
        sampled = cv2.resize(image, (2 * small_size[0], 2 * small_size[1]))
        square[top : top + small_size[1], left : left + small_size[0]] = cv2.resize(
            sampled, small_size, interpolation=cv2.INTER_AREA
        )
        regressions, logits = self._network(square / np.float32(127.5) - np.float32(1))
        return regressions, logits, (left, top), scale


_CLEAR_LEAD, _SURE_FACE = 1.0, 2.5  # in the detectors' summed logits
_FRAMES_TO_REFUSE = 3


class OrientationCheck:
    """The networks find a face that lies on its side too, and its gaze is nonsense.

    Call it with frames that show a face. It rests once one of them is upright.
    """

    def __init__(self, detectors: Sequence[FaceDetector]) -> None:
        self._detectors = detectors
        self._turned_frames = 0
        self._upright = False

    def __call__(self, image: Image, roll: float) -> None:
        if self._upright:
            return
        turned = (np.ascontiguousarray(np.rot90(image, -n)) for n in range(4))
        scores = [sum(d.best_logit(each) for d in self._detectors) for each in turned]
        clear = max(scores) >= max(scores[0] + _CLEAR_LEAD, _SURE_FACE)
        # Where the detectors cannot tell, a mesh that lies on its side does.
        turns = np.argmax(scores) if clear else -round(roll / (np.pi / 2)) % 4
        self._upright = bool(turns == 0)
        self._turned_frames += not self._upright
        if self._turned_frames >= _FRAMES_TO_REFUSE:
            raise GeometryError(
                "The face is not upright in these frames. Add "
                f"{90 * turns} degrees to `rotate`, which turns them clockwise."
            )
