"""Temporal pooling: what came before each response, the wearer's own actions aside, in steps."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from gazelab.attention.scene.vocabulary import WEARER
from gazelab.core.arrays import Booleans, Floats, Integers

STEPS = 10
FAINT = 0.25
"""Of a triplet's highest score in the study: below it, the triplet is hardly in view."""
PARTS = ("subject", "relation", "object")
_TOLERANCE_S = 1e-6
_TIMED_SHARE = 1 / 3

LEAD_S = 1.0
"""Eyes and head turn to a goal before the body follows, and coders mark an onset late."""

_SELF = (WEARER, "self", "ego", "camera wearer")
_LOOKING = r"(?i)\b(look|gaz|star[ei]|watch|fixat|glanc|see)"
# Seen from the head, these are as likely to be the wearer's movement as the other's.
_RELATIVE = r"^(approach|near|close|next to|touch|in front|leav|moving|reced)"
_MOSTLY = 2 / 3


@dataclass(frozen=True, eq=False)
class PooledTriplets:
    """The paper's complete set without its zeros: an entry for each triplet present in a session.

    `session` and `triplet` are an entry's rows in the sessions' table and in `vocabulary`, and
    `values` its highest score in each step. `start` and `end` bound each session's steps,
    and `score` is the column that was pooled.
    """

    session: Integers
    triplet: Integers
    values: Floats
    vocabulary: pl.DataFrame
    start: Floats
    end: Floats
    score: str = "score"

    @property
    def n_sessions(self) -> int:
        return len(self.start)


@dataclass(frozen=True, eq=False)
class Rationale:
    """Each entry's Rationale Score by step, and whether it is part of the rationale.

    `speaks_for` is, for each session, the class that its rationale is evidence of.
    """

    steps: Floats
    score: Floats
    chosen: Booleans
    speaks_for: Integers


def lacks_its_time(sessions: pl.DataFrame) -> Booleans:
    """Sessions with no `response_onset`, of a behaviour that often has one and so is a response."""
    untimed = pl.col("response_onset").is_null()
    is_response = (~untimed).mean().over("behaviour") >= _TIMED_SHARE
    return sessions.select(untimed & is_response).to_series().to_numpy()


def cuts(sessions: pl.DataFrame, seed: int = 0) -> Floats:
    """When each session stops counting: at its response, or as long after its start as another's.

    A session with no response would otherwise be seen for longer than the rest, and whatever
    happens late in every trial would pass for the cause of not responding. A response that was
    not timed may have come as early as any of its behaviour.
    """
    waited = (pl.col("response_onset") - pl.col("onset")).cast(pl.Float64)
    onset, cut, wait, least = (
        sessions.select(
            pl.col("onset", "response_onset").cast(pl.Float64),
            wait=waited,
            least=waited.filter(waited > 0).min().over("behaviour"),
        )
        .to_numpy()
        .T
    )
    cut = np.where(lacks_its_time(sessions), onset + least, cut)
    if len(waits := wait[wait > 0]):
        unknown = np.isnan(cut)
        lent = np.resize(np.random.default_rng(seed).permutation(waits), unknown.sum())
        cut[unknown] = onset[unknown] + lent
    return np.where(np.isnan(cut), np.inf, cut)


def before_response(triplets: pl.DataFrame, cut: Floats) -> pl.DataFrame:
    """A row that ends after the cut goes whole, since its score stands on later frames too."""
    ends = triplets["offset"].fill_null(-np.inf).to_numpy()
    return triplets.filter(ends <= cut[triplets["row"].to_numpy()] + _TOLERANCE_S)


def pool(sessions: pl.DataFrame, triplets: pl.DataFrame, score: str = "score") -> PooledTriplets:
    """`triplets` names its session by `row`. A triplet with no times fills every step."""
    cut = cuts(sessions)
    kept = before_response(triplets, cut).filter(pl.col(score) > 0)
    vocabulary = kept.select(PARTS).unique().sort(PARTS)
    kept = kept.join(vocabulary.with_row_index("triplet"), PARTS, nulls_equal=True)
    start = sessions["onset"].cast(pl.Float64).to_numpy()
    end = np.maximum(start, np.minimum(sessions["offset"].cast(pl.Float64).to_numpy(), cut))
    row = kept["row"].to_numpy().astype(np.int64)
    step_s = np.maximum(end - start, _TOLERANCE_S)[row] / STEPS
    onset, offset = ((kept[edge].to_numpy() - start[row]) / step_s for edge in ("onset", "offset"))
    first = np.clip(np.floor(np.nan_to_num(onset, nan=0) + 1e-6), 0, STEPS - 1)
    last = np.clip(np.ceil(np.nan_to_num(offset, nan=STEPS) - 1e-6) - 1, first, STEPS - 1)
    width = max(len(vocabulary), 1)
    entries, entry = np.unique(row * width + kept["triplet"].to_numpy(), return_inverse=True)
    values, scores = np.zeros((len(entries), STEPS)), kept[score].to_numpy()
    for step in range(STEPS):
        covers = (first <= step) & (step <= last)
        np.maximum.at(values[:, step], entry[covers], scores[covers])
    return PooledTriplets(entries // width, entries % width, values, vocabulary, start, end, score)


def without_own_actions(sessions: pl.DataFrame, triplets: pl.DataFrame) -> pl.DataFrame:
    """The triplets, less the wearer's actions and what those bring into view.

    The wearer's looks say what was seen, and so stay if they came well before the response.
    """
    coded = sessions.select(pl.col("behaviour", "wearer").str.to_lowercase(), cut=cuts(sessions))
    rows = triplets.hstack(coded[triplets["row"]]).with_columns(
        begins=pl.col("onset").min().over("row", *PARTS)
    )
    subject, object = (
        (pl.col(part).is_in(_SELF) | (pl.col(part) == pl.col("wearer"))).fill_null(False)
        for part in ("subject", "object")
    )
    behaviour, relation = pl.col("behaviour"), pl.col("relation").fill_null("")
    acts = subject & ~relation.str.contains(_LOOKING)
    is_late = (pl.col("begins") > pl.col("cut") - LEAD_S).fill_null(False)
    # Where looking at a thing is itself the response, even an early look at it is part of that.
    is_response = behaviour.str.contains(_LOOKING) & behaviour.str.contains(
        pl.col("object"), literal=True
    )
    kept = rows.filter(
        ~acts,
        ~((subject | (object & relation.str.contains(_RELATIVE))) & is_late),
        ~(subject & is_response.any().over(PARTS)),
    )
    brought = _brought_into_view(kept, _acting_from(rows.filter(acts), coded["behaviour"]))
    kept = kept.join(brought, PARTS, "anti", nulls_equal=True, maintain_order="left")
    return kept.select(triplets.columns)


def _acting_from(own: pl.DataFrame, behaviours: pl.Series) -> pl.DataFrame:
    """By session, the start of an action that belongs to its behaviour, whatever was coded."""
    usual = behaviours.value_counts(normalize=True, name="usual")
    firsts = own.unique(["row", *PARTS]).join(usual, "behaviour")
    share = pl.len().over("behaviour", *PARTS) / pl.len().over(PARTS)
    telling = firsts.filter(share - pl.col("usual") > (1 - pl.col("usual")) / 2)
    return telling.group_by("row").agg(acting=pl.col("begins").min())


def _brought_into_view(rows: pl.DataFrame, acting: pl.DataFrame) -> pl.DataFrame:
    """The triplets that, before the cut, mostly begin once the wearer is acting."""
    firsts = rows.filter(pl.col("begins") < pl.col("cut")).unique(["row", *PARTS])
    follows = (pl.col("begins") >= pl.col("acting")).fill_null(False)
    shares = firsts.join(acting, "row", "left").group_by(PARTS).agg(share=follows.mean())
    return shares.filter(pl.col("share") > _MOSTLY).select(PARTS)
