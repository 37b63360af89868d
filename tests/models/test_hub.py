import hashlib
from dataclasses import replace

import huggingface_hub
import pytest

from gazelab.core.errors import ModelError
from gazelab.models import ModelStore
from gazelab.models.catalog import DINOV2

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
