"""The paper's Table 3: how well behaviour is predicted for unseen wearers, against chance."""

import warnings
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
import polars as pl
from scipy.special import stdtrit

from gazelab.attention.causes.action_head import named_actions
from gazelab.attention.causes.confounds import Confounds
from gazelab.attention.causes.pooling import PooledTriplets, Rationale, pool
from gazelab.attention.causes.recordings import KEY
from gazelab.attention.causes.sparse import SparseLogistic
from gazelab.attention.causes.study import Study
from gazelab.core.arrays import Booleans, Floats, Integers
from gazelab.core.errors import GazelabWarning, InputError, require
from gazelab.core.provenance import provenance
from gazelab.core.splits import leave_one_out

SIGNIFICANCE = 0.01
PERMUTATIONS = 199
_ENOUGH_AS_GOOD = 10  # Besag and Clifford (1991): by then the test cannot come out significant.

METHODS = ("sparse", "canine", "complete")
UNWEIGHTED = " without gaze"
_LITTLE_SKILL = 0.1
_FEWEST_SESSIONS, _MOST_PERMUTATIONS = 6, 100_000


class Fit(Protocol):
    def probabilities(self) -> Floats: ...

    def rationale(self, labels: Integers | None = None) -> Rationale: ...


class Learner(Protocol):
    def fit(self, labels: Integers, train: Booleans) -> Fit: ...


@dataclass(frozen=True)
class Interval:
    """An estimate and its 95% interval."""

    value: float
    low: float
    high: float


def folds(learner: Learner, labels: Integers, groups: Integers) -> Iterator[tuple[Booleans, Fit]]:
    """Each group's sessions, with the model that was fitted without them."""
    for train, test in leave_one_out(groups):
        yield test, learner.fit(labels, train)


def held_out(learner: Learner, labels: Integers, groups: Integers, n_classes: int) -> Floats:
    chances = np.zeros((len(labels), n_classes))
    for test, fit in folds(learner, labels, groups):
        chances[test] = fit.probabilities()[test]
    return chances


def brier_gains(chances: Floats, labels: Integers, groups: Integers) -> tuple[Floats, Floats]:
    """By session, the squared error saved against the other groups' shares, and that error."""
    shows = np.eye(chances.shape[1])[labels]
    counts = np.zeros((groups.max() + 1, chances.shape[1]))
    np.add.at(counts, groups, shows)
    others = counts.sum(axis=0) - counts
    baseline = ((others / others.sum(axis=1, keepdims=True))[groups] - shows) ** 2
    return (baseline - (chances - shows) ** 2).sum(axis=1), baseline.sum(axis=1)


def skill(chances: Floats, labels: Integers, groups: Integers) -> float:
    """The Brier skill: 0 for knowing how common each behaviour is, 1 for certainty."""
    saved, error = brier_gains(chances, labels, groups)
    return float(saved.sum() / error.sum())


def shuffled(labels: Integers, groups: Integers, random: np.random.Generator) -> Integers:
    """Shuffled within each wearer, and swapped whole among wearers with as many sessions.

    So a wearer's habits survive, and a cue that varies only between wearers can still be tested.
    """
    sizes = np.bincount(groups)
    place = np.argsort(np.argsort(sizes + random.random(len(sizes))))
    steady = np.argsort(np.argsort(sizes, kind="stable"))
    result = np.empty_like(labels)
    givers = np.argsort(place[groups] + random.random(len(labels)))
    result[np.argsort(steady[groups], kind="stable")] = labels[givers]
    return result


def permutation_p(
    predict: Callable[[Integers], Floats],
    observed: float,
    labels: Integers,
    groups: Integers,
    responses: Integers,
    permutations: int = PERMUTATIONS,
    seed: int = 0,
) -> float:
    """How often shuffled behaviours are predicted with as much skill as the `observed`.

    Sessions with one number in `responses` share one response, and so keep one behaviour.
    """
    _, first = np.unique(responses, return_index=True)
    random, as_good = np.random.default_rng(seed), 0
    for done in range(1, permutations + 1):
        other = shuffled(labels[first], groups[first], random)[responses]
        as_good += skill(predict(other), other, groups) >= observed - 1e-9
        if as_good >= max(_ENOUGH_AS_GOOD, SIGNIFICANCE * (permutations + 1)):
            return as_good / done
    return (as_good + 1) / (permutations + 1)


def ratio(top: Floats, bottom: Floats, groups: Integers, least: float = 0) -> Interval:
    """sum(top) / sum(bottom). Wearers, not their sessions, are the independent units."""
    value = top.sum() / bottom.sum()
    return _around(value, (top - value * bottom) / bottom.sum(), groups, least)


def difference(shows: Floats, first: Booleans, second: Booleans, groups: Integers) -> Interval:
    """The mean of `shows` in the `first` sessions less that in the `second`."""
    one, other = shows[first].mean(), shows[second].mean()
    influence = first * (shows - one) / first.sum() - second * (shows - other) / second.sum()
    return _around(one - other, influence, groups, -1)


def _around(value: float, influence: Floats, groups: Integers, least: float) -> Interval:
    sums = np.bincount(np.unique(groups, return_inverse=True)[1], influence)
    count = len(sums)
    if count < 2:
        return Interval(float(value), np.nan, np.nan)
    reach = stdtrit(count - 1, 0.975) * np.sqrt(count / (count - 1) * (sums**2).sum())
    return Interval(float(value), float(max(value - reach, least)), float(min(value + reach, 1)))


@dataclass(frozen=True, eq=False)
class Evaluation:
    """How well behaviour was predicted.

    Attributes:
        scores: A row for each `method`, then the majority's: `accuracy` and Brier `skill`, each
            with its 95% interval (`_low`, `_high`), `precision`, `recall`, `balanced_accuracy`,
            `p` and `above_chance`.
        predictions: A row for each session and method, with `predicted` and its `probability`.
        text: The verdict on the first method.
        findings: What a reader should know before quoting it.
        provenance: The version and the parameters.
    """

    scores: pl.DataFrame
    predictions: pl.DataFrame
    text: str
    findings: tuple[str, ...]
    provenance: dict[str, Any]

    @property
    def above_chance(self) -> bool:
        return bool(self.scores["above_chance"][0])


def learner_of(method: str, study: Study, pooled: PooledTriplets, seed: int = 0) -> Learner:
    if method == "sparse":
        return SparseLogistic(pooled, Confounds(study, pooled), study.groups, len(study.classes))
    require("The CANINE network", "torch")
    from gazelab.attention.causes.network import Canine, Settings

    settings = Settings(seed=seed)
    return Canine(pooled, len(study.classes), settings, complete_only=method == "complete")


def evaluate(
    study: Study,
    methods: Sequence[str] = ("sparse",),
    *,
    without_gaze: bool = False,
    permutations: int = PERMUTATIONS,
    seed: int = 0,
) -> Evaluation:
    """Predict each wearer's behaviour from a model of the others, and test that against chance.

    Args:
        study: From `load_study`.
        methods: Any of "sparse", "canine" and "complete". The last two need PyTorch.
        without_gaze: Also run each on the triplets' `confidence`, which no gaze has weighted: the
            paper's baselines with no visual mask.
        permutations: Shuffles in the test against chance, from 99.
        seed: For the shuffles and the network.
    """
    methods = list(dict.fromkeys(method.lower() for method in methods))
    _check(study, methods, without_gaze, permutations, seed)
    rows, predictions = [], []
    for score, suffix in [("score", ""), ("confidence", UNWEIGHTED)][: 1 + without_gaze]:
        pooled = pool(study.sessions, study.triplets, score)
        for method in methods:
            row, table = _scored(study, pooled, method, permutations, seed)
            rows.append({"method": method + suffix} | row)
            predictions.append(table.insert_column(0, pl.lit(method + suffix).alias("method")))
    commonest = np.full_like(study.labels, np.bincount(study.labels).argmax())
    rows.append({"method": "majority"} | _agreement(commonest, study))
    if "cause" in study.sessions.columns:
        causes = study.sessions["cause"].drop_nulls()
        rows[-1]["action_accuracy"] = (causes == causes.mode()[0]).mean()
    parameters = {"methods": methods, "permutations": permutations, "seed": seed}
    findings = _findings(study)
    for finding in findings:
        warnings.warn(finding, GazelabWarning, stacklevel=2)
    return Evaluation(
        pl.DataFrame(rows).fill_nan(None),
        pl.concat(predictions),
        _verdict(rows[0], rows[-1], study),
        (*findings, *study.notes),
        provenance({**parameters, "significance": SIGNIFICANCE}, {}),
    )


def _check(
    study: Study, methods: list[str], without_gaze: bool, permutations: int, seed: int
) -> None:
    if not methods or set(methods) - set(METHODS):
        raise InputError(f"`methods` is '{', '.join(methods)}'. Choose from {', '.join(METHODS)}.")
    if not 1 / SIGNIFICANCE - 1 <= permutations <= _MOST_PERMUTATIONS:
        raise InputError(
            f"`permutations` is {permutations}. Give {1 / SIGNIFICANCE - 1:.0f}, the fewest that "
            f"can show p = {SIGNIFICANCE}, to {_MOST_PERMUTATIONS}."
        )
    if not 0 <= seed < 2**32:
        raise InputError(f"`seed` is {seed}. Give a whole number from 0.")
    if len(study.classes) < 2:
        raise InputError(
            f"The coding has only one behaviour, '{study.classes[0] if study.classes else ''}'. A "
            "cause shows in the difference between behaviours: also code the sessions in which the "
            "wearer did something else, or nothing."
        )
    if len(study.sessions) < _FEWEST_SESSIONS:
        raise InputError(
            f"Only {len(study.sessions)} sessions are coded, too few to learn from. Give all the "
            "study's recordings at once."
        )
    if without_gaze and (
        "confidence" not in study.triplets or study.triplets["confidence"].has_nulls()
    ):
        raise InputError("`without_gaze` needs the triplets' unweighted score, as 'confidence'.")


def _scored(
    study: Study, pooled: PooledTriplets, method: str, permutations: int, seed: int
) -> tuple[dict[str, Any], pl.DataFrame]:
    if not len(pooled.session):
        raise InputError(
            "No triplet ends before its session's response began, the wearer's own actions aside, "
            "so none can be its cause. Check that response_onset is when the wearer began to act, "
            "on the recording's clock."
        )
    labels, groups, n_classes = study.labels, study.groups, len(study.classes)
    learner = learner_of(method, study, pooled, seed)
    causes = study.sessions.get_column("cause", default=None) if method != "complete" else None
    chances, right_action = np.zeros((len(labels), n_classes)), np.zeros(len(labels), bool)
    for test, fit in folds(learner, labels, groups):
        chances[test] = fit.probabilities()[test]
        if causes is not None:
            actions = named_actions(pooled, fit.rationale(), causes, ~test)
            right_action[test] = (actions == causes).fill_null(False).to_numpy()[test]

    def predict(other: Integers) -> Floats:
        # Training the network anew for each shuffle would take hours, so its predictions stand.
        return held_out(learner, other, groups, n_classes) if method == "sparse" else chances

    skill = ratio(*brier_gains(chances, labels, groups), groups, -np.inf)
    p = permutation_p(predict, skill.value, labels, groups, study.responses, permutations, seed)
    predicted = chances.argmax(axis=1)
    row = _agreement(predicted, study) | {
        "skill": skill.value,
        "skill_low": skill.low,
        "skill_high": skill.high,
        "p": p,
        "above_chance": p <= SIGNIFICANCE and skill.value > 1e-9,
    }
    if causes is not None:
        row["action_accuracy"] = right_action.sum() / causes.count()
    return row, study.sessions.select(*KEY, "wearer", "behaviour").with_columns(
        predicted=pl.Series(study.classes)[predicted], probability=chances.max(axis=1)
    )


def _agreement(predicted: Integers, study: Study) -> dict[str, Any]:
    """Precision and recall are weighted by how common each class is, as in the paper."""
    labels, right = study.labels, (predicted == study.labels).astype(float)
    accuracy = ratio(right, np.ones_like(right), study.groups)
    counts, hits, calls = (
        np.bincount(index, weights, len(study.classes))
        for index, weights in ((labels, None), (labels, right), (predicted, None))
    )
    return {
        "accuracy": accuracy.value,
        "accuracy_low": accuracy.low,
        "accuracy_high": accuracy.high,
        "precision": float(counts @ (hits / np.maximum(calls, 1)) / len(labels)),
        "recall": accuracy.value,
        "balanced_accuracy": float((hits / counts).mean()),
    }


def _verdict(row: dict[str, Any], majority: dict[str, Any], study: Study) -> str:
    unseen = "wearers" if study.n_wearers > 1 else "stretches of sessions"
    figures = (
        f"On unseen {unseen}, {row['accuracy']:.0%} of {len(study.sessions)} sessions are right "
        f"(95% interval {row['accuracy_low']:.0%} to {row['accuracy_high']:.0%}), against "
        f"{majority['accuracy']:.0%} for always the commonest behaviour; the permutation test "
        f"gives p = {row['p']:.3g}."
    )
    if row["above_chance"] and row["skill"] < _LITTLE_SKILL:
        return (
            "What was seen explains little of the behaviour, though more than chance: it saves "
            f"{row['skill']:.1%} of the squared error. {figures}"
        )
    if row["above_chance"]:
        return f"What was seen predicts the behaviour above chance. {figures}"
    return f"The behaviour cannot be predicted above chance, so no cause is named. {figures}"


def _findings(study: Study) -> list[str]:
    if study.n_wearers > 1:
        return []
    return [
        "There is only one wearer, so none can be left out. A fifth of the sessions is left out in "
        "turn instead, and the result says nothing of other wearers. If there were several, name "
        "them in the coding or with `recordings`."
    ]
