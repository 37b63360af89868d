"""One recording's looks on its stimuli, in frames that everyone's can be added up in."""

import warnings
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from gazelab.core.errors import GazelabWarning, GeometryError, InputError
from gazelab.events.looks import LOOKING
from gazelab.events.stimuli import place_stimulus, read_stimulus
from gazelab.events.trials import stimulus_key
from gazelab.report.analysis import Analysis
from gazelab.report.scene_plots import data_bounds, screen_bounds
from gazelab.report.scene_section import heat_sigma
from gazelab.study.settings import Settings

_EDGES = ("left", "right", "top", "bottom")


def scene_tables(analysis: Analysis, settings: Settings, version: str) -> dict[str, pl.DataFrame]:
    """`looks`, `scenes` with a row for each trial, and `landings` for the saliency model.

    Trials with one `scene` can be pooled. `version` changes when the stimuli do.
    """
    recording = analysis.recording
    if "events_by_trial" not in analysis.tables or recording.metadata.get("head_mounted"):
        return {}
    looks = analysis.tables["events_by_trial"].filter(pl.col("kind").is_in(LOOKING))
    looks = looks.select("trial", "kind", "onset", "offset", "x", "y").drop_nulls()
    if looks.is_empty():
        return {}
    screen = screen_bounds(recording)
    whole = screen or data_bounds(looks)
    sigma = heat_sigma(recording, whole)
    shape = recording.screen and recording.screen.height_px / recording.screen.width_px
    rows = []
    seen = analysis.trials.join(looks, "trial", "semi", maintain_order="left")
    for trial, stimulus, *during in seen["trial", "stimulus", "onset", "offset"].iter_rows():
        key = stimulus_key(stimulus) if stimulus else ""
        row: dict[str, Any] = {"trial": trial, "stimulus": stimulus, "image": None}
        row |= {
            "scene": f"{key} {recording.unit} {screen}",
            "shape": shape,
            "on_screen": bool(screen),
        }
        bounds = whole
        if settings.stimuli and (file := analysis.image_of(stimulus)):
            try:
                size = _size(file, version)
                bounds, _ = place_stimulus(file, size, recording, analysis.placement, tuple(during))
                name = file.relative_to(settings.stimuli).as_posix()
                row |= {"scene": name, "image": name, "shape": size[1] / size[0], "on_screen": True}
            except GeometryError as error:
                warnings.warn(str(error), GazelabWarning, stacklevel=2)
        spread = sigma / np.abs([bounds[1] - bounds[0], bounds[3] - bounds[2]])
        row |= dict(
            zip(("sigma_x", "sigma_y", *_EDGES), map(float, (*spread, *bounds)), strict=True)
        )
        rows.append(row)
    text = dict.fromkeys(("stimulus", "image"), pl.String)
    scenes = pl.DataFrame(rows, schema_overrides=text | {"shape": pl.Float64})
    tables = {"looks": looks, "scenes": scenes}
    return tables | _landings(analysis, settings) if settings.saliency else tables


@lru_cache(maxsize=100_000)
def _size(file: Path, version: str) -> tuple[int, int]:
    height, width = read_stimulus(file).shape[:2]
    return width, height


def _landings(analysis: Analysis, settings: Settings) -> dict[str, pl.DataFrame]:
    from gazelab.saliency import load_gaze

    try:
        with warnings.catch_warnings(action="ignore", category=GazelabWarning):
            gaze = load_gaze(
                settings.stimuli or "",
                {analysis.name: analysis.recording},
                events=settings.method or "learned",
                **settings.some("trials", "trial_end", "placement"),
            )
    except (InputError, GeometryError) as error:
        warnings.warn(f"It is left out of the saliency comparison. {error}", GazelabWarning, 2)
        return {}
    trials = pl.Series(gaze.trials)
    parts = [
        one.fixations.drop("observer", "viewing").with_columns(
            trial=trials.gather(one.fixations["viewing"]),
            image=pl.lit(one.name),
            px_per_degree=pl.lit(one.px_per_degree, pl.Float64),
        )
        for one in gaze.stimuli
    ]
    return {"landings": pl.concat(parts)}
