"""Tables of windows as the model sees them, and which of their windows train and which test."""

import hashlib
import itertools
import math
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

import numpy as np
import polars as pl

from gazelab.core.arrays import Booleans, Floats, Integers
from gazelab.core.errors import InputError, listing
from gazelab.core.splits import group_folds, leave_one_out
from gazelab.fatigue.windows import Windows
from gazelab.formats.datasets.windows import read_window_table
from gazelab.formats.seed_vig import sessions_in

# These columns say where a window is or what its label is. A model must not learn from them.
_NOT_FEATURES = re.compile(
    r"onset|offset|time|valid|smooth_s|smoothed|perclos.*|prediction|session|person|definition"
    r"|index|row|unnamed.*"
)
# gazelab fatigue perclos takes these from the same samples as the label.
_FROM_THE_TRACKER = {
    *("blink_rate", "blink_duration", "microsleeps", "microsleep_duration"),
    *("fixation_duration", "saccade_speed"),
}
_FEWEST_TO_MATCH = 5

PROTOCOLS = {
    "paper": "each session in six alternating segments of training and test at 7:3",
    "folds": "each session in contiguous folds, tested in turn",
    "people": "each person in turn left out of training",
}
_PAPER_SEGMENTS = np.tile([7, 3], 3)


@dataclass(frozen=True, eq=False)
class Session:
    """The windows of one recording, by onset. The label is `smoothed`, or else `perclos`."""

    name: str
    table: pl.DataFrame
    person: str | None = None

    def __post_init__(self) -> None:
        edges = [self.numbers(edge) for edge in ("onset", "offset")]
        if not len(self.table) or not (edges[1] > edges[0]).all():
            raise InputError(
                f"{self.name}: every row needs an onset, and an offset after it. Correct the table."
            )
        if len(np.unique(edges[0])) < len(self.table):
            raise InputError(
                f"{self.name} has two rows with one onset. If it holds several recordings, tell "
                "them apart in a column 'session'."
            )
        object.__setattr__(self, "table", self.table.sort("onset"))

    def numbers(self, column: str) -> Floats:
        """NaN where a value is missing."""
        if column not in self.table or self.table[column].dtype == pl.String:
            raise InputError(
                f"{self.name} has no numbers in a column '{column}'. Its columns are: "
                f"{listing(self.table.columns)}."
            )
        values = self.table[column].cast(pl.Float64).to_numpy()
        return np.where(np.isfinite(values), values, np.nan)

    def matrix(self, features: Sequence[str]) -> Floats:
        return np.column_stack([self.numbers(name) for name in features])

    @property
    def label(self) -> Floats:
        if "perclos" not in self.table and "smoothed" not in self.table:
            raise InputError(
                f"{self.name} has no column 'perclos'. Make the features with the eye tracker's "
                "file."
            )
        label = self.numbers("smoothed" if "smoothed" in self.table else "perclos")
        if (outside := (label < 0) | (label > 1 + 1e-9)).any():
            raise InputError(
                f"{self.name} has a PERCLOS of {label[outside][0]:g}. Give shares from 0 to 1."
            )
        return label

    @property
    def features(self) -> list[str]:
        """The columns of numbers that are neither a place nor a label, and are not empty."""
        tracked = _FROM_THE_TRACKER if "microsleeps" in self.table else set()
        return [
            column.name
            for column in self.table
            if column.dtype.is_numeric() and column.count() and column.name not in tracked
            if not _NOT_FEATURES.fullmatch(column.name.lower())
        ]

    def usable(self, features: Sequence[str]) -> Booleans:
        """The windows that have a label and some feature."""
        return np.asarray(np.isfinite(self.label) & np.isfinite(self.matrix(features)).any(axis=1))

    @property
    def window_s(self) -> float:
        return round(float(np.median(self.numbers("offset") - self.numbers("onset"))), 3)

    @property
    def smooth_s(self) -> float:
        if "smooth_s" in self.table:
            return float(np.nan_to_num(self.numbers("smooth_s")).max())
        return Windows().smooth_s if "smoothed" in self.table else 0.0

    @property
    def definition(self) -> str | None:
        return _first(self.table, "definition")

    def fingerprint(self, features: Sequence[str]) -> str:
        """The same for a copy of this table under any name."""
        numbers = np.nan_to_num(self.matrix(features)).astype("<f4")
        return hashlib.sha256(numbers.tobytes()).hexdigest()[:16]

    def where(self, chosen: Booleans) -> Self:
        return replace(self, table=self.table.filter(chosen))


Sessions = pl.DataFrame | Session | Mapping[str, pl.DataFrame] | Sequence[Session]


def as_sessions(given: Sessions) -> list[Session]:
    """A table is one session, unless its column `session` tells several apart."""
    if isinstance(given, pl.DataFrame):
        given = {"session": given}
    if isinstance(given, Session):
        return [given]
    if not len(given):
        raise InputError("There is no table of windows. Give at least one.")
    if not isinstance(given, Mapping):
        return list(given)
    sessions = []
    for name, table in given.items():
        parts = table.partition_by("session") if "session" in table and len(table) else [table]
        for part in parts:
            own = f"{name}: {_first(part, 'session')}" if len(parts) > 1 else name
            sessions.append(Session(own, part, _first(part, "person")))
    return sessions


def read_sessions(paths: Iterable[str | Path]) -> list[Session]:
    """Read tables for `FatigueModel` and `evaluate`.

    Args:
        paths: Tables of windows as .csv or .parquet, or SEED-VIG's folder or files.
    """
    files = [file for p in paths for file in (sessions_in(p) if Path(p).is_dir() else [Path(p)])]
    return as_sessions({name: read_window_table(file) for name, file in named(files).items()})


def named(files: Sequence[Path]) -> dict[str, Path]:
    """Each file under its name, or under its path where names repeat."""
    if len({file.resolve() for file in files}) < len(files):
        raise InputError(f"A file is given twice among {listing(map(str, files))}. Give it once.")
    short = len({file.name for file in files}) == len(files)
    return {file.name if short else str(file): file for file in files}


def with_people(sessions: Sequence[Session], people: Sequence[str]) -> list[Session]:
    """With no `people`, the sessions stay whose their tables say they are."""
    if not people:
        return list(sessions)
    if len(people) != len(sessions) or not all(people):
        raise InputError(
            f"`people` names {len(people)} for {len(sessions)} sessions. Give one name for each, "
            "in order, as in `people=['ann', 'ann', 'bo']`."
        )
    return [replace(session, person=name) for session, name in zip(sessions, people, strict=True)]


def shared_features(sessions: Sequence[Session]) -> list[str]:
    """The features that all sessions have, once it is clear that they can be pooled."""
    first, *others = sessions
    features = [name for name in first.features if all(name in other.features for other in others)]
    if not features:
        raise InputError(
            f"{listing(s.name for s in sessions)}: no column of features is in every table. "
            "Give tables of EOG features. To grade a detector of your own, "
            "give its table with a column 'prediction'."
        )
    _check_no_label(first, features)
    seen: dict[str, Session] = {}
    for session in sessions:
        if (twin := seen.setdefault(session.fingerprint(features), session)) is not session:
            raise InputError(f"{session.name} holds the same windows as {twin.name}. Give it once.")
        if (session.window_s, session.definition) != (first.window_s, first.definition):
            raise InputError(
                f"{first.name} has windows of {first.window_s:g} s with PERCLOS by "
                f"{first.definition}, and {session.name} of {session.window_s:g} s by "
                f"{session.definition}. Make both with one window and definition."
            )
    return features


def _check_no_label(session: Session, features: Sequence[str]) -> None:
    """A copy of PERCLOS, in percent or under another name, would be learnt and scored as skill."""
    labels = [session.numbers(name) for name in ("smoothed", "perclos") if name in session.table]
    for name, label, scale in itertools.product(features, labels, (1, 100)):
        varies = len(np.unique(label)) > _FEWEST_TO_MATCH
        if varies and np.allclose(session.numbers(name), scale * label, equal_nan=True):
            raise InputError(
                f"{session.name}: column '{name}' is a copy of PERCLOS, and a model must not learn "
                "from its label. Remove the column."
            )


def _first(table: pl.DataFrame, column: str) -> str | None:
    known = table[column].drop_nulls() if column in table else pl.Series()
    return str(known[0]) if len(known) else None


@dataclass(frozen=True, eq=False)
class Split:
    """One model's windows, by the session's place in the list. `test` numbers segments from 1."""

    train: dict[int, Booleans]
    test: dict[int, Integers]


def usual_gap(session: Session) -> float:
    """A whole window, or the sliding average's span if that is longer."""
    return max(session.window_s, session.smooth_s)


def splits(
    sessions: Sequence[Session], protocol: str, folds: int = 5, gap_s: float | None = None
) -> Iterator[Split]:
    """No training window comes within `gap_s` of a test window's start or end."""
    if protocol not in PROTOCOLS:
        raise InputError(f"The protocol is '{protocol}'. Give one of: {', '.join(PROTOCOLS)}.")
    if protocol == "people":
        yield from _by_person(sessions)
        return
    for index, session in enumerate(sessions):
        count = len(session.table)
        if protocol == "paper":
            part = _parts(count, _PAPER_SEGMENTS)
            tests = [np.where(part % 2, (part + 1) // 2, 0)]
        elif 2 <= folds <= count:
            part = _parts(count, np.ones(folds, int))
            tests = [np.where(part == fold, fold + 1, 0) for fold in range(folds)]
        else:
            raise InputError(f"{session.name} has {count} windows. Give 2 to {count} `folds`.")
        for test in tests:
            yield Split({index: apart(session, test > 0, gap_s)}, {index: test})


def apart(session: Session, test: Booleans, gap_s: float | None = None) -> Booleans:
    """The windows that are far enough from all `test` windows."""
    if gap_s is None:
        gap_s = usual_gap(session)
    elif not session.smooth_s <= gap_s < math.inf:
        raise InputError(
            f"The sliding average of {session.name} spans {session.smooth_s:g} s, so with a gap "
            f"of {gap_s:g} s test data would reach the training. Give a `gap_s` of at least that."
        )
    onset, offset = session.numbers("onset"), session.numbers("offset")
    begun = np.searchsorted(onset[test], offset + gap_s - 1e-6)
    ended = np.searchsorted(np.sort(offset[test]), onset - gap_s + 1e-6)
    return np.asarray(begun == ended)


def _parts(count: int, shares: Integers) -> Integers:
    ends = np.round(count * shares.cumsum() / shares.sum())
    return np.searchsorted(ends, np.arange(count), "right")


def _by_person(sessions: Sequence[Session]) -> Iterator[Split]:
    if nameless := [session.name for session in sessions if session.person is None]:
        raise InputError(
            f"{nameless[0]} does not say whose it is, and two sessions of one person must stay "
            "together. Give `people`, or name the person when you make the features."
        )
    people = group_folds(str(session.person).strip().casefold() for session in sessions)
    if not people.any():
        raise InputError("Leaving one person out needs two people. Give more sessions.")
    whole = [np.ones(len(session.table), int) for session in sessions]
    for train, test in leave_one_out(people):
        yield Split(
            {index: whole[index] > 0 for index in np.flatnonzero(train).tolist()},
            {index: whole[index] for index in np.flatnonzero(test).tolist()},
        )
