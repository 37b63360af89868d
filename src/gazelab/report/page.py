"""The page that every report shares: sections of figures, pictures, tables and text."""

import base64
import io
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import jinja2
import polars as pl
from matplotlib.figure import Figure

from gazelab.core.atomic import atomic_write
from gazelab.core.version import __version__

_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader("gazelab.report"),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)


@dataclass(frozen=True)
class Text:
    text: str
    template = "text.html"


@dataclass(frozen=True)
class Commands:
    lines: Sequence[str]
    template = "commands.html"


@dataclass(frozen=True)
class Headline:
    value: str
    label: str
    note: str = ""


@dataclass(frozen=True)
class Headlines:
    items: Sequence[Headline]
    template = "headlines.html"


@dataclass(frozen=True)
class Table:
    table: pl.DataFrame
    caption: str
    template = "table.html"


@dataclass(frozen=True)
class Picture:
    uri: str
    caption: str
    template = "picture.html"

    @classmethod
    def of(cls, figure: Figure, caption: str) -> Self:
        png = io.BytesIO()
        figure.savefig(png, format="png", dpi=150)
        return cls(f"data:image/png;base64,{base64.b64encode(png.getvalue()).decode()}", caption)


Block = Text | Commands | Headlines | Table | Picture


@dataclass(frozen=True)
class Section:
    title: str
    blocks: Sequence[Block]


def write_page(
    path: str | Path, title: str, sections: Sequence[Section], *, notice: str | None = None
) -> None:
    """Write the page. `notice` stands above everything, as for simulated data."""
    html = _TEMPLATES.get_template("page.html").render(
        title=title, sections=sections, notice=notice, version=__version__
    )
    with atomic_write(path) as scratch:
        scratch.write_text(html, encoding="utf-8")
