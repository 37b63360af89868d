"""Samples per CPU second beside REMoDNaV, and time and memory on long recordings.

OMP_NUM_THREADS=1 python -m benchmarks.events.speed
"""

import time
import tracemalloc

import numpy as np
import polars as pl

from benchmarks.events import peers
from benchmarks.printing import print_row
from gazelab import Recording, Screen, detect_events
from gazelab.simulate.gaze_signal import Viewer, simulate_gaze
from gazelab.simulate.gaze_signal_tracker import TrackerModel
from tests.events.datasets import gazecom, lund


def cpu_seconds(work, items, repeats=3):
    """The best of a few passes."""
    passes = []
    for _ in range(repeats):
        start = time.process_time()
        for item in items:
            work(item)
        passes.append(time.process_time() - start)
    return min(passes)


def beside_remodnav():
    everything = lund()
    sets = {
        "Lund2013, the 34 (1 to 10 s each)": [t for t in everything if "MN" in t.labels],
        "Lund2013, over a minute each": [t for t in everything if t.time[-1] > 60],
        "GazeCom (20 s each)": gazecom(),
    }
    print_row("Thousand samples per CPU second", ["gazelab", "REMoDNaV", "ratio"])
    for name, trials in sets.items():
        count = sum(len(trial.time) for trial in trials)
        ours = cpu_seconds(lambda trial: detect_events(trial.recording), trials)
        theirs = cpu_seconds(peers.remodnav_events, trials)
        cells = (count / ours / 1000, count / theirs / 1000)
        print_row(name, [*(f"{cell:.0f}" for cell in cells), f"{theirs / ours:.1f}"])


def long_recordings():
    print_row("Simulated", ["CPU s", "extra MB"])
    screen = Screen(1920, 1080, 53.0, 30.0, 65.0)
    for rate, minutes in ((30, 60), (1000, 6), (1000, 60), (2000, 60)):
        made = simulate_gaze(60, Viewer(pursuit_share=0.1), TrackerModel(rate_hz=rate))
        minute = screen.deg_to_px(made.recording.samples.select("x", "y").to_numpy())
        x, y = np.tile(minute.T, minutes)
        samples = pl.DataFrame({"time": np.arange(len(x)) / rate, "x": x, "y": y})
        recording = Recording(samples, screen=screen)
        seconds = cpu_seconds(detect_events, [recording], repeats=1)
        tracemalloc.start()
        detect_events(recording)
        _, peak = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        print_row(f"{minutes} minutes at {rate} Hz", [f"{seconds:.1f}", f"{peak / 1e6:.0f}"])


if __name__ == "__main__":
    beside_remodnav()
    long_recordings()
