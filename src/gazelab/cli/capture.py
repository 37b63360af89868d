"""`gazelab capture`."""

import shlex
import sys
from collections.abc import Callable
from enum import StrEnum
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, TypeVar

import typer

from gazelab.cli.options import Overwrite
from gazelab.cli.progress import progress_bar
from gazelab.core.errors import InputError

if TYPE_CHECKING:
    import polars as pl

    from gazelab.capture.crowd import Running
    from gazelab.capture.crowd.store import Sittings

app = typer.Typer(no_args_is_help=True, help="Collect gaze data from a crowd, in their browsers.")

_DATA = Path("gazelab-capture")
Data = Annotated[Path, typer.Option("--data", metavar="DIR", help="The study's folder.")]
Database = Annotated[
    str | None,
    typer.Option(
        metavar="URL",
        envvar="GAZELAB_CAPTURE_DATABASE",
        help="postgresql://user@host/name in place of SQLite. The folder remembers it.",
    ),
]


class By(StrEnum):
    NUMBER = "number"
    CODE = "code"
    PLATFORM_ID = "platform-id"
    COMPLETION_CODE = "completion-code"


Port = Annotated[int, typer.Option(metavar="N", min=0, max=65535, help="0 takes any free port.")]
Host = Annotated[
    str, typer.Option(metavar="ADDRESS", help="Where to listen. 0.0.0.0 is everywhere.")
]
Names = Annotated[
    list[str] | None,
    typer.Option(metavar="HOST", help="A host name by which participants reach the study."),
]
Certificate = Annotated[
    Path | None, typer.Option(metavar="PEM", help="Serve HTTPS with this certificate chain.")
]
Key = Annotated[Path | None, typer.Option(metavar="PEM", help="The certificate's key.")]
CodeCount = Annotated[
    int | None, typer.Argument(metavar="[N]", min=1, max=100_000, help="Make N new codes.")
]
OwnCodes = Annotated[
    Path | None,
    typer.Option(metavar="TABLE", help="Accept your own codes, from a column named code."),
]
CodesOutput = Annotated[
    Path | None,
    typer.Option("-o", "--output", metavar="OUT", help="Write a .csv or .parquet file."),
]
Who = Annotated[
    str,
    typer.Argument(
        metavar="WHO", help="A participant's number, code, platform ID or completion code."
    ),
]
WhoBy = Annotated[By | None, typer.Option(help="Which of those WHO is, if in doubt.")]
Yes = Annotated[bool, typer.Option("--yes", "-y", help="Do not ask first.")]
_S = TypeVar("_S", bound="Sittings")


@app.command()
def serve(
    port: Port = 8000,
    data: Data = _DATA,
    database: Database = None,
    host: Host = "127.0.0.1",
    name: Names = None,
    certificate: Certificate = None,
    key: Key = None,
) -> None:
    """Run the study's pages and its dashboard. The first start makes the folder."""
    from gazelab.capture import crowd

    crowd.serve(
        data,
        host=host,
        port=port,
        database=database,
        names=name or [],
        certificate=certificate,
        key=key,
        on_start=_announce,
    )


def _announce(running: "Running") -> None:
    from gazelab.capture.crowd import read_study

    folder = running.store.folder
    # Anything but a terminal may be a log. Browsers never send what follows a #.
    access = f"#{folder.secret()}" if sys.stdout.isatty() else ""
    typer.echo(f"Participants: {running.url}/")
    typer.echo(f"Dashboard:    {running.url}/dashboard{access}")
    typer.echo(f"Its secret:   {folder.secret_file}")
    typer.echo(f"Settings:     {folder.study_file}")
    if running.study.consent == read_study().consent:
        typer.echo(
            "The consent text is the example. Put your own in the settings before recruiting."
        )
    typer.echo("Stop with Ctrl-C.")


@app.command()
def codes(
    count: CodeCount = None,
    add: OwnCodes = None,
    output: CodesOutput = None,
    overwrite: Overwrite = False,
    data: Data = _DATA,
    database: Database = None,
) -> None:
    """Make participation codes or, with no N, list every code and participant."""
    from gazelab.capture import crowd

    opened = partial(crowd.Store, data, database)
    make_or_list_codes(opened, crowd.code_table, data, count, add, output, overwrite)


def make_or_list_codes(
    opened: Callable[..., _S],
    listed: Callable[[_S], "pl.DataFrame"],
    data: Path,
    count: int | None,
    add: Path | None,
    output: Path | None,
    overwrite: bool,
) -> None:
    import polars as pl

    from gazelab.capture import crowd
    from gazelab.capture.crowd.roster import CODE_TABLE
    from gazelab.core.outputs import Outputs
    from gazelab.core.provenance import provenance
    from gazelab.formats.tables.output import as_spreadsheet_text, save_table

    claimed = Outputs(add, data, overwrite=overwrite).optional(output, CODE_TABLE)
    new = [crowd.new_code() for _ in range(count or 0)] + (crowd.read_codes(add) if add else [])
    if add and not new:
        raise InputError(f"{add} has no code under its header. Add one a row.")
    with opened(create=bool(new)) as store:
        if new:
            table = pl.DataFrame({"code": store.codes.add(new)}, {"code": pl.String})
            typer.echo(f"New codes for the study in {store.folder.path}: {len(table)}", err=True)
        else:
            table = listed(store)
    if claimed is None:
        typer.echo(as_spreadsheet_text(table).write_csv(), nl=False)
    else:
        save_table(table, claimed, provenance({"study_id": store.folder.study_id}, {}))
        typer.echo(f"Wrote {len(table)} rows to {output}")


@app.command()
def export(
    output: Annotated[
        Path | None,
        typer.Option(
            "-o", "--output", metavar="DIR", help="A new folder, or an earlier export to update."
        ),
    ] = None,
    unfinished: Annotated[
        bool, typer.Option("--unfinished", help="Also take uploads that stopped part way.")
    ] = False,
    overwrite: Overwrite = False,
    data: Data = _DATA,
    database: Database = None,
) -> None:
    """Write the uploads in GazeCapture's layout, by default to export/ in the study's folder."""
    from gazelab.capture import crowd

    with crowd.Store(data, database) as store, progress_bar("Exporting") as progress:
        result = crowd.export_study(
            store, output, unfinished=unfinished, overwrite=overwrite, progress=progress
        )
    typer.echo(f"Participants: {len(result.subjects)}, frames: {result.n_frames}, in {result.path}")
    if result.n_left_out:
        typer.echo(f"Unfinished uploads left out: {result.n_left_out}. --unfinished takes them.")
    if result.n_unfinished and not unfinished:
        typer.echo(
            f"Unfinished uploads kept from an earlier export: {result.n_unfinished}. "
            "A new folder gets the finished ones alone."
        )
    for number in result.erasure_asked:
        typer.echo(
            f"Warning: someone with the ID or code of participant {number} has asked to be "
            f"erased, from another browser. `gazelab capture erase {number}` does it.",
            err=True,
        )
    for subject in result.subjects[:1]:
        arguments = [*result.calibrate_arguments(subject)[0], "-o", str(subject / "gaze.cal")]
        typer.echo(f"To calibrate on the first:\n  gazelab calibrate {shlex.join(arguments)}")
    if result.faults:
        raise InputError("\n".join(["Some participants could not be exported.", *result.faults]))


@app.command()
def erase(
    who: Who,
    by: WhoBy = None,
    yes: Yes = False,
    data: Data = _DATA,
    database: Database = None,
) -> None:
    """Remove a person's frames, answers and code from the study and from its exports."""
    from gazelab.capture import crowd

    with crowd.Store(data, database) as store:
        confirm_and_erase(store, who, by, yes)


def confirm_and_erase(store: "Sittings", who: str, by: By | None, yes: bool) -> None:
    from gazelab.capture import crowd

    numbers = crowd.find_person(store, who, by)
    what = f"participant {', '.join(map(str, numbers))}" if numbers else "the unused code"
    if not yes:
        typer.confirm(f"Erase {what} for good?", abort=True)
    missed = crowd.erase_person(store, who, by)
    typer.echo(f"Erased {what}.")
    for path in missed:
        typer.echo(
            f"Warning: the export {path} is missing or read-only. If it still exists somewhere, "
            "run `gazelab capture export -o` on it.",
            err=True,
        )
