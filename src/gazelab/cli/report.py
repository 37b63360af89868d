"""`gazelab report`."""

import os
from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from gazelab.cli.messages import in_flags
from gazelab.cli.options import (
    Overwrite,
    Reader,
    StimulusPlacement,
    TrialEnd,
    Trials,
    reading_options,
)


@reading_options
def report(
    read: Reader,
    files: Annotated[list[Path], typer.Argument(metavar="FILE...", help="Any trackers' files.")],
    output: Annotated[
        Path, typer.Option("-o", "--output", metavar="OUT.html", help="The page to write.")
    ] = Path("report.html"),
    stimuli: Annotated[
        Path | None, typer.Option(metavar="DIR", help="The images that the trials showed.")
    ] = None,
    aois: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Areas of interest: CSV, .ias, LabelMe, or a folder."),
    ] = None,
    aois_move_with_head: Annotated[
        bool,
        typer.Option("--aois-move-with-head", help="Allow fixed areas on head-mounted gaze."),
    ] = False,
    lines: Annotated[
        bool | None,
        typer.Option(help="Assign fixations to lines. [default: where the areas are words]"),
    ] = None,
    trials: Trials = None,
    trial_end: TrialEnd = None,
    placement: StimulusPlacement = None,
    method: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="As in gazelab events, or vendor for the tracker's own."),
    ] = None,
    scenes: Annotated[
        int | None,
        typer.Option(metavar="N", min=0, help="The most scanpaths to draw. [default: 12]"),
    ] = None,
    tables: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Also write the numbers, as CSV files.")
    ] = None,
    overwrite: Overwrite = False,
) -> None:
    """Write one web page on data quality, eye movements and where people looked."""
    from gazelab.core.outputs import Outputs
    from gazelab.events.measures.stimuli import Placement
    from gazelab.formats.annotations.aois import read_aois
    from gazelab.formats.writing import read_input
    from gazelab.report.gaze_report import claim_report, write_report

    outputs = Outputs(*files, aois, overwrite=overwrite)
    page, folder = claim_report(outputs, output, tables)
    findings = write_report(
        {name: partial(read_input, outputs, read, file) for name, file in _by_name(files).items()},
        page,
        scenes=scenes,
        tables=folder,
        stimuli=stimuli,
        aois=None if aois is None else read_aois(aois),
        aois_move_with_head=aois_move_with_head,
        lines=lines,
        trials=trials,
        trial_end=trial_end,
        placement=None if placement is None else Placement(placement),
        method=method and method.lower(),
    )
    for name, own in findings.items():
        for line in own:
            typer.echo(f"{name}: {in_flags(line)}")
    typer.echo(f"Wrote {output}" + (f" and the tables in {tables}" if tables else ""))


def _by_name(files: list[Path]) -> dict[str, Path]:
    """Each file under its name, with as much of its path as tells two of one name apart."""
    whole = {file.resolve(): file for file in files}
    if len({path.name for path in whole}) == len(whole):
        return {path.name: file for path, file in whole.items()}
    shared = os.path.commonpath([path.parent for path in whole])
    return {path.relative_to(shared).as_posix(): file for path, file in whole.items()}
