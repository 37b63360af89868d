"""Whether time, within a trial or over the experiment, explains what seems to be a cause.

More is seen before a slow response, and whatever comes late in every trial is seen before slow
ones only. So each sighting is held against the sessions that had not yet been cut by then, as in
Lawless and Nadeau's (1995) test of two mean functions.
"""

from collections.abc import Sequence

import numpy as np
import polars as pl

from gazelab.attention.causes.pooling import PARTS, PooledTriplets, cuts
from gazelab.attention.causes.study import Study
from gazelab.core.arrays import Booleans, Floats, Integers

Reading = tuple[int, int]
"""A triplet's row in the vocabulary, and 0 for its presence, 1 for its peak or 2 for its mean."""

_INSTANT_S = 1e-3

_LITTLE_Z = 0.5
_CLUMPED_Z, _Z_OVER_RUNS = 2.5, 2.5
# The fewest sessions that are compared as being from one stage of the experiment.
_IN_A_STAGE, _IN_A_NARROW_STAGE = 12, 3


class Exposure:
    """When each triplet was seen, and for how long each session could have shown it.

    A row that outlasts the cut counts here, or a long one would seem to come before slow
    responses only. That leaks nothing, since this can only rule a cause out.
    """

    def __init__(self, study: Study, vocabulary: pl.DataFrame, score: str = "score") -> None:
        start, end, self.knows_starts = _windows(study)
        row = study.triplets["row"].to_numpy()
        onset, offset = (study.triplets[edge].to_numpy() for edge in ("onset", "offset"))
        rows = study.triplets.select(
            "row",
            *PARTS,
            score=score,
            time=np.nan_to_num(onset - start[row]),
            lasts=np.fmax(offset - onset, _INSTANT_S),
        ).filter(~(onset > end[row] - _INSTANT_S) | (offset <= end[row]), pl.col("score") > 0)
        rows = rows.join(vocabulary.with_row_index("triplet"), PARTS, nulls_equal=True)
        rows = rows.sort("row", "time", "triplet", "score")
        self._watched_s = np.where(np.isnan(end - start), np.inf, end - start)
        self._session, self._time, self._triplet = (
            rows[name].to_numpy() for name in ("row", "time", "triplet")
        )
        self._so_far = rows.select(
            present=pl.col("score").sign(),
            peak=pl.col("score").cum_max().over("row", "triplet"),
            total=(pl.col("score") * pl.col("lasts")).cum_sum().over("row", "triplet"),
        ).to_numpy()
        self._rises: dict[tuple[Reading, ...], tuple[Integers, Floats, Floats]] = {}

    def z(self, readings: Sequence[Reading], shows: Floats, train: Booleans) -> float:
        """How far the product of the `readings` rises faster in sessions with the behaviour."""
        if (key := tuple(readings)) not in self._rises:
            self._rises[key] = self._rises_of(key)
        session, time, rise = self._rises[key]
        counts = train[session]
        session, time, rise = session[counts], time[counts], rise[counts]
        watched = self._watched_s[train] + _INSTANT_S
        order = np.argsort(watched)
        gone = np.minimum(np.searchsorted(watched[order], time), len(order) - 1)
        left = len(order) - gone
        share = np.cumsum(shows[train][order][::-1])[left - 1] / left
        own = np.bincount(session, rise * (shows[session] - share), len(shows))[train]
        met = np.searchsorted(time, watched, side="right")
        usual, expected = (np.append(0, np.cumsum(v / left))[met] for v in (rise, rise * share))
        return standardised(own - (shows[train] * usual - expected))

    def _rises_of(self, readings: Sequence[Reading]) -> tuple[Integers, Floats, Floats]:
        """In order of time: the session, the moment and the size of each step up."""
        rows = np.flatnonzero(np.isin(self._triplet, [triplet for triplet, _ in readings]))
        session, level = self._session[rows].astype(np.int64), np.ones(len(rows))
        for triplet, kind in readings:
            is_own = self._triplet[rows] == triplet
            last = np.maximum.accumulate(np.where(is_own, np.arange(len(rows)), 0))
            level *= self._so_far[rows[last], kind] * (is_own[last] & (session[last] == session))
        rise = level - np.append(0, level[:-1] * (np.diff(session) == 0))
        risen = np.flatnonzero(rise)
        risen = risen[np.argsort(self._time[rows[risen]], kind="stable")]
        return session[risen], self._time[rows[risen]], rise[risen]


def standardised(parts: Floats) -> float:
    """The sum of the sessions' `parts` in its standard errors."""
    return float(parts.sum() / np.sqrt(parts @ parts + 1e-12))


def has_own_clocks(study: Study) -> bool:
    """Whether each session counts time from its own start, as they do if they mostly overlap."""
    start, end = (study.sessions[edge].drop_nulls().to_numpy() for edge in ("onset", "offset"))
    return bool(len(start) and np.quantile(start, 0.9) < np.median(end))


def _windows(study: Study) -> tuple[Floats, Floats, bool]:
    """A session that is known only by its triplets may have begun before them and gone on after."""
    recordings, sessions = study.described.recordings, study.sessions
    listed = recordings.filter("lists_sessions")["recording"].implode()
    is_listed = sessions["recording"].is_in(listed).to_numpy()
    start, end = (sessions[edge].cast(pl.Float64).to_numpy() for edge in ("onset", "offset"))
    if from_zero := not is_listed.any() and has_own_clocks(study):
        start = np.full_like(start, np.nanmin(start))
    end = np.fmin(cuts(sessions), np.where(is_listed, end, np.inf))
    return start, end, from_zero or bool(is_listed.all())


class Confounds:
    """The checks that a cause must pass, whichever method proposes it."""

    def __init__(self, study: Study, pooled: PooledTriplets) -> None:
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


def _uncut(study: Study, pooled: PooledTriplets) -> pl.DataFrame:
    score = pl.col(pooled.score)
    rows = study.triplets.join(pooled.vocabulary.with_row_index("triplet"), PARTS, nulls_equal=True)
    lasts = (pl.col("offset") - pl.col("onset")).fill_null(0).clip(1e-3)
    return rows.group_by("triplet", "row").agg(
        present=score.max().sign(), peak=score.max(), total=(score * lasts).sum()
    )
