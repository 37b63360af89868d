"""Finding the image or video that a trial showed, and where on the screen it was."""

import re
from collections.abc import Collection, Mapping, Sequence
from enum import StrEnum
from itertools import takewhile
from pathlib import Path

import numpy as np
import polars as pl
from numpy.typing import ArrayLike
from PIL import Image as Pillow

from gazelab.core.arrays import Image
from gazelab.core.errors import GeometryError, InputError
from gazelab.core.recording import Recording
from gazelab.core.units import Unit, convert
from gazelab.events.summary import Bounds
from gazelab.events.trials import name_stimuli, stimulus_key, stimulus_parts
from gazelab.media.still import UNREADABLE, read_still

IMAGE_SUFFIXES = (".png", ".jpg", ".jpeg", ".bmp", ".gif", ".tif", ".tiff", ".webp")
VIDEO_SUFFIXES = (".mp4", ".avi", ".mov", ".mkv", ".wmv", ".webm", ".m4v", ".mpg", ".mpeg", ".xvd")
_IMGLOAD = re.compile(
    r"!V IMGLOAD (?P<anchor>FILL|CENTER|TOP_LEFT)\s+(?P<file>.+?)"
    r"(?P<numbers>(?:\s+-?\d+(?:\.\d+)?)*)\s*$"
)
VFRAME = (
    r"!V VFRAME\s+(?P<frame>\d+)\s+(?P<corner>-?[\d.]+\s+-?[\d.]+)\s+(?P<file>.+?)"
    r"(?:\s+resize\s+(?P<size>[\d.]+\s+[\d.]+))?\s*$"
)
"""An EyeLink's message for each frame of a video, with its top left corner on the screen."""


class Placement(StrEnum):
    """How an image that is not of the screen's size was shown."""

    CENTRE = "centre"
    FIT = "fit"
    FILL = "fill"


def is_video(path: str | Path) -> bool:
    return Path(path).suffix.lower() in VIDEO_SUFFIXES


def list_stimuli(folder: str | Path, *, videos: bool = False) -> dict[str, list[Path]]:
    """The images, and `videos`, in a folder and the folders below it, by `stimulus_key`."""
    if not Path(folder).is_dir():
        raise InputError(f"{folder} is not a folder. Give the folder that holds the images.")
    suffixes = IMAGE_SUFFIXES + (VIDEO_SUFFIXES if videos else ())
    images: dict[str, list[Path]] = {}
    for file in sorted(Path(folder).rglob("*")):
        if file.suffix.lower() in suffixes and not file.name.startswith("."):
            images.setdefault(stimulus_key(file.name), []).append(file)
    if not images:
        raise InputError(f"{folder} holds no image ({', '.join(suffixes)}). Check the name.")
    return images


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


def with_stimuli(
    trials: pl.DataFrame,
    recording: Recording,
    name: str,
    files: Sequence[str],
    others: Collection[str] = (),
) -> pl.DataFrame:
    """The trials of the recording called `name`, each with one of the `files` as its `stimulus`
    where anything says which. `others` are further names that a stimulus may have."""
    trials = name_stimuli(name_stimuli(trials, recording, files), recording, others)
    if trials["stimulus"].is_null().all():
        # With nothing in the recording to go by, its own name or the only image settles it.
        same = [
            known
            for known in (*files, *others)
            if stimulus_key(known) in (Path(name).stem.casefold(), name.casefold().split(".")[0])
        ]
        if only := same or (files if len(files) == 1 else []):
            return trials.with_columns(stimulus=pl.lit(only[0]))
    return trials


def read_stimulus(path: str | Path) -> Image:
    """The upright RGB image, with grey behind whatever is transparent."""
    try:
        upright = read_still(path, "RGBA")
    except UNREADABLE as error:
        raise InputError(f"Cannot read the image {path}: {error}. Save it again as PNG.") from error
    if upright.getchannel("A").getextrema() != (255, 255):
        upright = Pillow.alpha_composite(Pillow.new("RGBA", upright.size, "gray"), upright)
    return np.asarray(upright.convert("RGB"))


def place_stimulus(
    path: str | Path,
    size_px: ArrayLike,
    recording: Recording,
    placement: Placement | None = None,
    during: tuple[float, float] = (-np.inf, np.inf),
) -> tuple[Bounds, str]:
    """The edges of a stimulus of this width and height in the recording's unit, and what had to be
    assumed. It is placed as `placement` says, or else as an EyeLink's IMGLOAD or VFRAME message
    does: the one nearest to the time `during` which it was shown.

    With neither it is centred at its own size, or shrunk to fit if it is larger than the screen.
    """
    size = np.asarray(size_px, dtype=float)
    screen, note = recording.screen, ""
    if screen is None and recording.unit == Unit.FRACTION:
        return (0, 1, 0, 1), "The image is taken to fill the screen."
    stated = None if placement else _stated_corners(Path(path), recording, size, during)
    if stated is not None:
        corners = stated
    elif screen is None:
        corners = np.array([[0, 0], size])
        note = "The screen's size is unknown, so the image starts at (0, 0): see --screen."
    else:
        fitting = (screen.size_px / size).min()
        if placement is None and (size != screen.size_px).any():
            how = "centred at its own size" if fitting >= 1 else "shrunk to fit the screen"
            note = f"The {size[0]:g} x {size[1]:g} image is taken as {how}: see --placement."
        scale = {Placement.CENTRE: 1, Placement.FIT: fitting, Placement.FILL: screen.size_px / size}
        shown = size * (scale[Placement(placement)] if placement else min(1, fitting))
        corners = screen.centre_px + np.outer([-0.5, 0.5], shown)
    try:
        (left, top), (right, bottom) = convert(corners, Unit.PX, recording.unit, screen).tolist()
    except GeometryError as error:
        raise GeometryError(
            f"{path} is in pixels and the gaze is in {recording.unit}. To draw one on the other, "
            "give --screen, --screen-cm and --distance-cm."
        ) from error
    return (left, right, top, bottom), note


def _stated_corners(
    path: Path, recording: Recording, size: np.ndarray, during: tuple[float, float]
) -> np.ndarray | None:
    time, said, screen = pl.col("time"), pl.col("text"), recording.screen
    if recording.messages.is_empty():
        return None
    stating = recording.messages.filter(
        said.str.contains("IMGLOAD|VFRAME"), said.str.contains(f"(?i){pl.escape_regex(path.stem)}")
    )
    # The message is often sent long before or after the image, but within the tracker's own trial.
    around = recording.trials.filter(pl.col("onset") <= during[0]).sort("onset").tail(1)
    spans = [*around.select("onset", "offset").drop_nulls().rows(), during]
    away = [pl.max_horizontal(begin - time, time - end, 0) for begin, end in spans]
    for message in stating.sort(away, maintain_order=True)["text"]:
        text = re.sub(VFRAME, r"!V IMGLOAD TOP_LEFT \g<file> \g<corner> \g<size>", message[:500])
        match = _IMGLOAD.search(text)
        if match is None or stimulus_key(match["file"]) != stimulus_key(path.name):
            continue
        numbers = np.array(match["numbers"].split(), dtype=float)
        shown = numbers[2:4] if len(numbers) >= 4 else size
        if match["anchor"] == "FILL":
            return None if screen is None else np.array([[0, 0], screen.size_px])
        if len(numbers) >= 2:
            reach = [0, 1] if match["anchor"] == "TOP_LEFT" else [-0.5, 0.5]
            return np.asarray(numbers[:2] + np.outer(reach, shown))
    return None
