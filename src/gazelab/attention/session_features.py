"""What the learned session detector sees of each frame: gaze differences and pooled scores."""

from dataclasses import replace

import polars as pl

from gazelab.wearable import Footage, without_head_motion


def frame_table(footage: Footage, motion: pl.DataFrame) -> pl.DataFrame:
    """A row per scene frame: `frame`, `time`, and the gaze as `x`, `y` in pixels, null if lost.

    `world_x`, `world_y` are the gaze in degrees with the head's motion taken out. Only their
    differences mean something.
    """
    times = footage.scene.times
    steady = replace(footage, recording=without_head_motion(footage.recording, motion))
    gaze, world = footage.gaze_at(times), steady.gaze_at(times) / footage.px_per_degree
    columns = dict(zip(("x", "y", "world_x", "world_y"), [*gaze.T, *world.T], strict=True))
    table = pl.DataFrame({"time": times, **columns}, nan_to_null=True)
    return table.select(pl.int_range(pl.len()).alias("frame"), pl.all())
