"""Long closures in webcam videos of small, dim eyes behind glasses.

python -m benchmarks.fatigue.webcam_closures

No public video here has such closures, so they are made: the deepest frame of each blink that the
tracker finds after the first 10 s is held for 2 s. The untouched videos, in which people follow a
target up and down, show the false alarms.
"""

import numpy as np
import polars as pl

from gazelab import Recording
from gazelab.camera import Tracker, track
from gazelab.camera.face.eyes import CLOSED_OPENNESS, TYPICAL_OPEN_GAP, blinking
from gazelab.fatigue.alarm import Alarm
from gazelab.fatigue.perclos import closures
from tests.camera.recordings import DESKTOP, PURSUIT_RUNS, pursuit

FPS, HELD_FRAMES, FROM_S = 30, 60, 10


def with_held_frames(samples):
    """The samples as `track` would give them, and the time at the end of each hold."""
    runs = samples.with_columns(run=pl.col("state").rle_id()).filter(state="closed")
    deepest = runs.group_by("run").agg(pl.col("frame").get(pl.col("lid_gap").arg_min()))["frame"]
    held = deepest.filter(deepest > FROM_S * FPS).sort().to_numpy()
    repeats = np.ones(len(samples), int)
    repeats[held] = HELD_FRAMES
    gaps = np.repeat(samples["lid_gap"].to_numpy(), repeats)
    times = np.arange(len(gaps)) / FPS
    state = np.where(blinking(times, gaps, TYPICAL_OPEN_GAP), "closed", "open")
    columns = {"time": times, "lid_gap": gaps, "openness": np.minimum(gaps / TYPICAL_OPEN_GAP, 1)}
    longer = pl.DataFrame(columns | {"state": state}).with_columns(x=None, y=None)
    return longer, (np.cumsum(repeats)[held] - 1) / FPS


def microsleeps(samples):
    return closures(Recording(samples)).filter(kind="microsleep")


def rings(samples):
    """The times at which the alarm reports a microsleep. A stream has no `blinking`."""
    alarm = Alarm()
    return [
        time
        for time, lids in samples.select("time", "openness").rows()
        if alarm.update(time, lids, "closed" if lids < CLOSED_OPENNESS else "open").level
        == "microsleep"
    ]


def score(samples):
    longer, ends = with_held_frames(samples)
    found, rung = microsleeps(longer).select("onset", "offset").rows(), set(rings(longer))
    at_ends = longer.filter(pl.col("time").is_in(ends.tolist()))
    return {
        "held": len(ends),
        "by a fixed P80": (at_ends["openness"] <= 0.2).sum(),
        "found": sum(any(onset <= end < offset for onset, offset in found) for end in ends),
        "rung": len(rung & set(ends)),
        "false": len(microsleeps(samples)),
        "frames rung falsely": len(rings(samples)),
    }


def main():
    for run in PURSUIT_RUNS:
        print(run, score(track(pursuit(run).frames, Tracker(screen=DESKTOP)).samples), flush=True)


if __name__ == "__main__":
    main()
