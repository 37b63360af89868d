"""What a file's name says: its kind of media, and its place in a list."""

import os
import re
from pathlib import Path

IMAGE_SUFFIXES = (".jpg", ".jpeg", ".png", ".bmp", ".tif", ".tiff", ".webp", ".pgm", ".ppm")
STIMULUS_IMAGE_SUFFIXES = (*IMAGE_SUFFIXES, ".gif")
STIMULUS_VIDEO_SUFFIXES = (
    *(".mp4", ".m4v", ".mov", ".avi", ".mkv", ".webm", ".mpg", ".mpeg", ".wmv"),
    *(".flv", ".ogv", ".3gp", ".xvd"),
)
VIDEO_SUFFIXES = (*STIMULUS_VIDEO_SUFFIXES, ".mjpeg", ".mjpg", ".h264", ".ts", ".mts")
"""Those that cameras write too. Among stimuli, the last two are an experiment's TypeScript."""


def is_video(path: str | Path) -> bool:
    return Path(path).suffix.lower() in VIDEO_SUFFIXES


def is_footage(path: Path) -> bool:
    return is_video(path) or path.suffix.lower() in IMAGE_SUFFIXES


def natural_order(name: str) -> list[str | int]:
    """A key that sorts p2 before p10, whatever the letter case."""
    parts = re.split(r"(\d+)", name.casefold())
    return [int(part) if place % 2 else part for place, part in enumerate(parts)]


def by_name(files: list[Path]) -> dict[str, Path]:
    """Each file under its name, with as much of its path as tells two of one name apart."""
    whole = {file.resolve(): file for file in files}
    if len({path.name for path in whole}) == len(whole):
        return {path.name: file for path, file in whole.items()}
    shared = os.path.commonpath([path.parent for path in whole])
    return {path.relative_to(shared).as_posix(): file for path, file in whole.items()}
