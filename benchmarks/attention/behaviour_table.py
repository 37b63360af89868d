"""Table 3 of Zhao et al. (2022), behaviour recognition, on SIMULATED two-choice studies.

python -m benchmarks.attention.behaviour_table
"""

import polars as pl

from benchmarks.printing import print_row
from gazelab.attention.causes import Described, Study, evaluate
from gazelab.simulate.two_choice import two_choice_study

SEEDS = range(100, 105)  # No setting was chosen on these.
PAPER_NAMES = {
    "sparse": "sparse logistic regression",
    "canine": "CANINE",
    "complete": "Complete",
    "sparse without gaze": "sparse, without gaze",
    "complete without gaze": "Complete-mask",
    "canine without gaze": "Rationale-mask",
    "majority": "majority",
}


def main():
    tables = []
    for seed in SEEDS:
        made = two_choice_study(dogs=5, trials=20, seed=seed)
        study = Study.of(Described.of(made.triplets, made.sessions), made.behaviours.drop("cause"))
        tables.append(evaluate(study, ["sparse", "canine", "complete"], without_gaze=True).scores)
    scores = pl.concat(tables)
    print_row("Simulated: 5 dogs, 300 sessions", ["accuracy", "sd", "precision", "recall"])
    for method, name in PAPER_NAMES.items():
        own = scores.filter(method=method)
        accuracy = own["accuracy"]
        print_row(
            name, [accuracy.mean(), accuracy.std(), own["precision"].mean(), own["recall"].mean()]
        )


if __name__ == "__main__":
    main()
