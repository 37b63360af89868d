"""A trial's fixations on its text, as recorded and on their lines.

The SVG is written directly: it fits each word to its box in any script, and a study's hundreds of
pages would take Matplotlib minutes.
"""

import xml.etree.ElementTree as ET

import numpy as np
import polars as pl

from gazelab.events.measures.reading.text import SPELLING
from gazelab.report.plots.style import BLUE, INK, MUTED, ORANGE, SERIES_COLOURS

_WIDTH, _MARGIN, _HEADING = 960, 30, 34
_LINE_COLOURS = (BLUE, ORANGE, SERIES_COLOURS[2])


def lines_svg(words: pl.DataFrame, fixations: pl.DataFrame) -> bytes:
    """One trial's rows of a `LineCorrection`'s `words` and `fixations`, before and after."""
    left, right, top, bottom, high = words.select(
        pl.min("left"),
        pl.max("right"),
        pl.min("top"),
        pl.max("bottom"),
        high=(pl.col("bottom") - pl.col("top")).median(),
    ).row(0)
    scale = (_WIDTH - 2 * _MARGIN) / (right - left)
    panel = _HEADING + (bottom - top + high) * scale

    def across(name: str) -> pl.Expr:
        place: pl.Expr = (pl.col(name) - left) * scale + _MARGIN
        return place.clip(6, _WIDTH - 6).round(1)

    def down(name: str) -> pl.Expr:
        place: pl.Expr = (pl.col(name) - top + high / 2) * scale + _HEADING
        return place.clip(_HEADING, panel - 6)

    svg = ET.Element("svg", xmlns="http://www.w3.org/2000/svg")
    svg.attrib |= {"width": str(_WIDTH), "viewBox": f"0 0 {_WIDTH} {2 * panel:.0f}"}
    boxes = words.select(
        SPELLING, "line", across("left"), across("right"), (down("top") + down("bottom")) / 2
    )
    _words(svg, boxes, high * scale)
    _add(svg, "use", href="#words", y=panel)
    for number, (heading, y) in enumerate((("As recorded", "y"), ("On their lines", "line_y"))):
        group = _add(svg, "g", transform=f"translate(0 {number * panel:.1f})")
        _add(
            group, "text", x=4, y=26, fill=INK, font_size=24, font_family="sans-serif"
        ).text = heading
        shown = fixations.drop_nulls(y).select(across("x"), down(y).round(1), "duration", "line")
        _scan_path(group, shown)
    return bytes(ET.tostring(svg, encoding="utf-8"))


def _words(svg: ET.Element, boxes: pl.DataFrame, height: float) -> None:
    letter = boxes.select(
        (pl.col("right") - pl.col("left")).sum() / (pl.col("name").str.len_chars() + 1).sum()
    ).item()
    size = min(letter / 0.6, 0.8 * height)
    group = _add(svg, "g", id="words", fill=MUTED, font_size=size, font_family="monospace")
    for name, _, left, right, middle in boxes.iter_rows():
        length = max(right - left - letter, (right - left) / 2)
        place = {"x": (left + right - length) / 2, "y": middle + size / 4, "textLength": length}
        _add(group, "text", **place).text = "".join(filter(str.isprintable, name))
    for line, middle in boxes.unique("line", maintain_order=True)["line", "top"].iter_rows():
        _add(group, "text", x=2, y=middle + 5, font_size=15, fill=_colour(line)).text = str(line)


def _scan_path(group: ET.Element, fixations: pl.DataFrame) -> None:
    points = " ".join(f"{x},{y}" for x, y, *_ in fixations.iter_rows())
    _add(group, "polyline", points=points, fill="none", stroke=MUTED, stroke_opacity=0.35)
    for (line,), own in fixations.group_by("line", maintain_order=True):
        style = {"fill": _colour(line)} if line else {"fill": "none", "stroke": INK}
        dots = _add(group, "g", fill_opacity=0.6, stroke_width=2, **style)
        for x, y, duration, _ in own.iter_rows():
            _add(dots, "circle", cx=x, cy=y, r=float(np.clip(11 * duration**0.5, 3, 12)))


def _colour(line: int) -> str:
    return _LINE_COLOURS[(line - 1) % len(_LINE_COLOURS)]


def _add(parent: ET.Element, tag: str, **attributes: object) -> ET.Element:
    written = {
        name.replace("_", "-"): f"{value:.4g}" if isinstance(value, float) else str(value)
        for name, value in attributes.items()
    }
    return ET.SubElement(parent, tag, written)
