import pytest

from gazelab.study.sittings import alike, people_in


@pytest.mark.parametrize(
    "form",
    [
        *("{}_block{}", "{}-Session-0{}", "{}Block{}", "{}block{}", "run{1}_{0}", "{} day {}"),
        *("{}/visit{}", "wave_{1}/{0}", "{}_ses{}_run1", "{}_{}nd_session", "{}_Sitzung{}"),
    ],
)
def test_a_name_that_numbers_a_sitting_gives_its_person(form):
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
