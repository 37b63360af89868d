"""The Python tracker's models, indices, priors and constants, as files for the browser.

The scripts in `static/tracker` hold the arithmetic and no numbers of their own, so a constant that
changes in `gazelab.camera` changes there too.
"""

import json
from importlib import import_module
from types import SimpleNamespace
from typing import Any, cast

import numpy as np

from gazelab.camera import calibration_dots
from gazelab.camera.calibration.gaze_map import GazeFitter
from gazelab.camera.encoders import (
    DEFAULT_ENCODERS,
    Geometry,
    PatchEncoder,
    geometric_angles,
    rough_angles,
)
from gazelab.camera.face import Observation
from gazelab.camera.face.mesh import EYE_HEADS, TRUNK
from gazelab.capture.web.face_check import WITH_FACE, WITHOUT_FACE
from gazelab.core.provenance import __version__
from gazelab.core.screen import TYPICAL_FOV_DEG, Edge, Screen
from gazelab.models import ModelStore
from gazelab.models.catalog import FACE_MESH, FAR_FACES, NEAR_FACES
from gazelab.models.tflite import Graph

# Each is written out under the last part of its name, with all its constants.
_MODULES = (
    *("face", "face.crop", "face.detector", "face.eyes", "face.follower", "face.identity"),
    *("face.mesh", "encoders", "sightline", "tracker", "calibration.accuracy"),
    *("calibration.alignment", "calibration.drift", "calibration.fit", "calibration.footage"),
    *("calibration.gaze_map", "calibration.targets"),
)
_N_LANDMARKS = 7


def method_files(store: ModelStore) -> dict[str, bytes]:
    graph = Graph(store.load(FACE_MESH))
    text = json.dumps(_method(), default=np.ndarray.tolist, allow_nan=False)
    return {
        "near-faces.tflite": store.load(NEAR_FACES),
        "far-faces.tflite": store.load(FAR_FACES),
        "mesh-trunk.tflite": graph.file_of_part(*TRUNK),
        "eye-heads.tflite": graph.file_of_part(*EYE_HEADS),
        # Views x coefficients x pixels.
        "patch-filters.bin": PatchEncoder._FILTERS.transpose(0, 2, 1).astype("<f4").tobytes(),
        "method.js": f"// Written by gazelab from its own code.\nexport default {text};\n".encode(),
    }


def _method() -> dict[str, Any]:
    fitter = GazeFitter(DEFAULT_ENCODERS, jitter=np.zeros((0, 0)))
    unit_screen = Screen(1, 1, 1, 1)
    return {
        **{name.rpartition(".")[2]: _constants(f"gazelab.camera.{name}") for name in _MODULES},
        "version": __version__,
        "fov_deg": TYPICAL_FOV_DEG,
        "camera_gap_cm": float(
            unit_screen.with_camera_at(Edge.TOP).px_to_camera_cm((0, 0))[1] * -1
        ),
        "geometric_angles": _as_matrix(geometric_angles),
        "rough_angles": _as_matrix(rough_angles),
        "priors": {"keen": fitter._keen, "cautious": fitter._cautious, "fragile": fitter._fragile},
        "dots": {count: calibration_dots(unit_screen, count) for count in (5, 9, 13)},
        "advice": {"with_face": WITH_FACE, "without_face": WITHOUT_FACE},
    }


def _constants(module: str) -> dict[str, Any]:
    return {
        name.lstrip("_"): value
        for name, value in vars(import_module(module)).items()
        if name.isupper() and _is_numbers(value)
    }


def _is_numbers(value: Any) -> bool:
    if isinstance(value, tuple | list):
        return all(map(_is_numbers, value))
    return isinstance(value, int | float | np.ndarray)


def _as_matrix(geometry: Geometry) -> list[list[float]]:
    """For yaw and for pitch: the weights of the landmarks, of the head's turn, and a constant."""

    def at(values: np.ndarray) -> np.ndarray:
        head = SimpleNamespace(yaw=values[-2], pitch=values[-1])
        return geometry(cast(Observation, SimpleNamespace(landmarks=values[:-2], head=head)))

    units = np.eye(_N_LANDMARKS + 2)
    constant = at(0 * units[0])
    return list(np.column_stack([*(at(unit) - constant for unit in units), constant]).tolist())
