"""One recording's looks on its stimuli, in frames that everyone's can be added up in."""

import warnings
from typing import Any

import numpy as np
import polars as pl

from gazelab.core.errors import GazelabWarning, GeometryError, InputError
from gazelab.core.units import Unit
from gazelab.events.trials import stimulus_key
from gazelab.report.analysis import Analysis
from gazelab.report.frames import image_size, viewings_of
from gazelab.report.scene_plots import data_bounds, screen_bounds
from gazelab.report.scene_section import heat_sigma
from gazelab.study.settings import Settings

_EDGES = ("left", "right", "top", "bottom")


def scene_tables(analysis: Analysis, settings: Settings) -> dict[str, pl.DataFrame]:
    """`looks`, `scenes` with a row for each `viewing`, and `landings` for the saliency model.

    Viewings of one `scene` can be pooled. It is null for those that cannot be.
    """
    recording = analysis.recording
    if recording.metadata.get("head_mounted") or not (viewings := [*viewings_of(analysis)]):
        return {}
    looks = pl.concat(
        one.looks.select("kind", "onset", "offset", "x", "y", viewing=pl.lit(number, pl.Int64))
        for number, one in enumerate(viewings)
    )
    whole = screen_bounds(recording) or data_bounds(looks)
    rows = []
    for number, one in enumerate(viewings):
        frame, stimulus = one.frame, one.showing.stimulus
        if frame.problem:
            warnings.warn(str(frame.problem), GazelabWarning, stacklevel=2)
        left, right, top, bottom = bounds = frame.bounds or whole
        scene = frame.kind and f"{stimulus_key(stimulus) if stimulus else ''} {frame.kind}"
        shape = (bottom - top) / (right - left) if frame.bounds else None
        image = None
        if frame.image and settings.stimuli:
            scene = image = frame.image.relative_to(settings.stimuli).as_posix()
            width, height = image_size(frame.image)
            shape = height / width
        elif recording.screen and recording.unit != Unit.PX:
            shape = recording.screen.height_px / recording.screen.width_px
        sigma = heat_sigma(recording, screen_bounds(recording) or bounds)
        spread = sigma / np.abs([right - left, bottom - top])
        row: dict[str, Any] = {"viewing": number, "trial": one.showing.trial, "stimulus": stimulus}
        row |= {"image": image, "scene": scene, "label": frame.label, "shape": shape}
        row |= {"on_screen": frame.bounds is not None}
        row |= zip(("sigma_x", "sigma_y", *_EDGES), map(float, (*spread, *bounds)), strict=True)
        rows.append(row)
    text = dict.fromkeys(("stimulus", "image", "scene"), pl.String)
    scenes = pl.DataFrame(rows, schema_overrides=text | {"shape": pl.Float64})
    tables = {"looks": looks, "scenes": scenes}
    return tables | _landings(analysis, settings) if settings.saliency else tables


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
