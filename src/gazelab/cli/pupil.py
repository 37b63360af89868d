"""`gazelab pupil`."""

import re
from pathlib import Path
from typing import Annotated

import typer

from gazelab.cli.options import Fps, Overwrite
from gazelab.cli.progress import progress_bar
from gazelab.core.errors import InputError

RegionText = Annotated[
    str | None,
    typer.Option(
        "--region", metavar="LEFT,TOP,WIDTH,HEIGHT", help="The part of an eye video with the eye."
    ),
]


def pupil(
    frames: Annotated[
        Path, typer.Argument(metavar="FRAMES", help="An infrared eye video, or a folder of images.")
    ],
    output: Annotated[
        Path, typer.Option("-o", "--output", metavar="OUT", help="A .csv, .parquet or .gaze file.")
    ],
    fps: Fps = None,
    region: RegionText = None,
    overlay: Annotated[
        Path | None, typer.Option(metavar="OUT.mp4", help="Also write a video with the ellipses.")
    ] = None,
    overwrite: Overwrite = False,
) -> None:
    """Find the pupil in each frame of an infrared eye camera."""
    from gazelab import formats
    from gazelab.core.outputs import Outputs, kinds
    from gazelab.formats.writing import claim_recording
    from gazelab.wearable import track_pupil

    outputs = Outputs(frames, overwrite=overwrite)
    target = claim_recording(outputs, output, "recording of pupils", [frames])
    video = outputs.optional(overlay, kinds.PUPIL_VIDEO)
    with progress_bar("Finding pupils") as progress:
        recording = track_pupil(
            frames, fps=fps, region=parse_region(region), overlay=video, progress=progress
        )
    complete, samples = recording.metadata["complete"], recording.samples
    target = target if complete else target.spare()
    formats.write(recording, target)
    hidden, unseen = ((samples["state"] == state).sum() for state in ("closed", "not_seen"))
    typer.echo(
        f"Wrote {target}: {len(samples)} frames (pupil visible in {samples['visible'].sum()}, "
        f"hidden in {hidden}; {unseen} with no picture)."
    )
    if not complete:
        typer.echo("Interrupted: only these frames were searched.", err=True)
        raise typer.Exit(130)


def parse_region(text: str | None) -> tuple[int, int, int, int] | None:
    if text is None:
        return None
    if not re.fullmatch(r"\s*\d{1,9}(?:[\s,;]+\d{1,9}){3}\s*", text):
        raise InputError(
            f"--region is '{text}'. Give left, top, width and height in whole pixels, "
            "as in --region 192,0,192,192."
        )
    left, top, width, height = map(int, re.findall(r"\d+", text))
    return left, top, width, height
