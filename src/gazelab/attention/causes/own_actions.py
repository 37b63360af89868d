"""What the wearer did is the response or part of it, and never its cause."""

import polars as pl

from gazelab.attention.causes.pooling import PARTS, cuts
from gazelab.attention.scene.vocabulary import WEARER

LEAD_S = 1.0
"""Eyes and head turn to a goal before the body follows, and coders mark an onset late."""

_SELF = (WEARER, "self", "ego", "camera wearer")
_LOOKING = r"(?i)\b(look|gaz|star[ei]|watch|fixat|glanc|see)"
# Seen from the head, these are as likely to be the wearer's movement as the other's.
_RELATIVE = r"^(approach|near|close|next to|touch|in front|leav|moving|reced)"
_MOSTLY = 2 / 3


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
