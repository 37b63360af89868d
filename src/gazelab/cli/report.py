"""`gazelab report` and `replay`."""

from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from gazelab.cli.messages import in_flags
from gazelab.cli.options import (
    Faces,
    Overwrite,
    Reader,
    SceneStart,
    StimulusPlacement,
    TrialEnd,
    Trials,
    reading_options,
)
from gazelab.cli.progress import progress_bar
from gazelab.core.file_names import by_name


@reading_options
def report(
    read: Reader,
    files: Annotated[list[Path], typer.Argument(metavar="FILE...", help="Any trackers' files.")],
    output: Annotated[
        Path, typer.Option("-o", "--output", metavar="OUT.html", help="The page to write.")
    ] = Path("report.html"),
    stimuli: Annotated[
        Path | None, typer.Option(metavar="DIR", help="The images that the trials showed.")
    ] = None,
    aois: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Areas of interest: CSV, .ias, LabelMe, or a folder."),
    ] = None,
    aois_move_with_head: Annotated[
        bool,
        typer.Option("--aois-move-with-head", help="Allow fixed areas on head-mounted gaze."),
    ] = False,
    lines: Annotated[
        bool | None,
        typer.Option(help="Assign fixations to lines. [default: where the areas are words]"),
    ] = None,
    trials: Trials = None,
    trial_end: TrialEnd = None,
    placement: StimulusPlacement = None,
    method: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="As in gazelab events, or vendor for the tracker's own."),
    ] = None,
    scenes: Annotated[
        int | None,
        typer.Option(metavar="N", min=0, help="The most scanpaths to draw. [default: 12]"),
    ] = None,
    tables: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Also write the numbers, as CSV files.")
    ] = None,
    overwrite: Overwrite = False,
) -> None:
    """Write one web page on data quality, eye movements and where people looked."""
    from gazelab.core.outputs import Outputs
    from gazelab.events.measures.stimuli import Placement
    from gazelab.formats.annotations.aois import read_aois
    from gazelab.formats.writing import read_input
    from gazelab.report.gaze_report import claim_report, write_report

    outputs = Outputs(*files, aois, overwrite=overwrite)
    page, folder = claim_report(outputs, output, tables)
    findings = write_report(
        {name: partial(read_input, outputs, read, file) for name, file in by_name(files).items()},
        page,
        scenes=scenes,
        tables=folder,
        stimuli=stimuli,
        aois=None if aois is None else read_aois(aois),
        aois_move_with_head=aois_move_with_head,
        lines=lines,
        trials=trials,
        trial_end=trial_end,
        placement=None if placement is None else Placement(placement),
        method=method and method.lower(),
    )
    for name, own in findings.items():
        for line in own:
            typer.echo(f"{name}: {in_flags(line)}")
    typer.echo(f"Wrote {output}" + (f" and the tables in {tables}" if tables else ""))


@reading_options
def replay(
    read: Reader,
    files: Annotated[
        list[Path], typer.Argument(metavar="FILE...", help="A recording, or several people's.")
    ],
    output: Annotated[
        Path, typer.Option("-o", "--output", metavar="OUT.mp4", help="The video to write.")
    ],
    scene: Annotated[
        Path | None, typer.Option(metavar="VIDEO", help="The scene video, if it is not found.")
    ] = None,
    stimuli: Annotated[
        Path | None, typer.Option(metavar="DIR", help="The images and videos of the trials.")
    ] = None,
    trail: Annotated[float, typer.Option(metavar="S", help="How long a fixation stays.")] = 1.5,
    heat: Annotated[bool, typer.Option("--heat", help="Add a heat map.")] = False,
    faces: Faces = False,
    start: Annotated[float, typer.Option(metavar="S", help="The second to start at.")] = 0,
    end: Annotated[float | None, typer.Option(metavar="S", help="The second to end at.")] = None,
    scene_start: SceneStart = None,
    trials: Trials = None,
    trial_end: TrialEnd = None,
    placement: StimulusPlacement = None,
    overwrite: Overwrite = False,
) -> None:
    """Write a video of the scene or the stimuli, with gaze and fixations drawn on."""
    from gazelab.events.measures.stimuli import Placement
    from gazelab.report.replay.video import write_replay

    with progress_bar("Drawing") as progress:
        is_blurred = write_replay(
            files,
            output,
            scene=scene,
            stimuli=stimuli,
            trail_s=trail,
            heat=heat,
            faces=faces,
            start_s=start,
            end_s=end,
            scene_start=scene_start,
            trials=trials,
            trial_end=trial_end,
            placement=None if placement is None else Placement(placement),
            progress=progress,
            overwrite=overwrite,
            **read.keywords,
        )
    advice = (
        " The faces that were found are blurred. Some are missed: watch it before you share it."
    )
    typer.echo(f"Wrote {output}." + advice * is_blurred)
