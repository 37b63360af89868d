"""Lines and reading measures against the corrections of Carr et al. (2022).

    python -m benchmarks.study.reading

Each reader is scored with weights that were fitted without them. The model's form and its other
constants were chosen on the odd-numbered readers, so the even ones are also shown alone, with
weights from the odd ones. A kept fixation that is set aside counts as wrong.
"""

import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from unittest import mock

import polars as pl

import gazelab
from benchmarks.printing import print_row
from gazelab.core.splits import group_folds, leave_one_out
from gazelab.events.measures import analyse, read_aois, trial_measures
from gazelab.events.measures.reading import line_model
from training.lines import FOLDER, examples, fit, load_trials

FOLDS = 6
MEASURES = {"skipping_rate": "skipping_rate", "gaze_duration": "gaze_duration"}
MEASURES |= {"go_past_time": "go_past"}


def scored(names, weights):
    words, truth = read_aois(FOLDER / "aois.csv"), pl.read_csv(FOLDER / "reference/lines.csv")
    for name in names:
        with mock.patch.object(line_model, "fitted_weights", return_value=weights):
            analysis = analyse(gazelab.read(FOLDER / f"data/{name}.csv"), aois=words)
        lines, right = analysis.events["line"], truth.filter(participant=name)["line"]
        yield trial_measures(analysis).select(
            *MEASURES,
            participant=pl.lit(name),
            accuracy_kept=100 * (lines == right).filter(right > 0).mean(),
            accuracy=100 * (lines == right).mean(),
        )


def show(title, parts):
    ours = pl.concat(parts)
    published = pl.read_csv(FOLDER / "reference/algorithms.csv").join(ours, "participant", "semi")
    print_row(f"\n{title}: on their line (%)", ["kept", "worst", "all"])
    others = [(name, published.filter(algorithm=name)) for name in ("slice", "warp", "attach")]
    for name, rows in [("gazelab", ours), *others]:
        kept = rows["accuracy_kept"]
        print_row(name, [kept.mean(), kept.min(), rows["accuracy"].mean()])
    reference = pl.read_csv(FOLDER / "reference/measures.csv").join(ours, "participant", "semi")
    print_row("", ["skipping", "gaze (s)", "go-past"])
    for (group,), rows in reference.group_by("group", maintain_order=True):
        own = ours.join(rows, "participant", "semi")
        print_row(f"{group}, gazelab", own.select(*MEASURES).mean().row(0))
        print_row(f"{group}, by hand", rows.select(*MEASURES.values()).mean().row(0))


def time_the_study():
    with tempfile.TemporaryDirectory() as scratch:
        study = Path(scratch, "study")
        study.mkdir()
        for file in (*FOLDER.glob("data/*.csv"), FOLDER / "aois.csv", FOLDER / "participants.csv"):
            shutil.copyfile(file, study / file.name)
        start, before = time.perf_counter(), sum(os.times()[2:4])
        command = ["-m", "gazelab", "run", study, "-o", Path(scratch, "results"), "--jobs", "2"]
        subprocess.run([sys.executable, *command], check=True, capture_output=True)
        times = [time.perf_counter() - start, sum(os.times()[2:4]) - before]
    print_row("\nWith no settings (s)", ["elapsed", "CPU"])
    print_row("gazelab run", times)


def main():
    made = {name: examples(trial) for name, trial in load_trials().items()}
    names = pl.Series([*made])

    def left_out(train, test):
        return [*scored(test, fit([made[name] for name in train]))]

    folds = leave_one_out(group_folds(names, FOLDS))
    show("All 24", [r for a, b in folds for r in left_out(names.filter(a), names.filter(b))])
    show("Even 12", left_out(names[::2], names[1::2]))
    time_the_study()


if __name__ == "__main__":
    main()
