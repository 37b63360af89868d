"""What a cue and a dog's looks explain of its choice, in real data of Völter et al. (2025).

python -m benchmarks.attention.dog_study

The looks are those during the signal, so all come before the choice.
"""

import warnings
from pathlib import Path

import numpy as np
import polars as pl

from gazelab.attention.causes import Study, explain
from gazelab.attention.causes.evaluation import difference, ratio
from gazelab.core.errors import GazelabWarning

DATA = Path("../shared/data/wearable/dogs")
CUES = {
    "pointing": ["pointing at"],
    "gazing": ["looking at"],
    "p+g": ["pointing at", "looking at"],
    "throwing": ["throwing at"],
    "control": [],
}
OTHER_SIDE = {"left": "right", "right": "left"}


def trials():
    table = pl.read_csv(next(DATA.glob("*counterbalancing*")), null_values=["na", "NA"])
    sides = pl.col("baited_side", "chosen_side").replace_strict(
        {"l": "left", "r": "right"}, default=None
    )
    table = table.filter(ET_data=1).with_columns(
        sides, id=pl.format("{}-{}", "subject", "trial_number")
    )
    return table.drop_nulls("chosen_side")


def triplets(table):
    """The person's cue, and the wearer's looks with the bowls as left and right."""
    looks = pl.read_csv(DATA / "latency_first_look_into_aoi.csv").filter(
        interest_period="signaling"
    )
    number = pl.col("trial") + 15 * (pl.col("session") - 1)
    looks = looks.select("aoi3", id=pl.format("{}-{}", "subject", number)).join(table, "id")
    rows = [
        (trial, "person", relation, f"{side} bowl")
        for trial, condition, side in table.select("id", "condition", "baited_side").rows()
        for relation in CUES[condition]
    ]
    for trial, area, side in looks.select("id", "aoi3", "baited_side").rows():
        bowls = {"correct bowl": f"{side} bowl", "incorrect bowl": f"{OTHER_SIDE[side]} bowl"}
        rows.append((trial, "wearer", "looking at", bowls.get(area, area)))
    rows += [(trial, "person", "standing", None) for trial in table["id"]]
    seen = pl.DataFrame(rows, ["session", "subject", "relation", "object"], orient="row")
    return seen.with_columns(onset=0.0, offset=1.0, score=1.0)


def shown(interval):
    return f"{interval.value:.2f} ({interval.low:.2f} to {interval.high:.2f})"


def main():
    warnings.simplefilter("ignore", GazelabWarning)
    table = trials()
    seen = triplets(table)
    coding = table.select(session="id", wearer="subject", behaviour="chosen_side")
    print(
        f"{len(table)} trials of {table['subject'].n_unique()} dogs; the side chosen, one dog out"
    )
    for name, subjects in {
        "cue": ["person"],
        "looks": ["wearer"],
        "both": ["person", "wearer"],
    }.items():
        own = seen.filter(pl.col("subject").is_in(subjects) | (pl.col("relation") == "standing"))
        result = explain(Study.of(own, coding), permutations=999)
        row = result.evaluation.scores.row(0, named=True)
        print(f"\n{name}: {result.evaluation.text}")
        print(f"  skill {row['skill']:.3f} ({row['skill_low']:.3f} to {row['skill_high']:.3f})")
        for effect in result.effects.iter_rows(named=True):
            print(
                "  {behaviour}: {subject} {relation} {object}, {share_with:.2f} with and "
                "{share_without:.2f} without; difference {low:.2f} to {high:.2f}".format(**effect)
            )
    dogs = table["subject"].rank("dense").to_numpy()
    right = (table["chosen_side"] == table["baited_side"]).to_numpy().astype(float)
    control = (table["condition"] == "control").to_numpy()
    print("\nThe baited bowl is chosen in, and against the control by")
    for condition in CUES:
        own = (table["condition"] == condition).to_numpy()
        share = ratio(right[own], np.ones(own.sum()), dogs[own])
        print(f"  {condition:10}{shown(share):24}{shown(difference(right, own, control, dogs))}")


if __name__ == "__main__":
    main()
