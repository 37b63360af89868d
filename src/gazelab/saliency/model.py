"""What every saliency model offers: pictures in, the probability of a fixation out."""

import hashlib
import io
import json
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np

from gazelab.core.archive import ArchiveFormat
from gazelab.core.arrays import Image
from gazelab.core.errors import InputError
from gazelab.core.outputs import Destination
from gazelab.media import Frame
from gazelab.saliency.maps import Map, as_density, size_of
from gazelab.saliency.viewed import ViewedStimulus

FORMAT = ArchiveFormat("gazelab saliency model", version=1)

Progress = Callable[[int, int | None], None]
Stored = tuple[dict[str, Any], dict[str, bytes]]
"""A model as plain data: settings that JSON can hold, and named members such as npz files."""


class SaliencyModel(ABC):
    """The base of every model of where eyes go.

    A subclass gives `kind`, `map`, `to_stored` and `from_stored`, and `maps` if it uses motion.

    `latency_ms` is how long after a frame the fixations come that its map predicts.
    `trained_on` holds the `fingerprint` of each stimulus that the model was fitted on.
    """

    kind: ClassVar[str]
    latency_ms: float = 0.0
    trained_on: frozenset[str] = frozenset()

    @abstractmethod
    def map(self, image: Image, px_per_degree: float | None = None) -> Map:
        """Proportional to the density, at whatever resolution suits the model."""

    def maps(
        self, frames: Iterable[Frame], px_per_degree: float | None = None
    ) -> Iterator[tuple[Frame, Map]]:
        """Each frame of a film with its `map`, in order and in constant memory."""
        for frame in frames:
            if frame.image is None:
                raise InputError(f"The frame {frame.file} cannot be read. Replace it.")
            yield frame, self.map(frame.image, px_per_degree)

    def density(self, image: Image, px_per_degree: float | None = None) -> Map:
        """For each pixel of an RGB or grey image, the probability that a fixation falls on it."""
        image = np.asarray(image)
        if image.dtype != np.uint8 or image.shape[2:] not in ((), (3,)) or image.ndim < 2:
            raise InputError(
                f"The image is {image.dtype} of shape {image.shape}. Give uint8, as rows x columns "
                "or rows x columns x RGB; read_stimulus gives that for a file."
            )
        if not image.size:
            raise InputError(f"The image has shape {image.shape}. Give one with pixels.")
        colour = image if image.ndim == 3 else np.dstack([image] * 3)
        return as_density(self.map(colour, px_per_degree), size_of(image))

    @abstractmethod
    def to_stored(self) -> Stored: ...

    @classmethod
    @abstractmethod
    def from_stored(cls, settings: Mapping[str, Any], members: Mapping[str, bytes]) -> Self: ...

    def save(self, path: Destination, *, overwrite: bool = False) -> None:
        """Write the model as plain data. `load_model` reads it."""
        settings, members = self.to_stored()
        manifest = {"kind": self.kind, "settings": settings, "trained_on": sorted(self.trained_on)}
        FORMAT.save(path, manifest, members, overwrite=overwrite)

    def hashes(self) -> dict[str, str]:
        """For provenance: the SHA-256 of the model, and of any network under it, by name."""
        settings, members = self.to_stored()
        digest = hashlib.sha256(json.dumps(settings, sort_keys=True).encode())
        for name in sorted(members):
            digest.update(members[name])
        return {f"saliency {self.kind}": digest.hexdigest()}


def fingerprint(stimulus: ViewedStimulus) -> str:
    """Tells a stimulus that a model has seen, whatever its name."""
    if isinstance(stimulus.source, Path):
        with stimulus.source.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()[:16]
    return hashlib.sha256(np.ascontiguousarray(stimulus.source).data).hexdigest()[:16]


def pack(arrays: Mapping[str, Any]) -> bytes:
    """Arrays as an npz member."""
    member = io.BytesIO()
    np.savez(member, **arrays)
    return member.getvalue()


def unpack(member: bytes) -> dict[str, np.ndarray]:
    return dict(np.load(io.BytesIO(member)))
