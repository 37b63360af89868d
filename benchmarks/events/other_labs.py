"""The shipped model on data that neither trained nor tuned it, beside REMoDNaV and I2MC.

python -m benchmarks.events.other_labs
"""

from itertools import combinations

import numpy as np

from benchmarks.events import peers
from benchmarks.printing import print_row
from gazelab.core.intervals import true_runs
from gazelab.events.kinds import Label
from tests.events.datasets import gazecom, hooge
from tests.events.scoring import SCORED, detected, kappa, pooled_kappas


def _unit_free(trial):
    return detected(trial.without_geometry())


def on_gazecom():
    trials = gazecom()
    truth = [trial.labels["final"] for trial in trials]
    print_row("GazeCom, kappa", [kind.name.lower() for kind in SCORED])
    methods = {"learned": detected, "learned, no geometry": _unit_free, "REMoDNaV": peers.remodnav}
    for name, detect in methods.items():
        found = [detect(trial) for trial in trials]
        print_row(name, pooled_kappas(truth, found))
        # Its coders had no class for oscillations.
        merged = [np.where(labels == Label.PSO, Label.SACCADE, labels) for labels in found]
        print_row("  with PSO counted as saccade", pooled_kappas(truth, merged))


def on_hooge(group):
    trials = hooge(group)

    def fixations(label_trial):
        # A sample between the trials keeps their fixations apart when they are counted.
        parts = [np.append(label_trial(trial) == Label.FIXATION, False) for trial in trials]
        return np.concatenate(parts)

    def summary(flags):
        starts, stops = true_runs(flags)
        return len(starts), np.mean(stops - starts) / 0.3

    real = fixations(lambda trial: np.full(len(trial.time), Label.FIXATION))
    coders = [fixations(lambda trial, name=name: trial.labels[name]) for name in trials[0].labels]
    print_row(f"Hooge et al., {group}s", ["kappa", "fixations", "mean ms"])
    between = np.mean([kappa(a[real], b[real]) for a, b in combinations(coders, 2)])
    typical = np.mean([summary(coder) for coder in coders], axis=0)
    print_row("Coder against coder", [between, *(f"{value:.0f}" for value in typical)])
    methods = {"learned": detected, "learned, no geometry": _unit_free, "I2MC": peers.i2mc}
    for name, detect in methods.items():
        found = fixations(detect)
        agreement = np.mean([kappa(found[real], coder[real]) for coder in coders])
        print_row(name, [agreement, *(f"{value:.0f}" for value in summary(found))])


if __name__ == "__main__":
    on_gazecom()
    on_hooge("infant")
    on_hooge("adult")
