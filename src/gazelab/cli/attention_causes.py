"""`gazelab attention explain` and `evaluate`, and the commands that work on a whole study."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from gazelab.cli.options import Overwrite

if TYPE_CHECKING:
    from gazelab.attention.causes import Evaluation

Triplets = Annotated[
    list[Path],
    typer.Argument(
        metavar="TRIPLETS...", help="Tables of triplets, describe's folders, or a folder of those."
    ),
]
Folders = Annotated[
    list[Path], typer.Argument(metavar="DIR...", help="Describe's folders, or a folder of those.")
]
Behaviours = Annotated[
    list[Path],
    typer.Option(
        "--behaviours",
        "--behaviors",
        metavar="TABLE",
        help="A table by session, or BORIS or Loopy coding. May be repeated.",
    ),
]
Output = Annotated[Path, typer.Option("-o", "--output", metavar="DIR", help="For the results.")]
Recordings = Annotated[
    Path | None,
    typer.Option(metavar="TABLE", help="A row for each recording: its wearer, place, species..."),
]
Within = Annotated[
    float | None,
    typer.Option(metavar="S", help="The longest from a session's end to its response."),
]
Offset = Annotated[
    float | None, typer.Option(metavar="S", help="The coding's time at the video's first frame.")
]
Only = Annotated[
    list[str] | None,
    typer.Option(metavar="BEHAVIOUR", help="Use this coded behaviour. May be repeated."),
]
Wearer = Annotated[
    list[str] | None,
    typer.Option(metavar="NAME", help="A coded subject that wore the camera. May be repeated."),
]
Permutations = Annotated[
    int, typer.Option(metavar="N", help="Shuffles in the test against chance.")
]
Seed = Annotated[int, typer.Option(metavar="N", min=0, help="For the shuffles and the network.")]


def explain(
    triplets: Triplets,
    behaviours: Behaviours,
    output: Output,
    recordings: Recordings = None,
    method: Annotated[
        str, typer.Option(metavar="sparse|canine", help="Logistic regression, or the network.")
    ] = "sparse",
    manipulated: Annotated[
        list[str] | None,
        typer.Option(metavar="CUE", help="A relation or triplet that you assigned at random."),
    ] = None,
    only: Only = None,
    wearer: Wearer = None,
    within: Within = None,
    offset: Offset = None,
    permutations: Permutations = 199,
    seed: Seed = 0,
    overwrite: Overwrite = False,
) -> None:
    """Name what the wearer saw that explains each coded behaviour."""
    from gazelab.attention import causes
    from gazelab.core import result_kinds as kinds
    from gazelab.report.attention_causes import claim_files, write_explanation

    study = causes.load_study(
        triplets,
        behaviours,
        recordings,
        within=within,
        offset=offset,
        only=only or (),
        wearers=wearer or (),
    )
    table, *_, page = claim_files(output, kinds.EXPLANATION, study.files, overwrite)
    result = causes.explain(
        study, method, manipulated=manipulated or (), permutations=permutations, seed=seed
    )
    write_explanation(result, output, overwrite=overwrite)
    typer.echo(result.evaluation.text)
    for effect in result.effects.head(12).iter_rows(named=True):
        cause = " ".join(filter(None, (effect[part] for part in ("subject", "relation", "object"))))
        typer.echo(f"  {effect['behaviour']}: {cause} (score {effect['rationale_score']:.2f})")
    if len(result.effects):
        typer.echo(causes.CAVEAT)
    typer.echo(f"Wrote {table} and {page}.")


def evaluate(
    triplets: Triplets,
    behaviours: Behaviours,
    output: Annotated[
        Path | None, typer.Option("-o", "--output", metavar="DIR", help="Also write the results.")
    ] = None,
    recordings: Recordings = None,
    method: Annotated[
        list[str] | None,
        typer.Option(
            metavar="sparse|canine|complete|all",
            help="What to score. May be repeated. [default: sparse]",
        ),
    ] = None,
    without_gaze: Annotated[
        bool, typer.Option("--without-gaze", help="Also score with no weighting by gaze.")
    ] = False,
    only: Only = None,
    wearer: Wearer = None,
    within: Within = None,
    offset: Offset = None,
    permutations: Permutations = 199,
    seed: Seed = 0,
    overwrite: Overwrite = False,
) -> None:
    """Score the prediction of behaviour on wearers left out, against chance."""
    from gazelab.attention import causes
    from gazelab.attention.causes.evaluation import METHODS
    from gazelab.core import result_kinds as kinds
    from gazelab.report.attention_causes import claim_files, write_evaluation

    study = causes.load_study(
        triplets,
        behaviours,
        recordings,
        within=within,
        offset=offset,
        only=only or (),
        wearers=wearer or (),
    )
    if output:
        claim_files(output, kinds.BEHAVIOUR_SCORES, study.files, overwrite)
    methods = METHODS if "all" in (method or ()) else method or ["sparse"]
    result = causes.evaluate(
        study, methods, without_gaze=without_gaze, permutations=permutations, seed=seed
    )
    if output:
        write_evaluation(result, output, study.files, overwrite=overwrite)
    _print_scores(result)
    if output:
        typer.echo(f"Wrote {output}")


def share(
    folders: Folders,
    output: Output,
    recordings: Recordings = None,
    by: Annotated[
        list[str] | None,
        typer.Option(
            metavar="COLUMN",
            help="Group by this. May be repeated. [default: place, category, species]",
        ),
    ] = None,
    overwrite: Overwrite = False,
) -> None:
    """Compare the share of time spent attending between places, species or videos."""
    from gazelab.attention.causes import read_described, share_attending
    from gazelab.report.attention_causes import write_shares

    described = read_described(folders, recordings)
    shares = share_attending(described, by or ())
    write_shares(shares, output, described.files, overwrite=overwrite)
    for row, value in zip(shares.rows(), shares["share"], strict=True):
        names = ", ".join(name or "not given" for name in row[: shares.columns.index("wearers")])
        typer.echo(f"{names}: {value:.1%}")
    typer.echo(f"Wrote {output}")


def to_boris(
    folders: Folders,
    output: Annotated[
        Path, typer.Option("-o", "--output", metavar="OUT.boris", help="The new project.")
    ],
    recordings: Recordings = None,
    overwrite: Overwrite = False,
) -> None:
    """Put the sessions and actions into a BORIS project, to correct them and code behaviour."""
    from gazelab.attention.causes import correction, read_described

    described = read_described(folders, recordings)
    correction.to_boris(described, output, overwrite=overwrite)
    typer.echo(f"Wrote {output}: {len(described.sessions)} sessions. Open it in BORIS.")


def from_boris(
    folders: Folders,
    project: Annotated[
        Path, typer.Option("--project", metavar="FILE", help="As corrected, or its export.")
    ],
    output: Output,
    overwrite: Overwrite = False,
) -> None:
    """Write the folders again, with the sessions and actions as corrected in BORIS."""
    from gazelab.attention.causes import correction, read_described

    for folder in correction.from_boris(
        read_described(folders), project, output, overwrite=overwrite
    ):
        typer.echo(f"Wrote {folder}")


def dataset(
    folders: Folders,
    output: Output,
    explanations: Annotated[
        Path | None,
        typer.Option(metavar="TABLE", help="Explain's explanations.csv, for behaviour and cause."),
    ] = None,
    recordings: Recordings = None,
    overwrite: Overwrite = False,
) -> None:
    """Write the recordings and their sessions as a data set in DogsView's layout."""
    from gazelab.attention.causes import read_described
    from gazelab.attention.causes.data_set import write_data_set

    for folder in write_data_set(
        read_described(folders, recordings), output, explanations, overwrite=overwrite
    ):
        typer.echo(f"Wrote {folder}")


def register(app: typer.Typer) -> None:
    for command in (explain, evaluate, share, to_boris, from_boris, dataset):
        app.command()(command)


def _print_scores(result: "Evaluation") -> None:
    columns = ("accuracy", "accuracy_low", "accuracy_high", "precision", "recall", "skill", "p")
    width = max(map(len, result.scores["method"]))
    headings = (name.replace("accuracy_", "95% ") for name in columns)
    typer.echo(f"{'method':{width}}" + "".join(f"{heading:>11}" for heading in headings))
    for row in result.scores.iter_rows(named=True):
        cells = ("-" if row[name] is None else f"{row[name]:.3f}" for name in columns)
        typer.echo(f"{row['method']:{width}}" + "".join(f"{cell:>11}" for cell in cells))
    typer.echo(result.text)
