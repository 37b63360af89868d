import mimetypes

import pytest
from starlette.testclient import TestClient

from gazelab.capture.crowd import Store, create_app, read_study
from gazelab.capture.live.app import live_app
from gazelab.capture.live.folder import LiveFolder


@pytest.fixture
def _windows_registry(monkeypatch):
    mimetypes.guess_type("loads.txt")
    for suffix in (".js", ".css", ".html"):
        monkeypatch.setitem(mimetypes.types_map, suffix, "text/plain")
    assert mimetypes.guess_type("main.js")[0] == "text/plain"


@pytest.mark.usefixtures("_windows_registry")
def test_pages_have_their_types_whatever_the_system_says(tmp_path):
    def types(app, *paths):
        client = TestClient(app, base_url="http://localhost")
        return [client.get(path).headers["Content-Type"].partition(";")[0] for path in paths]

    right = ["text/html", "text/javascript", "text/javascript", "text/css"]
    assert (
        types(live_app(LiveFolder(tmp_path)), "/", "/main.js", "/web/dom.js", "/live.css") == right
    )
    with Store(tmp_path, create=True) as store:
        paths = ("/dashboard", "/", "/pages/main.js", "/web/dom.js", "/web/app.css")
        assert types(create_app(store, read_study()), *paths) == ["text/html", *right]
