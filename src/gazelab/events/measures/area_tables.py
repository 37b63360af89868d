"""The tables that a recording's areas allow, whether they are things or words."""

import polars as pl

from gazelab.events.measures.looks import (
    Looks,
    aoi_measures,
    aoi_transitions,
    aoi_visits,
)
from gazelab.events.measures.reading import (
    reading_measures,
    region_measures,
    summarise_reading,
)
from gazelab.events.measures.reading.correction import LineCorrection, texts_of


def area_tables(
    looks: Looks, events: pl.DataFrame, lines: LineCorrection | None, regions: pl.DataFrame | None
) -> dict[str, pl.DataFrame]:
    """Under their names in `Analysis.tables`."""
    tables = {"aoi_measures": aoi_measures(looks)}
    if looks.counts_samples:
        return tables
    tables |= {"aoi_visits": aoi_visits(looks), "aoi_transitions": aoi_transitions(looks)}
    if not looks.areas["order"].count():
        return tables
    tables["reading"] = reading_measures(looks, events)
    if regions is not None:
        tables["reading_regions"] = region_measures(looks, regions, events)
    if texts := lines.words["trial"].unique().to_list() if lines else [*texts_of(looks)]:
        is_word = pl.col("trial").is_in(texts) & looks.shown["order"].is_not_null()
        tables["aoi_measures"] = tables["aoi_measures"].with_columns(is_word=is_word)
        means = summarise_reading(tables["reading"].filter(pl.col("trial").is_in(texts)))
        tables["reading_by_trial"] = (
            means.join(lines.trials, "trial", maintain_order="left") if lines else means
        )
    return tables
