"""Whose each recording is, and that each counts once."""

import shutil
from pathlib import Path

import polars as pl
import pytest

import gazelab
from gazelab.capture.live.folder import LiveFolder
from gazelab.formats.annotations.design import match_people
from gazelab.formats.bids.writer import write_bids
from gazelab.study.inputs import read_participants
from gazelab.study.participants import alike, people_in
from gazelab.study.results import tables as study_tables
from tests.study.recordings import write_recording

QUICK = {"pages": "none", "method": "engbert-kliegl", "perclos": False}
FIXATIONS = "onset,duration,x,y\n" + "".join(f"{n},0.25,{100 * n},300\n" for n in range(1, 9))


def table(seed, **labels):
    noise = [(n * n * (seed + 2)) % 7 for n in range(200)]
    gaze = pl.DataFrame({"time": [n / 100 for n in range(200)], "x": noise, "y": noise[::-1]})
    gaze = gaze.with_columns(pl.col("x", "y") + 100 * (seed + 1))
    return gaze.with_columns(**{name: pl.lit(value) for name, value in labels.items()})


@pytest.fixture
def recordings(tmp_path, run_here, monkeypatch):
    monkeypatch.setattr(study_tables, "study_sections", lambda _: [])  # Drawing takes a second.
    (tmp_path / "study").mkdir()

    def run(**settings):
        result = run_here(tmp_path / "study", tmp_path / "out", **QUICK, **settings)
        assert result.failed.rows() == []
        return pl.read_csv(tmp_path / "out" / "recordings.csv", infer_schema=False), result.notes

    return run


def test_a_conversion_or_a_backup_does_not_count_again(tmp_path, recordings):
    write_recording(file := tmp_path / "study" / "anna.asc", 2, 0)
    gazelab.write(gazelab.read(file), file.with_suffix(".gaze"))
    write_bids(
        gazelab.read(file, screen_cm=(53, 30), distance_cm=60), file.parent / "bids", subject="01"
    )
    (file.parent / "backup").mkdir()
    for name in ("backup/anna.asc", "anna (1).asc", "ben.asc"):
        shutil.copy(file, file.parent / name)
    found, notes = recordings()
    assert found.filter(excluded="false")["file"].to_list() == ["anna.asc", "ben.asc"]
    assert found["exclusion"].drop_nulls().to_list() == ["it is a copy of anna.asc"] * 4
    assert notes == [
        "anna.asc, ben.asc hold the same gaze under different names, and each of them counts."
    ]


def test_a_file_may_name_its_participant_and_a_path_spell_it_loosely(tmp_path, recordings):
    files = {"a": {"subject": "anna"}, "b": {"subject": "Anna"}, "p1_a": {"subject": "0"}}
    for seed, (name, labels) in enumerate((files | {"P_01_b": {}}).items()):
        table(seed, **labels).write_csv(tmp_path / "study" / f"{name}.csv")
    found, _ = recordings()
    assert found.group_by("participant").len()["len"].to_list() == [2, 2]


def test_one_persons_recordings_in_a_tobii_export_are_not_two_people(tmp_path, recordings):
    names = {"time": "Recording timestamp", "x": "Gaze point X", "y": "Gaze point Y"}
    parts = [
        table(seed, **{"Participant name": "Anna", "Recording name": f"Rec{seed}"})
        for seed in (1, 2)
    ]
    export = pl.concat(parts).with_columns((pl.col("time") * 1000).round().cast(int)).rename(names)
    export.write_csv(tmp_path / "study" / "export.tsv", separator="\t")
    assert recordings()[0]["participant"].to_list() == ["Anna", "Anna"]


def test_one_number_in_two_folders_is_pointed_out_and_the_advice_works(tmp_path, recordings):
    for seed, group in enumerate(("controls", "patients")):
        (tmp_path / "study" / group).mkdir()
        table(seed).write_csv(tmp_path / "study" / group / "p01.csv")
    found, (note,) = recordings()
    assert "p01 is taken as one person in the folders controls, patients" in note
    found, notes = recordings(names=note.split("'")[1])
    assert (found["participant"].n_unique(), found["group"].to_list(), notes) == (
        *(2, ["controls", "patients"], []),
    )
    assert recordings(names=r"(?P<Subject>\w+)/")[0]["participant"][0] == "controls"


def test_a_live_folder_gives_each_persons_sessions(tmp_path, recordings):
    journal = LiveFolder(tmp_path / "study").new_journal("Jo Ann")
    shutil.copy(Path(__file__).parents[1] / "stored" / "v1-live-journal.jsonl", journal)
    LiveFolder(tmp_path / "study").finish(journal)
    journal.with_name("vigilance.csv").write_text("onset,offset,colour\n1,2,red\n")
    assert recordings()[0]["participant"].to_list() == ["Jo-Ann"]


def test_odd_recordings_share_the_tables_and_claim_no_zeros(tmp_path, recordings):
    study = tmp_path / "study"
    write_recording(study / "p1.asc", 2, 0)
    (study / "p2.csv").write_text(FIXATIONS)
    odd = table(3, trial=1, kind="k", aoi="mine", Loss="long").rename({"time": "t"})
    odd.write_csv(study / "p3.csv")
    (study / "aois.csv").write_text("name,left,top,right,bottom\nall,0,0,1920,1080\n")
    recordings(conditions=["aoi", "loss"])
    trials = pl.read_csv(tmp_path / "out" / "trials.csv")
    fixations_only = trials.filter(participant="p2").row(0, named=True)
    assert fixations_only["fixation_duration"] == pytest.approx(0.25)
    unknown = ("blinks", "blink_rate", "saccades", "fixation_rate")
    assert [fixations_only[name] for name in unknown] == [None] * 4
    means = pl.read_csv(tmp_path / "out" / "conditions.csv").filter(measure="dwell_share")
    assert set(means["level", "aoi"].rows()) == {("mine", "all"), ("long", "all")}


def test_columns_for_plain_tables_leave_a_trackers_files_alone(tmp_path, recordings):
    write_recording(tmp_path / "study" / "p1.asc", 2, 0)
    table(0).rename({"x": "a", "y": "b"}).write_csv(tmp_path / "study" / "p2.csv")
    found, _ = recordings(columns={"x": "a", "y": "b"})
    assert found["format"].to_list() == ["eyelink_asc", "table"]


def test_participants_as_people_type_them(tmp_path):
    (file := tmp_path / "p.csv").write_text(
        "PID,drug,dose\n7.0,None,none\n8.0,caffeine,10\n9,NA,\n"
    )
    assert read_participants(file).rows() == [
        *(("7", "None", "none"), ("8", "caffeine", "10"), ("9", None, None)),
    ]
    assert match_people(["Anna", "old/ben"], ["raw/anna", "raw/ben"]) == {"raw/anna": "Anna"}


def test_blocks_are_not_people(shared_cases, tmp_path, recordings):
    shutil.copytree(
        shared_cases / "results/sessions-as-people/data", tmp_path / "study", dirs_exist_ok=True
    )
    assert recordings()[0]["participant"].to_list() == ["anna"] * 3 + ["ben"] * 3
    assert set(pl.read_csv(tmp_path / "out" / "comparisons.csv")["n_first"]) == {2}


def test_names_that_may_be_one_persons_are_not_tested_until_told(tmp_path, recordings):
    names = ["anna_1", "anna_2", "ben_1", "ben_2"]
    for seed, name in enumerate(names):
        write_recording(tmp_path / "study" / f"{name}.asc", 10, seed)
    tests = tmp_path / "out" / "comparisons.csv"
    _, (note,) = recordings()
    assert "anna_1, anna_2 may be one person's" in note
    assert not tests.exists()
    assert recordings(names=note.split("'")[-2])[1] == []
    assert set(pl.read_csv(tests)["n_first"]) == {2}
    (tmp_path / "study" / "participants.csv").write_text("\n".join(["participant", *names]))
    assert recordings()[1] == []
    assert set(pl.read_csv(tests)["n_first"]) == {4}


def test_a_missing_value_is_no_condition(tmp_path, recordings):
    for seed, level in enumerate(["a", "None", "NA", "n/a", "#N/A", "UNDEFINED", "."]):
        write_recording(file := tmp_path / "study" / f"p{seed}.asc", 2, seed)
        file.write_text(file.read_text().replace("condition easy", f"condition {level}"))
    recordings()
    assert set(pl.read_csv(tmp_path / "out" / "conditions.csv")["level"]) == {"a", "None"}


@pytest.mark.parametrize("method", [None, "ivt"])
def test_a_recording_with_all_or_most_gaze_lost_is_excluded(tmp_path, run_here, method):
    (study := tmp_path / "study").mkdir()
    for seed, until in enumerate((0, 1.7, 9)):
        gaze = table(seed).with_columns(pl.when(pl.col("time") >= until).then(pl.col("x", "y")))
        gaze.write_csv(study / f"p{seed}.csv")
    run = run_here(study, tmp_path / "out", method=method, px_per_degree=40, screen="800x600")
    people = pl.read_csv(tmp_path / "out" / "participants.csv")
    assert (run.failed.rows(), people["excluded"].to_list()) == ([], [False, True, True])
    assert people["fixation_duration"][1:].null_count() == 2


@pytest.mark.parametrize(
    "form",
    [
        *("{}_block{}", "{}-Session-0{}", "{}Block{}", "{}block{}", "run{1}_{0}", "{} day {}"),
        *("{}/visit{}", "wave_{1}/{0}", "{}_ses{}_run1", "{}_{}nd_session", "{}_Sitzung{}"),
    ],
)
def test_a_name_that_numbers_a_session_gives_its_person(form):
    names = {form.format(who, number): who for who in ("anna", "07") for number in (1, 2)}
    assert people_in(names) == names


def test_occasions_and_lettered_parts_give_their_person():
    names = ["anna_pre", "anna_post", "ben_partA", "ben_part_b", "carl_follow-up"]
    assert sorted(set(people_in(names).values())) == ["anna", "ben", "carl"]


@pytest.mark.parametrize(
    "names",
    [
        "anna_1 anna_2 ben_1 ben_2",
        "anna1 anna2 ben1",
        "anna_s1 anna_s2 ben_s1",
        "anna_easy anna_hard ben_easy ben_hard",
        "raw/anna/a raw/anna/b raw/ben/a",
        "p01b1 p01b2 p02b1",
        "01a 01b 02a",
        "block1 block2 block3",
        "anna_session1 anna_session2",
        "anna_2026-01-05_10h30.12.123 anna_2026-01-07_09h00.01.000 ben_2026-01-05_11h00.00.000",
        "20260105_anna 20260107_anna 20260106_ben",
    ],
)
def test_names_that_leave_a_doubt(names):
    assert people_in(names.split()) == {}
    assert len(alike(names.split())) > 1


@pytest.mark.parametrize(
    "names",
    [
        "anna ben bruno preston daya",
        "q01 q02 q03",
        "1 2 3",
        "gaze_01 gaze_02",
        "study/raw/anna_f study/raw/ben_m study/raw/carl_m",
        "control_01 control_02 patient_01 patient_02",
        "young/anna young/ben old/carl",
        "group1_01 group1_02 group2_01",
        "5f3a9c01d2 5f77b0e4aa 60c1d2e3f4",
        "2026-01-05_anna 2026-01-05_ben 2026-01-06_carl",
    ],
)
def test_names_of_different_people(names):
    assert (people_in(names.split()), alike(names.split())) == ({}, [])
