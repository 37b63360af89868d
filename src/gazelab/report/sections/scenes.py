"""Scanpaths and heat maps, a pair for each stimulus or trial."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl
from PIL import Image

from gazelab.core.file_names import is_video
from gazelab.core.recording import Recording
from gazelab.core.units import Unit
from gazelab.events.measures.analysis import Analysis
from gazelab.events.measures.looks import LOOKING
from gazelab.events.measures.stimuli import (
    Bounds,
    Place,
    data_bounds,
    place_stimulus,
    screen_bounds,
)
from gazelab.events.measures.stimuli.presentations import Presentation
from gazelab.events.measures.stimuli.viewings import (
    Frame,
    image_size,
    looks_inside,
    looks_of,
    viewings_of,
)
from gazelab.events.measures.summary import gaze_density, heat_sigma
from gazelab.events.measures.trials import stimulus_parts
from gazelab.report.formatting import count
from gazelab.report.page import Block, Folded, Picture, Section, Text
from gazelab.report.plots.scene import (
    Stimulus,
    heat_colours,
    load_stimulus,
    plot_aois,
    plot_heat_map,
    plot_scanpath,
    plot_scene,
)
from gazelab.report.plots.style import BLUE, new_figure, panels, title

MOST_SCENES = 12
SCENE_BYTES = 1_500_000
"""Beyond this, a page of the default length gets no further scene."""
_UNFOLDED, _HEAT_PX = 3, 480
_FILM_FRAMES, _FILM_REACH_S = 6, 0.2


@dataclass(frozen=True)
class _Viewing:
    analysis: Analysis
    trial: str
    stimulus: str | None
    frame: Frame
    events: pl.DataFrame
    presentation: Presentation


def scene_section(analyses: Sequence[Analysis], most: int | None = None) -> Section | None:
    """Viewings of one stimulus share a heat map. For several recordings, only those are shown."""
    viewings = [viewing for analysis in analyses for viewing in _viewings(analysis)]
    heading = "Scanpaths and heat maps"
    if not viewings:
        return Section(heading, [_raw_gaze(analyses[0])]) if _has_only_gaze(analyses) else None
    # One name in two folders of one recording is two stimuli. Between recordings, it is one.
    paths = {(id(v.analysis), stimulus_parts(v.stimulus)) for v in viewings if v.stimulus}
    uses = Counter((owner, parts[0]) for owner, parts in paths)
    twins = {name for (_, name), number in uses.items() if number > 1}
    groups: dict[object, list[_Viewing]] = {}
    for viewing in viewings:
        if viewing.frame.problem:
            raise viewing.frame.problem
        frame = viewing.frame.kind or id(viewing.analysis)
        if viewing.stimulus:
            parts = stimulus_parts(viewing.stimulus)
            which = (
                parts if parts[0] in twins else parts[0],
                viewing.analysis.image_of(viewing.stimulus),
            )
            groups.setdefault((which, frame), []).append(viewing)
        elif len(analyses) == 1:
            groups.setdefault(viewing.trial, []).append(viewing)
    scenes = list(groups.values())
    if len(analyses) > 1:
        scenes = [scene for scene in scenes if len({id(v.analysis) for v in scene}) > 1]
    elif len(scenes) > 1 and not any(viewing.stimulus for viewing in viewings):
        scenes.insert(0, viewings)
    # Those with an image go first, so that a run of instruction screens cannot crowd them out.
    scenes.sort(key=lambda scene: scene[0].analysis.image_of(scene[0].stimulus) is None)
    if not scenes or most == 0:
        return None

    pictures: list[Block] = []
    size = 0
    for scene in scenes[: most or MOST_SCENES]:
        file = scene[0].frame.image
        picture = (
            _film(scene, file)
            if file and is_video(file)
            else _scene(scene, named=len(analyses) > 1)
        )
        pictures.append(picture)
        size += len(picture.uri)
        if most is None and size > SCENE_BYTES:
            break
    blocks = pictures[:_UNFOLDED]
    if rest := pictures[_UNFOLDED:]:
        blocks.append(Folded(f"{len(rest)} more", rest))
    if len(scenes) > len(pictures):
        blocks.append(Text(f"These are {len(pictures)} of {len(scenes):,}: `scenes` shows more."))
    key = "Fixations run from dark to light, and a circle's area is its duration."
    if all(analysis.is_coarse for analysis in analyses):
        key = "Each circle is a sample, and they run from dark to light."
    key += " Each heat map shows looking time, scaled to its own peak."
    if any((analysis.events["kind"] == "pursuit").any() for analysis in analyses):
        key += " Green lines are smooth pursuit."
    if any(analysis.recording.metadata.get("head_mounted") for analysis in analyses):
        key += " Positions are in the scene camera's frame, which moves with the head."
    return Section(heading, [Text(key), *blocks])


def screen_section(analysis: Analysis) -> Section | None:
    """All of a recording's looks in one heat map, which is quick since it has no axes."""
    recording, looks = analysis.recording, looks_of(analysis, samples=analysis.is_coarse)
    screen = screen_bounds(recording)
    if (looks_inside(looks, screen) if screen else looks).is_empty():
        return None
    left, right, top, bottom = bounds = screen or data_bounds(looks)
    colours = heat_colours(gaze_density(looks, bounds, heat_sigma(recording, bounds)))
    heat = Image.fromarray((255 * colours).astype(np.uint8))
    shape = float(np.clip(_height_to_width(recording, bounds, None), 0.1, 2))
    width = round(min(1, 0.45 / shape) * _HEAT_PX)
    heat = Image.alpha_composite(Image.new("RGBA", heat.size, "#e6eaf0"), heat)
    page = Image.new("RGB", (_HEAT_PX, round(width * shape)), "white")
    page.paste(heat.resize((width, page.height), Image.Resampling.BILINEAR))
    caption = (
        f"Looking time over {'the whole frame' if screen else 'the range of the gaze'}: x from "
        f"{left:.4g} to {right:.4g} and y from {top:.4g} down to {bottom:.4g} ({recording.unit})."
    )
    return Section("Heat map", [Picture.of_image(page, caption)])


def _viewings(analysis: Analysis) -> Iterator[_Viewing]:
    for one in viewings_of(analysis, samples=analysis.is_coarse):
        shown = one.presentation
        yield _Viewing(analysis, shown.trial, shown.stimulus, one.frame, one.looks, shown)


def _frame(
    analysis: Analysis, points: pl.DataFrame, file: Path | None, place: Place | None = None
) -> tuple[Bounds, Stimulus | None]:
    recording = analysis.recording
    stimulus = load_stimulus(file, recording, analysis.placement, place=place) if file else None
    return screen_bounds(recording) or (
        stimulus.bounds if stimulus else data_bounds(points)
    ), stimulus


def _laid_on(viewing: _Viewing, target: Bounds | None) -> pl.DataFrame:
    """The looks where they would be, had their frame been at `target`."""
    looks, own = viewing.events.select("kind", "onset", "offset", "x", "y"), viewing.frame.bounds
    if not (own and target):
        return looks
    return looks.with_columns(
        (pl.col(axis) - own[n]) * (target[n + 1] - target[n]) / (own[n + 1] - own[n]) + target[n]
        for axis, n in (("x", 0), ("y", 2))
    )


def _height_to_width(recording: Recording, bounds: Bounds, stimulus: Stimulus | None) -> float:
    """Fractions of the frame are not square, so the screen or the image gives their shape."""
    left, right, top, bottom = bounds
    if recording.unit == Unit.FRACTION and recording.screen:
        return recording.screen.height_px / recording.screen.width_px
    if recording.unit == Unit.FRACTION and stimulus:
        return float(stimulus.image.shape[0] / stimulus.image.shape[1])
    return (bottom - top) / (right - left)


def _scene(viewings: Sequence[_Viewing], *, named: bool) -> Picture:
    usual = np.median([len(viewing.events) for viewing in viewings])
    first = next(viewing for viewing in viewings if len(viewing.events) >= usual)
    analysis, looks = first.analysis, first.analysis.looks
    pooled = pl.concat([_laid_on(viewing, first.frame.bounds) for viewing in viewings])
    # Without a screen, every trial gets the same frame, so that they can be compared.
    everywhere = analysis.events.filter(pl.col("kind").is_in(LOOKING)).select("x", "y")
    if looks is not None:
        everywhere = pl.concat([everywhere, looks.areas.select("x", "y").explode("x", "y")])
    bounds, stimulus = _frame(analysis, everywhere, first.frame.image, first.frame.place)
    shape = _height_to_width(analysis.recording, bounds, stimulus)
    height = float(np.clip(4.2 * shape + 0.55, 2, 5.5))
    picture, (path, heat) = panels(height, [None] * 2, left_in=0.45, below_in=0.25)
    overview = len(viewings) > 1 and not first.stimulus
    drawn = pl.concat([viewing.events for viewing in viewings]) if overview else first.events
    plot_scanpath(path, drawn, bounds, stimulus)
    is_seen = (
        len(looks_inside(looks_inside(pooled, bounds), stimulus.bounds if stimulus else bounds)) > 0
    )
    if is_seen:
        plot_heat_map(heat, pooled, bounds, stimulus, heat_sigma(analysis.recording, bounds))
    heat.set_visible(is_seen)
    for axes in (path, heat):
        axes.set(aspect="auto", box_aspect=shape)
        if looks is not None and not overview:
            plot_aois(axes, looks.areas.filter(trial=first.trial))
    title(path, f"Scanpath ({analysis.recording.unit})")
    title(heat, "Heat map")

    fixations = count(
        len(pooled.filter(kind="fixation")), "sample" if analysis.is_coarse else "fixation"
    )
    trial = f"trial {first.trial}" + (f" of {analysis.name}" if named else "")
    if overview:
        caption = f"All {len(viewings)} trials: {fixations}."
    elif len(viewings) > 1 and is_seen:
        caption = f"{first.stimulus}: the scanpath of {trial}, and the heat map of "
        caption += f"all {len(viewings)} viewings ({fixations})"
        is_moved = len({viewing.frame.bounds for viewing in viewings}) > 1
        caption += ", moved to where it was in that trial." if is_moved else "."
    else:
        which = f"Trial {first.trial}" if len(analysis.trials) > 1 else "The recording"
        other = first.stimulus if first.stimulus != first.trial else None
        caption = f"{', '.join(filter(None, [which, other]))}: {fixations}."
    if not is_seen:
        caption += (
            f" No gaze fell on the {'image' if stimulus else 'screen'}: there is no heat map."
        )
    return Picture.of(picture, f"{caption} {stimulus.note if stimulus else ''}".strip(), "webp")


def _film(viewings: Sequence[_Viewing], file: Path) -> Picture:
    """Some of a video's frames, each with the looks that were under way while it showed."""
    from gazelab.media import Video
    from gazelab.report.replay.playback import frame_onsets

    first, video = viewings[0], Video(file)
    times, bounds = video.times(), first.frame.bounds
    assert bounds is not None
    clocks = [frame_onsets(one.analysis.recording, one.presentation, times) for one in viewings]
    ends = (one.presentation.offset for one in viewings)
    played = max(map(np.searchsorted, clocks, ends))
    chosen = [*dict.fromkeys(int((n + 0.5) * played / _FILM_FRAMES) for n in range(_FILM_FRAMES))]
    images = video.images_at(chosen)
    shape = images[0].shape[0] / images[0].shape[1]
    columns = 3 if shape < 1 else _FILM_FRAMES
    rows = -(-len(chosen) // columns)
    picture = new_figure(rows * (9.3 / columns * min(shape, 3) + 0.35))
    placed = [_laid_on(one, bounds) for one in viewings]
    for place, (index, image) in enumerate(zip(chosen, images, strict=True), 1):
        near = pl.concat(
            looks.filter(
                pl.col("onset") < at + _FILM_REACH_S, pl.col("offset") > at - _FILM_REACH_S
            )
            for looks, at in zip(placed, (clock[index] for clock in clocks), strict=True)
        )
        (small := Image.fromarray(image)).thumbnail((640, 640))
        axes = picture.add_subplot(rows, columns, place)
        plot_scene(axes, bounds, Stimulus(np.asarray(small), bounds))
        size = 90 if len(viewings) < 5 else 30
        axes.scatter(near["x"], near["y"], size, "#e11e3c", alpha=0.8, edgecolors="white", zorder=3)
        axes.set(aspect="auto", box_aspect=shape, xticks=[], yticks=[])
        title(axes, f"{times[index]:.1f} s")
    analysis = first.analysis
    note = place_stimulus(
        file, image_size(file), analysis.recording, analysis.placement, first.frame.place
    )[1]
    caption = (
        f"{first.stimulus}: the looks within {_FILM_REACH_S:g} s of each of these frames, in "
        f"{count(len(viewings), 'viewing')}. 'gazelab replay' shows them all. {note}"
    )
    return Picture.of(picture, caption.strip(), "webp")


def _has_only_gaze(analyses: Sequence[Analysis]) -> bool:
    return len(analyses) == 1 and analyses[0].recording.samples["x"].is_not_null().any()


def _raw_gaze(analysis: Analysis) -> Picture:
    points = analysis.recording.samples.select("x", "y").drop_nulls()
    name = analysis.trials["stimulus"][0] if len(analysis.trials) == 1 else None
    picture = new_figure(4.5)
    axes = picture.subplots()
    plot_scene(axes, *_frame(analysis, points, analysis.image_of(name)))
    axes.plot(
        *points.to_numpy().T, ".", color=BLUE, markersize=3, alpha=0.5, scalex=False, scaley=False
    )
    return Picture.of(picture, "There are no fixations to draw, so these are the samples.", "webp")
