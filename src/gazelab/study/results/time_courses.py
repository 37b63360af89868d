"""A study's curves over time, by participant and condition, and the tests between them."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import combinations

import polars as pl

from gazelab.core.errors import listing
from gazelab.core.file_names import natural_order
from gazelab.core.sums import stable_sum
from gazelab.events.measures.statistics import MOST_AREAS, MOST_LEVELS
from gazelab.events.measures.time_course.clusters import (
    ALPHA,
    CLUSTERS,
    DIVERGENCE,
    can_compare,
    cluster_test,
    curve_intervals,
    divergence_point,
)
from gazelab.events.measures.time_course.epochs import BIN_MS
from gazelab.report.sections.time_courses import BY_ROLE, PUPIL, TimeCourse
from gazelab.study.cache import AnalysedRecording
from gazelab.study.design import Design
from gazelab.study.results.roles import OTHERS, role_of_area, roles_among
from gazelab.study.settings import Settings

_PAIR = dict.fromkeys(("first", "second"), pl.String())


def by_epoch(
    analysed: Sequence[AnalysedRecording], design: Design, name: str
) -> Iterator[pl.DataFrame]:
    """Each recording's rows of a table, behind the labels of their epochs."""
    if design.epochs.is_empty():
        return
    front = ["participant", "recording", "trial", "stimulus", "epoch", *design.epoch_factors]
    labels = design.epochs.select(*dict.fromkeys(front), "excluded")
    parts = labels.partition_by("recording", as_dict=True)
    for one in analysed:
        if (table := one.table(name)) is not None and len(table):
            yield parts[one.name,].join(table, "epoch", maintain_order="right")


def pupil_unit(design: Design, settings: Settings) -> str:
    """That of the curves. It is empty, with a note, if they are not on one scale."""
    trials = design.trials.filter(~pl.col("excluded"))
    units = trials.get_column("pupil_unit", default=pl.Series([], dtype=pl.String)).drop_nulls()
    units = units.unique(maintain_order=True)
    is_percent = settings.baseline != "difference"
    # An area changes by twice the percentage of its diameter.
    if (units.str.contains("area") if is_percent else units).n_unique() > 1:
        design.notes.append(
            f"Pupil sizes are in {listing(units, 4)}, whose changes cannot be averaged. Run each "
            "tracker's recordings as a study of their own."
        )
        return ""
    return "%" if is_percent else next(iter(units), "the tracker's unit")


def time_courses(
    analysed: Sequence[AnalysedRecording], design: Design, settings: Settings, unit: str
) -> tuple[list[TimeCourse], dict[str, pl.DataFrame]]:
    """The curves to draw, the study's own question first, and the tables to write."""
    if not settings.has_time_courses:
        return [], {}
    factors, tables = design.epoch_factors, {}
    looks = _sums(by_epoch(analysed, design, "looks_by_epoch"), factors, "share", "aoi")
    pupils = _sums(by_epoch(analysed, design, "pupil_by_epoch") if unit else (), factors, PUPIL)
    of_looks, of_pupil = list[TimeCourse](), list[TimeCourse]()
    if len(looks):
        tables["looks_over_time"] = _means(looks, factors, "aoi").rename({"value": "share"})
        for area in _areas(looks, settings):
            of_looks += _courses(looks.filter(aoi=area), area, "share", design, settings)
        if by_role := _by_role(looks, design, settings):
            is_compared = any(one.factor for one in of_looks)
            # Conditions are what a study asks about. Without them, roles are.
            of_looks.insert(int(is_compared), by_role)
    if len(pupils):
        tables["pupil_over_time"] = _means(pupils, factors).rename({"value": PUPIL})
        of_pupil += _courses(pupils, PUPIL, unit, design, settings)
    asks_pupil = settings.baseline_ms or settings.baseline
    if not (courses := [*of_pupil, *of_looks] if asks_pupil else [*of_looks, *of_pupil]):
        design.notes.append(
            "There is no time course, since no epoch that is used has areas of interest or a pupil "
            "size. Check align, aois and epochs.csv."
        )
        return [], tables
    design.notes.extend(_left_out(pupils if courses[0].is_pupil else looks, design))
    for name in ("curves", "clusters", "divergence"):
        tables[name] = pl.concat(
            getattr(one, name)
            .with_columns(measure=pl.lit(one.measure), factor=pl.lit(one.factor, pl.String))
            .select("measure", "factor", pl.exclude("measure", "factor"))
            for one in courses
        )
    if not any(one.pairs for one in courses):  # An empty table would pass for a null result.
        del tables["clusters"]
    if tables["divergence"].is_empty():
        del tables["divergence"]
    return courses, tables


def _sums(
    parts: Iterable[pl.DataFrame], factors: Sequence[str], value: str, *more: str
) -> pl.DataFrame:
    """The sum of the epochs that are used, and their number, for each person, cell and time."""
    sums = [
        part.filter(~pl.col("excluded"))
        .group_by("participant", *factors, *more, "time", maintain_order=True)
        .agg(value=stable_sum(pl.col(value)), epochs=pl.len())
        for part in parts
    ]
    if not sums:
        return pl.DataFrame()
    # A filler has no condition. But where nothing has one, the factor says nothing.
    table = pl.concat(sums)
    known = [pl.col(name).is_not_null() for name in factors if table[name].count()]
    return table.filter(pl.any_horizontal(known)) if known else table


def _means(sums: pl.DataFrame, factors: Sequence[str], *more: str) -> pl.DataFrame:
    keys = ["participant", *factors, *more, "time"]
    mean = stable_sum(pl.col("value")) / pl.sum("epochs")
    return sums.group_by(keys).agg(value=mean, epochs=pl.sum("epochs")).sort(keys)


def _areas(looks: pl.DataFrame, settings: Settings) -> list[str]:
    """The areas to draw and to test: the roles, and without `roles` those shown most."""
    shown = looks.group_by("aoi", maintain_order=True).agg(pl.sum("epochs"))
    names = shown.sort("epochs", descending=True, maintain_order=True)["aoi"].to_list()
    roles = roles_among(names, settings)
    rest = [] if roles and settings.roles else names
    return [*dict.fromkeys([*roles, *rest])][:MOST_AREAS]


def _by_role(looks: pl.DataFrame, design: Design, settings: Settings) -> TimeCourse | None:
    roles = roles_among({*looks["aoi"].unique()}, settings)[: MOST_LEVELS - 1]
    looks = looks.with_columns(aoi=role_of_area(settings))
    levels = [level for level in (*roles, OTHERS) if level in looks["aoi"]]
    if len(levels) < 2:
        return None
    curves = _means(looks.filter(pl.col("aoi").is_in(levels)), ["aoi"])
    return _course(curves, BY_ROLE, "aoi", "share", design, settings, levels)


def _left_out(sums: pl.DataFrame, design: Design) -> Iterator[str]:
    """Those who are not excluded, and yet are missing from a curve or from a paired test."""
    used = design.trials.filter(~pl.col("excluded"))["participant"].unique(maintain_order=True)
    if len(absent := used.filter(~used.is_in(sums["participant"].unique().implode()))):
        yield (
            f"No epoch of {listing(absent)} could be used, so no time course has them. See "
            "epochs.csv, and the findings under 'Each recording'."
        )
    for factor in design.epoch_factors:
        cells = sums.select("participant", level=factor).drop_nulls().unique(maintain_order=True)
        counts = cells.group_by("participant", maintain_order=True).len()
        is_full = pl.col("len") == (levels := cells["level"].n_unique())
        partial = counts.filter(~is_full)["participant"]
        if levels <= MOST_LEVELS and 0 < 2 * len(partial) <= len(counts):
            yield (
                f"Some level of {factor} has no usable epoch of {listing(partial)}. They count in "
                "the other levels' curves, but in no paired test with that level."
            )


def _courses(
    sums: pl.DataFrame, measure: str, unit: str, design: Design, settings: Settings
) -> Iterator[TimeCourse]:
    factors = [
        name
        for name in design.epoch_factors
        if 1 < sums[name].drop_nulls().n_unique() <= MOST_LEVELS
    ]
    for factor in factors:
        curves = _means(sums.drop_nulls(factor), [factor])
        levels = sorted(curves[factor].unique(), key=lambda name: (natural_order(name), name))
        yield _course(curves, measure, factor, unit, design, settings, levels)
    if not factors:
        yield _course(_means(sums, []), measure, None, unit, design, settings, [])


def _course(
    curves: pl.DataFrame,
    measure: str,
    factor: str | None,
    unit: str,
    design: Design,
    settings: Settings,
    levels: list[str],
) -> TimeCourse:
    curves = curves.select(
        "participant", "time", "value", "epochs", level=factor or pl.lit(None, pl.String)
    )
    if settings.epoch_ms is None:  # The longest trials alone would make up the curve's end.
        epochs = pl.sum("epochs").over("time")
        curves = curves.filter(epochs >= epochs.max() / 2)
    pairs = [
        pair
        for pair in combinations(levels, 2)
        if not design.alike and can_compare(curves, "value", "level", pair)
    ]
    clusters = [pl.DataFrame(schema=_PAIR | dict(CLUSTERS))]
    divergence = [pl.DataFrame(schema=_PAIR | {"higher": pl.String()} | dict(DIVERGENCE))]
    for first, second in pairs:
        named = pl.DataFrame({"first": [first], "second": [second]})
        found = cluster_test(
            curves, "value", "level", (first, second), permutations=settings.permutations
        )
        clusters.append(named.join(found, how="cross", maintain_order="right"))
        if len(effects := found.filter(pl.col("p") < ALPHA)):
            rising = (first, second) if effects["mass"][0] > 0 else (second, first)
            point = divergence_point(curves, "value", "level", rising)
            divergence.append(named.with_columns(higher=pl.lit(rising[1])).hstack(point))
    intervals = curve_intervals(curves, "value", ["level"])
    bin_s = (settings.bin_ms or BIN_MS) / 1000
    return TimeCourse(
        measure, factor, unit, bin_s, levels, intervals, pairs,
        pl.concat(clusters), pl.concat(divergence),
    )  # fmt: skip
