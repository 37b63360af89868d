"""Making a calibration from frames and targets, and re-centring one."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import polars as pl

from gazelab.camera.calibration import Calibration, ExpectedError, FitSummary
from gazelab.camera.calibration.alignment import align
from gazelab.camera.calibration.footage import Footage, observe
from gazelab.camera.calibration.gaze_map import GazeFitter
from gazelab.camera.calibration.targets import (
    check_coverage,
    check_on_screen,
    check_spread,
    judge_labels,
    target_points,
)
from gazelab.camera.encoders import DEFAULT_ENCODERS, Encoder
from gazelab.camera.face import EYE_SPAN_CM
from gazelab.camera.face.eyes import TYPICAL_OPEN_GAP, blinking
from gazelab.camera.face.follower import FACE_MODELS, FaceFollower
from gazelab.camera.networks import ModelChoice, load_model, model_for
from gazelab.camera.sightline import Sightlines
from gazelab.core.arrays import Booleans, Floats, Integers
from gazelab.core.errors import CalibrationError
from gazelab.core.progress import Progress
from gazelab.core.provenance import provenance
from gazelab.core.screen import Camera, Edge, Screen
from gazelab.formats.annotations.targets import Targets, read_targets
from gazelab.media import FrameSource, open_frames
from gazelab.models import ModelStore

Frames = str | Path | FrameSource
TargetTable = str | Path | pl.DataFrame

_MAX_FOLDS = 13
_MAX_FIT_FRAMES = 5000
_STAND_IN_DIAGONAL = 0.7  # of the viewing distance: about right from phones to desktops


@dataclass(frozen=True, eq=False)
class _Labelled:
    """The frames of all recordings in which open eyes are on a target."""

    heads: Floats
    features: Floats
    target_px: Floats
    places: Floats

    def __getitem__(self, rows: Booleans | slice) -> "_Labelled":
        return _Labelled(*(column[rows] for column in vars(self).values()))

    @property
    def dots(self) -> Integers:
        return np.unique(self.places, axis=0, return_inverse=True)[1]


def calibrate(
    frames: Frames | Sequence[Frames],
    targets: TargetTable | Sequence[TargetTable],
    screen: Screen,
    *,
    camera: Camera | None = None,
    fps: float | None = None,
    model: ModelChoice | None = None,
    encoders: Sequence[Encoder] = DEFAULT_ENCODERS,
    progress: Progress | None = None,
) -> Calibration:
    """Fit a calibration to one recording and its targets, or to lists of both.

    The targets may be fixed dots, random dots or a moving target. Mirrored frames are recognised.
    `model` is a gaze network, as `load_model` takes it, whose features join those of `encoders`.
    """
    camera, models, network = camera or Camera(), dict(FACE_MODELS), None
    if model is not None:
        network = load_model(model)
        encoders, models[network.reference.name] = (*encoders, network), network.sha256
    pairs = _open(frames, targets, screen, fps)
    name = ", ".join(table.name for _, table in pairs)
    check_spread(
        name, np.vstack([target_points(table) for _, table in pairs]), screen, "the targets"
    )
    follower = FaceFollower(ModelStore())
    for _ in range(2):
        footage = [observe(*pair, follower, encoders, camera, progress) for pair in pairs]
        open_gap = float(np.quantile(np.concatenate([f.lid_gaps for f in footage]), 0.9))
        # A recording of shut eyes must not make shut the measure of open.
        open_gap = max(open_gap, TYPICAL_OPEN_GAP / 2)
        labelled, lags = _label(footage, open_gap, screen)
        check_spread(name, labelled.target_px, screen, "the targets seen with open eyes")
        # In a true picture the eyes turn to the frame's left to see the screen's right.
        if np.corrcoef(labelled.features[:, 0], labelled.target_px[:, 0])[0, 1] < 0.3:
            break
        camera = replace(camera, mirrored=not camera.mirrored)
    size = footage[0].frame_size
    if any(each.frame_size != size for each in footage):
        raise CalibrationError("The recordings differ in frame size. Use those of one camera.")

    camera, plane = _complete_geometry(labelled.heads, camera, size, screen)
    fitter = GazeFitter(encoders, np.vstack([each.jitter for each in footage]))
    labelled = labelled[:: math.ceil(len(labelled.heads) / _MAX_FIT_FRAMES)]
    angles = Sightlines(labelled.heads, camera, size).angles(
        plane.px_to_camera_cm(labelled.target_px)
    )
    sure, kept = judge_labels(labelled.features[:, :2], angles, labelled.dots)
    rejected = np.unique(labelled.places[~kept], axis=0)
    labelled, angles, sure = labelled[kept], angles[kept], sure[kept]
    check_coverage(name, labelled.target_px, screen)
    held_out = _held_out(name, fitter, labelled, angles, sure)
    sightlines = Sightlines(labelled.heads[sure], camera, size)
    points_cm = sightlines.points(held_out[sure])
    return Calibration(
        screen=screen,
        plane=plane,
        camera=camera,
        frame_size=size,
        encoders=tuple(encoder.name for encoder in encoders),
        gaze_map=fitter.fit(labelled.features, angles, labelled.dots, sure),
        open_gap=open_gap,
        expected_error=_expected_error(
            name, points_cm, labelled.target_px[sure], sightlines, screen, plane
        ),
        summary=FitSummary(
            n_dots=int(labelled.dots.max()) + 1,
            n_frames=sum(each.n_frames for each in footage),
            n_frames_used=len(angles),
            rejected_dots_px=rejected.tolist(),
            lags=lags,
            lag_unit="s" if footage[0].timed else "images",
        ),
        provenance=provenance({"sources": [source.metadata for source, _ in pairs]}, models),
        model=network.reference if network else None,
    )


def recentre(
    calibration: Calibration,
    frames: Frames | Sequence[Frames],
    targets: TargetTable | Sequence[TargetTable],
    *,
    fps: float | None = None,
    model: ModelChoice | None = None,
    encoders: Sequence[Encoder] = DEFAULT_ENCODERS,
    progress: Progress | None = None,
) -> Calibration:
    """Take out the offset that a new sitting brings, from as little as one dot.

    The expected error stays that of the first sitting, as one dot cannot measure it.
    """
    if network := model_for(calibration.model, model):
        encoders = (*encoders, network)
    calibration.check_encoders(encoders)
    pairs = _open(frames, targets, calibration.screen, fps)
    follower = FaceFollower(ModelStore())
    footage = [observe(*pair, follower, encoders, calibration.camera, progress) for pair in pairs]
    for each in footage:
        calibration.check_frame(each.frame_size)
    labelled, _ = _label(footage, calibration.open_gap, calibration.screen)
    if not len(labelled.heads):
        raise CalibrationError(f"{pairs[0][1].name}: no frame shows open eyes on a target.")
    sightlines = Sightlines(labelled.heads, calibration.camera, calibration.frame_size)
    angles = sightlines.angles(calibration.plane.px_to_camera_cm(labelled.target_px))
    return replace(
        calibration,
        gaze_map=calibration.gaze_map.recentred(labelled.features, angles),
        provenance={**calibration.provenance, "recentred_on": [s.metadata for s, _ in pairs]},
        model=network.reference if network else None,
    )


def _open(
    frames: Frames | Sequence[Frames],
    targets: TargetTable | Sequence[TargetTable],
    screen: Screen,
    fps: float | None,
) -> list[tuple[FrameSource, Targets]]:
    sources = [frames] if isinstance(frames, str | Path | FrameSource) else frames
    tables = [targets] if isinstance(targets, str) or not isinstance(targets, Sequence) else targets
    if len(sources) != len(tables) or not sources:
        raise CalibrationError(
            f"There are {len(sources)} recordings and {len(tables)} tables of targets. "
            "Give one table for each recording, in the same order."
        )
    pairs = [(open_frames(s, fps), read_targets(t)) for s, t in zip(sources, tables, strict=True)]
    for source, table in pairs:
        if source.live:
            raise CalibrationError(f"{source.name} is live. Record the dots, then calibrate.")
        check_on_screen(table, screen)
    return pairs


def _label(
    footage: Sequence[Footage], open_gap: float, screen: Screen
) -> tuple[_Labelled, list[float]]:
    columns, lags = [], []
    for each in footage:
        closed = blinking(each.clock if each.timed else None, each.lid_gaps, open_gap)
        aligned = align(each, ~closed, screen)
        rows = aligned.rows
        columns.append((each.heads[rows], each.features[rows], aligned.target_px, aligned.places))
        lags.append(aligned.lag)
    return _Labelled(*(np.vstack(column) for column in zip(*columns, strict=True))), lags


def _complete_geometry(
    heads: Floats, camera: Camera, size: tuple[int, int], screen: Screen
) -> tuple[Camera, Screen]:
    if camera.fov_deg is None and screen.distance_cm is not None:
        focal = screen.distance_cm * np.median(heads[:, 2]) / EYE_SPAN_CM
        camera = replace(camera, fov_deg=math.degrees(2 * math.atan(math.hypot(*size) / 2 / focal)))
    plane = screen
    if screen.width_cm is None:
        distance = np.median(Sightlines(heads, camera, size).distance_cm)
        width, height = screen.size_px * _STAND_IN_DIAGONAL * distance / np.hypot(*screen.size_px)
        plane = replace(screen, width_cm=width, height_cm=height)
    return camera, plane if plane.camera_cm else plane.with_camera_at(Edge.TOP)


def _held_out(
    name: str, fitter: GazeFitter, labelled: _Labelled, angles: Floats, sure: Booleans
) -> Floats:
    """Leave whole dots out: other frames of a dot that was fitted would halve the error."""
    dots = labelled.dots
    folds = dots % _MAX_FOLDS
    if folds.max() == 0:
        raise CalibrationError(f"{name}: the target hardly moves. Move it over the whole screen.")
    predicted = np.empty_like(angles)
    for fold in np.unique(folds):
        out = folds == fold
        gaze_map = fitter.fit(labelled.features[~out], angles[~out], dots[~out], sure[~out])
        predicted[out] = gaze_map(labelled.features[out])[0]
    return predicted


def _expected_error(
    name: str,
    points_cm: Floats,
    truth_px: Floats,
    sightlines: Sightlines,
    screen: Screen,
    plane: Screen,
) -> ExpectedError:
    truth_cm = plane.px_to_camera_cm(truth_px)
    error_px = _mean_distance(plane.camera_cm_to_px(points_cm), truth_px)
    chance_px = _mean_distance(truth_px.mean(axis=0), truth_px)
    if error_px > 0.9 * chance_px:
        raise CalibrationError(
            f"{name}: the eyes do not follow these targets. Dots left out are missed by "
            f"{error_px:.0f} px, where a fixed guess misses by {chance_px:.0f}. Check that the "
            "targets belong to these frames, that the rows cover more than each dot's first 0.5 s, "
            "and that the eyes are well lit and near the camera."
        )
    measured = screen.width_cm is not None
    return ExpectedError(
        px=error_px,
        cm=_mean_distance(points_cm, truth_cm) if measured else None,
        deg=float(sightlines.degrees_between(points_cm, truth_cm).mean()) if measured else None,
        centre_px=_mean_distance(screen.centre_px, truth_px),
    )


def _mean_distance(points: Floats, others: Floats) -> float:
    return float(np.linalg.norm(points - others, axis=1).mean())
