"""`gazelab online`."""

from pathlib import Path
from typing import Annotated

import typer

app = typer.Typer(no_args_is_help=True, help="Run experiments in participants' own browsers.")


@app.command()
def init(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="The experiment's folder.")],
    overwrite: Annotated[
        bool, typer.Option("--overwrite", help="Also replace index.html and edited files.")
    ] = False,
) -> None:
    """Write a whole experiment, and the tracker, for any static web host."""
    from gazelab.capture.online import init

    site = init(folder, overwrite=overwrite)
    typer.echo(f"Wrote the tracker to {site.folder / 'gazelab'}")
    if site.page_is_new:
        typer.echo(f"Wrote {site.page}. Edit its consent text and its list of images.")
    else:
        typer.echo(f"Kept {site.page} as it was.")
