"""The options that name a gaze network's data, which `gazelab itracker` commands share."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from gazelab.cli.camera import CameraAt, Fov, Rotate
from gazelab.cli.options import Fps, ScreenCm, ScreenPx, bound_options
from gazelab.cli.progress import progress_bar
from gazelab.core.extras import require
from gazelab.core.pairs import parse_screen

if TYPE_CHECKING:
    from gazelab.itracker import Dataset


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
    require("A gaze network", "torch", "safetensors")

    def open_data(default_cache: Path) -> "Dataset":
        from gazelab.core.camera import Camera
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
