"""Gaze networks: what the tracker asks of one, opening it, and whether it fits the set-up."""

import warnings
from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from gazelab.camera.encoders import Shift
from gazelab.camera.face import Observation
from gazelab.core.arrays import Floats
from gazelab.core.errors import CalibrationError, GazelabWarning, GeometryError, ModelError
from gazelab.core.screen import Camera, Screen
from gazelab.models.catalog import INTEL_CATALOG, INTEL_WEIGHTS

_ANGLE_SPREAD = np.array([(0.4, 0.05), (0.05, 0.4)])


class Reading(NamedTuple):
    """A network's answer to one frame.

    `features` starts with yaw and pitch. A network that answers with a point gives it too, in cm
    from the camera or in pixels. `closed` is a probability, and `memory` is for the next frame.
    """

    features: Floats
    point_cm: Floats | None = None
    point_px: Floats | None = None
    closed: float = 0.0
    memory: Any = None


@dataclass(frozen=True)
class ModelReference:
    """What a calibration keeps of its model. `source` is as `load_model` takes it."""

    name: str
    sha256: str
    source: str


class GazeModel(ABC):
    """An `Encoder` that also gives gaze by itself. It keeps nothing from frame to frame.

    A network of one set-up has that `screen_px` and `frame_size`, and `mirrored` says that its
    camera gave mirror images.
    """

    name: str
    reference: ModelReference
    spread: Floats
    sees_pixels = True
    screen_px: tuple[int, int] | None = None
    frame_size: tuple[int, int] | None = None
    mirrored = False

    @property
    def sha256(self) -> str:
        return self.reference.sha256

    @abstractmethod
    def read(self, seen: Observation, shift: Shift = (0, 0), memory: Any = None) -> Reading:
        """`shift` moves the eye crops right and down, and `memory` is the last reading's."""

    def encode(self, seen: Observation, shift: Shift) -> Floats:
        return self.read(seen, shift).features


def spread_of(n_hidden: int, hidden_spread: float) -> Floats:
    """An encoder's `spread` for yaw, pitch and a hidden layer."""
    return np.vstack([_ANGLE_SPREAD, np.full((n_hidden, 2), hidden_spread)])


ModelChoice = str | Path | GazeModel

INTEL = "intel"


def load_model(model: ModelChoice) -> GazeModel:
    """Open a gaze network.

    Args:
        model: "intel", a folder that holds Intel's two files, or the .onnx file of an exported
            network. An open network is returned as it is.
    """
    if isinstance(model, GazeModel):
        return model
    # Imported late, so that tracking without a model does not load onnxruntime.
    from gazelab.camera.networks.exported import ExportedNetwork
    from gazelab.camera.networks.intel import IntelGaze

    if isinstance(model, str) and model.lower() in (INTEL, INTEL_WEIGHTS.name):
        return IntelGaze.load()
    path, intel_files = Path(model), [each.file_name for each in INTEL_CATALOG]
    if path.name in intel_files:
        return IntelGaze.load(path.parent)
    if any((path / name).is_file() for name in intel_files):
        return IntelGaze.load(path)
    if not path.is_file():
        raise ModelError(
            f"{'No model is in' if path.is_dir() else 'There is no model'} {path}. Give 'intel', "
            "a folder with Intel's two files, or the .onnx file from 'gazelab itracker export'."
        )
    return ExportedNetwork(path)


def model_for(needed: ModelReference | None, model: ModelChoice | None = None) -> GazeModel | None:
    """The model that a calibration was made with: the one given, or the one that it names."""
    if needed is None:
        if model is None:
            return None
        raise CalibrationError(
            "The calibration was made without a model. Leave `model` out, or calibrate again "
            "with it."
        )
    if model is None and needed.sha256 == INTEL_WEIGHTS.sha256:
        held = all(Path(needed.source, each.file_name).is_file() for each in INTEL_CATALOG)
        model = needed.source if held else INTEL
    elif model is None and not Path(needed.source).is_file():
        raise ModelError(
            f"The calibration was made with the model {needed.source}, which is not there. Put "
            f"{needed.name} beside the calibration, or give its place with `model`."
        )
    loaded = load_model(needed.source if model is None else model)
    if loaded.sha256 != needed.sha256:
        raise CalibrationError(
            f"The calibration was made with the model {needed.name} (SHA-256 "
            f"{needed.sha256[:12]}), and {loaded.reference.source} is another "
            f"({loaded.sha256[:12]}). Give that very model with `model`, or calibrate again."
        )
    return loaded


def setup_for(
    model: GazeModel, screen: Screen | None, camera: Camera
) -> tuple[Screen | None, Camera]:
    """A network that answers in pixels belongs to one screen and camera, and brings them along."""
    name = model.reference.name
    if model.screen_px is None:
        if model.mirrored and not camera.mirrored:
            warnings.warn(
                f"{name} was trained on a camera that gives mirror images. If these frames are "
                "from that camera, give `mirrored=True`, or left and right are swapped.",
                GazelabWarning,
                stacklevel=3,
            )
        return screen, camera
    width, height = model.screen_px
    if screen is not None and (screen.width_px, screen.height_px) != (width, height):
        raise GeometryError(
            f"{name} answers in pixels of a {width}x{height} screen, and this one has "
            f"{screen.width_px}x{screen.height_px}. Use that screen, or calibrate with the model."
        )
    mirrored = camera.mirrored or model.mirrored
    return screen or Screen(width, height), replace(camera, mirrored=mirrored)


def check_frame(model: GazeModel, size: tuple[int, int]) -> None:
    if (own := model.frame_size) and own != size:
        raise CalibrationError(
            f"{model.reference.name} was trained for one camera: its frames are {own[0]}x{own[1]} "
            f"and these are {size[0]}x{size[1]}. Record as for its training, or calibrate with it."
        )
