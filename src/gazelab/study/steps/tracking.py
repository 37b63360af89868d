"""The steps that turn frames of a face into a recording."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from gazelab.core.errors import InputError
from gazelab.core.pairs import parse_screen
from gazelab.core.recording import Recording
from gazelab.core.recording.gaze_file import read_gaze, write_gaze
from gazelab.core.screen import Camera
from gazelab.formats.annotations.targets import read_targets
from gazelab.media import FrameSource, ImageFolder, open_frames
from gazelab.study.cache import Job, Result
from gazelab.study.steps import collect_notes

CALIBRATION, GAZE = "calibration.cal", "recording.gaze"


def calibrate_input(job: Job) -> None:
    from gazelab.camera import calibrate

    settings, screen, camera = job.settings, job.input.screen, None
    if screen is None:
        screen = parse_screen(settings.screen, settings.screen_cm, settings.camera_at)
        if screen is None:
            raise InputError(
                "A calibration needs the screen's size, as in `screen_px=(1920, 1080)`."
            )
        screen = replace(screen, distance_cm=settings.distance_cm)
        camera = Camera(settings.fov, settings.rotate)
    with collect_notes() as notes:
        calibration = calibrate(
            _frames(job), job.input.targets or "", screen, camera=camera, model=settings.model
        )
    with scratch_file(job, CALIBRATION) as file:
        calibration.save(file)
        facts = {"notes": notes, "error": str(calibration.expected_error)}
        job.calibration.save(facts, {CALIBRATION: file.read_bytes()})


def tracked_recording(job: Job) -> tuple[Recording, dict[str, Any]]:
    """The recording, with the `notes` on making it and its calibration's expected `error`."""
    facts = job.tracking.ensure(lambda: _track(job))
    with scratch_file(job, GAZE) as file:
        file.write_bytes(job.tracking.member(GAZE) or b"")
        recording = read_gaze(file)
    if job.input.screen is None:
        scale = job.settings.some("distance_cm", "px_per_degree")
        recording = recording.with_geometry(**scale)
    return recording, facts


def _track(job: Job) -> Result:
    from gazelab.camera import Calibration, Tracker, track

    stored = job.input.calibration
    with scratch_file(job, CALIBRATION) as file:
        if not isinstance(stored, Path):
            file.write_bytes((job.calibration_job or job).calibration.member(CALIBRATION) or b"")
        calibration = Calibration.load(stored if isinstance(stored, Path) else file)
    with collect_notes() as notes:
        recording = track(_frames(job), Tracker(calibration, model=job.settings.model))
    with scratch_file(job, GAZE) as file:
        write_gaze(recording, file)
        facts = {"notes": notes, "error": asdict(calibration.expected_error)}
        return Result(facts, {GAZE: file.read_bytes()})


def _frames(job: Job) -> FrameSource:
    one = job.input
    if one.screen is None:
        return open_frames(one.path, job.settings.fps if one.path.is_dir() else None)
    # The other frames of a capture export were taken with the screen held another way.
    frames, wanted = ImageFolder(one.path), set(read_targets(one.targets or "").rows["file"])
    frames.files = [file for file in frames.files if file.name in wanted]
    frames.count = len(frames.files)
    return frames


@contextmanager
def scratch_file(job: Job, name: str) -> Iterator[Path]:
    with TemporaryDirectory(prefix=".partial-", dir=job.cache) as folder:
        yield Path(folder, name)
