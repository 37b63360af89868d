"""The table that says where the participant was asked to look."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import polars as pl

from gazelab.core.errors import InputError, listing
from gazelab.formats.tables.cells import UNIT, read_typed_table, seconds

Key = Literal["file", "frame", "time"]
_KEYS: tuple[Key, ...] = ("file", "frame", "time")


@dataclass(frozen=True, eq=False)
class Targets:
    """Rows of `key`, `x` and `y`. A row without a position says that no target was shown."""

    name: str
    key: Key
    rows: pl.DataFrame


def read_targets(source: str | Path | pl.DataFrame) -> Targets:
    """Read `x`, `y` and the first of `file`, `frame` and `time` that is filled in."""
    if not isinstance(source, str | Path):
        return _checked("The targets", pl.DataFrame(source))
    table = read_typed_table(source, ("x", "y"))
    columns = [table.numbers("x"), table.numbers("y")]
    if key := next((k for k in _KEYS if k in table and (table.text(k) != "").any()), None):
        columns.append(
            table.text(key).replace("", None)
            if key == "file"
            else table.numbers(key, could_be_grouped=key == "frame")
        )
    return _checked(str(source), pl.DataFrame(columns))


def _checked(name: str, rows: pl.DataFrame) -> Targets:
    if rows.is_empty():
        raise InputError(f"{name}: there are no rows. Add one for each frame or dot.")
    key = next((k for k in _KEYS if k in rows and rows[k].is_not_null().any()), None)
    if key is None or not {"x", "y"} <= set(rows.columns):
        raise InputError(
            f"{name}: give the columns x and y, in screen pixels, and one of file, frame or time."
        )
    numbers = ["x", "y"] if key == "file" else [key, "x", "y"]
    if text := [column for column in numbers if not rows[column].dtype.is_numeric()]:
        raise InputError(f"{name}: column '{text[0]}' does not hold numbers.")
    rows = rows.select(key, "x", "y").with_columns(pl.col(numbers).cast(pl.Float64).fill_nan(None))
    if rows.filter(pl.col(key).is_null() & pl.col("x").is_not_null()).height:
        raise InputError(f"{name}: a row has a position and no {key}. Fill it in or remove it.")
    rows = rows.drop_nulls(key).unique(maintain_order=True)
    if key == "frame" and (odd := rows.filter((rows[key] % 1 != 0) | (rows[key] < 0))).height:
        raise InputError(f"{name}: frame {odd[key][0]:g} is not a whole number from 0.")
    if key == "time":  # A log with rounded stamps may hold two positions for one moment.
        rows = rows.unique(key, keep="last", maintain_order=True)
    if (repeated := rows.filter(rows[key].is_duplicated())).height:
        raise InputError(f"{name}: {key} {repeated[key][0]} has two positions. Keep one of them.")
    return Targets(name, key, rows.sort(key))


def read_checks(path: str | Path) -> pl.DataFrame:
    """Read the looks whose place is known, such as those at fixation crosses.

    Args:
        path: A table of `onset, offset, x, y`, in seconds on the recording's clock and in its
            unit. `duration` may stand for `offset`. A log of `time, x, y` will do too: each
            position then holds until the next row, and a row with none ends it.

    Returns:
        `onset, offset, x, y`, and `participant` if the table has it.
    """
    table = read_typed_table(path, ("x", "y"))
    start = table.need(f"(onset|start|time){UNIT}", "onset")
    rows = pl.DataFrame({"onset": seconds(table, start), **{a: table.numbers(a) for a in "xy"}})
    who = table.find("participant|subject")
    rows = rows.with_columns(participant=table.labels(who) if who else None)
    if end := table.find(f"(offset|end|stop){UNIT}"):
        offset = pl.lit(seconds(table, end))
    elif length := table.find(f"duration{UNIT}"):
        offset = pl.col("onset") + seconds(table, length)
    else:
        offset = pl.col("onset").shift(-1).over("participant")
    rows = rows.select("onset", offset.alias("offset"), "x", "y", *["participant"] * bool(who))
    rows = rows.drop_nulls(["onset", "offset", "x", "y"])
    if rows.is_empty() or (rows["offset"] <= rows["onset"]).any():
        raise InputError(f"{path}: give each check its x, its y, an onset and a later offset.")
    return rows


def checks_of(checks: pl.DataFrame, file: Path, participant: str | None) -> pl.DataFrame:
    """Those of one recording: `participant` is its file's name, or else the name inside it."""
    if "participant" not in checks.columns:
        return checks
    owners = checks["participant"].str.to_lowercase()
    for name in filter(None, (file.name, file.name.partition(".")[0], participant)):
        if len(own := checks.filter(owners == name.lower())):
            return own
    raise InputError(
        f"No drift check is for {file.name}: they are for {listing(owners.drop_nulls().unique())}. "
        "Name each participant as their file is named."
    )
