"""Calibrating a head-mounted recording from marked points, or from Pupil Capture's markers."""

import warnings
from dataclasses import replace
from pathlib import Path
from typing import Any

from gazelab.core.errors import CalibrationError, GazelabWarning, InputError
from gazelab.formats.pupil_labs.core import (
    MARKERS_FILE,
    MarkerRun,
    read_marker_runs,
    recording_start,
    scene_scale,
)
from gazelab.wearable.calibration import Calibration
from gazelab.wearable.cameras import Box, Progress, Sources, as_paths, open_cameras
from gazelab.wearable.fitting import fit_calibration
from gazelab.wearable.footage import scale_of_lens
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

    `source` is a recording's folder, or one eye video, or the left and the right.

    `points` has `x`, `y` in scene pixels and a `frame` or `time` of the scene video. Without it,
    the markers that Pupil Capture stored are used: the last calibration's, or number `markers`,
    from 1. `pupils` is "video" or "device"; by default points use the video, and markers the
    pupils stored with them. `region` is the part of the eye video that shows the eye.
    """
    profile, (first, *_) = profile_named(species), as_paths(source)
    folder = first if first.is_dir() else first.parent
    if points is not None and markers is not None:
        raise InputError("Give either --targets or --markers, not both.")
    run = _marker_run(folder, markers) if points is None else None
    pupils = pupil_source(pupils or ("device" if run else "video"))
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
    record = fitted.provenance
    record = {**record, "parameters": record["parameters"] | parameters, "models": models}
    return replace(fitted, pupils=pupils, provenance=record)


def pupil_source(name: str) -> str:
    if name.lower() not in ("video", "device"):
        raise InputError(f"--pupils is '{name}'. Give video or device.")
    return name.lower()


def _marker_run(folder: Path, number: int | None) -> MarkerRun:
    if not (runs := read_marker_runs(folder)):
        raise InputError(
            f"{folder} holds no calibration markers from Pupil Capture ({MARKERS_FILE}). Mark "
            "where the wearer looked in a table of frame, x and y, and give it with --targets."
        )
    if number is not None and not 1 <= number <= len(runs):
        raise InputError(
            f"--markers is {number}, and {folder} holds calibrations 1 to {len(runs)}."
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
                f"{stale} Mark where the wearer looked, and give that with --targets; or, to use "
                f"these markers all the same, give --markers {len(runs)}."
            )
        warnings.warn(stale, GazelabWarning, stacklevel=3)
    return run
