"""Tables of windows as the model sees them: features, a label, and who and when they are from."""

import hashlib
import itertools
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

import numpy as np
import polars as pl

from gazelab.core.arrays import Booleans, Floats
from gazelab.core.errors import InputError, listing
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
                f"{self.name} has no column 'perclos'. Give gazelab fatigue features the eye "
                "tracker's file with --eyes."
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
    """Tables of windows, or SEED-VIG's folder or files."""
    files = [file for p in paths for file in (sessions_in(p) if Path(p).is_dir() else [Path(p)])]
    return as_sessions({name: read_window_table(file) for name, file in named(files).items()})


def named(files: Sequence[Path]) -> dict[str, Path]:
    """Each file under its name, or under its path where names repeat."""
    if len({file.resolve() for file in files}) < len(files):
        raise InputError(f"A file is given twice among {listing(map(str, files))}. Give it once.")
    short = len({file.name for file in files}) == len(files)
    return {file.name if short else str(file): file for file in files}


def with_people(sessions: Sequence[Session], people: Sequence[str]) -> list[Session]:
    if len(people) != len(sessions) or not all(people):
        raise InputError(
            f"--people names {len(people)} for {len(sessions)} sessions. Give one name for each, "
            "in order, as in --people ann,ann,bo."
        )
    return [replace(session, person=name) for session, name in zip(sessions, people, strict=True)]


def shared_features(sessions: Sequence[Session]) -> list[str]:
    """The features that all sessions have, once it is clear that they can be pooled."""
    first, *others = sessions
    features = [name for name in first.features if all(name in other.features for other in others)]
    if not features:
        raise InputError(
            f"{listing(s.name for s in sessions)}: no column of features is in every table. "
            "Make the tables with gazelab fatigue features. To grade a detector of your own, "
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
                f"{session.definition}. Make both with one --window and --definition."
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
