"""`gazelab fatigue fit`, `predict` and `evaluate`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from gazelab.core.errors import InputError

if TYPE_CHECKING:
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
) -> None:
    """Fit support vector regression from EOG features to PERCLOS."""
    from gazelab.fatigue.model import FatigueModel

    _check_outputs([output], tables)
    model = FatigueModel.fit(_sessions(tables, people))
    model.save(output)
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
) -> None:
    """Estimate PERCLOS from EOG features with a fitted model."""
    from gazelab.fatigue.model import FatigueModel
    from gazelab.formats.provenance_file import provenance_path, write_provenance
    from gazelab.formats.table_output import write_table

    _check_outputs([output, provenance_path(output)], [*tables, model])
    fitted = FatigueModel.load(model)
    table = fitted.predict(_sessions(tables, None))
    write_table(table, output)
    write_provenance(output, fitted.provenance, model=str(model))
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
) -> None:
    """Score the model, or your own detector's predictions, against PERCLOS on held-out time."""
    from gazelab.fatigue import evaluation
    from gazelab.formats.provenance_file import provenance_path, write_provenance
    from gazelab.formats.table_output import check_table_output, write_table

    if output and not report and output.suffix.lower() in (".html", ".htm"):
        output, report = None, output
    for path in filter(None, (output, windows)):
        check_table_output(path)
    records = [provenance_path(path) for path in (output, windows) if path]
    _check_outputs([output, report, windows, *records], [*tables, *(against or [])])
    if offset and not against:
        raise InputError("--offset shifts predictions against a PERCLOS table. Give --against.")
    sessions = _sessions(tables, people, against, offset)
    has_predictions = any("prediction" in session.table for session in sessions)
    run = evaluation.grade if has_predictions else evaluation.evaluate
    result = run(sessions, protocol.lower(), folds=folds, gap_s=gap)
    for table, target in ((result.scores, output), (result.windows, windows)):
        if target:
            write_table(table, target)
            write_provenance(target, result.provenance)
    if report:
        from gazelab.report.fatigue_section import fatigue_section
        from gazelab.report.page import write_page

        write_page(report, "Predictions against PERCLOS", [fatigue_section(result)])
    _print_scores(result)


def _check_outputs(outputs: list[Path | None], inputs: list[Path]) -> None:
    from gazelab.core.atomic import check_writable
    from gazelab.formats.seed_vig import files_of

    taken = [file for path in inputs for file in files_of(path)]
    for output in filter(None, outputs):
        check_writable(output, *taken)
        taken.append(output)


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
