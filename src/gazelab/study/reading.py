"""What a study of reading adds: its words, its corrections, and the tables for its report."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import polars as pl

from gazelab.core.errors import InputError, listing
from gazelab.core.pairs import parse_pair
from gazelab.events.measures.reading import summarise_reading
from gazelab.events.measures.reading.text import read_texts, word_boxes
from gazelab.formats.annotations.reading import read_line_corrections, read_regions
from gazelab.report.formatting import count
from gazelab.report.sections.reading import MOST_PAGES, ReadingResults
from gazelab.study.cache import AnalysedRecording
from gazelab.study.design import Design
from gazelab.study.settings import Settings


def study_areas(settings: Settings, listed: pl.DataFrame | None) -> pl.DataFrame | None:
    """The table of areas, and the words of the texts, which replace any that it has for them."""
    if settings.texts is None:
        return listed
    if not (settings.text_at and settings.line_px):
        raise InputError("Say where the texts lay, with `text_at=(360, 155)` and `line_px=64`.")
    layout = settings.some("line_px", "font", "font_px", "character_px", "wrap_px")
    layout["text_at"] = parse_pair(settings.text_at, "text_at", "360x155")
    texts, parts = read_texts(settings.texts), []
    for stimulus, text in texts.items():
        try:
            parts.append(word_boxes(text, **layout).with_columns(stimulus=pl.lit(stimulus)))
        except InputError as error:
            raise InputError(f"{Path(settings.texts, stimulus)}.txt: {error}") from error
    if listed is not None:
        is_word = pl.col("order").is_not_null() & pl.col("stimulus").is_in([*texts]).fill_null(True)
        parts.append(listed.filter(~is_word))
    return pl.concat(parts, how="diagonal_relaxed")


def reading_options(settings: Settings, recording: str) -> dict[str, Any]:
    """The keywords of `analyse` for one recording."""
    if settings.lines is False and settings.merge_ms:
        raise InputError("Fixations are merged along lines. Leave out `merge_ms` or `lines=False`.")
    is_asked = bool(settings.texts or settings.merge_ms) or None
    options: dict[str, Any] = {"lines": is_asked if settings.lines is None else settings.lines}
    options["merge_ms"] = settings.merge_ms
    if settings.line_corrections:
        corrections = read_line_corrections(settings.line_corrections)
        options["line_corrections"] = corrections.filter(recording=recording)
    return options | {"regions": settings.regions and read_regions(settings.regions)}


def without_words(areas: Iterable[pl.DataFrame]) -> Iterator[pl.DataFrame]:
    """A word is no area to compare conditions on: texts differ, and there are hundreds."""
    for table in areas:
        yield table.filter(~pl.col("is_word")) if "is_word" in table.columns else table


def region_means(tables: Iterable[pl.DataFrame], factors: Sequence[str]) -> Iterator[pl.DataFrame]:
    """Labelled region measures, under the names that `condition_means` knows."""
    keys = [*dict.fromkeys(("participant", "recording", "trial", *factors, "excluded", "aoi"))]
    for table in tables:
        yield summarise_reading(table, keys)


def reading_results(
    analysed: Sequence[AnalysedRecording], design: Design, settings: Settings
) -> ReadingResults | None:
    """The trials with a text, and the pages of those that are drawn. Adds to the design's notes."""
    by_name = {one.name: one for one in analysed}
    if settings.line_corrections:
        named = read_line_corrections(settings.line_corrections)["recording"].unique()
        if unknown := sorted({*named} - {*by_name}):
            design.notes.append(
                f"{settings.line_corrections.name} corrects {listing(unknown)}, but no recording "
                "of that name was analysed. Copy the column 'recording' from events.csv."
            )
    if settings.regions:
        tables = (one.table("reading_regions") for one in analysed)
        found = {name for table in tables if table is not None for name in table["aoi"]}
        if unseen := sorted({*read_regions(settings.regions)["region"]} - found):
            design.notes.append(f"No trial shows the text of the region {listing(unseen)}.")
    if "set_aside" not in design.trials.columns:
        return None
    trials = design.trials.drop_nulls("set_aside")
    if doubtful := trials["line_doubt"].count():
        design.notes.append(
            f"The lines of {count(doubtful, 'trial')} are in doubt. Check them under "
            "'Fixations on their lines'."
        )
    ranked = trials.sort(pl.col("line_doubt").is_null(), maintain_order=True).head(MOST_PAGES)
    pages = {}
    for (name,), own in ranked.group_by("recording", maintain_order=True):
        words, fixations = (pl.DataFrame(by_name[name].table(t)) for t in ("words", "on_lines"))
        for trial in own["trial"]:
            pages[name, trial] = words.filter(trial=trial), fixations.filter(trial=trial)
    return ReadingResults(trials, pages)
