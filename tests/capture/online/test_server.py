import json
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import httpx
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from starlette.testclient import TestClient
from typer.testing import CliRunner

from gazelab.capture import crowd
from gazelab.capture.online import OnlineStore, serve, server
from gazelab.capture.online import store as stored
from gazelab.capture.online.hosting import Experiment
from gazelab.cli.online import app as commands
from gazelab.core.errors import InputError
from tests.capture.online.hosted import Visitor, small_experiment, stored_rows


@pytest.fixture
def site(tmp_path):
    return small_experiment(tmp_path / "site")


@pytest.fixture
def store(site):
    with OnlineStore(site / "data", create=True) as store:
        yield store


def client_of(site, store, hidden=()):
    app = server.create_app(Experiment(site, hidden), store)
    return TestClient(app, base_url="http://localhost")


@pytest.fixture
def client(site, store):
    return client_of(site, store)


def test_only_the_experiment_is_served(site, store, tmp_path):
    private = [".env", ".git/config", "study.toml", "STUDY.TOML.txt", "a.pem", "own-key"]
    private += ["out/gazelab-study.json", "out/trials.csv", "pay.csv"]
    for name in (*private, "pay.csv.provenance.json", "list.csv", "../outside.txt"):
        (site / name).parent.mkdir(exist_ok=True)
        (site / name).write_text("text")
    (site / "linked").symlink_to(site / "data")
    (site / "away.txt").symlink_to(tmp_path / "outside.txt")
    (site / "env.txt").symlink_to(site / ".env")
    client = client_of(site, store, [site / "own-key"])
    Visitor(client).send(0, [{"stimulus": "images/red one.png"}]).raise_for_status()
    own = [file.relative_to(site / "data") for file in (site / "data").rglob("*")]
    assert len(own) > 8
    private += [f"{way}/{file}" for file in own for way in ("data", "linked", "images/%2e%2e/data")]
    for name in (*private, "away.txt", "env.txt", "data/", "%2e%2e/outside.txt", "images/"):
        assert client.get(f"/{name}").status_code == 404, name
    for name in ("", "index.html", "list.csv", "images/red%20one.png"):
        assert client.get(f"/{name}").status_code == 200, name
    script = client.get("/gazelab/saving.js")
    assert script.headers["content-encoding"] == "gzip"
    assert script.headers["gazelab-api"] == "../gazelab-api/"
    assert client.get("/", headers={"Host": "elsewhere.example"}).status_code == 403


def test_folders_that_cannot_serve_are_refused(site, tmp_path):
    for data in (site, tmp_path):
        with pytest.raises(InputError, match="a folder of its own"):
            serve(site, data, port=0)
    with pytest.raises(InputError, match=r"no index\.html"):
        serve(tmp_path, tmp_path / "data", port=0)
    with pytest.raises(InputError, match="unencrypted"):
        serve(site, tmp_path / "data", host="0.0.0.0", port=0)
    assert not (tmp_path / "data").exists()
    crowd.Store(tmp_path / "dots", create=True).database.close()
    with pytest.raises(InputError, match="is for `gazelab capture`"):
        serve(site, tmp_path / "dots", port=0)
    assert not (tmp_path / "dots/online.toml").exists()


@settings(max_examples=10, deadline=None, derandomize=True, suppress_health_check=list(HealthCheck))
@given(st.lists(st.tuples(st.integers(1, 2), st.integers(0, 3), st.integers(1, 4)), max_size=6))
def test_repeats_and_torn_writes_lose_and_double_nothing(client, store, batches):
    visitor, sent = Visitor(client), {1: 0, 2: 0}
    for load, back, count in batches:
        first = max(sent[load] - back, 0)
        rows = [{"load": load, "n": n, "text": "\n\u2028é"} for n in range(first, first + count)]
        if first + count > sent[load]:
            with store.folder.rows_file(visitor.number).open("ab") as file:
                file.write(b'{"never acknowledged": 1}\n{"to')
        visitor.send(first, rows, load).raise_for_status()
        sent[load] = max(sent[load], first + count)
    rows = stored_rows(store, visitor.number)
    for load, count in sent.items():
        assert [row["n"] for row in rows if row["load"] == load] == [*range(count)]


def test_bad_rows_and_limits(client, store, monkeypatch):
    visitor = Visitor(client)
    for body in (b"", b"[1]", b"{}\n{", b'{"a": "\xff"}', b"[" * 10**5, b"{}\n" * 1000 + b"{}"):
        assert visitor.ask("PUT", "/rows/1/0", content=body).status_code == 422
    assert visitor.send(-1, [{}]).status_code == 422
    too_large = b" " * (server.MAX_REQUEST_BYTES + 1)
    assert visitor.ask("PUT", "/rows/1/0", content=too_large).status_code == 413
    assert client.put("/gazelab-api/me/rows/1/0", content=b"{}").status_code == 401
    assert visitor.finish(0).status_code == 409
    monkeypatch.setattr(stored, "MAX_PARTICIPANT_BYTES", 20)
    assert visitor.send(0, [{"a": "b" * 20}]).status_code == 409
    monkeypatch.setattr(crowd.limits, "MIN_FREE_BYTES", 2**62)
    assert visitor.send(0, [{}]).status_code == 507
    assert stored_rows(store, visitor.number) == []


def test_codes_and_the_completion(site, store):
    text = 'participation_code = "Required"\ncompletion_code = "C1"\ncompletion_url = "https://a.b"'
    store.folder.study_file.write_text(text)
    store.codes.add(["S-1", "S-2"])
    visitor = Visitor(client := client_of(site, store), "anna")
    assert visitor.send(0, [{}]).status_code == 403
    visitor.ask("PUT", "/code", json={"code": "s1"}).raise_for_status()
    visitor.send(0, [{}, {}]).raise_for_status()
    assert visitor.finish(3).status_code == 409
    assert visitor.finish(2).json()["completion"] == {"code": "C1", "url": "https://a.b"}
    assert Visitor(client).ask("PUT", "/code", json={"code": "S-1"}).status_code == 409
    assert store.code_table().rows() == [
        ("S-1", "finished", 1, "anna", "C1", 2, False),
        (None, "joined", 2, None, None, 0, False),
        ("S-2", "unused", None, None, None, None, None),
    ]
    store.folder.study_file.write_text("[task]")
    with pytest.raises(InputError, match="There are participation_code"):
        store.settings()


def test_the_researcher_erases_every_trace(client, store):
    first, again, other = (Visitor(client, name) for name in ("anna-77", "ANNA-77", "ben"))
    for visitor, name in ((first, "anna-77"), (again, "anna-77"), (other, "ben")):
        visitor.send(0, [{"participant": name}]).raise_for_status()
    data = ["--data", str(store.folder.path)]
    said = CliRunner().invoke(commands, ["erase", "anna-77", "--yes", *data])
    assert "Erased participant 1, 2" in said.output
    assert first.send(1, [{"participant": "anna-77"}]).status_code == 401
    files = [file for file in store.folder.path.rglob("*") if file.is_file()]
    assert not [file for file in files if b"anna-77" in file.read_bytes().lower()]
    listed = CliRunner().invoke(commands, ["codes", *data]).output
    assert listed.splitlines()[1:] == [",recording,3,ben,,1,false"]


def test_images_that_trials_name_are_kept(client, site, store, caplog):
    (site / ".secret.png").write_text("text")
    names = ["./images/red%20one.png", ".secret.png", "../x.png", "\0.png", "<p>a</p>", 3, None]
    (visitor := Visitor(client)).send(0, [{"stimulus": name} for name in names]).raise_for_status()
    kept, image = store.folder.path / "stimuli", site / "images/red one.png"
    before = image.read_bytes()
    assert [file.read_bytes() for file in kept.rglob("*.png")] == [before]
    image.write_bytes(b"edited")
    visitor.send(7, [{"stimulus": "images/red one.png"}]).raise_for_status()
    assert [file.read_bytes() for file in sorted(kept.rglob("*.png"))] == [before, b"edited"]
    assert "has changed" in caplog.text


@pytest.mark.slow
def test_a_kill_loses_and_doubles_no_trial(site, tmp_path):
    def start(port):
        command = [
            "-m",
            "gazelab",
            "online",
            "serve",
            site,
            "--data",
            tmp_path / "d",
            "--port",
            port,
        ]
        process = subprocess.Popen([sys.executable, *map(str, command)], stdout=subprocess.PIPE)
        return process, process.stdout.readline().split()[1].decode().rstrip("/")

    def take_part(visitor):
        for index in range(30):
            while time.monotonic() < deadline:
                with suppress(httpx.TransportError):
                    visitor.send(index, [{"n": index, "gaze": "x" * 20_000}]).raise_for_status()
                    break
                time.sleep(0.1)
            if index == 10:
                under_way.set()

    (process, url), under_way, deadline = start(0), threading.Event(), time.monotonic() + 120
    try:
        assert url.startswith("http://127.0.0.1:")
        with httpx.Client(base_url=url, timeout=60, trust_env=False) as client:
            visitors = [Visitor(client) for _ in range(4)]
            with ThreadPoolExecutor(4) as pool:
                done = pool.map(take_part, visitors)
                assert under_way.wait(60)
                process.kill()
                process.communicate()
                process, _ = start(url.rpartition(":")[2])
                list(done)
    finally:
        process.kill()
        process.communicate()
    files = sorted((tmp_path / "d").rglob("trials.jsonl"))
    kept = [[json.loads(line)["n"] for line in file.read_bytes().splitlines()] for file in files]
    assert kept == [[*range(30)]] * 4
