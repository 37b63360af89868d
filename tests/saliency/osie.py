"""OSIE's photographs with their fixations, in a fixed split."""

from pathlib import Path

import numpy as np
import polars as pl
from scipy.io import loadmat

from gazelab.saliency import ViewedStimulus

FOLDER = Path(__file__).resolve().parents[3] / "shared" / "data" / "saliency" / "osie"
SPLITS = {"train": range(400), "validation": range(400, 500), "test": range(500, 600)}
SIZE = (800, 600)
PX_PER_DEGREE = 24


def load_osie(*splits):
    """The stimuli of `train`, `validation` or `test`. Settings are never chosen on `test`."""
    entries = loadmat(FOLDER / "eye" / "fixations.mat", simplify_cells=True)["fixations"]
    return [_viewed(entries[index]) for split in splits for index in SPLITS[split]]


def _viewed(entry):
    # The file counts from 1 and puts whole numbers at the pixels' centres.
    rows = [
        (f"{observer:02}", x - 0.5, y - 0.5, duration / 1000)
        for observer, seen in enumerate(entry["subjects"])
        for x, y, duration in np.column_stack([seen["fix_x"], seen["fix_y"], seen["fix_duration"]])
    ]
    fixations = pl.DataFrame(rows, ["observer", "x", "y", "duration"], orient="row")
    path = FOLDER / "stimuli" / entry["img"]
    return ViewedStimulus.of(path, fixations, size=SIZE, px_per_degree=PX_PER_DEGREE)
