"""A two-choice study with dogs, as tables: what a scene-graph generator saw, and what they did.

A person points at a bowl or a ball with a hand or a leg, or gives no cue. A bystander, whom the
dog does not look at, points too, to no effect. Once the dog sets off, its own video shows where to.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

STEP_S = 0.5
CUES = {"hand": "pointing at", "leg": "pointing a leg at", "no cue": None}
CHOICES = {"bowl": "walking to the bowl", "ball": "fetching the ball"}
STAYING = "staring"
_ATTENDING_BY_PLACE = {"lab": 0.55, "garden": 0.3}
_BACKGROUND = (
    *(("person", "standing", None), ("person", "crouching", None), ("person", "walking", None)),
    *(("person", "looking at", "wearer"), ("person", "holding", "leash")),
    *(("person", "near", "bowl"), ("person", "near", "ball"), ("person", "near", "door")),
    *(("bowl", "on", "mat"), ("ball", "near", "chair"), ("person", "in front of", "table")),
    *(("person", "holding", "cup"), ("person", "waving", None), ("bag", "on", "chair")),
)
_SCHEMA: dict[str, Any] = {
    **dict.fromkeys(("recording", "session", "subject", "relation", "object"), pl.String),
    **dict.fromkeys(("onset", "offset", "confidence", "gaze_weight"), pl.Float64),
}


@dataclass(frozen=True, eq=False)
class TwoChoiceStudy:
    """The tables that `gazelab attention explain` takes. `cause` is the cue that was followed."""

    triplets: pl.DataFrame
    sessions: pl.DataFrame
    behaviours: pl.DataFrame
    recordings: pl.DataFrame


def two_choice_study(
    dogs: int = 6,
    trials: int = 10,
    *,
    follows: tuple[float, float] = (0.9, 0.65),
    bystander: float = 0.5,
    missed: float = 0.15,
    seed: int = 0,
) -> TwoChoiceStudy:
    """Simulate a two-choice study with known causes.

    Args:
        dogs: How many. Each has one recording.
        trials: For each dog, in each of the conditions hand, leg and no cue.
        follows: About how often dogs follow the hand, and the leg, as shares.
        bystander: The share of trials in which a bystander points too.
        missed: The share of a triplet's steps that the generator misses.
        seed: For all that is random.

    Returns:
        The tables `triplets`, `sessions`, `behaviours` and `recordings`.

    Examples:
        >>> len(two_choice_study(dogs=2, trials=3).sessions)
        18
    """
    random = np.random.default_rng(seed)
    seen, coded, recordings = [], [], []
    for number in range(dogs):
        dog, place = f"dog {number + 1}", list(_ATTENDING_BY_PLACE)[number % 2]
        keenness, clock = random.normal(0, 0.06), 0.0
        order = random.permutation(np.repeat(list(CUES), trials)).tolist()
        for session, condition in enumerate(order, 1):
            steps = int(random.integers(8, 14))
            sets_off, target = steps - int(random.integers(2, 4)), str(random.choice(list(CHOICES)))
            cue = CUES[condition]
            followed = cue is not None and random.random() < follows[condition == "leg"] + keenness
            whim = random.choice([*CHOICES, ""], p=[0.1, 0.1, 0.8])
            choice = target if followed else str(whim)
            runs = list(_scene(random, steps, sets_off, bystander))
            if cue:
                runs.append(
                    (("person", cue, target), int(random.integers(sets_off - 3)), steps, 0.9)
                )
            if choice:
                runs.append((("wearer", "approaching", choice), sets_off, steps, 1.0))
            clock += STEP_S * round(
                steps * (1 / _ATTENDING_BY_PLACE[place] - 1) * random.uniform(0.3, 1.7)
            )
            seen += [
                (dog, str(session), *triplet, clock + step * STEP_S, clock + (step + 1) * STEP_S,
                 random.uniform(0.55, 1), weight * random.uniform(0.8, 1))
                for triplet, first, after, weight in runs
                for step in range(first, after)
                if random.random() >= missed
            ]  # fmt: skip
            coded.append(
                {
                    "recording": dog,
                    "session": str(session),
                    "onset": clock,
                    "offset": clock + steps * STEP_S,
                    "wearer": dog,
                    "behaviour": CHOICES.get(choice, STAYING),
                    "response_onset": clock + sets_off * STEP_S if choice else None,
                    "cause": cue if followed else None,
                    "trial": str(order[:session].count(condition)),
                    "condition": condition,
                }
            )
            clock += steps * STEP_S
        recordings.append((dog, dog, "dog", place, 0.0, clock))
    triplets = pl.DataFrame(seen, _SCHEMA, orient="row")
    triplets = triplets.with_columns(score=pl.col("confidence") * pl.col("gaze_weight"))
    table = pl.DataFrame(coded, infer_schema_length=None)
    return TwoChoiceStudy(
        triplets.with_columns(pl.col("score", "confidence", "gaze_weight").round(3)),
        table.select("recording", "session", "onset", "offset"),
        table.drop("onset", "offset"),
        pl.DataFrame(
            recordings, ["recording", "wearer", "species", "place", "onset", "offset"], orient="row"
        ),
    )


def _scene(
    random: np.random.Generator, steps: int, sets_off: int, bystander: float
) -> Iterator[tuple[tuple[str, str, str | None], int, int, float]]:
    """Triplets of no consequence, each with its first step, the one after its last, and gaze."""
    for index in random.choice(len(_BACKGROUND), random.integers(2, 6), replace=False):
        first = int(random.integers(steps - 2))
        yield (
            _BACKGROUND[index],
            first,
            int(random.integers(first + 2, steps + 1)),
            random.uniform(0.2, 1),
        )
    if random.random() < bystander:
        cue, target = (
            random.choice([cue for cue in CUES.values() if cue]),
            random.choice(list(CHOICES)),
        )
        yield ("person", str(cue), str(target)), int(random.integers(sets_off - 3)), steps, 0.08
