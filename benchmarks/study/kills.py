"""kill -9 at 20 random moments of a run, each followed by a resumed one.

    python -m benchmarks.study.kills

Each try starts from nothing, so the moments are spread over all of a run. Every other one kills the
workers too. What is in the results right after the kill must be whole, and the resumed run must
end with an unbroken run's files, byte for byte.
"""

import os
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from tests.study.recordings import write_study

KILLS = 20


def results_in(folder):
    """All but the status and its record, which say what was cached, and hidden scratch files."""
    left_out = ("status.csv", ".partial-")
    files = (f for f in folder.rglob("*") if f.is_file() and not f.name.startswith(left_out))
    names = {file.relative_to(folder): file for file in files}
    return {n: file.read_bytes() for n, file in names.items() if n.parts[0] != ".gazelab-cache"}


def main():
    random = np.random.default_rng(0)
    with tempfile.TemporaryDirectory() as scratch:
        study, out = write_study(Path(scratch, "study"), 4, seconds=20), Path(scratch, "out")
        command = [sys.executable, "-m", "gazelab", "run", study, "-o", out]
        start = time.perf_counter()
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
        length, unbroken = time.perf_counter() - start, results_in(out)
        kills = broken = different = 0
        while kills < KILLS:
            shutil.rmtree(out)
            process = subprocess.Popen(command, stdout=subprocess.DEVNULL, start_new_session=True)
            time.sleep(moment := random.uniform(0, length))
            if process.poll() is not None:
                continue
            (os.killpg if kills % 2 else os.kill)(process.pid, signal.SIGKILL)
            process.wait()
            kills += 1
            left = results_in(out)
            broken += sum(content != unbroken.get(name) for name, content in left.items())
            resumed = subprocess.run(command, check=True, capture_output=True, text=True)
            different += results_in(out) != unbroken
            broken += len(list(out.rglob(".partial*")))
            print(f"{moment:5.1f} of {length:.1f} s: {resumed.stdout.split('.')[0]}", flush=True)
        print(f"{kills} kills: {different} runs differ, {broken} files are half written.")
        sys.exit(bool(different or broken))


if __name__ == "__main__":
    main()
