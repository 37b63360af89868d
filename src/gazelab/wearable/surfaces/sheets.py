"""Markers to print, or to show around a screen's content, with their layout."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import PIL.Image
import polars as pl
from PIL import ImageDraw, ImageFont

from gazelab.core.arrays import Image
from gazelab.core.errors import InputError
from gazelab.core.outputs import Destination, Kind, Output, Outputs, write_result
from gazelab.core.provenance import provenance
from gazelab.formats.annotations.markers import (
    DEFAULT_FAMILY,
    FAMILIES,
    MarkerLayout,
    family_named,
)
from gazelab.formats.tables.output import save_table
from gazelab.media.frames import MAX_FRAME_PIXELS
from gazelab.media.images import read_stimulus
from gazelab.wearable.surfaces.markers import dictionary_of

LAYOUT = Kind("layout of markers", (".csv",))
_SHEET, _BORDER = Kind("sheet of markers", (".pdf", ".png")), Kind("border of markers", (".png",))
_PAGE_MM, _PAGE_MARGIN_MM, _PX_PER_MM = (210, 279), 10, 12  # It fits both A4 and Letter.
_BORDER_SHARE = 0.085  # A marker's side, of the screen's shorter one


def write_markers(
    path: str | Path,
    *,
    screen_px: tuple[int, int] | None = None,
    picture: str | Path | None = None,
    family: str = DEFAULT_FAMILY,
    first_id: int = 0,
    size_mm: float = 45,
    overwrite: bool = False,
) -> list[Path]:
    """Write a sheet of markers to cut out, or a border of eight for a screen.

    Args:
        path: A .pdf or .png for a sheet, and a .png for a border. A border's layout goes beside it
            as a .csv, to give to `map_gaze` as `tags`.
        screen_px: The screen's width and height. It asks for a border, whose middle is clear.
        picture: An image to fit into the border. The layout is then in this image's pixels.
        family: Such as "tag36h11" or "aruco4x4".
        first_id: Give each surface ids of its own.
        size_mm: The side of a sheet's markers.
        overwrite: Also replace files that are not gazelab's own results of this kind.

    Returns:
        The files.

    Examples:
        >>> [file.name for file in write_markers("border.png", screen_px=(1280, 720))]
        ['border.png', 'border.csv']
    """
    if not (known := family_named(family)):
        raise InputError(f"`family` is '{family}'. Give one of: {', '.join(FAMILIES)}.")
    outputs = Outputs(picture, overwrite=overwrite)
    made = provenance({"family": known, "first_id": first_id}, {})
    if screen_px is None:
        if picture is not None:
            raise InputError("A `picture` goes into a screen's border. Give `screen_px` too.")
        output = outputs.claim(path, _SHEET)
        with write_result(output, made) as scratch:
            _sheet(known, first_id, size_mm).save(scratch, dpi=(25.4 * _PX_PER_MM,) * 2)
        return [output.path]
    output = outputs.claim(path, _BORDER)
    table = outputs.claim(output.path.with_suffix(".csv"), LAYOUT)
    image, layout = _border(known, first_id, screen_px, picture and Path(picture), output.path.stem)
    with write_result(output, made) as scratch:
        image.save(scratch)
    write_layouts([layout], table)
    return [output.path, table.path]


def write_layouts(
    layouts: Sequence[MarkerLayout], path: Destination, *, overwrite: bool = False
) -> None:
    """Store markers' places as the table that `map_gaze` takes as `tags`.

    Args:
        layouts: Such as `SurfaceGaze.layouts`, after mapping with `corners`.
        path: A .csv file.
        overwrite: Also replace a file that is not gazelab's own layout.
    """
    output: Output = Outputs(overwrite=overwrite).claim(path, LAYOUT)
    names = [f"{axis}{n}" for n in range(4) for axis in "xy"]
    rows = [
        {"surface": layout.name, "width": layout.size[0], "height": layout.size[1]}
        | {"family": family, "id": number}
        | dict(zip(names, corners.ravel().round(4).tolist(), strict=True))
        for layout in layouts
        for (family, number), corners in sorted(layout.markers.items())
    ]
    save_table(pl.DataFrame(rows), output, provenance({}, {}))


def _marker(family: str, number: int, side: float) -> Image:
    """With whole pixels to a cell, so at most `side`."""
    dictionary = dictionary_of(family)
    if not 0 <= number < (count := len(dictionary.bytesList)):
        raise InputError(f"{family} has the ids 0 to {count - 1}, not {number}. Change `first_id`.")
    cells = dictionary.markerSize + 2
    return np.asarray(dictionary.generateImageMarker(number, int(side // cells) * cells))


def _sheet(family: str, first_id: int, size_mm: float) -> PIL.Image.Image:
    if not 10 <= size_mm <= 125:
        raise InputError(f"`size_mm` is {size_mm:g}. Give 10 to 125, which fits the page.")
    page = PIL.Image.new("L", (_PAGE_MM[0] * _PX_PER_MM, _PAGE_MM[1] * _PX_PER_MM), "white")
    side, margin = size_mm * _PX_PER_MM, _PAGE_MARGIN_MM * _PX_PER_MM
    tile, pen = round(1.4 * side), ImageDraw.Draw(page)
    columns, rows = ((length - 2 * margin) // tile for length in page.size)
    for place in range(min(columns * rows, len(dictionary_of(family).bytesList))):
        left, top = margin + place % columns * tile, margin + place // columns * tile
        marker = _marker(family, first_id + place, side)
        inset = (tile - len(marker)) // 2
        page.paste(PIL.Image.fromarray(marker), (left + inset, top + inset))
        pen.rectangle((left, top, left + tile, top + tile), outline=190, width=2)
        font = ImageFont.load_default(max(inset // 4, 12))
        pen.text((left + 8, top + tile - 6), f"{family} {first_id + place}", 150, font, "ld")
    return page


def _border(
    family: str, first_id: int, screen: tuple[int, int], picture: Path | str | None, name: str
) -> tuple[PIL.Image.Image, MarkerLayout]:
    size = np.array(screen)
    if size.min() < 240 or size.prod(dtype=float) > MAX_FRAME_PIXELS:
        raise InputError(f"The screen is {size[0]} x {size[1]}. Give its pixels, as in 1920x1080.")
    side = len(_marker(family, first_id, _BORDER_SHARE * size.min()))
    margin = side // 4
    band = side + 2 * margin
    image = PIL.Image.new("RGBA", screen, "white")
    image.paste((255, 255, 255, 0), (band, band, screen[0] - band, screen[1] - band))
    around = [(0, 0), (1, 0), (2, 0), (2, 1), (2, 2), (1, 2), (0, 2), (0, 1)]
    square, markers = np.array([[0.0, 0], [1, 0], [1, 1], [0, 1]]), {}
    for number, place in enumerate(around, first_id):
        corner = margin + (size - band) * place // 2
        image.paste(PIL.Image.fromarray(_marker(family, number, side)), tuple(corner.tolist()))
        markers[family, number] = corner + side * square
    if not picture:
        return image, MarkerLayout(name, markers, size.astype(float))
    content = PIL.Image.fromarray(read_stimulus(picture))
    own = np.array(content.size, dtype=float)
    shown = (own * ((size - 2 * band) / own).min()).round().astype(int).clip(1)
    corner = (size - shown) // 2
    image.putalpha(255)
    image.paste(
        content.resize(tuple(shown.tolist()), PIL.Image.Resampling.LANCZOS), tuple(corner.tolist())
    )
    markers = {one: (corners - corner) * own / shown for one, corners in markers.items()}
    return image, MarkerLayout(Path(picture).stem, markers, own)
