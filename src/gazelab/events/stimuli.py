"""Finding the image or video that a trial showed."""

from collections.abc import Mapping
from enum import StrEnum
from itertools import takewhile
from pathlib import Path

import numpy as np
from PIL import Image as Pillow

from gazelab.core.arrays import Image
from gazelab.core.errors import InputError
from gazelab.events.trials import stimulus_key, stimulus_parts
from gazelab.media.images import UNREADABLE, read_still

IMAGE_SUFFIXES = (".png", ".jpg", ".jpeg", ".bmp", ".gif", ".tif", ".tiff", ".webp")
VIDEO_SUFFIXES = (".mp4", ".avi", ".mov", ".mkv", ".wmv", ".webm", ".m4v", ".mpg", ".mpeg", ".xvd")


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


def read_stimulus(path: str | Path) -> Image:
    """The upright RGB image, with grey behind whatever is transparent."""
    try:
        upright = read_still(path, "RGBA")
    except UNREADABLE as error:
        raise InputError(f"Cannot read the image {path}: {error}. Save it again as PNG.") from error
    if upright.getchannel("A").getextrema() != (255, 255):
        upright = Pillow.alpha_composite(Pillow.new("RGBA", upright.size, "gray"), upright)
    return np.asarray(upright.convert("RGB"))
