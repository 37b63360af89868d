"""`gazelab info`, `convert` and `correct`."""

import json
from pathlib import Path
from typing import Annotated, Any

import typer

from gazelab.cli.options import (
    Overwrite,
    Reader,
    StimulusPlacement,
    TrialEnd,
    Trials,
    reading_options,
)
from gazelab.core.errors import InputError

File = Annotated[
    Path, typer.Argument(metavar="FILE", help="A tracker's file or folder, or a table.")
]


@reading_options
def info(
    read: Reader,
    file: File,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON.")] = False,
) -> None:
    """Say what a recording holds."""
    from gazelab.formats import summarise

    facts = summarise(read(file))
    if as_json:
        typer.echo(json.dumps(facts, indent=2))
        return
    for name, value in facts.items():
        typer.echo(f"{name:<18}{_in_words(value)}")


def _in_words(value: Any) -> str:
    if isinstance(value, dict):
        value = [f"{name} {_in_words(entry)}" for name, entry in value.items() if entry is not None]
    if isinstance(value, list):
        value = ", ".join(map(str, value))
    return "-" if value in (None, "") else str(value)


@reading_options
def convert(
    read: Reader,
    file: File,
    output: Annotated[
        Path,
        typer.Option(
            "-o", "--output", metavar="OUT", help=".gaze, .csv, .parquet, or a BIDS folder."
        ),
    ],
    bids: Annotated[bool, typer.Option("--bids", help="Add it to the BIDS data set OUT.")] = False,
    subject: Annotated[
        str | None, typer.Option(metavar="NAME", help="BIDS subject. [default: FILE's name]")
    ] = None,
    session: Annotated[str | None, typer.Option(metavar="NAME", help="BIDS session.")] = None,
    task: Annotated[str, typer.Option(metavar="NAME", help="BIDS task.")] = "gaze",
    run: Annotated[int | None, typer.Option(metavar="N", help="BIDS run.")] = None,
    overwrite: Overwrite = False,
) -> None:
    """Write a recording in another format, losing nothing."""
    from gazelab.core.outputs import Outputs
    from gazelab.formats import write, write_bids
    from gazelab.formats.writing import claim_recording, read_input

    if bids:
        recording = read(file)
        output = write_bids(
            recording,
            output,
            subject=subject,
            task=task,
            session=session,
            run=run,
            overwrite=overwrite,
            inputs=recording.files,
        )
    elif (subject, session, run) != (None, None, None):
        raise InputError("--subject, --session and --run name a BIDS recording. Add --bids.")
    else:
        outputs = Outputs(file, overwrite=overwrite)
        target = claim_recording(outputs, output, "converted recording", [file])
        write(read_input(outputs, read, file), target)
    typer.echo(f"Wrote {output}")


@reading_options
def correct(
    read: Reader,
    file: File,
    output: Annotated[
        Path, typer.Option("-o", "--output", metavar="OUT", help=".gaze, .csv or .parquet.")
    ],
    checks: Annotated[
        Path | None,
        typer.Option(metavar="TABLE", help="Known looks: onset, offset, x, y. [default: crosses]"),
    ] = None,
    max_drift: Annotated[
        float | None,
        typer.Option(metavar="DEG", help="A check further off is a look elsewhere."),
    ] = None,
    stimuli: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Correct by the images that were shown.")
    ] = None,
    model: Annotated[
        str, typer.Option(metavar="NAME", help="The saliency model: dinov2, hmax or a file.")
    ] = "dinov2",
    trials: Trials = None,
    trial_end: TrialEnd = None,
    placement: StimulusPlacement = None,
    overwrite: Overwrite = False,
) -> None:
    """Take drift out of a recording, by known targets or by its stimuli alone."""
    from gazelab.core.outputs import Outputs
    from gazelab.events.measures.drift import correct_on_checks, describe_drift
    from gazelab.formats import write
    from gazelab.formats.annotations.targets import checks_of, read_checks
    from gazelab.formats.writing import claim_recording, read_input

    outputs = Outputs(file, checks, stimuli, overwrite=overwrite)
    target = claim_recording(outputs, output, "corrected recording", [file])
    recording = read_input(outputs, read, file)
    if checks or not stimuli:
        known = checks_of(read_checks(checks), file, recording.participant) if checks else None
        recording = correct_on_checks(recording, known, max_drift=max_drift)
        typer.echo(describe_drift(recording))
    if stimuli:
        from gazelab.saliency import correct_drift

        shown = {"trials": trials, "trial_end": trial_end, "placement": placement}
        recording = correct_drift(recording, stimuli, model=model, **shown)
        typer.echo(describe_drift(recording))
    write(recording, target)
    typer.echo(f"Wrote {output}")
