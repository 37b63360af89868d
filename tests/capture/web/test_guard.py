import httpx
import pytest
from fastapi import Request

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
