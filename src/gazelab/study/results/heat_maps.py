"""Where the group looked, added up one recording at a time."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

import numpy as np
import polars as pl

from gazelab.core.arrays import Floats
from gazelab.core.errors import listing
from gazelab.core.file_names import natural_order
from gazelab.events.measures.summary import gaze_density
from gazelab.report.study_report import GroupMap
from gazelab.study.cache import AnalysedRecording
from gazelab.study.design import Design
from gazelab.study.settings import Settings

MOST_SCENES, _MOST_LEVELS, _CELLS = 12, 4, 120
_EDGES = ("left", "right", "top", "bottom")


def group_maps(
    analysed: Sequence[AnalysedRecording], design: Design, settings: Settings
) -> tuple[list[GroupMap], int]:
    """Maps of the scenes that most people saw, each person weighing alike; and the scene count."""
    parts = [
        table.with_columns(recording=pl.lit(one.name))
        for one in analysed
        if (table := one.table("scenes")) is not None
    ]
    if not parts:
        return [], 0
    by_name = {one.name: one for one in analysed}
    few = [
        name
        for name in design.factors
        if 1 < design.trials[name].drop_nulls().n_unique() <= _MOST_LEVELS
    ]
    labels = design.trials.filter(~pl.col("excluded")).select(
        "participant", "recording", "trial", level=few[0] if few else pl.lit(None, pl.String)
    )
    viewings = pl.concat(parts).join(labels, ["recording", "trial"], maintain_order="left")
    if len(apart := viewings.filter(pl.col("scene").is_null())):
        design.notes.append(
            f"No group heat map has the gaze of {listing(apart['participant'].unique().sort())}: "
            "browser windows differ, and nothing says how large theirs was or what lay where. "
            "Record the stimulus as a target, or the variables window_width and window_height."
        )
    viewings = viewings.drop_nulls("scene")
    # With no screen to go by, one frame has to serve everyone's raw positions.
    viewings = viewings.with_columns(
        pl.when("on_screen").then(edge).otherwise(pl.median(edge).over("scene")) for edge in _EDGES
    )
    viewings = viewings.join(
        _looked_at(viewings, by_name), ["recording", "viewing"], "semi", maintain_order="left"
    )
    scenes = viewings.group_by("scene", maintain_order=True).agg(
        pl.first("stimulus", "image", "label", "shape", *_EDGES),
        people=pl.n_unique("participant"),
        levels=pl.col("level").drop_nulls().n_unique(),
    )
    ranked = scenes.sort(
        pl.col("image").is_null(),
        pl.col("levels") == 0,  # Fillers, which everyone sees, have no condition.
        -pl.col("people").cast(int),
        maintain_order=True,
    )
    chosen = ranked.head(MOST_SCENES)
    viewings = viewings.join(chosen, "scene", "semi", maintain_order="left")
    sums: dict[tuple[str, str | None], list[Floats]] = defaultdict(list)
    people: dict[tuple[str, str | None], int] = defaultdict(int)
    for _, own in viewings.group_by("participant", maintain_order=True):
        for key, density in _densities(own, by_name):
            sums[key] = [sum(sums[key], density)]
            people[key] += 1
    maps = []
    for scene in chosen.iter_rows(named=True):
        levels = sorted((k[1] for k in sums if k[0] == scene["scene"] and k[1]), key=natural_order)
        shape = scene["shape"] or (scene["bottom"] - scene["top"]) / (
            scene["right"] - scene["left"]
        )
        image = settings.stimuli / scene["image"] if settings.stimuli and scene["image"] else None
        name = scene["image"] or scene["stimulus"] or "The whole screen"
        for level in [None, *(levels if scene["levels"] > 1 else [])]:
            if (key := (scene["scene"], level)) in sums:
                maps.append(
                    GroupMap(name, level, people[key], sums[key][0], shape, image, scene["label"])
                )
    return maps, len(scenes)


def _looked_at(viewings: pl.DataFrame, by_name: dict[str, AnalysedRecording]) -> pl.DataFrame:
    """`recording, viewing` of those with a look inside their frame."""
    inside = pl.col("x").is_between("left", "right") & pl.col("y").is_between("top", "bottom")
    keys = ("recording", "viewing")
    parts = (
        pl.DataFrame(by_name[name].table("looks"))
        .join(own, "viewing")
        .filter(inside)
        .select(keys)
        .unique()
        for (name,), own in viewings.group_by("recording")
    )
    return pl.concat([viewings.select(keys).clear(), *parts])


def _densities(
    viewings: pl.DataFrame, by_name: dict[str, AnalysedRecording]
) -> Iterator[tuple[tuple[str, str | None], Floats]]:
    """One participant's, for each scene and for each level that they saw it in."""
    looks = pl.concat(
        pl.DataFrame(by_name[name].table("looks")).join(own, "viewing", maintain_order="left")
        for (name,), own in viewings.group_by("recording", maintain_order=True)
    )
    left, right, top, bottom = map(pl.col, _EDGES)
    looks = looks.with_columns(
        x=(pl.col("x") - left) / (right - left), y=(pl.col("y") - top) / (bottom - top)
    )
    twice = pl.concat(
        [looks.with_columns(level=pl.lit(None, pl.String)), looks.drop_nulls("level")]
    )
    for (scene, level), own in twice.group_by("scene", "level", maintain_order=True):
        sigma = np.median(own["sigma_x", "sigma_y"].to_numpy(), axis=0)
        if (density := gaze_density(own, (0, 1, 0, 1), sigma, _CELLS)).any():
            yield (scene, level), density
