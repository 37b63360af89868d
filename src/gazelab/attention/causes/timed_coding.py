"""Bouts coded on the video, as BORIS and Loopy give them, paired with the sessions they follow."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from gazelab.attention.causes.clocks import check_bouts
from gazelab.attention.causes.described import OF_A_VIDEO, Described
from gazelab.attention.causes.session_coding import own_recording
from gazelab.attention.playlist import Playlist
from gazelab.attention.scene.vocabulary import WEARER
from gazelab.core.errors import InputError, listing
from gazelab.formats.annotations.behaviour import VARIABLES, Coding

NO_RESPONSE = "no response"
OWN_CATEGORY = "gazelab"
"""Begins the BORIS categories of what gazelab exported, which are no responses."""
SESSIONS_CATEGORY = f"{OWN_CATEGORY} sessions"
RESPONSE_WITHIN_S = 3.0
_IS_TRIAL = pl.col("behaviour").str.to_lowercase() == "trial"


@dataclass(frozen=True)
class Pairing:
    """`only` names the behaviours that count as responses, and `wearers` the subjects that do."""

    within: float | None = None
    offset: float | None = None
    only: Sequence[str] = ()
    wearers: Sequence[str] = ()

    def shift(self, facts: dict[str, Any]) -> float | None:
        return self.offset if facts.get("coding_offset") is None else facts["coding_offset"]


def bouts_by_recording(described: Described, coding: Coding) -> dict[str, pl.DataFrame]:
    """By the observation's name, its video, the file's place, or failing those the subject."""
    bouts, recordings = coding.table, described.recordings
    named = described.resolve({*bouts["recording"], *bouts["media"], *coding.observations})
    meant = pl.coalesce(
        pl.col(name).replace_strict(named, default=None, return_dtype=pl.String)
        for name in ("recording", "media")
    )
    if named:
        return {name: bouts.filter(meant == name) for name in sorted(set(named.values()))}
    if len(recordings) == 1 or own_recording(described, coding):
        return {own_recording(described, coding) or recordings["recording"][0]: bouts}
    subject = pl.coalesce("wearer", "subject").str.to_lowercase()
    found: dict[str, pl.DataFrame] = {}
    for facts in recordings.iter_rows(named=True):
        own = bouts.filter(subject == (facts["wearer"] or facts["recording"]).lower())
        is_told = _told_apart_by(facts, coding)
        if len(own) and not is_told and (recordings["wearer"] == (facts["wearer"] or "")).sum() > 1:
            raise InputError(
                f"{coding.path} does not say which recording of {facts['wearer']} each row is of. "
                "Add a column 'recording' to it, or its 'date' or 'condition' to --recordings."
            )
        found |= {facts["recording"]: own} if len(own) else {}
    if not found:
        told = bouts.select(pl.coalesce("recording", "subject", "media")).to_series().drop_nulls()
        raise InputError(
            f"{coding.path} is of {listing(told.unique(maintain_order=True), 4) or 'no name'}, but "
            f"the recordings are {listing(recordings['recording'], 4)}. Name the observations "
            "after the folders, or say whose each recording is with --recordings."
        )
    return found


def join_bouts(
    described: Described, coding: Coding, pairing: Pairing, notes: list[str]
) -> pl.DataFrame | None:
    """Each session of the coded recordings, with the first behaviour that follows it."""
    if coding.table.is_empty():
        return None
    parts, unpaired, responses = [], 0, 0
    for name, bouts in bouts_by_recording(described, coding).items():
        facts = described.recordings.row(by_predicate=pl.col("recording") == name, named=True)
        sessions = described.sessions.filter(recording=name).sort("onset")
        shift = pairing.shift(facts)
        bouts = bouts.with_columns(pl.col("onset", "offset") - (shift or 0)).sort("onset")
        playlist = Playlist.of(facts)
        bouts = playlist.recorded(bouts)
        if _is_corrected(playlist.played(bouts), playlist.played(sessions)):
            raise InputError(
                f"{coding.path} has other attention sessions for {name} than its folder. Bring "
                "the corrections back with 'gazelab attention from-boris', and explain those."
            )
        bouts = bouts.filter(~pl.col("category").fill_null("").str.starts_with(OWN_CATEGORY))
        for column in _told_apart_by(facts, coding):
            bouts = bouts.filter(pl.col(column).str.to_lowercase() == facts[column].lower())
        bouts = _wearers_own(bouts, facts, pairing)
        if sessions.is_empty() or bouts.is_empty():
            continue
        place = f"{coding.path}, recording {name}"
        paired = _paired(sessions, _responses(bouts, pairing), pairing, facts, place)
        responses += len(paired)
        unpaired += paired["session"].null_count()
        parts.append(_labelled(sessions, paired, bouts))
    if unpaired:
        notes.append(
            f"{unpaired} of {responses} coded behaviours follow no attention session within "
            f"{_window(pairing):g} s, and are not used."
        )
    return pl.concat(parts, how="diagonal_relaxed") if parts else None


def _told_apart_by(facts: dict[str, Any], coding: Coding) -> list[str]:
    """Loopy names no video, so a subject's are known by their date or condition."""
    if coding.table["recording"].count():
        return []
    return [column for column in OF_A_VIDEO if facts.get(column) and column in coding.table]


def _window(pairing: Pairing) -> float:
    return RESPONSE_WITHIN_S if pairing.within is None else pairing.within


def _is_corrected(bouts: pl.DataFrame, sessions: pl.DataFrame) -> bool:
    """Whether the coding holds exported sessions that are no longer these."""
    theirs = bouts.filter(category=SESSIONS_CATEGORY).select("onset", "offset").to_numpy()
    ours = sessions.select("onset", "offset").to_numpy()
    return len(theirs) > 0 and not (len(theirs) == len(ours) and np.allclose(theirs, ours, 0, 0.01))


def _wearers_own(bouts: pl.DataFrame, facts: dict[str, Any], pairing: Pairing) -> pl.DataFrame:
    """Without what other subjects, such as the experimenter, did."""
    subject, wearer = pl.col("subject").str.to_lowercase(), facts["wearer"]
    names = (wearer, WEARER, facts["recording"], *bouts["wearer"].unique())
    told = {name.lower() for name in names if name}
    wanted = [name.lower() for name in pairing.wearers]
    wanted = wanted or list(told & set(bouts.select(subject).to_series()))
    if wanted:
        own = subject.is_in(wanted) | subject.is_null()
        # Trials may be coded as the experimenter's, but another dog's are not this one's.
        bouts = bouts.filter(own | (_IS_TRIAL & ~(own & _IS_TRIAL).any()))
    is_other = ~subject.is_in(wanted) if wanted else pl.lit(False)
    named = pl.when((subject != WEARER) & ~is_other).then("subject")
    return bouts.with_columns(wearer=pl.coalesce(pl.lit(wearer, pl.String), "wearer", named))


def _responses(bouts: pl.DataFrame, pairing: Pairing) -> pl.DataFrame:
    responses = bouts.filter(~_IS_TRIAL)
    if pairing.only:
        wanted = [name.lower() for name in pairing.only]
        words = pl.col("behaviour", "modifier").str.to_lowercase().is_in(wanted)
        responses = responses.filter(pl.any_horizontal(words))
    return responses


def _paired(
    sessions: pl.DataFrame,
    responses: pl.DataFrame,
    pairing: Pairing,
    facts: dict[str, Any],
    place: str,
) -> pl.DataFrame:
    """The responses, each with the latest session that began before it, if that is near enough."""
    if sessions["onset"].null_count():
        raise InputError(f"{place}: the triplets have no times to pair with. Add onset and offset.")
    opens, ends = sessions["onset"].to_numpy(), sessions["offset"].to_numpy()
    if np.mean(opens[1:] < ends[:-1] - 1e-3 if len(opens) > 1 else 0) > 0.25:
        raise InputError(
            f"{place}: the sessions overlap in time, so they are not of one recording. Add a "
            "column 'recording' to the triplets, with the observations' names."
        )
    times, closes = responses["onset"].to_numpy(), ends + _window(pairing)
    if len(times):
        is_told = pairing.shift(facts) is not None
        check_bouts(times, opens, closes, facts["duration"], place, search=not is_told)
    last = np.searchsorted(opens, times) - 1
    is_near = pl.Series((last >= 0) & (times <= closes[last]))
    paired = responses.with_columns(session=pl.when(is_near).then(sessions["session"][last]))
    for column, way_out in (
        ("subject", "Name the one that wore the camera with --wearer."),
        ("recording", f"Name this recording's observation '{facts['recording']}', and no other."),
        *((column, f"Give each recording's {column} in --recordings.") for column in OF_A_VIDEO),
    ):
        if column in paired.columns:
            claims = paired.select("session", column).drop_nulls().unique()
            # A video has one wearer, though a bare table may hold several in turn.
            is_two = column == "subject" and facts["scene"] and claims[column].n_unique() > 1
            if is_two or claims["session"].is_duplicated().any():
                names = listing(claims[column].unique().sort(), 6)
                raise InputError(f"{place}: the coding mixes {names}. {way_out}")
    return paired


def _labelled(sessions: pl.DataFrame, paired: pl.DataFrame, bouts: pl.DataFrame) -> pl.DataFrame:
    """A session that no behaviour follows had no response, unless one was already under way."""
    words = ["wearer", *(name for name in VARIABLES if name in bouts.columns)]
    name = pl.coalesce(pl.format("{} ({})", "behaviour", "modifier"), "behaviour")
    first = paired.drop_nulls("session").unique("session", keep="first", maintain_order=True)
    labelled = sessions.join(
        first.select("session", *words, behaviour=name, response_onset="onset"),
        "session",
        "left",
        maintain_order="left",
    )
    busy = paired.select("onset", until=pl.col("offset").cum_max().forward_fill())
    labelled = labelled.join_asof(busy, on="onset").filter(
        pl.col("behaviour").is_not_null() | ~(pl.col("until") > pl.col("onset")).fill_null(False)
    )
    if len(trials := bouts.filter(_IS_TRIAL).drop_nulls("offset")):
        number = pl.coalesce(
            *["trial"] * ("trial" in words), "modifier", pl.int_range(1, pl.len() + 1)
        )
        trials = trials.with_columns(trial=number.cast(pl.String))
        words = list(dict.fromkeys([*words, "trial"]))
        spans = trials.select(*words, began="onset", ended="offset")
        own = labelled.select("session", "onset", "offset")
        own = own.join_asof(spans, left_on="offset", right_on="began")
        own = own.filter(pl.col("onset") < pl.col("ended")).select("session", *words)
        labelled = own.update(labelled, on="session").join(
            labelled.drop(words, strict=False), "session"
        )
    # What holds for the whole recording holds for its sessions with no response too.
    whole = {word: bouts[word].drop_nulls().unique() for word in words if word in bouts.columns}
    return (
        labelled.drop("until")
        .with_columns(
            pl.col("behaviour").fill_null(NO_RESPONSE),
            *(
                pl.col(word).fill_null(told[0])
                for word, told in whole.items()
                if len(told) == 1 and word != "cause"
            ),
        )
        .with_columns(pl.col("wearer").forward_fill().backward_fill())
    )
