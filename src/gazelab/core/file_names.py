"""What a file's name says: its kind of media, and its place in a list."""

import re

IMAGE_SUFFIXES = (".jpg", ".jpeg", ".png", ".bmp", ".tif", ".tiff", ".webp", ".pgm", ".ppm")
VIDEO_SUFFIXES = (
    *(".mp4", ".m4v", ".mov", ".avi", ".mkv", ".webm", ".mpg", ".mpeg", ".wmv"),
    *(".mjpeg", ".mjpg", ".h264", ".ts", ".mts", ".flv", ".ogv", ".3gp"),
)


def natural_order(name: str) -> list[str | int]:
    """A key that sorts p2 before p10, whatever the letter case."""
    parts = re.split(r"(\d+)", name.casefold())
    return [int(part) if place % 2 else part for place, part in enumerate(parts)]
