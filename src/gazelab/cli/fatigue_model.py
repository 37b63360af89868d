"""`gazelab fatigue fit`, `predict` and `evaluate`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from gazelab.cli.options import Overwrite
from gazelab.core.errors import InputError

if TYPE_CHECKING:
    from gazelab.core.outputs import Outputs
    from gazelab.fatigue.evaluation import Evaluation
    from gazelab.fatigue.sessions import Session

Tables = Annotated[
    list[Path],
    typer.Argument(metavar="TABLE...", help="Tables of features, or SEED-VIG's folder or files."),
]
People = Annotated[
    str | None, typer.Option(metavar="A,A,B", help="Whose each table is, if it does not say.")
]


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

    target = _outputs(tables, overwrite).claim(output, FORMAT.kind)
    model = FatigueModel.fit(_sessions(tables, people))
    model.save(target)
    typer.echo(
        f"{output}: fitted on {model.training['windows']} windows of {len(model.features)} "
        "features. For its error on unseen data, run gazelab fatigue evaluate."
    )


def predict(
    tables: Tables,
    model: Annotated[Path, typer.Option("--model", metavar="MODEL", help="From fatigue fit.")],
    output: Annotated[
        Path, typer.Option("-o", "--output", metavar="OUT", help="A .csv or .parquet file.")
    ],
    overwrite: Overwrite = False,
) -> None:
    """Estimate PERCLOS from EOG features with a fitted model."""
    from gazelab.core import result_kinds as kinds
    from gazelab.core.provenance import with_parameters
    from gazelab.fatigue.model import FatigueModel
    from gazelab.formats.tables.output import save_table

    target = _outputs([*tables, model], overwrite).claim(output, kinds.FATIGUE_PREDICTIONS)
    fitted = FatigueModel.load(model)
    table = fitted.predict(_sessions(tables, None))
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
    from gazelab.core import result_kinds as kinds
    from gazelab.fatigue import evaluation
    from gazelab.formats.tables.output import save_table

    if output and not report and output.suffix.lower() in kinds.PAGE_SUFFIXES:
        output, report = None, output
    outputs = _outputs([*tables, *(against or [])], overwrite)
    scores_file = outputs.optional(output, kinds.FATIGUE_SCORES)
    windows_file = outputs.optional(windows, kinds.FATIGUE_WINDOWS)
    page = outputs.optional(report, kinds.FATIGUE_PAGE)
    if offset and not against:
        raise InputError("--offset shifts predictions against a PERCLOS table. Give --against.")
    sessions = _sessions(tables, people, against, offset)
    has_predictions = any("prediction" in session.table for session in sessions)
    run = evaluation.grade if has_predictions else evaluation.evaluate
    result = run(sessions, protocol.lower(), folds=folds, gap_s=gap)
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


def _sessions(
    tables: list[Path], people: str | None, against: list[Path] | None = None, offset: float = 0
) -> "list[Session]":
    from gazelab.fatigue.pairing import read_predictions
    from gazelab.fatigue.sessions import read_sessions, with_people

    sessions = read_predictions(tables, against, offset) if against else read_sessions(tables)
    return (
        with_people(sessions, [name.strip() for name in people.split(",")]) if people else sessions
    )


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
