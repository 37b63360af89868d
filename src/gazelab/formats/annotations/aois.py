"""Areas of interest from a typed table, an EyeLink .ias file, a LabelMe drawing, or a folder."""

import json
import math
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import polars as pl

from gazelab.core.errors import InputError
from gazelab.formats.annotations.design import as_typed
from gazelab.formats.source import Source
from gazelab.formats.tables.cells import (
    MAX_BYTES,
    MAX_TITLE_LINES,
    TypedTable,
    key,
    possible_headers,
    split_table,
    unix_lines,
)

AOI_SCHEMA = pl.Schema(
    {
        "name": pl.String(),
        "shape": pl.String(),
        "x": pl.List(pl.Float64),
        "y": pl.List(pl.Float64),
        "stimulus": pl.String(),
        "trial": pl.String(),
        **dict.fromkeys(("order", "time", "onset", "offset"), pl.Float64()),
        "participant": pl.String(),
        "relative_to": pl.String(),
    }
)
MAX_CORNERS = 10_000

_Row = dict[str, Any]
_SHAPES = {
    **dict.fromkeys(("rectangle", "rect", "box", "square"), "rectangle"),
    **dict.fromkeys(("ellipse", "circle", "oval"), "ellipse"),
    **dict.fromkeys(("polygon", "poly", "freehand"), "polygon"),
}
_SPELLINGS = {
    "name": ("aoi", "aoiname", "label", "word", "roi", "area", "region"),
    "stimulus": ("image", "media"),
    "participant": ("subject", "participantid", "subjectid"),
    "relative_to": ("relativeto",),
    "x": ("left", "x1", "xmin"),
    "y": ("top", "y1", "ymin"),
    "right": ("x2", "xmax"),
    "bottom": ("y2", "ymax"),
    "width": ("w",),
    "height": ("h",),
    "radius": ("r",),
    "centrex": ("centerx", "cx", "xcenter", "xcentre"),
    "centrey": ("centery", "cy", "ycenter", "ycentre"),
    "points": ("vertices",),
    "onset": ("start",),
    "offset": ("end",),
    "onsetms": ("startms",),
    "offsetms": ("endms",),
}
_ROLES = {spelling: role for role, spellings in _SPELLINGS.items() for spelling in spellings}
_PLACES = ("x", "y", "right", "bottom", "width", "height", "radius", "centrex", "centrey")
_TIMES = ("time", "onset", "offset")
_LABELS = ("stimulus", "trial", "participant", "relative_to")
_EDGES = ("left", "top", "right", "bottom")
_NUMBER = r"[+-]?\d+(?:\.\d+)?"
_IAS = re.compile(
    rf"(?:(?P<onset>{_NUMBER})\s+(?P<offset>{_NUMBER})\s+)?"
    rf"(?:(?P<box>RECTANGLE|ELLIPSE)\s+(?P<id>\d+)(?P<edges>(?:\s+{_NUMBER}){{4}})"
    rf"|FREEHAND\s+(?P<free_id>\d+)(?P<corners>(?:\s+{_NUMBER},\s*{_NUMBER})+))"
    r"(?:\s+(?P<label>.*))?",
    re.IGNORECASE,
)


def read_aois(path: str | Path) -> pl.DataFrame:
    """Read areas of interest. In a folder, each file's name is the stimulus of its areas."""
    path = Path(path)
    if path.is_dir():
        files = sorted(
            file
            for file in path.iterdir()
            if file.suffix.lower() in (".csv", ".tsv", ".ias", ".json") and file.name[0] != "."
        )
        if not files:
            raise InputError(f"{path} holds no .csv, .tsv, .ias or .json file. Check the name.")
        return pl.concat(
            read_aois(file).with_columns(pl.col("stimulus").fill_null(file.stem)) for file in files
        )
    reader = {".ias": _eyelink, ".json": _labelme}.get(path.suffix.lower(), _table)
    rows = [_checked(f"{path}, {place}", row) for place, row in reader(path)]
    if not rows:
        raise InputError(f"{path} lists no areas of interest. Add a row for each.")
    return pl.DataFrame(rows, schema=AOI_SCHEMA).with_columns(as_typed(pl.col("participant")))


def conform_aois(aois: pl.DataFrame) -> pl.DataFrame:
    """A table made in Python, with the columns and the checks of `read_aois`."""
    if absent := [name for name in AOI_SCHEMA.names()[:4] if name not in aois.columns]:
        raise InputError(f"Areas of interest need a column '{absent[0]}'. See gazelab's read_aois.")
    rows = aois.select(name for name in AOI_SCHEMA if name in aois.columns).iter_rows(named=True)
    checked = [_checked(f"Areas of interest, row {n}", row) for n, row in enumerate(rows, 1)]
    return pl.DataFrame(checked, schema=AOI_SCHEMA, strict=False)


def _checked(place: str, row: _Row) -> _Row:
    name, x, y = row["name"], row["x"], row["y"]
    shape = _SHAPES.get(str(row["shape"]).lower())
    if name in (None, ""):
        raise InputError(f"{place}: the area has no name. Give it one.")
    if shape is None:
        raise InputError(
            f"{place}: '{row['shape']}' is no shape. Give rectangle, ellipse or polygon."
        )
    fewest, most = (3, MAX_CORNERS) if shape == "polygon" else (2, 2)
    if not (isinstance(x, list) and isinstance(y, list) and fewest <= len(x) == len(y) <= most):
        needs = f"3 to {most} corners" if shape == "polygon" else "two edges in x and two in y"
        raise InputError(f"{place}: the {shape} '{name}' needs {needs}.")
    if not all(isinstance(value, int | float) and math.isfinite(value) for value in x + y):
        raise InputError(f"{place}: a corner of '{name}' is not a number. Correct it.")
    onset, offset = row.get("onset"), row.get("offset")
    if onset is not None and offset is not None and offset <= onset:
        raise InputError(f"{place}: '{name}' ends before it starts. Check its onset and offset.")
    if shape != "polygon":
        x, y = sorted(x), sorted(y)
    return row | {"shape": shape, "x": [*map(float, x)], "y": [*map(float, y)]}


def _role(header: str) -> str:
    bare = key(re.sub(r"[\s_(\[]+(?:px|pixels|s|sec)[)\]]?$", "", header[:80]))
    return _ROLES.get(bare, bare)


def _read_table(path: Path) -> tuple[TypedTable, dict[str, str]]:
    """The table, and its column for each role. Of two for one role, the first counts."""
    text = _text(path)
    for header in possible_headers(text, MAX_TITLE_LINES):
        by_role = {_role(name): name for name in reversed(header.names)}
        by_role |= {name: name for name in header.names if name == _role(name)}
        is_long = "name" in by_role and by_role.keys() & {"x", "centrex", "points"}
        if is_long or _boxes_in(header.names):
            return split_table(path, text, header, infer_decimal=True), by_role
    raise InputError(
        f"{path}: no header of areas of interest was found. Start with a row such as "
        "name,left,top,right,bottom or name,x,y,width,height or name,points, and save as CSV."
    )


def _boxes_in(columns: list[str]) -> dict[str, list[str]]:
    """For a table of trials with such as target_left and Target Top: each area's four columns."""
    named = {tuple(re.split(r"[_ ](?=[a-z]+$)", column.lower())): column for column in columns}
    names = (parts[0] for parts in named if parts[1:] == ("left",))
    boxes = {name: [named.get((name, edge), "") for edge in _EDGES] for name in names}
    return {name: edges for name, edges in boxes.items() if all(edges)}


def _boxes(table: TypedTable, named: dict[str, str]) -> Iterator[tuple[str, _Row]]:
    labels = _labels(table, named, _LABELS)
    for name, columns in _boxes_in(table.columns).items():
        edges = dict(zip(_EDGES, map(table.numbers, columns), strict=True))
        rows = pl.DataFrame(labels | edges).iter_rows(named=True)
        for line, row in zip(table.lines, rows, strict=True):
            left, top, right, bottom = corners = [row.pop(edge) for edge in _EDGES]
            if corners != [None] * 4:
                box = {"name": name, "shape": "rectangle", "x": [left, right], "y": [top, bottom]}
                yield f"line {line}", row | box


def _labels(table: TypedTable, named: dict[str, str], roles: Iterable[str]) -> dict[str, pl.Series]:
    return {role: table.text(named[role]).replace("", None) for role in roles if role in named}


def _table(path: Path) -> Iterator[tuple[str, _Row]]:
    table, named = _read_table(path)
    if not ("name" in named and named.keys() & {"x", "centrex", "points"}):
        yield from _boxes(table, named)
        return
    columns = {n: table.numbers(named[n]) for n in (*_PLACES, "order") if n in named}
    for name in _TIMES:
        if f"{name}ms" in named:
            columns[name] = table.numbers(named[f"{name}ms"]) / 1000
        elif name in named:
            columns[name] = table.numbers(named[name], could_be_grouped=False)
    columns |= _labels(table, named, ("name", "shape", "points", *_LABELS))
    frame = _without_total(pl.DataFrame(columns))

    polygons: dict[tuple[Any, ...], _Row] = {}
    rows = []
    for line, cells in zip(table.lines, frame.iter_rows(named=True), strict=False):
        given = {name: value for name, value in cells.items() if value is not None}
        row = {name: given.get(name) for name in AOI_SCHEMA}
        if given.keys() & {*_PLACES, "points"} == {"x", "y"} and (
            _SHAPES.get(given.get("shape", "polygon").lower()) == "polygon"
        ):
            # A row without a size is one corner of the polygon of its name.
            which = tuple(value for name, value in row.items() if name not in ("x", "y", "shape"))
            if which not in polygons:
                polygons[which] = row | {"shape": "polygon", "x": [], "y": []}
                rows.append((f"line {line}", polygons[which]))
            polygons[which]["x"].append(given["x"])
            polygons[which]["y"].append(given["y"])
        else:
            rows.append((f"line {line}", row | _outline(f"{path}, line {line}", given)))
    yield from rows


def _without_total(frame: pl.DataFrame) -> pl.DataFrame:
    """A spreadsheet's row of sums is no area."""
    if len(frame) < 3 or key(frame["name"][-1] or "") not in ("total", "sum"):
        return frame
    places = [frame[name] for name in _PLACES if name in frame and frame[name][-1] is not None]
    summed = all(math.isclose(float(column[:-1].sum()), column[-1]) for column in places)
    return frame[:-1] if summed and not ("points" in frame and frame["points"][-1]) else frame


def _outline(place: str, given: _Row) -> _Row:
    if "points" in given:
        numbers = re.findall(r"[^\s,;()\[\]|]+", given["points"])
        pairs = re.findall(rf"(?<![\d.])({_NUMBER})(?:\s*,\s*|\s+)({_NUMBER})", given["points"])
        if 2 * len(pairs) != len(numbers) or _has_decimal_commas(given["points"]):
            raise InputError(
                f"{place}: cannot read the points '{given['points'][:60]}'. Write pairs with "
                "decimal points, as in 10,20 300.5,20 150,200."
            )
        x, y = ([*map(float, axis)] for axis in zip(*pairs, strict=True)) if pairs else ([], [])
        return {"shape": given.get("shape", "polygon"), "x": x, "y": y}
    outline = {"shape": given.get("shape", "ellipse" if "radius" in given else "rectangle")}
    for axis, far, extent in (("x", "right", "width"), ("y", "bottom", "height")):
        size = 2 * given["radius"] if "radius" in given else given.get(extent)
        centre = given.get(f"centre{axis}", given.get(axis) if "radius" in given else None)
        if axis in given and far in given:
            outline[axis] = [given[axis], given[far]]
        elif size is not None and size <= 0:
            raise InputError(f"{place}: the area's size is {size:g}. Give a positive number.")
        elif size is not None and centre is not None:
            outline[axis] = [centre - size / 2, centre + size / 2]
        elif size is not None and axis in given:
            outline[axis] = [given[axis], given[axis] + size]
        else:
            raise InputError(
                f"{place}: the area's place is incomplete. Give left, top, right and bottom; "
                "or x, y, width and height; or x, y and radius; or points."
            )
    return outline


def _has_decimal_commas(points: str) -> bool:
    """As in `1,5 2,5; 3,5 4,5`, where a comma is a third kind of separator."""
    marks = set(re.findall(r"(?<=\d)[^\d.+-]+(?=[\d+-])", re.sub(r"\s+", " ", points)))
    return "," in marks and len({mark.strip() or " " for mark in marks}) > 2


def _text(path: Path) -> str:
    return unix_lines(Source(path).text(MAX_BYTES))


def _eyelink(path: Path) -> Iterator[tuple[str, _Row]]:
    for number, line in enumerate(map(str.strip, _text(path).splitlines()), 1):
        if not line or line.startswith("#"):
            continue
        match = _IAS.fullmatch(line)
        if match is None:
            raise InputError(
                f"{path}, line {number}: '{line[:60]}' is no interest area. A line reads like "
                "RECTANGLE 1 100 200 300 250 label."
            )
        if match["onset"]:
            raise InputError(
                f"{path}, line {number}: a dynamic area's times count from a message that is not "
                "in this file. Give moving areas as a table with a time column."
            )
        values = [*map(float, re.findall(_NUMBER, match["edges"] or match["corners"]))]
        order = match["id"] or match["free_id"]
        row = {"name": match["label"] or order, "shape": match["box"] or "polygon"}
        yield f"line {number}", row | {"x": values[::2], "y": values[1::2], "order": float(order)}


def _labelme(path: Path) -> Iterator[tuple[str, _Row]]:
    try:
        drawing = json.loads(_text(path))
        for number, shape in enumerate(drawing["shapes"], 1):
            x, y = ([*map(float, axis)] for axis in zip(*shape["points"], strict=True))
            kind = shape.get("shape_type") or "polygon"
            if kind == "circle":
                radius = math.hypot(x[1] - x[0], y[1] - y[0])
                x, y = [x[0] - radius, x[0] + radius], [y[0] - radius, y[0] + radius]
            elif kind == "rectangle":
                x, y = [min(x), max(x)], [min(y), max(y)]
            yield f"shape {number}", {"name": str(shape["label"]), "shape": kind, "x": x, "y": y}
    except (ValueError, LookupError, TypeError, RecursionError) as error:
        raise InputError(
            f"{path} is not a LabelMe drawing ({error!r}). Give the areas as a CSV table."
        ) from error
