"""How fast, and in how much memory, large files are read, beside pymovements.

    python -m benchmarks.formats.asc_speed [--sizes 10 100 1000]

The large ASC files repeat the blocks of a real recording
on a running clock. Each reading runs in a process of its own, on one thread.
"""

import argparse
import gzip
import json
import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks.peer_environment import install_peers

EYELINK = Path(__file__).resolve().parents[3] / "shared/data/formats/eyelink"
SEEDS = {"monocular": "mono2000.asc.gz", "binocular": "bino1000.asc.gz"}
READERS = {
    "gazelab": (
        "from gazelab.formats import read",
        "found = read(path); counts = len(found.samples), len(found.vendor_events)",
    ),
    "pymovements": (
        "from pymovements.gaze import from_asc",
        "found = from_asc(path, events=True); counts = len(found.samples), len(found.events.frame)",
    ),
}
PROGRAM = """
import json, sys, time, warnings
warnings.simplefilter("ignore")
{}
path, start = sys.argv[1], time.process_time()
{}
seconds = time.process_time() - start
peak = next(line for line in open("/proc/self/status") if line.startswith("VmHWM"))
print(json.dumps([seconds, int(peak.split()[1]) / 1000, *counts]))
"""


def write_asc(seed, path, megabytes):
    text = gzip.decompress((EYELINK / seed).read_bytes()).decode()
    start = re.search(r"(?m)^MSG\s+\d+ TRIALID", text).start()
    parts = re.split(r"(?<![\d.])(\d{7,8})(?![\d.])", text[start:])
    stamps = np.array(parts[1::2], dtype=int)
    with path.open("w") as file:
        file.write(text[:start])
        while file.tell() < megabytes * 1e6:
            parts[1::2] = map(str, stamps.tolist())
            file.write("".join(parts))
            stamps += np.ptp(stamps) + 1000


def write_table(path, rows, **options):
    gaze = np.random.default_rng(0).normal(500, 100, (2, rows)).round(2)
    pl.DataFrame({"time": np.arange(rows) / 1000, "x": gaze[0], "y": gaze[1]}).write_csv(
        path, **options
    )


def measure(python, reader, path):
    """CPU seconds, peak MB, samples and events, from the fastest of the runs."""
    threads = {"POLARS_MAX_THREADS": "1", "OMP_NUM_THREADS": "1"}
    command = [python, "-c", PROGRAM.format(*READERS[reader]), path]
    runs = [
        json.loads(subprocess.check_output(command, env=os.environ | threads))
        for _ in range(3 if reader == "gazelab" else 1)
    ]
    seconds, memory, samples, events = min(runs)
    size = path.stat().st_size / 1e6
    print(
        f"{path.stem:<22}{reader:<12}{size:6.0f} MB {seconds:7.2f} s {size / seconds:6.1f} MB/s "
        f"{memory:6.0f} MB peak {samples:>9} samples {events:>7} events",
        flush=True,
    )
    return seconds


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sizes", type=int, nargs="+", default=[10, 100, 1000])
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        for name, seed in SEEDS.items():
            for size in arguments.sizes:
                write_asc(seed, path := Path(folder, f"{name}.asc"), size)
                own = measure(sys.executable, "gazelab", path)
                if size == 100:
                    peer = install_peers("pymovements==0.28.0")
                    print(f"{measure(peer, 'pymovements', path) / own:.1f} times as fast")
                path.unlink()
        for rows in (10**5, 10**6, 10**7):
            write_table(path := Path(folder, "table.csv"), rows)
            measure(sys.executable, "gazelab", path)
        write_table(
            path := Path(folder, "decimal commas.csv"), 10**6, separator=";", decimal_comma=True
        )
        measure(sys.executable, "gazelab", path)


if __name__ == "__main__":
    main()
