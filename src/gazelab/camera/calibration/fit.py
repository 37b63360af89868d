"""Making a calibration from frames and targets, and re-centring one."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import polars as pl

from gazelab.camera.calibration import Calibration, FitSummary
from gazelab.camera.calibration.accuracy import expected_error, postures
from gazelab.camera.calibration.alignment import align
from gazelab.camera.calibration.footage import Footage, observe
from gazelab.camera.calibration.gaze_map import GazeFitter
from gazelab.camera.calibration.targets import (
    check_axes,
    check_coverage,
    check_followed,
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
from gazelab.camera.sightline import Sightlines, plane_of
from gazelab.core.arrays import Booleans, Floats, Integers
from gazelab.core.errors import CalibrationError
from gazelab.core.progress import Progress
from gazelab.core.provenance import provenance
from gazelab.core.screen import Camera, Screen
from gazelab.formats.annotations.targets import Targets, read_targets
from gazelab.media import FrameSource, open_frames
from gazelab.models import ModelStore

Frames = str | Path | FrameSource
TargetTable = str | Path | pl.DataFrame

_MAX_FOLDS = 13
_MAX_FIT_FRAMES = 5000
_POSE_STEP = 0.12  # radians of head turn that make another look at the same dot
_LEAST_FOLLOWED = 0.7  # of the dots in a video
_OPEN_QUANTILE, _POSTURE_QUANTILES = 0.9, (0.03, 0.97)
_MIRRORED = 0.3  # the correlation of the eyes' yaw with the targets' x
_STAND_IN_DIAGONAL = 0.7  # of the viewing distance: about right from phones to desktops


@dataclass(frozen=True, eq=False)
class _Labelled:
    """The frames of all recordings in which open eyes are on a target."""

    heads: Floats
    features: Floats
    target_px: Floats
    places: Floats
    recordings: Integers

    def __getitem__(self, rows: Booleans | slice) -> "_Labelled":
        return _Labelled(*(column[rows] for column in vars(self).values()))

    @property
    def dots(self) -> Integers:
        return np.unique(self.places, axis=0, return_inverse=True)[1]

    @property
    def looks(self) -> Integers:
        """The same for frames of one recording on one dot, with the head in one pose."""
        dots, turns = self.dots, self.heads[:, 4:]
        usual = np.array([np.median(turns[dots == dot], axis=0) for dot in range(dots.max() + 1)])
        poses = np.round((turns - usual[dots]) / _POSE_STEP).astype(int)
        keys = np.column_stack([dots, self.recordings, poses])
        return np.unique(keys, axis=0, return_inverse=True)[1]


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

    Args:
        frames: A video, a folder of images or a `FrameSource`.
        targets: A table of `x` and `y`, in pixels from the top left, by `file`, `frame` or `time`.
        screen: The screen that showed them.
        camera: The lens and its mounting, if they are known.
        fps: The rate of a folder of images, which are stills without it.
        model: A gaze network, as `load_model` takes it, whose features join those of `encoders`.
        encoders: What describes the face.
        progress: Called as frames are read.

    Raises:
        CalibrationError: The eyes do not follow the targets, or those cannot support a fit.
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
        open_gap = float(np.quantile(np.concatenate([f.lid_gaps for f in footage]), _OPEN_QUANTILE))
        # A recording of shut eyes must not make shut the measure of open.
        open_gap = max(open_gap, TYPICAL_OPEN_GAP / 2)
        labelled, lags = _label(footage, open_gap, screen)
        check_spread(name, labelled.target_px, screen, "the targets seen with open eyes")
        # In a true picture the eyes turn to the frame's left to see the screen's right.
        if np.corrcoef(labelled.features[:, 0], labelled.target_px[:, 0])[0, 1] < _MIRRORED:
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
    check_axes(name, labelled.features[:, :2], angles, labelled.target_px, screen)
    sure, kept = judge_labels(labelled.features[:, :2], angles, labelled.dots)
    rejected = np.unique(labelled.places[~kept], axis=0)
    n_dots = int(labelled.dots.max()) + 1
    if footage[0].timed and n_dots - len(rejected) < _LEAST_FOLLOWED * n_dots:
        raise CalibrationError(
            f"{name}: the eyes do not follow {len(rejected)} of the {n_dots} targets. Check that "
            "they belong to these frames, and that their time counts from the first frame."
        )
    labelled, angles, sure = labelled[kept], angles[kept], sure[kept]
    check_coverage(name, labelled.target_px, screen)
    held_out = _held_out(name, fitter, labelled, angles, sure)
    sightlines = Sightlines(labelled.heads, camera, size)
    points_cm = sightlines.points(held_out)
    check_followed(name, plane.camera_cm_to_px(points_cm[sure]), labelled.target_px[sure])
    return Calibration(
        screen=screen,
        plane=plane,
        camera=camera,
        frame_size=size,
        encoders=tuple(encoder.name for encoder in encoders),
        gaze_map=fitter.fit(labelled.features, angles, labelled.looks, sure),
        open_gap=open_gap,
        expected_error=expected_error(
            points_cm, labelled.target_px, labelled.dots, sightlines, screen, plane
        ),
        summary=FitSummary(
            n_dots=n_dots - len(rejected),
            n_frames=sum(each.n_frames for each in footage),
            n_frames_used=len(angles),
            rejected_dots_px=rejected.tolist(),
            lags=lags,
            lag_unit="s" if footage[0].timed else "images",
        ),
        provenance=provenance({"sources": [source.metadata for source, _ in pairs]}, models),
        model=network.reference if network else None,
        postures=_range_of(labelled.heads),
        signature=np.mean([each.signature for each in footage], axis=0),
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

    Args:
        calibration: What to shift. The other arguments are those of `calibrate`.
    """
    network = model_for(calibration.model, model)
    encoders = [*calibration.own_encoders(encoders, network), *([network] if network else [])]
    pairs = _open(frames, targets, calibration.screen, fps)
    follower, camera = FaceFollower(ModelStore(), calibration.signature), calibration.camera
    footage = [
        observe(*p, follower, encoders, camera, progress, calibration.geometry) for p in pairs
    ]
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
        postures=calibration.postures and _moved(calibration.postures, labelled.heads),
    )


def _range_of(heads: Floats) -> list[list[float]]:
    return list(np.quantile(postures(heads), _POSTURE_QUANTILES, axis=0).tolist())


def _moved(extremes: list[list[float]], heads: Floats) -> list[list[float]]:
    shift = np.median(postures(heads), axis=0) - np.mean(extremes, axis=0)
    return list((extremes + shift).tolist())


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
    for index, each in enumerate(footage):
        closed = blinking(each.clock if each.timed else None, each.lid_gaps, open_gap)
        aligned = align(each, ~closed, screen)
        rows = aligned.rows
        seen = each.heads[rows], each.features[rows]
        columns.append((*seen, aligned.target_px, aligned.places, np.full(len(rows), index)))
        lags.append(aligned.lag)
    return _Labelled(*(np.concatenate(column) for column in zip(*columns, strict=True))), lags


def _complete_geometry(
    heads: Floats, camera: Camera, size: tuple[int, int], screen: Screen
) -> tuple[Camera, Screen]:
    if camera.fov_deg is None and screen.distance_cm is not None:
        focal = screen.distance_cm * np.median(heads[:, 2]) / EYE_SPAN_CM
        camera = replace(camera, fov_deg=math.degrees(2 * math.atan(math.hypot(*size) / 2 / focal)))
    distance = float(np.median(Sightlines(heads, camera, size).distance_cm))
    return camera, plane_of(screen, _STAND_IN_DIAGONAL * distance)


def _held_out(
    name: str, fitter: GazeFitter, labelled: _Labelled, angles: Floats, sure: Booleans
) -> Floats:
    """Leave whole dots out: other frames of a dot that was fitted would halve the error."""
    looks, folds = labelled.looks, labelled.dots % _MAX_FOLDS
    if folds.max() == 0:
        raise CalibrationError(f"{name}: the target hardly moves. Move it over the whole screen.")
    predicted = np.empty_like(angles)
    for fold in np.unique(folds):
        out = folds == fold
        gaze_map = fitter.fit(labelled.features[~out], angles[~out], looks[~out], sure[~out])
        predicted[out] = gaze_map(labelled.features[out])[0]
    return predicted
