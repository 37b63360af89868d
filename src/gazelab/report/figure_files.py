"""Pictures of a page that are also saved as SVG files, for a paper."""

import base64
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Literal

from matplotlib.figure import Figure

from gazelab.report.page import Block, Folded, Picture, Section

_LONGEST_NAME = 60


@dataclass(frozen=True)
class SavedPicture(Picture):
    name: str = ""
    svg: bytes = b""


def saved_picture(
    figure: Figure, name: str, caption: str, kind: Literal["png", "webp", "svg"] = "svg"
) -> SavedPicture:
    """As `Picture.of`. Its file is called after `name`, which may hold users' text."""
    shown = SavedPicture.of(figure, caption, kind)
    drawn = shown if kind == "svg" else Picture.of(figure, caption, "svg")
    return replace(shown, name=name, svg=base64.b64decode(drawn.uri.partition(",")[2]))


def figure_files(sections: Sequence[Section]) -> dict[str, bytes]:
    """Each saved picture's SVG, under a file name that is safe and its own."""
    files: dict[str, bytes] = {}
    for picture in _saved([block for section in sections for block in section.blocks]):
        stem = re.sub(r"[\W_]+", "-", picture.name.lower())[:_LONGEST_NAME].strip("-") or "figure"
        name, number = f"{stem}.svg", 1
        while name in files:
            name = f"{stem}-{(number := number + 1)}.svg"
        files[name] = picture.svg
    return files


def _saved(blocks: Sequence[Block]) -> Iterator[SavedPicture]:
    for block in blocks:
        if isinstance(block, SavedPicture):
            yield block
        elif isinstance(block, Folded):
            yield from _saved(block.blocks)
