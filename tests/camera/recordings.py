"""The public webcam recordings, split as the published figures require."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl

from gazelab import Screen
from gazelab.camera import calibration_dots

DATA = Path(__file__).resolve().parents[3] / "shared" / "data" / "camera"

IPAD = Screen(2048, 2732, 19.70, 26.29)
LAPTOP = Screen(1920, 1080)
DESKTOP = Screen(2560, 1440, 61.3, 36.6)
POSTURES = {
    "a-dim": Screen(1536, 864, 34.4, 19.4),
    "a-bright": Screen(1470, 924, 29.0, 18.2),
    "b": Screen(1512, 950, 30.2, 19.0),
    "c": Screen(1470, 924, 29.0, 18.2),
}
PURSUIT_RUNS = {
    "A horizontal": 1738772966,
    "A vertical": 1738773281,
    "A both": 1738773752,
    "B horizontal": 1738774660,
    "B vertical": 1738774720,
}


@dataclass
class Labelled:
    """Frames, and a table of `frame`, `x` and `y` for those that are to be used."""

    frames: Path
    targets: pl.DataFrame

    def rows(self, start, stop):
        return Labelled(self.frames, self.targets.filter(pl.col("frame").is_between(start, stop)))


def ipad(n_dots):
    """The calibration and the test part. With no dots, the test is the same as with five."""
    dots = calibration_dots(IPAD, n_dots or 5)
    calibration, test = [], []
    for part in ("training", "test"):
        folder = DATA / "ipad_dots" / part
        targets = pl.read_csv(folder / "pog.csv").with_columns(
            pl.col("x") * IPAD.width_px, pl.col("y") * IPAD.height_px
        )
        points = targets.select("x", "y").to_numpy()
        chosen = pl.Series((np.abs(points[:, None] - dots).max(axis=2) < 1).any(axis=1))
        for split, rows in ((calibration, chosen), (test, ~chosen)):
            if rows.any():
                split.append(Labelled(folder / "rgb", targets.filter(rows)))
    return calibration if n_dots else [], test


def laptop(first_row, last_row):
    """Rows count from 1 in only_face.csv. The first has no realigned label."""
    labels = pl.read_csv(DATA / "laptop_dots" / "labels_realigned.csv")
    targets = labels.select(x="x_px", y="y_px").with_row_index("frame", offset=1)
    return Labelled(DATA / "laptop_dots" / "only_face", targets).rows(first_row - 1, last_row - 1)


def postures(name):
    """Each sitting of one set. Its 16 stills are in the order of their rows."""
    return [
        Labelled(table.parent, pl.read_csv(table).drop("file").with_row_index("frame"))
        for table in sorted(DATA.glob(f"postures/{name}/*/targets.csv"))
    ]


def pursuit(run):
    """One run without its first second."""
    (video,) = DATA.glob(f"pursuit/game_video/*/*{PURSUIT_RUNS[run]}.mp4")
    (log,) = DATA.glob(f"pursuit/game_csv/*/*{PURSUIT_RUNS[run]}.csv")
    targets = pl.read_csv(log).select(frame=pl.col("Frame") - 1, x="GameX", y="GameY")
    return Labelled(video, targets.filter(pl.col("frame") >= 30))
