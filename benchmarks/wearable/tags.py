"""Mapping by markers, against Pupil Player's own export and against labelled tags.

python -m benchmarks.wearable.tags
"""

import cv2
import numpy as np
import polars as pl

from benchmarks.attention.pupil_calibration import DATA
from gazelab.media.images import read_stimulus
from gazelab.wearable import find_markers, map_gaze

PLAYER, MAGAZINE = (DATA / "surfaces" / name for name in ("pupil_player_tags", "magazine_tags"))


def against_player():
    mapped = map_gaze(PLAYER, tags=PLAYER / "surface_definitions_v01").recording
    ours = mapped.samples.with_columns(pl.col("time") + mapped.metadata["clock"]["origin"])
    export = pl.read_csv(PLAYER / "exports/000/surfaces/gaze_positions_on_surface_Surface 1.csv")
    # gazelab reads gaze below Player's own default confidence as lost.
    export = export.filter("on_surf", pl.col("confidence") >= 0.6).sort("gaze_timestamp")
    both = export.join_asof(
        ours, left_on="gaze_timestamp", right_on="time", strategy="nearest", tolerance=1e-6
    )
    miss = np.hypot(both["x"] - both["x_norm"], 1 - both["y"] - both["y_norm"]).to_numpy()
    print(
        f"Pupil Player: {np.isfinite(miss).sum()} of {len(miss)} samples on it are mapped; "
        f"median {np.nanmedian(miss):.5f}, worst {np.nanmax(miss):.5f} of its size"
    )


def magazine():
    for (file,), tags in pl.read_csv(MAGAZINE / "tags.csv").group_by("file", maintain_order=True):
        found = find_markers(cv2.cvtColor(read_stimulus(MAGAZINE / file), cv2.COLOR_RGB2GRAY))
        misses = [
            np.hypot(*(found["tag36h11", number][[1, 0, 3, 2]] - np.reshape(corners, (4, 2))).T)
            for _, number, *corners in tags.rows()
            if ("tag36h11", number) in found
        ]
        print(
            f"{file}: {len(misses)} of {len(tags)} tags and {len(found) - len(misses)} others; "
            f"corners a median {np.median(misses):.1f} px from AprilTag 3's"
        )


if __name__ == "__main__":
    against_player()
    magazine()
