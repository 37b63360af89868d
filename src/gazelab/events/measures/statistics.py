"""Means by condition, and tests between conditions in which each participant counts once."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import combinations
from typing import Any

import numpy as np
import polars as pl
import scipy

from gazelab.core.arrays import Floats
from gazelab.core.file_names import natural_order
from gazelab.core.sums import stable_mean, stable_sum
from gazelab.events.measures.reading import SUMMARIES

MOST_LEVELS, MOST_AREAS = 8, 12
_WHAT = ("factor", "measure", "aoi", "unit")
# Each measure's unit, or the column that holds it. Values in two units are never pooled.
MEASURES = {
    "fixation_duration": pl.lit("s"),
    "fixation_rate": pl.lit("1/s"),
    "saccade_amplitude": pl.col("unit"),
    "blink_rate": pl.lit("1/min"),
    "perclos": pl.col("perclos_definition"),
    "saliency_bits": pl.lit("bits"),
    **{name: pl.lit(unit) for name, (_, unit) in SUMMARIES.items()},
}
_MEANS = pl.Schema(
    dict.fromkeys(("participant", "factor", "level", "measure", "aoi", "unit"), pl.String())
    | {"value": pl.Float64(), "trials": pl.Int64()}
)
_TESTS = pl.Schema(
    dict.fromkeys((*_WHAT, "first", "second", "test"), pl.String())
    | dict.fromkeys(("n_first", "n_second"), pl.Int64())
    | dict.fromkeys(("mean_first", "mean_second", "difference", "low", "high"), pl.Float64())
    | dict.fromkeys(("effect_size", "t", "df", "p"), pl.Float64())
)


def counts_for(measure: str) -> pl.Expr:
    """The trials that a mean takes in. Lost gaze is no fault in PERCLOS if the lids were seen."""
    if measure != "perclos":
        return ~pl.col("excluded")
    return ~pl.col("excluded") | (~pl.col("by_hand") & (MEASURES[measure] != "tracker"))


def condition_means(
    trials: pl.DataFrame, areas: Iterable[pl.DataFrame], factors: Sequence[str]
) -> pl.DataFrame:
    """Each participant's mean of each measure, in each level of each factor.

    Args:
        trials: Rows of `trial_measures` with `participant`, the factors, and whether each is
            `excluded`. With `perclos`, also whether that was `by_hand`.
        areas: Results of `aoi_measures`, or `summarise_reading` of regions, with the same labels.
        factors: The columns that hold conditions.

    Returns:
        `participant, factor, level, measure, aoi, unit`, and the mean `value` over so many
        `trials`.
    """
    parts = [pl.DataFrame(schema=_MEANS)]
    for name in (name for name in MEASURES if name in trials.columns):
        used = trials.filter(counts_for(name)).with_columns(aoi=None, unit=MEASURES[name])
        parts += _sums(used, name, factors)
    for table in areas if factors else ():
        for name in ["dwell_share"] if "dwell_share" in table.columns else SUMMARIES:
            unit = MEASURES.get(name, pl.lit("share"))
            parts += _sums(table.filter(~pl.col("excluded")).with_columns(unit=unit), name, factors)
    return _means(parts)


def period_means(periods: Iterable[pl.DataFrame], factors: Sequence[str]) -> pl.DataFrame:
    """As `condition_means`, for labelled rows of `looks_by_period`, or of `pupil` and `unit`."""
    parts = [pl.DataFrame(schema=_MEANS)]
    for table in periods:
        used, is_looks = table.filter(~pl.col("excluded")), "aoi" in table.columns
        used = used.with_columns(unit=pl.lit("share")) if is_looks else used.with_columns(aoi=None)
        used = used.with_columns(unit=pl.format("{} in {}", "unit", "period"))
        parts += _sums(used, "dwell_share" if is_looks else "pupil", factors)
    return _means(parts)


def _means(parts: list[pl.DataFrame]) -> pl.DataFrame:
    keys = list(_MEANS)[:-2]
    sums = (
        pl.concat(parts)
        .group_by(keys, maintain_order=True)
        .agg(stable_sum(pl.col("value")), pl.sum("trials"))
    )
    return sums.with_columns(pl.col("value") / pl.col("trials"))


def _sums(table: pl.DataFrame, measure: str, factors: Sequence[str]) -> Iterator[pl.DataFrame]:
    for factor in factors:
        rows = table.select(
            "participant",
            factor=pl.lit(factor),
            level=factor,
            measure=pl.lit(measure),
            aoi="aoi",
            unit="unit",
            value=measure,
        )
        groups = rows.drop_nulls(["level", "value"]).group_by(
            rows.columns[:-1], maintain_order=True
        )
        yield groups.agg(stable_sum(pl.col("value")), trials=pl.len()).cast(_MEANS)


def compared(means: pl.DataFrame) -> pl.DataFrame:
    """The means that are drawn and tested: of factors with few levels, and the commonest areas."""
    shown = means.drop_nulls("aoi").group_by("aoi", maintain_order=True).agg(pl.sum("trials"))
    areas = shown.sort("trials", descending=True, maintain_order=True)["aoi"].head(MOST_AREAS)
    return means.filter(
        pl.col("level").n_unique().over("factor").is_between(2, MOST_LEVELS),
        pl.col("aoi").is_null() | pl.col("aoi").is_in(areas.to_list()),
    )


def condition_intervals(means: pl.DataFrame) -> pl.DataFrame:
    """The mean of each level over participants, with its 95% t interval.

    Args:
        means: A result of `condition_means`.

    Returns:
        A row per `factor, measure, aoi, unit, level`: the count `n` of participants, their `mean`,
        and `low` and `high`, which are null for one participant.
    """
    value = pl.col("value")
    levels = means.filter(value.is_finite()).group_by(*_WHAT, "level", maintain_order=True)
    table = levels.agg(n=pl.len(), mean=stable_mean(value), sem=value.std() / pl.len().sqrt())
    reach = pl.col("sem") * pl.Series(scipy.special.stdtrit(table["n"].to_numpy() - 1, 0.975))
    return table.with_columns(low=pl.col("mean") - reach, high=pl.col("mean") + reach).drop("sem")


def compare_conditions(means: pl.DataFrame) -> pl.DataFrame:
    """A t test for each pair of levels and each measure, with Holm's correction within a factor.

    Args:
        means: A result of `condition_means`.

    Returns:
        `factor, measure, aoi, unit, first, second`, the `test` (paired or welch), `n_first,
        n_second, mean_first, mean_second`, the `difference` (second minus first) with its 95%
        interval `low, high`, `effect_size, t, df, p, p_holm`.

    Examples:
        >>> trials = pl.DataFrame(
        ...     {"participant": [*"aabbcc"], "load": ["easy", "hard"] * 3, "excluded": False}
        ... ).with_columns(fixation_rate=pl.Series([3.0, 2.0, 4.0, 2.0, 5.0, 2.0]))
        >>> tests = compare_conditions(condition_means(trials, [], ["load"]))
        >>> tests.select("test", "difference", pl.col("p").round(3)).rows()
        [('paired', -2.0, 0.074)]
    """
    rows = []
    for what, table in compared(means).group_by(_WHAT, maintain_order=True):
        levels = {key[0]: part for key, part in table.group_by("level")}
        for first, second in combinations(sorted(levels, key=lambda n: (natural_order(n), n)), 2):
            if test := _test(levels[first], levels[second]):
                about = dict(zip(_WHAT, what, strict=True), first=first, second=second)
                rows.append(about | test)
    tests = pl.DataFrame(rows, _TESTS).fill_nan(None).with_row_index()
    p = pl.col("p")
    scaled = (p * (p.count() - pl.int_range(pl.len()))).cum_max().clip(upper_bound=1)
    ranked = tests.sort("p", nulls_last=True).with_columns(p_holm=scaled.over("factor"))
    return ranked.sort("index").drop("index")


def _test(first: pl.DataFrame, second: pl.DataFrame) -> dict[str, Any] | None:
    """Paired if most of the smaller group were in both. Else Welch's, without those who were."""
    both = first.join(second, "participant", maintain_order="left")
    if is_paired := 2 * len(both) >= min(len(first), len(second)):
        a, b = both["value"].to_numpy(), both["value_right"].to_numpy()
    else:
        a, b = (
            side.join(both, "participant", "anti", maintain_order="left")["value"].to_numpy()
            for side in (first, second)
        )
    if min(len(a), len(b)) < 2:
        return None
    difference = float(b.mean() - a.mean())
    row: dict[str, Any] = {
        "test": "paired" if is_paired else "welch",
        "n_first": len(a),
        "n_second": len(b),
    }
    row |= {"mean_first": a.mean(), "mean_second": b.mean(), "difference": difference}
    spread = float(np.std(b - a, ddof=1)) if is_paired else _pooled_sd(a, b)
    if spread <= 1e-9 * max(np.abs(a).max(), np.abs(b).max()):
        return row
    # From its parts, since `scipy.stats` takes half a second to load.
    sides = [b - a] if is_paired else [a, b]
    variances = np.array([side.var(ddof=1) / len(side) for side in sides])
    error, df = float(np.sqrt(variances.sum())), len(a) - 1.0
    if not is_paired:
        df = float(error**4 / (variances**2 / [len(a) - 1, len(b) - 1]).sum())
    t, reach = difference / error, error * scipy.special.stdtrit(df, 0.975)
    row |= {"low": difference - reach, "high": difference + reach}
    p = 2 * scipy.special.stdtr(df, -abs(t))
    return row | {"effect_size": difference / spread, "t": t, "df": df, "p": p}


def _pooled_sd(a: Floats, b: Floats) -> float:
    return float(np.sqrt((len(a) * a.var() + len(b) * b.var()) / (len(a) + len(b) - 2)))
