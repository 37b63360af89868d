"""From a recording's eye cameras to gaze in the scene frame: calibrating, then tracking."""

import warnings
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, cast

import numpy as np
import polars as pl

from gazelab.core.clock import sampling_interval
from gazelab.core.errors import CalibrationError, GazelabWarning, InputError
from gazelab.core.outputs import Destination
from gazelab.core.progress import Progress
from gazelab.core.provenance import provenance, with_parameters
from gazelab.core.recording import EyeState, Recording
from gazelab.core.recording.metadata import Metadata
from gazelab.core.screen import Screen
from gazelab.formats import write
from gazelab.formats.pupil_labs.core import (
    MARKERS_FILE,
    MarkerRun,
    read_marker_runs,
    recording_start,
    scene_scale,
)
from gazelab.formats.writing import relative
from gazelab.wearable.calibration import Calibration, eye_name, fit_calibration
from gazelab.wearable.cameras import Box, Sources, as_paths, open_cameras
from gazelab.wearable.footage import Footage, footage_of, scale_of_lens
from gazelab.wearable.marks import Marks, read_marks
from gazelab.wearable.profiles import Profile, profile_named

_STALE_S = 3600.0


def calibrate(
    source: Sources,
    points: Marks | None = None,
    *,
    scene: str | Path | None = None,
    markers: int | None = None,
    pupils: str | None = None,
    species: str | Profile = "human",
    fov_deg: float | None = None,
    eye_start: float | None = None,
    region: Box | None = None,
    progress: Progress | None = None,
) -> Calibration:
    """Learn where the eye looks in the scene, from marked points or Pupil's markers.

    Args:
        source: A recording's folder, or one eye video, or the left and the right.
        points: A table, or its file, of where the wearer looked: `x`, `y` in scene pixels, and a
            `frame` (from 0) or `time` (s) of the scene video. By default, Pupil Capture's markers.
        scene: The scene video, if it is not found in the folder.
        markers: Which of Pupil Capture's calibrations, from 1. By default the last.
        pupils: "video" for gazelab's detector, or "device". By default points use the video, and
            markers the pupils stored with them.
        species: "human", "dog" or a `Profile`.
        fov_deg: The scene camera's field of view from side to side. If the recording does not give
            it either, 90 degrees are assumed.
        eye_start: The second of the scene video at which eye videos without stamps start.
        region: The part of the eye video that shows the eye: left, top, width, height in pixels.
        progress: Called with the frames done and their total.

    Raises:
        CalibrationError: If the pupil is seen at under five places, or does not follow them.
    """
    profile, (first, *_) = profile_named(species), as_paths(source)
    folder = first if first.is_dir() else first.parent
    if points is not None and markers is not None:
        raise InputError("Give either `points` or `markers`, not both.")
    run = _marker_run(folder, markers) if points is None else None
    pupils = _pupil_source(pupils or ("device" if run else "video"))
    parameters: dict[str, Any] = {"markers": markers}
    models: dict[str, str] = {}
    if run and pupils == "device":
        size, marks, tables = run.scene_size, run.markers, run.pupils
    else:
        cameras = open_cameras(source, scene, eye_start=eye_start)
        if points is not None:
            size = cameras.scene.size()
            marks = read_marks(points, cameras.scene, size)
        elif run:
            size, marks = run.scene_size, cameras.from_device_clock(run.markers)
        if pupils == "device":
            found = cameras.device_pupils()
        else:
            found = cameras.video_pupils(
                region=region, around=marks["time"].to_numpy(), progress=progress
            )
            tracked = next(iter(found.values())).metadata
            parameters |= tracked["parameters"]
            parameters["eye_frames"] = {e: found[e].metadata["eye_frame_size"] for e in found}
            models = tracked["models"]
        tables = {eye: recording.samples for eye, recording in found.items()}
    scale = scene_scale(folder, size) if fov_deg is None else scale_of_lens(size, fov_deg)
    fitted = fit_calibration(tables, marks, size, scale, profile)
    record = with_parameters(fitted.provenance, **parameters) | {"models": models}
    return replace(fitted, pupils=pupils, provenance=record)


def _pupil_source(name: str) -> str:
    if name.lower() not in ("video", "device"):
        raise InputError(f"`pupils` is '{name}'. Give video or device.")
    return name.lower()


def _marker_run(folder: Path, number: int | None) -> MarkerRun:
    if not (runs := read_marker_runs(folder)):
        raise InputError(
            f"{folder} holds no calibration markers from Pupil Capture ({MARKERS_FILE}). Mark "
            "where the wearer looked in a table of frame, x and y, and give it as `points`."
        )
    if number is not None and not 1 <= number <= len(runs):
        raise InputError(
            f"`markers` is {number}, and {folder} holds calibrations 1 to {len(runs)}."
        )
    run = runs[(number or len(runs)) - 1]
    # Capture copies its last calibration into every recording, even one of another day or wearer.
    start = recording_start(folder)
    age_s = 0.0 if start is None else start - run.markers["time"][-1]
    if age_s > _STALE_S:
        stale = (
            f"{folder}: the markers were shown {age_s / 3600:.1f} hours before the recording, and "
            "fit it only if the headset has not moved since."
        )
        if number is None:
            raise CalibrationError(
                f"{stale} Mark where the wearer looked, and give that as `points`; or, to use "
                f"these markers all the same, give `markers={len(runs)}`."
            )
        warnings.warn(stale, GazelabWarning, stacklevel=3)
    return run


def track_gaze(
    source: Sources,
    calibration: Calibration | str | Path,
    *,
    scene: str | Path | None = None,
    pupils: str | None = None,
    eye_start: float | None = None,
    region: Box | None = None,
    progress: Progress | None = None,
) -> Footage:
    """Gaze in the scene video for each frame of the better eye's camera.

    Args:
        source: A recording's folder, or one eye video, or the left and the right.
        calibration: From `calibrate`, or its file.
        scene: The scene video, if it is not found in the folder.
        pupils: "video" or "device". By default as in the calibration.
        eye_start: The second of the scene video at which eye videos without stamps start.
        region: Left, top, width, height of the eye in pixels. By default as in the calibration.
        progress: Called with the frames done and their total.

    Returns:
        Footage whose samples have the columns that `map_pupils` gives.
    """
    if not isinstance(calibration, Calibration):
        calibration = Calibration.load(calibration)
    cameras = open_cameras(source, scene, eye_start=eye_start)
    fitted_with = calibration.provenance.get("parameters", {})
    pupils = _pupil_source(pupils or calibration.pupils)
    if pupils == "device":
        found = cameras.device_pupils()
    else:
        region = region or fitted_with.get("region")
        found = cameras.video_pupils(list(calibration.eyes), region=region, progress=progress)
    models: dict[str, str] = {}
    for eye, recording in found.items():
        size = recording.metadata.get("eye_frame_size")
        known = fitted_with.get("eye_frames", {}).get(eye)
        models |= recording.metadata.get("models", {})
        if size and known and size != known:
            raise CalibrationError(
                f"The eye video is {size[0]} x {size[1]}, and the calibration was made on one of "
                f"{known[0]} x {known[1]}. Calibrate this recording."
            )
    gaze = map_pupils({eye: recording.samples for eye, recording in found.items()}, calibration)
    parameters = {"pupils": pupils, "eye_start": eye_start, "region": region and list(region)}
    origin = {"source": cameras.folder.resolve().name, "clock": cameras.clock}
    metadata = cast(Metadata, {**origin, **gaze.metadata, **provenance(parameters, models)})
    return footage_of(replace(gaze, metadata=metadata), cameras.scene, str(cameras.folder))


def map_pupils(pupils: Mapping[str, pl.DataFrame], calibration: Calibration) -> Recording:
    """Gaze in scene pixels from pupils that are already found.

    Args:
        pupils: For each eye, `time` (s, on one clock) and `x`, `y` in the eye camera's pixels.
            It may have `closed`, and the pupil's `major` axis.
        calibration: Made for the same eyes.

    Returns:
        A sample for each of the better eye's: `time`, `x`, `y` and `state`; `left_x` to `right_y`
        for eyes of those names; and `pupil` in pixels, if `major` was given.
    """
    by_weight = sorted(calibration.eyes, key=lambda eye: -calibration.eyes[eye].weight)
    names = [eye for eye in by_weight if eye in pupils]
    good = [eye for eye in by_weight if eye not in calibration.poor_eyes]
    if not set(good) & set(names):
        raise CalibrationError(
            f"The calibration is for the {' and '.join(map(eye_name, good))}, and this recording "
            "has no such camera. Give the same cameras, named or ordered as when calibrating."
        )
    stamps = pupils[names[0]].select("time")
    eyes = {}
    for eye in names:
        own = pupils[eye]
        own = own if "closed" in own else own.with_columns(closed=False)
        if eye != names[0]:
            own = stamps.join_asof(
                own, on="time", strategy="nearest", tolerance=sampling_interval(own["time"])
            )
        eyes[eye] = own
    gazes = {
        eye: calibration.gaze(eye, own.select("x", "y").to_numpy()) for eye, own in eyes.items()
    }
    x, y = calibration.combine(gazes).T
    if np.isnan(x).all():
        raise CalibrationError(
            "No pupil is seen where the calibration has the eye, so there is no gaze. Check the "
            "eye video with 'gazelab pupil'; if the headset has moved, calibrate this recording."
        )
    closed = np.all([eyes[eye]["closed"].fill_null(False) for eye in names if eye in good], axis=0)
    unseen = np.where(closed, EyeState.CLOSED.value, EyeState.NOT_SEEN.value)
    columns = {"x": x, "y": y, "state": np.where(np.isnan(x), unseen, EyeState.OPEN.value)}
    for eye in sorted({"left", "right"} & set(names)):
        columns |= {f"{eye}_x": gazes[eye][:, 0], f"{eye}_y": gazes[eye][:, 1]}
    samples = stamps.with_columns(**columns).fill_nan(None)
    metadata: dict[str, Any] = {"format": "wearable", "head_mounted": True}
    metadata["calibration"] = {
        "error_px": calibration.error_px,
        "weights": {eye: calibration.eyes[eye].weight for eye in names},
    }
    if "major" in eyes[names[0]]:
        samples = samples.with_columns(pupil=eyes[names[0]]["major"])
        metadata["pupil_unit"] = "px"
    scale = None if calibration.scale_assumed else (calibration.px_per_degree,) * 2
    return Recording(
        samples,
        screen=Screen(*calibration.scene_size),
        metadata=cast(Metadata, metadata),
        px_per_degree=scale,
    )


def write_footage(footage: Footage, path: Destination, *, overwrite: bool = False) -> None:
    """Store the gaze with the way to its scene video, so that `open_footage(path)` finds both.

    Args:
        footage: The gaze and its video. The video is not copied.
        path: A .gaze, .csv or .parquet file.
        overwrite: Also replace a file that is not gazelab's own result of this kind.
    """
    files = [relative(file, Path(path)) for file in footage.scene.files]
    metadata: Metadata = {
        **footage.recording.metadata,
        "scene_files": files,
        "on_video_clock": True,
    }
    write(replace(footage.recording, metadata=metadata), path, overwrite=overwrite)
