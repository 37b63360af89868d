import os
from functools import cache

import pytest
from starlette.testclient import TestClient

from gazelab.camera.face.follower import FaceFollower
from gazelab.capture.crowd import Store, create_app, faces, read_study
from gazelab.simulate import Moment, Participant, draw
from tests.capture.crowd import postgresql
from tests.capture.uploads import as_jpeg, bearer, marked, new_token, packed


@pytest.fixture(scope="session")
def cluster():
    if not postgresql.programs():
        missing = pytest.fail if os.environ.get("CI") == "true" else pytest.skip
        missing("PostgreSQL's server is not installed")
    running = postgresql.Cluster()
    yield running
    running.remove()


@pytest.fixture(params=["sqlite", "postgresql"])
def database(request):
    """A test that names this fixture runs on both. The others run on SQLite."""
    return request.getfixturevalue("cluster").new_database() if request.param != "sqlite" else None


_followers = []


@pytest.fixture(autouse=True)
def _reuse_followers(monkeypatch):
    """Loading the networks anew would take most of each test's time."""
    spare = _followers.copy()

    def follower(models):
        if not spare:
            _followers.append(FaceFollower(models))
            spare.append(_followers[-1])
        spare[-1].reset()
        return spare.pop()

    monkeypatch.setattr(faces, "FaceFollower", follower)


@pytest.fixture(scope="session")
def face():
    return as_jpeg(draw(Participant(distance=35), Moment((0, -5), (0, -2, 35)), (240, 320)))


@pytest.fixture
def lab(request, tmp_path, face):
    url = request.getfixturevalue("database") if "database" in request.fixturenames else None
    with Store(tmp_path / "study", url, create=True) as store:
        yield Lab(store, face)


class Lab:
    """A study of 13 dots, with its app in this process."""

    def __init__(self, store, face):
        self.store, self.face, self.folder = store, face, store.folder.path
        self.researcher = bearer(store.folder.secret())
        self.configure("")

    def configure(self, settings):
        self.store.folder.study_file.write_text(f"{settings}\n[task]\nrandom_dots = 0\n")
        self.study = read_study(self.store.folder.study_file)
        self._client = cache(
            lambda: TestClient(create_app(self.store, self.study), base_url="http://localhost")
        )

    @property
    def client(self):
        return self._client()

    def join(self, code=None, platform_id=None):
        person = Person(self, new_token())
        consent = {"old_enough": True, "terms": self.study.terms, "platform_id": platform_id}
        person.number = person.ask("PUT", "", json=consent).raise_for_status().json()["number"]
        if code:
            person.ask("PUT", "/code", json={"code": code}).raise_for_status()
        return person

    def dashboard(self, path=""):
        return self.client.get(f"/api/dashboard{path}", headers=self.researcher)


class Person:
    def __init__(self, lab, token):
        self.lab, self.token = lab, token

    def ask(self, method, path, **options):
        return self.lab.client.request(
            method, f"/api/me{path}", headers=bearer(self.token), **options
        )

    def frames(self, index):
        return [marked(self.lab.face, f"{self.token}/{index}/{n}") for n in range(2)]

    def send(self, index, jpegs=None, **changes):
        body = packed(jpegs or self.frames(index), **{"onset": 60 + 3 * index, **changes})
        return self.ask("PUT", f"/dots/{index}", content=body)

    def complete(self, first=0):
        for index in range(first, 13):
            self.send(index).raise_for_status()
        finished = self.ask("PUT", "/finish", json={"dots": 13}).raise_for_status()
        self.completion = finished.json()["completion"]
        return self
