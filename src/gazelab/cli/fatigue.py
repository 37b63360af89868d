"""`gazelab fatigue`: PERCLOS, EOG and the model between them."""

import functools
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from gazelab.cli.messages import read_without_options
from gazelab.cli.options import Fps, Overwrite, Reader, bound_options, reading_options
from gazelab.cli.progress import progress_bar
from gazelab.cli.pupil import RegionText, parse_region
from gazelab.core.errors import InputError

if TYPE_CHECKING:
    from gazelab.core.outputs import Outputs
    from gazelab.fatigue.eog import Movements
    from gazelab.fatigue.model.evaluation import Evaluation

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
Window = Annotated[float, typer.Option(metavar="S", help="A window's length.")]
Step = Annotated[float, typer.Option(metavar="S", help="From one window to the next.")]
Smooth = Annotated[float, typer.Option(metavar="S", help="The sliding average's span.")]
Finder = Callable[[Path], "Movements"]

_DEFINITIONS = "tracker, p80, p70, mean-square or pupil. [default: by what FILE holds]"

Tables = Annotated[
    list[Path],
    typer.Argument(metavar="TABLE...", help="Tables of features, or SEED-VIG's folder or files."),
]
People = Annotated[
    str | None, typer.Option(metavar="A,A,B", help="Whose each table is, if it does not say.")
]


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
    from gazelab.core.outputs import Outputs, kinds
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
    window: Window = 60,
    step: Step = 10,
    smooth: Smooth = 30,
    overwrite: Overwrite = False,
) -> None:
    """EOG features in sliding windows, with PERCLOS from an eye tracker beside them."""
    from gazelab import fatigue
    from gazelab.core.outputs import Outputs, kinds
    from gazelab.core.provenance import with_parameters
    from gazelab.formats.tables.output import save_table

    outputs = Outputs(file, eyes, overwrite=overwrite)
    target = outputs.claim(output, kinds.EOG_FEATURES)
    windows, movements, tracker = fatigue.Windows(window, step, smooth), find(file), None
    if eyes is not None:
        with progress_bar("Tracking") as progress, read_without_options():
            tracker = fatigue.read_eyes(eyes, progress=progress)
        outputs.spare(*tracker.files)
    found = fatigue.analyse_eog(
        movements,
        tracker,
        windows=windows,
        definition=definition,
        align=align.lower(),
        offset_s=offset,
        person=person,
    )
    made = with_parameters(found.provenance, eyes=str(eyes)) if eyes else found.provenance
    save_table(found.table, target, made)
    typer.echo(f"{output}: {found.text}")


@reading_options
def perclos(
    read: Reader,
    file: Annotated[
        Path, typer.Argument(metavar="FILE", help="Any tracker's file, or an eye or face video.")
    ],
    output: Output,
    definition: Annotated[str | None, typer.Option(metavar="NAME", help=_DEFINITIONS)] = None,
    window: Window = 60,
    step: Step = 10,
    smooth: Smooth = 30,
    min_valid: Annotated[
        float, typer.Option(metavar="SHARE", help="A window observed less has no value.")
    ] = 0.25,
    longest_loss: Annotated[
        float | None,
        typer.Option(
            metavar="S", help="tracker: a longer loss is absence. [default: 15; glasses: inf]"
        ),
    ] = None,
    open_level: Annotated[
        float | None, typer.Option(metavar="N", help="The open eye's lid opening, if it is known.")
    ] = None,
    shut_level: Annotated[
        float | None, typer.Option(metavar="N", help="The shut eye's lid opening, if it is known.")
    ] = None,
    closures: Annotated[
        Path | None, typer.Option(metavar="OUT", help="Also list each blink and microsleep.")
    ] = None,
    report: Annotated[
        Path | None, typer.Option(metavar="OUT.html", help="Also write a page.")
    ] = None,
    compare: Annotated[
        Path | None, typer.Option(metavar="FILE", help="A second record of the same sitting.")
    ] = None,
    compare_definition: Annotated[
        str | None, typer.Option(metavar="NAME", help="The definition for --compare.")
    ] = None,
    compare_offset: Annotated[
        float | None,
        typer.Option(metavar="S", help="When it starts, on FILE's clock. [default: by blinks]"),
    ] = None,
    view: Annotated[
        str | None, typer.Option(metavar="eye|face", help="What a video shows. [default: found]")
    ] = None,
    fps: Fps = None,
    region: RegionText = None,
    overwrite: Overwrite = False,
) -> None:
    """The share of time with the eyes closed, with blinks and microsleeps, in sliding windows."""
    from gazelab import fatigue
    from gazelab.core.outputs import Outputs, kinds
    from gazelab.fatigue.closure import Definition
    from gazelab.formats.tables.output import save_table

    if compare is None and (compare_definition or compare_offset is not None):
        raise InputError("Name the second file with --compare.")
    outputs = Outputs(file, compare, overwrite=overwrite)
    table_file = outputs.claim(output, kinds.PERCLOS)
    closures_file = outputs.optional(closures, kinds.CLOSURES)
    page = outputs.optional(report, kinds.PERCLOS_PAGE)
    windows = fatigue.Windows(window, step, smooth)
    for name in filter(None, (definition, compare_definition)):
        Definition.named(name)  # A slip should not cost the tracking of a long video.
    with progress_bar("Tracking") as progress:
        first, second = fatigue.read_eye_pair(
            file,
            compare or file,
            read,
            view=view,
            fps=fps,
            region=parse_region(region),
            progress=progress,
        )
    outputs.spare(*first.files, *second.files)
    found = fatigue.analyse_perclos(
        first,
        definition,
        windows,
        min_valid=min_valid,
        longest_loss_s=longest_loss,
        open_level=open_level,
        shut_level=shut_level,
        compare=second if compare else None,
        compare_definition=compare_definition,
        offset_s=compare_offset,
    )
    save_table(found.table, table_file, found.provenance)
    if closures_file:
        save_table(found.closures, closures_file, found.provenance)
    if page:
        from gazelab.report.page import write_page
        from gazelab.report.sections.perclos import perclos_section

        section = perclos_section(found.table, found.closures, found.overall, found.agreement)
        write_page(page, found.name, [section], provenance=found.provenance)
    typer.echo(f"{output}: {found.text}")


def fit(
    tables: Tables,
    output: Annotated[
        Path, typer.Option("-o", "--output", metavar="MODEL", help="The model to write.")
    ],
    people: People = None,
    overwrite: Overwrite = False,
) -> None:
    """Fit support vector regression from EOG features to PERCLOS."""
    from gazelab.fatigue.model import FORMAT, FatigueModel
    from gazelab.fatigue.model.sessions import read_sessions, with_people

    target = _outputs(tables, overwrite).claim(output, FORMAT.kind)
    model = FatigueModel.fit(with_people(read_sessions(tables), _names(people)))
    model.save(target)
    typer.echo(
        f"{output}: fitted on {model.training['windows']} windows of {len(model.features)} "
        "features. For its error on unseen data, run gazelab fatigue evaluate."
    )


def predict(
    tables: Tables,
    model: Annotated[Path, typer.Option("--model", metavar="MODEL", help="From fatigue fit.")],
    output: Output,
    overwrite: Overwrite = False,
) -> None:
    """Estimate PERCLOS from EOG features with a fitted model."""
    from gazelab.core.outputs import kinds
    from gazelab.core.provenance import with_parameters
    from gazelab.fatigue import FatigueModel, read_sessions
    from gazelab.formats.tables.output import save_table

    target = _outputs([*tables, model], overwrite).claim(output, kinds.FATIGUE_PREDICTIONS)
    fitted = FatigueModel.load(model)
    table = fitted.predict(read_sessions(tables))
    save_table(table, target, with_parameters(fitted.provenance, model=str(model)))
    typer.echo(f"{output}: predictions for {table['prediction'].count()} of {len(table)} windows.")


def evaluate(
    tables: Annotated[
        list[Path],
        typer.Argument(metavar="TABLE...", help="Features, SEED-VIG, or a detector's predictions."),
    ],
    output: Annotated[
        Path | None, typer.Option("-o", "--output", metavar="OUT", help="The scores, as a table.")
    ] = None,
    report: Annotated[
        Path | None, typer.Option(metavar="OUT.html", help="Also write a page.")
    ] = None,
    windows: Annotated[
        Path | None, typer.Option(metavar="OUT", help="Also list each window's prediction.")
    ] = None,
    protocol: Annotated[
        str, typer.Option(metavar="paper|folds|people", help="What is held out.")
    ] = "paper",
    folds: Annotated[int, typer.Option(metavar="N", help="For --protocol folds.")] = 5,
    gap: Annotated[
        float | None,
        typer.Option(metavar="S", help="Between training and test windows. [default: a window]"),
    ] = None,
    people: People = None,
    against: Annotated[
        list[Path] | None,
        typer.Option(metavar="TABLE", help="PERCLOS to grade predictions by; one for each TABLE."),
    ] = None,
    offset: Annotated[
        float, typer.Option(metavar="S", help="With --against: its time at the predictions' 0.")
    ] = 0.0,
    overwrite: Overwrite = False,
) -> None:
    """Score the model, or your own detector's predictions, against PERCLOS on held-out time."""
    from gazelab.core.outputs import kinds
    from gazelab.fatigue import evaluate_tables
    from gazelab.formats.tables.output import save_table

    if output and not report and output.suffix.lower() in kinds.PAGE_SUFFIXES:
        output, report = None, output
    outputs = _outputs([*tables, *(against or [])], overwrite)
    scores_file = outputs.optional(output, kinds.FATIGUE_SCORES)
    windows_file = outputs.optional(windows, kinds.FATIGUE_WINDOWS)
    page = outputs.optional(report, kinds.FATIGUE_PAGE)
    result = evaluate_tables(
        tables,
        protocol.lower(),
        folds=folds,
        gap_s=gap,
        people=_names(people),
        against=against or (),
        offset_s=offset,
    )
    for table, target in ((result.scores, scores_file), (result.windows, windows_file)):
        if target:
            save_table(table, target, result.provenance)
    if page:
        from gazelab.report.page import write_page
        from gazelab.report.sections.fatigue import fatigue_section

        sections = [fatigue_section(result)]
        write_page(page, "Predictions against PERCLOS", sections, provenance=result.provenance)
    _print_scores(result)


def _outputs(inputs: list[Path], overwrite: bool) -> "Outputs":
    from gazelab.core.outputs import Outputs
    from gazelab.formats.seed_vig import files_of

    return Outputs(*(file for path in inputs for file in files_of(path)), overwrite=overwrite)


def _names(people: str | None) -> list[str]:
    return [name.strip() for name in people.split(",")] if people else []


def _print_scores(result: "Evaluation") -> None:
    def cells(row: dict[str, float | None]) -> str:
        numbers = (row[name] for name in result.means)
        return "".join(f"{'-' if value is None else f'{value:.3g}':>14}" for value in numbers)

    width = max(len(name) for name in ["session", *result.scores["session"]])
    headings = "".join(f"{name:>14}" for name in result.means)
    typer.echo(f"{'session':{width}} segment windows{headings}")
    for row in result.scores.iter_rows(named=True):
        typer.echo(f"{row['session']:{width}} {row['segment']:7} {row['windows']:7}{cells(row)}")
    typer.echo(f"{'mean':{width + 16}}{cells(result.means)}")
    typer.echo("\n".join([result.text, *result.findings]))


for _command in (perclos, eog, features, fit, predict, evaluate):
    app.command()(_command)
