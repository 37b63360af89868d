"""`gazelab attention fit-sessions`."""

from pathlib import Path
from typing import Annotated

import typer

from gazelab.cli.options import Overwrite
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
    overwrite: Overwrite = False,
) -> None:
    """Train the session detector on your labels, and score it beside the baselines."""
    from gazelab.attention.session_baselines import with_saliency
    from gazelab.attention.session_detector import FORMAT, SessionDetector
    from gazelab.attention.session_evaluation import evaluate_sessions, summary
    from gazelab.attention.session_labels import input_files, load_labelled
    from gazelab.core import result_kinds as kinds
    from gazelab.core.outputs import Outputs
    from gazelab.formats.tables.output import save_table

    outputs = Outputs(labels, saliency, *input_files(folders), overwrite=overwrite)
    target = outputs.claim(output, FORMAT.kind)
    table_file = outputs.optional(table, kinds.SESSION_SCORES)
    clips = load_labelled(folders, labels, state=state)
    outputs.spare(*(Path(file) for clip in clips for file in clip.scene))
    detector = SessionDetector.fit(clips, seed=seed)
    if saliency is not None:
        from gazelab.saliency import load_model

        predict = load_model(saliency).map
        clips = [with_saliency(clip, predict) for clip in clips]
    with progress_bar("Scoring") as progress:
        scores = evaluate_sessions(clips, seed=seed, progress=progress)
    detector.save(target)
    if table_file:
        save_table(scores, table_file, detector.provenance)
    typer.echo(f"{summary(scores)}\nWrote {output}, for describe --session-detector.")
