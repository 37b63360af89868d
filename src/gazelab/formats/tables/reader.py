"""Reads a table whose layout is among `LAYOUTS`."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cache
from itertools import product

import polars as pl

from gazelab.core.screen import Screen
from gazelab.formats.assembly import EYES, PREFIXES, Draft
from gazelab.formats.source import Source
from gazelab.formats.tables.cells import Header, TypedTable, column_name, key
from gazelab.formats.tables.clock import table_clock
from gazelab.formats.tables.events import events_draft, has_events
from gazelab.formats.tables.layouts import LAYOUTS, Layout, Rows
from gazelab.formats.tables.plain import one_recording, samples_draft, told_apart
from gazelab.formats.tables.roles import find_roles, has_gaze
from gazelab.formats.tables.source import TableSource, names_all

# Labs add these columns to any layout, under the names of a plain table.
_LABELS = ("participant", "trial", "stimulus", "message")
_SIZE = r"(\d+(?:\.\d+)?)"


def recognises(source: TableSource) -> bool:
    return _layout_of(source) is not None


def read(source: TableSource) -> Draft:
    found = _layout_of(source)
    assert found is not None
    layout, header = found
    layout, roles = roles_in(layout, header.names, source.options.columns)
    selectors = [rows.column for rows in (layout.samples, layout.messages) if rows]
    kept = re.compile("|".join([layout.kept, *selectors, *(c.column for c in layout.clocks)]))
    table = source.table_under(
        lambda line: (
            replace(line, names=told_apart(line.names, ()))
            if names_all(line, layout.signature)
            else None
        ),
        lambda name: name in roles.values() or bool(kept.fullmatch(key(name))),
    )
    return layout_draft(source, table, layout, roles)


def _layout_of(source: TableSource) -> tuple[Layout, Header] | None:
    mapped = set(map(column_name, source.options.columns.values()))
    headers = [header for header in source.headers if mapped <= {*header.names} and header.keys]
    found = (pair for pair in product(LAYOUTS, headers) if names_all(pair[1], pair[0].signature))
    return next(found, None)


@cache
def _patterns(layout: Layout) -> list[tuple[str, re.Pattern[str]]]:
    return [
        (role.format(**blanks), re.compile(form.format(**blanks)))
        for role, forms in layout.columns.items()
        for blanks in _blanks("xyz" if layout.direction else "xy")
        for form in ([forms] if isinstance(forms, str) else forms)
    ]


def _blanks(axes: str) -> Iterator[dict[str, str]]:
    return ({"eye": eye, "e": eye[0], "axis": axis} for eye, axis in product(EYES, axes))


def roles_in(
    layout: Layout, names: Sequence[str], mapped: Mapping[str, str]
) -> tuple[Layout, dict[str, str]]:
    """The column of each role, and the layout as far as it holds for the columns `mapped`."""
    keys = {name: key(name) for name in names}
    clocks = [("time", re.compile(clock.column)) for clock in layout.clocks]
    own: dict[str, str] = {}
    for role, form in (*_patterns(layout), *clocks):
        if name := next((name for name in keys if form.fullmatch(keys[name])), None):
            own.setdefault(role, name)
    given = {role: column_name(name) for role, name in mapped.items()}
    if has_gaze(given):
        if not {given.get(f"{eye}x") for eye in ("", "left_", "right_")} & {*own.values()}:
            layout = replace(layout, unit=None, direction=None)
        # A direction keeps its depth, and an eye that is named as the gaze brings its validity.
        for role in [role for role in given if role.endswith("x")]:
            if eye := next((r[:-1] for r in own if own[r] == given[role]), None):
                fellows = {role[:-1] + end: own.get(eye + end) for end in ("z", "valid")}
                given = {role: name for role, name in fellows.items() if name} | given
        own = {role: name for role, name in own.items() if not re.fullmatch(r"(\w+t_)?[xy]", role)}
    labels = {role: name for role, name in find_roles(names, {}).items() if role in _LABELS}
    good = {
        role.format(**blanks): [str(code) for code in codes]
        for role, codes in layout.good.items()
        for blanks in _blanks("x")
        if (name := role.format(**blanks)) in own and given.get(name, own[name]) == own[name]
    }
    return replace(layout, good=good), labels | own | given


def layout_draft(
    source: Source,
    table: TypedTable,
    layout: Layout,
    roles: dict[str, str],
    tables: dict[str, pl.DataFrame] | None = None,
) -> Draft:
    """`tables` are the recording's others, with the same clock and coordinates."""
    table, remarks = _without_remarks(table, roles)
    table = one_recording(source, table, layout.owners, roles.get("participant"))
    if has_events(roles):
        return events_draft(source, table, roles, layout)
    if "part" in roles and "trial" in roles:
        table = _a_trial_for_each_part(table, roles["trial"], roles["part"])
    tables = dict(tables or {})
    is_message = _matches(table, layout.messages)
    if is_message.any():
        is_message &= _has_no_gaze(table, roles)
    is_sample = _matches(table, layout.samples) if layout.samples else ~is_message
    if "time" in roles and "time" not in source.options.columns:
        roles = roles | {"time": _finest_clock(table.where(is_sample), layout) or roles["time"]}
    if is_message.any():
        tables["messages"] = _messages(source, table, is_message, layout, roles)
        remarks += tables["messages"]["text"].str.join("\n").item()
        tables["messages"] = tables["messages"].drop_nulls()
        roles = {role: name for role, name in roles.items() if role != "message"}
    screen = _screen(f"{table.title}\n{remarks}")
    if (is_area := _matches(table, layout.areas)).any() and "area" in roles:
        areas = tables["interest_areas"] = _areas(table.where(is_area), roles)
        whole = areas.filter(pl.col("name").str.to_lowercase() == "screen")
        if (
            len(
                sizes := whole.select("end_x", "end_y")
                .filter(pl.all_horizontal(pl.all() >= 1))
                .unique()
            )
            == 1
        ):
            screen = Screen(*map(round, sizes.row(0)))
        elif len(sizes) > 1 and not source.options.screen_px:
            raise source.unusable("its screen changes size. Save each size in a file of its own")
    samples = table.where(is_sample)
    if not len(samples) and len(table):
        raise source.unusable("none of its rows is a sample of gaze. Export it with the gaze")
    return samples_draft(source, samples, roles, layout, tables, screen)


def _matches(table: TypedTable, rows: Rows | None) -> pl.Series:
    found = pl.repeat(False, len(table), eager=True)
    for column in table.columns:
        if rows and re.fullmatch(rows.column, key(column)):
            found |= table.text(column).str.contains(f"(?i)^(?:{rows.cell})$")
    return found


def _has_no_gaze(table: TypedTable, roles: Mapping[str, str]) -> pl.Series:
    down = [roles[f"{eye}y"] for eye in PREFIXES if f"{eye}y" in roles]
    empty = pl.all_horizontal(pl.lit(True), *(table.text(name) == "" for name in down))
    return table.cells.with_columns(_empty=empty)["_empty"]


def _finest_clock(samples: TypedTable, layout: Layout) -> str | None:
    columns = filter(None, (samples.find(clock.column) for clock in layout.clocks))
    firsts = (samples.cells[name].head(1000) for name in columns)
    return next((first.name for first in firsts if first.n_unique() > len(first) / 4), None)


def _without_remarks(table: TypedTable, roles: Mapping[str, str]) -> tuple[TypedTable, str]:
    """Logs have lines of plain words between their rows, such as a calibration's report."""
    if "time" not in roles or table.cells[roles["time"]].dtype != pl.String:
        return table, ""
    untimed = ~table.text(roles["time"]).str.contains(r"^[-+]?\d")
    is_remark = untimed & _has_no_gaze(table, roles) if untimed.any() else untimed
    if not is_remark.any():
        return table, ""
    lines = table.where(is_remark).cells.select(pl.concat_str(table.columns, separator=" "))
    return table.where(~is_remark), lines.to_series().str.join("\n").item() + "\n"


def _a_trial_for_each_part(table: TypedTable, trial: str, part: str) -> TypedTable:
    names = pl.DataFrame({"trial": table.labels(trial), "part": table.labels(part)})
    if names.n_unique() == names["trial"].n_unique():
        return table
    joined = names.select(pl.concat_str("trial", "part", separator="-").alias(trial))
    return replace(table, cells=table.cells.with_columns(joined))


def _messages(
    source: Source, table: TypedTable, rows: pl.Series, layout: Layout, roles: Mapping[str, str]
) -> pl.DataFrame:
    said = table.where(rows)
    columns = [said.find(layout.message_text)] if layout.message_text else reversed(said.columns)
    text = pl.select(pl.coalesce(said.labels(name) for name in columns if name)).to_series()
    unit = table_clock(source, table.where(~rows), roles.get("time"), layout).unit
    column = said.find(layout.message_time) if layout.message_time else roles.get("time")
    stamps = table_clock(source, said, column, layout, unit).stamps
    return pl.DataFrame({"time": stamps, "text": text, "line": said.lines})


def _areas(table: TypedTable, roles: Mapping[str, str]) -> pl.DataFrame:
    x, y, width, height = (
        table.numbers(roles[f"area_{name}"]) for name in ("x", "y", "width", "height")
    )
    name = table.labels(roles["area"])
    corners = {"start_x": x, "start_y": y, "end_x": x + width, "end_y": y + height}
    trial = table.labels(roles["trial"]) if "trial" in roles else None
    areas = pl.DataFrame({"trial": trial, "id": name, "name": name, **corners})
    return areas.unique(["trial", "id"], keep="first", maintain_order=True)


def _screen(text: str) -> Screen | None:
    """From the lines that PyGaze writes when it starts, and after a calibration."""
    pixels = re.search(r"(?i)resolution\W+([1-9]\d+) ?x ?([1-9]\d+)", text)
    if pixels is None:
        return None
    size = re.search(rf"(?i)display size in cm: *{_SIZE}x{_SIZE}", text)
    distances = re.findall(rf"(?i)distance between participant and display: *{_SIZE}", text)
    width, height = map(float, size.groups()) if size else (0, 0)
    if not (width and height):
        return Screen(int(pixels[1]), int(pixels[2]))
    distance = float(distances[-1]) if distances else 0
    return Screen(int(pixels[1]), int(pixels[2]), width, height, distance or None)
