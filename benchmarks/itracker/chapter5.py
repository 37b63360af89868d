"""Krafka's chapter 5 for a small network on the simulated people, and one on laptop_dots.

python -m benchmarks.itracker.chapter5 WORK [OUT]

WORK is the folder of benchmarks.itracker.accuracy, whose runs are scored. The two reports go to
OUT, or to WORK. The simulated network's fc1 is carried to laptop_dots.
"""

import sys
from pathlib import Path

import polars as pl

from benchmarks.itracker.data import laptop_sittings, simulated
from gazelab.itracker import evaluate
from gazelab.report.itracker_evaluation import write_evaluation

RUN = "realtime/augmented/0"
SHOWN = ("scores", "calibration", "ablations", "growth", "transfer")


def report(folder, run, dataset, notice=None, **options):
    found = evaluate(run, dataset, imagenet=True, runs=folder / "runs", stage=print, **options)
    with pl.Config(tbl_cols=-1, tbl_width_chars=200, float_precision=2, fmt_str_lengths=40):
        for name in filter(found.tables.__contains__, SHOWN):
            print(name, found.tables[name].drop("n_people", "n_dots"), sep="\n")
    print(write_evaluation(found, folder, notice=notice), flush=True)


def main(work, out):
    laptop = laptop_sittings(work)
    report(
        out / "simulated-report",
        work / "runs" / "simulated" / RUN,
        simulated(work),
        "These people are simulated. Only the data that fc1 is carried to is real.",
        ablations=True,
        growth=True,
        carry_to=laptop,
    )
    report(out / "laptop-report", work / "runs" / "laptop" / RUN, laptop)


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[-1]))
