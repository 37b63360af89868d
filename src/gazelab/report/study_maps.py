"""A study's group heat maps."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import Image as Pillow

from gazelab.core.arrays import Floats
from gazelab.events.stimuli import read_stimulus
from gazelab.report.page import Picture
from gazelab.report.scene_plots import plot_density
from gazelab.report.stimuli import Stimulus
from gazelab.report.style import literal, new_figure, title

_IN_A_ROW, _KEPT_PX = 3, 700
_WHOLE = (0.0, 1.0, 0.0, 1.0)


@dataclass(frozen=True, eq=False)
class GroupMap:
    """The density of `people`'s looks at a scene, in one `level` or in all.

    It covers the image, or else what `frame` describes. `shape` is its height over its width.
    """

    scene: str
    level: str | None
    people: int
    density: Floats
    shape: float
    image: Path | None
    frame: str = ""


def map_pictures(maps: Sequence[GroupMap]) -> Iterator[Picture]:
    for start in range(0, len(maps), _IN_A_ROW):
        row = maps[start : start + _IN_A_ROW]
        columns = max(2, min(len(maps), _IN_A_ROW))
        shapes = [float(np.clip(one.shape, 0.2, 1.6)) for one in row]
        figure = new_figure(0.55 + 9.3 / columns * max(shapes))
        for place, (one, shape) in enumerate(zip(row, shapes, strict=True), 1):
            axes = figure.add_subplot(1, columns, place)
            plot_density(axes, one.density, _WHOLE, _behind(one.image) if one.image else None)
            axes.set(aspect="auto", box_aspect=shape, xticks=[], yticks=[])
            who = "everyone" if one.level is None else literal(one.level)
            title(axes, f"{literal(one.scene)}\n{who}, n = {one.people}")
        names = (f"{one.scene} ({one.frame})" if one.frame else one.scene for one in row)
        yield Picture.of(figure, "; ".join(dict.fromkeys(names)), "webp")


def _behind(file: Path) -> Stimulus:
    image = Pillow.fromarray(read_stimulus(file))
    image.thumbnail((_KEPT_PX, _KEPT_PX))
    return Stimulus(np.asarray(image), _WHOLE)
