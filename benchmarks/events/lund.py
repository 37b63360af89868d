"""Kappa against coder MN on Lund2013, out of fold by participant.

python -m training.events --folds; python -m benchmarks.events.lund [--peers]
"""

import argparse

from benchmarks.events import peers
from benchmarks.printing import print_row
from gazelab.events import Learned
from gazelab.events.kinds import Label
from gazelab.events.learned.model import EventModel
from tests.events.datasets import FOLDS, fold_model_path, lund, lund_folds
from tests.events.scoring import SCORED, detected, pooled_kappas

KINDS = (*SCORED, Label.BLINK)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--peers", action="store_true", help="run REMoDNaV too")
    with_peers = parser.parse_args().peers
    if not all(fold_model_path(fold).exists() for fold in range(FOLDS)):
        parser.error("fit the folds' models first: python -m training.events --folds")
    everything = lund()
    folds = lund_folds(everything)
    methods = [Learned(model=EventModel.load(fold_model_path(fold))) for fold in range(FOLDS)]
    trials = [trial for trial in everything if "MN" in trial.labels]
    images = [trial for trial in trials if trial.stimulus == "image"]

    def learned(trial):
        return detected(trial, methods[folds[trial.participant]])

    def row(title, trials, detect, coder="MN"):
        truth = [trial.labels[coder] for trial in trials]
        print_row(title, pooled_kappas(truth, list(map(detect, trials)), KINDS))

    print(f"{len(trials)} recordings, {sum(len(trial.time) for trial in trials)} samples")
    print_row("", [kind.name.lower() for kind in KINDS])
    row("The second expert", trials, lambda trial: trial.labels["RA"])
    row("learned", trials, learned)
    row("learned, no geometry", [trial.without_geometry() for trial in trials], learned)
    for rate in (250, 125, 62.5, 31.25):
        row(f"learned, {rate} Hz", [trial.thinned(rate) for trial in trials], learned)
    row("learned, image trials", images, learned)
    row("The second expert, image trials", images, lambda trial: trial.labels["RA"])
    others = [trial for trial in everything if "MN" not in trial.labels]
    row(f"learned, the other {len(others)}, against RA", others, learned, "RA")
    for method in ("ivt", "idt", "engbert-kliegl"):
        row(method, trials, lambda trial, method=method: detected(trial, method))
    if with_peers:
        row("REMoDNaV", trials, peers.remodnav)


if __name__ == "__main__":
    main()
