"""Where markers lie on a surface: a table or Pupil's definitions; and those that Player found."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import msgpack
import numpy as np
import polars as pl

from gazelab.core.arrays import Floats
from gazelab.core.errors import InputError
from gazelab.formats.pupil_labs.core import recording_file
from gazelab.formats.source import Source
from gazelab.formats.tables.cells import TypedTable, key, read_typed_table

Marker = tuple[str, int]
"""Its family and its id."""
Markers = dict[Marker, Floats]
"""Each marker's four corners: clockwise, from the top left of the marker as OpenCV draws it."""

DEFAULT_FAMILY = "tag36h11"
FAMILIES = {f"tag{name}": f"DICT_APRILTAG_{name}" for name in ("16h5", "25h9", "36h10", "36h11")}
FAMILIES |= {f"aruco{n}x{n}": f"DICT_{n}X{n}_1000" for n in range(4, 8)}
FAMILIES["aruco"] = "DICT_ARUCO_ORIGINAL"
"""OpenCV's name for each."""

_FROM_APRILTAG = [1, 0, 3, 2]
_CORNERS = [f"{axis}{n}" for n in range(4) for axis in "xy"]
_ID = re.compile("(marker|tag)?id|marker|tag")
_FEWEST_PIXELS = 100


@dataclass(frozen=True, eq=False)
class MarkerLayout:
    """Markers on a surface of `size`. `in_pixels` is false where that is a mere 1 x 1.

    Unless it `knows_turns`, each marker's corners may start at any of the four.
    """

    name: str
    markers: Markers
    size: Floats
    in_pixels: bool = True
    knows_turns: bool = True


def family_named(name: str) -> str | None:
    """From spellings such as 36h11, AprilTag_36h11, DICT_4X4_50 or aruco4x4."""
    spelled = re.sub(r"^(dict)?(apriltag|tag|aruco)?", "", key(name))
    if match := re.fullmatch(r"([4-7])x\1(50|100|250|1000)?", spelled):
        return f"aruco{match[1]}x{match[1]}"
    if key(name) in ("aruco", "arucooriginal", "dictarucooriginal"):
        return "aruco"
    return f"tag{spelled}" if f"tag{spelled}" in FAMILIES else None


def read_layouts(path: Path) -> list[MarkerLayout]:
    """The surfaces in Pupil's `surface_definitions_v01`, or in a table."""
    source = Source(path)
    if b"surfaces" in source.head[:30] and source.head[0] >> 4 == 8:  # A map in msgpack
        with source.parsing():
            layouts = [*_pupil_layouts(source)]
    else:
        table = read_typed_table(path, ("id",), lambda n: "id" if _ID.fullmatch(key(n)) else n)
        column = table.find("surface(name)?")
        names = table.labels(column) if column else pl.Series([None] * len(table), dtype=pl.String)
        names = names.forward_fill().fill_null(path.stem)
        plain = pl.first().str.normalize("NFKC").str.to_lowercase().str.strip_chars_end(".")
        names = names.to_frame().select(pl.first().first().over(plain)).to_series()
        layouts = [
            _table_layout(table.where(names == name), name)
            for name in names.unique(maintain_order=True)
        ]
    if not layouts:
        raise InputError(f"{path} defines no surface. Add its markers.")
    return layouts


def read_found_markers(gaze_file: Path) -> tuple[list[Markers], Floats] | None:
    """The markers that Pupil Player found in each frame, and the frames' times on Pupil's clock."""
    cache, stamps = (
        recording_file(Source(gaze_file), name)
        for name in ("square_marker_cache", "world_timestamps.npy")
    )
    if cache is None or stamps is None:
        return None
    with stamps.parsing():
        times = np.load(stamps.path).astype(float).ravel()
    with cache.parsing():
        stored = msgpack.unpackb(cache.content(), strict_map_key=False)["marker_cache_unfiltered"]
        frames = [
            {
                (tag[0], tag[1]): np.array(tag[6], dtype=float)[_FROM_APRILTAG]
                for tag, *_ in frame or ()
            }
            for frame in stored
        ]
    if len(frames) != len(times):
        raise cache.damaged(f"{len(frames)} frames, for {len(times)} stamps")
    return frames, times


def _pupil_layouts(source: Source) -> Iterator[MarkerLayout]:
    for surface in msgpack.unpackb(source.content(2**24), strict_map_key=False)["surfaces"]:
        size = np.array([surface["real_world_size"][axis] for axis in "xy"], dtype=float)
        in_pixels = bool(size.min() >= _FEWEST_PIXELS)
        size = size.round() if in_pixels else np.ones(2)
        markers = {}
        for marker in surface["reg_markers"]:
            *_, family, number = ["", *str(marker.get("uid", "legacy")).split(":")]
            if family not in FAMILIES:
                raise source.unusable(
                    f"the surface '{surface['name']}' has markers of kind '{family or number}'. "
                    f"Use one of {', '.join(FAMILIES)}, or give a picture of it as `reference`"
                )
            # Pupil counts from the bottom left.
            corners = np.array(marker["verts_uv"], dtype=float)[_FROM_APRILTAG]
            markers[family, int(number)] = (corners * [1, -1] + [0, 1]) * size
        if markers:
            yield MarkerLayout(str(surface["name"]), markers, size, in_pixels)


def _table_layout(table: TypedTable, name: str) -> MarkerLayout:
    def numbers(*columns: str) -> Floats:
        found = [table.need(f"{column}(px)?", column) for column in columns]
        values = np.stack([table.numbers(column).to_numpy() for column in found], axis=1)
        refuse(~np.isfinite(values).all(axis=1), f"it needs {', '.join(columns)}. Fill it in")
        return values

    def refuse(faulty: object, reason: str) -> None:
        if len(rows := np.flatnonzero(np.asarray(faulty))):
            raise InputError(f"{table.path}, line {table.lines[int(rows[0])]}: {reason}.")

    ids = table.numbers(table.need(_ID.pattern, "id")).to_numpy()
    refuse(~(ids >= 0) | (np.nan_to_num(ids, posinf=0.5) % 1 != 0), "give a whole number as id")
    column = table.find("family|dictionary")
    typed = table.labels(column).forward_fill() if column else [None] * len(table)
    families = [family_named(one or DEFAULT_FAMILY) or "" for one in typed]
    refuse([not one for one in families], f"the family is none of {', '.join(FAMILIES)}")
    markers = [*zip(families, map(int, ids), strict=True)]
    refuse(
        [one in markers[:row] for row, one in enumerate(markers)],
        "this marker is listed twice. Use each one once on a surface",
    )
    if table.find("x0(px)?"):
        corners = numbers(*_CORNERS).reshape(-1, 4, 2)
    else:
        x, y, side = numbers("x", "y", "size").T
        refuse(side <= 0, "the size is not above 0. Give the side of the black square")
        square = np.array([[0, 0], [1, 0], [1, 1], [0, 1]])
        corners = np.stack([x, y], axis=1)[:, None] + side[:, None, None] * square
    (ax, ay), (bx, by) = (corners[:, 2] - corners[:, 0]).T, (corners[:, 3] - corners[:, 1]).T
    refuse(ax * by == ay * bx, "the corners enclose nothing. List them around the marker")
    corners = np.where((ax * by > ay * bx)[:, None, None], corners, corners[:, _FROM_APRILTAG])
    size = corners.max(axis=(0, 1))
    if table.find("(surface)?width(px)?"):
        sides = (table.need(f"(surface)?{side}(px)?", side) for side in ("width", "height"))
        size = np.array([table.numbers(side).max() or 0 for side in sides], dtype=float)
    if not (np.isfinite(size).all() and size.min() >= 2):
        raise InputError(
            f"{table.path}: the surface '{name}' is {size[0]:g} x {size[1]:g}. Give all lengths in "
            "pixels or millimetres, with its width and height."
        )
    return MarkerLayout(name, dict(zip(markers, corners, strict=True)), size.round(), True, False)
