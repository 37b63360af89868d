"""Which triplets explain each session's behaviour, if any can be said to."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from gazelab.attention.causes.action_head import named_actions
from gazelab.attention.causes.confounds import Confounds
from gazelab.attention.causes.evaluation import (
    PERMUTATIONS,
    Evaluation,
    difference,
    evaluate,
    learner_of,
)
from gazelab.attention.causes.pooling import FAINT, PARTS, STEPS, PooledTriplets, Rationale, pool
from gazelab.attention.causes.sentences import sentence
from gazelab.attention.causes.sparse import TripletMatrix, sound_triplets
from gazelab.attention.causes.study import Study
from gazelab.core.arrays import Booleans
from gazelab.core.errors import InputError, listing

ATTRIBUTION, MANIPULATED = "model's attribution", "manipulated cue"
CAVEAT = (
    "A cause here is a model's attribution: a triplet that predicts the behaviour. It is evidence "
    "of causation only if you manipulated that cue."
)
_NONE_HOLDS = (
    "But no triplet goes with a behaviour once chance and the passing of time are allowed for, so "
    "no cause is named."
)
_WHOLE = pl.concat_str(PARTS, separator=" ", ignore_nulls=True)
_INSEPARABLE = 0.8  # Of the sessions with either triplet, the share with both.
_EFFECT_NUMBERS = ("rationale_score", "share_with", "share_without", "difference", "low", "high")


@dataclass(frozen=True, eq=False)
class Explanation:
    """The result of `explain`.

    Where behaviour is not predicted above chance, `causes` and `effects` are empty and every
    Rationale Score is null.

    Attributes:
        study: What was explained.
        evaluation: How well its behaviour was predicted.
        causes: A row for each cause named in a session, by `rank`, with its `rationale_score`.
        sessions: A row for each session, with what was `predicted` and a `sentence`.
        effects: A row for each behaviour and cause: the behaviour's `share_with` and
            `share_without` the cause in view, and their `difference`, from `low` to `high`.
        graph: Every triplet in every step that it fills.
        provenance: The version, the parameters and the verdict.
    """

    study: Study
    evaluation: Evaluation
    causes: pl.DataFrame
    sessions: pl.DataFrame
    effects: pl.DataFrame
    graph: pl.DataFrame
    provenance: dict[str, Any]


def explain(
    study: Study,
    method: str = "sparse",
    *,
    manipulated: Sequence[str] = (),
    permutations: int = PERMUTATIONS,
    seed: int = 0,
) -> Explanation:
    """Name the triplets that explain each session's behaviour.

    Args:
        study: From `load_study`.
        method: "sparse" for logistic regression, or "canine" for the paper's network.
        manipulated: The cues that the experimenter assigned to trials at random, each as a
            relation ("pointing at") or a whole triplet ("person pointing at bowl").
        permutations: Shuffles in the test against chance, from 99.
        seed: For the shuffles and the network.

    Examples:
        >>> from gazelab.attention.causes import Described
        >>> from gazelab.simulate.two_choice import two_choice_study
        >>> made = two_choice_study()
        >>> study = Study.of(Described.of(made.triplets, made.sessions), made.behaviours)
        >>> explain(study, permutations=99).evaluation.above_chance
        True
    """
    method = method.lower()
    if method not in ("sparse", "canine"):
        raise InputError(f"`method` is '{method}'. Choose sparse or canine.")
    pooled = pool(study.sessions, study.triplets)
    vocabulary = pooled.vocabulary.with_columns(evidence=_evidence(pooled.vocabulary, manipulated))
    evaluation = evaluate(study, [method], permutations=permutations, seed=seed)
    everyone = np.ones(len(study.sessions), bool)
    rationale = (
        learner_of(method, study, pooled, seed).fit(study.labels, everyone).rationale(study.labels)
    )
    if method == "canine" and evaluation.above_chance:
        rationale = _checked(rationale, study, pooled)
        if not rationale.chosen.any():
            evaluation = replace(evaluation, text=f"{evaluation.text} {_NONE_HOLDS}")
    if not (evaluation.above_chance and rationale.chosen.any()):
        rationale = replace(
            rationale,
            steps=rationale.steps * np.nan,
            score=rationale.score * np.nan,
            chosen=np.zeros_like(rationale.chosen),
        )
    entries = vocabulary[pooled.triplet].with_columns(
        row=pooled.session,
        triplet=pooled.triplet,
        rationale_score=pl.Series(rationale.score, nan_to_null=True),
        chosen=rationale.chosen,
        speaks_for=pl.Series(study.classes)[rationale.speaks_for[pooled.session]],
        peak=pooled.values.max(axis=1),
    )
    causes = _causes(study, entries)
    record = evaluation.provenance
    parameters = record["parameters"] | {"steps": STEPS, "manipulated": list(manipulated)}
    return Explanation(
        study,
        evaluation,
        causes.drop("row"),
        _sessions(study, evaluation, entries, causes, pooled, rationale),
        _effects(study, entries),
        _graph(entries, pooled, rationale),
        record | {"parameters": parameters, "verdict": evaluation.text, "caveat": CAVEAT},
    )


def _checked(rationale: Rationale, study: Study, pooled: PooledTriplets) -> Rationale:
    """The network picks whatever predicts, so its choice must pass the checks of `sparse`."""
    features, confounds = TripletMatrix.of(pooled), Confounds(study, pooled)
    sound = np.zeros((len(study.classes), len(pooled.vocabulary)), bool)
    for label, shows in enumerate(np.eye(len(study.classes))[study.labels].T):
        sound[label, list(sound_triplets(features, confounds, shows, len(study.classes)))] = True
    backed = np.zeros((pooled.n_sessions, len(study.classes)), bool)
    np.logical_or.at(backed, pooled.session, (sound[:, pooled.triplet] & rationale.chosen).T)
    is_borne_out = backed[np.arange(len(backed)), study.labels]
    speaks_for = np.where(is_borne_out, study.labels, rationale.speaks_for)
    holds = sound[speaks_for[pooled.session], pooled.triplet]
    return replace(rationale, chosen=rationale.chosen & holds, speaks_for=speaks_for)


def _evidence(vocabulary: pl.DataFrame, manipulated: Sequence[str]) -> pl.Expr:
    cues = [
        " ".join(cue.lower().replace("_", " ").replace(",", " ").split()) for cue in manipulated
    ]
    relations = vocabulary["relation"].unique().sort()
    if unknown := set(cues) - {*relations, *vocabulary.select(_WHOLE).to_series()}:
        raise InputError(
            f"`manipulated` names '{min(unknown)}', which was not seen before any response. Give a "
            f"whole triplet or one of the relations: {listing(relations, 30)}."
        )
    wanted = pl.Series(cues, dtype=pl.String).implode()
    is_cue = pl.col("relation").is_in(wanted) | _WHOLE.is_in(wanted)
    return pl.when(is_cue).then(pl.lit(MANIPULATED)).otherwise(pl.lit(ATTRIBUTION))


def _causes(study: Study, entries: pl.DataFrame) -> pl.DataFrame:
    chosen = entries.filter("chosen").sort(
        "row", "rationale_score", "peak", descending=[False, True, True], maintain_order=True
    )
    coded = study.sessions.select("recording", "session", "wearer", "behaviour")[chosen["row"]]
    return chosen.hstack(coded).select(
        "session",
        "behaviour",
        pl.int_range(1, pl.len() + 1).over("row").alias("rank"),
        *PARTS,
        *("rationale_score", "speaks_for", "evidence", "recording", "wearer", "row"),
    )


def _sessions(
    study: Study,
    evaluation: Evaluation,
    entries: pl.DataFrame,
    causes: pl.DataFrame,
    pooled: PooledTriplets,
    rationale: Rationale,
) -> pl.DataFrame:
    named = causes.group_by("row", maintain_order=True).agg(
        pl.col("speaks_for").first(), action=pl.col("relation").first(), chosen=pl.struct(PARTS)
    )
    sessions = study.sessions.with_columns(
        row=pl.int_range(pl.len()), predicted=evaluation.predictions["predicted"]
    )
    for table in (entries.group_by("row").agg(pl.col("rationale_score").mean()), named):
        sessions = sessions.join(table, "row", "left", maintain_order="left")
    if "cause" in sessions.columns and len(causes):
        head = named_actions(pooled, rationale, sessions["cause"], np.ones(len(sessions), bool))
        sessions = sessions.with_columns(action=pl.when(pl.col("action").is_not_null()).then(head))
    species = dict(study.described.recordings.select("recording", "species").rows())
    sentences = [
        sentence(
            row.get("species") or species[row["recording"]],
            row["behaviour"],
            row["speaks_for"],
            [tuple(triplet.values()) for triplet in row["chosen"] or ()],
        )
        for row in sessions.iter_rows(named=True)
    ]
    return sessions.drop("row", "chosen").with_columns(sentence=pl.Series(sentences))


def _effects(study: Study, entries: pl.DataFrame) -> pl.DataFrame:
    """How often each behaviour follows with its cause in view, and without."""
    named = entries.filter("chosen").group_by("speaks_for", "triplet", *PARTS, "evidence")
    rows = []
    for effect in named.agg(pl.col("rationale_score").mean()).iter_rows(named=True):
        seen = np.zeros(len(study.sessions), bool)
        own = entries.filter(triplet=effect["triplet"])
        # A generator may give every triplet some score, so a faint one is not in view.
        seen[own.filter(pl.col("peak") >= FAINT * pl.col("peak").max())["row"].to_numpy()] = True
        shows = (study.sessions["behaviour"] == effect["speaks_for"]).to_numpy().astype(float)
        effect |= {"sessions": int(seen.sum()), "share_with": shows[seen].mean()}
        if not seen.all():
            gain = difference(shows, seen, ~seen, study.groups)
            effect |= {"share_without": shows[~seen].mean(), "difference": gain.value}
            effect |= {"low": gain.low, "high": gain.high}
        companions = _companions(entries, seen, effect["triplet"])
        rows.append(effect | {"behaviour": effect["speaks_for"], "comes_with": companions})
    schema: dict[str, Any] = {
        **dict.fromkeys(("behaviour", *PARTS, "evidence"), pl.String),
        "sessions": pl.Int64,
        **dict.fromkeys(_EFFECT_NUMBERS, pl.Float64),
        "comes_with": pl.String,
    }
    table = pl.DataFrame(rows, schema).fill_nan(None)
    return table.sort(
        "behaviour", "rationale_score", *PARTS, descending=[False, True, *[False] * 3]
    )


def _companions(entries: pl.DataFrame, seen: Booleans, triplet: int) -> str | None:
    """Other triplets in nearly the same sessions, which the data can hardly tell from this one."""
    others = entries.with_columns(both=seen[entries["row"].to_numpy()]).filter(
        pl.col("triplet") != triplet
    )
    overlap = pl.col("both").sum() / (pl.len() + int(seen.sum()) - pl.col("both").sum())
    close = others.group_by(_WHOLE.alias("name")).agg(overlap=overlap)
    return listing(close.filter(pl.col("overlap") >= _INSEPARABLE)["name"].sort(), 3) or None


def _graph(entries: pl.DataFrame, pooled: PooledTriplets, rationale: Rationale) -> pl.DataFrame:
    entry, step = np.nonzero(pooled.values)
    row = pooled.session[entry]
    length = (pooled.end - pooled.start)[row] / STEPS
    table = entries.select("row", *PARTS, "chosen")[entry].with_columns(
        step=step + 1,
        onset=pooled.start[row] + step * length,
        offset=pooled.start[row] + (step + 1) * length,
        score=pooled.values[entry, step],
        rationale_score=rationale.steps[entry, step],
    )
    return table.fill_nan(None)
