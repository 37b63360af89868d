"""An hour of two-channel 500 Hz EOG beside NeuroKit2, and the memory that ten hours take.

OMP_NUM_THREADS=1 python -m benchmarks.fatigue.eog_speed
"""

import multiprocessing
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import edfio
import numpy as np
import polars as pl

from benchmarks.events.speed import cpu_seconds
from benchmarks.fatigue.eog_peers import neurokit
from benchmarks.printing import print_row
from gazelab.core.recording.eog import Eog
from gazelab.fatigue.eog import eog_features
from gazelab.simulate.drowsy import Amplifier, drowsy_session


def an_hour():
    return drowsy_session(amplifier=Amplifier(rate_hz=500)).eog.channels


def beside_neurokit():
    vertical, horizontal = (channel.astype(float) for channel in an_hour())
    ours = cpu_seconds(lambda _: eog_features(Eog(vertical, horizontal, 500)), [0])
    theirs = cpu_seconds(lambda _: neurokit(vertical, 500), [0])
    print_row("CPU seconds for an hour", ["features", "NeuroKit2", "ratio"])
    print_row("", [f"{ours:.2f}", f"{theirs:.2f}", f"{theirs / ours:.1f}"])


def write_hours(folder, hours):
    channels = dict(zip("vh", (np.tile(channel, hours) for channel in an_hour()), strict=True))
    signals = [
        edfio.EdfSignal(values.astype(float), 500, label=name, physical_dimension="uV")
        for name, values in channels.items()
    ]
    edfio.Edf(signals).write(folder / "eog.edf")
    table = pl.DataFrame({"time": np.arange(hours * 3600 * 500) / 500, **channels})
    table.write_csv(folder / "eog.csv", float_precision=3)


def whole_command(hours):
    with tempfile.TemporaryDirectory() as name:
        # A child's peak memory starts from its parent's, so this process must stay small.
        folder = Path(name)
        writer = multiprocessing.get_context("spawn").Process(
            target=write_hours, args=(folder, hours)
        )
        writer.start()
        writer.join()
        for file in ("eog.edf", "eog.csv"):
            command = f"fatigue features {file} --vertical v --horizontal h --unit uV -o out.csv"
            child = subprocess.Popen(
                [sys.executable, "-m", "gazelab", *command.split()],
                cwd=folder,
                stdout=subprocess.DEVNULL,
            )
            _, status, used = os.wait4(child.pid, 0)
            assert status == 0
            cells = [f"{used.ru_utime + used.ru_stime:.1f}", f"{used.ru_maxrss / 1024:.0f}"]
            print_row(f"{hours} h, {file}", cells)


if __name__ == "__main__":
    print_row("gazelab fatigue features", ["CPU s", "peak MB"])
    whole_command(1)
    whole_command(10)
    beside_neurokit()
