"""`gazelab itracker evaluate`."""

import os
import shutil
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Annotated

import typer

from gazelab.cli.itracker_data import OpenData, data_options
from gazelab.cli.options import Overwrite
from gazelab.cli.progress import progress_bar
from gazelab.core.errors import InputError

if TYPE_CHECKING:
    from gazelab.itracker import Evaluation

_SCRATCH = ".gazelab-crops-"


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
    from gazelab.report.itracker_evaluation import claim_evaluation, write_evaluation

    if not (ablations or growth) and (passes is not None or alexnet):
        raise InputError("--passes and --alexnet are for --ablations and --growth.")
    if carry_to is None and (carry_screen or carry_screen_cm):
        raise InputError("--carry-screen and --carry-screen-cm describe the data of --carry-to.")
    networks = (path for path in (run, alexnet, *(compare or ())) if path and path.is_file())
    files = claim_evaluation(Outputs(*open_data.inputs, *networks, overwrite=overwrite), output)
    trained = itracker.load_run(run)
    others = {os.path.normpath(path): itracker.load_run(path) for path in compare or ()}
    # Crops are faces. They join those that training keeps, or else last only for this command.
    for leftover in output.glob(f"{_SCRATCH}*"):  # from a command that was killed
        shutil.rmtree(leftover, ignore_errors=True)
    with TemporaryDirectory(prefix=_SCRATCH, dir=output) as scratch, ExitStack() as bars:

        def stage(name: str) -> Callable[[int, int | None], None]:
            bars.close()
            return bars.enter_context(progress_bar(name.replace("[", "(")))

        dataset, other = open_data.open(_kept_cache(run) or Path(scratch)), None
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


def _kept_cache(run: Path) -> Path | None:
    cache = (run if run.is_dir() else run.parent) / "cache"
    return cache if any(cache.glob("recording-*")) and os.access(cache, os.W_OK) else None


def _describe(found: "Evaluation") -> None:
    from gazelab.report.cells import figure

    rows = found.tables["scores"].select("method", "error").rows()
    if "calibration" in found.tables:
        rows.append(
            ("network, 13 dots, on the other dots", found.tables["calibration"]["error"][-1])
        )
    for method, error in rows:
        typer.echo(f"{figure(error):>7} {found.unit}  {method}")
    for note in found.notes:
        typer.echo(note)
