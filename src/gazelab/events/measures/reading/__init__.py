"""Reading measures for areas of interest that have an order. Times are seconds."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from gazelab.core.errors import InputError
from gazelab.core.sums import stable_mean
from gazelab.events.measures.looks import Looks
from gazelab.events.measures.trials import stimulus_key

SUMMARIES = {
    "skipping_rate": ("skipped", "share"),
    "first_fixation_duration": ("first_fixation", "s"),
    "gaze_duration": ("first_pass", "s"),
    "go_past_time": ("go_past", "s"),
    "total_reading_time": ("total_time", "s"),
    "regression_rate": ("regression_out", "share"),
    "landing_position": ("landing_position", "share"),
}
"""The columns of `summarise_reading`: the measure that each is the mean of, and its unit."""

_SCHEMA = {
    "trial": pl.String,
    "order": pl.Float64,
    "skipped": pl.Boolean,
    "first_fixation": pl.Float64,
    "single_fixation": pl.Float64,
    "first_pass": pl.Float64,
    "go_past": pl.Float64,
    "rereading": pl.Float64,
    "total_time": pl.Float64,
    "regression_out": pl.Boolean,
    "regressions_in": pl.Int64,
}


def reading_measures(looks: Looks, events: pl.DataFrame | None = None) -> pl.DataFrame:
    """A row per trial and ordered area.

    The first pass is the first run of fixations on an area, if none further on came before it.
    Otherwise the area was `skipped`, and its first-pass measures are null, not 0. An area beyond
    the furthest one reached is neither read nor skipped.

    - `first_fixation`, `single_fixation` (if it was the only one), `first_pass` (gaze duration).
    - `go_past`: all fixations from the first pass until gaze lands further on, or the trial ends.
    - `rereading`, `total_time`: fixations on the area outside the first pass, and all of them.
    - `regression_out`: whether the first pass was left for an earlier area.
    - `regressions_in`: how often gaze came to it from a later area.

    A fixation on no ordered area ends a first pass and counts towards `go_past`.

    Args:
        looks: A result of `find_looks`. Its areas need an `order`.
        events: The events that it was given. With them there is `landing_position`: where the
            first pass began, from 0 at the area's near edge to 1 at its far edge.

    Returns:
        `trial, aoi, order, skipped` and the measures above, with times in seconds.
    """
    ordered = looks.shown.drop_nulls("order").drop("appears")
    if ordered.is_empty() and len(looks.areas):
        raise InputError("Reading measures need areas with an order. Add an 'order' column.")
    # A step's rows run from its smallest area to its largest, so this takes the smallest ordered.
    path = (
        looks.table.join(ordered, on=["trial", "aoi"], how="left", maintain_order="left")
        .group_by("trial", "step", maintain_order=True)
        .agg(
            pl.col("order").drop_nulls().first(),
            pl.first("event"),
            time=(pl.col("offset") - pl.col("onset")).first(),
        )
    )
    paths = path.partition_by("trial", as_dict=True)
    rows = [
        (trial, *row)
        for trial, places in ordered.group_by("trial").agg(pl.col("order").unique()).iter_rows()
        if (trial,) in paths
        for row in _read(paths[trial,], places)
    ]
    measures = pl.DataFrame(rows, schema=_SCHEMA, orient="row")
    if events is not None:
        landings = _landings(path, looks.areas, events)
        measures = measures.join(landings, ["trial", "order"], "left").with_columns(
            pl.when(~pl.col("skipped")).then("landing_position")
        )
    return ordered.join(measures, on=["trial", "order"], how="left", maintain_order="left")


def region_measures(
    looks: Looks, regions: pl.DataFrame, events: pl.DataFrame | None = None
) -> pl.DataFrame:
    """`reading_measures` for regions of several words, within which moves are no regressions.

    Args:
        looks: A result of `find_looks`, whose areas are words with an `order`.
        regions: `region`, the `order` of its `first` and `last` word, and optionally the
            `stimulus` that it is in. Regions of one text may not overlap.
        events: As for `reading_measures`.

    Returns:
        A row per trial and region, which is named in `aoi`.
    """
    shown = looks.trials.select("trial", shown="stimulus")
    words = looks.areas.drop_nulls("order").join(shown, "trial", "left", maintain_order="left")
    texts = words.select("trial", text=pl.coalesce("stimulus", "shown")).unique("trial")
    if "stimulus" not in regions.columns:
        regions = regions.with_columns(stimulus=None)
    rows = [
        (trial, *region)
        for trial, text in texts.iter_rows()
        for stimulus, *region in regions.select("stimulus", "region", "first", "last").iter_rows()
        if stimulus is None or (text and stimulus_key(text) == stimulus_key(stimulus))
    ]
    schema = {"trial": pl.String, "region": pl.String, "first": pl.Float64, "last": pl.Float64}
    spans = pl.DataFrame(rows, schema, orient="row")
    inside = words.select("trial", "name", "order").unique().join(spans, "trial")
    inside = inside.filter(pl.col("order").is_between("first", "last"))
    _check_regions(spans, inside)
    # Under their places as names, no word can be taken for a region that is called alike.
    places = words.select("trial", "name", "order").unique(["trial", "name"])
    places = places.join(inside.drop("order"), ["trial", "name"], "left").select(
        "trial", "name", place=pl.coalesce("first", "order")
    )
    name = pl.col("place").cast(pl.String)
    areas = words.join(places, ["trial", "name"], maintain_order="left")
    table = looks.table.join(
        places.rename({"name": "aoi"}), ["trial", "aoi"], "left", maintain_order="left"
    )
    joined = replace(
        looks,
        table=table.with_columns(aoi=name),
        areas=areas.with_columns(name=name, order="place"),
    )
    named = spans.select("trial", aoi="region", order="first")
    measures = reading_measures(joined, events).drop("aoi")
    return measures.join(named, ["trial", "order"], maintain_order="left").select(
        "trial", "aoi", pl.exclude("trial", "aoi")
    )


def summarise_reading(words: pl.DataFrame, by: str | Sequence[str] = "trial") -> pl.DataFrame:
    """Means over the words of each trial, participant or condition.

    Args:
        words: Rows of `reading_measures` or `region_measures`, with any labels.
        by: The columns to group by.

    Returns:
        `skipping_rate`, among the words up to the furthest one reached; over the words that were
        not skipped, `first_fixation_duration, gaze_duration, go_past_time` (s), `regression_rate`
        and `landing_position`; and `total_reading_time` (s) over all words that were fixated.
    """
    total = pl.col("total_time")
    means = {
        name: stable_mean(total.filter(total > 0) if of == "total_time" else pl.col(of))
        for name, (of, _) in SUMMARIES.items()
        if of in words.columns
    }
    numbers = words.with_columns(pl.col("skipped", "regression_out").cast(pl.Float64))
    return numbers.group_by(by, maintain_order=True).agg(**means)


def _check_regions(spans: pl.DataFrame, inside: pl.DataFrame) -> None:
    if len(twice := inside.filter(pl.struct("trial", "name").is_duplicated()).sort(pl.all())):
        names = " and ".join(f"'{name}'" for name in twice["region"].head(2))
        raise InputError(f"The regions {names} overlap. Give each word to one region.")
    ends = inside.filter(pl.col("order") == pl.col("last"))
    if len(beyond := spans.join(ends, ["trial", "region"], "anti")):
        trial, region, _, last = beyond.row(0)
        raise InputError(
            f"The region '{region}' ends at word {last:g}, which the text of trial {trial} lacks. "
            "Count the words as the column 'order' of the reading measures does."
        )


def _landings(path: pl.DataFrame, areas: pl.DataFrame, events: pl.DataFrame) -> pl.DataFrame:
    """Null for an area that moves or goes on in another line."""
    x, y = pl.col("x").list, pl.col("y").list
    boxes = areas.drop_nulls("order").group_by("trial", "order")
    edges = boxes.agg(
        left=x.min().min(),
        right=x.max().max(),
        is_still_row=(y.min().max() < y.mean().min()) & (pl.col("time").count() == 0),
    ).sort("order")
    runs_left = (pl.col("left").diff().median() < 0).over("trial").fill_null(False)
    firsts = path.drop_nulls("order").unique(["trial", "order"], keep="first")
    firsts = firsts.with_columns(x=events["x"].gather(firsts["event"]))
    share = ((pl.col("x") - pl.col("left")) / (pl.col("right") - pl.col("left"))).clip(0, 1)
    position = pl.when("is_still_row").then(pl.when("runs_left").then(1 - share).otherwise(share))
    joined = firsts.join(edges.with_columns(runs_left=runs_left), ["trial", "order"])
    return joined.select("trial", "order", landing_position=position)


def _read(path: pl.DataFrame, places: list[float]) -> list[tuple[object, ...]]:
    order, time = path.select("order", "time").to_numpy().T
    furthest = np.fmax.accumulate(np.nan_to_num(order, nan=-np.inf))
    elapsed = np.r_[0, np.cumsum(time)]
    run_ends = np.r_[np.flatnonzero(order[1:] != order[:-1]) + 1, len(order)]
    on_text = np.flatnonzero(~np.isnan(order))
    regressed_to = order[on_text[1:]][np.diff(order[on_text]) < 0]
    rows: list[tuple[object, ...]] = []
    for place in places:
        total, returns = float(time[order == place].sum()), int((regressed_to == place).sum())
        entry = np.searchsorted(furthest, place)
        if entry == len(order) or order[entry] != place:
            skipped = True if entry < len(order) else None
            rows.append((place, skipped, None, None, None, None, total, total, None, returns))
            continue
        leave = run_ends[np.searchsorted(run_ends, entry, side="right")]
        past = np.searchsorted(furthest, place, side="right")
        following = on_text[np.searchsorted(on_text, leave) :]
        rows.append(
            (
                place,
                False,
                time[entry],
                time[entry] if leave == entry + 1 else None,
                elapsed[leave] - elapsed[entry],
                elapsed[past] - elapsed[entry],
                float(time[leave:][order[leave:] == place].sum()),
                total,
                bool(len(following) and order[following[0]] < place),
                returns,
            )
        )
    return rows
