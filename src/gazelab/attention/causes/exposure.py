"""Whether a triplet still goes with a behaviour when sessions are compared at the same moment.

More is seen before a slow response, and whatever comes late in every trial is seen before slow
ones only. So each sighting is held against the sessions that had not yet been cut by then, as in
Lawless and Nadeau's (1995) test of two mean functions.
"""

from collections.abc import Sequence

import numpy as np
import polars as pl

from gazelab.attention.causes.pooling import PARTS, cuts
from gazelab.attention.causes.study import Study
from gazelab.core.arrays import Booleans, Floats, Integers

Reading = tuple[int, int]
"""A triplet's row in the vocabulary, and 0 for its presence, 1 for its peak or 2 for its mean."""

_INSTANT_S = 1e-3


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
