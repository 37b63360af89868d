"""Any table of samples, or of events, by its column names or by a column map."""

import contextlib
import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from typing import Any

import polars as pl

from gazelab.core.errors import InputError, listing
from gazelab.core.recording import EyeState
from gazelab.core.screen import Screen
from gazelab.formats.assembly import (
    EYES,
    PREFIXES,
    Draft,
    eye_names,
    labelled_events,
    trial_variables,
    trials_of,
    unique_names,
)
from gazelab.formats.coordinates import LENGTHS, Origin, from_top_left
from gazelab.formats.source import Source
from gazelab.formats.stamps import end_to_end, usual_step
from gazelab.formats.tables.cells import Header, TypedTable
from gazelab.formats.tables.clock import table_clock
from gazelab.formats.tables.events import events_draft, has_events
from gazelab.formats.tables.layouts import PLAIN, Layout
from gazelab.formats.tables.numbers import MISSING
from gazelab.formats.tables.pygaze import pygaze_trials
from gazelab.formats.tables.roles import MEASURES, find_roles, has_gaze, stated_unit
from gazelab.formats.tables.source import TableSource
from gazelab.formats.tables.validity import without_lost

_STATES = ["", *(state.value for state in EyeState)]
_CONSUMED = ("time", *MEASURES, *(f"{eye}z" for eye in PREFIXES))
_PAIR = r"^(?P<pair_x>[^\s,;]+)[\s,;]+(?P<pair_y>[^\s,;]+)$"


def recognises(source: TableSource) -> bool:
    return bool(source.options.columns) or any(_is_header(header, {}) for header in source.headers)


def has_columns(source: TableSource, mapped: Mapping[str, str]) -> bool:
    """Whether a header names the `mapped` columns, or a row of numbers has that many."""
    return any(
        _is_header(row, mapped) or (len(row.names) > 1 and _numbered(row, mapped))
        for row in source.headers
    )


def table_and_roles(source: TableSource) -> tuple[TypedTable, dict[str, str]]:
    mapped = source.options.columns

    def as_header(line: Header) -> Header | None:
        if not _is_header(line, mapped):
            return _numbered(line, mapped)
        return replace(line, names=told_apart(line.names, find_roles(line.names, mapped).values()))

    table = source.table_under(as_header)
    roles = find_roles(table.columns, mapped)
    if not (has_gaze(roles) or has_events(roles)) or not set(mapped) <= set(roles):
        raise InputError(
            f"{source.path}: gaze is not among the columns {listing(table.columns)}. "
            "Name them, as in `columns={'time': 'T', 'x': 'GX', 'y': 'GY'}`."
        )
    return table, roles


def told_apart(names: Sequence[str], needed: Collection[str]) -> list[str]:
    """Columns may share a name, or differ in case alone, unless it is `needed`."""
    counted = unique_names(names)
    return [a if not a or a in needed else b for a, b in zip(names, counted, strict=True)]


def read(source: TableSource) -> Draft:
    table, roles = table_and_roles(source)
    table = one_recording(source, table, "participants", roles.get("participant"))
    is_timed = "time" in roles or source.options.rate_hz
    if has_events(roles) and not (has_gaze(roles) and is_timed):
        return events_draft(source, table, roles)
    if "eye" in roles and _unknown_eyes_alternate(eye_names(table.labels(roles["eye"]))):
        table = one_recording(source, table, "eyes", roles["eye"])
    _refuse_direction(source, table, roles)
    return samples_draft(source, table, roles)


def one_recording(source: Source, table: TypedTable, what: str, *columns: str | None) -> TypedTable:
    """The rows of the only participant or recording that the columns name, or of the chosen one."""
    labels = [table.labels(column).forward_fill().backward_fill() for column in columns if column]
    varying = [names for names in labels if names.n_unique() > 1]
    if varying:
        owners = pl.select(pl.concat_str(varying, separator=" / ")).to_series()
        table = table.where(owners == source.choose(owners.unique(maintain_order=True), what))
    elif only := [names[0] for names in labels if names.count()]:
        source.choose([" / ".join(only)], what)
    if what == "participants" and columns[0]:
        source.found.participant = next(iter(table.labels(columns[0]).drop_nulls()), None)
    return table


def _refuse_direction(source: Source, table: TypedTable, roles: Mapping[str, str]) -> None:
    """Makers disagree on which way a vector's axes point, so an unknown one cannot be read."""
    eye = next(eye for eye in PREFIXES if f"{eye}x" in roles)
    x, y = roles[f"{eye}x"], roles[f"{eye}y"]
    z = "".join("z" if a != b else a for a, b in zip(x, y, strict=False))
    if z not in table or z == x or source.options.unit or not len(table):
        return
    some = replace(table, cells=table.cells.gather_every(len(table) // 1000 + 1))
    parts = [as_found(some, name) for name in (x, y, z)]
    if not all(part.dtype.is_numeric() for part in parts):
        return
    squares = parts[0] ** 2 + parts[1] ** 2 + parts[2] ** 2
    if squares.is_between(0.9, 1.1).sum() * 10 > (squares > 0).sum() * 9:
        raise source.unusable(
            f"columns '{x}', '{y}' and '{z}' hold a direction, and the file does not say which "
            "way its axes point. Turn it into degrees, and give `unit='deg'`"
        )


def _unknown_eyes_alternate(eyes: pl.Series) -> bool:
    """Makers disagree on whether eye 0 is the left, and one trace of both would zigzag."""
    return (eyes != eyes.shift()).sum() > len(eyes) / 4 and not eyes.drop_nulls().is_in(EYES).all()


def _is_header(header: Header, mapped: Mapping[str, str]) -> bool:
    roles = find_roles(header.names, mapped)
    if not set(mapped) <= set(roles):
        return False
    # Spaces also split a title, so there the line must name the time as well.
    is_sure = header.separator != " " or "time" in roles or len(header.names) <= len(roles) + 1
    return (has_gaze(roles) and is_sure) or has_events(roles)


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


def samples_draft(
    source: Source,
    table: TypedTable,
    roles: dict[str, str],
    layout: Layout = PLAIN,
    tables: Mapping[str, pl.DataFrame] = {},
    screen: Screen | None = None,
) -> Draft:
    """`tables` are the recording's others, with the same clock and coordinates."""
    clock = table_clock(source, table, roles.get("time"), layout)
    columns = _measures(table, roles, layout)
    used = {name for role, name in roles.items() if role in _CONSUMED or role.startswith("area")}
    for name in table.columns:
        if name not in used:
            is_other_state = name == "state" and not table.text(name).is_in(_STATES).all()
            clashes = name in ("time", *MEASURES) or is_other_state
            columns[f"source_{name}" if clashes else name] = as_found(table, name)
    samples = pl.DataFrame({"time": clock.stamps, **columns})
    if has_gaze(set(roles) - {"x"}) and "x" in samples and not samples["x"].count():
        samples = samples.drop("x", "y", strict=False)  # An export of one eye has no mean of two.
    across = next(roles[f"{prefix}x"] for prefix in PREFIXES if f"{prefix}x" in samples)
    if "source_x" in samples:
        source.note(f"gaze is read from '{across}'. Column 'x' is kept as 'source_x'.")
    stated = "deg" if layout.direction else layout.unit or stated_unit(across, LENGTHS)
    in_degrees = (source.options.unit or stated) == "deg"
    good = {role: list(map(str, codes)) for role, codes in layout.good.items()}
    samples = _without_untracked_eye(without_lost(source, samples, table, roles, good, in_degrees))
    origin = layout.origin or (Origin.TOP_LEFT if "state" in columns else None)
    unit, placed = from_top_left(source, {"samples": samples, **tables}, stated, origin, screen)
    samples = placed.pop("samples")
    if "interest_areas" in placed:
        placed["interest_areas"] = _rectangles(placed["interest_areas"])
    if clock.stamps.null_count() < len(samples):
        samples = _on_one_clock(source, samples, table, roles, layout, clock.unit, placed)
    pupil = next((roles[name] for name in MEASURES if "pupil" in name and name in roles), "")
    metadata = {
        "declared_rate_hz": source.options.rate_hz,
        "pupil_unit": stated_unit(pupil, LENGTHS) or ("mm" if pupil.endswith("_mm") else None),
    }
    return Draft(
        layout.format,
        clock.unit,
        samples,
        placed,
        unit,
        screen,
        origin=clock.origin,
        metadata=metadata | dict(layout.metadata),
    )


def _measures(table: TypedTable, roles: Mapping[str, str], layout: Layout) -> dict[str, pl.Series]:
    columns: dict[str, pl.Series] = {}
    for eye in PREFIXES:
        if f"{eye}x" not in roles or f"{eye}y" not in roles:
            continue
        if (name := roles[f"{eye}x"]) == roles[f"{eye}y"] and layout is not PLAIN:
            pairs = table.text(name).str.strip_chars("()[] ").str.extract_groups(_PAIR)
            parts = replace(table, cells=table.cells.with_columns(pairs.struct.unnest()))
            x, y = (parts.numbers(part, could_be_grouped=False) for part in ("pair_x", "pair_y"))
        else:
            x, y = (table.numbers(roles[eye + axis]) for axis in "xy")
        if layout.direction:
            right, down, ahead = layout.direction
            z = table.numbers(roles[f"{eye}z"]) * ahead
            z = z.set((z <= 0).fill_null(True), None)  # A lost direction is all zeros.
            x, y = ((part / z).arctan().degrees() for part in (x * right, y * down))
        columns |= {f"{eye}x": x, f"{eye}y": y}
    return {
        role: columns[role] if role in columns else table.numbers(roles[role])
        for role in MEASURES
        if role in roles
    }


def _rectangles(corners: pl.DataFrame) -> pl.DataFrame:
    sides = {axis: pl.concat_list(f"start_{axis}", f"end_{axis}").list.sort() for axis in "xy"}
    return corners.select("trial", "id", "name", shape=pl.lit("rectangle"), **sides)


def _on_one_clock(
    source: Source,
    samples: pl.DataFrame,
    table: TypedTable,
    roles: Mapping[str, str],
    layout: Layout,
    unit: str,
    tables: dict[str, pl.DataFrame],
) -> pl.DataFrame:
    """The samples, a row for each time. Their messages, trials and fixations join `tables`."""
    marks = {"trial", "stimulus", "message", "eye", "fixation"} & set(roles)
    if not marks and "messages" not in tables and samples["time"].is_sorted():
        return samples
    none = pl.lit(None, pl.String)
    names = {
        role: table.labels(roles[role]).alias(role)
        for role in ("trial", "stimulus", "message")
        if role in roles
    }
    samples = samples.with_columns(
        _trial=names.get("trial", names.get("stimulus", none)),
        _stimulus=names.get("stimulus", none),
        _text=_said(names["message"]) if "message" in names else none,
    )
    if "eye" in roles:
        samples = _eyes_side_by_side(samples, table.labels(roles["eye"]), roles["eye"])
    stamps, samples = samples["time"], _one_clock(source, samples, unit)
    timed = samples.drop_nulls("time")
    if not timed["time"].is_sorted():
        timed = timed.sort("time", maintain_order=True)
    said = tables.get("messages", timed.select("time", text="_text").drop_nulls())
    if "line" in said:  # A row of its own goes with the run of samples above it.
        shifts = (samples["time"] - stamps).forward_fill().fill_null(0)
        above = (table.lines.search_sorted(said["line"]).cast(pl.Int64) - 1).clip(
            0, len(shifts) - 1
        )
        said = said.select(pl.col("time") + shifts.gather(above), "text")
    tables["messages"] = said
    if timed["_trial"].count():
        taken = (*roles.values(), "stimulus")
        others = [name for name in table.columns if name not in taken and layout.may_vary(name)]
        tables["trials"] = _trials(timed, others)
    elif len(said):
        last: Any = timed["time"].max()
        in_order = said.drop_nulls().sort("time", maintain_order=True)
        tables["trials"] = pygaze_trials(in_order, last)
    if "fixation" in roles and timed[roles["fixation"]].count():
        index = pl.col(roles["fixation"])
        kind = pl.when(index.is_not_null()).then(pl.lit("fixation"))
        tables["vendor_events"] = labelled_events(
            timed.with_columns(kind=kind, index=index), "both"
        )
    return _without_message_rows(samples).drop("_trial", "_stimulus", "_text")


def _without_untracked_eye(samples: pl.DataFrame) -> pl.DataFrame:
    """Exports of one eye often have empty columns for the other."""
    empty = [eye for eye in EYES if f"{eye}_x" in samples and not samples[f"{eye}_x"].count()]
    if len(empty) != 1 or not {"left_x", "right_x"} <= set(samples.columns):
        return samples
    own = [name for name in MEASURES if name.startswith(empty[0]) and name in samples]
    return samples.drop(name for name in own if not samples[name].count())


def _said(text: pl.Series) -> pl.Expr:
    """A trigger column rests at 0, and holds each code for some samples."""
    resting = text.str.contains(r"^(0([.,]0*)?|\.|NA|NaN|nan)$")
    return pl.when(text.ne_missing(text.shift()) & ~resting).then(text)


def _without_message_rows(samples: pl.DataFrame) -> pl.DataFrame:
    """A row that holds only a message, between two successive samples, is no lost sample."""
    measures = [name for name in MEASURES if name in samples]
    bare = pl.col("_text").is_not_null() & pl.all_horizontal(pl.col(measures).is_null())
    if not samples.select(bare.any()).item():
        return samples
    stamps = samples.select(pl.when(~bare).then("time")).to_series()
    between = stamps.backward_fill() - stamps.forward_fill() < 1.5 * usual_step(stamps)
    return samples.filter(~(bare & between.fill_null(False)))


def _trials(samples: pl.DataFrame, others: list[str]) -> pl.DataFrame:
    """The trials, with each of the `others` that changes in no trial as a variable."""
    name = samples["_trial"]
    goes_on = name == name.shift()
    steady = [
        column
        for column in samples.select(other for other in others if other in samples)
        if not column.dtype.is_nested() and not (column.ne_missing(column.shift()) & goes_on).any()
    ]
    starts = name.is_not_null() & ~goes_on.fill_null(False)
    variables = {column.name: column.filter(starts).cast(pl.String) for column in steady}
    return trials_of(samples, name, samples["_stimulus"]).with_columns(**trial_variables(variables))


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
        return table.stamps(column) if column in table.parsed else cells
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


def _eyes_side_by_side(samples: pl.DataFrame, eye: pl.Series, column: str) -> pl.DataFrame:
    """One row per time from a table with a row for each eye."""
    sides = [eye_names(eye).eq_missing(name) for name in EYES]
    if "x" not in samples or not (sides[0] | sides[1] | samples["x"].is_null()).all():
        return samples
    if not (sides[0] | sides[1]).any() or "left_x" in samples or "right_x" in samples:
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
