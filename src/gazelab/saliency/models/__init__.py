"""What every saliency model offers, the centre bias as the simplest, and loading one by name."""

import hashlib
import json
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from importlib import import_module
from itertools import product
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np

from gazelab.core.archive import MANIFEST, ArchiveFormat
from gazelab.core.arrays import Floats, Image, pack_arrays, unpack_arrays
from gazelab.core.errors import InputError
from gazelab.core.outputs import Destination
from gazelab.core.provenance import file_sha256
from gazelab.media import Frame
from gazelab.saliency.data import ViewedStimulus
from gazelab.saliency.maps import Map, as_density, bells, blurred, size_of

FORMAT = ArchiveFormat("gazelab saliency model", version=1)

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
        """For each pixel of an RGB or grey image, the probability that a fixation falls on it.

        Args:
            image: Of uint8, as rows x columns or rows x columns x RGB.
            px_per_degree: Its pixels in a degree. By default its diagonal is taken as 42 degrees.
        """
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
        return file_sha256(stimulus.source)[:16]
    return hashlib.sha256(np.ascontiguousarray(stimulus.source).data).hexdigest()[:16]


_CELLS = 48
# As shares of the width and the height, fitted on OSIE's training images.
_USUAL_CENTRE, _USUAL_SPREAD = (0.5, 0.465), (0.24, 0.205)
_BLURS = (0.02, 0.03, 0.05, 0.08, 0.12, 0.2)
_USUAL_SHARES = (0.02, 0.1, 0.25, 0.5, 0.75, 1.0)


@dataclass(eq=False)
class CentreBias(SaliencyModel):
    """One density, stretched over every stimulus.

    It is the baseline that every model has to beat. `fit` takes it from gaze.

    Attributes:
        grid: Rows x columns, which sum to 1.
    """

    grid: Map
    kind = "centre"

    @classmethod
    def usual(cls) -> Self:
        """A Gaussian blob, for when there is no gaze to fit one to."""
        across, down = (
            bells(np.array([centre * _CELLS]), _CELLS, spread * _CELLS)
            for centre, spread in zip(_USUAL_CENTRE, _USUAL_SPREAD, strict=True)
        )
        return cls(as_density(down.T @ across))

    @classmethod
    def fit(cls, stimuli: Sequence[ViewedStimulus]) -> Self:
        counts = _counts(stimuli)
        model = cls(_smoothed(counts.sum(axis=0), *_best_smoothing(counts)))
        model.trained_on = frozenset(map(fingerprint, stimuli))
        return model

    @classmethod
    def of_the_others(cls, stimuli: Sequence[ViewedStimulus]) -> list[Self]:
        """For each stimulus, the bias of the fixations on all the others."""
        counts = _counts(stimuli)
        total, smoothing = counts.sum(axis=0), _best_smoothing(counts)
        return [cls(_smoothed(total - own, *smoothing)) for own in counts]

    def map(self, image: Image, px_per_degree: float | None = None) -> Map:
        return self.grid

    def to_stored(self) -> Stored:
        return {}, {"bias.npz": pack_arrays({"grid": self.grid})}

    @classmethod
    def from_stored(cls, settings: Mapping[str, Any], members: Mapping[str, bytes]) -> Self:
        return cls(unpack_arrays(members["bias.npz"])["grid"])


def _counts(stimuli: Sequence[ViewedStimulus]) -> Floats:
    counts = np.zeros((len(stimuli), _CELLS, _CELLS))
    for grid, stimulus in zip(counts, stimuli, strict=True):
        x, y = (scored_points(stimulus) / (stimulus.width, stimulus.height) * _CELLS).T
        np.add.at(grid, (y.astype(int), x.astype(int)), 1)
    return counts


def scored_points(stimulus: ViewedStimulus) -> Floats:
    """The x, y of the fixations that the stimulus can have drawn: not those already under way."""
    return stimulus.fixations.filter("landing").select("x", "y").to_numpy()


def _smoothed(counts: Floats, blur: float, usual_share: float) -> Map:
    usual = CentreBias.usual().grid
    if not counts.any():
        return usual
    own = as_density(blurred(counts, blur * _CELLS))
    return as_density((1 - usual_share) * own + usual_share * usual)


def _best_smoothing(counts: Floats) -> tuple[float, float]:
    """The blur, and the share of the usual bias, that best predict stimuli left out."""
    folds = [counts[start::10].sum(axis=0) for start in range(min(10, len(counts)))]
    total = counts.sum(axis=0)
    return max(
        product(_BLURS, _USUAL_SHARES),
        key=lambda way: sum(np.sum(f * np.log(_smoothed(total - f, *way))) for f in folds),
    )


DEFAULT = "dinov2"
SHIPPED = {name: Path(__file__).parents[1] / f"{name}_model.zip" for name in (DEFAULT, "hmax")}

# Imported on demand, since they import this module. A file chooses among these and names no code.
_KINDS = {
    "centre": ("models", "CentreBias"),
    "dinov2": ("models.dinov2", "DeepSaliency"),
    "hmax": ("hmax.network", "HmaxSaliency"),
    "hmax-paper": ("hmax.paper_model", "PaperModel"),
}


def load_model(model: str | Path | SaliencyModel = DEFAULT) -> SaliencyModel:
    """Open a saliency model.

    Args:
        model: `dinov2`, `hmax`, `centre`, or a file that `save` or `gazelab saliency fit` wrote.

    Examples:
        >>> picture = np.zeros((120, 160, 3), np.uint8)
        >>> density = load_model("hmax").density(picture)
        >>> density.shape, round(float(density.sum()), 3)
        ((120, 160), 1.0)
    """
    if isinstance(model, SaliencyModel):
        return model
    name = model.strip().lower() if isinstance(model, str) else ""
    if name in ("centre", "center"):
        return CentreBias.usual()
    path = SHIPPED.get(name, Path(model))
    if not path.exists():
        raise InputError(
            f"There is no model '{model}'. Give {', '.join(SHIPPED)}, centre, "
            "or a file that 'gazelab saliency fit' wrote."
        )
    with FORMAT.open(path) as (manifest, archive):
        if manifest["kind"] not in _KINDS:
            raise InputError(
                f"{path} holds a model of the unknown kind '{manifest['kind']}'. Upgrade gazelab."
            )
        module, class_name = _KINDS[manifest["kind"]]
        kind: type[SaliencyModel] = getattr(import_module(f"gazelab.saliency.{module}"), class_name)
        members = {name: archive.read(name) for name in archive.namelist() if name != MANIFEST}
        loaded = kind.from_stored(manifest["settings"], members)
        loaded.trained_on = frozenset(manifest["trained_on"])
        return loaded
