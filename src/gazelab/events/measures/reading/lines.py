"""Fixations assigned to the lines of a text, despite the tracker's vertical drift."""

import numpy as np
import polars as pl

from gazelab.core.arrays import Booleans, Floats, Integers
from gazelab.core.errors import InputError
from gazelab.events.measures.looks import LOOKING
from gazelab.events.measures.reading.line_model import STRAY, Page, likeliest_lines
from gazelab.events.measures.reading.text import TextLines

SET_ASIDE = 0
_MOST_LINES = 200
_BESIDE_WIDTHS, _BEYOND_LINES = 0.2, 3
_DURATION = pl.col("offset") - pl.col("onset")
_HAS_PLACE = pl.col("x").is_finite() & pl.col("y").is_finite()
_IS_LOOK = (pl.col("kind").is_in(LOOKING) & _HAS_PLACE).fill_null(False)


def assign_lines(events: pl.DataFrame, words: pl.DataFrame) -> pl.DataFrame:
    """Find the line of text that each of one page's fixations was on.

    It stands drift of more than a line, rereading, skipped lines and an unfinished page.

    Args:
        events: The page's events in the order of time, with `kind, x, y`, and if known `onset`
            and `offset`.
        words: The page's areas of interest, in reading order or with an `order`.

    Returns:
        `events` with `line`: from 1, 0 for a stray fixation that is set aside, and null for other
        events. `line_doubtful` marks a fixation for which another line is nearly as likely.

    Examples:
        >>> from gazelab.events.measures import word_boxes
        >>> text = "The quick brown fox jumps\\nover the lazy old dog"
        >>> words = word_boxes(text, text_at=(0, 0), line_px=50, character_px=20)
        >>> x, y = [30, 150, 280, 440, 40, 190, 370], [5, 14, 22, 31, 58, 66, 75]
        >>> events = pl.DataFrame({"kind": "fixation", "x": x, "y": y})
        >>> assign_lines(events, words)["line"].to_list()
        [1, 1, 1, 1, 2, 2, 2]
    """
    return with_lines(events, TextLines.of(words))


def snap_to_lines(events: pl.DataFrame, words: pl.DataFrame) -> pl.DataFrame:
    """Move one page's fixations onto the lines that `assign_lines` finds.

    Args:
        events: The page's events in the order of time.
        words: The page's areas of interest, in reading order or with an `order`.

    Returns:
        `events` with `y` at the middle of the `line` (from 1), and the old one as `raw_y`. Every
        fixation gets a line: a stray one gets the nearest, given the drift around it.
    """
    text = TextLines.of(words)
    line = with_lines(events.with_columns(pl.col("kind").replace("pursuit", None)), text)["line"]
    drift = pl.col("y") - line_middle(text, pl.lit(line))
    level = events.select(pl.col("y") - drift.forward_fill().backward_fill().fill_null(0))
    nearest = pl.Series(abs(level.to_numpy() - text.middle).argmin(axis=1) + 1)
    return events.with_columns(
        raw_y="y", line=pl.when(line == SET_ASIDE).then(nearest).otherwise(line)
    ).with_columns(y=pl.coalesce(line_middle(text, pl.col("line")), "y"))


def line_middle(text: TextLines, line: pl.Expr) -> pl.Expr:
    middles = dict(enumerate(text.middle.tolist(), 1))
    return line.replace_strict(middles, default=None, return_dtype=pl.Float64)


def with_lines(events: pl.DataFrame, text: TextLines) -> pl.DataFrame:
    if len(text.middle) > _MOST_LINES:
        raise InputError(f"The words lie on {len(text.middle)} lines. Give one page's at a time.")
    rows = events.select(_IS_LOOK.arg_true()).to_series()
    lines, close = np.full(len(rows), STRAY), np.zeros(len(rows), bool)
    page, near = page_of(events[rows], text)
    if near.any():
        lines[near], close[near] = likeliest_lines(page) if len(text.middle) > 1 else _on_line(page)
    empty = pl.Series([None] * len(events))
    return events.with_columns(
        line=empty.cast(pl.Int64).scatter(rows, lines + 1),
        line_doubtful=empty.cast(pl.Boolean).scatter(rows, pl.Series(close)),
    )


def page_of(fixations: pl.DataFrame, text: TextLines) -> tuple[Page, Booleans]:
    """The fixations that are near enough to the text to be on it, in the model's units."""
    edges = np.sort(text.direction * np.array([text.left, text.right]), axis=0)
    origin, width = edges.min(), np.ptp(edges)
    start, end = (edges - origin) / width
    x = (text.direction * fixations["x"].to_numpy() - origin) / width
    y, height = (
        (v - text.middle[0]) / text.spacing for v in (fixations["y"].to_numpy(), text.middle)
    )
    near = (abs(x - 0.5) < 0.5 + _BESIDE_WIDTHS) & (
        abs(y - y.clip(height.min(), height.max())) < _BEYOND_LINES
    )
    duration: Floats = np.zeros(near.sum())
    if {"onset", "offset"} <= {*fixations.columns} and near.any():
        seconds = fixations.select(_DURATION.fill_null(0).clip(0.001)).to_numpy()[near, 0]
        duration = np.log(seconds / np.median(seconds)).clip(-3, 3)
    return Page(x[near], y[near], duration, start, end, height), near


def _on_line(page: Page) -> tuple[Integers, Booleans]:
    """With one line there is only the question which fixations were on the text at all."""
    drift = np.clip(np.median(page.y), -1, 1)
    is_on = (abs(page.y) <= 0.5) | (abs(page.y - drift) <= 1)
    return np.where(is_on, 0, STRAY), np.zeros(len(is_on), bool)


def merge_short_fixations(
    events: pl.DataFrame, *, within: float, merge_ms: float = 80
) -> pl.DataFrame:
    """Add each short fixation to the one just before or after it, if that lies close by.

    Args:
        events: One page's events in the order of time. With `line`, only fixations on one line
            are merged, and their distance is taken along it.
        within: The greatest distance, in the unit of `x`. One character's width is usual.
        merge_ms: Fixations shorter than this are merged.

    Returns:
        `events`, row for row. The longer fixation keeps its place and lasts as long as both
        together, from the earlier onset. The `kind` of the short one becomes "merged".

    Examples:
        >>> times = {"onset": [0.0, 0.06], "offset": [0.05, 0.26]}
        >>> events = pl.DataFrame({"kind": "fixation", "x": [100, 108], "y": 50} | times)
        >>> merge_short_fixations(events, within=16)["kind", "onset", "offset"].rows()
        [('merged', 0.0, 0.05), ('fixation', 0.0, 0.25)]
    """
    rows = events.select(_IS_LOOK.arg_true()).to_series()
    onset, duration, x, y = events[rows].select("onset", _DURATION, "x", "y").to_numpy().T.copy()
    if "line" in events.columns:
        y = events["line"][rows].replace(SET_ASIDE, None).to_numpy() * 2 * within
    merged, before = np.zeros(len(rows), bool), -1
    for own in range(len(rows)):
        hosts = [
            (distance, host)
            for host in (before, own + 1)
            if 0 <= host < len(rows)
            and round(duration[own] * 1000, 6) < merge_ms
            and duration[host] >= duration[own]
            and (distance := np.hypot(x[host] - x[own], y[host] - y[own])) <= within
        ]
        if not hosts:
            before = own
            continue
        host, merged[own] = min(hosts)[1], True
        onset[host], duration[host] = min(onset[host], onset[own]), duration[host] + duration[own]
    grown = duration > events[rows].select(_DURATION).to_numpy()[:, 0]
    changed = rows.filter(grown)
    return events.with_columns(
        events["kind"].cast(pl.String).scatter(rows.filter(merged), "merged"),
        events["onset"].cast(pl.Float64).scatter(changed, onset[grown]),
        events["offset"].cast(pl.Float64).scatter(changed, (onset + duration)[grown]),
    )
