"""A network from `gazelab itracker export`, run without PyTorch."""

import hashlib
import math
from pathlib import Path
from typing import Any

import numpy as np

from gazelab.camera.encoders import Shift
from gazelab.camera.face import EYE_SPAN_CM, Observation, frame_size
from gazelab.camera.network_crops import CROPPERS, SHIFTS
from gazelab.camera.networks import GazeModel, ModelReference, Reading, spread_of
from gazelab.camera.sightline import STAND_IN_DIAGONAL_CM
from gazelab.core.archive import parse_json
from gazelab.core.errors import ModelError
from gazelab.core.screen import Camera
from gazelab.models.onnx_session import open_session

FORMAT, FORMAT_VERSION = "gazelab gaze network", 1
MAX_BYTES = 2**30
_TYPICAL_CAMERA = Camera()
_HIDDEN_SPREAD = 0.15  # for a layer of unit length


class ExportedNetwork(GazeModel):
    """`details` is what the export wrote about it."""

    def __init__(self, path: str | Path) -> None:
        self._path = path = Path(path)
        content = _content(path)
        try:
            self._session = open_session(content, batch=1)
            self.details = parse_json(self._session.get_modelmeta().custom_metadata_map["gazelab"])
            self._describe()
        except ModelError:
            raise
        except Exception as error:  # onnxruntime's errors have no narrower base.
            raise ModelError(
                f"{path} is not a {FORMAT}, or is damaged. Give the .onnx file that "
                "'gazelab itracker export' writes."
            ) from error
        sha256 = hashlib.sha256(content).hexdigest()
        self.name = f"network-1-{sha256[:12]}"
        self.reference = ModelReference(path.name, sha256, str(path.resolve()))

    def _describe(self) -> None:
        details = self.details
        if details["format_version"] > FORMAT_VERSION or details["crops"] not in CROPPERS:
            raise ModelError(f"{self._path} is from a newer gazelab. Upgrade gazelab to use it.")
        self._cropper = CROPPERS[details["crops"]]
        self.mirrored = bool(details["mirrored"])
        if details["unit"] == "px":
            self.screen_px = tuple(details["screen_px"])
            self.frame_size = tuple(size) if (size := details.get("frame_size")) else None
        # No sensors and no past are both all zeros.
        self._blanks = {
            port.name: np.zeros((1, port.shape[1]), np.float32)
            for port in self._session.get_inputs()
            if port.name in ("motion", "state")
        }
        outputs = {port.name: port.shape for port in self._session.get_outputs()}
        self._outputs = list(outputs)
        self.spread = spread_of(outputs["features"][1], _HIDDEN_SPREAD)

    def read(self, seen: Observation, shift: Shift = (0, 0), memory: Any = None) -> Reading:
        """Only the direction of `shift` counts: the crops move as they did in training."""
        right, down = ((step > 0) - (step < 0) for step in map(float, shift))
        view = SHIFTS.index((right, 0 if right else down))
        feed = {**self._cropper.inputs(seen, (view,)), **self._blanks}
        if memory is not None:
            feed["state"] = memory
        answers = dict(zip(self._outputs, self._session.run(self._outputs, feed), strict=True))
        (x, y), hidden = answers["gaze"][0].tolist(), answers["features"][0]
        if not math.isfinite(x + y):
            raise ModelError(f"{self._path} gives no numbers. Export the network again.")
        if self.screen_px:
            scale = STAND_IN_DIAGONAL_CM / math.hypot(*self.screen_px)
            x, y = (x - self.screen_px[0] / 2) * scale, -y * scale
        point = answers["steady_gaze" if "steady_gaze" in answers else "gaze"][0].astype(float)
        return Reading(
            features=np.array([*_angles(seen, x, y), *_unit_length(hidden.tolist())]),
            point_cm=None if self.screen_px else point,
            point_px=point if self.screen_px else None,
            closed=answers["closed"].item() if "closed" in answers else 0.0,
            memory=answers.get("next_state"),
        )


def _angles(seen: Observation, x_cm: float, y_cm: float) -> tuple[float, float]:
    """Nearly the yaw and pitch of `Sightlines`, which does for a fit, in far less time."""
    head, (width, height) = seen.head, frame_size(seen.image)
    away, px_per_cm = _TYPICAL_CAMERA.focal_px((width, height)), head.span / EYE_SPAN_CM
    right, down = (
        math.atan2(eye, away) - math.atan2(eye + point * px_per_cm, away)
        for eye, point in ((head.x - width / 2, x_cm), (head.y - height / 2, y_cm))
    )
    cos, sin = math.cos(head.roll), math.sin(head.roll)
    return right * cos + down * sin, down * cos - right * sin


def _unit_length(values: list[float]) -> list[float]:
    length = math.hypot(*values) + 1e-6
    return [value / length for value in values]


def _content(path: Path) -> bytes:
    try:
        if path.stat().st_size > MAX_BYTES:
            raise ModelError(f"{path} is over the limit of 1 GB for a {FORMAT}. Check the name.")
        return path.read_bytes()
    except OSError as error:
        raise ModelError(f"Cannot read {path}: {error.strerror}. Check the name.") from error
