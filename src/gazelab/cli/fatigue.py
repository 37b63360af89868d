"""`gazelab fatigue`, and its commands that read EOG."""

import functools
from collections.abc import Callable
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from gazelab.cli import fatigue_model, perclos
from gazelab.cli.options import Overwrite, bound_options
from gazelab.cli.progress import progress_bar
from gazelab.core.errors import InputError

if TYPE_CHECKING:
    from gazelab.fatigue.eog import Movements

app = typer.Typer(no_args_is_help=True, help="Drowsiness: PERCLOS, EOG and the model between them.")

EogFile = Annotated[
    Path,
    typer.Argument(
        metavar="FILE", help="EDF, BDF, BrainVision (.vhdr), NeuroScan CNT, XDF or a table."
    ),
]
Output = Annotated[
    Path, typer.Option("-o", "--output", metavar="OUT", help="A .csv or .parquet file.")
]
Finder = Callable[[Path], "Movements"]


def _finder(
    *,
    vertical: Annotated[
        str | None, typer.Option(metavar="CH", help="A channel, or A-B for a pair's difference.")
    ] = None,
    horizontal: Annotated[
        str | None, typer.Option(metavar="CH", help="As --vertical, for the horizontal EOG.")
    ] = None,
    rate: Annotated[
        float | None, typer.Option(metavar="HZ", help="Sampling rate of a table with no time.")
    ] = None,
    unit: Annotated[
        str | None, typer.Option(metavar="V|mV|uV|nV", help="In place of the file's own unit.")
    ] = None,
    time_unit: Annotated[
        str | None, typer.Option(metavar="s|ms|us|ns", help="The unit of a table's time.")
    ] = None,
    select: Annotated[
        str | None, typer.Option(metavar="NAME", help="Which XDF stream or sheet.")
    ] = None,
    sample_bits: Annotated[
        int | None, typer.Option(metavar="16|32", help="Of a CNT file. [default: found]")
    ] = None,
    polarity: Annotated[
        str | None, typer.Option(metavar="up|down", help="How blinks point. [default: found]")
    ] = None,
    skip_clipped: Annotated[
        bool, typer.Option("--skip-clipped", help="Count clipped stretches as lost, and go on.")
    ] = False,
) -> Finder:
    from gazelab.fatigue.eog import Movements
    from gazelab.formats.biosignals import read_eog

    read = functools.partial(
        read_eog,
        rate_hz=rate,
        unit=unit,
        time_unit=time_unit and time_unit.lower(),
        select=select,
        sample_bits=sample_bits,
        skip_clipped=skip_clipped,
    )
    return lambda file: Movements.of(
        read(file, vertical, horizontal), polarity and polarity.lower()
    )


@bound_options(_finder)
def eog(
    find: Finder,
    file: EogFile,
    output: Output,
    slow_method: Annotated[
        str, typer.Option(metavar="wavelet|fourier", help="For slow eye movements.")
    ] = "wavelet",
    overwrite: Overwrite = False,
) -> None:
    """Find blinks, and slow and rapid eye movements, in EOG."""
    from gazelab.core import result_kinds as kinds
    from gazelab.core.outputs import Outputs
    from gazelab.core.provenance import with_parameters
    from gazelab.fatigue.eog import eog_events
    from gazelab.formats.tables.output import save_table

    target = Outputs(file, overwrite=overwrite).claim(output, kinds.EOG_EVENTS)
    found = find(file)
    events = eog_events(found, slow_method=slow_method.lower())
    save_table(events, target, with_parameters(found.provenance, slow_method=slow_method.lower()))
    counts = [f"{(events['kind'] == kind).sum()} {kind}" for kind in ("blink", "slow", "rapid")]
    typer.echo(f"{output}: {', '.join(counts)}\n{found.text}")


@bound_options(_finder)
def features(
    find: Finder,
    file: EogFile,
    output: Output,
    eyes: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="A tracker's file or a video, to add PERCLOS."),
    ] = None,
    definition: Annotated[
        str | None, typer.Option(metavar="NAME", help="Of PERCLOS, as in fatigue perclos.")
    ] = None,
    align: Annotated[
        str, typer.Option(metavar="auto|markers|blinks", help="How the clocks are matched.")
    ] = "auto",
    offset: Annotated[
        float | None, typer.Option(metavar="S", help="Instead: the tracker's time at EOG time 0.")
    ] = None,
    person: Annotated[str | None, typer.Option(metavar="NAME", help="Whose session it is.")] = None,
    window: Annotated[float, typer.Option(metavar="S", help="A window's length.")] = 60,
    step: Annotated[float, typer.Option(metavar="S", help="From one window to the next.")] = 10,
    smooth: Annotated[float, typer.Option(metavar="S", help="The sliding average's span.")] = 30,
    overwrite: Overwrite = False,
) -> None:
    """EOG features in sliding windows, with PERCLOS from an eye tracker beside them."""
    from gazelab.core import result_kinds as kinds
    from gazelab.core.outputs import Outputs
    from gazelab.core.provenance import with_parameters
    from gazelab.fatigue import eog as analysis
    from gazelab.fatigue.eye_sources import read_eyes
    from gazelab.fatigue.windows import Windows
    from gazelab.formats.tables.output import save_table

    if eyes is None and (definition or offset is not None or align != "auto"):
        raise InputError("--definition, --align and --offset need the tracker's file: give --eyes.")
    if offset is not None and align != "auto":
        raise InputError("--offset replaces --align. Give one of them.")
    outputs = Outputs(file, eyes, overwrite=overwrite)
    target = outputs.claim(output, kinds.EOG_FEATURES)
    windows, found = Windows(window, step, smooth), find(file)
    tracker = clocks = None
    if eyes is not None:
        with progress_bar("Tracking") as progress:
            tracker = read_eyes(eyes, progress=progress)
        outputs.spare(*tracker.files)
        clocks = (
            analysis.align(found, tracker, align.lower(), definition=definition)
            if offset is None
            else analysis.Alignment(offset)
        )
    table = analysis.eog_features(
        found, tracker, windows=windows, definition=definition, alignment=clocks, person=person
    )
    label = {"eyes": str(eyes), "alignment": asdict(clocks)} if clocks else {}
    save_table(table, target, with_parameters(found.provenance, windows=asdict(windows), **label))
    typer.echo(f"{output}: {len(table)} windows\n{found.text}")
    if clocks:
        typer.echo(f"{clocks.text} {table['perclos'].count()} windows have PERCLOS.")


for _command in (
    perclos.perclos,
    eog,
    features,
    fatigue_model.fit,
    fatigue_model.predict,
    fatigue_model.evaluate,
):
    app.command()(_command)
