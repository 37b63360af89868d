"""`gazelab wearable calibrate`, `track`, `map` and `markers`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from gazelab.cli.options import Faces, Overwrite, Reader, SceneStart, ScreenPx, reading_options
from gazelab.cli.progress import progress_bar
from gazelab.cli.pupil import RegionText, parse_region
from gazelab.core.errors import InputError
from gazelab.core.pairs import parse_pair, parse_pixels

if TYPE_CHECKING:
    from gazelab.core.outputs import Outputs
    from gazelab.wearable import Calibration

app = typer.Typer(no_args_is_help=True, help="Gaze from glasses and other head-mounted cameras.")

Source = Annotated[
    list[Path],
    typer.Argument(
        metavar="SOURCE...",
        help="A recording's folder, or one eye video, or the left and the right.",
    ),
]
Scene = Annotated[
    Path | None, typer.Option(metavar="VIDEO", help="The scene video, if it is not found.")
]
SceneFov = Annotated[
    float | None,
    typer.Option("--scene-fov", metavar="DEG", help="The scene camera's view, side to side."),
]
Species = Annotated[str, typer.Option(metavar="human|dog", help="The wearer.")]
Pupils = Annotated[
    str | None,
    typer.Option(metavar="video|device", help="Find pupils in the video, or take Pupil Core's."),
]
EyeStart = Annotated[
    float | None,
    typer.Option(metavar="S", help="The second of the scene video at which the eye video starts."),
]


@app.command()
def calibrate(
    source: Source,
    output: Annotated[
        Path, typer.Option("-o", "--output", metavar="CAL", help="The calibration to write.")
    ],
    points: Annotated[
        Path | None,
        typer.Option(
            "--targets", metavar="TABLE", help="Where the wearer looked: frame or time, x, y."
        ),
    ] = None,
    markers: Annotated[
        int | None,
        typer.Option(metavar="N", help="Which of Pupil Capture's calibrations. [default: last]"),
    ] = None,
    scene: Scene = None,
    species: Species = "human",
    fov: SceneFov = None,
    pupils: Pupils = None,
    eye_start: EyeStart = None,
    region: RegionText = None,
    overwrite: Overwrite = False,
) -> None:
    """Learn where the eye looks in the scene, from marked points or Pupil's markers."""
    from gazelab import wearable
    from gazelab.wearable.calibration import FORMAT

    outputs = _outputs(source, points, scene, overwrite=overwrite)
    target = outputs.claim(output, FORMAT.kind)
    with progress_bar("Finding pupils") as progress:
        calibration = wearable.calibrate(
            source,
            points,
            scene=scene,
            markers=markers,
            pupils=pupils,
            species=species,
            fov_deg=fov,
            eye_start=eye_start,
            region=parse_region(region),
            progress=progress,
        )
    calibration.save(target)
    typer.echo(f"Wrote {output}. {_verdict(calibration)}")


@app.command()
def track(
    source: Source,
    output: Annotated[
        Path, typer.Option("-o", "--output", metavar="OUT", help="A .csv, .parquet or .gaze file.")
    ],
    calibration: Annotated[
        Path | None,
        typer.Option(metavar="CAL", help="From wearable calibrate. [default: the device's gaze]"),
    ] = None,
    offsets: Annotated[
        Path | None,
        typer.Option(metavar="TABLE", help="Checks that correct slip: frame or time, x, y."),
    ] = None,
    scene: Scene = None,
    pupils: Pupils = None,
    eye_start: EyeStart = None,
    region: RegionText = None,
    overwrite: Overwrite = False,
) -> None:
    """Gaze in the scene video's pixels and on its clock, ready for attention describe."""
    from gazelab import wearable
    from gazelab.core.file_names import is_video
    from gazelab.formats.annotations.targets import read_targets
    from gazelab.formats.writing import claim_recording

    outputs = _outputs(source, calibration, offsets, scene, overwrite=overwrite)
    target = claim_recording(outputs, output, "head-mounted recording", source)
    if offsets is not None:
        read_targets(offsets)  # A fault in it should not wait for the whole video.
    if calibration is not None:
        with progress_bar("Finding pupils") as progress:
            footage = wearable.track_gaze(
                source,
                calibration,
                scene=scene,
                pupils=pupils,
                eye_start=eye_start,
                region=parse_region(region),
                progress=progress,
            )
    elif any(map(is_video, source)) or source[1:] or pupils or region or eye_start is not None:
        raise InputError("Eye videos need --calibration. Make one with gazelab wearable calibrate.")
    else:
        footage = wearable.open_footage(source[0], scene)
    outputs.spare(*footage.recording.files)
    if offsets is not None:
        footage = wearable.correct_offsets(footage, offsets)
        for check in footage.recording.metadata["offsets"]:
            typer.echo("From {onset:.2f} s: moved by {dx:+.0f}, {dy:+.0f} px.".format(**check))
    wearable.write_footage(footage, target)
    gaze = footage.recording.samples["x"]
    typer.echo(f"Wrote {output}: {len(gaze)} samples, {gaze.count() / len(gaze):.0%} with gaze.")


@app.command("map")
@reading_options
def map_gaze(
    read: Reader,
    source: Annotated[
        Path, typer.Argument(metavar="FILE", help="The glasses' gaze, or a recording's folder.")
    ],
    output: Annotated[
        Path,
        typer.Option(
            "-o",
            "--output",
            metavar="OUT",
            help="A .csv, .parquet or .gaze file. Several surfaces each add their name to it.",
        ),
    ],
    scene: Scene = None,
    reference: Annotated[
        list[Path] | None,
        typer.Option(
            metavar="IMAGE", help="A picture of the surface. Repeat it, or give a folder."
        ),
    ] = None,
    tags: Annotated[
        Path | None,
        typer.Option(
            metavar="LAYOUT",
            help="A table of markers, Pupil's surface definitions, or with --corners a family.",
        ),
    ] = None,
    corners: Annotated[
        str | None,
        typer.Option(
            metavar="X,Y,...",
            help="The marked surface in --frame: 4 corners, clockwise from top left.",
        ),
    ] = None,
    frame: Annotated[int, typer.Option(metavar="N", help="The frame of --corners, from 0.")] = 0,
    size: Annotated[
        str | None, typer.Option(metavar="WxH", help="A marked surface's size in pixels.")
    ] = None,
    layout: Annotated[
        Path | None,
        typer.Option(metavar="OUT.csv", help="Also write the markers' layout, for later --tags."),
    ] = None,
    overlay: Annotated[
        Path | None,
        typer.Option(metavar="OUT.mp4", help="Also write a video to check it by."),
    ] = None,
    faces: Faces = False,
    lens: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="The scene camera's calibration, if it is not found."),
    ] = None,
    fov: SceneFov = None,
    scene_start: SceneStart = None,
    overwrite: Overwrite = False,
) -> None:
    """Put gaze onto a screen, a poster or a picture, in that surface's own pixels."""
    from gazelab import wearable
    from gazelab.core.outputs.kinds import MAPPING_VIDEO
    from gazelab.formats.writing import claim_recording, write
    from gazelab.wearable.surfaces.mapping import summary_of, surface_paths
    from gazelab.wearable.surfaces.sheets import LAYOUT
    from gazelab.wearable.surfaces.targets import find_targets, parse_corners

    pixels = None if size is None else parse_pair(size, "--size", "1920x1080")
    surfaces: dict[str, Any] = {
        "reference": reference,
        "tags": tags,
        "corners": corners and parse_corners(corners),
        "size": pixels and (round(pixels[0]), round(pixels[1])),
    }
    names = find_targets(**surfaces).names
    outputs = _outputs([source], scene, tags, lens, *(reference or ()), overwrite=overwrite)
    targets = {
        name: claim_recording(outputs, path, "recording on a surface", [source])
        for name, path in surface_paths(output, names).items()
    }
    table = outputs.optional(layout, LAYOUT)
    check = outputs.optional(overlay, MAPPING_VIDEO)
    if table and not (tags or corners):
        raise InputError("Only a surface with markers has a --layout. Give --corners too.")
    with progress_bar("Finding surfaces") as progress:
        mapped = wearable.map_gaze(
            source,
            scene,
            frame=frame,
            lens=lens,
            fov_deg=fov,
            scene_start=scene_start,
            progress=progress,
            **surfaces,
            **read.keywords,
        )
    for name, recording in mapped.recordings.items():
        outputs.spare(*recording.files)
        write(recording, targets[name])
        typer.echo(f"Wrote {targets[name]}. {summary_of(recording)}")
    for name in mapped.never_found:
        if targets[name].path.exists():
            typer.echo(f"Warning: {targets[name]} is not from this run.", err=True)
    if table:
        wearable.write_layouts(mapped.layouts, table)
    if check:
        from gazelab.report import write_check_video

        with progress_bar("Drawing") as progress:
            write_check_video(mapped, check, faces=faces, progress=progress)
        typer.echo(f"Wrote {check}.")


@app.command()
def markers(
    output: Annotated[
        Path,
        typer.Option(
            "-o", "--output", metavar="OUT", help="A .pdf sheet; or with --screen, a .png border."
        ),
    ],
    screen: ScreenPx = None,
    picture: Annotated[
        Path | None, typer.Option(metavar="IMAGE", help="An image to fit into the border.")
    ] = None,
    family: Annotated[
        str, typer.Option(metavar="NAME", help="Such as tag36h11 or aruco4x4.")
    ] = "tag36h11",
    first_id: Annotated[int, typer.Option(metavar="N", help="The first marker's id.")] = 0,
    size_mm: Annotated[float, typer.Option(metavar="MM", help="A printed marker's side.")] = 45,
    overwrite: Overwrite = False,
) -> None:
    """Write markers to print, or a border of them for a screen with its layout."""
    from gazelab import wearable

    files = wearable.write_markers(
        output,
        screen_px=None if screen is None else parse_pixels(screen),
        picture=picture,
        family=family,
        first_id=first_id,
        size_mm=size_mm,
        overwrite=overwrite,
    )
    typer.echo(f"Wrote {' and '.join(map(str, files))}.")


def _outputs(source: list[Path], *inputs: Path | None, overwrite: bool) -> "Outputs":
    from gazelab.core.outputs import Outputs
    from gazelab.formats.glasses_videos import recorded_files

    recorded = (file for path in source for file in recorded_files(path))
    return Outputs(*source, *inputs, *recorded, overwrite=overwrite)


def _verdict(calibration: "Calibration") -> str:
    from gazelab.wearable.calibration import eye_name
    from gazelab.wearable.footage import ASSUMED_FOV_DEG

    lens = f", if the scene spans {ASSUMED_FOV_DEG:g}" if calibration.scale_assumed else ""
    lines = [
        f"Median error on {calibration.n_places} places, each left out of the fit: "
        f"{calibration.error_px:.1f} px ({calibration.error_deg:.1f} degrees{lens}). "
        f"The scene's centre would score {calibration.centre_error_px:.0f} px."
    ]
    for name, eye in calibration.eyes.items():
        if len(calibration.eyes) > 1:
            poor = " It is the worse eye, and is never used alone." * (
                name in calibration.poor_eyes
            )
            lines.append(
                f"The {eye_name(name)}: {eye.error_px:.1f} px on {eye.n_places} places, "
                f"weight {eye.weight:.0%}.{poor}"
            )
        if eye.rejected_px:
            places = "; ".join(f"{x:.0f}, {y:.0f}" for x, y in eye.rejected_px[:12])
            lines.append(f"The {eye_name(name)} seems not to have looked at: {places}.")
    return "\n".join(lines)
