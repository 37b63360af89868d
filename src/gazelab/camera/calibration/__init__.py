"""A calibration: one person's map from eyes to one screen through one camera, and its file."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path, PureWindowsPath
from typing import Any, Self

import numpy as np

from gazelab.camera.calibration import version1
from gazelab.camera.calibration.accuracy import ExpectedError
from gazelab.camera.calibration.gaze_map import GazeMap
from gazelab.camera.encoders import Encoder, Geometry, geometric_angles
from gazelab.camera.networks import ModelReference
from gazelab.core.archive import ArchiveFormat
from gazelab.core.arrays import Floats, pack_arrays, unpack_arrays
from gazelab.core.errors import CalibrationError
from gazelab.core.outputs import Destination
from gazelab.core.provenance import file_sha256
from gazelab.core.screen import Camera, Screen

FORMAT = ArchiveFormat("gazelab calibration", version=2)


@dataclass(frozen=True)
class FitSummary:
    """`lags` has one entry a recording, in `lag_unit`: seconds, or images for stills."""

    n_dots: int
    n_frames: int
    n_frames_used: int
    rejected_dots_px: list[list[float]]
    lags: list[float]
    lag_unit: str


@dataclass(frozen=True, eq=False)
class Calibration:
    """What `calibrate` learnt about one person, screen and camera.

    `screen` is as the user gave it. `plane` is that screen with the gaps in its geometry filled
    by stand-ins, whose errors the fit absorbs. `open_gap` is this person's lid gap in eye widths.
    `model` is the gaze network that it was made with, and needs. `postures` holds the lowest and
    the highest that it saw, and `signature` what the face looked like. One from format version 1
    has neither, and keeps the features of that `method`.
    """

    screen: Screen
    plane: Screen
    camera: Camera
    frame_size: tuple[int, int]
    encoders: tuple[str, ...]
    gaze_map: GazeMap
    open_gap: float
    expected_error: ExpectedError
    summary: FitSummary
    provenance: Mapping[str, Any]
    model: ModelReference | None = None
    postures: list[list[float]] | None = None
    signature: Floats | None = None
    method: int = 2

    def save(self, path: Destination, *, overwrite: bool = False) -> None:
        """Write the calibration. Only with `overwrite` is a file of another kind replaced."""
        manifest = asdict(self)
        if self.signature is not None:
            manifest["signature"] = self.signature.round(4).tolist()
        arrays = pack_arrays(manifest.pop("gaze_map"))
        FORMAT.save(path, manifest, {"gaze_map.npz": arrays}, overwrite=overwrite)

    @classmethod
    def load(cls, path: str | Path) -> Self:
        """Read a calibration of this or any earlier format version."""
        with FORMAT.open(path) as (manifest, archive):
            arrays, signature = (
                unpack_arrays(archive.read("gaze_map.npz")),
                manifest.get("signature"),
            )
            if manifest["format_version"] == 1:
                arrays["novelty"] = arrays["novelty"] / version1.UNFAMILIAR
            return cls(
                screen=Screen(**manifest["screen"]),
                plane=Screen(**manifest["plane"]),
                camera=Camera(**manifest["camera"]),
                frame_size=tuple(manifest["frame_size"]),
                encoders=tuple(manifest["encoders"]),
                gaze_map=GazeMap(**arrays),
                open_gap=manifest["open_gap"],
                expected_error=ExpectedError(**manifest["expected_error"]),
                summary=FitSummary(**manifest["summary"]),
                provenance=manifest["provenance"],
                model=_model_near(Path(path), manifest.get("model")),
                postures=manifest.get("postures"),
                signature=signature and np.array(signature, dtype=float),
                method=manifest.get("method", 1),
            )

    def check_setup(self, screen: Screen | None, camera: Camera | None) -> None:
        """Raise if anything that is given differs from what this calibration was made with."""
        for what, given, own in (("screen", screen, self.screen), ("camera", camera, self.camera)):
            for name, value in (vars(given) if given else {}).items():
                own_value = getattr(own, name)
                if (
                    name != "mirrored"
                    and value
                    and (own_value is None or not np.allclose(value, own_value, 0, 0.1))
                ):
                    raise CalibrationError(
                        f"The calibration was made for another {what}: its {name} is "
                        f"{'not set' if own_value is None else own_value}, not {value}. "
                        f"Calibrate again with this {what}, or leave the {what}'s options out."
                    )

    @property
    def geometry(self) -> Geometry:
        return version1.geometric_angles if self.method == 1 else geometric_angles

    def own_encoders(self, given: Sequence[Encoder], model: Encoder | None) -> Sequence[Encoder]:
        """The encoders to run, beside the model. Raise if it was made with others."""
        encoders = version1.encoders_for(given) if self.method == 1 else given
        if (names := tuple(each.name for each in (*encoders, model) if each)) != self.encoders:
            raise CalibrationError(
                f"The calibration was made with the encoders {', '.join(self.encoders)}, not "
                f"{', '.join(names)}. Use those, or calibrate again."
            )
        return encoders

    def check_frame(self, size: tuple[int, int]) -> None:
        if size != self.frame_size:
            raise CalibrationError(
                "The calibration was made for another camera: its frames are "
                f"{self.frame_size[0]}x{self.frame_size[1]} and these are {size[0]}x{size[1]}. "
                "Record with the same camera, size and orientation, or calibrate again."
            )


def _model_near(path: Path, stored: Mapping[str, str] | None) -> ModelReference | None:
    """A copy of the model beside the calibration comes first, so that the two can move together."""
    if stored is None:
        return None
    model = ModelReference(**stored)
    beside = path.parent / PureWindowsPath(model.name).name
    if beside.is_file() and file_sha256(beside) == model.sha256:
        return replace(model, source=str(beside.resolve()))
    return model
