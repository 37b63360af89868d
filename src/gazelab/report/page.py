"""The page that every report shares: sections of figures, pictures, tables and text."""

import base64
import io
import re
import warnings
import zlib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal, Self

import jinja2
import matplotlib
import numpy as np
import polars as pl
from markupsafe import Markup, escape
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from PIL.Image import Image, fromarray

from gazelab.core.outputs import Destination, claim, write_result
from gazelab.core.outputs.kinds import PAGE
from gazelab.core.provenance import __version__

_ENCODING: dict[str, dict[str, Any]] = {
    "webp": {"quality": 82, "method": 1},
    "png": {"compress_type": zlib.Z_RLE},
}
_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader("gazelab.report"),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)


def _with_code(text: str) -> Markup:
    """Messages name Python arguments in backticks. All else stays text."""
    return Markup(re.sub("`([^`]+)`", r"<code>\1</code>", str(escape(text))))


_TEMPLATES.filters["with_code"] = _with_code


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
    figures: Sequence[str] = ()
    """Columns of text that hold formatted numbers, and so line up on the right."""
    links: Sequence[str | None] = ()
    """For each row, the relative address that its first cell leads to."""
    template = "table.html"


@dataclass(frozen=True)
class Picture:
    uri: str
    caption: str
    has_lettering: bool = False
    """A narrow screen scrolls such a picture, where it would shrink another."""
    narrow_uri: str = ""
    """The same chart drawn for a phone, which then need not scroll."""
    template = "picture.html"

    @classmethod
    def of(cls, figure: Figure, caption: str, kind: Literal["png", "webp", "svg"] = "png") -> Self:
        """WebP suits photographs. SVG leaves text to the browser, which has every script's font."""
        content = io.BytesIO()
        if kind == "svg":
            settings: Any = {"svg.fonttype": "none", "svg.hashsalt": "gazelab"}
            with matplotlib.rc_context(settings), warnings.catch_warnings():
                warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not")
                figure.savefig(content, format="svg", metadata={"Date": None})
        else:
            figure.set_dpi(150)
            canvas: Any = FigureCanvasAgg(figure)
            canvas.draw()  # `savefig` would draw it all twice.
            image = fromarray(np.asarray(canvas.buffer_rgba())).convert("RGB")
            image.save(content, kind, **_ENCODING[kind])
        media = "svg+xml" if kind == "svg" else kind
        return replace(cls._encoded(content.getvalue(), media, caption), has_lettering=True)

    @classmethod
    def of_image(cls, image: Image, caption: str) -> Self:
        content = io.BytesIO()
        image.save(content, "webp", **_ENCODING["webp"])
        return cls._encoded(content.getvalue(), "webp", caption)

    @classmethod
    def _encoded(cls, content: bytes, media: str, caption: str) -> Self:
        return cls(f"data:image/{media};base64,{base64.b64encode(content).decode()}", caption)


@dataclass(frozen=True)
class Findings:
    """What the reader should know before trusting the numbers."""

    lines: Sequence[str]
    template = "findings.html"


@dataclass(frozen=True)
class Traces:
    """The zoomable traces of `sections.traces`. `still` shows where scripts do not run."""

    data: Mapping[str, Any]
    still: Picture | None
    caption: str
    template = "traces.html"


@dataclass(frozen=True)
class Folded:
    """Blocks that show when the reader opens them."""

    summary: str
    blocks: Sequence["Block"]
    template = "folded.html"

    @classmethod
    def of(cls, summary: str, sections: Sequence["Section"]) -> Self:
        return cls(summary, [b for one in sections for b in (Heading(one.title), *one.blocks)])


@dataclass(frozen=True)
class Heading:
    text: str
    template = "heading.html"


Block = Text | Commands | Headlines | Table | Picture | Findings | Traces | Folded | Heading


@dataclass(frozen=True)
class Section:
    title: str
    blocks: Sequence[Block]


def write_page(
    path: Destination,
    title: str,
    sections: Sequence[Section],
    *,
    notice: str | None = None,
    provenance: Mapping[str, Any] | None = None,
    overwrite: bool = False,
) -> None:
    """Write sections as one self-contained page.

    Args:
        path: The HTML file.
        title: The page's heading.
        sections: What it holds, in order.
        notice: A line above everything, as for simulated data.
        provenance: What is recorded of how it was made.
        overwrite: Also replace a file that is not gazelab's own result of this kind.

    Examples:
        >>> from pathlib import Path
        >>> from tempfile import TemporaryDirectory
        >>> with TemporaryDirectory() as folder:
        ...     write_page(f"{folder}/a.html", "Pilot", [Section("Notes", [Text("2 < 3")])])
        ...     "2 &lt; 3" in Path(folder, "a.html").read_text()
        True
    """
    with write_result(claim(path, PAGE, overwrite=overwrite), provenance) as scratch:
        scratch.write_text(page_text(title, sections, notice=notice), encoding="utf-8")


def page_text(title: str, sections: Sequence[Section], *, notice: str | None = None) -> str:
    zoomable = any(_has_traces(section.blocks) for section in sections)
    return _TEMPLATES.get_template("page.html").render(
        title=title, sections=sections, notice=notice, version=__version__, zoomable=zoomable
    )


def _has_traces(blocks: Sequence[Block]) -> bool:
    return any(
        isinstance(block, Traces) or (isinstance(block, Folded) and _has_traces(block.blocks))
        for block in blocks
    )


def reworded(sections: Sequence[Section], reword: Callable[[str], str]) -> list[Section]:
    """The sections with `reword` applied to each paragraph, finding and caption."""

    def changed(block: Block) -> Block:
        match block:
            case Text():
                return Text(reword(block.text))
            case Findings():
                return Findings([*map(reword, block.lines)])
            case Table() | Picture():
                return replace(block, caption=reword(block.caption))
            case Folded():
                return Folded(block.summary, [*map(changed, block.blocks)])
        return block

    return [Section(section.title, [*map(changed, section.blocks)]) for section in sections]
