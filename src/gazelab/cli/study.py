"""`gazelab run` and `gazelab init`."""

from pathlib import Path
from typing import Annotated

import typer

from gazelab.cli.messages import in_flags
from gazelab.cli.options import Overwrite, Reader, reading_options
from gazelab.cli.progress import progress_bar

_KEYS = {"screen_px": "screen", "rate_hz": "rate"}
_MOST_LISTED = 20


@reading_options
def run(
    read: Reader,
    study: Annotated[
        Path, typer.Argument(metavar="FOLDER", help="A folder of recordings, or a study.toml.")
    ],
    output: Annotated[Path, typer.Option("-o", "--output", metavar="DIR", help="For the results.")],
    references: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="Pictures onto which to map the gaze of glasses."),
    ] = None,
    jobs: Annotated[
        int | None, typer.Option(metavar="N", min=1, help="Local workers. [default: one a core]")
    ] = None,
    scheduler: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="Use this Dask scheduler's workers.")
    ] = None,
    overwrite: Overwrite = False,
) -> None:
    """Analyse every recording in a folder, into tidy tables and one report."""
    from gazelab.study import run_study

    given = {_KEYS.get(k, k): v for k, v in read.keywords.items() if v not in (None, {})}
    given |= {"references": references.absolute()} if references else {}
    with progress_bar("Analysing") as progress:
        result = run_study(
            study,
            output,
            jobs=jobs,
            scheduler=scheduler,
            progress=progress,
            overwrite=overwrite,
            **given,
        )
    lines = [f"Failed: {file}: {message}" for file, _, message in result.failed.iter_rows()]
    lines += [f"Note: {note}" for note in result.notes]
    lines += [f"Not used: {file}: {reason}." for file, reason in result.passed_over.items()]
    for line in lines[:_MOST_LISTED]:
        typer.echo(in_flags(line), err=True)
    if len(lines) > _MOST_LISTED:
        typer.echo(f"The report lists {len(lines) - _MOST_LISTED} more.", err=True)
    states = result.status["status"]
    counts = ", ".join(f"{(states == s).sum()} {s}" for s in ("done", "cached", "failed"))
    typer.echo(
        f"Files: {counts}. Participants: {result.participants}. "
        f"Recordings: {result.recordings}, with {result.excluded} excluded.\nWrote {result.report}"
    )
    if len(result.failed):
        raise typer.Exit(1)


def init(
    folder: Annotated[Path, typer.Argument(metavar="FOLDER", help="The study's folder.")] = Path(),
    overwrite: Overwrite = False,
) -> None:
    """Write a commented study.toml for gazelab run."""
    from gazelab.study import write_settings_template

    typer.echo(f"Wrote {write_settings_template(folder, overwrite=overwrite)}")
