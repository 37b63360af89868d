"""A head-mounted calibration: each eye's model, its fit to known looks, and its file."""

import math
import warnings
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any, Self

import numpy as np
import polars as pl

from gazelab.core.archive import ArchiveFormat
from gazelab.core.arrays import Floats, Integers
from gazelab.core.errors import CalibrationError, GazelabWarning
from gazelab.core.intervals import runs
from gazelab.core.outputs import Destination
from gazelab.core.provenance import provenance
from gazelab.core.splits import leave_one_out
from gazelab.wearable.eyeball import Eyeball
from gazelab.wearable.footage import ASSUMED_FOV_DEG
from gazelab.wearable.profiles import Profile, profile_named
from gazelab.wearable.stamped_video import position_at

FORMAT = ArchiveFormat("gazelab wearable calibration", 1)
_FIT_TO_STAND_IN = 2.0  # times the better eye's error

FEWEST_PLACES = 5
MARK_REACH_S = 0.02
_SAME_PLACE_DEG = 3.0
_SAME_LOOK_S = 1.0
_LEAST_SEEN = 1 / 3
_MOST_FOLDS = 12
_NARROWEST_DEG = 1.5
_REJECTED_TOLERANCES = 3.0
_POOR_ACCURACIES = 2.0
_FINEST_ERROR_DEG = 0.05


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

    Attributes:
        eyes: Each eye's model, error and weight, by "left", "right" or "eye".
        scene_size: The scene's width and height in pixels.
        px_per_degree: The scene's scale.
        scale_assumed: Whether that scale is an assumed lens's.
        error_px: The combined gaze's median miss on places that were left out of the fit.
        centre_error_px: The same for the scene's centre, which is no tracking at all.
        n_places: At how many different places the wearer looked.
        pupils: Whose pupils were calibrated: "video" for gazelab's, or "device".
        provenance: The version, parameters and models that made it.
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
        """`error_px` in degrees."""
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
        """Store it as plain data. Only with `overwrite` is a file of another kind replaced."""
        FORMAT.save(path, {"calibration": asdict(self)}, {}, overwrite=overwrite)

    @classmethod
    def load(cls, path: str | Path) -> Self:
        """Open what `save` wrote."""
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


def fit_calibration(
    pupils: Mapping[str, pl.DataFrame],
    marks: pl.DataFrame,
    scene_size: tuple[int, int],
    px_per_degree: float | None = None,
    species: str | Profile = "human",
) -> Calibration:
    """Fit a calibration to pupils that are already found.

    Errors are measured on places left out of the fit, never on other moments of the same place.
    Each eye is weighted by the inverse square of its error.

    Args:
        pupils: For each eye, a table of `time` (s) and `x`, `y` in the eye camera's pixels.
        marks: `time` on the same clock, and the `x`, `y` looked at, in scene pixels.
        scene_size: The scene's width and height in pixels.
        px_per_degree: The scene's scale. By default that of a lens that spans 90 degrees.
        species: "human", "dog" or a `Profile`.

    Examples:
        >>> import polars as pl
        >>> grid = [(x, y) for x in (440, 640, 840) for y in (210, 360, 510)]
        >>> marks = pl.DataFrame(grid, ["x", "y"], orient="row").with_columns(
        ...     time=2.0 * pl.int_range(9)
        ... )
        >>> pupil = marks.with_columns(x=160 - pl.col("x") / 10, y=60 + pl.col("y") / 10)
        >>> calibration = fit_calibration({"eye": pupil}, marks, (1280, 720))
        >>> calibration.n_places, calibration.error_deg < 1
        (9, True)
    """
    profile = profile_named(species)
    scale = px_per_degree or scene_size[0] / ASSUMED_FOV_DEG
    marks = marks.drop_nulls(["time", "x", "y"]).sort("time")
    time, targets = marks["time"].to_numpy(), marks.select("x", "y").to_numpy().astype(float)
    places = _places(targets, _SAME_PLACE_DEG * scale)
    if fault := _too_few_places(targets, places, scale):
        raise CalibrationError(f"The marks {fault}")
    looks = np.cumsum((np.diff(places, prepend=0) != 0) | (np.diff(time, prepend=0) > _SAME_LOOK_S))
    centre, focal = np.divide(scene_size, 2), math.degrees(scale)
    tolerance = math.radians(profile.accuracy_deg)
    eyes, held_out, visible, faults = {}, {}, {}, []
    for name, table in pupils.items():
        centres = position_at(table, time, MARK_REACH_S)
        seen = np.isfinite(centres).all(axis=1)
        # A pupil that shows in only a few frames of a look is mostly something else.
        seen &= np.bincount(looks, seen)[looks] >= _LEAST_SEEN * np.bincount(looks)[looks]
        if fault := _too_few_places(targets[seen], places[seen], scale):
            faults.append(f"The marks at which the {eye_name(name)}'s pupil is seen {fault}")
            continue
        own = centres[seen], (targets[seen] - centre) / focal, looks[seen]
        eyeball = _fit(*own, places[seen], tolerance)
        held_out[name], visible[name] = np.full_like(targets, np.nan), seen
        held_out[name][seen] = _held_out(*own, places[seen], tolerance) * focal + centre
        middles, aims = _by_look(*own)
        astray = ~(np.hypot(*(eyeball(middles) - aims).T) < _REJECTED_TOLERANCES * tolerance)
        eyes[name] = CalibratedEye(
            eyeball,
            _median_miss(held_out[name][seen], targets[seen], scene_size),
            weight=1.0,
            n_places=len(set(places[seen])),
            rejected_px=(aims[astray] * focal + centre).round().tolist(),
        )
    if not eyes:
        raise CalibrationError(" ".join(faults) or "There are no pupils to calibrate.")
    for fault in faults:
        warnings.warn(f"{fault} That eye is left out.", GazelabWarning, stacklevel=2)
    calibration = Calibration(
        _weighted(eyes, _FINEST_ERROR_DEG * scale),
        scene_size,
        scale,
        scale_assumed=px_per_degree is None,
        error_px=0.0,
        centre_error_px=_median_miss(centre, targets, scene_size),
        n_places=len(set(places)),
        provenance=provenance({"species": profile.name, "accuracy_deg": profile.accuracy_deg}, {}),
    )
    combined = calibration.combine(held_out)
    known = np.any([visible[name] for name in eyes if name not in calibration.poor_eyes], axis=0)
    error = _median_miss(combined[known], targets[known], scene_size)
    return _checked(replace(calibration, error_px=error), profile)


def eye_name(name: str) -> str:
    return name if name == "eye" else f"{name} eye"


def _places(targets: Floats, reach: float) -> Integers:
    """A number for each mark. A place gathers the marks within reach of its first."""
    places = np.full(len(targets), -1)
    while len(free := np.flatnonzero(places < 0)):
        places[free[np.hypot(*(targets[free] - targets[free[0]]).T) <= reach]] = places.max() + 1
    return places


def _too_few_places(targets: Floats, places: Integers, scale: float) -> str | None:
    if (count := len(set(places))) < FEWEST_PLACES:
        return (
            f"lie at {count} different places, and {FEWEST_PLACES} are needed. Mark more moments, "
            "at places across the scene, while the eye is open and in the eye camera's view."
        )
    if math.sqrt(max(np.linalg.eigvalsh(np.cov(targets.T))[0], 0)) < _NARROWEST_DEG * scale:
        return "lie along one line. Mark places on both sides of it too."
    return None


def _by_look(pupils: Floats, targets: Floats, looks: Integers) -> tuple[Floats, Floats]:
    """A look counts once however many frames it has, and a few stray pupils do not move it."""
    parts = np.split(np.hstack([pupils, targets]), runs(looks)[0][1:])
    medians = np.array([np.median(part, axis=0) for part in parts])
    return medians[:, :2], medians[:, 2:]


def _fit(
    pupils: Floats, targets: Floats, looks: Integers, places: Integers, tolerance: float
) -> Eyeball:
    """Looks at one place share its say, since they share most of its error."""
    place = places[np.unique(looks, return_index=True)[1]]
    return Eyeball.fit(*_by_look(pupils, targets, looks), 1 / np.bincount(place)[place], tolerance)


def _held_out(
    pupils: Floats, targets: Floats, looks: Integers, places: Integers, tolerance: float
) -> Floats:
    gaze = np.empty_like(targets)
    for rest, left_out in leave_one_out(np.unique(places, return_inverse=True)[1] % _MOST_FOLDS):
        eyeball = _fit(pupils[rest], targets[rest], looks[rest], places[rest], tolerance)
        gaze[left_out] = eyeball(pupils[left_out])
    return gaze


def _median_miss(gaze: Floats, targets: Floats, scene_size: tuple[int, int]) -> float:
    """A pupil that gives no gaze counts as missing by the whole frame."""
    whole = math.hypot(*scene_size)
    misses = np.nan_to_num(np.hypot(*(gaze - targets).T), nan=whole)
    return float(np.median(misses)) if len(misses) else whole


def _weighted(eyes: dict[str, CalibratedEye], finest_px: float) -> dict[str, CalibratedEye]:
    shares = {name: max(eye.error_px, finest_px) ** -2 for name, eye in eyes.items()}
    total = sum(shares.values())
    return {name: replace(eye, weight=shares[name] / total) for name, eye in eyes.items()}


def _checked(calibration: Calibration, profile: Profile) -> Calibration:
    if calibration.error_px > calibration.centre_error_px / 2:
        raise CalibrationError(
            f"The pupil does not follow the marks: left-out marks are missed by "
            f"{calibration.error_px:.0f} px, and by {calibration.centre_error_px:.0f} px with no "
            "tracking at all. Check that the marks belong to this recording, and that the two "
            "cameras are in step (`eye_start`)."
        )
    if calibration.error_deg > _POOR_ACCURACIES * profile.accuracy_deg:
        warnings.warn(
            f"Left-out marks are missed by {calibration.error_deg:.1f} degrees, where a "
            f"{profile.name} can reach {profile.accuracy_deg:g}. Add marks, and check those there.",
            GazelabWarning,
            stacklevel=3,
        )
    return calibration
