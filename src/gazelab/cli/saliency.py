"""`gazelab saliency predict` and `scanpath`, and the group that holds them."""

from pathlib import Path
from typing import Annotated

import typer

from gazelab.cli import saliency_gaze
from gazelab.cli.options import Fps, Overwrite
from gazelab.cli.progress import progress_bar
from gazelab.cli.saliency_gaze import Model, Seed
from gazelab.core.pairs import parse_pair

app = typer.Typer(no_args_is_help=True, help="Predict where eyes will go in images and video.")

Folder = Annotated[Path, typer.Option("-o", "--output", metavar="DIR", help="For the results.")]
PxPerDegree = Annotated[
    float | None,
    typer.Option(
        metavar="N",
        help="The picture's pixels in a degree, as shown. [default: a diagonal of 42 degrees]",
    ),
]


@app.command()
def predict(
    media: Annotated[
        list[Path], typer.Argument(metavar="MEDIA...", help="Images, videos, folders.")
    ],
    output: Folder,
    model: Model = "dinov2",
    px_per_degree: PxPerDegree = None,
    fps: Fps = None,
    overwrite: Overwrite = False,
) -> None:
    """Write a density and a heat map for each image, and an overlay video for each clip."""
    from gazelab.saliency import predict

    with progress_bar("Predicting") as update:
        written = predict(
            media,
            output,
            model=model,
            px_per_degree=px_per_degree,
            fps=fps,
            overwrite=overwrite,
            progress=update,
        )
    _list(written, px_per_degree)


app.command()(saliency_gaze.fit)
app.command()(saliency_gaze.evaluate)
app.command()(saliency_gaze.compare)


@app.command()
def scanpath(
    images: Annotated[list[Path], typer.Argument(metavar="IMAGE...", help="Images or folders.")],
    output: Folder,
    model: Model = "dinov2",
    count: Annotated[int, typer.Option(metavar="N", help="Scanpaths for each image.")] = 3,
    fixations: Annotated[int, typer.Option(metavar="N", help="Fixations to add to each.")] = 10,
    after: Annotated[
        list[str] | None,
        typer.Option(metavar="XxY", help="A fixation so far, as 400x300. Repeat it for a path."),
    ] = None,
    saccades: Annotated[
        Path | None, typer.Option(metavar="FILE", help="A saccade model from fit --saccades.")
    ] = None,
    px_per_degree: PxPerDegree = None,
    seed: Seed = 0,
    overwrite: Overwrite = False,
) -> None:
    """Sample scanpaths, and write the density of the next fixation."""
    from gazelab.saliency import predict_scanpaths

    with progress_bar("Sampling") as update:
        written = predict_scanpaths(
            images,
            output,
            model=model,
            saccades=saccades,
            count=count,
            fixations=fixations,
            after=[parse_pair(place, "--after", "400x300") for place in after or []],
            px_per_degree=px_per_degree,
            seed=seed,
            overwrite=overwrite,
            progress=update,
        )
    _list(written, px_per_degree)


def _list(written: dict[Path, list[Path]], px_per_degree: float | None) -> None:
    from gazelab.saliency.maps import ASSUMED_DIAGONAL_DEG

    for source, files in written.items():
        typer.echo(f"{source}: wrote {', '.join(map(str, files))}")
    if px_per_degree is None:
        typer.echo(
            f"Each picture is taken to fill a desktop screen ({ASSUMED_DIAGONAL_DEG:.0f} degrees "
            "corner to corner). If it is shown smaller or larger, give --px-per-degree."
        )
