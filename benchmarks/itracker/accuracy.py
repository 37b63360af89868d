"""Train the networks and score them: python -m benchmarks.itracker.accuracy FOLDER [RUN...]

A run is named as in `laptop/realtime/augmented/0`, and `*` stands for anything. Runs resume, and
their scores are kept, so the command can be stopped and repeated. All take about 50 CPU-minutes.
"""

import fnmatch
import functools
import json
import sys
import time
from pathlib import Path

import polars as pl

from benchmarks.itracker.data import INTEL, laptop_sittings, simulated
from gazelab.itracker import Settings, distill, predict, train

FULL = "simulated/full/augmented/0"
DATA = {"simulated": functools.cache(simulated), "laptop": functools.cache(laptop_sittings)}
# The laptop's runs use the defaults. The others are cut short to fit a CPU.
SHORT = {"full": {"passes": 3.5, "batch_size": 8}, "small": {"passes": 4, "batch_size": 8}}
WAYS = {
    "realtime": ("plain", "augmented", "augmented+distilled"),
    "compact": ("augmented",),
}
RUNS = [FULL] + [
    f"{data}/{network}/{way}/{seed}"
    for seed in range(3)
    for data in DATA
    for network, ways in WAYS.items()
    for way in ways
]


def trained(work, run):
    data, network, way, seed = run.split("/")
    short = {} if data == "laptop" else SHORT["full" if network == "full" else "small"]
    settings = Settings(network, seed=int(seed), augment="augmented" in way, **short)
    dataset, folder = DATA[data](work), work / "runs" / run
    if "distilled" not in way:
        return train(dataset, folder, settings)
    return distill(INTEL if data == "laptop" else trained(work, FULL), dataset, folder, settings)


def score(work, run):
    kept = work / "runs" / run / "score.json"
    if kept.exists():
        return
    data, network, way, _ = run.split("/")
    test, began = DATA[data](work).split("test"), time.process_time()
    result = trained(work, run).network
    scores = {
        "cpu_s": time.process_time() - began,
        "error": test.errors(predict(result, test).gaze).mean(),
        "centre": test.errors(test.centres).mean(),
    }
    kept.write_text(json.dumps({"data": data, "network": network, "way": way, **scores}))
    print(run, {name: round(float(value), 2) for name, value in scores.items()}, flush=True)


if __name__ == "__main__":
    work = Path(sys.argv[1])
    for pattern in sys.argv[2:] or ["*"]:
        for run in fnmatch.filter(RUNS, pattern):
            score(work, run)
    rows = pl.DataFrame(json.loads(f.read_text()) for f in sorted(work.glob("runs/**/score.json")))
    with pl.Config(tbl_rows=-1, float_precision=2, fmt_str_lengths=40):
        print(
            rows.group_by("data", "network", "way", maintain_order=True).agg(
                pl.col("error", "centre", "cpu_s").mean(), seeds="error"
            )
        )
