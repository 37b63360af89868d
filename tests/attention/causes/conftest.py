import functools

import numpy as np
import polars as pl
import pytest

from gazelab.attention.causes import Study

COLUMNS = ["session", "onset", "offset", "subject", "relation", "object", "score"]


@pytest.fixture(scope="session")
def planted():
    """`planted(rule)` gives triplets and coding in which `rule(cues seen, wearer)` sets behaviour.

    Session n runs from 10 n to 10 n + 5 s, with its response at 4 s. Every 13th is miscoded.
    """

    @functools.cache
    def make(rule, sessions=120, wearers=4):
        random, rows, coded = np.random.default_rng(0), [], []
        for number in range(sessions):
            start, wearer = 10.0 * number, f"dog {number % wearers}"
            cues = {cue for cue in ("bowl", "ball", "door") if random.random() < 0.5}
            seen = [("person", "pointing at", cue) for cue in sorted(cues)]
            seen += [("person", "near", f"thing {k}") for k in random.choice(30, 3, replace=False)]
            seen += [("sofa", "near", wearer)]
            rows += [
                (str(number), start + at, start + at + 0.5, *triplet, random.uniform(0.5, 1))
                for triplet in seen
                for at in [float(random.integers(7)) / 2]
            ]
            behaviour = rule(cues, wearer)
            if number % 13 == 12:
                behaviour = "going" if behaviour == "staring" else "staring"
            rows.append((str(number), start, start + 0.5, "wearer", "looking at", "person", 1.0))
            rows.append((str(number), start + 3.5, start + 5, "wearer", "nearing", behaviour, 1.0))
            coded.append((str(number), wearer, behaviour, start + 4))
        coding = ["session", "wearer", "behaviour", "response_onset"]
        return pl.DataFrame(rows, COLUMNS, orient="row"), pl.DataFrame(coded, coding, orient="row")

    return make


def _bowl(cues, wearer):
    return "going" if "bowl" in cues else "staring"


@pytest.fixture(scope="session")
def tables(planted):
    return planted(_bowl)


@pytest.fixture(scope="session")
def study(tables):
    return Study.of(*tables)
