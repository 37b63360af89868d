"""Causes planted among real HICO-DET triplets: does `explain` find them, and only them?

python -m benchmarks.attention.planted_causes [sparse|canine] [--shuffles N] [--others]
"""

import argparse
import functools
import gzip
import json
import time
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks.printing import print_row
from gazelab.attention.causes import Study, explain

HICO = Path("../shared/data/wearable/hico/instances_test2015.json.gz")
SEEDS = range(200, 205)  # No setting was chosen on these.
PARTS = ["subject", "relation", "object"]


@dataclass(frozen=True)
class Design:
    """`size` triplets together cause a behaviour; with `rest`, one more class has no cause.

    With `natural`, causes are common HICO triplets and come with their own image's others.
    """

    size: int = 1
    classes: int = 3
    rest: bool = True
    natural: bool = False
    sessions: int = 300
    wearers: int = 10
    images: int = 3
    wrong: float = 0.1


@functools.cache
def images():
    hico = json.loads(gzip.decompress(HICO.read_bytes()))
    verbs, objects = ([name.replace("_", " ") for name in hico[k]] for k in ("verbs", "objects"))
    each = [
        sorted(
            {("person", verbs[v], objects[o]) for v, o in zip(a["verb"], a["object"], strict=True)}
        )
        for a in hico["annotation"]
    ]
    return [triplets for triplets in each if triplets]


def planted(design, seed, shuffle=False):
    """The study, and each session's true causes. Halves of a pair also come alone, as decoys."""
    random, pictures = np.random.default_rng(seed), images()
    every = [triplet for picture in pictures for triplet in picture]
    n_caused = design.classes - design.rest
    drawn = dict.fromkeys(every[index] for index in random.integers(len(every), size=200))
    cues = list(drawn)[: n_caused * design.size]
    causes = [cues[k::n_caused] for k in range(n_caused)] + [[]] * design.rest
    clean = [picture for picture in pictures if not set(picture) & set(cues)]
    holding = {cue: [p for p in pictures if set(p) & set(cues) == {cue}] for cue in cues}
    rows, coded, truth = [], [], {}
    for session in range(design.sessions):
        label, start = int(random.integers(design.classes)), 12.0 * session
        shown = list(causes[label])
        if design.size > 1:
            others = [pair for k, pair in enumerate(causes) if k != label and pair]
            shown += [
                pair[random.integers(design.size)] for pair in others if random.random() < 0.6
            ]
        scene = {
            t for index in random.integers(len(clean), size=design.images) for t in clean[index]
        }
        for cue in shown:
            own = holding[cue] if design.natural and holding[cue] else [[cue]]
            scene |= set(own[random.integers(len(own))])
        for triplet in sorted(scene):
            onset = start + random.uniform(0, 3)
            offset = min(onset + random.uniform(0.5, 3), start + 4)
            rows.append((str(session), onset, offset, *triplet, random.uniform(0.3, 1)))
        if random.random() < design.wrong:
            told = (label + int(random.integers(1, design.classes))) % design.classes
        else:
            told = label
        # What follows the response gives the coded behaviour away, and must not be named.
        rows.append(
            (str(session), start + 3.5, start + 6, "wearer", "approaching", f"goal {told}", 1.0)
        )
        coded.append((str(session), f"w{session % design.wearers}", f"b{told}", start + 4))
        truth[str(session)] = set(causes[label])
    triplets = pl.DataFrame(rows, ["session", "onset", "offset", *PARTS, "score"], orient="row")
    coding = pl.DataFrame(coded, ["session", "wearer", "behaviour", "response_onset"], orient="row")
    if shuffle:
        coding = coding.with_columns(coding["behaviour"].shuffle(seed))
    return Study.of(triplets, coding), truth


def found(design, method, seeds=SEEDS):
    """Over all sessions with a planted cause, the wrongly labelled ones too."""
    right, named_in_vain, accuracy, began = [], [], [], time.process_time()
    for seed in seeds:
        study, truth = planted(design, seed)
        result = explain(study, method)
        top = {session: set() for session in truth}
        leading = result.causes.filter(pl.col("rank") <= design.size)
        for session, *triplet in leading.select("session", *PARTS).rows():
            top[session].add(tuple(triplet))
        right.append(np.mean([top[s] == causes for s, causes in truth.items() if causes]))
        named_in_vain += [bool(top[s]) for s, causes in truth.items() if not causes]
        accuracy.append(result.evaluation.scores["accuracy"][0])
    seconds = (time.process_time() - began) / len(seeds)
    in_vain = np.mean(named_in_vain) if named_in_vain else np.nan
    return [np.mean(right), min(right), in_vain, np.mean(accuracy), seconds]


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("method", nargs="?", default="sparse")
    parser.add_argument("--shuffles", type=int, default=200)
    parser.add_argument("--others", action="store_true", help="other class counts and sizes")
    given = parser.parse_args()
    designs = {"one cause": Design(), "a pair": Design(size=2)}
    if given.others:
        designs = {
            "one cause each, 2 classes": Design(classes=2, rest=False),
            "one cause each, 8 classes": Design(classes=8, rest=False),
            "one cause, in its own image": Design(natural=True),
            "one cause, 10 images a session": Design(images=10),
            "one cause, 60 sessions, 5 wearers": Design(sessions=60, wearers=5),
            "a pair, 2 classes": Design(size=2, classes=2),
            "a pair each, 5 classes": Design(size=2, classes=5, rest=False),
            "a pair, in their own images": Design(size=2, natural=True),
        }
    print_row(given.method, ["found", "worst", "in vain", "accuracy", "CPU s"])
    for name, design in designs.items():
        print_row(name, found(design, given.method))
    if not given.others:
        studies = (planted(Design(), 1000 + run, shuffle=True)[0] for run in range(given.shuffles))
        claims = sum(len(explain(study, given.method).causes) > 0 for study in studies)
        print(f"Shuffled behaviours: a cause is claimed in {claims} of {given.shuffles} runs.")


if __name__ == "__main__":
    main()
