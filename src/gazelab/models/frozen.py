"""A large pretrained network, written once as a graph, and run on the CPU or a GPU."""

import ctypes
import inspect
import os
import platform
import sys
from collections.abc import Callable, Mapping
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import safetensors.numpy

from gazelab.core.cache import cache_key
from gazelab.models.catalog import Model
from gazelab.models.onnx_session import open_session
from gazelab.models.store import ModelStore

Weights = Mapping[str, np.ndarray]
Writer = Callable[..., list[str]]
"""Takes a `Graph`, its maker's `Weights`, `int8` and any settings. Gives the outputs' names."""
Run = Callable[[dict[str, np.ndarray]], list[np.ndarray]]
"""From the inputs, by name, to the outputs."""


def open_network(model: Model, write: Writer, threads: int, **settings: Any) -> Run:
    """On a GPU, in float32 under PyTorch. Otherwise in int8 under ONNX Runtime."""
    store = ModelStore(catalog=[model])
    weights = store.path(model)
    if has_gpu():
        from gazelab.models.pytorch import GraphRunner, best_device

        return GraphRunner(graph_of(weights, write, int8=False, **settings), best_device())
    # The code is part of the key, since it changes between versions too.
    code = Path(inspect.getfile(write)), Path(__file__).with_name("onnx_graph.py")
    key = cache_key(model.sha256, settings, *(file.read_bytes() for file in code))
    content = store.derived(model, key, lambda: graph_of(weights, write, int8=True, **settings))
    session = open_session(content, threads)
    return lambda inputs: session.run(None, inputs)


def graph_of(weights: Path, write: Writer, **settings: Any) -> bytes:
    from gazelab.models.onnx_graph import Graph  # Slow to import, and seldom needed.

    graph = Graph()
    return graph.serialised(write(graph, safetensors.numpy.load_file(weights), **settings))


def imagenet_scaled(pixels: np.ndarray) -> np.ndarray:
    """RGB bytes in standard deviations of ImageNet's, as most networks were trained on them."""
    mean, spread = np.array([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]], np.float32)
    table = (np.arange(256, dtype=np.float32)[:, None, None] / 255 - mean) / spread
    return cv2.LUT(pixels.reshape(-1, *pixels.shape[-2:]), table).reshape(pixels.shape)


def usable_threads() -> int:
    """As many as OpenCV uses, or fewer if OMP_NUM_THREADS says so, as it does for PyTorch."""
    asked = os.environ.get("OMP_NUM_THREADS", "")
    return min(int(asked) or 1, cv2.getNumThreads()) if asked.isdecimal() else cv2.getNumThreads()


@cache
def has_gpu() -> bool:
    """One that PyTorch can use. It takes seconds to import, so the driver is looked for first."""
    if (sys.platform, platform.machine()) != ("darwin", "arm64"):
        try:
            ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1")
        except OSError:
            if not Path("/dev/kfd").exists():  # AMD's
                return False
    if find_spec("torch") is None:
        return False
    from gazelab.models.pytorch import best_device

    return best_device().type != "cpu"
