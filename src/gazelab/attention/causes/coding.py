"""Behaviour coding joined to the sessions: by row, or as timed bouts from BORIS or Loopy."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl
from scipy import fft
from scipy.special import bdtrc

from gazelab.attention.causes.recordings import KEY, OF_A_VIDEO, Described, plain
from gazelab.attention.playlist import Playlist
from gazelab.attention.scene.vocabulary import WEARER
from gazelab.core.arrays import Floats
from gazelab.core.errors import InputError, listing
from gazelab.formats.annotations.behaviour import VARIABLES, Coding

NO_RESPONSE = "no response"
OWN_CATEGORY = "gazelab"
"""Begins the BORIS categories of what gazelab exported, which are no responses."""
SESSIONS_CATEGORY = f"{OWN_CATEGORY} sessions"
RESPONSE_WITHIN_S = 3.0
_IS_TRIAL = pl.col("behaviour").str.to_lowercase() == "trial"

FARTHEST_RESPONSE_S = 30.0
_GRID_S, _MOST_CELLS, _FEWEST_EVENTS = 0.05, 2**20, 5
_MOSTLY = 2 / 3
_WAY_OUT = (
    "The coding seems to be on another clock. Give times in seconds from the scene video's first "
    "frame, or the coding's time at that frame with `offset` (or as coding_offset in `recordings`)."
)


def join_sessions(described: Described, coding: Coding, notes: list[str]) -> pl.DataFrame:
    """The coded sessions with their `onset` and `offset`, which are null for one never seen."""
    coded = coding.table.drop_nulls("behaviour")
    if coded.is_empty():
        raise InputError(f"{coding.path} has no row with a behaviour. Fill that column in.")
    if len(nameless := coded.filter(pl.col("session").is_null())):
        raise InputError(f"{coding.path}, line {nameless['line'][0]}: the session is missing.")
    sessions, coded = (_with_id(table) for table in (described.sessions, coded))
    coded = coded.with_columns(recording=_recordings(described, sessions, coded, coding))
    joined = coded.join(
        sessions.rename({"session": "known"}), ["recording", "id"], "left", maintain_order="left"
    )
    strangers = joined.filter(pl.col("known").is_null())
    if len(strangers) == len(joined) or (
        joined["known"].count() < min(len(joined), len(sessions)) / 2
        and strangers["recording"].null_count() < len(strangers) / 2
    ):
        raise InputError(
            f"{coding.path} names the sessions {listing(strangers['session'], 4)}, but the "
            f"triplets have {listing(sessions['session'], 4)}. Use the same names in both."
        )
    # Where no sessions.csv says otherwise, a session with no triplets is one that showed nothing.
    open_ended = described.recordings.filter(~pl.col("lists_sessions"))["recording"].implode()
    kept = joined.filter(pl.col("known").is_not_null() | pl.col("recording").is_in(open_ended))
    if len(strangers):
        fate = "count as showing nothing" if len(kept) == len(joined) else "are left out"
        notes.append(
            f"{len(strangers)} coded sessions are not among the triplets, and {fate}: "
            f"{listing(strangers['session'], 6)}."
        )
    kept = kept.with_columns(session=pl.coalesce("known", "session")).drop("known", "id")
    kept = kept.unique([name for name in kept.columns if name != "line"], maintain_order=True)
    if len(twice := kept.filter(pl.struct(KEY).is_duplicated()).sort(KEY, maintain_order=True)):
        first, second = twice["wearer"][:2]
        if first and second and plain(first) != plain(second):
            raise InputError(
                f"{coding.path}: {first} and {second} both have a session {twice['session'][0]}, "
                "and the triplets do not tell them apart. Add a column 'wearer' to the triplets."
            )
        raise InputError(
            f"{coding.path}, lines {twice['line'][0]} and {twice['line'][1]}: session "
            f"{twice['session'][0]} is coded twice. Keep its first response. If these are two "
            "recordings, add a column 'recording' here and to the triplets."
        )
    return kept.drop("line")


def own_recording(described: Described, coding: Coding) -> str | None:
    """The recording in whose folder the file lies, or that it is named after."""
    folder = coding.path.resolve().parent
    for row in described.recordings.iter_rows(named=True):
        if row["folder"] and folder.samefile(row["folder"]):
            return str(row["recording"])
    return described.resolve([coding.path.stem]).get(coding.path.stem)


def _with_id(table: pl.DataFrame) -> pl.DataFrame:
    return table.with_columns(id=pl.Series(list(map(plain, table["session"])), dtype=pl.String))


def _recordings(
    described: Described, sessions: pl.DataFrame, coded: pl.DataFrame, coding: Coding
) -> pl.Series | pl.Expr:
    names = described.recordings["recording"]
    if named := described.resolve(coded["recording"].unique()):
        return coded["recording"].replace_strict(named, default=None, return_dtype=pl.String)
    if len(names) == 1:
        return pl.lit(names[0])
    if own := own_recording(described, coding):
        return pl.lit(own)
    if sessions["id"].is_unique().all():
        return coded["id"].replace_strict(sessions["id"], sessions["recording"], default=None)
    wearers = described.recordings.drop_nulls("wearer").unique("wearer", keep="none")
    by_wearer = {plain(name): one for name, one in wearers.select("wearer", "recording").rows()}
    found = described.resolve(coded["wearer"].unique())
    meant = [by_wearer.get(plain(name or "")) or found.get(name) for name in coded["wearer"]]
    if not any(meant):
        raise InputError(
            f"{coding.path} does not say which recording each session is of, and their numbers "
            f"repeat. Add a column 'recording' with {listing(names, 4)}."
        )
    return pl.Series(meant, dtype=pl.String)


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
                "Add a column 'recording' to it, or its 'date' or 'condition' to `recordings`."
            )
        found |= {facts["recording"]: own} if len(own) else {}
    if not found:
        told = bouts.select(pl.coalesce("recording", "subject", "media")).to_series().drop_nulls()
        raise InputError(
            f"{coding.path} is of {listing(told.unique(maintain_order=True), 4) or 'no name'}, but "
            f"the recordings are {listing(recordings['recording'], 4)}. Name the observations "
            "after the folders, or say whose each recording is with `recordings`."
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
        ("subject", "Name the one that wore the camera with `wearers`."),
        ("recording", f"Name this recording's observation '{facts['recording']}', and no other."),
        *((column, f"Give each recording's {column} in `recordings`.") for column in OF_A_VIDEO),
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


def check_responses(sessions: pl.DataFrame, name: object, within: float | None) -> None:
    """Refuse coded sessions of which most, of any one wearer's recording, miss their response."""
    response, onset, offset = pl.col("response_onset"), pl.col("onset"), pl.col("offset")
    timed = sessions.drop_nulls(["response_onset", "onset"]).sort("onset")
    stands_in = (response <= 0) & (response <= onset)
    is_a_code = (stands_in.sum() >= 3) & (stands_in.mean() > 0.5)
    if len(codes := timed.filter(stands_in & is_a_code.over("behaviour"))):
        raise InputError(
            f"{name}: most sessions of '{codes['behaviour'][0]}' have the response_onset "
            f"{codes['response_onset'][0]:g}, which would cut all of them away. Leave it empty "
            "where there was no response."
        )
    for part in timed.partition_by("recording", "wearer"):
        in_turn = (part["onset"].shift(-1) >= part["offset"]).all()
        astray = part.filter(response < onset)
        if len(astray) <= len(part) / 2:
            late = response > offset + (FARTHEST_RESPONSE_S if within is None else within)
            if in_turn:  # Several sessions may lead up to one response, which belongs to the last.
                part = part.unique("response_onset", keep="last", maintain_order=True)
                late |= (response > offset.shift(-1)) & (within is None)
            astray = part.filter((response < onset) | late)
        if len(astray) > max(len(part) / 2, 1):
            row = astray.row(-1, named=True)
            raise InputError(
                f"{name}: {len(astray)} of {len(part)} responses of {row['wearer']} come before "
                f"their session or long after it. Session {row['session']} runs from "
                f"{row['onset']:.2f} to {row['offset']:.2f} s, and its response_onset is "
                f"{row['response_onset']:.2f}. {_WAY_OUT} If they do come so late, give `within`."
            )


def check_bouts(
    times: Floats,
    opens: Floats,
    closes: Floats,
    duration: float | None,
    name: object,
    *,
    search: bool,
) -> None:
    """Refuse `times` that lie outside the recording, or miss the sessions' windows.

    With `search`, also those that would fit the windows far better if they were shifted.
    """
    spans = (
        f"{name}: the coded behaviours start between {times.min():.2f} and {times.max():.2f} s, "
        f"and the attention sessions run from {opens.min():.2f} to {closes.max():.2f} s."
    )
    end = duration or closes.max() + max(closes.max(), 10 * FARTHEST_RESPONSE_S)
    outside = np.mean((times < -1) | (times > end + 1))
    hits, is_enough = _hits(times, opens, closes), len(times) >= _FEWEST_EVENTS
    shift = _better_shift(times, opens, closes, hits) if search and is_enough else None
    if shift is not None:
        raise InputError(
            f"{spans} {hits} of {len(times)} follow a session, but "
            f"{_hits(times - shift, opens, closes)} would if about {shift:.1f} s were taken off. "
            f"{_WAY_OUT} If the clocks do agree, give `offset=0`."
        )
    if outside > 0.25 or (is_enough and not hits):
        raise InputError(f"{spans} {hits} of {len(times)} follow a session. {_WAY_OUT}")


def _hits(times: Floats, opens: Floats, closes: Floats) -> int:
    last = np.searchsorted(opens, times) - 1
    return int(np.sum((last >= 0) & (times <= closes[last])))


def _better_shift(times: Floats, opens: Floats, closes: Floats, hits: int) -> float | None:
    """A shift that puts far more times into the windows than none does, and than chance would."""
    cell = max(_GRID_S, max(np.ptp(times), closes.max() - opens[0]) / _MOST_CELLS)
    grid = np.arange(opens[0], closes.max() + cell, cell)
    windows = grid <= closes[np.searchsorted(opens, grid, side="right") - 1]
    coded = np.bincount(np.rint((times - times.min()) / cell).astype(int))
    length = len(coded) + len(grid) - 1
    size = fft.next_fast_len(length, real=True)
    counts = fft.irfft(fft.rfft(coded, size) * fft.rfft(windows[::-1], size), size)[:length]
    shifts = times.min() - grid[-1] + cell * np.arange(length)
    best = shifts[counts > counts.max() - 0.5]
    plateaus = np.split(best, np.flatnonzero(np.diff(best) > 1.5 * cell) + 1)
    nearest = min(plateaus, key=lambda plateau: np.abs(plateau).min())
    shift = float(np.median(nearest))
    found, window_s = _hits(times - shift, opens, closes), float(np.median(closes - opens))
    tries = length * cell / max(min(window_s, 1), cell)
    is_chance = bdtrc(found - 1, len(times), windows.mean()) * tries > 0.001
    is_better = found >= hits + 2 and len(times) - found <= (len(times) - hits) / 3
    # Responses that are merely slow gain from a small shift too.
    small_s = window_s if hits >= _MOSTLY * found else 1
    return shift if is_better and not is_chance and np.abs(nearest).min() > small_s else None
