import numpy as np
import polars as pl
import pytest
from sklearn.metrics import precision_score

from gazelab.attention.causes import Study, evaluate, explain
from gazelab.attention.causes.sentences import sentence
from gazelab.core.errors import GazelabWarning, InputError


def named(result):
    return set(result.effects.select("behaviour", "object").rows())


def quick(triplets, coding, **options):
    return explain(Study.of(triplets, coding), permutations=99, **options)


@pytest.fixture(scope="module")
def result(study):
    return explain(study, manipulated=["person pointing at bowl"])


def test_the_cause_is_named_wherever_it_is_and_what_follows_the_response_is_not(result, tables):
    assert named(result) == {("going", "bowl")}
    assert set(result.causes["session"]) == set(tables[0].filter(object="bowl")["session"])
    assert result.causes.columns[:7] == [
        *("session", "behaviour", "rank", "subject", "relation", "object", "rationale_score")
    ]
    assert result.causes["rationale_score"].is_between(0.5, 1).all()
    assert set(result.causes["evidence"]) == {"manipulated cue"}


def test_a_sessions_score_is_the_mean_over_its_triplets(result):
    cause = result.causes.row(0, named=True)
    present = result.graph.filter(row=int(cause["session"])).n_unique(["relation", "object"])
    session = result.sessions.filter(session=cause["session"])
    assert session["rationale_score"].item() == pytest.approx(cause["rationale_score"] / present)


def test_each_sentence_says_what_was_chosen(result):
    assert set(result.sessions["sentence"]) == {
        "The wearer is going because a person is pointing at a bowl.",
        "The wearer is staring although a person is pointing at a bowl, which speaks for “going”.",
        "The wearer is going; no cause is named.",
        "The wearer is staring; no cause is named.",
    }
    assert sentence("dog", "bark", "bark", [("person", "ride", "horse")]) == (
        "The dog shows “bark” because the scene shows “person ride horse”."
    )


def test_scores_agree_with_scikit_learn(result):
    scores, rows = result.evaluation.scores, result.evaluation.predictions
    expected = precision_score(rows["behaviour"], rows["predicted"], average="weighted")
    assert scores["precision"][0] == pytest.approx(expected)
    assert scores["accuracy"][1] == rows["behaviour"].unique_counts().max() / len(rows)
    assert scores["p"][0] == 1 / 200


def test_a_pair_is_named_only_where_both_are_seen(planted):
    triplets, coding = planted(
        lambda cues, _: "going" if {"bowl", "ball"} <= cues else "staring", 200
    )
    result = quick(triplets, coding)
    assert named(result) == {("going", "bowl"), ("going", "ball")}
    assert set(result.causes["session"].unique_counts()) == {2}
    assert set(result.causes["evidence"]) == {"model's attribution"}


def test_every_behaviour_gets_its_own_cause_though_one_would_do_to_predict(tables):
    triplets, coding = tables
    without = triplets.filter(relation="looking at").join(
        triplets.filter(object="bowl"), "session", "anti"
    )
    waves = without.with_columns(
        subject=pl.lit("person"), relation=pl.lit("waving"), object=pl.lit(None, pl.String)
    )
    assert named(quick(pl.concat([triplets, waves]), coding)) == {
        ("going", "bowl"),
        ("staring", None),
    }


def test_triplets_that_always_come_together_are_both_named(tables):
    triplets, coding = tables
    twins = triplets.filter(object="bowl").with_columns(object=pl.lit("mat"))
    effects = quick(pl.concat([triplets, twins]), coding).effects
    assert effects.select("object", "comes_with").rows() == [
        ("bowl", "person pointing at mat"),
        ("mat", "person pointing at bowl"),
    ]


def test_a_generator_that_scores_every_triplet_in_every_session(tables):
    triplets, coding = tables
    each = triplets.filter(relation="looking at").drop("subject", "relation", "object", "score")
    faint = each.join(triplets.select("subject", "relation", "object").unique(), how="cross")
    result = quick(pl.concat([triplets, faint.with_columns(score=0.03)]), coding)
    assert set(result.causes["session"]) == set(triplets.filter(object="bowl")["session"])


def test_one_dogs_sofa_is_not_the_cause_of_its_habit(planted):
    def rule(cues, wearer):
        return "going" if "bowl" in cues or wearer == "dog 0" else "staring"

    causes = quick(*planted(rule, 200)).effects.filter(behaviour="going")
    assert causes["object"].to_list() == ["bowl"]


@pytest.mark.parametrize("seed", range(8))
def test_shuffled_behaviours_get_no_cause(tables, seed):
    result = quick(tables[0], tables[1].with_columns(pl.col("behaviour").shuffle(seed)))
    assert result.causes.is_empty()
    assert result.sessions["rationale_score"].count() == 0
    assert "no cause is named" in result.evaluation.text


def test_what_comes_late_in_every_trial_does_not_explain_not_responding(tables):
    triplets, coding = tables
    triplets = triplets.with_columns(pl.col("object").replace(["going", "staring"], "wall"))
    responded = pl.when(pl.col("behaviour") == "going").then("response_onset")
    assert named(quick(triplets, coding.with_columns(responded))) == {("going", "bowl")}


def test_the_head_names_the_coded_action(tables):
    triplets, coding = tables
    pointed = pl.col("session").is_in(triplets.filter(object="bowl")["session"].implode())
    cause = pl.when(pointed).then(pl.lit("point to")).otherwise(pl.lit("stand"))
    result = quick(triplets, coding.with_columns(cause=cause))
    assert set(result.sessions["action"].drop_nulls()) == {"point to"}
    assert result.evaluation.scores["action_accuracy"][0] == 1


def test_one_wearer_is_scored_on_other_sessions_and_told_so(tables):
    with pytest.warns(GazelabWarning, match="only one wearer"):
        result = quick(tables[0], tables[1].with_columns(wearer=pl.lit("Rex")))
    assert named(result) == {("going", "bowl")}


def test_what_cannot_be_learned_from_is_refused(tables, study):
    triplets, coding = tables
    with pytest.raises(InputError, match="only one behaviour, 'going'"):
        quick(triplets, coding.with_columns(behaviour=pl.lit("going")))
    with pytest.raises(InputError, match="no attention session"):
        quick(triplets.clear(), coding)
    with pytest.raises(InputError, match="not seen before any response"):
        explain(study, manipulated=["nearing"])
    with pytest.raises(InputError, match="unweighted score"):
        evaluate(study, without_gaze=True)
    with pytest.raises(InputError, match="the fewest"):
        evaluate(study, permutations=20)


@pytest.mark.parametrize("cued", [False, True])
def test_a_slow_response_is_not_explained_by_all_there_was_time_to_see(cued):
    random, slow = np.random.default_rng(0), np.arange(200) % 2 == 1
    seen = [(n, f"thing {k}", random.uniform(0, 4)) for n in range(200) for k in range(4)]
    seen = [row for row in seen if random.random() < 0.6]
    seen += [(n, "bowl", random.uniform(0, 3)) for n in range(200) if slow[n] and cued]
    seen += [(n, "floor", 0.0) for n in range(200)]
    triplets = pl.DataFrame(seen, ["session", "object", "onset"], orient="row")
    coding = {
        "session": range(200),
        "wearer": np.arange(200) // 50,
        "behaviour": np.where(slow, "walking", "running"),
        "response_onset": np.where(slow, 4.0, 1.0),
    }
    triplets = triplets.with_columns(subject=pl.lit("person"), relation=pl.lit("near"))
    assert named(quick(triplets, pl.DataFrame(coding))) == (
        {("walking", "bowl")} if cued else set()
    )


@pytest.mark.parametrize("spacing", [0, 10], ids=["each session's clock", "the recording's"])
@pytest.mark.parametrize("span", [(3.0, 3.2), (0.0, 3.0), (0.0, 0.5)], ids=str)
def test_what_every_trial_holds_does_not_explain_a_slow_or_a_quick_response(span, spacing):
    random, number = np.random.default_rng(0), np.arange(200)
    start, slow = spacing * number, number % 2 == 1
    triplets = pl.DataFrame(
        [
            (n, start[n] + onset, start[n] + offset, "person", "near", thing)
            for n in number.tolist()
            for thing, onset, offset in [("floor", 0.0, 0.2), ("door", *span)]
        ],
        ["session", "onset", "offset", "subject", "relation", "object"],
        orient="row",
    )
    coding = {
        "session": number,
        "wearer": number // 50,
        "behaviour": np.where(slow, "walking", "running"),
        "response_onset": start + random.uniform(1, 4, 200) + 1.5 * slow,
    }
    assert quick(triplets, pl.DataFrame(coding)).causes.is_empty()
