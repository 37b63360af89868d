"""Uploads, on SQLite and on PostgreSQL."""

import errno
import json
import os
import shutil
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
import sqlalchemy as sa
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from gazelab.capture.crowd import Store, limits
from gazelab.capture.crowd.database import VERSION_TABLE, DatabaseError, metadata
from gazelab.capture.crowd.dot import read_dot
from gazelab.core.errors import InputError

pytestmark = pytest.mark.slow


def stored_frames(lab, person, index):
    return read_dot(lab.store.folder.dot_file(person.number, index))[1]


def test_migrations_build_the_schema_that_the_code_uses(lab, database):
    with lab.store.database.reading() as connection:
        context = MigrationContext.configure(connection, opts={"version_table": VERSION_TABLE})
        assert compare_metadata(context, metadata) == []


def test_an_upload_resumes_and_every_request_can_be_repeated(lab, database):
    person = lab.join()
    again = person.ask("PUT", "", json={"old_enough": True, "terms": lab.study.terms})
    assert again.json() == {"number": person.number, "dots": [], "completion": None}
    assert [person.send(index).status_code for index in (4, 0, 4)] == [200] * 3
    assert person.ask("GET", "").json()["dots"] == [0, 4]
    assert person.send(4, person.frames(5)).status_code == 409
    assert stored_frames(lab, person, 4) == person.frames(4)
    for claimed in (2, 13):
        assert person.ask("PUT", "/finish", json={"dots": claimed}).status_code == 409

    first = person.complete().completion
    assert person.complete().completion == first
    assert person.send(13).status_code == 409
    overview = lab.dashboard().json()
    assert [overview[name] for name in ("joined", "finished", "dots", "frames")] == [1, 1, 13, 26]


def test_of_rival_uploads_of_one_dot_the_acknowledged_one_is_kept(lab, database):
    person, start = lab.join(), threading.Barrier(6)

    def send(variant):
        start.wait()
        return person.send(0, person.frames(variant)).status_code

    with lab.client, ThreadPoolExecutor(6) as pool:
        statuses = list(pool.map(send, range(6)))
    assert sorted(statuses) == [200] + [409] * 5
    assert stored_frames(lab, person, 0) == person.frames(statuses.index(200))


@pytest.mark.skipif(os.name != "posix", reason="Windows cannot flush a folder")
def test_the_file_and_its_name_are_flushed_before_the_row_is_committed(lab, database, monkeypatch):
    person, steps, fsync = lab.join(), [], os.fsync
    monkeypatch.setattr(os, "fsync", lambda fd: (fsync(fd), steps.append(os.fstat(fd).st_ino)))
    with lab.store.database.reading() as connection:
        sa.event.listen(connection.engine, "commit", lambda _: steps.append("commit"))
    person.send(0).raise_for_status()
    file = lab.store.folder.dot_file(person.number, 0)
    assert steps == [file.stat().st_ino, file.parent.stat().st_ino, "commit"]


def full_while_writing(patch):
    def refuse(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    patch.setattr(os, "fsync", refuse)


def nearly_full(patch):
    patch.setattr(limits, "MIN_FREE_BYTES", 2**62)


@pytest.mark.parametrize("fill", [full_while_writing, nearly_full])
def test_a_full_disk_is_an_error_and_the_upload_goes_on_later(lab, database, fill, caplog):
    person = lab.join()
    person.send(0)
    with pytest.MonkeyPatch.context() as patch:
        fill(patch)
        refused = person.send(1)
    assert refused.status_code == 507
    assert str(lab.folder) in caplog.text
    assert str(lab.folder) not in refused.text
    assert person.ask("GET", "").json()["dots"] == [0]
    files = sorted(file.name for file in lab.store.folder.of(person.number).iterdir())
    assert files == ["0000.dot", "participant.json"]
    assert person.send(1).status_code == 200


def test_a_file_that_was_never_acknowledged_is_neither_listed_nor_kept(lab, database):
    person = lab.join()
    lab.store.folder.dot_file(person.number, 0).write_bytes(b"cut short by a crash")
    assert person.ask("GET", "").json()["dots"] == []
    person.send(0).raise_for_status()
    assert stored_frames(lab, person, 0) == person.frames(0)


@pytest.mark.parametrize("database", ["postgresql"], indirect=True)
def test_a_crash_of_postgresql_loses_nothing_and_needs_no_restart(lab, database, cluster, caplog):
    person = lab.join()
    person.send(0).raise_for_status()
    cluster.crash()
    try:
        assert person.send(1).status_code == 503
    finally:
        cluster.start()
    assert sa.make_url(database).password not in caplog.text
    assert person.ask("GET", "").json()["dots"] == [0]
    assert person.send(1).status_code == 200


def test_a_code_is_spent_by_a_finished_upload_only(lab, database):
    lab.store.codes.add(["Ab-12"])
    lab.join("ab12")
    lab.join(" AB \u2013 12 ").complete()
    late = lab.join()
    assert late.ask("PUT", "/code", json={"code": "Ab-12"}).status_code == 409
    assert late.ask("PUT", "/code", json={"code": "' OR 1=1 --"}).status_code == 422


def test_of_sittings_that_share_a_required_code_one_finishes(lab, database):
    lab.configure('participation_code = "required"')
    lab.store.codes.add(["one", "another"])
    rivals, start = [lab.join("one") for _ in range(3)], threading.Barrier(3)
    for person in rivals:
        for index in range(13):
            person.send(index).raise_for_status()

    def finish(person):
        start.wait()
        return person.ask("PUT", "/finish", json={"dots": 13}).status_code

    with lab.client, ThreadPoolExecutor(3) as pool:
        statuses = list(pool.map(finish, rivals))
    assert sorted(statuses) == [200, 403, 403]

    late = rivals[statuses.index(403)]
    rivals[statuses.index(200)].ask("DELETE", "")  # takes the code with it
    assert late.ask("PUT", "/finish", json={"dots": 13}).status_code == 403
    late.ask("PUT", "/code", json={"code": "another"}).raise_for_status()
    assert late.complete(first=13).completion["code"]


def test_the_folder_remembers_its_database(lab, database):
    person = lab.join()
    with Store(lab.folder) as reopened:
        assert reopened.with_token(person.token).number == person.number


def test_a_folder_refuses_any_database_but_its_own(lab, cluster, tmp_path):
    person, taken = lab.join(), cluster.new_database()
    with Store(tmp_path / "other", taken, create=True):
        pass
    for url in (taken, cluster.new_database()):
        with pytest.raises(InputError, match="is not the database of the study"):
            Store(lab.folder, url)
    with Store(lab.folder) as reopened:
        assert reopened.with_token(person.token)


def test_a_database_from_an_older_backup_overwrites_nobody(lab, tmp_path):
    file = lab.folder / "capture.sqlite3"
    shutil.copy(file, tmp_path / "backup")
    earlier = lab.join(platform_id="earlier")
    lab.store.database.close()
    shutil.copy(tmp_path / "backup", file)
    assert lab.join().number > earlier.number
    assert lab.store.folder.details(earlier.number)["platform_id"] == "earlier"


def test_what_a_later_release_stored_is_refused(lab, database):
    with lab.store.database.changing() as connection:
        connection.exec_driver_sql(f"UPDATE {VERSION_TABLE} SET version_num = 'later'")
    with pytest.raises(InputError, match="Upgrade gazelab"):
        Store(lab.folder)
    state = lab.store.folder.state() | {"format_version": 2, "database": None}
    (lab.folder / "capture.json").write_text(json.dumps(state))
    with pytest.raises(InputError, match=f"{lab.folder.name} was made by a later gazelab"):
        Store(lab.folder)


@pytest.mark.parametrize("url", ["study.db", "mysql://me:hunter2@localhost/x", "sqlite://"])
def test_an_unusable_database_address_is_named_without_its_password(tmp_path, url):
    with pytest.raises(InputError, match="postgresql://user@host/name") as refusal:
        Store(tmp_path, url, create=True)
    assert "hunter2" not in str(refusal.value)


def test_an_address_that_fails_is_not_remembered(tmp_path, cluster):
    with pytest.raises(DatabaseError, match="does not exist"):
        Store(tmp_path, cluster.new_database() + "_typo", create=True)
    with Store(tmp_path):
        assert (tmp_path / "capture.sqlite3").stat().st_size


@pytest.mark.skipif(os.name != "posix", reason="Windows has no such modes")
def test_other_users_of_the_machine_cannot_read_a_study(tmp_path):
    tmp_path.chmod(0o755)
    with Store(tmp_path, create=True) as store:
        store.codes.add(["a"])
    for name in ("participants", "secret", "codes.json", "capture.json", "capture.sqlite3"):
        assert (tmp_path / name).stat().st_mode & 0o077 == 0, name
