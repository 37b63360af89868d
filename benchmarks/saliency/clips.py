"""The six clips of the Beihang video database (Xu et al. 2017), with 32 observers' fixations."""

from pathlib import Path

import h5py
import polars as pl

from gazelab.saliency.data import ViewedStimulus

FOLDER = Path(__file__).resolve().parents[3] / "shared" / "data" / "saliency" / "video"
VIDEO_INDEX = {
    "BQMall": 14,
    "RaceHorsesD": 18,
    "BQSquare": 19,
    "BlowingBubbles": 20,
    "BasketballPass": 21,
    "FourPeople": 22,
}


def load_clips(names=VIDEO_INDEX, folder=FOLDER):
    """A `ViewedStimulus` for each. Their pixels per degree are not known."""
    with h5py.File(folder / "video_database.mat") as file:
        columns = ["observer", "video", "onset", "duration", "x", "y"]
        table = pl.DataFrame(file["video_database/fixdata"][()].T, schema=columns, orient="row")
    table = table.with_columns(pl.col("onset", "duration") / 1000, pl.col("observer").cast(int))
    return [
        ViewedStimulus.of(folder / "videos" / f"{name}.avi", table.filter(video=VIDEO_INDEX[name]))
        for name in names
    ]
