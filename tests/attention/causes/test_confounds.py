"""What predicts a behaviour without causing it is not named, and a cause beside it still is."""

import numpy as np
import polars as pl
import pytest

from gazelab.attention.causes import Study, explain, load_study

pytestmark = pytest.mark.filterwarnings("ignore::gazelab.core.errors.GazelabWarning")
COLUMNS = ["recording", "session", "onset", "offset", "subject", "relation", "object"]
LAMP = ("lamp", "above", "table")


def study_of(session_of, wearers=6, sessions=30, seed=0):
    """`session_of(random, wearer, progress)` says what is seen from when, and if the dog goes."""
    random, rows, coded = np.random.default_rng(seed), [], []
    for wearer in range(wearers):
        for session in range(sessions):
            seen, goes = session_of(random, wearer, session / sessions)
            seen |= {("person", "near", f"thing {k}"): 0 for k in random.choice(8, 3)}
            key, start = (f"d{wearer}", str(session)), 20.0 * session
            rows += [(*key, start + at, start + at + 0.4, *t) for t, at in seen.items()]
            coded.append((*key, key[0], "go" if goes else "stay", start + 4))
    names = ["recording", "session", "wearer", "behaviour", "response_onset"]
    return Study.of(
        pl.DataFrame(rows, COLUMNS, orient="row"), pl.DataFrame(coded, names, orient="row")
    )


def named(study, method="sparse"):
    if method == "canine":
        pytest.importorskip("torch")
    return set(explain(study, method).causes.select("subject", "relation", "object").rows())


@pytest.mark.parametrize("method", ["sparse", pytest.param("canine", marks=pytest.mark.slow)])
@pytest.mark.parametrize("case", ["late-onset", "empty-onset", "late-in-trial"])
def test_the_cases_have_no_cause(shared_cases, case, method):
    folder = shared_cases / "results" / f"cause-{case}"
    assert not named(load_study(folder / "seen.csv", folder / "coding.csv"), method)


def ramp(random, wearer, progress):
    return {LAMP: 1} if random.random() < progress else {}, random.random() < progress


def step(random, wearer, progress):
    return {LAMP: 1} if progress > 0.45 else {}, random.random() < 0.05 + 0.9 * (progress > 0.45)


def own_step(random, wearer, progress):
    return {LAMP: 1} if progress > 0.3 + wearer % 5 / 10 else {}, random.random() < progress


@pytest.mark.parametrize(("wearers", "sessions"), [(1, 150), (4, 45), (16, 20)])
@pytest.mark.parametrize("drift", [ramp, step, own_step])
def test_what_comes_with_time_while_behaviour_drifts_is_no_cause(drift, wearers, sessions):
    assert not named(study_of(drift, wearers, sessions))


@pytest.mark.slow
def test_nor_does_the_network_name_it():
    assert not named(study_of(step, wearers=3), "canine")


def test_a_cause_is_found_while_behaviour_drifts():
    cue = ("person", "pointing at", "bowl")

    def session(random, wearer, progress):
        seen, goes = ramp(random, wearer, progress)
        return (seen | {cue: 2}, True) if random.random() < 0.35 else (seen, goes)

    assert named(study_of(session)) == {cue}


def test_a_cue_in_counterbalanced_blocks_is_found():
    def session(random, wearer, progress):
        cued = (progress < 0.5) == wearer % 2
        return {LAMP: 1} if cued else {}, random.random() < 0.15 + 0.7 * cued

    assert named(study_of(session)) == {LAMP}


@pytest.mark.parametrize(
    ("seen", "causes"),
    [
        ({("wearer", "walking to", "bowl"): 1}, 0),
        ({("wearer", "walking to", "bowl"): 3, ("food", "in", "bowl"): 3.5}, 0),
        ({("bowl", "approaching", "wearer"): 3.5}, 0),
        ({("wearer", "looking at", "bowl"): 3.5}, 0),
        ({("wearer", "looking at", "bowl"): 1}, 1),
        ({("person", "calling", "wearer"): 3.5}, 1),
    ],
)
def test_the_response_and_what_it_brings_into_view_are_not_its_cause(seen, causes):
    def session(random, wearer, progress):
        return (dict(seen), True) if random.random() < 0.4 else ({}, False)

    assert len(named(study_of(session, 4, 20))) == causes
