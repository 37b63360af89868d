"""Gazepoint's `all_gaze` and `fixations` exports."""

import re

import polars as pl

from gazelab.core.units import Unit
from gazelab.formats.assembly import EYES, Draft, lose, runs, stacked, trials_of
from gazelab.formats.stamps import end_to_end
from gazelab.formats.tables.cells import TypedTable
from gazelab.formats.tables.source import TableSource

_TIME = r"time\d*"  # The name holds the date: TIME(2022/09/19 13:34:49.156).
_COLUMNS = (_TIME, "[bf]pogx", "[bf]pogy")
_WANTED = f"{_TIME}|[bflr]pog.*|[lr]p(mm|mmv|d|v)|bkid|user|cnt|media(id|name)"


def recognises(source: TableSource) -> bool:
    return source.has_columns(*_COLUMNS)


def read(source: TableSource) -> Draft:
    table = source.table(*_COLUMNS, wanted=_WANTED)
    time = table.need(_TIME, "TIME")
    table = table.where(table.numbers(time).is_not_null())
    media = table.labels(name) if (name := table.find("medianame", "mediaid")) else None
    # The clock starts again with each item of media.
    clock = end_to_end(source, table.numbers(time), "s", media)
    fixations = _fixations(table, clock)
    date = re.search(r"\((.+)\)", time)
    draft = Draft("gazepoint", "s", unit=Unit.FRACTION, origin=0, date=date and date[1])
    draft.metadata = {
        "manufacturer": "Gazepoint",
        "pupil_unit": "mm" if table.find("[lr]pmm") else "px",
    }
    draft.tables["vendor_events"] = fixations
    if len(fixations) == len(table):  # The export of fixations has one row of each.
        return draft
    samples = draft.samples = _samples(table, clock)
    if "bkid" in table:
        blinks = runs(samples.select("time", blink=table.numbers("bkid").replace(0, None)), "blink")
        blinks = (
            blinks.select("onset", "offset", kind=pl.lit("blink"), eye=pl.lit("both"))
            if len(blinks)
            else blinks
        )
        draft.tables["vendor_events"] = stacked([fixations, blinks])
    if "user" in table:  # A value stays in the column until the next is set.
        said = runs(samples.select("time", text=table.labels("user")), "text")
        draft.tables["messages"] = said.select(time="onset", text="text")
    if media is not None:
        draft.tables["trials"] = trials_of(samples, media, media)
    return draft


def _samples(table: TypedTable, clock: pl.DataFrame) -> pl.DataFrame:
    # FPOG is the output of the fixation filter; BPOG is gaze.
    table.need("bpogx", "BPOGX")
    groups = [({"x": "bpogx", "y": "bpogy"}, "bpogv")]
    for eye in EYES:
        size, valid = ("pmm", "pmmv") if table.find("[lr]pmm") else ("pd", "pv")
        groups.append(({f"{eye}_{axis}": f"{eye[0]}pog{axis}" for axis in "xy"}, f"{eye[0]}pogv"))
        groups.append(({f"{eye}_pupil": eye[0] + size}, eye[0] + valid))
    samples = clock.select("time", "block")
    for columns, flag in groups:
        samples = samples.with_columns(
            table.numbers(column).alias(name) for name, column in columns.items() if column in table
        )
        if flag in table:
            samples = lose(samples, table.numbers(flag) == 0, *columns)
    return samples


def _fixations(table: TypedTable, clock: pl.DataFrame) -> pl.DataFrame:
    names = [f"fpog{name}" for name in ("x", "y", "s", "d", "id", "v")]
    if not all(name in table for name in names):
        return pl.DataFrame()
    # The last row of a fixation has its full duration and its final position.
    rows = clock.with_columns(table.numbers(name) for name in names).filter(pl.col("fpogv") == 1)
    onset = pl.col("fpogs") + pl.col("shift")
    last = rows.unique(["block", "fpogid"], keep="last", maintain_order=True)
    events = last.select(onset=onset, offset=onset + pl.col("fpogd"), x="fpogx", y="fpogy")
    return events.with_columns(kind=pl.lit("fixation"), eye=pl.lit("both"))
