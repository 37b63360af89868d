"""`gazelab itracker train`, `distill`, `finetune` and `export`."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial, wraps
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from gazelab.cli import itracker_evaluation
from gazelab.cli.itracker_data import OpenData, data_options
from gazelab.cli.options import Command, Overwrite, bound_options
from gazelab.cli.progress import progress_bar
from gazelab.itracker.settings import PAPER_PASSES, Settings

if TYPE_CHECKING:
    from gazelab.itracker import Dataset, TrainedNetwork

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
    from gazelab.itracker import distillation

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
    from gazelab.itracker import TrainedNetwork, finetuning, processes
    from gazelab.itracker.run_folder import RunFolder

    fit = partial(finetuning.finetune, TrainedNetwork.load(start))
    fit = partial(fit, passes=passes, rate=rate, batch_size=batch_size, seed=seed)
    groups = list(
        finetuning.device_groups(_opened(open_data, output, overwrite), device, orientation)
    )
    folders = [output / name if len(groups) > 1 else output for name, _ in groups]
    for folder in folders:
        RunFolder(folder, overwrite).claim(start)
    with processes.joined():
        for (name, dataset), folder in zip(groups, folders, strict=True):
            _say(f"{name}: {len(dataset.split('train'))} frames")
            _run(fit, dataset, folder, overwrite)


app.command()(itracker_evaluation.evaluate)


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
    from gazelab.itracker.run_folder import RunFolder
    from gazelab.itracker.sources import SPLITS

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
    from gazelab.itracker import predict, processes, recurrent
    from gazelab.itracker.run_folder import CURVES_PICTURE, RunFolder
    from gazelab.report.training_curves import save_curves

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
    last = trained.curves[-1]
    if last["val_error"] is not None and last["val_error"] >= last["val_centre_error"]:
        _say("On val this is no better than the screen's centre. Add data, or check the targets.")
    if trained.head is not None and len(val := dataset.split("val")):
        table = recurrent.compare_smoothing(trained.head, val, predict(trained.network, val))
        _say("On val: " + ", ".join(f"{a} {b:.2f} {trained.unit}" for a, b in table.rows()))
    _say(f"Wrote {folder}. Next: gazelab itracker evaluate, and gazelab itracker export")


def _say(line: str) -> None:
    from gazelab.itracker.processes import is_first

    if is_first():
        print(line, flush=True)  # The progress bar steps aside for print, and not for echo.
