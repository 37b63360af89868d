"""The error after the person moves: calibrated in some sittings, and tracked in the others.

python -m benchmarks.camera.postures

Default settings, in cm. A frame with no answer counts as the screen's centre. "Stated" is the mean
of the frames' own `error`.
"""

import warnings

import numpy as np
import polars as pl

from gazelab.camera import Tracker, calibrate, errors_against, track
from gazelab.core.errors import GazelabWarning
from tests.camera.recordings import POSTURES, postures


def score(screen, sittings, calibrated):
    """The mean error, the stated one and the centre's, in the sittings that did not calibrate."""
    used = [each for number, each in enumerate(sittings, 1) if number in calibrated]
    frames, targets = [each.frames for each in used], [each.targets for each in used]
    tracker = Tracker(calibrate(frames, targets, screen) if used else None, screen=screen)
    tables = []
    for number, each in enumerate(sittings, 1):
        if number not in calibrated:
            recording = track(each.frames, tracker)
            stated = recording.samples["error"] * screen.width_cm / screen.width_px
            tables.append(errors_against(recording, each.targets).with_columns(stated=stated))
    table = pl.concat(tables)
    error = table["error_cm"].fill_null(table["centre_cm"])
    return error.mean(), table["stated"].mean(), table["centre_cm"].mean()


def main():
    warnings.simplefilter("ignore", GazelabWarning)
    protocols = {
        "each of the first four sittings": [{1}, {2}, {3}, {4}],
        "sittings 1, 3 and 5 together": [{1, 3, 5}],
        "none": [set()],
    }
    print("calibration", *POSTURES, "mean", sep=" | ")
    for name, choices in protocols.items():
        scores = [
            np.mean([score(screen, postures(folder), chosen) for chosen in choices], axis=0)
            for folder, screen in POSTURES.items()
        ]
        errors, stated, centre = np.transpose(scores)
        for label, row in ((name, errors), ("  stated", stated), ("  screen's centre", centre)):
            print(label, *(f"{value:.2f}" for value in (*row, row.mean())), sep=" | ", flush=True)


if __name__ == "__main__":
    main()
