"""Options that several commands share, and their parsing."""

import functools
import inspect
import re
from collections.abc import Callable
from typing import TYPE_CHECKING, Annotated, Any, Literal, TypeAlias

import typer

from gazelab.core.errors import InputError
from gazelab.core.pairs import parse_pair, parse_pixels

if TYPE_CHECKING:
    from gazelab.core.recording import Recording

Reader: TypeAlias = "functools.partial[Recording]"
"""`gazelab.read`, with the options that were typed as its `keywords`."""

ScreenPx = Annotated[
    str | None, typer.Option("--screen", metavar="WxH", help="Screen in pixels: 1920x1080.")
]
ScreenCm = Annotated[
    str | None,
    typer.Option("--screen-cm", metavar="WxH", help="The screen's lit area in cm: 34.4x19.4."),
]
DistanceCm = Annotated[
    float | None, typer.Option("--distance-cm", metavar="CM", help="From the eyes to the screen.")
]
Fps = Annotated[
    float | None, typer.Option(metavar="HZ", help="Take a folder's images as a film at this rate.")
]
SceneStart = Annotated[
    float | None,
    typer.Option(metavar="S", help="The time of the video's first frame on the gaze's clock."),
]
Faces = Annotated[bool, typer.Option("--faces", help="Do not blur faces in the scene video.")]
Overwrite = Annotated[
    bool,
    typer.Option("--overwrite", help="Also replace files that are not this command's results."),
]
Trials = Annotated[
    str | None,
    typer.Option(metavar="PATTERN", help="A regular expression for messages that start a trial."),
]
TrialEnd = Annotated[
    str | None, typer.Option(metavar="PATTERN", help="The same for messages that end one.")
]
StimulusPlacement = Annotated[
    Literal["centre", "fit", "fill"] | None,
    typer.Option(help="How stimuli of another size than the screen's were shown."),
]


def _parse_columns(entries: list[str]) -> dict[str, str]:
    columns = {}
    for entry in entries:
        # A comma starts a new pair only before ROLE=, since a header may hold commas.
        for pair in re.split(r",(?=\s*\w+\s*=)", entry):
            role, _, header = (part.strip() for part in pair.partition("="))
            if not header:
                raise InputError(f"--columns has '{pair}'. Give pairs, as in time=T,x=GazeX.")
            columns[role.lower()] = header
    return columns


def _reading_keywords(
    *,
    columns: Annotated[
        list[str] | None,
        typer.Option(metavar="ROLE=NAME,...", help="A plain table's columns: time=T,x=GX,y=GY."),
    ] = None,
    time_unit: Annotated[
        str | None, typer.Option(metavar="s|ms|us|ns", help="The unit of a plain table's time.")
    ] = None,
    rate: Annotated[
        float | None, typer.Option(metavar="HZ", help="Sampling rate of a table with no time.")
    ] = None,
    unit: Annotated[
        str | None,
        typer.Option(
            metavar="px|deg|cm|fraction|norm|height", help="The unit of a plain table's x and y."
        ),
    ] = None,
    origin: Annotated[
        str | None,
        typer.Option(
            metavar="top-left|centre|bottom-left",
            help="Where a plain table's x and y count from. From the last two, y points up.",
        ),
    ] = None,
    select: Annotated[
        str | None, typer.Option(metavar="NAME", help="Which recording, if FILE holds several.")
    ] = None,
    px_per_degree: Annotated[
        float | None, typer.Option(metavar="N", help="Pixels in a degree of visual angle.")
    ] = None,
    screen: ScreenPx = None,
    screen_cm: ScreenCm = None,
    distance_cm: DistanceCm = None,
) -> dict[str, Any]:
    """The reading and geometry options as they were typed, as keywords of `gazelab.read`."""
    size_cm = None if screen_cm is None else parse_pair(screen_cm, "--screen-cm", "34.4x19.4")
    return {
        "columns": _parse_columns(columns or []),
        "time_unit": time_unit,
        "rate_hz": rate,
        "unit": unit,
        "origin": origin,
        "select": select,
        "px_per_degree": px_per_degree,
        "screen_px": None if screen is None else parse_pixels(screen),
        "screen_cm": size_cm,
        "distance_cm": distance_cm,
    }


Command = Callable[..., Any]


def bound_options(make: Callable[..., Any]) -> Callable[[Command], Command]:
    """Give a command the options of `make`, and what it makes of them as its first parameter:

    @reading_options
    def events(read: Reader, file: Path) -> None:
        recording = read(file)
    """
    shared = inspect.signature(make).parameters.values()

    def decorate(command: Command) -> Command:
        _, *own = inspect.signature(command).parameters.values()

        @functools.wraps(command)
        def run(**arguments: Any) -> Any:
            typed = {option.name: arguments.pop(option.name) for option in shared}
            return command(make(**typed), **arguments)

        # Typer builds the command from these two.
        named = [option.replace(kind=option.KEYWORD_ONLY) for option in [*own, *shared]]
        vars(run)["__signature__"] = inspect.Signature(named)
        run.__annotations__ = {option.name: option.annotation for option in [*own, *shared]}
        return run

    return decorate


@functools.wraps(_reading_keywords)
def _reader(**typed: Any) -> Reader:
    from gazelab.formats import read

    return functools.partial(read, **_reading_keywords(**typed))


reading_options = bound_options(_reader)
