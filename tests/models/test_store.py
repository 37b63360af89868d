import functools
import hashlib
import http.server
import os
import threading
import zipfile
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import huggingface_hub
import platformdirs
import pytest

from gazelab.core.errors import ModelError
from gazelab.models import Model, ModelStore
from gazelab.models.catalog import DINOV2, INTEL_CATALOG, WebFolder, Wheel

WEIGHTS = b"weights" * 100


@pytest.fixture
def index(tmp_path, monkeypatch):
    """A package index on loopback with one wheel, and a pip and a cache that know nothing else."""
    path = tmp_path / "index" / "toy" / "toy-1.0-py3-none-any.whl"
    path.parent.mkdir(parents=True)
    with zipfile.ZipFile(path, "w") as wheel:
        wheel.writestr("toy/net.tflite", WEIGHTS)
        wheel.writestr(
            "toy-1.0.dist-info/METADATA", "Metadata-Version: 2.1\nName: toy\nVersion: 1.0"
        )
        wheel.writestr("toy-1.0.dist-info/WHEEL", "Wheel-Version: 1.0\nTag: py3-none-any")

    class Handler(http.server.SimpleHTTPRequestHandler):
        def log_message(self, *_):
            server.downloads += self.path.endswith(".whl")

    handler = functools.partial(Handler, directory=tmp_path / "index")
    server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler)
    server.downloads, server.wheel = 0, path
    digest = hashlib.sha256(path.read_bytes()).hexdigest()
    source = Wheel("toy==1.0", "3.11", "manylinux_2_28_x86_64", digest)
    server.model = Model(source, "toy/net.tflite", hashlib.sha256(WEIGHTS).hexdigest(), "MIT", "")
    for name in list(os.environ):
        if name.startswith(("PIP_", "GAZELAB_")) or name.lower().endswith("_proxy"):
            monkeypatch.delenv(name)
    monkeypatch.setenv("PIP_CONFIG_FILE", os.devnull)
    monkeypatch.setenv("PIP_NO_CACHE_DIR", "1")
    monkeypatch.setenv("PIP_INDEX_URL", f"http://127.0.0.1:{server.server_port}")
    monkeypatch.setattr(platformdirs, "user_cache_path", lambda name: tmp_path / "cache")
    threading.Thread(target=server.serve_forever, daemon=True).start()
    yield server
    server.shutdown()
    server.server_close()


def load(model, folder=None):
    return ModelStore(folder, [model]).load(model)


@pytest.mark.slow
def test_parallel_first_uses_download_once(index):
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(load, [index.model] * 4)) == [WEIGHTS] * 4
    assert index.downloads == 1


@pytest.mark.slow
def test_what_a_killed_download_or_a_bad_disk_left_is_replaced(index):
    store = ModelStore(catalog=[index.model])
    (store.folder / ".download").mkdir(parents=True)
    (store.folder / ".download" / index.wheel.name).write_bytes(index.wheel.read_bytes()[:99])
    (store.folder / "net.tflite").write_bytes(WEIGHTS[:99])
    assert store.status(index.model) == "damaged"
    assert store.load(index.model) == WEIGHTS
    assert not (store.folder / ".download").exists()


@pytest.mark.slow
def test_a_wheel_with_another_hash_is_not_kept(index, tmp_path):
    with pytest.raises(ModelError, match="SHA-256"):
        load(replace(index.model, source=replace(index.model.source, sha256="0" * 64)))
    assert {file.name for file in (tmp_path / "cache" / "models").iterdir()} <= {".lock"}


@pytest.mark.slow
def test_a_model_that_cannot_be_had_names_the_way_out(index):
    index.wheel.unlink()
    with pytest.raises(ModelError, match=r"(?s)No matching distribution.*GAZELAB_MODELS"):
        load(index.model)


@pytest.mark.slow
def test_a_named_folder_is_filled_only_on_request(index, tmp_path, monkeypatch):
    monkeypatch.setenv("GAZELAB_MODELS", str(tmp_path / "stick"))
    with pytest.raises(ModelError, match=r"stick.net\.tflite is missing"):
        load(index.model)
    assert index.downloads == 0
    ModelStore(tmp_path / "stick", [index.model]).fetch()
    index.wheel.unlink()
    assert load(index.model) == WEIGHTS


@pytest.fixture
def maker(tmp_path, monkeypatch):
    """Intel's two files as toys on a loopback server, and an empty cache."""

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            server.asked.append(self.path)
            self.send_response(server.status)
            self.send_header("Content-Length", str(len(WEIGHTS)))
            self.end_headers()
            self.wfile.write(server.content)

        def log_message(self, *_):
            pass

    server = http.server.HTTPServer(("127.0.0.1", 0), Handler)
    server.asked, server.status, server.content = [], 200, WEIGHTS
    source = WebFolder(f"http://127.0.0.1:{server.server_port}/FP16/")
    digest = hashlib.sha256(WEIGHTS).hexdigest()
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
    assert [store.load(model) for model in maker.catalog * 2] == [WEIGHTS] * 4
    assert sorted(maker.asked) == [f"/FP16/gaze-estimation-adas-0002.{e}" for e in ("bin", "xml")]


def test_a_model_outside_the_catalog_is_fetched_alone(maker):
    assert ModelStore(catalog=[]).path(maker.catalog[0]).read_bytes() == WEIGHTS
    assert len(maker.asked) == 1


@pytest.mark.parametrize(
    ("status", "content", "cause"),
    [(200, WEIGHTS[::-1], "SHA-256"), (200, WEIGHTS[:99], "SHA-256"), (404, b"", "404")],
    ids=["other", "cut short", "gone"],
)
def test_a_bad_download_is_not_kept(maker, tmp_path, status, content, cause):
    maker.status, maker.content = status, content
    with pytest.raises(ModelError, match=f"(?s){cause}.*--intel"):
        ModelStore(catalog=maker.catalog).fetch()
    assert {file.name for file in (tmp_path / "models").iterdir()} <= {".lock"}


TOY = replace(DINOV2, sha256=hashlib.sha256(b"weights").hexdigest())


def serve(monkeypatch, content):
    def download(name, member, *, revision, local_dir, token):
        assert (name, revision, token) == ("facebook/dinov2-small", DINOV2.source.revision, False)
        if content is None:
            raise RuntimeError("no route")
        local_dir.mkdir()
        (local_dir / member).write_bytes(content)
        return str(local_dir / member)

    monkeypatch.setattr(huggingface_hub, "hf_hub_download", download)


def test_a_hub_model_is_kept_under_its_own_name(tmp_path, monkeypatch):
    serve(monkeypatch, b"weights")
    ModelStore(tmp_path, [TOY]).fetch()
    assert [file.name for file in tmp_path.glob("[!.]*")] == ["dinov2-small.safetensors"]
    assert ModelStore(tmp_path, [TOY]).load(TOY) == b"weights"


@pytest.mark.parametrize(("content", "cause"), [(b"other", "SHA-256"), (None, "no route")])
def test_a_failed_download_leaves_nothing_and_names_the_way_out(
    tmp_path, monkeypatch, content, cause
):
    serve(monkeypatch, content)
    with pytest.raises(ModelError, match=f"(?s){cause}.*--saliency"):
        ModelStore(tmp_path, [TOY]).fetch()
    assert {file.name for file in tmp_path.iterdir()} <= {".lock"}
