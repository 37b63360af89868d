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
        weights = self.weights
        state = features @ weights["first"] + weights["first_bias"]
        zero = np.zeros_like(state)  # `maximum` takes three times as long with a scalar.
        np.maximum(state, zero, out=state)
        layers = zip(weights["hidden"], weights["hidden_bias"], weights["dilations"], strict=True)
        for (past, present, future), bias, dilation in layers:
            change = state @ present
            change += bias
            if dilation:
                change[dilation:] += state[:-dilation] @ past
                change[:-dilation] += state[dilation:] @ future
            state += np.maximum(change, zero, out=change)
        return np.asarray(state @ weights["last"] + weights["last_bias"])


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
