"""Rerun the benchmarks behind docs/reference/figures.md, in turn. All of them take hours.

    python -m benchmarks [WORD ...]    (make benchmarks installs the peers first)

With words, only the commands that hold one of them run. Each one's output goes to the terminal and
to build/benchmarks.log. The page itself is the list, so that no figure can lack its command.
"""

import re
import shlex
import subprocess
import sys
from itertools import chain
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]


def commands():
    page = " ".join((ROOT / "docs" / "reference" / "figures.md").read_text().split())
    found = re.findall(r"python -m ((?:benchmarks|training)\.[^`&]+)", page)
    return list(dict.fromkeys(command.strip() for command in found))


def main():
    chosen = [c for c in commands() if any(word in c for word in sys.argv[1:] or [""])]
    failed = []
    (ROOT / "build").mkdir(exist_ok=True)
    with (ROOT / "build" / "benchmarks.log").open("w") as log:
        for command in chosen:
            arguments = [sys.executable, "-u", "-m", *shlex.split(command)]
            with subprocess.Popen(arguments, cwd=ROOT, stdout=subprocess.PIPE, text=True) as run:
                for line in chain([f"\n$ python -m {command}\n"], run.stdout):
                    for place in (sys.stdout, log):
                        print(line, end="", file=place, flush=True)
            failed += [command] * bool(run.returncode)
    print(f"\n{len(chosen) - len(failed)} of {len(chosen)} ran.")
    sys.exit("Failed: " + "; ".join(failed) if failed else 0)


if __name__ == "__main__":
    main()
