"""A density or scanpaths drawn over their picture."""

import cv2
import numpy as np
import polars as pl
from matplotlib import colormaps

from gazelab.core.arrays import Image
from gazelab.saliency.maps import Map, resized, shrunk, size_of

_HEAT_CELLS = 250_000
_DIMMED = 0.7


def draw_density(image: Image, density: Map) -> Image:
    """The dimmed image under a heat map, from clear through violet to yellow at the peak."""
    size = size_of(image)
    small = resized(density, shrunk(size_of(density), _HEAT_CELLS))
    levels = np.sqrt(np.linspace(0, 1, 1024))
    cover = np.clip(2 * (levels - 0.08), 0, 0.68)[:, None]
    tint = colormaps["inferno"](0.15 + 0.8 * levels)[:, :3] * cover
    through = np.repeat(_DIMMED * (1 - cover), 3, axis=1)
    index = (small * (1023 / small.max())).astype(int)
    # Whole numbers keep a picture of 50 megapixels within a few hundred megabytes.
    tables = ((255 * part).astype(np.uint8) for part in (tint, through))
    added, kept = (resized(table.take(index, axis=0), size) for table in tables)
    return np.asarray(cv2.add(cv2.multiply(image, kept, scale=1 / 255), added), dtype=np.uint8)


def draw_scanpaths(image: Image, scanpaths: pl.DataFrame, long_side: int = 1200) -> Image:
    """Each `scanpath` in its own colour, with numbered fixations, on the image at `long_side`."""
    scale = long_side / max(image.shape[:2])
    size = max(1, round(image.shape[1] * scale)), max(1, round(image.shape[0] * scale))
    canvas = cv2.convertScaleAbs(resized(image, size), alpha=_DIMMED)
    font, radius = cv2.FONT_HERSHEY_SIMPLEX, 13
    for number, path in enumerate(scanpaths.partition_by("scanpath")):
        colour = [255 * part for part in colormaps["Set2"](number % 8)[:3]]
        points = (path.select("x", "y").to_numpy() * scale).round().astype(np.int32)
        cv2.polylines(canvas, [points], False, colour, 2, cv2.LINE_AA)
        for (x, y), label in zip(points.tolist(), path["fixation"].cast(str), strict=True):
            cv2.circle(canvas, (x, y), radius, colour, -1, cv2.LINE_AA)
            (across, up), _ = cv2.getTextSize(label, font, 0.5, 1)
            cv2.putText(canvas, label, (x - across // 2, y + up // 2), font, 0.5, 0, 1, cv2.LINE_AA)
    return np.asarray(canvas, dtype=np.uint8)
