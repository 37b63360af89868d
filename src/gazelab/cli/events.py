"""`gazelab events`."""

from dataclasses import fields
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from gazelab.cli.options import Overwrite, Reader, reading_options
from gazelab.core.errors import InputError

if TYPE_CHECKING:
    from gazelab.events.detector import Detector


@reading_options
def events(
    read: Reader,
    file: Annotated[
        Path, typer.Argument(metavar="FILE", help="Any tracker's file, or a table with time, x, y.")
    ],
    output: Annotated[
        Path, typer.Option("-o", "--output", metavar="OUT", help="A .csv or .parquet file.")
    ],
    method: Annotated[
        str, typer.Option(metavar="NAME", help="learned, ivt, idt or engbert-kliegl.")
    ] = "learned",
    eye: Annotated[
        str | None, typer.Option(metavar="left|right", help="One eye, not the combined gaze.")
    ] = None,
    threshold_deg_s: Annotated[
        float | None, typer.Option(metavar="N", help="ivt: saccade velocity. [default: 30]")
    ] = None,
    window_ms: Annotated[
        float | None, typer.Option(metavar="MS", help="ivt: velocity window. [default: 20]")
    ] = None,
    threshold_deg: Annotated[
        float | None, typer.Option(metavar="N", help="idt: largest dispersion. [default: 1]")
    ] = None,
    min_fixation_ms: Annotated[
        float | None,
        typer.Option(metavar="MS", help="ivt, idt: shortest fixation. [default: 60, 100]"),
    ] = None,
    threshold_sd: Annotated[
        float | None, typer.Option(metavar="N", help="engbert-kliegl: lambda. [default: 6]")
    ] = None,
    min_saccade_ms: Annotated[
        float | None,
        typer.Option(metavar="MS", help="engbert-kliegl: shortest saccade. [default: 12]"),
    ] = None,
    max_dropout_ms: Annotated[
        float | None,
        typer.Option(metavar="MS", help="A shorter loss does not end an event. [default: 40]"),
    ] = None,
    overwrite: Overwrite = False,
) -> None:
    """Find fixations, saccades, pursuit and blinks in a recording."""
    from gazelab.core.outputs import Outputs, kinds
    from gazelab.events import describe_detection, detect_events
    from gazelab.formats.tables.output import save_table
    from gazelab.formats.writing import read_input

    detector = _detector(
        method.lower(),
        threshold_deg_s=threshold_deg_s,
        window_ms=window_ms,
        threshold_deg=threshold_deg,
        min_fixation_ms=min_fixation_ms,
        threshold_sd=threshold_sd,
        min_saccade_ms=min_saccade_ms,
        max_dropout_ms=max_dropout_ms,
    )
    eye = eye and eye.lower()
    outputs = Outputs(file, overwrite=overwrite)
    table = outputs.claim(output, kinds.EVENTS)
    recording = read_input(outputs, read, file)
    found = detect_events(recording, detector, eye=eye)
    record = describe_detection(recording, detector, eye=eye)
    save_table(found, table, record)
    counts = ", ".join(f"{(found['kind'] == kind).sum()} {kind}" for kind in record["kinds"])
    typer.echo(f"{output}: {counts}\n{record['text']}")


def _detector(method: str, **typed: float | None) -> "Detector":
    from gazelab.events.detect import method_named

    detector = method_named(method)
    given = {name: value for name, value in typed.items() if value is not None}
    if foreign := sorted(set(given) - {field.name for field in fields(detector)}):
        option = "--" + foreign[0].replace("_", "-")
        raise InputError(f"The {method} method has no {option}. Leave it out, or set --method.")
    return detector(**given)
