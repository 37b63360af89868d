"""The words of a text as areas of interest, and the lines that such areas form."""

import re
import unicodedata
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl
from PIL import ImageFont

from gazelab.core.arrays import Floats
from gazelab.core.errors import InputError
from gazelab.formats.annotations.aois import conform_aois
from gazelab.formats.source import Source

_MAX_BYTES = 2**20
_MEASURED_AT_PX = 2048
_FEWEST_WORDS, _FEWEST_IN_A_LINE = 4, 3
_SQUARE_SCRIPTS = r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Hangul}]"
SPELLING = pl.col("name").str.replace(r" \[[\d.]+\]$", "").str.strip_chars()
"""A word's name without the place that `place_aois` adds to one that recurs."""
_IS_NUMBERED = SPELLING.str.contains(r"(?i)^(w|word|ia|aoi)?[ _]?\d+$").all()


def word_boxes(
    text: str,
    *,
    text_at: tuple[float, float],
    line_px: float,
    font: str | Path | None = None,
    font_px: float | None = None,
    character_px: float | None = None,
    wrap_px: float | None = None,
) -> pl.DataFrame:
    """An area of interest for each word of a left-aligned text.

    A box holds the word, its punctuation and half a space on each side, and is `line_px` high.

    Args:
        text: The text, broken into lines as it was shown. Spaces part its words.
        text_at: The pixel at the left edge of the first line, halfway up its small letters.
        line_px: The distance from one line to the next.
        font: The font's file, or the name of an installed font.
        font_px: The font's size in pixels, as in CSS: 4/3 of its points at 96 dpi.
        character_px: In place of those two, the width of a character in a fixed-width font.
        wrap_px: Also break lines that are wider than this.

    Returns:
        A table as from `read_aois`, with `order` from 1.

    Examples:
        >>> words = word_boxes("A dog\\nbit", text_at=(100, 50), line_px=40, character_px=10)
        >>> words.select("name", "x", "y").row(1)
        ('dog', [115.0, 155.0], [30.0, 70.0])
    """
    if any(unicodedata.bidirectional(letter) in ("R", "AL") for letter in text):
        raise InputError("The text runs from right to left. Give its words' boxes in `aois`.")
    if "\t" in text:
        raise InputError("The text has a tab, whose width is unknown. Write spaces in its place.")
    if not all(size is None or size > 0 for size in (line_px, font_px, character_px, wrap_px)):
        raise InputError("The sizes of a text's layout must be positive numbers of pixels.")
    width = _ruler(font, font_px, character_px)
    margin, boxes = width(" ") / 2, list[dict[str, object]]()
    for number, line in enumerate(_wrapped(unicodedata.normalize("NFC", text), width, wrap_px)):
        y = [text_at[1] + (number + side) * line_px for side in (-0.5, 0.5)]
        for word in re.finditer(r"\S+", line):
            left, right = (text_at[0] + width(line[:edge]) for edge in word.span())
            box = {"x": [left - margin, right + margin], "y": y, "order": len(boxes) + 1}
            boxes.append({"name": word[0], "shape": "rectangle", **box})
    if not boxes:
        raise InputError("The text has no words.")
    return conform_aois(pl.DataFrame(boxes))


def read_texts(folder: str | Path) -> dict[str, str]:
    """The text of each .txt file in a folder, by its stimulus: the file's name without .txt."""
    files = sorted(file for file in Path(folder).glob("*.[Tt][Xx][Tt]") if file.name[0] != ".")
    if not files:
        raise InputError(f"{folder} holds no .txt file. Give a folder with one for each stimulus.")
    return {file.stem: Source(file).text(_MAX_BYTES) for file in files}


def _ruler(
    font: str | Path | None, font_px: float | None, character_px: float | None
) -> Callable[[str], float]:
    if character_px and not font:
        return lambda text: character_px * sum(not unicodedata.combining(sign) for sign in text)
    if character_px or not (font and font_px):
        raise InputError(
            "Give `font` and `font_px`, or for a fixed-width font only `character_px`."
        )
    from matplotlib.font_manager import FontProperties, findfont

    try:
        file = font
        if not Path(font).is_file():
            file = findfont(FontProperties(family=[str(font)]), fallback_to_default=False)
        face = ImageFont.truetype(file, _MEASURED_AT_PX)
    except (ValueError, OSError) as error:
        raise InputError(
            f"The font '{font}' is not installed, and is no font file. Give its .ttf or .otf file "
            "as `font`, or for a fixed-width font give `character_px` in its place."
        ) from error
    return lambda text: face.getlength(text) * font_px / _MEASURED_AT_PX


def _wrapped(text: str, width: Callable[[str], float], most: float | None) -> Iterator[str]:
    for paragraph in text.splitlines():
        line = ""
        for piece in re.findall(r"\s*\S+", paragraph):
            if most and line and width(line + piece) > most:
                yield line
                line, piece = "", piece.lstrip()
            line += piece
        yield line


@dataclass(frozen=True, eq=False)
class TextLines:
    """The lines of a page: their `left`, `right` and `middle`, and the `words` with their `line`.

    `spacing` is the usual distance between lines, or the height of the only one. `direction` is 1
    for a script that runs to the right, and -1 for one that runs to the left.
    """

    words: pl.DataFrame
    left: Floats
    right: Floats
    middle: Floats
    spacing: float
    direction: int

    @classmethod
    def of(cls, words: pl.DataFrame) -> "TextLines":
        if "order" in words.columns and words["order"].count():
            words = words.drop_nulls("order").sort("order", maintain_order=True)
        if words.is_empty():
            raise InputError("There are no words. Give one page's areas of interest.")
        x, y = pl.col("x").list, pl.col("y").list
        words = words.with_columns(left=x.min(), right=x.max(), top=y.min(), bottom=y.max())
        height, middle = pl.col("bottom") - pl.col("top"), (pl.col("top") + pl.col("bottom")) / 2
        breaks = (middle.diff().abs() > height.median() / 2).fill_null(True)
        words = words.with_columns(line=breaks.cum_sum().cast(pl.Int64))
        lines = words.group_by("line", maintain_order=True).agg(
            pl.min("left"), pl.max("right"), middle=middle.median(), height=height.median()
        )
        _, left, right, middles, heights = lines.to_numpy().T
        spacing = np.median(abs(np.diff(middles))) if len(lines) > 1 else heights[0]
        onward = words.select(pl.col("left").diff().over("line").sum()).item()
        return cls(words, left, right, middles, float(spacing), -1 if onward < 0 else 1)

    @property
    def character_width(self) -> float:
        """A box also holds a space. Words with numbers for names are taken to have five letters."""
        letters = pl.when(_IS_NUMBERED).then(5).otherwise(SPELLING.str.len_chars().mean())
        width = (pl.col("right") - pl.col("left")).mean()
        return float(self.words.select(width / (letters + 1)).item())


def text_lines(areas: pl.DataFrame) -> TextLines | None:
    """The lines that one trial's ordered areas form, if they are laid out as words are.

    That is as fixed rectangles that follow each other closely along lines, from the top down.
    """
    words = areas.drop_nulls("order").unique("order", keep="first", maintain_order=True)
    if (
        len(words) < _FEWEST_IN_A_LINE
        or words["time"].count()
        or {*words["shape"]} != {"rectangle"}
    ):
        return None
    text = TextLines.of(words)
    left, right, line = text.words["left", "right", "line"].to_numpy().T
    gaps = left[1:] - right[:-1] if text.direction > 0 else left[:-1] - right[1:]
    is_text = (
        np.bincount(line.astype(int)).max() >= _FEWEST_IN_A_LINE
        and (np.diff(text.middle) > 0).all()
        and np.mean(abs(gaps[np.diff(line) == 0]) < np.median(right - left) / 2) > 0.9
    )
    return text if is_text else None


def has_words(text: TextLines) -> bool:
    """Words are the wider the longer their names are. Pictures in a grid are not."""
    widths = (text.words["right"] - text.words["left"]).to_numpy()
    names = text.words.select(SPELLING).to_series()
    if len(names) < _FEWEST_WORDS:
        return False
    has_long_lines = len(names) >= 2 * _FEWEST_WORDS * len(text.middle)
    if has_long_lines and names.str.contains(_SQUARE_SCRIPTS).to_numpy().mean() > 0.5:
        return True
    if widths.std() < 0.1 * widths.mean():
        return False
    if text.words.select(_IS_NUMBERED).item():
        return len(names) >= 2 * _FEWEST_WORDS
    letters = names.str.len_chars().to_numpy()
    return bool(letters.std() and np.corrcoef(letters, widths)[0, 1] > 0.7)
