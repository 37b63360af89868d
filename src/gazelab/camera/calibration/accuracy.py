"""Comparing tracked gaze with where the participant is known to have looked."""

import numpy as np
import polars as pl

from gazelab.core.errors import GeometryError
from gazelab.core.recording import Recording


def errors_against(recording: Recording, truth: pl.DataFrame) -> pl.DataFrame:
    """How far tracked gaze was from known places.

    A row for each frame in `truth`, which has `frame`, `x` and `y`.

    It adds `true_x` and `true_y`, and in px and (given the screen's size) cm both the `error`,
    null without gaze, and the `centre` error of always answering the screen's centre.
    """
    screen = recording.screen
    if screen is None:
        raise GeometryError("Scoring needs a recording with its screen, as `track` makes.")
    table = truth.select(pl.col("frame").cast(pl.Int64), true_x="x", true_y="y").join(
        recording.samples.select("frame", "time", "x", "y", "confidence"),
        on="frame",
        how="left",
        maintain_order="left",
    )
    true, tracked = (table.select(xy).to_numpy() for xy in (["true_x", "true_y"], ["x", "y"]))
    for name, misses in (("error", tracked - true), ("centre", screen.centre_px - true)):
        columns = {f"{name}_px": misses}
        if screen.width_cm is not None:
            columns[f"{name}_cm"] = screen.px_to_cm(misses)
        table = table.with_columns(
            pl.Series(column, np.hypot(*values.T), nan_to_null=True)
            for column, values in columns.items()
        )
    return table
