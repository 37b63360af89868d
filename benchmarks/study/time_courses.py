"""Three real studies through `gazelab run`, beside their reference values.

python -m benchmarks.study.time_courses [anticipation] [recall] [pupil] [--keep DIR]
"""

import argparse
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import polars as pl

STUDIES = Path(__file__).resolve().parents[3] / "shared" / "data" / "studies"
WORLD = STUDIES / "visual_world"

ANTICIPATION = f"""\
folder = '{WORLD}/experiment1'
trial_table = '{WORLD}/experiment1/trials.csv'
aois = '{WORLD}/experiment1/trials.csv'
relative_to = "#scenes"
align = "verb_onset"
epoch_ms = [-500, 2000]
bin_ms = 100
"""
RECALL = f"""\
folder = '{WORLD}/experiment2'
trial_table = '{WORLD}/experiment2/trials.csv'
aois = "quadrants.csv"
relative_to = "#screen"
roles = {{ critical = "quadrant" }}
conditions = ["condition", "relation"]
"""
# The authors count gaze off the screen for the quadrant on its side, and a midline left or up.
QUADRANTS = """\
name,left,top,right,bottom
1,-9,-9,0.50001,0.50001
2,0.50001,-9,10,0.50001
3,-9,0.50001,0.50001,10
4,0.50001,0.50001,10,10
"""
PUPIL = rf"""folder = '{STUDIES}/pupil/data'
align = "start_round"
message_variables = 'item id="{{target}}" status=(keep|prune) .*brightness=(?P<condition>\S+)'
levels = {{ "1" = "bright", "-1" = "dark" }}
epoch_ms = [0, 1250]
bin_ms = 10
baseline_ms = [0, 200]
"""


def run(folder, name, settings):
    (file := folder / f"{name}.toml").write_text(settings)
    start, before = time.perf_counter(), resource.getrusage(resource.RUSAGE_CHILDREN)
    command = [sys.executable, "-m", "gazelab", "run", file, "-o", folder / name, "--jobs=2"]
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    cpu = after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime
    lines = len(settings.splitlines())
    print(f"{name}: {lines} lines, {time.perf_counter() - start:.1f} s, {cpu:.1f} CPU s")
    return lambda table: pl.read_csv(folder / name / f"{table}.csv", infer_schema_length=None)


def furthest(what, own, reference, keys, ours, theirs):
    both = reference.join(own, keys, "left")
    errors = (both[ours] - both[theirs]).abs()
    print(f"  {what}: {errors.count()} of {len(both)}, at most {errors.max():.4f} off")


def anticipation(folder):
    table = run(folder, "anticipation", ANTICIPATION)
    curve = table("looks_over_time").group_by("condition", "time").agg(own=pl.mean("share"))
    reference = pl.read_csv(WORLD / "reference" / "experiment1_time_course.csv")
    furthest("bins", curve, reference, ["condition", "time"], "own", "share")
    print(f"  smallest cluster p: {table('clusters')['p'].min()}")


def recall(folder):
    (folder / "quadrants.csv").write_text(QUADRANTS)
    table = run(folder, "recall", RECALL)
    keys = ["participant", "relation", "condition"]
    used = table("aoi_measures").filter(aoi="critical", excluded=False)
    reference = pl.read_csv(WORLD / "reference" / "experiment2_quadrants.csv")
    reference = reference.filter(normalized_quadrant="critical")
    shares = used.group_by(keys).agg(pl.mean("dwell_share"))
    furthest("critical shares", shares, reference, keys, "dwell_share", "proportion")


def pupil(folder):
    table = run(folder, "pupil", PUPIL)
    late = table("pupil_over_time").filter(time=1.2)
    wide = late.pivot("condition", index="participant", values="pupil")
    own = wide.with_columns(own=pl.col("dark") - pl.col("bright"))
    reference = pl.read_csv(STUDIES / "pupil" / "reference" / "differences.csv")
    furthest("differences", own, reference, "participant", "own", "difference")
    rounds = pl.read_csv(STUDIES / "pupil" / "reference" / "curves.csv").filter(time=1.2)
    furthest("numbers of rounds", late, rounds, ["participant", "condition"], "epochs", "n")
    for onset, offset, p in table("clusters")["onset", "offset", "p"].rows():
        print(f"  cluster from {onset} to {offset} s, p = {p:.3f}")


def main():
    studies = {study.__name__: study for study in (anticipation, recall, pupil)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("studies", nargs="*", default=list(studies))
    parser.add_argument("--keep", type=Path, help="a folder for the results")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        (folder := arguments.keep or Path(scratch)).mkdir(parents=True, exist_ok=True)
        for name in arguments.studies:
            studies[name](folder)


if __name__ == "__main__":
    main()
