"""Gaze over the screen and its stimulus: scanpaths, heat maps and areas of interest."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import polars as pl
from matplotlib import colormaps, font_manager, patheffects
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection, PatchCollection
from matplotlib.patches import Ellipse, Patch, Polygon, Rectangle
from numpy.typing import ArrayLike
from PIL import Image as Pillow

from gazelab.core.arrays import Floats, Image
from gazelab.core.file_names import is_video
from gazelab.core.recording import Recording
from gazelab.events.measures.aoi import Shape, shapes_of
from gazelab.events.measures.looks import LOOKING
from gazelab.events.measures.stimuli import (
    Bounds,
    Place,
    Placement,
    data_bounds,
    first_place,
    place_stimulus,
    read_behind,
)
from gazelab.events.measures.summary import gaze_density
from gazelab.report.plots.style import INK, KIND_COLOURS, MUTED, RULE, literal

_KEPT_PX = 1400


@dataclass(frozen=True, eq=False)
class Stimulus:
    """An image and its edges in the recording's unit. `note` says what had to be assumed."""

    image: Image
    bounds: Bounds
    note: str = ""


def load_stimulus(
    path: str | Path,
    recording: Recording,
    placement: Placement | None = None,
    *,
    place: Place | None = None,
) -> Stimulus:
    """The image as `placement` says, or at a stated `place`, or where it was first shown.

    Args:
        path: The image's file.
        recording: It gives the screen and the unit.
        placement: How an image of another size than the screen's was shown.
        place: A presentation's place on the screen.

    Returns:
        The `image`, its `bounds` in the recording's unit, and a `note` on what was assumed.
    """
    image = Pillow.fromarray(read_behind(path))
    place = place or first_place(recording, Path(path).name)
    bounds, note = place_stimulus(path, image.size, recording, placement, place)
    note += " Behind it is the video's middle frame." * is_video(path)
    image.thumbnail((_KEPT_PX, _KEPT_PX))
    return Stimulus(np.asarray(image), bounds, note)


_MOST_NUMBERED = 30
_MOST_NAMED = 16
_HALO = [patheffects.withStroke(linewidth=2, foreground="white")]


def plot_scene(
    axes: Axes, bounds: Bounds, stimulus: Stimulus | None = None, *, grey: bool = False
) -> None:
    """The screen with y pointing down, and the stimulus on it, paled so that gaze stands out.

    Args:
        axes: Where to draw.
        bounds: Left, right, top and bottom, as from `screen_bounds`.
        stimulus: A result of `load_stimulus`, to draw behind.
        grey: Take the stimulus's colour out.
    """
    axes.set_facecolor("#f3f5f8")
    if stimulus is not None:
        left, right, top, bottom = stimulus.bounds
        image = np.asarray(
            Pillow.fromarray(stimulus.image).convert("L" if grey else "RGB").convert("RGB")
        )
        axes.imshow(image // 3 * 2 + 80, extent=(left, right, bottom, top), zorder=0)
    axes.set(xlim=bounds[:2], ylim=(bounds[3], bounds[2]), aspect="equal")
    axes.spines[:].set_color(RULE)
    axes.tick_params(color=RULE, labelcolor=MUTED, labelsize=7.5, length=2)
    axes.locator_params(nbins=5)


def plot_scanpath(
    axes: Axes, events: pl.DataFrame, bounds: Bounds | None = None, stimulus: Stimulus | None = None
) -> None:
    """Fixations in order from dark to light, each with an area in proportion to its duration.

    Args:
        axes: Where to draw.
        events: One eye's events, as from `detect_events`.
        bounds: Left, right, top and bottom, in the unit of x and y. By default around the gaze.
        stimulus: A result of `load_stimulus`, to draw behind.
    """
    looks = events.filter(pl.col("kind").is_in(LOOKING)).drop_nulls(["x", "y"]).sort("onset")
    plot_scene(axes, bounds or data_bounds(looks), stimulus)
    fixating = (looks["kind"] == "fixation").to_numpy()
    centres = looks.select("x", "y").to_numpy()
    ends = np.stack([centres, centres], axis=1)
    if not fixating.all():
        moved = looks.select("start_x", "start_y", "end_x", "end_y").to_numpy().reshape(-1, 2, 2)
        ends[~fixating] = moved[~fixating]
    crowding = float(np.clip(40 / max(len(looks), 1), 0.02, 1))
    jumps = np.stack([ends[:-1, 1], ends[1:, 0]], axis=1)
    if stimulus is not None:
        halo = LineCollection(list(jumps), colors="white", linewidths=2, alpha=0.7 * crowding)
        axes.add_collection(halo, autolim=False)
    axes.add_collection(
        LineCollection(list(jumps), colors=INK, linewidths=0.8, alpha=0.6 * crowding**0.5),
        autolim=False,
    )
    pursuit = LineCollection(list(ends[~fixating]), colors=KIND_COLOURS["pursuit"], linewidths=2)
    axes.add_collection(pursuit, autolim=False)
    duration = (looks["offset"] - looks["onset"]).to_numpy()[fixating]
    colours = colormaps["viridis"](np.linspace(0.1, 1, len(duration)))
    axes.scatter(
        centres[fixating, 0],
        centres[fixating, 1],
        s=np.minimum(duration, 2) * 520 * crowding**0.7,
        c=colours,
        alpha=0.8,
        edgecolors="white",
        linewidths=0.7 * crowding**0.5,
        zorder=3,
    )
    if len(duration) <= _MOST_NUMBERED:
        for number, (x, y) in enumerate(centres[fixating], 1):
            style = {"ha": "center", "va": "center", "clip_on": True, "path_effects": _HALO}
            axes.text(x, y, str(number), style, fontsize=7, color=INK, zorder=4)


def plot_heat_map(
    axes: Axes,
    events: pl.DataFrame,
    bounds: Bounds | None = None,
    stimulus: Stimulus | None = None,
    sigma: ArrayLike | None = None,
) -> None:
    """Looking time, blurred by `sigma` in the unit of x and y: a fortieth of the width if None.

    Args:
        axes: Where to draw.
        events: One eye's events, as from `detect_events`.
        bounds: Left, right, top and bottom, in the unit of x and y. By default around the gaze.
        stimulus: A result of `load_stimulus`, to draw behind.
        sigma: The Gaussian's standard deviation: one, or for x and y.
    """
    left, right, _, _ = bounds = bounds or data_bounds(events)
    density = gaze_density(events, bounds, (right - left) / 40 if sigma is None else sigma)
    plot_density(axes, density, bounds, stimulus)


def plot_density(
    axes: Axes, density: Floats, bounds: Bounds, stimulus: Stimulus | None = None
) -> None:
    """A result of `gaze_density`, scaled to its own peak."""
    left, right, top, bottom = bounds
    colours = heat_colours(density, 0.9 if stimulus is None else 0.72)
    axes.imshow(colours, extent=(left, right, bottom, top), interpolation="bilinear", zorder=1)
    plot_scene(axes, bounds, stimulus, grey=True)


def heat_colours(density: Floats, opacity: float = 0.9) -> Floats:
    """RGBA from 0 to 1, clear where nobody looked."""
    level = density / (density.max() or 1)
    colours = colormaps["YlOrRd"](0.12 + 0.8 * level)
    colours[..., 3] = np.clip(1.7 * level**0.6 - 0.08, 0, opacity)
    return np.asarray(colours)


def plot_aois(axes: Axes, aois: pl.DataFrame) -> None:
    """Outline one trial's areas. A moving one is dashed where it starts, with its path.

    Args:
        axes: Where to draw.
        aois: That trial's rows of a table of areas.
    """
    shapes = [*_as_paths(shapes_of(aois))]
    patches = [_patch(shape) for shape in shapes]
    dashes = ["--" if len(shape.times) > 1 else "-" for shape in shapes]
    for colour, width in (("white", 1.8), (INK, 0.8)):
        outlines = PatchCollection(patches, facecolors="none", edgecolors=colour, zorder=2)
        outlines.set(linewidth=width, linestyle=dashes if colour == INK and dashes else "-")
        axes.add_collection(outlines, autolim=False)
    font = font_manager.get_font(font_manager.findfont(font_manager.FontProperties()))
    for shape in shapes:
        if len(shape.times) > 1:
            axes.plot(
                *shape.corners.mean(axis=1).T,
                ":",
                color=INK,
                linewidth=0.9,
                scalex=False,
                scaley=False,
            )
        if len(shapes) <= _MOST_NAMED and all(font.get_char_index(ord(c)) for c in shape.name):
            x, y = shape.corners[0].min(axis=0)
            style = {"va": "bottom", "clip_on": True, "path_effects": _HALO}
            axes.text(x, y, literal(shape.name), style, fontsize=7.5, color=INK, zorder=5)


def _as_paths(shapes: Iterable[Shape]) -> Iterator[Shape]:
    """Still shapes of one name that follow each other are the frames of a moving one."""
    steps: dict[tuple[str, str, int], list[Shape]] = {}
    for shape in shapes:
        if len(shape.times) == 1 and np.isfinite([shape.onset, shape.offset]).all():
            steps.setdefault((shape.name, shape.kind, shape.corners.size), []).append(shape)
        else:
            yield shape
    for frames in steps.values():
        times = np.array([frame.onset for frame in frames])
        if (np.diff(times) > 0).all():
            corners = np.concatenate([frame.corners for frame in frames])
            yield replace(frames[0], corners=corners, times=times)
        else:
            yield from frames


def _patch(shape: Shape) -> Patch:
    corners = shape.corners[0]
    if shape.kind == "polygon":
        return Polygon(corners)
    if shape.kind == "ellipse":
        return Ellipse(tuple(corners.mean(axis=0)), *np.ptp(corners, axis=0))
    return Rectangle(tuple(corners[0]), *np.ptp(corners, axis=0))
