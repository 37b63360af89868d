"""`gazelab itracker`: train, distill, finetune, evaluate and export."""

import os
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import partial, wraps
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from gazelab.cli.camera import CameraAt, Fov, Rotate
from gazelab.cli.messages import in_flags
from gazelab.cli.options import Command, Fps, Overwrite, ScreenCm, ScreenPx, bound_options
from gazelab.cli.progress import progress_bar
from gazelab.core.errors import InputError, require
from gazelab.core.pairs import parse_screen
from gazelab.core.progress import Progress
from gazelab.itracker.settings import PAPER_PASSES, Settings

if TYPE_CHECKING:
    from gazelab.itracker import Dataset, Evaluation, TrainedNetwork


@dataclass(frozen=True)
class OpenData:
    """`open` opens the data that was named, given the cache to use without --cache."""

    open: Callable[[Path], "Dataset"]
    inputs: list[Path]


def _opener(
    *,
    data: Annotated[
        list[Path],
        typer.Argument(
            metavar="DATA...",
            help="Folders in GazeCapture's layout, a table that lists recordings, "
            "or videos and folders of images with their --targets.",
        ),
    ],
    targets: Annotated[
        list[Path] | None,
        typer.Option(metavar="TABLE", help="As for calibrate. Give it once for each of DATA."),
    ] = None,
    split: Annotated[
        list[str] | None,
        typer.Option(metavar="train|val|test", help="Once for each of DATA. One person needs it."),
    ] = None,
    person: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="Once for each of DATA, if they show several people."),
    ] = None,
    screen: ScreenPx = None,
    screen_cm: ScreenCm = None,
    camera_at: CameraAt = None,
    fov: Fov = None,
    rotate: Rotate = 0,
    fps: Fps = None,
    cache: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="Where to keep the crops of faces, to share among runs."),
    ] = None,
) -> OpenData:
    require("A gaze network", "torch")

    def open_data(default_cache: Path) -> "Dataset":
        from gazelab.core.screen import Camera
        from gazelab.itracker import find_recordings, open_dataset

        sources = find_recordings(
            data,
            targets or (),
            splits=split or (),
            people=person or (),
            screen=parse_screen(screen, screen_cm, camera_at),
            camera=Camera(fov, rotate),
            fps=fps,
        )
        with progress_bar("Finding faces") as progress:
            return open_dataset(sources, cache or default_cache, progress)

    return OpenData(open_data, [*data, *(targets or ())])


data_options = bound_options(_opener)


app = typer.Typer(
    no_args_is_help=True, rich_markup_mode=None, help="Train, test and export a gaze network."
)

Run = Annotated[
    Path,
    typer.Option("-o", "--output", metavar="RUN", help="The run's folder. A stopped run resumes."),
]
Trained = Annotated[
    Path, typer.Argument(metavar="RUN", help="A run's folder, or its model.zip or checkpoint.zip.")
]
Passes = Annotated[float, typer.Option(metavar="N", help="Passes over the training frames.")]
Rate = Annotated[
    float,
    typer.Option("--learning-rate", metavar="N", help="The last third runs at a tenth of it."),
]
BatchSize = Annotated[
    int | None, typer.Option(metavar="N", help="Over all processes. 256, or less for little data.")
]
Seed = Annotated[
    int, typer.Option(metavar="N", min=0, help="Sets the first weights and the order.")
]


def _settings(
    *,
    network: Annotated[
        str, typer.Option(metavar="realtime|compact|full", help="Which network.")
    ] = "realtime",
    passes: Passes = PAPER_PASSES,
    rate: Rate = 0.001,
    batch_size: BatchSize = None,
    seed: Seed = 0,
    augment: Annotated[bool, typer.Option(help="Shift the crops and vary the light.")] = True,
    face: Annotated[bool, typer.Option(help="Show the network the face.")] = True,
    grid: Annotated[bool, typer.Option(help="Show it the face's place in the frame.")] = True,
    blink: Annotated[bool, typer.Option("--blink", help="Also learn closed eyes.")] = False,
    motion: Annotated[bool, typer.Option("--motion", help="Use the device's sensors.")] = False,
    recurrent: Annotated[
        bool, typer.Option("--recurrent", help="Add a head that steadies gaze over frames.")
    ] = False,
) -> Settings:
    network = network.lower()
    return Settings(**locals())


def _with_settings(command: Command) -> Command:
    """For a command of `settings` and `open_data`, of which `data_options` passes the second."""
    bound = bound_options(_settings)(command)
    return wraps(bound)(lambda open_data, **rest: bound(open_data=open_data, **rest))


@app.command()
@data_options
@_with_settings
def train(
    settings: Settings,
    open_data: OpenData,
    output: Run,
    alexnet: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Start the full network from AlexNet.")
    ] = None,
    overwrite: Overwrite = False,
) -> None:
    """Train a gaze network on frames of people looking at known targets."""
    from gazelab import itracker

    dataset = _opened(open_data, output, overwrite)
    _run(partial(itracker.train, settings=settings, alexnet=alexnet), dataset, output, overwrite)


@app.command()
@data_options
@_with_settings
def distill(
    settings: Settings,
    open_data: OpenData,
    output: Run,
    teacher: Annotated[
        str,
        typer.Option(
            metavar="RUN|intel", help="A trained network, or Intel's model or its folder."
        ),
    ],
    truth_weight: Annotated[
        float, typer.Option(metavar="W", help="Of the dots. With 0, only the teacher counts.")
    ] = 1.0,
    fc1_weight: Annotated[
        float, typer.Option(metavar="W", help="Of the teacher's fc1, against 1 for its gaze.")
    ] = 0.6,
    overwrite: Overwrite = False,
) -> None:
    """Train a network on the dots and on a teacher's last two layers."""
    from gazelab.itracker.training import distillation

    settings = replace(settings, truth_weight=truth_weight, fc1_weight=fc1_weight)
    fit = partial(distillation.distill, distillation.load_teacher(teacher), settings=settings)
    _run(fit, _opened(open_data, output, overwrite, teacher), output, overwrite)


@app.command()
@data_options
def finetune(
    open_data: OpenData,
    start: Trained,
    output: Run,
    device: Annotated[
        str | None, typer.Option(metavar="NAME", help="Only this kind or device: iPad, iPad Air.")
    ] = None,
    orientation: Annotated[
        int | None,
        typer.Option(metavar="N", min=1, max=4, help="1 to 4: camera on top, bottom, left, right."),
    ] = None,
    passes: Passes = PAPER_PASSES / 3,
    rate: Rate = 0.0001,
    batch_size: BatchSize = None,
    seed: Seed = 0,
    overwrite: Overwrite = False,
) -> None:
    """Train a copy further for each kind of device and orientation, each in its own folder."""
    from gazelab.itracker import TrainedNetwork, training
    from gazelab.itracker.training import processes

    fit = partial(training.finetune, TrainedNetwork.load(start))
    fit = partial(fit, passes=passes, rate=rate, batch_size=batch_size, seed=seed)
    everyone = _opened(open_data, output, overwrite)
    runs = training.device_runs(start, everyone, output, device, orientation, overwrite=overwrite)
    with processes.joined():
        for name, dataset, folder in runs:
            _say(f"{name}: {len(dataset.split('train'))} frames")
            _run(fit, dataset, folder, overwrite)


@app.command()
@data_options
def evaluate(
    open_data: OpenData,
    run: Annotated[
        Path,
        typer.Argument(metavar="RUN", help="A run's folder, or its model.zip or checkpoint.zip."),
    ],
    output: Annotated[
        Path, typer.Option("-o", "--output", metavar="DIR", help="For report.html and its tables.")
    ],
    on: Annotated[str, typer.Option(metavar="test|val", help="The split to score.")] = "test",
    compare: Annotated[
        list[Path] | None, typer.Option(metavar="RUN", help="Score this run too. May be repeated.")
    ] = None,
    finetuned: Annotated[
        Path | None, typer.Option(metavar="DIR", help="What finetune wrote: a run for each device.")
    ] = None,
    one_view: Annotated[
        bool, typer.Option("--one-view", help="Leave out the 25 shifted views, for speed.")
    ] = False,
    imagenet: Annotated[
        bool, typer.Option("--imagenet", help="Add the ImageNet baseline. Downloads 47 MB once.")
    ] = False,
    ablations: Annotated[
        bool, typer.Option("--ablations", help="Train again without the face, and the grid.")
    ] = False,
    growth: Annotated[
        bool, typer.Option("--growth", help="Train again on fewer people, and fewer samples.")
    ] = False,
    passes: Annotated[
        float | None, typer.Option(metavar="N", help="For those trainings, if not as in RUN.")
    ] = None,
    alexnet: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Start those trainings from AlexNet.")
    ] = None,
    carry_to: Annotated[
        Path | None,
        typer.Option(metavar="DATA", help="Fit fc1 to another GazeCapture folder or list."),
    ] = None,
    carry_screen: Annotated[
        str | None, typer.Option(metavar="WxH", help="As --screen, for that data.")
    ] = None,
    carry_screen_cm: Annotated[
        str | None, typer.Option(metavar="WxH", help="As --screen-cm, for that data.")
    ] = None,
    faces: Annotated[
        bool, typer.Option("--faces", help="Put the best and worst samples' faces in the page.")
    ] = False,
    overwrite: Overwrite = False,
) -> None:
    """Score a network on held-out data, beside baselines, and write one report."""
    from gazelab import itracker
    from gazelab.core.outputs import Outputs
    from gazelab.core.pairs import parse_screen
    from gazelab.itracker.data.cache import evaluation_caches
    from gazelab.report.itracker_evaluation import claim_evaluation, write_evaluation

    if not (ablations or growth) and (passes is not None or alexnet):
        raise InputError("--passes and --alexnet are for --ablations and --growth.")
    if carry_to is None and (carry_screen or carry_screen_cm):
        raise InputError("--carry-screen and --carry-screen-cm describe the data of --carry-to.")
    networks = (path for path in (run, alexnet, *(compare or ())) if path and path.is_file())
    files = claim_evaluation(Outputs(*open_data.inputs, *networks, overwrite=overwrite), output)
    trained = itracker.load_run(run)
    others = {os.path.normpath(path): itracker.load_run(path) for path in compare or ()}
    with evaluation_caches(run, output) as (cache, scratch), ExitStack() as bars:

        def stage(name: str) -> Progress:
            bars.close()
            return bars.enter_context(progress_bar(name.replace("[", "(")))

        dataset, other = open_data.open(cache), None
        if carry_to is not None:
            screen = parse_screen(carry_screen, carry_screen_cm)
            sources = itracker.find_recordings(carry_to, screen=screen)
            other = itracker.open_dataset(sources, scratch, stage("Finding faces"))
        found = itracker.evaluate(
            trained,
            dataset,
            split=on.lower(),
            others=others,
            finetuned=finetuned,
            one_view=one_view,
            imagenet=imagenet,
            carry_to=other,
            ablations=ablations,
            growth=growth,
            runs=output / "runs",
            passes=passes,
            alexnet=alexnet,
            faces=faces,
            stage=stage,
        )
    page = write_evaluation(found, files)
    _describe(found)
    typer.echo(f"Wrote {page}, and its tables beside it.")


@app.command()
def export(
    run: Trained,
    output: Annotated[
        Path, typer.Option("-o", "--output", metavar="OUT.onnx", help="The network to write.")
    ],
    overwrite: Overwrite = False,
) -> None:
    """Write a network for --model in track, calibrate and live, which need no PyTorch."""
    from gazelab import itracker

    difference = itracker.export(run, output, overwrite=overwrite)
    typer.echo(f"Wrote {output}. Its gaze is within {difference:.1g} of PyTorch's.")


def _opened(open_data: OpenData, output: Path, overwrite: bool, *start: str | Path) -> "Dataset":
    from gazelab.itracker.data.sources import SPLITS
    from gazelab.itracker.training.run_folder import RunFolder

    RunFolder(output, overwrite).claim(*start, *open_data.inputs)
    dataset = open_data.open(output / "cache")
    for name in SPLITS:
        if len(frames := dataset.split(name).frames):
            people = frames["person"].n_unique()
            _say(f"{name}: {len(frames)} frames of {people} {'people' if people > 1 else 'person'}")
    return dataset


def _run(
    fit: Callable[..., "TrainedNetwork"], dataset: "Dataset", folder: Path, overwrite: bool
) -> None:
    from gazelab.itracker.training import processes, validation_notes
    from gazelab.itracker.training.run_folder import CURVES_PICTURE, RunFolder
    from gazelab.report.plots.itracker import save_curves

    def on_pass(row: dict[str, Any]) -> None:
        line = f"Pass {row['passes']:.1f}: {row['train_error']:.2f} {row['unit']} in training"
        if row["val_error"] is not None:
            line += f", {row['val_error']:.2f} on val (the centre: {row['val_centre_error']:.2f})"
        _say(line)

    with progress_bar("Training") as progress:
        trained = fit(dataset, folder, progress=progress, on_pass=on_pass, overwrite=overwrite)
    if not processes.is_first():
        return
    save_curves(trained.curves, RunFolder(folder, overwrite).claim().claim(CURVES_PICTURE))
    for note in validation_notes(trained, dataset.split("val")):
        _say(note)
    _say(f"Wrote {folder}. Next: gazelab itracker evaluate, and gazelab itracker export")


def _say(line: str) -> None:
    from gazelab.itracker.training.processes import is_first

    if is_first():
        print(line, flush=True)  # The progress bar steps aside for print, and not for echo.


def _describe(found: "Evaluation") -> None:
    from gazelab.report.formatting import rounded

    rows = found.tables["scores"].select("method", "error").rows()
    if "calibration" in found.tables:
        rows.append(
            ("network, 13 dots, on the other dots", found.tables["calibration"]["error"][-1])
        )
    for method, error in rows:
        typer.echo(f"{rounded(error):>7} {found.unit}  {method}")
    for note in found.notes:
        typer.echo(in_flags(note))
