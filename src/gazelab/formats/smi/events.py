"""SMI event exports: rows of several kinds, each kind with a header of its own at the top."""

import re
from dataclasses import replace

import polars as pl

from gazelab.formats.assembly import Draft, stacked
from gazelab.formats.smi.samples import declared_rate, fact, message_text, with_tabs
from gazelab.formats.tables.cells import TypedTable, possible_headers, split_table, unix_lines
from gazelab.formats.tables.source import TableSource, names_all

_HEADER = ("eventtype", "start")
_VALUES = {
    "fixation": {"x": "locationx", "y": "locationy"},
    "saccade": {
        "start_x": "startlocx",
        "start_y": "startlocy",
        "end_x": "endlocx",
        "end_y": "endlocy",
        "amplitude": "amplitude",
        "peak_velocity": "peakspeed",
    },
    "blink": {},
}
_EYES = {"L": "left", "R": "right", "B": "both"}


def recognises(source: TableSource) -> bool:
    is_titled = "table header for" in source.head_text.lower()
    return is_titled and with_tabs(source).has_columns(*_HEADER)


def read(source: TableSource) -> Draft:
    text = unix_lines(with_tabs(source).text())
    found = {kind: _rows(source, text, kind) for kind in (*_VALUES, "user")}
    tables = {kind: table for kind, table in found.items() if table is not None}
    said = tables.pop("user", None)
    events = stacked([_events(kind, table) for kind, table in tables.items()])
    unread = len(re.findall(r'(?m)^"?\w+(?: [LRB])?"?[\t,;][" ]*\d+"?[\t,;]', text))
    unread -= len(events) + len(said or ())
    if unread > (not text.endswith("\n")):
        source.note(f"{unread} rows of no known kind are left out.")
    parts = {}
    if said is not None:
        stamps = said.stamps(said.need("start", "Start"))
        words = message_text(said.text(said.need("description", "Description")))
        parts["messages"] = pl.DataFrame({"time": stamps, "text": words})
    if len(events):
        spans = events.drop_nulls("trial").group_by("trial", maintain_order=True)
        parts["trials"] = spans.agg(pl.col("onset").min(), pl.col("offset").max()).with_columns(
            stimulus=pl.lit(fact(text[:4096], "Stimulus"), pl.String)
        )
        parts["vendor_events"] = events.drop("trial")
    is_glasses = bool(len(events)) and (events["eye"] == "both").all()
    metadata = {
        "manufacturer": "SMI",
        "declared_rate_hz": declared_rate(text[:4096]),
        "head_mounted": is_glasses or None,
    }
    return Draft(
        "smi_events", "us", tables=parts, date=fact(text[:4096], "Date"), metadata=metadata
    )


def _rows(source: TableSource, text: str, kind: str) -> TypedTable | None:
    """The rows of one kind, under their header. Other lines are emptied to keep line numbers."""
    title = re.search(rf"(?i)table header for {kind}.*\n", text[: 2**16])
    if title is None:
        return None
    below = possible_headers(text[title.end() :], 3)
    header = next((header for header in below if names_all(header, _HEADER)), None)
    if header is None:
        raise source.damaged(f"no column names follow '{title[0].strip()}'")
    lines_above = text.count("\n", 0, title.end())
    header = replace(header, line=header.line + lines_above, end=header.end + title.end())
    body = re.sub(rf'(?im)^(?!"?{kind}).+', "", text[header.end :])
    if kind == "user":  # Its last cell is free text, which may hold the separator.
        mark, cells = header.separator, len([name for name in header.names if name]) - 1
        body = re.sub(
            rf'(?m)^((?:[^\n{mark}]*[{mark}]){{{cells}}})([^"\n].*)',
            lambda row: row[1] + '"' + row[2].rstrip(mark).replace('"', '""') + '"',
            body,
        )
    whole = source.whole_rows(text[: header.end] + body, header)
    return split_table(source.path, whole, header, infer_decimal=True)


def _events(kind: str, table: TypedTable) -> pl.DataFrame:
    letter = table.text(table.need("eventtype", "Event Type")).str.slice(-1).str.to_uppercase()
    values = {
        name: table.numbers(column)
        for name, form in _VALUES[kind].items()
        if (column := table.find(form))
    }
    return pl.DataFrame(
        {
            "eye": letter.replace_strict(_EYES, default=None, return_dtype=pl.String),
            "onset": table.stamps(table.need("start", "Start")),
            "offset": table.stamps(table.need("end", "End")),
            "trial": table.labels(table.need("trial|set", "Trial")),
            **values,
        }
    ).with_columns(kind=pl.lit(kind))
