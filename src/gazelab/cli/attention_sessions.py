"""`gazelab attention fit-sessions`."""

from pathlib import Path
from typing import Annotated

import typer

from gazelab.cli.progress import progress_bar


def fit_sessions(
    folders: Annotated[
        list[Path], typer.Argument(metavar="DIR...", help="Folders that describe has filled.")
    ],
    labels: Annotated[
        Path,
        typer.Option(
            metavar="TABLE", help="recording, wearer, onset, offset; or a BORIS or Loopy file."
        ),
    ],
    output: Annotated[
        Path, typer.Option("-o", "--output", metavar="DETECTOR", help="The detector to write.")
    ],
    state: Annotated[
        str, typer.Option(metavar="NAME", help="The coded behaviour that means attentive.")
    ] = "attention",
    saliency: Annotated[
        str | None,
        typer.Option(metavar="MODEL", help="Add the saliency baseline: hmax, dinov2 or a file."),
    ] = None,
    table: Annotated[
        Path | None,
        typer.Option(metavar="OUT", help="Also write the comparison, .csv or .parquet."),
    ] = None,
    seed: Annotated[int, typer.Option(metavar="N", min=0, help="For the network's start.")] = 0,
) -> None:
    """Train the session detector on your labels, and score it beside the baselines."""
    from gazelab.attention.session_baselines import with_saliency
    from gazelab.attention.session_detector import SessionDetector
    from gazelab.attention.session_evaluation import evaluate_sessions, summary
    from gazelab.attention.session_labels import input_files, load_labelled
    from gazelab.core.atomic import check_writable
    from gazelab.formats.table_output import check_table_output, write_table

    clips = load_labelled(folders, labels, state=state)
    inputs = [labels, saliency, *input_files(folders), *(f for clip in clips for f in clip.scene)]
    check_writable(output, *inputs)
    if table is not None:
        check_table_output(table, output, *inputs)
    detector = SessionDetector.fit(clips, seed=seed)
    if saliency is not None:
        from gazelab.saliency import load_model

        predict = load_model(saliency).map
        clips = [with_saliency(clip, predict) for clip in clips]
    with progress_bar("Scoring") as progress:
        scores = evaluate_sessions(clips, seed=seed, progress=progress)
    detector.save(output)
    if table is not None:
        write_table(scores, table)
    typer.echo(f"{summary(scores)}\nWrote {output}, for describe --session-detector.")
