"""`gazelab calibrate` and `gazelab track`."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from gazelab.cli.options import DistanceCm, Fps, Overwrite, ScreenCm, ScreenPx
from gazelab.cli.progress import progress_bar
from gazelab.core.errors import InputError
from gazelab.core.pairs import parse_screen

if TYPE_CHECKING:
    from gazelab.camera import Calibration, Camera
    from gazelab.core.recording import Recording

CameraAt = Annotated[
    str | None,
    typer.Option(
        metavar="PLACE",
        help="The lens, as the participant sees the screen: top (assumed), bottom, left, right, "
        "or cm right of and below the top left corner, as in 17.2x-0.8.",
    ),
]
Fov = Annotated[
    float | None,
    typer.Option(metavar="DEG", help="The camera's diagonal field of view (65 assumed)."),
]
Rotate = Annotated[
    int, typer.Option(metavar="DEG", help="Turn frames clockwise by 90, 180 or 270 degrees.")
]
GazeNetwork = Annotated[
    str | None,
    typer.Option(
        "--model",
        metavar="MODEL",
        help="A gaze network: intel, a folder with Intel's files, or an exported .onnx file. "
        "A calibration remembers its own.",
    ),
]


def calibrate(
    frames: Annotated[
        list[Path], typer.Argument(metavar="FRAMES...", help="Videos or folders of images.")
    ],
    targets: Annotated[
        list[Path],
        typer.Option(
            metavar="TABLE",
            help="x and y in screen pixels, by file, frame (from 0) or time (s). "
            "Give it once for each of FRAMES.",
        ),
    ],
    output: Annotated[
        Path, typer.Option("-o", "--output", metavar="CAL", help="The calibration to write.")
    ],
    screen: ScreenPx = None,
    screen_cm: ScreenCm = None,
    distance_cm: DistanceCm = None,
    camera_at: CameraAt = None,
    fov: Fov = None,
    rotate: Rotate = 0,
    fps: Fps = None,
    model: GazeNetwork = None,
    recentre: Annotated[
        Path | None,
        typer.Option(metavar="CAL", help="Shift this calibration instead; one dot is enough."),
    ] = None,
    overwrite: Overwrite = False,
) -> None:
    """Fit a calibration to frames of a person looking at known targets."""
    from gazelab import camera as library
    from gazelab.camera.calibration import FORMAT
    from gazelab.core.outputs import Outputs

    outputs = Outputs(*frames, *targets, model, overwrite=overwrite)
    target = outputs.claim(output, FORMAT.kind)
    geometry = parse_screen(screen, screen_cm, camera_at)
    lens = _camera(fov, rotate, mirrored=False)
    if geometry is not None:
        geometry = replace(geometry, distance_cm=distance_cm)
    with progress_bar("Calibrating") as progress:
        if recentre is not None:
            earlier = library.Calibration.load(recentre)
            earlier.check_setup(geometry, lens)
            if earlier.model:
                outputs.spare(Path(earlier.model.source))
            result = library.recentre(
                earlier, frames, targets, fps=fps, model=model, progress=progress
            )
        elif geometry is None:
            raise InputError("Give the screen's size in pixels, as in --screen 1920x1080.")
        else:
            result = library.calibrate(
                frames, targets, geometry, camera=lens, fps=fps, model=model, progress=progress
            )
    result.save(target)
    if recentre is None:
        _describe_calibration(result)
    typer.echo(f"Wrote {output}")


def track(
    output: Annotated[
        Path, typer.Option("-o", "--output", metavar="OUT", help="A .csv, .parquet or .gaze file.")
    ],
    frames: Annotated[
        Path | None, typer.Argument(metavar="FRAMES", help="A video or a folder of images.")
    ] = None,
    camera: Annotated[
        int | None,
        typer.Option(metavar="N", min=0, max=99, help="Track live camera N until Ctrl-C."),
    ] = None,
    duration: Annotated[
        float | None, typer.Option(metavar="S", min=0.1, help="Stop a live camera after this long.")
    ] = None,
    calibration: Annotated[
        Path | None, typer.Option(metavar="CAL", help="From gazelab calibrate.")
    ] = None,
    screen: ScreenPx = None,
    screen_cm: ScreenCm = None,
    camera_at: CameraAt = None,
    fov: Fov = None,
    rotate: Rotate = 0,
    mirrored: Annotated[
        bool, typer.Option("--mirrored", help="Frames are mirror images, as selfies often are.")
    ] = False,
    fps: Fps = None,
    model: GazeNetwork = None,
    truncate: Annotated[
        bool, typer.Option("--truncate", help="Move off-screen gaze to the screen's edge.")
    ] = False,
    smooth: Annotated[
        bool, typer.Option("--smooth", help="Calm fixations and keep saccades.")
    ] = False,
    overlay: Annotated[
        Path | None, typer.Option(metavar="OUT.mp4", help="Also write a video of the tracking.")
    ] = None,
    overwrite: Overwrite = False,
) -> None:
    """Turn a face video, images or a live camera into gaze on the screen."""
    from gazelab import camera as library
    from gazelab import formats, media
    from gazelab.core.outputs import Outputs, kinds
    from gazelab.formats.writing import claim_recording

    if (frames is None) == (camera is None):
        raise InputError("Give a video or a folder of images, or --camera 0, and not both.")
    if (fps if frames is None else duration) is not None:
        raise InputError("--fps is for a folder of images, and --duration for --camera.")
    outputs = Outputs(frames, calibration, model, overwrite=overwrite)
    target = claim_recording(outputs, output, "tracked recording", [frames] if frames else [])
    video = outputs.optional(overlay, kinds.TRACKING_VIDEO)
    source = None if frames is None else media.open_frames(frames, fps)
    if smooth and isinstance(source, media.ImageFolder) and fps is None:
        raise InputError("Stills have no time to smooth over. Give their rate with --fps.")
    tracker = library.Tracker(
        calibration,
        screen=parse_screen(screen, screen_cm, camera_at),
        camera=_camera(fov, rotate, mirrored),
        model=model,
        truncate=truncate,
    )
    if calibration is None:
        typer.echo(
            f"No calibration, so gaze is {tracker.model.reference.name}'s own. Calibrating with "
            "the model fits it to this person."
            if tracker.model
            else "No calibration, so gaze is rough: expect errors of 4 to 10 degrees.",
            err=True,
        )
        for assumption in tracker.assumptions:
            typer.echo(f"Assuming that {assumption}.", err=True)
    source = source or media.LiveCamera(camera or 0, tracker.capture_size, duration)
    try:
        with progress_bar("Tracking until Ctrl-C" if source.live else "Tracking") as progress:
            recording = library.track(source, tracker, overlay=video, progress=progress)
    except library.TrackingInterrupted as interruption:
        recording = interruption.recording
        target = target.spare()
    formats.write(library.smooth(recording) if smooth else recording, target)
    _describe_recording(recording, target.path)
    if not recording.metadata["complete"]:
        typer.echo("Interrupted: only these frames were tracked.", err=True)
        raise typer.Exit(130)


def _camera(fov: float | None, rotate: int, mirrored: bool) -> "Camera | None":
    from gazelab.core.screen import Camera

    camera = Camera(fov, rotate, mirrored)
    return None if camera == Camera() else camera


def _describe_calibration(calibration: "Calibration") -> None:
    summary, error = calibration.summary, calibration.expected_error
    typer.echo(
        f"Used {summary.n_frames_used} of {summary.n_frames} frames on {summary.n_dots} dots."
    )
    if any(summary.lags):
        lags = ", ".join(f"{lag:.2g}" for lag in summary.lags)
        typer.echo(f"The eyes lag the targets by {lags} {summary.lag_unit}.")
    if summary.rejected_dots_px:
        places = ", ".join(f"({x:.0f}, {y:.0f})" for x, y in summary.rejected_dots_px[:8])
        count = len(summary.rejected_dots_px)
        typer.echo(f"Left out {count}, as the eyes were elsewhere: {places}{' ...' * (count > 8)}")
    if calibration.camera.mirrored:
        typer.echo("The frames are mirror images; tracking will expect the same.")
    typer.echo(f"Expected error: {error} (the screen's centre scores {error.centre_px:.0f} px).")
    if summary.n_dots < 9:
        typer.echo("So few dots give only a rough figure. 9 or 13 give a better one, and fit.")
    if error.cm is None:
        typer.echo("Give --screen-cm to have it in cm and degrees too.")


def _describe_recording(recording: "Recording", output: Path) -> None:
    samples = recording.samples
    counts = ", ".join(
        f"{count} {state.replace('_', ' ')}"
        for state, count in samples["state"].value_counts(sort=True).iter_rows()
    )
    typer.echo(
        f"Wrote {output}: {samples.height} frames ({counts}; "
        f"{samples['off_screen'].sum()} off the screen)."
    )
