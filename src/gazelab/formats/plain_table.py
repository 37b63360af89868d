"""Any table of samples, or of events, by its column names or by a column map."""

import contextlib
import re
from collections.abc import Mapping
from dataclasses import replace

import polars as pl

from gazelab.core.errors import InputError
from gazelab.core.units import Unit
from gazelab.formats.assembly import EYES, PREFIXES, Draft, lose, trials_of
from gazelab.formats.clock import UNIT_SPELLINGS, end_to_end, infer_unit
from gazelab.formats.column_roles import MEASURES, find_roles, has_gaze, stated_unit
from gazelab.formats.recorded_table import TableSource
from gazelab.formats.source import Source, listing
from gazelab.formats.table_clock import table_clock
from gazelab.formats.typed_numbers import MISSING
from gazelab.formats.typed_table import Header, TypedTable

_LENGTHS = {
    "px": "px|pix|pixels?",
    "deg": "deg|degrees?|dva",
    "cm": "cm",
    "mm": "mm",
    "fraction": "norm|normali[sz]ed|fraction",
    "percent": "percent|pct",
}
_POSITIONS = "^((left|right|start|end)_)?[xy]$"


def recognises(source: TableSource) -> bool:
    return bool(source.options.columns) or any(_is_header(header, {}) for header in source.headers)


def read(source: TableSource) -> Draft:
    mapped = source.options.columns
    table = source.table_under(
        lambda header: header if _is_header(header, mapped) else _numbered(header, mapped)
    )
    roles = find_roles(table.columns, mapped)
    if not (has_gaze(roles) or _has_events(roles)) or not set(mapped) <= set(roles):
        raise InputError(
            f"{source.path}: gaze is not among the columns {listing(table.columns)}. "
            "Name them, as in --columns time=T,x=GX,y=GY."
        )
    table = one_recording(source, table, "participants", roles.get("participant"))
    if _has_events(roles) and not (has_gaze(roles) and "time" in roles):
        return _events(source, table, roles)
    return samples_draft(source, table, roles)


def one_recording(source: Source, table: TypedTable, what: str, *columns: str | None) -> TypedTable:
    """The rows of the only participant or recording that the columns name, or of the chosen one."""
    labels = (table.labels(column).forward_fill().backward_fill() for column in columns if column)
    varying = [names for names in labels if names.n_unique() > 1]
    if not varying:
        return table
    owners = pl.select(pl.concat_str(varying, separator=" / ")).to_series()
    return table.where(owners == source.choose(owners.unique(maintain_order=True), what))


def _is_header(header: Header, mapped: Mapping[str, str]) -> bool:
    roles = find_roles(header.names, mapped)
    if not set(mapped) <= set(roles):
        return False
    # Spaces also split a title, so there the line must name the time as well.
    is_sure = header.separator != " " or "time" in roles or len(header.names) <= len(roles) + 1
    return (has_gaze(roles) and is_sure) or _has_events(roles)


def _has_events(roles: Mapping[str, str]) -> bool:
    return {"kind", "onset", "offset"} <= set(roles)


def _numbered(row: Header, mapped: Mapping[str, str]) -> Header | None:
    """A header of 1, 2, 3 above the first row of numbers, if the map counts the columns."""
    if not mapped or not all(name.isdecimal() for name in mapped.values()):
        return None
    cells = dict(enumerate(row.names, 1))
    numbers = (
        re.fullmatch(r"[-+\d.,e]*|nan?", cells.get(int(name), "?")) for name in mapped.values()
    )
    if not all(numbers) or (row.separator == "," and re.search("[; ]", "".join(row.names))):
        return None
    return replace(row, line=row.line - 1, end=row.start, names=list(map(str, cells)))


def samples_draft(source: Source, table: TypedTable, roles: dict[str, str]) -> Draft:
    clock = table_clock(source, table, roles.get("time"))
    columns = {role: table.numbers(roles[role]) for role in MEASURES if role in roles}
    used = {roles[role] for role in ("time", *MEASURES) if role in roles}
    for name in table.columns:
        if name not in used:
            clashes = name in ("time", *MEASURES)
            columns[f"source_{name}" if clashes else name] = as_found(table, name)
    samples = pl.DataFrame({"time": clock.stamps, **columns})
    unit, samples = _in_unit(source, samples, roles)
    samples = _without_lost(source, samples, table, roles, unit)
    names = {
        role: table.labels(roles[role]).alias(role)
        for role in ("trial", "stimulus", "message")
        if role in roles
    }
    has_time = clock.stamps.null_count() < len(samples)
    tables = {}
    if has_time:
        samples = samples.with_columns(
            _trial=names.get("trial", names.get("stimulus", pl.lit(None, pl.String))),
            _stimulus=names.get("stimulus", pl.lit(None, pl.String)),
            _text=names.get("message", pl.lit(None, pl.String)),
        )
        if "eye" in roles:
            samples = _eyes_side_by_side(samples, table.text(roles["eye"]), roles["eye"])
        samples = _one_clock(source, samples, clock.unit)
        timed = samples.drop_nulls("time").sort("time", maintain_order=True)
        tables["messages"] = timed.select("time", text="_text").drop_nulls()
        if timed["_trial"].count():
            tables["trials"] = trials_of(timed, timed["_trial"], timed["_stimulus"])
        samples = samples.drop("_trial", "_stimulus", "_text")
    pupil = next((roles[name] for name in MEASURES if "pupil" in name and name in roles), "")
    return Draft(
        "table",
        clock.unit,
        samples,
        tables,
        unit,
        origin=clock.origin,
        metadata={
            "declared_rate_hz": source.options.rate_hz,
            "pupil_unit": stated_unit(pupil, _LENGTHS),
        },
    )


def _one_clock(source: Source, samples: pl.DataFrame, unit: str) -> pl.DataFrame:
    stamps = samples["time"].forward_fill().backward_fill()
    runs = end_to_end(source, stamps, unit, samples["_trial"])
    if not runs["block"].max():
        return samples
    samples = samples.rename({"block": "source_block"}, strict=False)
    return samples.with_columns(
        source_time="time", time=pl.col("time") + runs["shift"], block=runs["block"]
    )


def as_found(table: TypedTable, column: str) -> pl.Series:
    """A column that plays no role: numbers or truth values if it holds only those, or else text."""
    cells = table.cells[column]
    if cells.dtype != pl.String:
        return cells
    text = table.text(column).replace("", None)
    kinds = set(text.head(1000).drop_nulls().str.to_lowercase())
    if kinds and kinds <= {"true", "false"} and text.str.contains("(?i)^(true|false)$").all():
        return text.str.to_lowercase() == "true"
    if kinds and all(
        kind in MISSING or re.match(r"[+-]?(0\b|[1-9]|[.,]\d)", kind) for kind in kinds
    ):
        with contextlib.suppress(InputError):
            return table.stamps(column)
    return text


def _in_unit(
    source: Source, samples: pl.DataFrame, roles: dict[str, str]
) -> tuple[Unit, pl.DataFrame]:
    role = next(f"{prefix}x" for prefix in PREFIXES if f"{prefix}x" in roles)
    unit = source.options.unit or stated_unit(roles[role], _LENGTHS)
    if unit == "mm":
        return Unit.CM, samples.with_columns(pl.col(_POSITIONS) / 10)
    if unit == "percent":
        return Unit.FRACTION, samples.with_columns(pl.col(_POSITIONS) / 100)
    return Unit(unit) if unit else unstated_unit(source, samples), samples


def unstated_unit(source: Source, samples: pl.DataFrame) -> Unit:
    """The unit that the user gave; else pixels, unless the positions run from 0 to 1."""
    if source.options.unit:
        return source.options.unit
    # Marks for lost gaze, such as 0 or -1, say nothing of the unit.
    values = pl.concat([pl.Series(dtype=pl.Float64), *samples.select(pl.col(_POSITIONS))])
    values = values.filter(values != values.round())
    if len(values) <= 40 or (values.abs() < 2).sum() < 0.95 * len(values):
        return Unit.PX
    if values.is_between(0, 1).sum() < 0.8 * len(values):
        source.note("its positions are too small for pixels. Give their unit with --unit.")
        return Unit.PX
    source.note("its positions lie between 0 and 1, and are read as fractions of the screen.")
    return Unit.FRACTION


def _without_lost(
    source: Source, samples: pl.DataFrame, table: TypedTable, roles: dict[str, str], unit: Unit
) -> pl.DataFrame:
    positions = [prefix + axis for prefix in PREFIXES for axis in "xy"]
    if "valid" in roles:
        invalid = table.text(roles["valid"]).str.contains("(?i)^(0([.,]0*)?|false|no|invalid)$")
        samples = lose(samples, invalid, *positions)
    if "state" in samples:
        return samples  # Such a table marks loss itself, and may hold the screen's corner.
    if "confidence" in samples:
        samples = lose(samples, pl.col("confidence") == 0, *positions)
    for x, y in zip(positions[::2], positions[1::2], strict=True):
        if x not in samples or y not in samples:
            continue
        marked = (pl.col(x) == pl.col(y)) & pl.col(x).is_in([0.0, -1.0])
        others = samples.filter(~marked).select(pl.col(x, y).quantile(0.2) > 0).row(0)
        if unit == Unit.DEG or not all(others):
            marked = pl.lit(False)  # Gaze lies about the origin, so may well hit it.
        marked |= (pl.col(x) == pl.col(y)) & pl.col(x).is_in([-32768.0, -9999.0, -999.0, 1e8])
        if count := len(samples.filter(marked)):
            source.note(f"{count} samples at a position that marks loss, such as 0, 0, are lost.")
            samples = lose(samples, marked, x, y)
    return samples


def _eyes_side_by_side(samples: pl.DataFrame, eye: pl.Series, column: str) -> pl.DataFrame:
    """One row per time from a table with a row for each eye."""
    sides = [eye.str.contains(f"(?i)^{name[0]}({name[1:]})?$") for name in EYES]
    if not (sides[0] | sides[1]).all() or "x" not in samples:
        return samples
    values = [name for name in ("x", "y", "pupil", "openness") if name in samples]
    stamp = pl.col("time")
    own = [
        pl.when(side).then(pl.col(name)).alias(f"{eye_name}_{name}")
        for eye_name, side in zip(EYES, sides, strict=True)
        for name in values
        if side.any()
    ]
    samples = samples.with_columns(own).drop(*values, column)
    turn = stamp.cum_count().over(stamp, "_trial", sides[0]).alias("_turn")
    merged = samples.group_by("time", "_trial", turn, maintain_order=True)
    return merged.agg(pl.all().drop_nulls().first()).drop("_turn")


def _events(source: Source, table: TypedTable, roles: dict[str, str]) -> Draft:
    numeric = ("x", "y", "start_x", "start_y", "end_x", "end_y", "amplitude", "peak_velocity")
    events = pl.DataFrame(
        {
            **{role: table.numbers(roles[role]) for role in ("onset", "offset")},
            **{name: table.numbers(name) for name in numeric if name in table},
        }
    ).with_columns(
        kind=table.text(roles["kind"]).str.to_lowercase(),
        eye=table.labels(roles["eye"]).str.to_lowercase() if "eye" in roles else pl.lit("both"),
    )
    unit = source.options.time_unit or stated_unit(roles["onset"], UNIT_SPELLINGS)
    if unit is None:
        # Events last from some milliseconds to some seconds.
        lengths = (events["offset"] - events["onset"]).drop_nulls()
        ends = pl.Series(roles["onset"], [0.0, *lengths]).cum_sum()
        unit = infer_unit(source, ends, rates_hz=(0.2, 199))
    tables = {"vendor_events": events}
    return Draft("table", unit, tables=tables, unit=source.options.unit or Unit.PX, origin=0)
