"""The BERT filter on HICO: can it tell the verb-object pairs that occur from those that do not?

Every other verb sets the threshold, and the rest are scored. A pair that HICO does not list is
not always senseless, so the share dropped understates the filter.

python -m benchmarks.attention.plausibility
"""

import gzip
import json
from pathlib import Path

import numpy as np
from sklearn.metrics import roc_auc_score

from gazelab.attention.scene.plausibility import LEAST_PLAUSIBLE, Plausibility

HICO = Path(__file__).resolve().parents[3] / "shared/data/wearable/hico/instances_test2015.json.gz"
DOUBLED = {"cut", "dig", "drag", "flip", "hit", "hop", "hug", "pet", "run", "set", "sip", "sit"}
DOUBLED |= {"spin", "stab", "stir", "stop", "tag", "zip", "control"}


def as_relation(verb):
    first, *rest = verb.split("_")
    stem = first + first[-1] if first in DOUBLED else first.removesuffix("e")
    return " ".join([{"lie": "lying", "tie": "tying"}.get(first, f"{stem}ing"), *rest])


def main():
    hico = json.loads(gzip.decompress(HICO.read_bytes()))
    listed = {(verb, thing) for _, thing, verb in hico["correspondence"]}
    verbs = [n for n, name in enumerate(hico["verbs"]) if name != "no_interaction"]
    pairs = [(verb, thing) for verb in verbs for thing in range(len(hico["objects"]))]
    triplets = [
        ("person", as_relation(hico["verbs"][verb]), hico["objects"][thing].replace("_", " "))
        for verb, thing in pairs
    ]
    valid = np.array([pair in listed for pair in pairs])
    scored = np.array([verbs.index(verb) % 2 == 1 for verb, _ in pairs])
    model = Plausibility()
    scores = model(triplets)
    print(f"The threshold for 95% is {np.quantile(scores[valid & ~scored], 0.05):.2f}")
    kept = scores >= LEAST_PLAUSIBLE
    print(
        f"On {scored.sum()} other pairs: AUC {roc_auc_score(valid[scored], scores[scored]):.2f}. "
        f"At {LEAST_PLAUSIBLE} it keeps {kept[scored & valid].mean():.0%} of the listed and drops "
        f"{1 - kept[scored & ~valid].mean():.0%} of the rest."
    )
    bare = model.log_likelihoods(triplets)
    print(f"The bare likelihood: AUC {roc_auc_score(valid[scored], bare[scored]):.2f}")


if __name__ == "__main__":
    main()
