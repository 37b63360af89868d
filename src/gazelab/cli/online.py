"""`gazelab online`."""

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from gazelab.cli import capture
from gazelab.cli.options import Overwrite

if TYPE_CHECKING:
    from gazelab.capture.online import Hosting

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


_DATA = Path("gazelab-online")
Data = Annotated[Path, typer.Option("--data", metavar="DATA", help="The participants' data.")]


@app.command()
def serve(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="The experiment's folder.")],
    data: Data = _DATA,
    port: capture.Port = 8000,
    database: capture.Database = None,
    host: capture.Host = "127.0.0.1",
    name: capture.Names = None,
    certificate: capture.Certificate = None,
    key: capture.Key = None,
) -> None:
    """Host an experiment, and store each trial as it ends, where gazelab run finds it."""
    from gazelab.capture.online import serve

    serve(
        folder,
        data,
        host=host,
        port=port,
        database=database,
        names=name or [],
        certificate=certificate,
        key=key,
        on_start=_announce,
    )


def _announce(hosting: "Hosting") -> None:
    typer.echo(f"Participants: {hosting.url}/")
    typer.echo(f"Data:         {hosting.store.folder.path}")
    typer.echo(f"Settings:     {hosting.store.folder.study_file}")
    typer.echo("Stop with Ctrl-C.")


@app.command()
def codes(
    count: capture.CodeCount = None,
    add: capture.OwnCodes = None,
    output: capture.CodesOutput = None,
    overwrite: Overwrite = False,
    data: Data = _DATA,
    database: capture.Database = None,
) -> None:
    """Make participation codes or, with no N, list every code and participant."""
    from gazelab.capture.online import OnlineStore

    opened = partial(OnlineStore, data, database)
    capture.make_or_list_codes(opened, OnlineStore.code_table, data, count, add, output, overwrite)


@app.command()
def erase(
    who: capture.Who,
    by: capture.WhoBy = None,
    yes: capture.Yes = False,
    data: Data = _DATA,
    database: capture.Database = None,
) -> None:
    """Remove a person's trials and code from the data."""
    from gazelab.capture.online import OnlineStore

    with OnlineStore(data, database) as store:
        capture.confirm_and_erase(store, who, by, yes)
    typer.echo("Results that you made before still hold them. Run gazelab run again.")
