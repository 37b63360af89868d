"""The fitted networks of dilated convolutions, run in NumPy, and their file."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path

import numpy as np

from gazelab.core.archive import ArchiveFormat
from gazelab.core.arrays import pack_arrays, unpack_arrays
from gazelab.core.outputs import Destination
from gazelab.events.learned.grid import Singles

FORMAT = ArchiveFormat("gazelab event model", version=1)
SHIPPED = Path(__file__).with_name("event_model.zip")
_NETWORKS = ("movements", "pursuit")


@dataclass(frozen=True, eq=False)
class Network:
    """Weights by name: `first`, `hidden` (layer x tap x in x out) and `last`, each with a `_bias`.

    A hidden layer's three taps lie its `dilations` entry apart. Rows past the ends count as zero.
    """

    weights: Mapping[str, np.ndarray]

    def __call__(self, features: Singles) -> Singles:
        weights, width = self.weights, len(self.weights["first_bias"])
        # With the three taps and a row of ones stacked, a layer is one product.
        taps = np.empty((3 * width + 1, len(features)), np.float32)
        past, state, future = taps[:-1].reshape(3, width, -1)
        taps[-1] = 1
        zero = np.zeros(len(features), np.float32)  # `maximum` is slower with a scalar.
        change = weights["first"].T @ features.T
        change += weights["first_bias"][:, None]
        np.maximum(change, zero, out=state)
        for kernel, dilation in zip(self._kernels, weights["dilations"], strict=True):
            past[:, : dilation or None] = future[:, -dilation:] = 0
            if dilation:
                past[:, dilation:], future[:, :-dilation] = state[:, :-dilation], state[:, dilation:]
            state += np.maximum(np.matmul(kernel, taps, out=change), zero, out=change)
        return np.asarray(state.T @ weights["last"] + weights["last_bias"])

    @cached_property
    def _kernels(self) -> list[Singles]:
        layers = zip(self.weights["hidden"], self.weights["hidden_bias"], strict=True)
        return [np.vstack([*taps, bias]).T for taps, bias in layers]


@dataclass(frozen=True, eq=False)
class EventModel:
    movements: Network
    pursuit: Network

    @classmethod
    def load(cls, path: str | Path) -> "EventModel":
        with FORMAT.open(path) as (_, archive):
            members = (archive.read(f"{name}.npz") for name in _NETWORKS)
            return cls(*(Network(unpack_arrays(member)) for member in members))

    def save(self, path: Destination, *, overwrite: bool = False) -> None:
        members = {
            f"{name}.npz": pack_arrays(getattr(self, name).weights, compress=True)
            for name in _NETWORKS
        }
        FORMAT.save(path, {"weights_sha256": self.sha256}, members, overwrite=overwrite)

    @cached_property
    def sha256(self) -> str:
        """Of the weights themselves, so that it does not change with their container."""
        digest = hashlib.sha256()
        for network in (self.movements, self.pursuit):
            for name in sorted(network.weights):
                digest.update(network.weights[name].astype("<f4").tobytes())
        return digest.hexdigest()


@cache
def shipped_model() -> EventModel:
    return EventModel.load(SHIPPED)
