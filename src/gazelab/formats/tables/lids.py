"""A plain table of the lids' opening over time, with no gaze."""

import re
from collections.abc import Mapping

import polars as pl

from gazelab.core.errors import listing
from gazelab.formats.assembly import PREFIXES, Draft
from gazelab.formats.coordinates import LENGTHS
from gazelab.formats.tables.cells import Header, key
from gazelab.formats.tables.clock import table_clock
from gazelab.formats.tables.plain import one_recording
from gazelab.formats.tables.roles import find_roles, has_gaze, stated_unit
from gazelab.formats.tables.source import TableSource

_ROLES = [f"{prefix}openness" for prefix in PREFIXES]
_GAZE = re.compile("gaze|azimuth|^(left|right|[lr])?(eye)?(dir|direction|forward|po[rg]|pos)[lr]?x")


def recognises(source: TableSource) -> bool:
    mapped = source.options.columns
    roles = [find_roles(header.names, mapped) for header in source.headers]
    return not any(map(has_gaze, roles)) and any(_is_header(h, mapped) for h in source.headers)


def read(source: TableSource) -> Draft:
    mapped = source.options.columns
    table = source.table_under(lambda header: header if _is_header(header, mapped) else None)
    roles = find_roles(table.columns, mapped)
    unused = [name for name in table.columns if _GAZE.search(key(name))]
    if unused and not set(mapped) & set(_ROLES):
        raise source.unusable(
            f"columns such as {listing(unused, 4)} seem to hold gaze, in a layout that gazelab "
            "does not know. Name them, as in `columns={'x': 'GX', 'y': 'GY'}`. To read the lids "
            "alone, name those, as in `columns={'openness': 'NAME'}`"
        )
    table = one_recording(source, table, "participants", roles.get("participant"))
    clock = table_clock(source, table, roles.get("time"))
    lids = {role: table.numbers(roles[role]) for role in _ROLES if role in roles}
    samples = pl.DataFrame({"time": clock.stamps, **lids})
    if "state" in table:
        samples = samples.with_columns(state=table.labels("state").str.to_lowercase())
    metadata = {
        "declared_rate_hz": source.options.rate_hz,
        "openness_unit": stated_unit(roles[next(iter(lids))], LENGTHS),
    }
    return Draft("table", clock.unit, samples, origin=clock.origin, metadata=metadata)


def _is_header(header: Header, mapped: Mapping[str, str]) -> bool:
    roles = find_roles(header.names, mapped)
    # Spaces also split a title, so there the line must name the time as well.
    is_sure = "time" in roles or (header.separator != " " and "onset" not in roles)
    return is_sure and set(mapped) <= set(roles) and any(role in roles for role in _ROLES)
