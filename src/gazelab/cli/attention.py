"""`gazelab attention describe`, and the group that holds it."""

from pathlib import Path
from typing import Annotated

import typer

from gazelab.cli import attention_causes, attention_sessions
from gazelab.cli.options import Overwrite, Reader, reading_options
from gazelab.cli.progress import progress_bar
from gazelab.cli.wearable import Scene, SceneFov, Species

app = typer.Typer(
    no_args_is_help=True, help="What the wearer of a head-mounted camera saw, and why they acted."
)


@app.command()
@reading_options
def describe(
    read: Reader,
    file: Annotated[
        Path, typer.Argument(metavar="FILE", help="A head-mounted recording: a file or a folder.")
    ],
    output: Annotated[Path, typer.Option("-o", "--output", metavar="DIR", help="For the results.")],
    scene: Scene = None,
    species: Species = "human",
    objects: Annotated[
        list[str] | None,
        typer.Option(metavar="WORD,...", help="Also find these, in your own words: treat,plate."),
    ] = None,
    vocabulary: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Your objects, names and relations.")
    ] = None,
    overlay: Annotated[
        Path | None, typer.Option(metavar="OUT.mp4", help="Also write a video of what was found.")
    ] = None,
    faces: Annotated[
        bool, typer.Option("--faces", help="Do not blur people in the key frames.")
    ] = False,
    detections_per_second: Annotated[
        float, typer.Option(metavar="N", help="Frames a second that the detector sees.")
    ] = 2.0,
    detector_size: Annotated[
        int, typer.Option(metavar="PX", help="Their long side. More finds smaller things, slowly.")
    ] = 640,
    poses: Annotated[
        bool, typer.Option(help="Read bodies and hands, or go by boxes alone.")
    ] = True,
    weighting: Annotated[
        str,
        typer.Option(
            metavar="after|mask|none",
            help="Weigh by gaze after detection, or mask the pixels before it as the paper does.",
        ),
    ] = "after",
    mask_deg: Annotated[
        float, typer.Option(metavar="DEG", help="The mask's standard deviation.")
    ] = 15.0,
    plausible: Annotated[
        bool, typer.Option("--plausible", help="Drop the triplets that BERT finds senseless.")
    ] = False,
    triplets: Annotated[
        Path | None,
        typer.Option(metavar="TABLE", help="Another generator's triplets, in place of detecting."),
    ] = None,
    detector: Annotated[
        Path | None,
        typer.Option("--session-detector", metavar="DETECTOR", help="From fit-sessions."),
    ] = None,
    fov: SceneFov = None,
    scene_start: Annotated[
        float | None,
        typer.Option(metavar="S", help="The time of the video's first frame on the gaze's clock."),
    ] = None,
    overwrite: Overwrite = False,
) -> None:
    """Find when the wearer attended, to what, and what happened around it."""
    from dataclasses import replace

    from gazelab import attention
    from gazelab.report.attention_scene import write_description_page

    words = attention.Vocabulary.read(vocabulary) if vocabulary else attention.Vocabulary()
    settings = attention.SceneSettings(
        detections_per_second=detections_per_second,
        vocabulary=replace(words, objects=[*words.objects, *(objects or ())]),
        weighting=weighting,
        mask_deg=mask_deg,
        detector_size=detector_size,
        poses=poses,
        plausible=plausible,
    )
    with progress_bar("Describing") as progress:
        found = attention.describe(
            file,
            output,
            species=species,
            settings=settings,
            triplets=triplets,
            session_detector=detector,
            overlay=overlay,
            faces=faces,
            overwrite=overwrite,
            progress=progress,
            scene=scene,
            fov_deg=fov,
            scene_start=scene_start,
            **read.keywords,
        )
    page = write_description_page(found)
    typer.echo(
        f"Sessions: {len(found.sessions)}, over {found.sessions['duration'].sum():.1f} of "
        f"{found.facts['duration_s']:.1f} s. Triplets: {len(found.triplets)}."
    )
    dwell = found.dwell.select("label", "dwell").head(5).iter_rows()
    if looked := [f"{label} {seconds:.1f} s" for label, seconds in dwell if (seconds or 0) >= 0.05]:
        typer.echo(f"Looked at: {', '.join(looked)}.")
    typer.echo(f"Wrote {output}. Open {page}")


app.command()(attention_sessions.fit_sessions)
attention_causes.register(app)
