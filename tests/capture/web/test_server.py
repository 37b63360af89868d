import mimetypes

import httpx
import pytest
from fastapi import Request
from starlette.testclient import TestClient

from gazelab.capture.crowd import Store, create_app, read_study
from gazelab.capture.live.app import live_app
from gazelab.capture.live.folder import LiveFolder
from gazelab.capture.web.server import Guard, listen, new_app
from gazelab.core.errors import InputError


@pytest.fixture
def address(serve):
    app = new_app()

    @app.post("/size")
    async def size(request: Request):
        return len(await request.body())

    return serve(Guard(app, max_body_bytes=1000, hosts=["Lab.example"]))


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({}, 200),
        ({"Host": "localhost:9", "Origin": "http://localhost:9"}, 200),
        ({"Host": "[::1]:9"}, 200),
        ({"Host": "lab.example", "Origin": "https://lab.example"}, 200),
        ({"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "document"}, 200),
        ({"Host": "rebound.example", "Origin": "http://rebound.example"}, 403),
        ({"Host": "localhost.rebound.example"}, 403),
        ({"Host": "[broken"}, 403),
        ({"Host": "localhost:9", "Origin": "http://localhost:10"}, 403),
        ({"Origin": "null"}, 403),
        ({"Sec-Fetch-Site": "same-site", "Sec-Fetch-Dest": "image"}, 403),
        ({"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "iframe"}, 403),
    ],
)
def test_hosts_and_origins(address, headers, status):
    response = httpx.get(f"{address}/web/app.css", headers=headers)
    assert response.status_code == status
    assert "default-src 'self'" in response.headers["Content-Security-Policy"]


def test_a_body_past_the_limit_is_refused_with_or_without_a_length(address):
    assert httpx.post(f"{address}/size", content=bytes(1000)).json() == 1000
    for content in (bytes(1001), iter([bytes(600), bytes(600)])):
        assert httpx.post(f"{address}/size", content=content).status_code == 413


def test_a_port_in_use_is_named():
    with listen("127.0.0.1", 0) as first, pytest.raises(InputError, match="`port`"):
        listen(*first.getsockname())


@pytest.fixture
def _windows_registry(monkeypatch):
    mimetypes.guess_type("loads.txt")
    for suffix in (".js", ".css", ".html"):
        monkeypatch.setitem(mimetypes.types_map, suffix, "text/plain")
    assert mimetypes.guess_type("main.js")[0] == "text/plain"


@pytest.mark.usefixtures("_windows_registry")
@pytest.mark.slow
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
