"""Each viewing of a stimulus, in a frame in which its gaze can be added to that of others."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import polars as pl

from gazelab import media
from gazelab.core.errors import GeometryError
from gazelab.core.file_names import is_video
from gazelab.core.units import Unit
from gazelab.events.measures.analysis import Analysis
from gazelab.events.measures.looks import LOOKING
from gazelab.events.measures.stimuli import (
    Bounds,
    Place,
    is_in_browser,
    place_among,
    place_stimulus,
    read_stimulus,
    screen_bounds,
)
from gazelab.events.measures.stimuli.presentations import Presentation
from gazelab.events.measures.trials import split_by_trial

_WINDOW = r"(?i)(window|viewport|inner|browser|screen)[-_ .]?{}([-_ .]?px)?"
_AROUND_AREAS = 0.1


@dataclass(frozen=True)
class Frame:
    """Looks in frames of one `kind` add up, once each frame's `bounds` are laid on the other's.

    `kind` is None if nothing relates these positions to another recording's. `bounds` are None
    where positions are added as they are. `image` is what the frame holds, at `place`.
    """

    kind: str | None
    bounds: Bounds | None = None
    label: str = ""
    image: Path | None = None
    place: Place | None = None
    problem: GeometryError | None = None


@dataclass(frozen=True, eq=False)
class Viewing:
    """A presentation with the fixations and pursuit during it."""

    presentation: Presentation
    frame: Frame
    looks: pl.DataFrame


def looks_of(analysis: Analysis, *, samples: bool = False) -> pl.DataFrame:
    """The fixations and pursuit that have a place. With `samples`, each sample is a look."""
    looks = analysis.events.filter(pl.col("kind").is_in(LOOKING))
    if samples and (rate := analysis.recording.rate_hz):
        looks = analysis.recording.samples.select(
            "x", "y", kind=pl.lit(LOOKING[0]), onset="time", offset=pl.col("time") + 1 / rate
        )
    return looks.drop_nulls(["x", "y"])


def viewings_of(analysis: Analysis, *, samples: bool = False) -> Iterator[Viewing]:
    """Those that have a look. With `samples`, each sample is one."""
    if analysis.events.is_empty():
        return
    looks = looks_of(analysis, samples=samples)
    parts = split_by_trial(looks, analysis.presentations.table).partition_by("trial", as_dict=True)
    areas = analysis.recording.interest_areas
    by_trial = areas.partition_by("trial", as_dict=True)
    windows = _windows(analysis.trials)
    for number, presentation in enumerate(analysis.presentations.each):
        if (own := parts.get((str(number),))) is not None:
            shown = by_trial.get((presentation.trial,), by_trial.get((None,), areas.clear()))
            yield Viewing(
                presentation,
                _frame(analysis, presentation, shown, windows.get(presentation.trial)),
                own,
            )


def frame_of(analysis: Analysis, presentation: Presentation) -> Frame:
    """For one presentation, whether or not it has a look."""
    areas = analysis.recording.interest_areas
    own = areas.filter(trial=presentation.trial)
    shown = own if len(own) else areas.filter(pl.col("trial").is_null())
    return _frame(analysis, presentation, shown, _windows(analysis.trials).get(presentation.trial))


def looks_inside(looks: pl.DataFrame, bounds: Bounds) -> pl.DataFrame:
    return looks.filter(pl.col("x").is_between(*bounds[:2]), pl.col("y").is_between(*bounds[2:]))


def _frame(
    analysis: Analysis, presentation: Presentation, areas: pl.DataFrame, window: Bounds | None
) -> Frame:
    recording, place, problem = analysis.recording, presentation.place, None
    in_browser, screen = is_in_browser(recording), screen_bounds(recording)
    if file := analysis.image_of(presentation.stimulus):
        size = image_size(file)
        place = place or (place_among(areas, size) if in_browser else None)
        if place or not in_browser or (screen and (analysis.placement or areas.is_empty())):
            try:
                bounds, _ = place_stimulus(file, size, recording, analysis.placement, place)
                return Frame("image", bounds, image=file, place=place)
            except GeometryError as error:
                problem = error
    if in_browser and len(areas):
        x, y = (areas[axis].explode().to_numpy() for axis in "xy")
        across, down = (_AROUND_AREAS * (axis.max() - axis.min()) for axis in (x, y))
        if across and down:
            bounds = x.min() - across, x.max() + across, y.min() - down, y.max() + down
            names = sorted(areas["name"].fill_null(""))
            return Frame(f"areas {names}", bounds, f"aligned on {', '.join(names)[:30]}")
    if window and recording.unit == Unit.PX and (in_browser or not screen):
        return Frame("window", window, "scaled to each window")
    if in_browser and not screen:
        return Frame(None)
    size_px = recording.screen and f"{recording.screen.width_px} x {recording.screen.height_px} px"
    return Frame(f"{recording.unit} {screen} {place}", screen, size_px or "", problem=problem)


def _windows(trials: pl.DataFrame) -> dict[str, Bounds]:
    """By trial, where its variables give the window's size."""
    # A window that does not fill the screen is the better guide.
    columns = sorted(trials.columns, key=lambda name: name.lower().startswith("screen"))
    names = [
        next((name for name in columns if re.fullmatch(_WINDOW.format(side), name)), "")
        for side in ("width", "height")
    ]
    if not all(names):
        return {}
    sizes = trials.select("trial", pl.col(names).cast(pl.Float64, strict=False).forward_fill())
    return {trial: (0, w, 0, h) for trial, w, h in sizes.drop_nulls().iter_rows() if w > 0 < h}


def image_size(file: Path) -> tuple[int, int]:
    return _size(file, file.stat().st_mtime_ns)


@lru_cache(maxsize=100_000)
def _size(file: Path, _changed: int) -> tuple[int, int]:
    if is_video(file):
        return media.Video(file).size()
    height, width = read_stimulus(file).shape[:2]
    return width, height
