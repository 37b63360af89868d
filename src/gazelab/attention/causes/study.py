"""A study: the sessions of many recordings, what was seen in each, and what the wearer then did."""

import math
import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import polars as pl

from gazelab.attention.causes.coding import Pairing, check_responses, join_bouts, join_sessions
from gazelab.attention.causes.pooling import (
    before_response,
    cuts,
    lacks_its_time,
    without_own_actions,
)
from gazelab.attention.causes.recordings import KEY, Described, Paths, as_paths, read_described
from gazelab.core.arrays import Integers
from gazelab.core.errors import GazelabWarning, InputError, listing
from gazelab.core.splits import block_folds
from gazelab.formats.annotations.behaviour import VARIABLES, Coding, read_coding

MOST_BEHAVIOURS, MOST_SESSIONS = 100, 100_000
_BLOCKS_OF_ONE_WEARER = 5
_ONE_RESPONSE = ("recording", "wearer", "behaviour", "response_onset")
_WORDS = ("wearer", "behaviour", "condition", "cause", "place", "species")


@dataclass(frozen=True, eq=False)
class Study:
    """Attention sessions with their triplets and coded behaviour, from `load_study` or `Study.of`.

    Attributes:
        sessions: `recording`, `session`, `wearer`, `behaviour`; `onset`, `offset` and
            `response_onset` in seconds; and `trial`, `condition` and `cause` where coded.
        triplets: Each names its session by `row`.
        described: What they were taken from.
        notes: The warnings that joining them gave.
        files: All that were read.
    """

    sessions: pl.DataFrame
    triplets: pl.DataFrame
    described: Described
    notes: tuple[str, ...] = ()
    files: tuple[Path, ...] = ()

    @classmethod
    def of(cls, triplets: pl.DataFrame | Described, behaviours: pl.DataFrame) -> "Study":
        """From tables in memory, with the columns that the files have."""
        absent = {"recording": pl.String, "wearer": pl.String, "response_onset": pl.Float64}
        table = behaviours.with_columns(
            pl.exclude("response_onset").cast(pl.String),
            *(pl.lit(None, kind).alias(n) for n, kind in absent.items() if n not in behaviours),
        ).with_row_index("line", 1)
        table = table.cast({"response_onset": pl.Float64}).drop("onset", "offset", strict=False)
        described = triplets if isinstance(triplets, Described) else Described.of(triplets)
        return join_coding(described, [Coding(Path("The table of behaviours"), table)], Pairing())

    @cached_property
    def classes(self) -> list[str]:
        return self.sessions["behaviour"].unique().sort().to_list()

    @cached_property
    def labels(self) -> Integers:
        return _numbered(self.sessions["behaviour"])

    @property
    def n_wearers(self) -> int:
        return self.sessions["wearer"].n_unique()

    @cached_property
    def groups(self) -> Integers:
        """What is left out in turn: a wearer, or of a lone wearer a fifth of the sessions."""
        if self.n_wearers > 1:
            return _numbered(self.sessions["wearer"])
        count = len(self.sessions)
        return block_folds(count, min(_BLOCKS_OF_ONE_WEARER, count))

    @cached_property
    def responses(self) -> Integers:
        """By session, the number of its response: several sessions may lead up to one."""
        same = (pl.col(name) == pl.col(name).shift() for name in _ONE_RESPONSE)
        goes_on = pl.all_horizontal(*same, pl.col("onset") >= pl.col("offset").shift())
        is_new = self.sessions.select(~goes_on.fill_null(False)).to_series().to_numpy()
        return np.asarray(np.cumsum(is_new) - 1)


def load_study(
    triplets: Paths,
    behaviours: Paths,
    recordings: str | Path | None = None,
    *,
    within: float | None = None,
    offset: float | None = None,
    only: Sequence[str] = (),
    wearers: Sequence[str] = (),
) -> Study:
    """Join triplets with their behaviour coding.

    Args:
        triplets: Tables of triplets, folders that `describe` filled, or folders of such folders.
        behaviours: Tables with a row per session, or BORIS or Loopy coding.
        recordings: A table that says whose each recording is.
        within: The most seconds from a session's end to its response.
        offset: The coding's time, in seconds, at the video's first frame.
        only: The behaviours that count.
        wearers: The coded subjects that wore the camera.
    """
    if within is not None and not 0 <= within < math.inf:
        raise InputError(f"`within` is {within:g}. Give seconds, from 0.")
    if offset is not None and not math.isfinite(offset):
        raise InputError(f"`offset` is {offset:g}. Give seconds.")
    codings = [read_coding(path) for path in dict.fromkeys(as_paths(behaviours))]
    pairing = Pairing(within, offset, only, wearers)
    return join_coding(read_described(triplets, recordings), codings, pairing)


def join_coding(described: Described, codings: Sequence[Coding], pairing: Pairing) -> Study:
    if described.sessions.is_empty() or described.triplets.is_empty():
        raise InputError(
            f"{listing(map(str, described.files[:1])) or 'The table'} holds no attention session "
            "with a triplet, so there is nothing to explain. Check the gaze in the overlay video "
            "that 'describe' can draw."
        )
    notes: list[str] = []
    _check_names(codings, pairing.only, "behaviour", "modifier")
    _check_names(codings, pairing.wearers, "wearer", "subject")
    coded = (_coded(described, coding, pairing, notes) for coding in codings)
    if not (parts := [part for part in coded if part is not None and len(part)]):
        raise InputError(
            f"{listing(str(coding.path) for coding in codings)} has no behaviour of a wearer in a "
            "recording with attention sessions. Code some, or check `wearers` and `recordings`."
        )
    sessions = pl.concat(parts, how="diagonal_relaxed")
    if len(twice := sessions.filter(pl.struct(KEY).is_duplicated())):
        raise InputError(
            f"Session {twice['session'][0]} of {twice['recording'][0]} is coded in two files. "
            "Give one coder's."
        )
    order = described.sessions.select(KEY).with_row_index("order")
    sessions = sessions.join(order, KEY, "left").sort("order", "session", nulls_last=True)
    sessions = sessions.with_columns(_one_spelling(name) for name in _WORDS if name in sessions)
    given = [name for name in VARIABLES if name in sessions and sessions[name].count()]
    sessions = sessions.select(
        *KEY, "wearer", "behaviour", "onset", "offset", "response_onset", *given
    )
    _check_size(sessions)
    triplets = described.triplets.join(sessions.select(KEY).with_row_index("row"), KEY)
    if len(unused := described.sessions.join(sessions, KEY, "anti")):
        whole = unused.join(sessions, "recording", "anti")["recording"].unique().sort()
        among = f", among them all of {listing(whole, 6)}" if len(whole) else ""
        notes.append(f"{len(unused)} of {len(described.sessions)} sessions have no coding{among}.")
    notes += _cut_notes(sessions, triplets)
    triplets = without_own_actions(sessions, triplets)
    for note in notes:
        warnings.warn(note, GazelabWarning, stacklevel=3)
    files = (*described.files, *(coding.path for coding in codings))
    return Study(sessions, triplets.drop(KEY), described, tuple(notes), files)


def _check_names(codings: Sequence[Coding], wanted: Sequence[str], *columns: str) -> None:
    tables = [coding.table for coding in codings]
    names = {
        name for t in tables for column in columns if column in t for name in t[column] if name
    }
    if unknown := [name for name in wanted if name.lower() not in set(map(str.lower, names))]:
        raise InputError(
            f"No {columns[0]} '{unknown[0]}' is coded. Choose from {listing(sorted(names))}."
        )


def _coded(
    described: Described, coding: Coding, pairing: Pairing, notes: list[str]
) -> pl.DataFrame | None:
    if not coding.by_session:
        paired = join_bouts(described, coding, pairing, notes)
        return None if paired is None else _with_wearers(paired, described, notes)
    sessions = _with_wearers(join_sessions(described, coding, notes), described, notes)
    facts = described.recordings.iter_rows(named=True)
    shifts = {row["recording"]: float(pairing.shift(row) or 0) for row in facts}
    sessions = sessions.with_columns(
        pl.col("response_onset") - pl.col("recording").replace_strict(shifts)
    )
    for column, wanted in (("behaviour", pairing.only), ("wearer", pairing.wearers)):
        if wanted:
            lower = [name.lower() for name in wanted]
            sessions = sessions.filter(pl.col(column).str.to_lowercase().is_in(lower))
    check_responses(sessions, coding.path, pairing.within)
    return sessions


def _with_wearers(sessions: pl.DataFrame, described: Described, notes: list[str]) -> pl.DataFrame:
    told = described.recordings.select("recording", told="wearer")
    sessions = sessions.join(told, "recording", "left", maintain_order="left")
    sessions = sessions.with_columns(pl.coalesce("wearer", "told")).drop("told")
    unknown = sessions.filter(pl.col("wearer").is_null())
    if len(partly := unknown.join(sessions.drop_nulls("wearer"), "recording", "semi")):
        raise InputError(f"Session {partly['session'][0]} has no wearer. Fill it in on every row.")
    if len(unknown) and len(described.recordings) > 1:
        notes.append(
            f"No wearer is named for {listing(unknown['recording'].unique().sort(), 4)}, so each "
            "counts as a wearer of its own. If some share one, say so with `recordings`."
        )
    return sessions.with_columns(pl.coalesce("wearer", "recording"))


def _one_spelling(name: str) -> pl.Expr:
    """`Approach` and `approach` are one word, spelled as most rows have it."""
    return pl.col(name).mode().max().over(pl.col(name).str.to_lowercase())


def _check_size(sessions: pl.DataFrame) -> None:
    if (count := sessions["behaviour"].n_unique()) > MOST_BEHAVIOURS:
        raise InputError(
            f"The coding has {count} different behaviours, over the limit of {MOST_BEHAVIOURS}. "
            "Check that column, or choose some with `only`."
        )
    if len(sessions) > MOST_SESSIONS:
        raise InputError(
            f"{len(sessions)} sessions are over the limit of {MOST_SESSIONS}. Split them."
        )


def _cut_notes(sessions: pl.DataFrame, triplets: pl.DataFrame) -> list[str]:
    if not sessions["response_onset"].count():
        return [
            "No response_onset is given, so whole sessions are used. What the wearer saw while "
            "responding may pass for the cause."
        ]
    if triplets["offset"].null_count():
        raise InputError(
            "Some triplets have no time, so they cannot be cut at response_onset. Give them onset "
            "and offset; or, if all came before the response, leave response_onset empty."
        )
    cut = cuts(sessions)
    kept = before_response(triplets, cut)
    begun = int((triplets["onset"].to_numpy() < cut[triplets["row"].to_numpy()]).sum())
    notes = []
    if len(untimed := sessions.filter(lacks_its_time(sessions))):
        notes.append(
            f"{len(untimed)} sessions lack a response_onset that others of their behaviour have, "
            f"and are cut at its earliest: {listing(untimed['session'], 6)}."
        )
    if (emptied := triplets["row"].n_unique() - kept["row"].n_unique()) > len(sessions) / 10:
        notes.append(
            f"In {emptied} of {len(sessions)} sessions every triplet ends after the response "
            "began, so nothing of them is used."
        )
    if begun - len(kept) > begun / 2:
        notes.append(
            f"{begun - len(kept)} of the {begun} triplets that began before a response end after "
            "it, and are dropped. Give a row for each frame or short step, not for each long run."
        )
    return notes


def _numbered(names: pl.Series) -> Integers:
    return names.rank("dense").to_numpy().astype(np.int64) - 1
