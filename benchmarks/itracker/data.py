"""The two data sets of the comparisons. Caches and runs are kept in a folder that you name."""

from benchmarks.itracker.people import write_people
from gazelab.itracker import find_recordings, open_dataset
from tests.camera.recordings import DATA, LAPTOP, laptop

INTEL = DATA.parent / "models" / "gaze-estimation-adas-0002"


def simulated(work):
    return open_dataset(find_recordings(write_people(work / "people")), work / "cache")


def laptop_sittings(work):
    """Three sittings. The first, which is short, is for the curves and for choosing defaults."""
    parts = {"train": laptop(441, 990), "val": laptop(2, 127), "test": laptop(131, 400)}
    frames, targets = zip(*((part.frames, part.targets) for part in parts.values()), strict=True)
    sources = find_recordings(frames, targets, splits=list(parts), screen=LAPTOP)
    return open_dataset(sources, work / "cache")
