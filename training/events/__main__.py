"""Rebuild the shipped event model: python -m training.events [--folds]

Needs PyTorch and ../shared/data/events/lund2013.
"""

import argparse

from gazelab.events.learned.model import SHIPPED
from tests.events.datasets import FOLDS, fold_model_path, lund, lund_folds
from training.events.recipe import Recipe


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--folds", action="store_true", help="fit the models of benchmarks.events.lund instead"
    )
    with_folds = parser.parse_args().folds
    trials = lund()
    jobs = {} if with_folds else {SHIPPED: []}
    for fold in range(FOLDS if with_folds else 0):
        jobs[fold_model_path(fold)] = [name for name, f in lund_folds(trials).items() if f == fold]
    recipe = Recipe(trials)
    for path, held_out in jobs.items():
        model = recipe.model(without=held_out)
        model.save(path)
        print(f"{path}: weights {model.sha256[:12]}", flush=True)


if __name__ == "__main__":
    main()
