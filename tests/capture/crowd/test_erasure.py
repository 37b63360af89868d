import shutil

import polars as pl
import pytest
import sqlalchemy as sa

from gazelab.capture.crowd import erase_person, erasure, export_study, find_person
from gazelab.capture.crowd.database import dots, participants
from gazelab.core.errors import InputError

pytestmark = pytest.mark.slow


def holding(folders, *needles):
    """The files in which any of the needles occurs."""
    files = (file for folder in folders for file in folder.rglob("*") if file.is_file())
    found = []
    for file in files:
        content = file.read_bytes()
        found += [file] if any(needle.encode() in content for needle in needles) else []
    return found


def table_folders(lab, request):
    """The files of the database's tables, and all of its files."""
    if not (url := lab.store.folder.state()["database"]):
        return [], []
    cluster = request.getfixturevalue("cluster")
    cluster.execute("CHECKPOINT")
    name = sa.make_url(url).database
    ((oid,),) = cluster.execute(f"SELECT oid FROM pg_database WHERE datname = '{name}'")
    tables = [cluster.folder / "base" / str(oid)]
    return tables, [*tables, cluster.folder / "pg_wal"]


def test_no_byte_of_an_erased_person_is_left(lab, database, request, tmp_path):
    lab.store.codes.add(["student-811234567", "other"])
    other = lab.join("other").complete()
    person = lab.join("student-811234567", "worker-A1B2C3").complete()
    person.ask("PUT", "/survey", json={"answers": {"Comment": "a mild headache"}})
    outside = export_study(lab.store, tmp_path / "outside").path
    shutil.copytree(outside, lab.folder / "copies" / "first")
    typed = ("811234567", "A1B2C3", "mild headache", person.completion["code"], person.token)
    row = lab.store.with_token(person.token)
    digest = sa.select(dots.c.sha256).where(dots.c.participant == person.number)
    in_rows = (row.token_sha256, row.code_id, lab.store.database.rows(digest)[5].sha256)
    tables, everything = table_folders(lab, request)
    for needle in (*typed, *in_rows):
        assert holding([tmp_path, *tables], needle)

    assert erase_person(lab.store, "STUDENT 811234567") == []

    table_folders(lab, request)
    assert holding([tmp_path, *everything], *typed) == []
    assert holding([tmp_path, *tables], *in_rows) == []
    assert list(tmp_path.rglob(f"*{person.number:05}")) == []
    assert [path.name for path in (lab.folder / "participants").iterdir()] == ["00001"]
    assert person.send(0).status_code == 401
    assert len(other.ask("GET", "").json()["dots"]) == 13
    assert len(list((outside / "00001" / "frames").iterdir())) == 26
    assert pl.read_csv(outside / "participants.csv")["participant"].to_list() == [1]
    assert lab.join().number > person.number


def test_all_of_a_persons_sittings_are_found(lab):
    lab.store.codes.add(["shared", "3"])
    lab.join("shared")
    lab.join(platform_id="W1")
    lab.join(platform_id="W2")
    lab.join("shared", "w1")
    lab.join("3")
    for who in ("1", "00002", "shared", "W1"):
        assert find_person(lab.store, who) == [1, 2, 4]
    with pytest.raises(InputError, match="`by='number'` or `by='code'`"):
        erase_person(lab.store, "3")
    assert [find_person(lab.store, "3", by) for by in ("number", "code")] == [[3], [5]]
    for nobody in ("", "-", "../participants", "*"):
        with pytest.raises(InputError, match="Nobody"):
            erase_person(lab.store, nobody)
    assert lab.store.folder.numbers() == [1, 2, 3, 4, 5]


def test_a_links_unfilled_placeholder_does_not_make_one_person_of_many(lab):
    for _ in range(2):
        lab.join(platform_id="{{%PROLIFIC_PID%}}")
    erase_person(lab.store, "1")
    assert lab.store.folder.numbers() == [2]


def test_starting_over_keeps_the_code_and_touches_nobody_else(lab, database):
    lab.store.codes.add(["mine"])
    other, person = lab.join(platform_id="same"), lab.join("mine", "same")
    other.send(0), person.send(0)
    assert person.ask("DELETE", "").status_code == 200
    assert holding([lab.folder], person.token) == []
    assert other.ask("GET", "").json()["dots"] == [0]

    lab.join("mine").complete().ask("DELETE", "")
    assert lab.store.codes.by_id() == {}


def test_an_erasure_that_was_cut_short_is_finished_later(lab, database, monkeypatch):
    lab.store.codes.add(["mine"])
    person = lab.join("mine")
    person.send(0)
    with monkeypatch.context() as patch:
        patch.setattr(erasure, "_purge", lambda *_: 1 / 0)
        with pytest.raises(ZeroDivisionError):
            erase_person(lab.store, "1")
    assert person.send(1).status_code == 401
    assert lab.dashboard().json()["participants"] == []

    erasure.finish_erasures(lab.store)
    assert list((lab.folder / "participants").iterdir()) == []
    assert lab.store.database.rows(sa.select(participants)) == []
    assert lab.store.codes.by_id() == {}


def test_a_moved_export_is_named_and_can_be_cleared_and_a_strangers_folder_is_left(lab, tmp_path):
    lab.join().complete()
    first = export_study(lab.store, tmp_path / "first").path
    moved = first.rename(tmp_path / "moved")
    (first / "00001").mkdir(parents=True)
    assert erase_person(lab.store, "1") == [first]
    assert (first / "00001").exists()
    export_study(lab.store, moved)
    assert not (moved / "00001").exists()
    assert pl.read_csv(moved / "participants.csv").is_empty()
