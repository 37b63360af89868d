"""The paper's study statistics: Rationale Score by trial, its ANOVA, and time spent attending."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl
import scipy

from gazelab.attention.causes.evaluation import ratio
from gazelab.attention.causes.recordings import Described
from gazelab.attention.causes.study import Study
from gazelab.core.errors import InputError, listing

GROUPINGS = ("place", "category", "species")
_SCORE = pl.col("rationale_score")
_ANOVA = pl.Schema(
    {"condition": str, "observations": int, "mean": float}
    | {"df_between": int, "df_within": int, "f": float, "p": float}
)


def _scored(sessions: pl.DataFrame) -> pl.DataFrame:
    condition = pl.col("condition") if "condition" in sessions.columns else pl.lit(None, pl.String)
    return sessions.drop_nulls("rationale_score").with_columns(condition=condition.fill_null("all"))


def score_by_trial(sessions: pl.DataFrame) -> pl.DataFrame:
    """The Rationale Score by trial, over wearers that each count once (Figures 11, 14 and 17).

    Args:
        sessions: `Explanation.sessions`. Where no trials were coded, a wearer's sessions in a
            condition are numbered in order.

    Returns:
        `condition`, `trial`, `wearers`, `mean` and `sd`.
    """
    scored = _scored(sessions)
    if "trial" not in scored.columns:
        order = pl.int_range(1, pl.len() + 1).over("wearer", "condition")
        scored = scored.with_columns(trial=order.cast(pl.String))
    each = scored.drop_nulls("trial").group_by("condition", "trial", "wearer").agg(_SCORE.mean())
    table = each.group_by("condition", "trial").agg(
        wearers=pl.len(), mean=_SCORE.mean(), sd=_SCORE.std()
    )
    number = pl.col("trial").str.extract(r"(\d+)").cast(pl.Float64)
    return table.sort("condition", number, "trial")


def anova_across_wearers(sessions: pl.DataFrame) -> pl.DataFrame:
    """For each condition, whether the wearers differ in Rationale Score: a one-way F test.

    Args:
        sessions: `Explanation.sessions`. A trial is one observation, however many it holds.

    Returns:
        `condition`, `observations`, `mean`, `df_between`, `df_within`, `f` and `p`. The last two
        are null with one wearer, or with no variance within wearers.
    """
    scored = _scored(sessions).with_row_index("own")
    unit = pl.coalesce(*["trial"] * ("trial" in scored.columns), pl.format("#{}", "own"))
    scored = scored.group_by("condition", "wearer", "recording", unit).agg(_SCORE.mean())
    rows = []
    for (condition,), own in scored.group_by("condition"):
        wearers = [part["rationale_score"].to_numpy() for part in own.partition_by("wearer")]
        can_test = len(wearers) > 1 and sum(len(one) * one.var() for one in wearers) > 1e-12
        f, p = scipy.stats.f_oneway(*wearers) if can_test else (None, None)
        degrees = len(wearers) - 1, len(own) - len(wearers)
        rows.append((condition, len(own), own["rationale_score"].mean(), *degrees, f, p))
    return pl.DataFrame(rows, _ANOVA, orient="row").sort("condition")


def share_attending(described: Described, by: Sequence[str] = ()) -> pl.DataFrame:
    """The share of time inside attention sessions (Figures 20 and 22).

    Args:
        described: From `read_described`. Rows of its list of recordings that have `onset` and
            `offset` are stretches, such as the videos that were shown.
        by: Columns to group by. By default those of place, category and species that are known.

    Returns:
        A row per group: `wearers`, `duration` and `attending` in seconds, and `share` with its 95%
        interval over wearers, `low` to `high`.
    """
    stretches = _stretches(described)
    words = [name for name, kind in stretches.schema.items() if kind == pl.String]
    words = [name for name in words if stretches[name].count()]
    by = list(dict.fromkeys(name.lower() for name in by))
    if unknown := [name for name in by if name not in words]:
        raise InputError(
            f"`by` is '{unknown[0]}', which is not known of the recordings. Add that column to "
            f"`recordings`, or choose from {listing(words)}."
        )
    by = by or [name for name in GROUPINGS if name in words] or ["recording"]
    if len(endless := stretches.filter(pl.col("offset").is_null())):
        raise InputError(
            f"The length of {endless['recording'][0]} is not known. Give the folder that "
            "'describe' filled, or its onset and offset in `recordings`."
        )
    if len(empty := stretches.filter(pl.col("offset") <= pl.col("onset"))):
        raise InputError(f"A stretch of {empty['recording'][0]} has no length. Correct its times.")
    overlap = pl.min_horizontal("offset", "offset_right") - pl.max_horizontal(
        "onset", "onset_right"
    )
    attending = (
        stretches.select("stretch", "recording", "onset", "offset")
        .join(described.sessions, "recording")
        .group_by("stretch")
        .agg(attending=overlap.clip(lower_bound=0).sum())
    )
    stretches = stretches.join(attending, "stretch", "left").with_columns(
        pl.col("attending").fill_null(0),
        duration=pl.col("offset") - pl.col("onset"),
        unit=pl.coalesce("wearer", "recording").rank("dense"),
    )
    return pl.DataFrame(
        [_share(part, by) for part in stretches.sort(by).partition_by(by)]
    ).fill_nan(None)


def known_shares(study: Study) -> pl.DataFrame | None:
    """`share_attending` with what the coding says of each recording; None with no lengths."""
    described = study.described
    told = [
        pl.when(pl.col(name).drop_nulls().n_unique() == 1).then(pl.col(name).drop_nulls().first())
        for name in ("wearer", "place", "species")
        if name in study.sessions.columns
    ]
    coded = study.sessions.group_by("recording").agg(told)
    recordings = described.recordings.update(coded, on="recording")
    described = replace(described, recordings=recordings)
    if "place" in coded.columns and "place" not in described.stretches.columns:
        places = coded.select("recording", "place")
        described = replace(
            described,
            stretches=described.stretches.join(places, "recording", "full", coalesce=True),
        )
    return None if _stretches(described)["offset"].has_nulls() else share_attending(described)


def _stretches(described: Described) -> pl.DataFrame:
    own = ["recording", "wearer", "species", "duration"]
    listed = described.stretches.drop(*own[1:], "coding_offset", strict=False)
    listed = listed.with_columns(
        pl.lit(None, pl.Float64).alias(edge) for edge in ("onset", "offset") if edge not in listed
    )
    stretches = described.recordings.select(own).join(listed, "recording", "left")
    return stretches.with_columns(
        pl.col("onset").fill_null(0), offset=pl.min_horizontal("offset", "duration")
    ).with_row_index("stretch")


def _share(part: pl.DataFrame, by: Sequence[str]) -> dict[str, Any]:
    attending, duration, unit = (part[n].to_numpy() for n in ("attending", "duration", "unit"))
    share = ratio(attending, duration, unit)
    return {name: part[name][0] for name in by} | {
        "wearers": len(np.unique(unit)),
        "duration": duration.sum(),
        "attending": attending.sum(),
        "share": share.value,
        "low": share.low,
        "high": share.high,
    }
