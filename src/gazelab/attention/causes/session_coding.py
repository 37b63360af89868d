"""Coding with a row for each session, joined to the sessions."""

import polars as pl

from gazelab.attention.causes.described import KEY, Described, plain
from gazelab.core.errors import InputError, listing
from gazelab.formats.annotations.behaviour import Coding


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
