"""`gazelab capture`, and the server as a process."""

import shutil
import ssl
import subprocess

import httpx
import polars as pl
import pytest
from typer.testing import CliRunner

from gazelab.cli import app
from gazelab.core.errors import InputError, OutputError
from tests.capture import killed_server
from tests.capture.uploads import start_server

pytestmark = pytest.mark.slow


def capture(data, *arguments, typed=None):
    command = ["capture", *map(str, arguments), "--data", str(data)]
    return CliRunner().invoke(app, command, input=typed, catch_exceptions=False)


def test_what_was_acknowledged_survives_a_kill(tmp_path, face, database):
    results = killed_server.run(
        tmp_path, face, n_participants=3, n_dots=13, n_frames=2, database=database
    )
    assert 39 <= results["of them before the kill"] < results["frames acknowledged"] == 78
    assert (results["frames lost"], results["frames doubled"]) == (0, 0)


@pytest.mark.skipif(not shutil.which("openssl"), reason="openssl makes the certificate")
def test_one_command_starts_a_study_over_https_and_prints_no_secret(tmp_path):
    certificate, key, data = tmp_path / "cert.pem", tmp_path / "key.pem", tmp_path / "new" / "study"
    make = "openssl req -x509 -newkey ed25519 -nodes -subj /CN=test -addext"
    files = ["subjectAltName=DNS:localhost", "-out", certificate, "-keyout", key]
    subprocess.run([*make.split(), *files], check=True, capture_output=True)
    names = ["--name", "localhost", "--name", "https://Study.example:8443/"]
    options = ["--port", 0, "--certificate", certificate, "--key", key, *names]
    server, url = start_server(data, *options, stderr=subprocess.PIPE)
    try:
        secret = (data / "secret").read_text().strip()
        trust = ssl.create_default_context(cafile=certificate)
        with httpx.Client(base_url=url, verify=trust, trust_env=False, timeout=60) as client:
            assert "Consent" in client.get("/", params={"PROLIFIC_PID": "5f3c1b"}).text
            for host, status in (("study.example:8443", 200), ("other.example", 403)):
                headers = {"Host": host, "Authorization": f"Bearer {secret}"}
                assert client.get("/api/dashboard", headers=headers).status_code == status
    finally:
        server.terminate()
        printed = server.stdout.read() + server.stderr.read()
        server.wait()
    assert url.startswith("https://localhost:")
    assert str(data / "secret") in printed
    assert secret not in printed
    assert "5f3c1b" not in printed


def test_codes_are_made_added_and_listed_as_text(lab, tmp_path):
    header, *made = capture(lab.folder, "codes", 3).stdout.split()
    assert (header, len(set(made))) == ("code", 3)
    own = tmp_path / "class.csv"
    own.write_text("Class list\n\nName;Code\nAda;00123\n;\nBob;=cmd()\nAda again;00 123\n")
    assert capture(lab.folder, "codes", "--add", own).stdout.split() == ["code", "00123", "'=cmd()"]
    own.write_text(" code \n00 123\n")
    assert capture(lab.folder, "codes", "--add", own).stdout.split() == ["code"]
    with pytest.raises(OutputError, match="already used"):
        capture(lab.folder, "codes", "--add", own, "-o", own)

    lab.join("=cmd()", "@worker")
    capture(lab.folder, "codes", "-o", tmp_path / "all.csv")
    listed = pl.read_csv(tmp_path / "all.csv").select("code", "status", "platform_id").rows()
    assert listed[0] == ("'=cmd()", "joined", "'@worker")
    assert listed[1:] == [(code, "unused", None) for code in (*made, "00123")]


@pytest.mark.parametrize("raw", ["time,x,y\n0,1,2\n", "code\n00123\n"])
def test_codes_replace_only_their_own_table(lab, tmp_path, raw):
    (table := tmp_path / "p01.csv").write_text(raw)
    with pytest.raises(OutputError, match="`overwrite=True`"):
        capture(lab.folder, "codes", 2, "-o", table)
    assert (table.read_text(), lab.store.codes.by_id()) == (raw, {})
    capture(lab.folder, "codes", 2, "-o", table, "--overwrite")
    capture(lab.folder, "codes", 1, "-o", table)
    table.with_name("p01.csv.provenance.json").unlink()  # as the first release left it
    capture(lab.folder, "codes", "-o", table)
    assert pl.read_csv(table)["status"].to_list() == ["unused"] * 3


def test_an_exports_edited_list_gives_way_to_overwrite_and_to_an_erasure(lab):
    for person in (lab.join(), lab.join()):
        person.send(0)
    table, export = lab.folder / "export" / "participants.csv", ("export", "--unfinished")
    capture(lab.folder, *export)
    table.with_name("participants.csv.provenance.json").unlink()  # as the first release left it
    capture(lab.folder, *export)
    table.write_text(edited := table.read_text().replace("phone", "my phone"))
    with pytest.raises(OutputError, match="has changed"):
        capture(lab.folder, *export)
    assert table.read_text() == edited
    capture(lab.folder, *export, "--overwrite")
    table.write_text(edited)
    capture(lab.folder, "erase", 1, "--yes")
    assert pl.read_csv(table)["participant"].to_list() == [2]


def test_erase_asks_first(lab):
    lab.join()
    assert capture(lab.folder, "erase", 1, typed="n\n").exit_code == 1
    assert lab.store.folder.numbers() == [1]
    assert "Erased participant 1" in capture(lab.folder, "erase", 1, "--yes").stdout
    assert lab.store.folder.numbers() == []


@pytest.mark.parametrize("command", [["codes"], ["export"], ["erase", "1"]])
def test_a_mistyped_folder_is_not_made(tmp_path, command):
    with pytest.raises(InputError, match="holds no capture study"):
        capture(tmp_path / "typo", *command)
    assert not (tmp_path / "typo").exists()


def test_the_completion_code_listed_is_the_one_that_was_shown(lab):
    own = lab.join().complete().completion["code"]
    lab.configure('completion_code = "C0FFEE"')
    second, third = lab.join().complete(), lab.join().complete()
    as_first_released = lab.store.folder.details(third.number)
    del as_first_released["shown_code"]
    lab.store.folder.save_details(third.number, as_first_released)
    lab.configure('completion_code = "DECAF"')
    shown = [own, "C0FFEE", "DECAF"]

    again = [person.ask("GET", "").json()["completion"]["code"] for person in (second, third)]
    assert again == shown[1:]
    listed = pl.read_csv(capture(lab.folder, "codes").stdout.encode())
    assert listed["completion_code"].to_list() == shown
    assert [p["completion_code"] for p in lab.dashboard().json()["participants"]] == shown[::-1]
    with pytest.raises(InputError, match="of the whole study"):
        capture(lab.folder, "erase", "C0FFEE", "--yes")
    assert lab.store.folder.numbers() == [1, 2, 3]


def test_export_says_which_unfinished_uploads_it_holds(lab):
    (first := lab.join()).send(0)
    capture(lab.folder, "export", "--unfinished")
    first.send(1)
    said = capture(lab.folder, "export").stdout
    assert "Participants: 1, frames: 4" in said
    assert "kept from an earlier export: 1" in said
    assert "left out" not in said
    lab.join().send(0)
    assert "left out: 1" in capture(lab.folder, "export").stdout
    assert [path.name for path in (lab.folder / "export").glob("0*")] == ["00001"]


def test_a_sitting_that_its_owner_could_not_erase_is_pointed_out(lab):
    lab.join(platform_id="W1").complete()
    stranger, again = lab.join(platform_id="W2"), lab.join(platform_id="W1")
    claim = again.ask("PUT", "/withdrawal", json={"tokens": [stranger.token, "f" * 64]})
    assert claim.json() == {"tokens": [], "elsewhere": 1}
    listed = pl.read_csv(capture(lab.folder, "codes").stdout.encode())
    assert listed["erasure_asked"].to_list() == [True, False, False]
    assert "gazelab capture erase 1" in capture(lab.folder, "export").stderr
