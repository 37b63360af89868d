import hashlib
import http.server
import threading
from dataclasses import replace

import platformdirs
import pytest

from gazelab.core.errors import ModelError
from gazelab.models import ModelStore
from gazelab.models.catalog import INTEL_CATALOG, WebFolder

CONTENT = b"weights" * 100


@pytest.fixture
def maker(tmp_path, monkeypatch):
    """Intel's two files as toys on a loopback server, and an empty cache."""

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            server.asked.append(self.path)
            self.send_response(server.status)
            self.send_header("Content-Length", str(len(CONTENT)))
            self.end_headers()
            self.wfile.write(server.content)

        def log_message(self, *_):
            pass

    server = http.server.HTTPServer(("127.0.0.1", 0), Handler)
    server.asked, server.status, server.content = [], 200, CONTENT
    source = WebFolder(f"http://127.0.0.1:{server.server_port}/FP16/")
    digest = hashlib.sha256(CONTENT).hexdigest()
    server.catalog = [replace(model, source=source, sha256=digest) for model in INTEL_CATALOG]
    monkeypatch.delenv("GAZELAB_MODELS", raising=False)
    monkeypatch.setenv("no_proxy", "*")
    monkeypatch.setattr(platformdirs, "user_cache_path", lambda name: tmp_path)
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    yield server
    server.shutdown()
    server.server_close()


def test_files_are_fetched_by_address_once(maker):
    store = ModelStore(catalog=maker.catalog)
    assert [store.load(model) for model in maker.catalog * 2] == [CONTENT] * 4
    assert sorted(maker.asked) == [f"/FP16/gaze-estimation-adas-0002.{e}" for e in ("bin", "xml")]


def test_a_model_outside_the_catalog_is_fetched_alone(maker):
    assert ModelStore(catalog=[]).path(maker.catalog[0]).read_bytes() == CONTENT
    assert len(maker.asked) == 1


@pytest.mark.parametrize(
    ("status", "content", "cause"),
    [(200, CONTENT[::-1], "SHA-256"), (200, CONTENT[:99], "SHA-256"), (404, b"", "404")],
    ids=["other", "cut short", "gone"],
)
def test_a_bad_download_is_not_kept(maker, tmp_path, status, content, cause):
    maker.status, maker.content = status, content
    with pytest.raises(ModelError, match=f"(?s){cause}.*--intel"):
        ModelStore(catalog=maker.catalog).fetch()
    assert {file.name for file in (tmp_path / "models").iterdir()} <= {".lock"}
