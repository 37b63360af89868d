"""Two workers against one, a second run, and memory, on 200 simulated ten-minute recordings.

    python -m benchmarks.study.scaling [--recordings 200] [--folder DIR]

Every run is the command itself with its default settings. `--folder` keeps the recordings.
"""

import argparse
import shutil
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import psutil

from tests.study.recordings import write_study


def run(study, output, *options):
    """Seconds, and the peak MB of the command and its workers together."""
    command = [sys.executable, "-m", "gazelab", "run", study, "-o", output, *options]
    start, peak = time.perf_counter(), 0
    process = psutil.Popen(command, stdout=subprocess.DEVNULL)
    while process.poll() is None:
        with suppress(psutil.NoSuchProcess):
            family = [process, *process.children(recursive=True)]
            peak = max(peak, sum(one.memory_info().rss for one in family))
        time.sleep(0.1)
    if process.returncode:
        sys.exit(f"The run on {study} failed.")
    return time.perf_counter() - start, peak / 1e6


def tables_in(folder):
    return {f.name: f.read_bytes() for f in folder.glob("*.csv") if f.name != "status.csv"}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--recordings", type=int, default=200)
    parser.add_argument("--folder", type=Path)
    arguments = parser.parse_args()
    count = arguments.recordings
    with tempfile.TemporaryDirectory() as scratch:
        out = Path(scratch)
        whole = write_study(arguments.folder or out / "whole", count)
        (tenth := out / "tenth").mkdir()
        for file in [*sorted(whole.glob("*.asc"))[: count // 10], whole / "study.toml"]:
            shutil.copy(file, tenth)
        times = {}
        for name, study, output, jobs in (
            (f"{count // 10}, two workers", tenth, "few", 2),
            ("two workers", whole, "two", 2),
            ("again", whole, "two", 2),
            ("one worker", whole, "one", 1),
        ):
            times[name], peak = run(study, out / output, f"--jobs={jobs}")
            print(f"{name:<18}{times[name]:8.1f} s {peak:6.0f} MB", flush=True)
        print(f"Two workers are {times['one worker'] / times['two workers']:.2f} times as fast.")
        print(f"A second run takes {times['again'] / times['two workers']:.1%} of the first.")
        print("Same tables:", tables_in(out / "one") == tables_in(out / "two"))


if __name__ == "__main__":
    main()
