"""`gazelab saliency`: predict, fit, evaluate, compare and scanpath."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from gazelab.cli.messages import in_flags
from gazelab.cli.options import (
    Fps,
    Overwrite,
    Reader,
    StimulusPlacement,
    TrialEnd,
    Trials,
    bound_options,
    reading_options,
)
from gazelab.cli.progress import progress_bar
from gazelab.core.errors import InputError
from gazelab.core.pairs import parse_pair

if TYPE_CHECKING:
    from gazelab.saliency import Evaluation, GazeSet, ViewedStimulus
    from gazelab.saliency.neural import FiringRates

Model = Annotated[
    str, typer.Option(metavar="MODEL", help="dinov2, hmax, centre, or a fitted file.")
]
Seed = Annotated[int, typer.Option(metavar="N", min=0, help="For what is drawn at random.")]
Spikes = Annotated[
    list[Path] | None,
    typer.Option(metavar="FILE", help="Spike times: a table, .mat or NWB. May be repeated."),
]
Fields = Annotated[
    Path | None, typer.Option(metavar="FILE", help="The neurons' receptive fields, for --spikes.")
]


@dataclass(frozen=True)
class Gaze:
    """`inputs` are the files that no output may replace."""

    load: Callable[[], "GazeSet"]
    inputs: list[Path]


@reading_options
def _gaze(
    read: Reader,
    files: Annotated[
        list[Path],
        typer.Argument(metavar="GAZE...", help="Trackers' files, or tables of fixations."),
    ],
    stimuli: Annotated[
        Path, typer.Option(metavar="DIR", help="The images and videos that were shown.")
    ],
    trials: Trials = None,
    trial_end: TrialEnd = None,
    placement: StimulusPlacement = None,
    events: Annotated[
        str, typer.Option(metavar="NAME", help="A method of gazelab events, or paper (20 deg/s).")
    ] = "learned",
) -> Gaze:
    from gazelab.core.file_names import STIMULUS_IMAGE_SUFFIXES, is_video
    from gazelab.saliency import load_gaze

    options = {"trials": trials, "trial_end": trial_end, "placement": placement, **read.keywords}
    shown = [
        f for f in stimuli.rglob("*") if f.suffix.lower() in STIMULUS_IMAGE_SUFFIXES or is_video(f)
    ]
    load = partial(load_gaze, stimuli, files, events=events.lower(), **options)
    return Gaze(load, [*files, *shown])


app = typer.Typer(no_args_is_help=True, help="Predict where eyes will go in images and video.")

Folder = Annotated[Path, typer.Option("-o", "--output", metavar="DIR", help="For the results.")]
PxPerDegree = Annotated[
    float | None,
    typer.Option(
        metavar="N",
        help="The picture's pixels in a degree, as shown. [default: a diagonal of 42 degrees]",
    ),
]


@app.command()
def predict(
    media: Annotated[
        list[Path], typer.Argument(metavar="MEDIA...", help="Images, videos, folders.")
    ],
    output: Folder,
    model: Model = "dinov2",
    px_per_degree: PxPerDegree = None,
    fps: Fps = None,
    overwrite: Overwrite = False,
) -> None:
    """Write a density and a heat map for each image, and an overlay video for each clip."""
    from gazelab.saliency import predict

    with progress_bar("Predicting") as update:
        written = predict(
            media,
            output,
            model=model,
            px_per_degree=px_per_degree,
            fps=fps,
            overwrite=overwrite,
            progress=update,
        )
    _list(written, px_per_degree)


@app.command()
@bound_options(_gaze)
def fit(
    gaze: Gaze,
    output: Annotated[
        Path, typer.Option("-o", "--output", metavar="MODEL", help="The model to write.")
    ],
    model: Annotated[
        str,
        typer.Option(
            metavar="MODEL",
            help="dinov2 or a file fitted from it, hmax, centre, or the paper's regression, svm, "
            "svm-recall, neural, feedback or hmm.",
        ),
    ] = "dinov2",
    folds: Annotated[
        int, typer.Option(metavar="N", help="For scores on stimuli held out. 0 gives none.")
    ] = 5,
    report: Annotated[
        Path | None,
        typer.Option(metavar="OUT", help="The held-out scores: .html, .csv or .parquet."),
    ] = None,
    saccades: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Also fit a saccade model, for scanpath.")
    ] = None,
    spikes: Spikes = None,
    fields: Fields = None,
    seed: Seed = 0,
    overwrite: Overwrite = False,
) -> None:
    """Fit a model to your own stimuli and gaze, or spikes."""
    from gazelab.core.outputs import Outputs
    from gazelab.report.saliency_report import claim_scores, write_fit
    from gazelab.saliency import fit
    from gazelab.saliency.models import FORMAT as MODEL
    from gazelab.saliency.models.saccades import FORMAT as SACCADES

    inputs = [*gaze.inputs, *(spikes or []), fields, model if Path(model).is_file() else None]
    outputs = Outputs(*inputs, overwrite=overwrite)
    model_file = outputs.claim(output, MODEL.kind)
    saccades_file = outputs.optional(saccades, SACCADES.kind)
    scores_file = claim_scores(outputs, report) if report else None
    if report and not folds:
        raise InputError("--report holds the scores of the folds. Leave out --folds 0.")
    loaded = gaze.load()
    rates = _rates(loaded.stimuli, spikes, fields)
    with progress_bar("Fitting") as update:
        result = fit(
            loaded.stimuli,
            model,
            folds=folds,
            spikes=rates,
            saccades=saccades is not None,
            seed=seed,
            progress=update,
        )
    result.model.save(model_file)
    if result.saccades and saccades_file:
        result.saccades.save(saccades_file)
    if result.evaluation:
        _print_scores(result.evaluation)
    elif folds:
        typer.echo("There are too few stimuli to hold one out, so the model is not scored.")
    if scores_file:
        write_fit(result, scores_file, notes=loaded.notes, rates=rates)
    typer.echo(f"Wrote {', '.join(str(path) for path in (output, saccades, report) if path)}")


@app.command()
@bound_options(_gaze)
def evaluate(
    gaze: Gaze,
    model: Annotated[
        list[str] | None,
        typer.Option(
            metavar="MODEL", help="dinov2, hmax, centre, or a fitted file. May be repeated."
        ),
    ] = None,
    output: Annotated[
        Path | None,
        typer.Option("-o", "--output", metavar="OUT", help="The scores: .html, .csv or .parquet."),
    ] = None,
    by_stimulus: Annotated[
        Path | None, typer.Option(metavar="OUT", help="Also write each stimulus's scores.")
    ] = None,
    next_fixation: Annotated[
        bool, typer.Option("--next-fixation", help="Also predict each fixation from the path.")
    ] = False,
    saccades: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="As --next-fixation, with this saccade model."),
    ] = None,
    include_trained: Annotated[
        bool, typer.Option("--include-trained", help="Score stimuli that a model was fitted on.")
    ] = False,
    refit: Annotated[
        list[str] | None,
        typer.Option(metavar="METHOD", help="Instead, fit and score one of the paper's methods."),
    ] = None,
    split: Annotated[
        Literal["clip", "paper"] | None,
        typer.Option(help="For --refit: hold out whole stimuli, or 30% of points as the paper."),
    ] = None,
    spikes: Spikes = None,
    fields: Fields = None,
    seed: Seed = 0,
    overwrite: Overwrite = False,
) -> None:
    """Score models on your gaze, beside the centre bias and other observers."""
    from gazelab.core.outputs import Outputs, kinds
    from gazelab.formats.tables.output import save_table
    from gazelab.report.saliency_report import claim_scores, write_scores
    from gazelab.saliency import SaccadeModel, evaluate, load_model, validate_hmax
    from gazelab.saliency.evaluation import with_notes

    if refit and (model or next_fixation or saccades):
        raise InputError("--refit fits its own models. Score --model and the rest in another run.")
    if not refit and (split or spikes or fields):
        raise InputError("--split, --spikes and --fields need a method, as in --refit regression.")
    inputs = [*gaze.inputs, *(model or []), *(spikes or []), fields, saccades]
    outputs = Outputs(*inputs, overwrite=overwrite)
    scores_file = claim_scores(outputs, output) if output else None
    stimulus_file = outputs.optional(by_stimulus, kinds.STIMULUS_SCORES)
    models = {} if refit else {name: load_model(name) for name in model or ["dinov2"]}
    stepper = SaccadeModel.load(saccades) if next_fixation or saccades else None
    loaded = gaze.load()
    rates = _rates(loaded.stimuli, spikes, fields)
    with progress_bar("Scoring") as update:
        if refit:
            result = validate_hmax(
                loaded.stimuli,
                [method.lower() for method in refit],
                split=split or "clip",
                spikes=rates,
                seed=seed,
                progress=update,
            )
        else:
            result = evaluate(
                models,
                loaded.stimuli,
                include_trained=include_trained,
                saccades=stepper,
                progress=update,
            )
    _print_scores(result)
    if scores_file:
        write_scores(with_notes(result, loaded.notes), scores_file)
    if stimulus_file:
        save_table(result.scores, stimulus_file, result.provenance)


@app.command()
@bound_options(_gaze)
def compare(
    gaze: Gaze,
    output: Annotated[
        Path, typer.Option("-o", "--output", metavar="OUT.html", help="The page to write.")
    ] = Path("comparison.html"),
    model: Model = "dinov2",
    participant: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="Whose gaze; the rest give the ceiling. [default: all]"),
    ] = None,
    scenes: Annotated[int, typer.Option(metavar="N", min=0, help="The most stimuli to draw.")] = 12,
    table: Annotated[
        Path | None,
        typer.Option("--table", metavar="OUT", help="Also write a row for each fixation."),
    ] = None,
    overwrite: Overwrite = False,
) -> None:
    """Write a page of what the model expected against where a participant looked."""
    from gazelab.core.outputs import Outputs, kinds
    from gazelab.formats.tables.output import save_table
    from gazelab.report.saliency_report import write_comparison
    from gazelab.saliency import compare

    outputs = Outputs(*gaze.inputs, model, overwrite=overwrite)
    page = outputs.claim(output, kinds.COMPARISON_PAGE)
    table_file = outputs.optional(table, kinds.SCORED_FIXATIONS)
    loaded = gaze.load()
    with progress_bar("Comparing") as update:
        result = compare(loaded.stimuli, model=model, participant=participant, progress=update)
    write_comparison(result, page, scenes=scenes, notes=loaded.notes)
    if table_file:
        save_table(result.fixations, table_file, result.evaluation.provenance)
    _print_scores(result.evaluation)
    typer.echo(f"Wrote {output}")


@app.command()
def scanpath(
    images: Annotated[list[Path], typer.Argument(metavar="IMAGE...", help="Images or folders.")],
    output: Folder,
    model: Model = "dinov2",
    count: Annotated[int, typer.Option(metavar="N", help="Scanpaths for each image.")] = 3,
    fixations: Annotated[int, typer.Option(metavar="N", help="Fixations to add to each.")] = 10,
    after: Annotated[
        list[str] | None,
        typer.Option(metavar="XxY", help="A fixation so far, as 400x300. Repeat it for a path."),
    ] = None,
    saccades: Annotated[
        Path | None, typer.Option(metavar="FILE", help="A saccade model from fit --saccades.")
    ] = None,
    px_per_degree: PxPerDegree = None,
    seed: Seed = 0,
    overwrite: Overwrite = False,
) -> None:
    """Sample scanpaths, and write the density of the next fixation."""
    from gazelab.saliency import predict_scanpaths

    with progress_bar("Sampling") as update:
        written = predict_scanpaths(
            images,
            output,
            model=model,
            saccades=saccades,
            count=count,
            fixations=fixations,
            after=[parse_pair(place, "--after", "400x300") for place in after or []],
            px_per_degree=px_per_degree,
            seed=seed,
            overwrite=overwrite,
            progress=update,
        )
    _list(written, px_per_degree)


def _list(written: dict[Path, list[Path]], px_per_degree: float | None) -> None:
    from gazelab.saliency.maps import ASSUMED_DIAGONAL_DEG

    for source, files in written.items():
        typer.echo(f"{source}: wrote {', '.join(map(str, files))}")
    if px_per_degree is None:
        typer.echo(
            f"Each picture is taken to fill a desktop screen ({ASSUMED_DIAGONAL_DEG:.0f} degrees "
            "corner to corner). If it is shown smaller or larger, give --px-per-degree."
        )


def _rates(
    stimuli: list["ViewedStimulus"], spikes: list[Path] | None, fields: Path | None
) -> "FiringRates | None":
    from gazelab.saliency import load_firing_rates

    if not spikes and not fields:
        return None
    if not spikes or not fields:
        raise InputError("Firing rates need both --spikes and --fields. Give the other too.")
    return load_firing_rates(stimuli, spikes, fields)


def _print_scores(evaluation: "Evaluation") -> None:
    table = evaluation.table().fill_null("")
    rows = [table.columns, *table.rows()]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        typer.echo("  ".join(map(str.ljust, row, widths)).rstrip())
    count = evaluation.scores["stimulus"].n_unique()
    typer.echo(f"Means over stimuli (n = {count}), with 95% intervals. Lower map KL is better.")
    for note in evaluation.notes:
        typer.echo(in_flags(note))
