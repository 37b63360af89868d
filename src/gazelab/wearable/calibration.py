"""A head-mounted calibration: each eye's model, how good it is, and the file that stores both."""

import math
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, Self

import numpy as np

from gazelab.core.archive import ArchiveFormat
from gazelab.core.arrays import Floats
from gazelab.core.outputs import Destination
from gazelab.wearable.eyeball import Eyeball

FORMAT = ArchiveFormat("gazelab wearable calibration", 1)
_FIT_TO_STAND_IN = 2.0  # times the better eye's error


@dataclass(frozen=True)
class CalibratedEye:
    """`error_px` is the median miss on targets that were left out of the fit.

    `weight` is the eye's share of the combined gaze. `n_places` counts the targets at which its
    pupil was seen, and `rejected_px` lists those that it seems not to have looked at.
    """

    eyeball: Eyeball
    error_px: float
    weight: float
    n_places: int
    rejected_px: list[list[float]]


@dataclass(frozen=True)
class Calibration:
    """The map from a wearer's pupils to the scene camera's pixels.

    `error_px` is that of the combined gaze, and `centre_error_px` that of no tracking at all.

    `pupils` says whose pupils were calibrated: "video" for gazelab's, or "device".
    """

    eyes: dict[str, CalibratedEye]
    scene_size: tuple[int, int]
    px_per_degree: float
    scale_assumed: bool
    error_px: float
    centre_error_px: float
    n_places: int
    pupils: str = "video"
    provenance: dict[str, Any] = field(default_factory=dict)

    @property
    def error_deg(self) -> float:
        return self.error_px / self.px_per_degree

    @property
    def poor_eyes(self) -> list[str]:
        """Eyes so much worse than the other that they never stand in for it."""
        best = min(eye.error_px for eye in self.eyes.values())
        limit = max(_FIT_TO_STAND_IN * best, self.px_per_degree)
        return [name for name, eye in self.eyes.items() if eye.error_px > limit]

    def gaze(self, eye: str, pupils: Floats) -> Floats:
        """One eye's gaze in scene pixels, from its pupil's centres."""
        angles = self.eyes[eye].eyeball(pupils)
        return np.asarray(angles * math.degrees(self.px_per_degree) + np.divide(self.scene_size, 2))

    def combine(self, gazes: Mapping[str, Floats]) -> Floats:
        """The weighted mean of the eyes' gaze at the same moments, NaN if no good eye has any."""
        stack = np.stack(list(gazes.values()))
        seen = np.isfinite(stack[..., 0])
        weights = np.array([self.eyes[name].weight for name in gazes])[:, None]
        if len(stack) > 1 and (both := seen.all(axis=0)).any():
            # Else the loss of one eye would move the gaze, as a saccade does.
            mean = np.sum(stack[:, both] * weights[..., None], axis=0) / weights.sum()
            stack = stack - np.median(stack[:, both] - mean, axis=1, keepdims=True)
        good = seen[[name not in self.poor_eyes for name in gazes]].any(axis=0)
        total = np.where(good, np.sum(weights * seen, axis=0), np.nan)
        return np.asarray(np.nansum(stack * weights[..., None], axis=0) / total[:, None])

    def save(self, path: Destination, *, overwrite: bool = False) -> None:
        FORMAT.save(path, {"calibration": asdict(self)}, {}, overwrite=overwrite)

    @classmethod
    def load(cls, path: str | Path) -> Self:
        with FORMAT.open(path) as (manifest, _):
            stored = manifest["calibration"]
            eyes = {
                name: CalibratedEye(**eye | {"eyeball": _eyeball(**eye["eyeball"])})
                for name, eye in stored["eyes"].items()
            }
            return cls(**stored | {"eyes": eyes, "scene_size": tuple(stored["scene_size"])})


def _eyeball(middle: list[float], spread: float, mirrored: bool, unknowns: list[float]) -> Eyeball:
    x, y = middle
    return Eyeball((x, y), spread, mirrored, tuple(unknowns))
