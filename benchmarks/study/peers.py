"""From ASC files to events: `gazelab run` beside a script of pymovements' reader and REMoDNaV.

    python -m benchmarks.study.peers [--recordings 20] [--folder DIR]

Each has one worker on one thread. Imports count on both sides.
"""

import argparse
import os
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.peer_environment import install_peers
from tests.study.recordings import PX_PER_DEGREE, SETTINGS, write_study

SCRIPT = f"""
import functools, logging, pathlib, sys, warnings
import numpy as np, polars as pl, scipy.signal
from pymovements.gaze import from_asc
from remodnav import clf

warnings.simplefilter("ignore")
logging.getLogger("remodnav").setLevel(logging.ERROR)
clf.savgol_filter = functools.partial(scipy.signal.savgol_filter, mode="nearest")
for file in sorted(pathlib.Path(sys.argv[1]).glob("*.asc")):
    pixel = from_asc(file).samples["pixel"]
    gaze = np.rec.fromarrays([pixel.list.get(axis).to_numpy() for axis in (0, 1)], names="x,y")
    classifier = clf.EyegazeClassifier(1 / {PX_PER_DEGREE}, 500)
    events = classifier(classifier.preproc(gaze))
    assert len(events) > 1000
    pl.DataFrame(events, strict=False).write_csv(pathlib.Path(sys.argv[2], file.stem + ".csv"))
"""


def timed(name, *command):
    threads = dict.fromkeys(("POLARS_MAX_THREADS", "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"), "1")
    start, before = time.perf_counter(), resource.getrusage(resource.RUSAGE_CHILDREN)
    subprocess.run(command, check=True, env=os.environ | threads, stdout=subprocess.DEVNULL)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    cpu = after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime
    print(f"{name:<28}{time.perf_counter() - start:7.1f} s {cpu:7.1f} CPU s", flush=True)
    return cpu


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--recordings", type=int, default=20)
    parser.add_argument("--folder", type=Path)
    arguments = parser.parse_args()
    peer = install_peers("pymovements==0.28.0", "remodnav==1.1.2")
    with tempfile.TemporaryDirectory() as scratch:
        study = write_study(arguments.folder or Path(scratch, "study"), arguments.recordings)
        theirs = timed("pymovements and REMoDNaV", peer, "-c", SCRIPT, study, scratch)
        for name, more in (("by default", ""), ("with no pages", "pages = 'none'")):
            settings = Path(scratch, "study.toml")
            settings.write_text(f"folder = '{study.resolve()}'\n{SETTINGS}{more}")
            command = ["run", settings, "-o", Path(scratch, name), "--jobs=1"]
            own = timed(f"gazelab, {name}", sys.executable, "-m", "gazelab", *command)
            print(f"{theirs / own:.1f} times as fast")


if __name__ == "__main__":
    main()
