"""Whether time, within a trial or over the experiment, explains what seems to be a cause."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from gazelab.attention.causes.exposure import Exposure, Reading, has_own_clocks, standardised
from gazelab.attention.causes.pooling import PARTS, Pooled
from gazelab.attention.causes.study import Study
from gazelab.core.arrays import Booleans, Floats, Integers

_LITTLE_Z = 0.5
_CLUMPED_Z, _Z_OVER_RUNS = 2.5, 2.5
# The fewest sessions that are compared as being from one stage of the experiment.
_IN_A_STAGE, _IN_A_NARROW_STAGE = 12, 3


class Confounds:
    """The checks that a cause must pass, whichever method proposes it."""

    def __init__(self, study: Study, pooled: Pooled) -> None:
        self._exposure = Exposure(study, pooled.vocabulary, pooled.score)
        self._uncut = None if self._exposure.knows_starts else _uncut(study, pooled)
        self._wearer = study.sessions["wearer"].rank("dense").to_numpy().astype(int) - 1
        place = _places(study)
        self._in_order = np.lexsort((place, self._wearer))
        # Things may change at the same trial for everyone, or halfway through everyone's trials.
        progress = place / np.bincount(self._wearer)[self._wearer]
        self._stages, self._narrow_stages = (
            [_stages(order, size) for order in (place, progress)]
            for size in (_IN_A_STAGE, _IN_A_NARROW_STAGE)
        )

    def allow(
        self, x: Floats, readings: Sequence[Reading], shows: Floats, train: Booleans, bar: float
    ) -> bool:
        """Whether `x`, the product of the `readings`, goes with the behaviour all the same.

        Each allowance for time must make little difference, or leave a deviance over the `bar`.
        """
        whole = np.zeros(len(x), dtype=int)
        least = min(standardised(_products(x, shows, whole, train)) - _LITTLE_Z, np.sqrt(bar))
        if self._exposure.z(readings, shows, train) <= least:
            return False
        if self._uncut is not None:
            # With no known start, what every behaviour's sessions come to show may just be late.
            ever = np.prod([self._ever(self._uncut, reading) for reading in readings], axis=0)
            if standardised(_products(ever, shows, whole, train)) <= least:
                return False
        if any(standardised(_products(x, shows, s, train)) <= least for s in self._stages):
            return False
        # Sessions in a run share whatever drifts, so a run is one observation.
        runs = self._runs(x, train)
        return runs is None or all(
            standardised(np.bincount(runs, _products(x, shows, stages, train)).astype(float))
            > _Z_OVER_RUNS
            for stages in self._narrow_stages
        )

    def _ever(self, uncut: pl.DataFrame, reading: Reading) -> Floats:
        own = uncut.filter(triplet=reading[0])
        values = np.zeros(len(self._wearer))
        values[own["row"].to_numpy()] = own[("present", "peak", "total")[reading[1]]].to_numpy()
        return values

    def _runs(self, x: Floats, train: Booleans) -> Integers | None:
        """By session, its run of a wearer's sessions with or without `x`, if `x` comes in runs."""
        order = self._in_order[train[self._in_order]]
        wearer, seen = self._wearer[order], x[order] > x[order].mean()
        same, centred = np.diff(wearer) == 0, _centred(x[order], wearer)
        if standardised(centred[1:] * centred[:-1] * same) < _CLUMPED_Z:
            return None
        runs = np.zeros(len(x), dtype=int)
        runs[order[1:]] = np.cumsum(~same | (seen[1:] != seen[:-1]))
        return runs[train]


def _places(study: Study) -> Integers:
    """Each session's place among its wearer's, in order of time."""
    row = pl.int_range(pl.len())
    number = pl.col("session").str.extract(r"(\d+)\D*$").cast(pl.Float64)
    keys = [number] if has_own_clocks(study) else [pl.col("onset"), number]
    ordered = study.sessions.with_columns(row=row).sort(
        pl.col("row").min().over("recording"), *keys, "row"
    )
    return ordered.with_columns(place=row.over("wearer")).sort("row")["place"].to_numpy()


def _stages(order: Floats | Integers, size: int) -> Integers:
    """Consecutive bins of about `size` sessions or more, which keep equal places together."""
    before = np.searchsorted(np.sort(order), order)
    return np.asarray(np.minimum(before // size, max(len(order) // size - 1, 0)))


def _centred(values: Floats, strata: Integers) -> Floats:
    means = np.bincount(strata, values) / np.maximum(np.bincount(strata), 1)
    return np.asarray(values - means[strata])


def _products(x: Floats, shows: Floats, strata: Integers, train: Booleans) -> Floats:
    """Each session's part in the covariance of `x` and the behaviour within the strata."""
    return _centred(x[train], strata[train]) * _centred(shows[train], strata[train])


def _uncut(study: Study, pooled: Pooled) -> pl.DataFrame:
    score = pl.col(pooled.score)
    rows = study.triplets.join(pooled.vocabulary.with_row_index("triplet"), PARTS, nulls_equal=True)
    lasts = (pl.col("offset") - pl.col("onset")).fill_null(0).clip(1e-3)
    return rows.group_by("triplet", "row").agg(
        present=score.max().sign(), peak=score.max(), total=(score * lasts).sum()
    )
