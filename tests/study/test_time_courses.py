import json
import re
import shutil

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

from gazelab.study.results import tables as study_tables
from tests.events.measures.reading.test_lines import WORDS, reading
from tests.study.recordings import write_listening_study

QUICK = {"method": "vendor", "pages": "none", "perclos": False}
LISTENING = QUICK | {
    "trial_table": "trials.csv",
    "roles": {"target": "target", "competitor": "competitor"},
    "align": "word_onset",
    "epoch_ms": [-200, 1200],
    "bin_ms": 200,
}


@pytest.fixture
def folder(tmp_path):
    return tmp_path / "study"


@pytest.fixture
def table(tmp_path):
    return lambda name: pl.read_csv(tmp_path / "out" / f"{name}.csv", infer_schema_length=None)


@pytest.fixture
def run(folder, tmp_path, run_here, monkeypatch):
    """The notes of a run that draws nothing."""
    monkeypatch.setattr(study_tables, "study_sections", lambda _: [])

    def notes(**settings):
        result = run_here(folder, tmp_path / "out", **settings)
        assert result.failed.rows() == []
        return " ".join(result.notes)

    return notes


def edit_trials(folder, change):
    change(pl.read_csv(folder / "trials.csv")).write_csv(folder / "trials.csv")


def assert_target_shares(looks, truth):
    time = (pl.col("onset") - pl.col("word_onset")).round(1)
    keys = ["participant", "condition", "time"]
    truth = truth.with_columns(time=time).filter(pl.col("time").is_between(-0.2, 1))
    expected = truth.group_by(keys).agg(share=(pl.col("role") == "target").mean())
    found = looks.filter(aoi="target").select(expected.columns)
    assert_frame_equal(found, expected, check_row_order=False, abs_tol=0.011)


@pytest.mark.slow
def test_a_visual_world_study_gets_its_curves_its_tests_and_its_answer(
    folder, tmp_path, run_here, table
):
    truth = write_listening_study(folder, trials=4)
    result = run_here(folder, tmp_path / "out", **LISTENING, periods={"early": [200, 600]})
    assert result.notes == []
    assert_target_shares(table("looks_over_time"), truth)
    pupil = table("pupil_over_time").filter(time=1.0).group_by("condition").agg(pl.mean("pupil"))
    assert dict(pupil.rows()) == pytest.approx({"cohort": 10, "unrelated": 0}, abs=0.7)

    effects = table("clusters").filter(pl.col("p") < 0.05, factor="condition")
    assert effects["measure", "first", "second", "onset", "offset", "p"].rows() == [
        ("target", "cohort", "unrelated", 0.2, 0.6, 1 / 32),
        ("competitor", "cohort", "unrelated", 0.2, 0.6, 1 / 32),
        ("pupil", "cohort", "unrelated", 0.4, 1.2, 1 / 32),
    ]
    assert table("divergence")["measure", "higher", "onset"].row(0) == ("target", "unrelated", 0.2)
    early = table("conditions").filter(factor="aoi", unit="share in early")
    assert dict(early.group_by("level").agg(pl.mean("value")).rows()) == pytest.approx(
        {"target": 0.5, "competitor": 0.5, "other areas": 0}, abs=0.01
    )

    page = result.report.read_text()
    assert re.findall(r"<h2[^>]*>([^<]+)", page)[:2] == ["Overview", "Time courses"]
    assert "There was more looking in unrelated than in cohort" in page
    assert page.count("<source media=") == 4  # Each curve is drawn for a phone too.
    assert b"<svg" in (tmp_path / "out/figures/looks-at-target-by-condition.svg").read_bytes()
    methods = json.loads((tmp_path / "out/gazelab-study.json").read_text())["methods"].split(". ")
    assert len({*methods}) == len(methods)
    assert "Time 0 was each trial's word_onset" in methods


def test_keys_and_levels_may_be_spelled_as_a_spreadsheet_does(folder, run, table):
    truth = write_listening_study(folder, people=2, trials=4)
    code = (pl.col("condition") == "cohort").cast(int)
    edit_trials(
        folder,
        lambda trials: trials.with_columns(
            participant=pl.col("participant").replace({"p01": "P_1", "p02": "2.0"}),
            trial=pl.col("trial").cast(float),
            target=pl.col("target").str.to_uppercase() + ".PNG",
            condition=pl.format("{}{}", code, pl.Series(["", "", ".0", ".0"] * 2)),
        ).rename(lambda name: name.title().replace("_", " ")),
    )
    assert run(**LISTENING, keep={"Condition": [0, 1.0]}) == ""
    assert_target_shares(table("looks_over_time"), truth.with_columns(condition=code))


def test_whoever_is_missing_from_a_curve_is_named(folder, run, table):
    write_listening_study(folder, people=5, trials=2)
    who = pl.col("participant")
    edit_trials(
        folder,
        lambda trials: trials.with_columns(
            trial=pl.when(who == "p03", trial=2).then(20).otherwise("trial"),
            word_onset=pl.when(who == "p04").then(pl.lit("NA")).otherwise("word_onset"),
            participant=who.replace("p05", "p50"),
        ),
    )
    with (folder / "aois.csv").open("a") as areas:
        areas.write("Apple,0,0,9,9\n")
    notes = run(**LISTENING)
    assert "apple, Apple count as different areas" in notes
    assert "no trial fits participant p03 trial 20 (line 7)" in notes
    assert "lists p50, with no analysed recording" in notes
    assert "No epoch of p04, p05 could be used" in notes
    assert "Some level of condition has no usable epoch of p03." in notes
    curves = table("curves").filter(measure="target", time=0)
    assert curves["level", "n"].rows() == [("cohort", 3), ("unrelated", 2)]
    assert set(table("clusters").filter(factor="condition")["n_first"]) == {2}


def test_epochs_from_a_table_or_from_messages_have_conditions_of_their_own(
    folder, tmp_path, run, table
):
    trials = write_listening_study(folder, people=1, trials=4).unique("trial").sort("trial")
    trials.select(
        "participant",
        onset=2 * (pl.col("trial") - 1) + pl.col("word_onset"),
        condition=pl.col("condition").replace({"cohort": "high", "unrelated": "low"}),
        rejection=pl.lit("a variable like any other"),
    ).write_csv(folder / "words.csv")
    settings = LISTENING | {"keep": {"condition": "high"}, "baseline": "percent"}
    assert run(**settings | {"align": "words.csv"}) == ""
    by_table = table("pupil_over_time")
    assert by_table["condition", "epochs"].unique().rows() == [("high", 2)]
    assert by_table["pupil"][-1] == pytest.approx(10, abs=2)
    assert table("epochs")["rejection"].count() == 0
    assert not (tmp_path / "out" / "clusters.csv").exists()  # It would pass for a null result.

    (folder / "words.csv").unlink()
    run(**settings | {"align": "^word", "message_variables": r"load (?P<condition>\w+)"})
    assert_frame_equal(table("pupil_over_time"), by_table)


def test_an_edited_table_of_trials_is_not_answered_from_the_cache(folder, run, table):
    write_listening_study(folder, people=1, trials=1)
    run(**LISTENING)
    before = table("epochs")["onset"][0]
    edit_trials(folder, lambda trials: trials.with_columns(pl.col("word_onset") + 0.1))
    run(**LISTENING)
    assert table("epochs")["onset"][0] == pytest.approx(before + 0.1)


@pytest.fixture
def webcam(shared_data, folder):
    def copy(experiment, *people):
        source = shared_data / "studies/visual_world"
        (folder / "data").mkdir(parents=True)
        for name in ("trials.csv", *(f"data/{who}.json.gz" for who in people)):
            shutil.copyfile(source / experiment / name, folder / name)
        return lambda name: pl.read_csv(source / "reference" / f"{experiment}_{name}.csv").filter(
            pl.col("participant").is_in(people)
        )

    return copy


@pytest.mark.slow
def test_a_webcams_samples_are_counted_in_boxes_on_a_pages_element(webcam, run, table):
    reference = webcam("experiment1", "p06")("by_participant")
    boxes = {"trial_table": "trials.csv", "aois": "trials.csv", "relative_to": "#scenes"}
    run(**boxes, align="verb_onset", epoch_ms=[-500, 2000], bin_ms=100, pages="none")
    found = table("looks_over_time").select(reference.columns)
    assert_frame_equal(found, reference, check_row_order=False, abs_tol=1e-3)
    assert "fixation_duration" not in table("trials").columns
    assert table("aoi_measures")["fixations"].count() == 0


@pytest.mark.slow
def test_the_critical_quadrant_has_the_share_that_the_authors_found(webcam, folder, run, table):
    reference = webcam("experiment2", "q01")("quadrants").filter(normalized_quadrant="critical")
    edges = np.array([[-9, 0.50001], [0.50001, 9]])  # Off the screen counts, as theirs does.
    rows = [(n + 1, *edges[n % 2], *edges[n // 2], "#screen") for n in range(4)]
    names = ["name", "left", "right", "top", "bottom", "relative_to"]
    pl.DataFrame(rows, names, orient="row").write_csv(folder / "aois.csv")
    keys = ["participant", "condition", "relation"]
    roles = {"critical": "quadrant"}
    run(trial_table="trials.csv", roles=roles, conditions=keys[1:], pages="none")
    found = table("aoi_measures").filter(aoi="critical")
    found = found.group_by(keys).agg(proportion=pl.mean("dwell_share"))
    assert_frame_equal(found, reference[found.columns], check_row_order=False, abs_tol=1e-3)
    critical, others = table("conditions").filter(factor="aoi").sort("level")["value"]
    assert critical + 3 * others == pytest.approx(1)


def test_the_words_of_a_text_get_no_curves(folder, run, table):
    folder.mkdir()
    x, y = pl.col("x").list, pl.col("y").list
    words = WORDS.select("name", "order", left=x[0], top=y[0], right=x[1], bottom=y[1])
    logo = pl.DataFrame([{"name": "logo", "left": 0, "top": 0, "right": 9, "bottom": 9}])
    pl.concat([words, logo], how="diagonal_relaxed").write_csv(folder / "aois.csv")
    reading(range(1, 3), 0).drop("kind", "truth").write_csv(folder / "p01.csv")
    run(epoch_ms=[0, 1000], pages="none")
    assert set(table("looks_over_time")["aoi"]) == {"logo"}
