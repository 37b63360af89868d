"""A recording's fixations put on the lines of each trial's text, ready for the reading measures."""

from dataclasses import dataclass

import polars as pl

from gazelab.core.errors import InputError
from gazelab.events.measures.looks import Looks
from gazelab.events.measures.reading.lines import (
    SET_ASIDE,
    line_middle,
    merge_short_fixations,
    with_lines,
)
from gazelab.events.measures.reading.text import TextLines, has_words, text_lines

_SAME_ONSET_S = 0.0015
_MOST_ASIDE, _MOST_CLOSE, _MOST_DRIFT_LINES, _FEWEST_COUNTED = 0.1, 0.05, 1, 3
_LINE, _DURATION = pl.col("line"), pl.col("offset") - pl.col("onset")


@dataclass(frozen=True, eq=False)
class LineCorrection:
    """What `correct_lines` found. Both tables of events have the rows that it was given.

    Attributes:
        events: The events as they were, with `line` and `line_doubtful` as from `assign_lines`.
        on_lines: The events for `find_looks`: `y` is the middle of the line, and the `kind` of a
            fixation that no longer counts is "stray" or "merged".
        trials: A row per trial with a text: the share of fixations that are `set_aside`, the
            median `line_drift` in line spacings, and in `line_doubt` any reason to look at it.
        words: `trial, name, order, line, left, right, top, bottom`.
        fixations: `trial, onset, duration, x, y, line`, and the line's middle as `line_y`.
        merge_ms: As it was given.
        is_edited: Whether any line was corrected by hand.
    """

    events: pl.DataFrame
    on_lines: pl.DataFrame
    trials: pl.DataFrame
    words: pl.DataFrame
    fixations: pl.DataFrame
    merge_ms: float | None
    is_edited: bool


def correct_lines(
    events: pl.DataFrame,
    looks: Looks,
    *,
    line_corrections: pl.DataFrame | None = None,
    merge_ms: float | None = None,
    are_words: bool = False,
) -> LineCorrection | None:
    """Assign fixations to lines in each trial whose areas of interest are the words of a text.

    Args:
        events: One eye's events.
        looks: The result of `find_looks` for them.
        line_corrections: The `onset` of fixations, and the `line` that each is to have instead.
        merge_ms: Merge shorter fixations with a neighbour within about one character.
        are_words: Take any ordered areas that lie in lines for words, whatever their names.

    Returns:
        The result, or None if no trial shows a text.
    """
    texts = texts_of(looks, are_words=are_words)
    if not texts and (line_corrections is None or line_corrections.is_empty()):
        return None
    numbered = events.drop("line", "line_doubtful", strict=False).with_row_index("event")
    by_hand = _matched(numbered, line_corrections)
    looked = _fixations(looks, texts).partition_by("trial", as_dict=True)
    pages, moved, trials = [], [], []
    for trial, text in texts.items():
        if (own := looked.get((trial,))) is None:
            continue
        page = numbered[own["event"]].select("event", "kind", "onset", "offset", "x", "y")
        page = _corrected(with_lines(page, text), by_hand, text)
        page = page.with_columns(trial=pl.lit(trial), line_y=line_middle(text, _LINE))
        pages.append(page)
        trials.append({"trial": trial} | _doubts(page, text))
        moved.append(_moved(page, own["elsewhere"], text, merge_ms))
    fixations = pl.concat(pages) if pages else numbered.clear()
    if unused := sorted(by_hand.keys() - {*fixations["event"]}):
        raise InputError(
            f"The fixation at {events['onset'][unused[0]]:g} s was not made while a text was "
            "shown. Remove its row from `line_corrections`."
        )
    if not pages:
        return None
    lines = fixations.select("event", "line", "line_doubtful")
    words = [text.words.with_columns(trial=pl.lit(trial)) for trial, text in texts.items()]
    changed = pl.concat(moved).select("event", "kind", "onset", "offset", "y")
    return LineCorrection(
        numbered.join(lines, "event", "left", maintain_order="left").drop("event"),
        numbered.update(changed, "event").drop("event"),
        pl.DataFrame(trials, schema_overrides={"line_drift": pl.Float64, "line_doubt": pl.String}),
        pl.concat(words)["trial", "name", "order", "line", "left", "right", "top", "bottom"],
        fixations.select("trial", "onset", _DURATION.alias("duration"), "x", "y", "line", "line_y"),
        merge_ms,
        bool(by_hand),
    )


def texts_of(looks: Looks, *, are_words: bool = False) -> dict[str, TextLines]:
    """The lines of each trial that shows a text.

    A sentence of like-sized words passes for no text, so the recording's trials decide together.
    """
    areas = looks.areas.drop_nulls("order").partition_by("trial", as_dict=True)
    texts = {trial: text for (trial,), own in areas.items() if (text := text_lines(own))}
    sure = {trial: text for trial, text in texts.items() if are_words or has_words(text)}
    return texts if 2 * len(sure) > len(texts) else sure


def _fixations(looks: Looks, texts: dict[str, TextLines]) -> pl.DataFrame:
    """Each `event` with the `trial` that has most of it, and whether it lay in another area."""
    words = looks.shown.select("trial", "aoi", is_word=pl.col("order").is_not_null())
    table = looks.table.filter(
        pl.col("trial").is_in(pl.Series([*texts], dtype=pl.String).implode())
    ).join(words, ["trial", "aoi"], "left")
    own = table.group_by("trial", "event").agg(
        pl.min("onset"),
        pl.max("offset"),
        elsewhere=pl.col("aoi").is_not_null().any() & ~pl.col("is_word").any(),
    )
    return own.sort(_DURATION, "trial").unique("event", keep="last").sort("onset", "event")


def _matched(events: pl.DataFrame, corrections: pl.DataFrame | None) -> dict[int, int]:
    """The corrected line of each event. A spreadsheet may have rounded the onsets."""
    if corrections is None or corrections.is_empty():
        return {}
    looking = events.filter(pl.col("kind").is_in(("fixation", "pursuit")))
    found = (
        corrections.select(pl.col("onset").cast(pl.Float64), "line")
        .sort("onset", maintain_order=True)
        .join_asof(
            looking.select("onset", "event").sort("onset"),
            on="onset",
            strategy="nearest",
            tolerance=_SAME_ONSET_S,
        )
    )
    if len(lost := found.filter(pl.col("event").is_null())):
        raise InputError(
            f"No fixation begins at {lost['onset'][0]:g} s, as a row of `line_corrections` says. "
            "Copy the onset from the table of events, as it is with the present settings."
        )
    return dict(found.select("event", "line").iter_rows())


def _corrected(page: pl.DataFrame, by_hand: dict[int, int], text: TextLines) -> pl.DataFrame:
    given = pl.col("event").replace_strict(by_hand, default=None, return_dtype=pl.Int64)
    page = page.with_columns(
        line=pl.coalesce(given, "line"),
        line_doubtful=pl.col("line_doubtful") & given.is_null(),
        by_hand=given.is_not_null(),
    )
    if len(wrong := page.filter(~_LINE.is_between(0, len(text.middle)))):
        raise InputError(
            f"`line_corrections` puts the fixation at {wrong['onset'][0]:g} s on line "
            f"{wrong['line'][0]}. Give 1 to {len(text.middle)}, or 0 to set it aside."
        )
    return page


def _doubts(page: pl.DataFrame, text: TextLines) -> dict[str, object]:
    drift = page.select((pl.col("y") - pl.col("line_y")).abs() / text.spacing).to_series()
    open_to_doubt = page.filter(~pl.col("by_hand"))
    counts = {
        "are set aside": (open_to_doubt["line"] == SET_ASIDE, _MOST_ASIDE),
        "could be on another line": (open_to_doubt["line_doubtful"], _MOST_CLOSE),
        "moved by more than a line": (drift.filter(~page["by_hand"]) > _MOST_DRIFT_LINES, 0.05),
    }
    reasons = [
        f"{marked.sum()} of {len(page)} fixations {what}"
        for what, (marked, most) in counts.items()
        if marked.sum() > max(most * len(page), _FEWEST_COUNTED)
    ]
    read = {*page["line"]}
    if (unread := sorted({*range(1, len(text.middle))} - read)) and len(open_to_doubt):
        reasons.append(f"no fixation is on line {', '.join(map(str, unread))}")
    return {
        "set_aside": (page["line"] == SET_ASIDE).mean(),
        "line_drift": drift.median(),
        "line_doubt": "; ".join(reasons) or None,
    }


def _moved(
    page: pl.DataFrame, elsewhere: pl.Series, text: TextLines, merge_ms: float | None
) -> pl.DataFrame:
    """A stray fixation on a picture or a button beside the text is still a look at that."""
    kind = pl.when(_LINE != SET_ASIDE).then(pl.lit("fixation")).when(elsewhere).then("kind")
    page = page.with_columns(y=pl.coalesce("line_y", "y"))
    kinds = page.select(kind.otherwise(pl.lit("stray"))).to_series()
    if merge_ms:
        page = merge_short_fixations(page, within=text.character_width, merge_ms=merge_ms)
    return page.with_columns(kind=pl.when(pl.col("kind") == "merged").then("kind").otherwise(kinds))
