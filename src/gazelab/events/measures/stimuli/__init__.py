"""Finding the image or video that a trial showed, and where on the screen it was."""

import re
from collections.abc import Mapping
from enum import StrEnum
from itertools import takewhile
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import ArrayLike

from gazelab import media
from gazelab.core.arrays import Floats, Image
from gazelab.core.errors import GeometryError, InputError
from gazelab.core.file_names import STIMULUS_IMAGE_SUFFIXES, STIMULUS_VIDEO_SUFFIXES, is_video
from gazelab.core.recording import Recording
from gazelab.core.units import Unit, convert
from gazelab.events.measures.trials import stimulus_key, stimulus_parts
from gazelab.formats.eyelink.messages import gaze_frame
from gazelab.media.images import read_stimulus as read_stimulus

Bounds = tuple[float, float, float, float]
"""Left, right, top and bottom."""


class Placement(StrEnum):
    """How an image that is not of the screen's size was shown."""

    CENTRE = "centre"
    FIT = "fit"
    FILL = "fill"


def list_stimuli(folder: str | Path, *, videos: bool = False) -> dict[str, list[Path]]:
    """The images, and `videos`, in a folder and the folders below it, by `stimulus_key`."""
    if not Path(folder).is_dir():
        raise InputError(f"{folder} is not a folder. Give the folder that holds the images.")
    suffixes = STIMULUS_IMAGE_SUFFIXES + (STIMULUS_VIDEO_SUFFIXES if videos else ())
    images: dict[str, list[Path]] = {}
    for file in sorted(Path(folder).rglob("*")):
        if file.suffix.lower() in suffixes and not file.name.startswith("."):
            images.setdefault(stimulus_key(file.name), []).append(file)
    if not images:
        raise InputError(f"{folder} holds no image ({', '.join(suffixes)}). Check the name.")
    return images


def list_drawable(folder: str | Path) -> dict[str, list[Path]]:
    """As `list_stimuli`: the images, and the videos that play and have no image of their name."""
    found = {
        key: [file for file in files if not is_video(file)] or [*filter(_plays, files)]
        for key, files in list_stimuli(folder, videos=True).items()
    }
    return {key: files for key, files in found.items() if files}


def _plays(file: Path) -> bool:
    try:
        media.Video(file)
    except InputError:  # Such as SR Research's own .xvd
        return False
    return True


def read_behind(file: str | Path) -> Image:
    """What to draw gaze on: an image, or the middle frame of a video."""
    if not is_video(file):
        return read_stimulus(file)
    video = media.Video(file)
    return video.images_at([len(video.times()) // 2])[0]


def find_image(images: Mapping[str, list[Path]], stimulus: str) -> Path | None:
    """Among images of one name, the folders and then the suffix that the trial gives decide."""

    def likeness(file: Path) -> tuple[int, bool]:
        pairs = zip(stimulus_parts(str(file.resolve())), stimulus_parts(stimulus), strict=False)
        shared = len(list(takewhile(lambda pair: pair[0] == pair[1], pairs)))
        return shared, stimulus.casefold().endswith(file.suffix.casefold())

    found = sorted(images.get(stimulus_key(stimulus), []), key=likeness, reverse=True)
    if len(found) > 1 and likeness(found[0]) == likeness(found[1]):
        raise InputError(
            f"The stimulus '{stimulus}' could be {found[0]} or {found[1]}. "
            "Rename one, or give a folder that holds only one of them."
        )
    return found[0] if found else None


VFRAME = (
    r"!V VFRAME\s+(?P<frame>\d+)\s+(?P<corner>-?[\d.]+\s+-?[\d.]+)\s+(?P<file>.+?)"
    r"(?:\s+resize\s+(?P<size>[\d.]+\s+[\d.]+))?\s*$"
)
"""An EyeLink's message for each frame of a video, with its top left corner on the screen."""
_IMGLOAD = re.compile(
    r"!V IMGLOAD\s+(?P<anchor>FILL|CENTER|TOP_LEFT)\s+(?P<file>.+?)"
    r"(?P<numbers>(?:\s+-?\d+(?:\.\d+)?)*)\s*$"
)
_COLUMNS = ("stimulus_left", "stimulus_top", "stimulus_width", "stimulus_height")
_BROWSERS = ("jspsych", "gorilla")
_SAME_SHAPE = 0.02


class Place(NamedTuple):
    """A stimulus's top left corner or centre in screen pixels, and its size if it was scaled."""

    x: float
    y: float
    size: tuple[float, float] | None = None
    is_centre: bool = False

    def corners(self, own_size: Floats) -> Floats:
        reach = [-0.5, 0.5] if self.is_centre else [0, 1]
        return np.asarray(np.array([self.x, self.y]) + np.outer(reach, self.size or own_size))


class ImageLoad(NamedTuple):
    """An image that came onto the screen, or a video that began to play."""

    time: float
    file: str
    key: str
    place: Place | None
    is_playing: bool


def loads_of(recording: Recording) -> list[ImageLoad]:
    """What the recording's IMGLOAD and VFRAME messages say, in order."""
    said = pl.col("text")
    messages = recording.messages.drop_nulls(["time", "text"]).sort("time", maintain_order=True)
    images = messages.filter(said.str.contains("!V IMGLOAD", literal=True))
    frames = messages.filter(said.str.contains(VFRAME))
    part = said.str.extract_groups(VFRAME).struct
    goes_on = (part["file"] == part["file"].shift()) & (
        part["frame"].cast(pl.Int64, strict=False).diff() >= 0
    )
    stating = pl.concat([images, frames.filter(~goes_on.fill_null(False))])
    origin, screen, loads = gaze_frame(messages), recording.screen, []
    for time, message in stating.sort("time", maintain_order=True)["time", "text"].iter_rows():
        text, is_playing = re.subn(
            VFRAME, r"!V IMGLOAD TOP_LEFT \g<file> \g<corner> \g<size>", message[:500]
        )
        if match := _IMGLOAD.search(text):
            numbers, place = [*map(float, match["numbers"].split())], None
            if match["anchor"] == "FILL":
                place = Place(0, 0, (screen.width_px, screen.height_px)) if screen else None
            elif len(numbers) >= 2:
                size = (numbers[2], numbers[3]) if len(numbers) >= 4 and all(numbers[2:4]) else None
                x, y = origin.x(numbers[0]), origin.y(numbers[1])
                place = Place(x, y, size, match["anchor"] == "CENTER")
            file = match["file"]
            loads.append(ImageLoad(time, file, stimulus_key(file), place, bool(is_playing)))
    return loads


def places_in(trials: pl.DataFrame) -> list[Place | None]:
    """Each trial's place by its own columns, as Tobii Pro Lab's exports give it."""
    if not set(_COLUMNS) <= set(trials.columns):
        return [None] * len(trials)
    boxes = trials.select(pl.col(_COLUMNS).cast(pl.Float64, strict=False).fill_nan(None)).rows()
    return [
        Place(x, y, (width, height)) if None not in (x, y) and width and height else None
        for x, y, width, height in boxes
    ]


def first_place(recording: Recording, stimulus: str) -> Place | None:
    """Where the recording first says that the stimulus was."""
    key, trials = stimulus_key(stimulus), recording.trials
    own = zip(trials["stimulus"], places_in(trials), strict=True)
    places = [place for name, place in own if name and stimulus_key(name) == key]
    places += [load.place for load in loads_of(recording) if load.key == key]
    return next(filter(None, places), None)


def is_in_browser(recording: Recording) -> bool:
    """Whether positions count from the corner of a window, whose size and layout are its own."""
    return recording.metadata.get("format") in _BROWSERS and recording.unit == Unit.PX


def place_among(areas: pl.DataFrame, size_px: ArrayLike) -> Place | None:
    """A web experiment lists the boxes of its elements. The only one of an image's shape is it."""
    width, height = np.asarray(size_px, dtype=float)
    boxes = {
        Place(x[0], y[0], (x[1] - x[0], y[1] - y[0]))
        for x, y in areas.filter(shape="rectangle")["x", "y"].iter_rows()
        if y[1] > y[0] and abs((x[1] - x[0]) / (y[1] - y[0]) * height / width - 1) < _SAME_SHAPE
    }
    return boxes.pop() if len(boxes) == 1 else None


def place_stimulus(
    path: str | Path,
    size_px: ArrayLike,
    recording: Recording,
    placement: Placement | None,
    stated: Place | None,
) -> tuple[Bounds, str]:
    """The edges of a stimulus of this width and height in the recording's unit, and what had to be
    assumed. It is placed as `placement` says, or else as the recording `stated`.

    With neither it is centred at its own size, or shrunk to fit if it is larger than the screen.
    """
    size = np.asarray(size_px, dtype=float)
    screen, note = recording.screen, ""
    if screen is None and recording.unit == Unit.FRACTION:
        return (0, 1, 0, 1), "The image is taken to fill the screen."
    if stated and not placement:
        corners = stated.corners(size)
    elif screen is None:
        corners = np.array([[0, 0], size])
        note = "The screen's size is unknown, so the image starts at (0, 0): see `screen_px`."
    else:
        fitting = (screen.size_px / size).min()
        if placement is None and (size != screen.size_px).any():
            how = "centred at its own size" if fitting >= 1 else "shrunk to fit the screen"
            note = f"The {size[0]:g} x {size[1]:g} image is taken as {how}: see `placement`."
        scale = {Placement.CENTRE: 1, Placement.FIT: fitting, Placement.FILL: screen.size_px / size}
        shown = size * (scale[Placement(placement)] if placement else min(1, fitting))
        corners = screen.centre_px + np.outer([-0.5, 0.5], shown)
    try:
        (left, top), (right, bottom) = convert(corners, Unit.PX, recording.unit, screen).tolist()
    except GeometryError as error:
        raise GeometryError(
            f"{path} is in pixels and the gaze is in {recording.unit}. To draw one on the other, "
            "give `screen_px`, `screen_cm` and `distance_cm`."
        ) from error
    return (left, right, top, bottom), note


def screen_bounds(recording: Recording) -> Bounds | None:
    """The screen's edges in the recording's unit, if they are known.

    Args:
        recording: The recording.

    Returns:
        Left, right, top and bottom, or None.
    """
    try:
        corners = convert([[0, 0], [1, 1]], Unit.FRACTION, recording.unit, recording.screen)
    except GeometryError:
        return None
    (left, top), (right, bottom) = corners.tolist()
    return left, right, top, bottom


def data_bounds(points: pl.DataFrame) -> Bounds:
    """Edges around nearly all of `x` and `y`, for when the screen is unknown."""
    known = points.select("x", "y").drop_nulls().to_numpy()
    known = known[np.isfinite(known).all(axis=1)]
    if not len(known):
        return 0, 1, 0, 1
    low, high = np.quantile(known, [0.005, 0.995], axis=0)
    reach = 0.6 * np.maximum(high - low, (high - low).max() / 2 or 1)
    (left, top), (right, bottom) = (low + high) / 2 - reach, (low + high) / 2 + reach
    return left, right, top, bottom
