"""Where two time courses differ: cluster permutation tests, and the point at which they diverge.

Each function takes a row per participant, level and `time`, so that each person counts once.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import Self

import numpy as np
import polars as pl
import scipy

from gazelab.core.arrays import Booleans, Floats, Integers
from gazelab.core.errors import InputError
from gazelab.core.sums import stable_mean

PERMUTATIONS, RESAMPLES, ALPHA, SUSTAINED_MS = 10_000, 2000, 0.05, 200
_CELLS_AT_ONCE = 100_000
CLUSTERS = pl.Schema(
    dict.fromkeys(("onset", "offset", "p", "mass", "difference"), pl.Float64())
    | {"test": pl.String()}
    | dict.fromkeys(("n_first", "n_second", "permutations"), pl.Int64())
)
DIVERGENCE = pl.Schema(dict.fromkeys(("onset", "low", "high", "found"), pl.Float64()))


@dataclass(frozen=True)
class _Contrast:
    """`values` are people x bins, 0 where not `known`: each one's difference if `paired`, and else
    the `first` group's curves above the second's. `limit` is each bin's critical t."""

    time: Floats
    width: float
    values: Floats
    known: Floats
    first: int
    paired: bool
    limit: Floats

    @classmethod
    def of(
        cls, curves: pl.DataFrame, value: str, factor: str, levels: tuple[str, str], alpha: float
    ) -> Self | None:
        rows = curves.filter(pl.col(factor).is_in(levels), pl.col(value).is_finite())
        if rows.select("participant", factor, "time").is_duplicated().any():
            raise InputError(
                f"A participant has several rows for one {factor} and time. Average their trials "
                "first, so that each person counts once."
            )
        times, column = np.unique(rows["time"].round(9).to_numpy(), return_inverse=True)
        if len(times) < 2:
            return None
        width = float(np.diff(times).min())
        # Bins that nobody has stay in the grid, so that no cluster reaches across them.
        places = np.r_[0, np.cumsum(np.minimum(np.round(np.diff(times) / width), 2))].astype(int)
        time = np.interp(np.arange(places[-1] + 1), places, times)
        person = rows["participant"].rank("dense").to_numpy().astype(int) - 1
        side = (rows[factor] == levels[1]).to_numpy().astype(int)
        grid = np.full((2, person.max() + 1, len(time)), np.nan)
        grid[side, person, places[column]] = rows[value].to_numpy()
        has = np.asarray(~np.isnan(grid).all(axis=2))
        both = has.all(axis=0)
        paired = bool(2 * both.sum() >= has.sum(axis=1).min())
        if paired:
            groups = [(grid[1] - grid[0])[both]]
        else:
            groups = [grid[0, has[0] & ~both], grid[1, has[1] & ~both]]
        if min(map(len, groups)) < 2:
            return None
        values = np.concatenate(groups)
        known = ~np.isnan(values)
        count = known.sum(axis=0)
        values = np.where(known, values, 0)
        if not paired:  # Sums of squares lose their digits far from zero.
            values = (values - values.sum(axis=0) / np.maximum(count, 1)) * known
        limit = scipy.special.stdtrit(np.maximum(count - len(groups), 1), 1 - alpha / 2)
        limit = np.where(count >= max(len(values) / 2, 2), limit, np.inf)
        return cls(time, width, values, known.astype(float), len(groups[0]), paired, limit)

    @property
    def observed(self) -> Floats:
        """The arrangement as it was: a sign for each person, or 1 for the second group."""
        return np.asarray(self.paired | (np.arange(len(self.values)) >= self.first), float)[None]

    def t(self, weights: Floats, others: Floats | None = None) -> Floats:
        """For each row of `weights` on the people. Between groups, `others` weigh the first."""
        mean, variance = self.moments(weights)
        if others is not None:
            first_mean, first_variance = self.moments(others)
            mean, variance = mean - first_mean, variance + first_variance
        with np.errstate(invalid="ignore", divide="ignore"):
            return np.asarray(mean / np.sqrt(variance))

    def moments(self, weights: Floats) -> tuple[Floats, Floats]:
        """The mean, and its variance. Signs change neither the counts nor the squares."""
        sizes = np.abs(weights[:1] if (np.abs(weights) == 1).all() else weights)
        count, squares = sizes @ self.known, sizes @ self.values**2
        with np.errstate(invalid="ignore", divide="ignore"):
            mean = weights @ self.values / count
            # Where everyone agrees to the last digit, t is large and not infinite.
            floor = 1e-12 * (self.values**2).max() or 1
            variance = np.maximum(squares / count - mean**2, floor)
            return mean, variance / np.where(count > 1, count - 1, np.nan)

    def arranged(self, arrangements: Floats) -> Floats:
        return self.t(arrangements, None if self.paired else 1 - arrangements)

    def arrangements(self, most: int, seed: int) -> Floats:
        """All that there are if those are few. The observed one is among them."""
        people, random = len(self.values), np.random.default_rng(seed)
        if self.paired and 2 ** (people - 1) <= most:
            # Flipping everyone gives the same masses, so one person need never be flipped.
            return 1.0 - 2 * (np.arange(2 ** (people - 1))[:, None] >> np.arange(people) & 1)
        if self.paired:
            drawn = 1.0 - 2 * random.integers(0, 2, (most - 1, people))
        elif math.comb(people, self.first) <= most:
            chosen = np.array([*combinations(range(people), self.first)])
            every = np.ones((len(chosen), people))
            np.put_along_axis(every, chosen, 0, axis=1)
            return every
        else:
            drawn = random.permuted(np.repeat(self.observed, most - 1, axis=0), axis=1)
        return np.concatenate([self.observed, drawn])

    def chunks(self, rows: Floats) -> Iterator[Floats]:
        step = max(1, _CELLS_AT_ONCE // len(self.time))
        return (rows[start : start + step] for start in range(0, len(rows), step))


def _clusters(t: Floats, limit: Floats) -> tuple[Integers, Integers, Integers, Floats]:
    """Each run of bins beyond the limit on one side: its row, first bin, length and summed t."""
    cells = np.flatnonzero(np.abs(t) > limit)
    row, column = np.divmod(cells, t.shape[1])
    values = t.ravel()[cells]
    is_first = np.ones(len(cells), dtype=bool)
    is_first[1:] = (np.diff(cells) > 1) | (column[1:] == 0) | np.diff(values > 0)
    starts = np.flatnonzero(is_first)
    lengths = np.diff(starts, append=len(cells))
    return row[starts], column[starts], lengths, np.add.reduceat(values, starts)


def can_compare(curves: pl.DataFrame, value: str, factor: str, levels: tuple[str, str]) -> bool:
    """Whether each level has two people, and there are two bins."""
    return _Contrast.of(curves, value, factor, levels, ALPHA) is not None


def cluster_test(
    curves: pl.DataFrame,
    value: str,
    factor: str,
    levels: tuple[str, str],
    *,
    permutations: int = PERMUTATIONS,
    alpha: float = ALPHA,
    seed: int = 0,
) -> pl.DataFrame:
    """A two-sided cluster permutation test (Maris and Oostenveld, 2007) of second minus first.

    It is paired if at least half of the smaller group were in both levels. Else it takes Welch's t,
    without those who were in both. A bin counts the people who have it, and is not tested if those
    are fewer than half. A small `p` says that the curves differ, not that they do at each edge.

    Args:
        curves: `participant`, the factor, `time` (the start of equal bins, s) and the value.
        value: The column to test.
        factor: The column that holds the levels.
        levels: The first and the second.
        permutations: How many are drawn. If there are no more than that, all are used.
        alpha: A bin joins a cluster if its own two-sided p is smaller.
        seed: For the draws.

    Returns:
        A row per cluster: `onset, offset` (s), `p`, its `mass` (summed t) and mean `difference`,
        the `test` (paired or welch), `n_first, n_second, permutations`.

    Examples:
        >>> rows = [
        ...     (who, load, time, (load == "hard") * (time > 0.1) * (9 + who) + (-1) ** who * time)
        ...     for who in range(8)
        ...     for load in ("easy", "hard")
        ...     for time in (0.0, 0.1, 0.2, 0.3)
        ... ]
        >>> curves = pl.DataFrame(rows, ["participant", "load", "time", "pupil"], orient="row")
        >>> cluster_test(curves, "pupil", "load", ("easy", "hard"))["onset", "offset", "p"].rows()
        [(0.2, 0.4, 0.0078125)]
    """
    if permutations < 1 or not 0 < alpha < 1:
        raise InputError("Give 1 or more `permutations`, and an `alpha` between 0 and 1.")
    contrast = _contrast(curves, value, factor, levels, alpha)
    _, first, lengths, masses = _clusters(contrast.arranged(contrast.observed), contrast.limit)
    if not len(masses):
        return pl.DataFrame(schema=CLUSTERS)
    parts = []
    for chunk in contrast.chunks(contrast.arrangements(permutations, seed)):
        row, _, _, chance = _clusters(contrast.arranged(chunk), contrast.limit)
        parts.append(np.zeros(len(chunk)))
        np.maximum.at(parts[-1], row, np.abs(chance))
    largest = np.sort(np.concatenate(parts))
    smaller = np.searchsorted(largest, np.abs(masses) * (1 - 1e-9))
    difference = contrast.moments(contrast.observed)[0][0]
    if not contrast.paired:
        difference = difference - contrast.moments(1 - contrast.observed)[0][0]
    columns = {
        "onset": contrast.time[first],
        "offset": (contrast.time[first + lengths - 1] + contrast.width).round(9),
        "p": np.maximum(len(largest) - smaller, 1) / len(largest),
        "mass": masses,
        "difference": [difference[a : a + n].mean() for a, n in zip(first, lengths, strict=True)],
        "test": "paired" if contrast.paired else "welch",
        "n_first": contrast.first,
        "n_second": int(contrast.observed.sum()),
        "permutations": len(largest),
    }
    return pl.DataFrame(columns).cast(CLUSTERS)


def _contrast(
    curves: pl.DataFrame, value: str, factor: str, levels: tuple[str, str], alpha: float
) -> _Contrast:
    if absent := {"participant", "time", value, factor} - {*curves.columns}:
        raise InputError(f"The curves have no column '{min(absent)}'. Add it.")
    if (contrast := _Contrast.of(curves, value, factor, levels, alpha)) is None:
        raise InputError(
            f"Comparing {levels[0]} with {levels[1]} takes two people in each, and two bins."
        )
    return contrast


def divergence_point(
    curves: pl.DataFrame,
    value: str,
    factor: str,
    levels: tuple[str, str],
    *,
    sustained_ms: float = SUSTAINED_MS,
    resamples: int = RESAMPLES,
    seed: int = 0,
) -> pl.DataFrame:
    """When the second level rises above the first, with a bootstrap interval over participants.

    It is the start of the first run of bins that each differ at a two-sided p under 0.05, and that
    lasts `sustained_ms`. Noise has such runs too: ask `cluster_test` first whether there is an
    effect.

    Args:
        curves: As for `cluster_test`.
        value: The column to test.
        factor: The column that holds the levels.
        levels: The lower and the higher.
        sustained_ms: How long the run must last.
        resamples: How often the participants are drawn anew.
        seed: For the draws.

    Returns:
        One row: the `onset` (s), its 95% percentile interval `low, high`, and the share of the
        resamples in which a run was `found`. A time is null where there is no such run.
    """
    contrast = _contrast(curves, value, factor, levels, ALPHA)
    needed = math.ceil(round(sustained_ms / 1000 / contrast.width, 6))
    random = np.random.default_rng(seed)

    def drawn(members: Booleans) -> Floats:
        counts = random.multinomial(members.sum(), members / members.sum(), resamples)
        return np.concatenate([members[None], counts]).astype(float)

    second = contrast.observed[0] > 0
    weights = drawn(second) + (0 if contrast.paired else drawn(~second))
    parts = []
    for chunk in contrast.chunks(weights):
        t = contrast.t(chunk * second, None if contrast.paired else chunk * ~second)
        row, first, lengths, masses = _clusters(t, contrast.limit)
        lasts = (lengths >= needed) & (masses > 0)
        parts.append(np.full(len(chunk), np.inf))
        np.minimum.at(parts[-1], row[lasts], contrast.time[first[lasts]])
    onsets = np.concatenate(parts)
    times = np.r_[onsets[0], np.quantile(onsets[1:], [0.025, 0.975], method="inverted_cdf")]
    row_values = [*np.where(np.isfinite(times), times, np.nan), np.isfinite(onsets[1:]).mean()]
    return pl.DataFrame([row_values], DIVERGENCE, orient="row").fill_nan(None)


def curve_intervals(curves: pl.DataFrame, value: str, by: Sequence[str] = ()) -> pl.DataFrame:
    """The mean over participants at each time, with its 95% t interval.

    Args:
        curves: As for `cluster_test`.
        value: The column to average.
        by: Columns whose values are kept apart, such as a condition.

    Returns:
        Those columns, `time`, the count `n` of participants, `mean`, `low` and `high`.
    """
    values = pl.col(value)
    groups = curves.filter(values.is_finite()).group_by(*by, "time")
    spread = values.implode().list.std()
    table = groups.agg(n=pl.len(), mean=stable_mean(values), sem=spread / pl.len().sqrt())
    reach = pl.col("sem") * pl.Series(scipy.special.stdtrit(table["n"].to_numpy() - 1, 0.975))
    table = table.with_columns(low=pl.col("mean") - reach, high=pl.col("mean") + reach)
    return table.drop("sem").fill_nan(None).sort(*by, "time")
