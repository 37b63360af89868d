"""The public infrared eye pictures, and which of them guided the pupil detector's design."""

from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
import polars as pl

DATA = Path(__file__).resolve().parents[3] / "shared" / "data"
EYES = DATA / "eyes"
CLOSED_SHARES = {"pupilcore_1": 0.173, "pupilcore_3": 0.206, "pupilcore_5": 0.080}


@dataclass
class Still:
    grey: np.ndarray
    x: float
    y: float
    held_out: bool


def stills(name):
    """Neighbouring pictures are alike, so runs of 25 or a whole sequence are held out."""
    labels = pl.read_csv(EYES / name / "labels.csv").select("file", "cx", "cy")
    for index, (file, x, y) in enumerate(labels.rows()):
        held_out = "pattern0" in file if name == "pupil_itu" else index // 25 % 2 == 1
        yield Still(cv2.imread(str(EYES / name / file), cv2.IMREAD_GRAYSCALE), x, y, held_out)


def video_labels(name):
    return pl.read_csv(EYES / "videos" / f"{name}_labels.csv")["pupil"]
