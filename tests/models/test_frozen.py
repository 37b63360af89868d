import hashlib

import numpy as np
import platformdirs
import pytest
import safetensors.numpy

from gazelab.core.errors import ModelError
from gazelab.models import frozen
from gazelab.models.catalog import Model, WebFolder
from gazelab.models.onnx_graph import Graph
from gazelab.models.onnx_session import open_session

WEIGHT = np.random.default_rng(0).normal(size=(4, 32)).astype(np.float32)
ROWS = np.random.default_rng(1).normal(size=(5, 32)).astype(np.float32)


@pytest.fixture
def toy(tmp_path, monkeypatch):
    """A function that opens and runs a network of one layer, and the graphs that were written."""
    content, written = safetensors.numpy.save({"weight": WEIGHT}), []
    (tmp_path / "toy.safetensors").write_bytes(content)
    model = Model(WebFolder(""), "toy.safetensors", hashlib.sha256(content).hexdigest(), "", "")
    monkeypatch.setenv("GAZELAB_MODELS", str(tmp_path))
    monkeypatch.setattr(platformdirs, "user_cache_path", lambda _: tmp_path / "cache")
    monkeypatch.setattr(frozen, "has_gpu", lambda: False)

    def write(graph, weights, int8, bias):
        written.append("int8" if int8 else "float32")
        return [graph.linear(graph.input("rows", 5, 32), weights["weight"], np.full(4, bias), int8)]

    return lambda bias=0.0: frozen.open_network(model, write, 1, bias=bias)({"rows": ROWS})[
        0
    ], written


def test_a_graph_is_built_once_and_anew_for_other_settings(toy):
    run, written = toy
    np.testing.assert_array_equal(run(), run())
    assert written == ["int8"]
    np.testing.assert_allclose(run(9.0), ROWS @ WEIGHT.T + 9, atol=0.3)


def test_a_damaged_or_unwritable_cache_only_costs_time(toy, tmp_path):
    run, written = toy
    first, kept = run(), tmp_path / "cache" / "models" / "toy.built"
    kept.write_bytes(kept.read_bytes().replace(b"MatMul", b"MatMud"))
    np.testing.assert_array_equal(run(), first)
    kept.unlink()
    kept.parent.rmdir()
    kept.parent.touch()
    np.testing.assert_array_equal(run(), first)
    assert len(written) == 3


def test_the_makers_file_is_checked_although_the_graph_is_kept(toy, tmp_path):
    toy[0]()
    (tmp_path / "toy.safetensors").write_bytes(b"other")
    with pytest.raises(ModelError, match="damaged"):
        toy[0]()


@pytest.mark.slow
def test_a_gpu_gets_the_graph_in_float32(toy, monkeypatch):
    monkeypatch.setattr(frozen, "has_gpu", lambda: True)
    np.testing.assert_allclose(toy[0](), ROWS @ WEIGHT.T, atol=1e-4)


@pytest.mark.parametrize(("asked", "threads"), [("1", 1), ("9", 4), ("", 4), ("2,1", 4)])
def test_threads_heed_the_users_limit(monkeypatch, asked, threads):
    monkeypatch.setattr("cv2.getNumThreads", lambda: 4)
    monkeypatch.setenv("OMP_NUM_THREADS", asked)
    assert frozen.usable_threads() == threads


def test_the_largest_bytes_and_weights_do_not_saturate():
    graph, weight, bias = (
        Graph(),
        np.array([[1.0] * 64, [-1] * 64, [0] * 64]),
        np.array([0, 0, 9.0]),
    )
    maps = graph.in_bytes(graph.input("maps", 1, 64, 8, 8), 0, 1)
    convolved = graph.in_bytes(graph.convolution(maps, weight[..., None, None], bias, 1), -128, 127)
    multiplied = graph.linear(graph.input("rows", 8, 64), weight, bias, int8=True)
    feed = {"maps": np.ones((1, 64, 8, 8), "f4"), "rows": np.ones((8, 64), "f4")}
    maps, rows = open_session(graph.serialised([convolved, multiplied])).run(None, feed)
    assert maps[0, :, 0, 0] == pytest.approx([64, -64, 9])
    assert rows[0] == pytest.approx([64, -64, 9], rel=1e-5)
