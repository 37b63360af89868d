"""`gazelab pupil`."""

import re
from pathlib import Path
from typing import Annotated

import typer

from gazelab.cli.options import Fps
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
) -> None:
    """Find the pupil in each frame of an infrared eye camera."""
    from gazelab import formats
    from gazelab.core.atomic import check_writable, spare_name
    from gazelab.wearable import track_pupil

    formats.check_output(output, frames)
    if overlay is not None:
        check_writable(overlay, frames, output)
    with progress_bar("Finding pupils") as progress:
        recording = track_pupil(
            frames, fps=fps, region=parse_region(region), overlay=overlay, progress=progress
        )
    complete, samples = recording.metadata["complete"], recording.samples
    output = output if complete else spare_name(output)
    formats.write(recording, output)
    hidden, unseen = ((samples["state"] == state).sum() for state in ("closed", "not_seen"))
    typer.echo(
        f"Wrote {output}: {len(samples)} frames (pupil visible in {samples['visible'].sum()}, "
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
