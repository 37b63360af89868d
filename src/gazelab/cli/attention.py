"""`gazelab attention`: describing recordings, finding sessions and explaining behaviour."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from gazelab.cli.options import Overwrite, Reader, SceneStart, reading_options
from gazelab.cli.progress import progress_bar
from gazelab.cli.wearable import Scene, SceneFov, Species

if TYPE_CHECKING:
    from gazelab.attention.causes import Evaluation

app = typer.Typer(
    no_args_is_help=True, help="What the wearer of a head-mounted camera saw, and why they acted."
)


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


@app.command()
@reading_options
def describe(
    read: Reader,
    file: Annotated[
        Path, typer.Argument(metavar="FILE", help="A head-mounted recording: a file or a folder.")
    ],
    output: Output,
    scene: Scene = None,
    species: Species = "human",
    objects: Annotated[
        list[str] | None,
        typer.Option(metavar="WORD,...", help="Also find these, in your own words: treat,plate."),
    ] = None,
    vocabulary: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Your objects, names and relations.")
    ] = None,
    overlay: Annotated[
        Path | None, typer.Option(metavar="OUT.mp4", help="Also write a video of what was found.")
    ] = None,
    faces: Annotated[
        bool, typer.Option("--faces", help="Do not blur people in the pictures and the video.")
    ] = False,
    detections_per_second: Annotated[
        float, typer.Option(metavar="N", help="Frames a second that the detector sees.")
    ] = 2.0,
    detector_size: Annotated[
        int, typer.Option(metavar="PX", help="Their long side. More finds smaller things, slowly.")
    ] = 640,
    poses: Annotated[
        bool, typer.Option(help="Read bodies and hands, or go by boxes alone.")
    ] = True,
    weighting: Annotated[
        str,
        typer.Option(
            metavar="after|mask|none",
            help="Weigh by gaze after detection, or mask the pixels before it as the paper does.",
        ),
    ] = "after",
    mask_deg: Annotated[
        float, typer.Option(metavar="DEG", help="The mask's standard deviation.")
    ] = 15.0,
    plausible: Annotated[
        bool, typer.Option("--plausible", help="Drop the triplets that BERT finds senseless.")
    ] = False,
    triplets: Annotated[
        Path | None,
        typer.Option(metavar="TABLE", help="Another generator's triplets, in place of detecting."),
    ] = None,
    detector: Annotated[
        Path | None,
        typer.Option("--session-detector", metavar="DETECTOR", help="From fit-sessions."),
    ] = None,
    fov: SceneFov = None,
    scene_start: SceneStart = None,
    overwrite: Overwrite = False,
) -> None:
    """Find when the wearer attended, to what, and what happened around it."""
    from dataclasses import replace

    from gazelab import attention
    from gazelab.report.attention_scene import write_description_page

    words = attention.Vocabulary.read(vocabulary) if vocabulary else attention.Vocabulary()
    settings = attention.SceneSettings(
        detections_per_second=detections_per_second,
        vocabulary=replace(words, objects=[*words.objects, *(objects or ())]),
        weighting=weighting,
        mask_deg=mask_deg,
        detector_size=detector_size,
        poses=poses,
        plausible=plausible,
    )
    with progress_bar("Describing") as progress:
        found = attention.describe(
            file,
            output,
            species=species,
            settings=settings,
            triplets=triplets,
            session_detector=detector,
            overlay=overlay,
            faces=faces,
            overwrite=overwrite,
            progress=progress,
            scene=scene,
            fov_deg=fov,
            scene_start=scene_start,
            **read.keywords,
        )
    page = write_description_page(found)
    typer.echo(
        f"Sessions: {len(found.sessions)}, over {found.sessions['duration'].sum():.1f} of "
        f"{found.facts['duration_s']:.1f} s. Triplets: {len(found.triplets)}."
    )
    dwell = found.dwell.select("label", "dwell").head(5).iter_rows()
    if looked := [f"{label} {seconds:.1f} s" for label, seconds in dwell if (seconds or 0) >= 0.05]:
        typer.echo(f"Looked at: {', '.join(looked)}.")
    typer.echo(f"Wrote {output}. Open {page}")


@app.command()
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
    from gazelab.attention.session_detector import FORMAT, SessionDetector
    from gazelab.attention.session_evaluation import evaluate_sessions, summary, with_saliency
    from gazelab.attention.session_labels import input_files, load_labelled
    from gazelab.core.outputs import Outputs, kinds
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


@app.command()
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
    from gazelab.core.outputs import kinds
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


@app.command()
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
    from gazelab.core.outputs import kinds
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


@app.command()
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


@app.command()
def to_boris(
    folders: Folders,
    output: Annotated[
        Path, typer.Option("-o", "--output", metavar="OUT.boris", help="The new project.")
    ],
    recordings: Recordings = None,
    overwrite: Overwrite = False,
) -> None:
    """Put the sessions and actions into a BORIS project, to correct them and code behaviour."""
    from gazelab.attention.causes import boris, read_described

    described = read_described(folders, recordings)
    boris.to_boris(described, output, overwrite=overwrite)
    typer.echo(f"Wrote {output}: {len(described.sessions)} sessions. Open it in BORIS.")


@app.command()
def from_boris(
    folders: Folders,
    project: Annotated[
        Path, typer.Option("--project", metavar="FILE", help="As corrected, or its export.")
    ],
    output: Output,
    overwrite: Overwrite = False,
) -> None:
    """Write the folders again, with the sessions and actions as corrected in BORIS."""
    from gazelab.attention.causes import boris, read_described

    for folder in boris.from_boris(read_described(folders), project, output, overwrite=overwrite):
        typer.echo(f"Wrote {folder}")


@app.command()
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
    from gazelab.attention.causes.dogsview import write_data_set

    for folder in write_data_set(
        read_described(folders, recordings), output, explanations, overwrite=overwrite
    ):
        typer.echo(f"Wrote {folder}")


def _print_scores(result: "Evaluation") -> None:
    columns = ("accuracy", "accuracy_low", "accuracy_high", "precision", "recall", "skill", "p")
    width = max(map(len, result.scores["method"]))
    headings = (name.replace("accuracy_", "95% ") for name in columns)
    typer.echo(f"{'method':{width}}" + "".join(f"{heading:>11}" for heading in headings))
    for row in result.scores.iter_rows(named=True):
        cells = ("-" if row[name] is None else f"{row[name]:.3f}" for name in columns)
        typer.echo(f"{row['method']:{width}}" + "".join(f"{cell:>11}" for cell in cells))
    typer.echo(result.text)
