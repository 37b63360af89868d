"""Rerun the benchmarks behind docs/reference/figures.md, in turn. All of them take hours.

    python -m benchmarks [WORD ...]    (make benchmarks installs the peers first)

With words, only the commands that hold one of them run. Each one's output goes to the terminal and
is added to build/benchmarks.log. The page itself is the list, so no figure can lack its command.
"""

import re
import shlex
import subprocess
import sys
import time
from itertools import chain
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]


def commands():
    """Each with what the page puts before it, such as `taskset -c 0`."""
    page = " ".join((ROOT / "docs" / "reference" / "figures.md").read_text().split())
    found = re.findall(r"[^`&]*python -m (?:benchmarks|training)\.[^`&]+", page)
    return list(dict.fromkeys(command.strip() for command in found))


def output_of(command, failed):
    yield f"\n$ {command}\n"
    words = [sys.executable if word == "python" else word for word in shlex.split(command)]
    arguments, start = ["env", "PYTHONUNBUFFERED=1", *words], time.monotonic()
    with subprocess.Popen(arguments, cwd=ROOT, stdout=subprocess.PIPE, text=True) as run:
        yield from run.stdout
    failed += [command] * bool(run.returncode)
    yield f"({'Failed after' if run.returncode else 'Took'} {time.monotonic() - start:.0f} s)\n"


def main():
    chosen = [c for c in commands() if any(word in c for word in sys.argv[1:] or [""])]
    failed = []
    (ROOT / "build").mkdir(exist_ok=True)
    with (ROOT / "build" / "benchmarks.log").open("a") as log:
        for line in chain.from_iterable(output_of(command, failed) for command in chosen):
            for place in (sys.stdout, log):
                print(line, end="", file=place, flush=True)
    print(f"\n{len(chosen) - len(failed)} of {len(chosen)} ran.")
    sys.exit("Failed: " + "; ".join(failed) if failed else 0)


if __name__ == "__main__":
    main()
