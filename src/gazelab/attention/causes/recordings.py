"""Several recordings' sessions and triplets as one set of tables."""

import os
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path, PureWindowsPath
from typing import Any

import polars as pl

from gazelab.attention.causes.pooling import PARTS
from gazelab.core.errors import InputError, listing
from gazelab.formats.annotations.behaviour import read_recording_list
from gazelab.formats.annotations.triplets import read_sessions, read_triplets
from gazelab.formats.source import Source

Paths = str | Path | Sequence[str | Path]
OF_A_VIDEO = ("date", "condition")
KEY = ("recording", "session")
_FACTS: dict[str, Any] = {
    **dict.fromkeys(("recording", "wearer", "species", "folder", "source"), pl.String),
    "scene": pl.List(pl.String),
    "scene_spans": pl.List(pl.List(pl.Float64)),
    "player_clock": pl.List(pl.List(pl.Float64)),
    "duration": pl.Float64,
    "lists_sessions": pl.Boolean,
}


@dataclass(frozen=True, eq=False)
class Described:
    """The sessions and triplets of several recordings, from `read_described` or `Described.of`.

    Attributes:
        recordings: A row each, with its `wearer`, `species` and sources.
        sessions: `recording`, `session`, and `onset` and `offset` in seconds.
        triplets: The same, with `subject`, `relation`, `object` and `score`.
        stretches: The rows of the user's list of recordings.
        files: All that were read.
    """

    recordings: pl.DataFrame
    sessions: pl.DataFrame
    triplets: pl.DataFrame
    stretches: pl.DataFrame
    files: tuple[Path, ...] = ()

    @classmethod
    def of(cls, triplets: pl.DataFrame, sessions: pl.DataFrame | None = None) -> "Described":
        """From tables in memory, laid out as the files are."""
        absent = {"onset": None, "offset": None, "score": 1.0}
        triplets = triplets.with_columns(
            (pl.col(name) if name in triplets else pl.lit(value)).cast(pl.Float64).alias(name)
            for name, value in absent.items()
        ).cast(dict.fromkeys(PARTS, pl.String))
        return _one(triplets, sessions, {"recording": "recording"}, "The table of triplets")

    def resolve(self, names: Iterable[str | None]) -> dict[str, str]:
        """The recording that each name means: its own, or that of its folder, file or video."""
        own = {plain(name): name for name in self.recordings["recording"]}
        others = {
            (plain(_stem(path)), row["recording"])
            for row in self.recordings.iter_rows(named=True)
            for path in (row["source"], row["folder"], *(row["scene"] or ()))
            if path
        }
        uses = Counter(alias for alias, _ in others)
        known = {alias: name for alias, name in others if uses[alias] == 1} | own
        found = {
            name: known.get(plain(name)) or known.get(plain(_stem(name))) for name in names if name
        }
        return {name: recording for name, recording in found.items() if recording}

    def listed(self, table: pl.DataFrame, name: object = "The list of recordings") -> "Described":
        """With what the user's table says of each recording, or of stretches of it."""
        names = self.resolve(table["recording"])
        if not names:
            raise InputError(
                f"{name} names {listing(table['recording'].drop_nulls(), 4)}, but the recordings "
                f"are {listing(self.recordings['recording'], 4)}. Use those names."
            )
        recording = pl.col("recording").replace_strict(names, default=None)
        table = table.with_columns(recording).drop_nulls("recording")
        recordings = self.recordings
        for column in {"wearer", "species", "coding_offset", *OF_A_VIDEO} & set(table.columns):
            told = table.select("recording", column).drop_nulls().unique()
            if column in OF_A_VIDEO:  # It may also vary between a recording's stretches.
                told = told.unique("recording", keep="none")
            if len(twice := told.filter(pl.col("recording").is_duplicated())):
                raise InputError(f"{name} gives {twice['recording'][0]} more than one {column}.")
            if column not in recordings.columns:
                recordings = recordings.with_columns(pl.lit(None, told[column].dtype).alias(column))
            recordings = recordings.update(told, on="recording")
        return replace(self, recordings=recordings, stretches=table)


def plain(name: str) -> str:
    """A name without case, and a number without the zeros that a spreadsheet would drop."""
    return re.sub(r"^0+(?=\d+$)", "", unicodedata.normalize("NFC", name).strip().casefold())


def as_paths(paths: Paths) -> list[Path]:
    return [Path(paths)] if isinstance(paths, str | Path) else [Path(path) for path in paths]


def read_described(triplets: Paths, recordings: str | Path | None = None) -> Described:
    """Read the sessions and triplets of several recordings.

    Args:
        triplets: Tables of triplets, folders that `describe` filled, or folders of such folders.
        recordings: A table with a row for each recording: its wearer, place, species and so on.
    """
    tables = list(dict.fromkeys(table for path in as_paths(triplets) for table in _tables(path)))
    parts = [_read(table, name) for table, name in zip(tables, _names(tables), strict=True)]
    joined = {
        field: pl.concat([getattr(part, field) for part in parts], how="diagonal_relaxed")
        for field in ("recordings", "sessions", "triplets", "stretches")
    }
    whole = Described(**joined, files=tuple(file for part in parts for file in part.files))
    names = whole.recordings["recording"]
    if len(twice := names.filter(names.is_duplicated())):
        raise InputError(
            f"The recording '{twice[0]}' is in two tables. Give it once, or rename one."
        )
    if recordings is None:
        return whole
    whole = replace(whole, files=(*whole.files, Path(recordings)))
    return whole.listed(read_recording_list(recordings), recordings)


def _tables(path: Path) -> list[Path]:
    if not path.is_dir():
        return [path.absolute()]
    for pattern in ("triplets.csv", "*/triplets.csv", "*/*/triplets.csv"):
        if found := sorted(path.absolute().glob(pattern)):
            return found
    raise InputError(f"{path} holds no triplets.csv. Fill it with 'gazelab attention describe'.")


def _names(tables: list[Path]) -> list[str]:
    """The folder's name for a `triplets.csv`, else the file's; more of the path if they clash."""
    places = [Path(os.path.normpath(table)) for table in tables]
    places = [path.parent if path.stem == "triplets" else path.with_suffix("") for path in places]
    if len({plain(place.name) for place in places}) == len(places):
        return [place.name for place in places]
    return [place.relative_to(os.path.commonpath(places)).as_posix() for place in places]


def _stem(path: str) -> str:
    return PureWindowsPath(path).stem  # It splits at either kind of slash.


def _read(table: Path, name: str) -> Described:
    files, sessions = [table], None
    facts: dict[str, Any] = {"recording": name}
    if table.stem == "triplets":
        facts["folder"] = str(table.parent)
        if (beside := table.with_name("sessions.csv")).is_file():
            sessions = read_sessions(beside)
            files.append(beside)
        if (beside := table.with_name("description.json")).is_file():
            source = Source(beside)
            with source.parsing():
                told = source.json()
                facts |= {
                    key: told.get(key)
                    for key in ("species", "scene", "scene_spans", "player_clock")
                }
                facts |= {"source": told.get("recording"), "duration": told.get("duration_s")}
            files.append(beside)
    return replace(_one(read_triplets(table), sessions, facts, table), files=tuple(files))


def _one(
    triplets: pl.DataFrame, listed: pl.DataFrame | None, facts: dict[str, Any], name: object
) -> Described:
    if "session" not in triplets.columns:
        raise InputError(
            f"{name} has no column 'session'. Add it, or give the table to 'describe', which "
            "finds the sessions."
        )
    triplets = _keyed(triplets, facts["recording"], name)
    if "time" in triplets.columns:
        triplets = triplets.with_columns(pl.col("onset").fill_null(pl.col("time")))
    triplets = triplets.with_columns(pl.coalesce("onset", "offset"), pl.coalesce("offset", "onset"))
    sessions = triplets.group_by(KEY, maintain_order=True).agg(
        pl.col("onset").min(), pl.col("offset").max()
    )
    is_listed = False
    if listed is not None:
        listed = _keyed(listed, facts["recording"], name).select(*KEY, "onset", "offset")
        is_listed = sessions.join(listed, KEY, "anti").is_empty()
        sessions = listed.unique(KEY, keep="first", maintain_order=True) if is_listed else sessions
    names = sessions["recording"].unique(maintain_order=True).to_list() or [facts["recording"]]
    shared = facts if len(names) == 1 else {}
    rows = [shared | {"recording": one, "lists_sessions": is_listed} for one in names]
    recordings = pl.DataFrame(rows, _FACTS)
    if "wearer" in triplets.columns:
        wearers = triplets.select("recording", "wearer").unique().unique("recording", keep="none")
        recordings = recordings.update(wearers, on="recording")
    extra = [name for name in ("confidence", "gaze_weight") if name in triplets.columns]
    triplets = triplets.select(*KEY, "onset", "offset", *PARTS, "score", *extra)
    return Described(recordings, sessions, triplets, recordings.select("recording").clear())


def _keyed(table: pl.DataFrame, recording: str, name: object) -> pl.DataFrame:
    """In a table of several wearers that names no recordings, each wearer is one."""
    owners = [pl.col(role).cast(pl.String) for role in ("recording", "wearer") if role in table]
    if table["session"].null_count():
        raise InputError(f"{name} has a row with no session. Add it, or remove the row.")
    if "recording" not in table and "wearer" in table and table["wearer"].n_unique() < 2:
        owners = []
    return table.with_columns(
        pl.col("session").cast(pl.String), recording=pl.coalesce(*owners, pl.lit(recording))
    )
