"""Intel's pretrained gaze-estimation-adas-0002: from eye crops and head pose to a direction."""

import math
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np

from gazelab.camera.encoders import Shift
from gazelab.camera.face import Observation, frame_size
from gazelab.camera.face.crop import Box, cut
from gazelab.camera.face.mesh import CORNERS
from gazelab.camera.networks import GazeModel, ModelReference, Reading, spread_of
from gazelab.camera.sightline import Sightlines
from gazelab.core.arrays import Floats, Image
from gazelab.core.errors import ModelError
from gazelab.core.screen import Camera
from gazelab.models import ModelStore
from gazelab.models.catalog import INTEL_CATALOG, INTEL_WEIGHTS, OPEN_MODEL_ZOO
from gazelab.models.onnx_session import open_session

_SIZE = 60
_CROP = 1.8  # eye widths
_DIRECTION_LAYER, _LAST_HIDDEN_LAYER = 183, 177


class Estimate(NamedTuple):
    """Yaw and pitch as `Sightlines` counts them, and the 80 values of the last hidden layer."""

    angles: Floats
    features: Floats


class IntelGaze(GazeModel):
    name = "intel-adas-0002-1"
    spread = spread_of(80, 0.05)

    def __init__(self, graph: bytes, weights: bytes, source: str) -> None:
        self.reference = ModelReference(INTEL_WEIGHTS.name, INTEL_WEIGHTS.sha256, source)
        layers = (_DIRECTION_LAYER, _LAST_HIDDEN_LAYER)
        from gazelab.models.openvino_ir import to_onnx  # Only this model needs the onnx package.

        self._session = open_session(to_onnx(graph, weights, layers))

    @classmethod
    def load(cls, folder: str | Path | None = None) -> Self:
        """From the model store, or from a folder that holds Intel's two files."""
        store = ModelStore(folder, INTEL_CATALOG)
        for model in INTEL_CATALOG if folder else ():
            if (status := store.status(model)) != "ready":
                raise ModelError(
                    f"{store.folder / model.file_name} is "
                    f"{'missing' if status == 'missing' else 'damaged, or of another release'}. "
                    f"Get it from {OPEN_MODEL_ZOO.address}, or give `model='intel'`."
                )
        graph, weights = map(store.load, INTEL_CATALOG)
        return cls(graph, weights, str(store.folder.resolve()) if folder else "intel")

    def run(self, eyes: Image, head_deg: Floats) -> tuple[Floats, Floats]:
        """The network's own direction (right, up, away from the camera) and last hidden layer.

        `eyes` is 2 x 60 x 60 x RGB, from the image's left. `head_deg` is yaw, pitch and roll.
        """
        left, right = eyes[:, None, :, :, ::-1].transpose(0, 1, 4, 2, 3).astype(np.float32, "C")
        pose = np.asarray(head_deg, np.float32)[None]
        direction, hidden = self._session.run(
            None, {"left_eye_image": left, "right_eye_image": right, "head_pose_angles": pose}
        )
        return direction.ravel().astype(float), hidden.ravel().astype(float)

    def estimate(self, seen: Observation, shift: Shift = (0, 0)) -> Estimate:
        """`shift` moves the eye crops right and down, in eye widths."""
        head = seen.head
        pose = np.degrees([head.yaw, head.pitch, 0])  # The crops are levelled.
        (right, up, away), hidden = self.run(_eye_crops(seen, shift), pose)
        angles = math.atan2(right, -away), math.atan2(-up, math.hypot(right, away))
        return Estimate(np.array(angles), hidden)

    def read(self, seen: Observation, shift: Shift = (0, 0), memory: Any = None) -> Reading:
        return Reading(np.concatenate(self.estimate(seen, shift)))

    def point_cm(self, seen: Observation, camera: Camera | None = None) -> Floats:
        """Where the gaze meets the screen's plane: from the camera, to the right and up."""
        sightline = Sightlines(seen.head, camera or Camera(), frame_size(seen.image))
        return np.asarray(sightline.points(self.estimate(seen).angles)[0])


def _eye_crops(seen: Observation, shift: Shift) -> Image:
    crops = []
    for start, end in seen.face.mesh[CORNERS, :2]:
        x, y = (start + end) / 2
        box = Box(x, y, _CROP * math.dist(start, end), seen.head.roll)
        matrix = box.matrix(_SIZE)
        matrix[:, 2] += matrix[:, :2] @ shift * _SIZE / _CROP
        crops.append(cut(seen.image, matrix, _SIZE, _SIZE))
    return np.array(crops)
