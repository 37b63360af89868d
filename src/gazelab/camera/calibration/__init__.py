"""A calibration: one person's map from eyes to one screen through one camera, and its file."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path, PureWindowsPath
from typing import Any, Self

import numpy as np

from gazelab.camera.calibration.gaze_map import GazeMap
from gazelab.camera.encoders import Encoder
from gazelab.camera.networks import ModelReference
from gazelab.core.archive import ArchiveFormat
from gazelab.core.arrays import pack_arrays, unpack_arrays
from gazelab.core.errors import CalibrationError
from gazelab.core.outputs import Destination
from gazelab.core.provenance import file_sha256
from gazelab.core.screen import Camera, Screen

FORMAT = ArchiveFormat("gazelab calibration", version=1)


@dataclass(frozen=True)
class ExpectedError:
    """The mean error on dots left out of the fit. Without the screen's size there are no cm or deg.

    `centre_px` is what always answering the screen's centre would score on the same frames.
    """

    px: float
    cm: float | None
    deg: float | None
    centre_px: float

    def __str__(self) -> str:
        physical = "" if self.cm is None else f", {self.cm:.2f} cm, {self.deg:.1f} degrees"
        return f"{self.px:.0f} px{physical}"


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
    `model` is the gaze network that it was made with, and needs.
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

    def save(self, path: Destination, *, overwrite: bool = False) -> None:
        manifest = asdict(self)
        arrays = pack_arrays(manifest.pop("gaze_map"))
        FORMAT.save(path, manifest, {"gaze_map.npz": arrays}, overwrite=overwrite)

    @classmethod
    def load(cls, path: str | Path) -> Self:
        with FORMAT.open(path) as (manifest, archive):
            return cls(
                screen=Screen(**manifest["screen"]),
                plane=Screen(**manifest["plane"]),
                camera=Camera(**manifest["camera"]),
                frame_size=tuple(manifest["frame_size"]),
                encoders=tuple(manifest["encoders"]),
                gaze_map=GazeMap(**unpack_arrays(archive.read("gaze_map.npz"))),
                open_gap=manifest["open_gap"],
                expected_error=ExpectedError(**manifest["expected_error"]),
                summary=FitSummary(**manifest["summary"]),
                provenance=manifest["provenance"],
                model=_model_near(Path(path), manifest.get("model")),
            )

    def check_setup(self, screen: Screen | None, camera: Camera | None) -> None:
        """Raise if anything that is given differs from what this calibration was made with."""
        for what, given, own in (("screen", screen, self.screen), ("camera", camera, self.camera)):
            for name, value in (vars(given) if given else {}).items():
                own_value = getattr(own, name)
                if value and (own_value is None or not np.allclose(value, own_value, 0, 0.1)):
                    raise CalibrationError(
                        f"The calibration was made for another {what}: its {name} is "
                        f"{'not set' if own_value is None else own_value}, not {value}. "
                        f"Calibrate again with this {what}, or leave the {what}'s options out."
                    )

    def check_encoders(self, encoders: Sequence[Encoder]) -> None:
        if (names := tuple(encoder.name for encoder in encoders)) != self.encoders:
            raise CalibrationError(
                f"The calibration was made with the encoders {', '.join(self.encoders)}, not "
                f"{', '.join(names)}. Use those, or calibrate again."
            )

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
