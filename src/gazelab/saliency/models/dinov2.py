"""The default model: a small read-out on DINOv2's features of two views. Needs PyTorch."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from functools import cache
from pathlib import Path
from typing import Any, Self

import numpy as np
import safetensors.torch
import torch
from torch import nn
from torch.nn import functional

from gazelab.core.arrays import Image, pack_arrays, unpack_arrays
from gazelab.core.cache import cache_key
from gazelab.core.outputs.atomic import atomic_write
from gazelab.media import Frame
from gazelab.models import SALIENCY_CATALOG, ModelStore
from gazelab.models.catalog import DINOV2
from gazelab.models.pytorch import best_device
from gazelab.saliency.maps import Map, Size, degree_px, resized, size_of
from gazelab.saliency.models import CentreBias, SaliencyModel, Stored
from gazelab.saliency.models.dinov2_backbone import HEADS, PATCH, WIDTH, Backbone
from gazelab.saliency.models.film import FilmRecipe

_PATCHES_PER_DEGREE = 0.96
# With fewer patches DINOv2 no longer makes out a picture; more cost too much time.
_LEAST_PATCHES, _MOST_PATCHES = 430, 1400
_COARSE_SCALE = 0.625


@dataclass(frozen=True, eq=False)
class PatchTokens:
    """Rows x columns x channels for each view, of which `coarse` is mirrored.

    `extent` is the picture's width and height in degrees.
    """

    fine: torch.Tensor
    coarse: torch.Tensor
    extent: tuple[float, float]


def patch_grid(extent: tuple[float, float]) -> Size:
    """Columns and rows of patches, each about a degree wide as far as the limits allow."""
    width, height = extent
    count = min(max(width * height * _PATCHES_PER_DEGREE**2, _LEAST_PATCHES), _MOST_PATCHES)
    aspect = min(max(width / height, 1 / count), count)
    return round(math.sqrt(count * aspect)), round(math.sqrt(count / aspect))


@dataclass(eq=False)
class FeatureSource:
    """With a `folder`, features are remembered there, being nearly all of the model's cost."""

    blocks: Sequence[int]
    folder: Path | None = None

    def __call__(self, image: Image, px_per_degree: float | None) -> PatchTokens:
        degree = degree_px(size_of(image), px_per_degree)
        extent = image.shape[1] / degree, image.shape[0] / degree
        columns, rows = patch_grid(extent)
        fine, coarse = (
            resized(image, (PATCH * round(columns * scale), PATCH * round(rows * scale)))
            for scale in (1, _COARSE_SCALE)
        )
        # One is mirrored, so that the two views err differently.
        return PatchTokens(self._tokens(fine), self._tokens(coarse[:, ::-1].copy()), extent)

    def _tokens(self, view: Image) -> torch.Tensor:
        key = cache_key(view.shape, self.blocks, view.tobytes())
        file = self.folder and self.folder / f"{key}.safetensors"
        if not (file and file.exists()):
            tokens = _backbone()(view, self.blocks).permute(1, 2, 0, 3).flatten(2).half().cpu()
            if not file:
                return tokens
            with atomic_write(file) as scratch:
                scratch.write_bytes(safetensors.torch.save({"tokens": tokens.contiguous()}))
        # Mapped and not read, so that a large study's features need not fit in memory.
        return safetensors.torch.load_file(file)["tokens"]


@cache
def _backbone() -> Backbone:
    return Backbone(ModelStore(catalog=SALIENCY_CATALOG).load(DINOV2), best_device())


_INPUT_SCALE = 0.2  # Lets the wide first layers share a learning rate with the rest.
_FEATURE_DROPOUT, _HIDDEN_DROPOUT = 0.3, 0.1
_FLOOR = 2e-4
# The scatter of gaze that the layers express when a patch is a degree wide, as in training.
_SCATTER_DEG = 0.45


class Readout(nn.Module):
    def __init__(self, channels: int, hidden: int) -> None:
        super().__init__()
        self.fine, self.coarse = nn.Linear(channels, hidden), nn.Linear(channels, hidden)
        self.around = nn.Conv2d(hidden, hidden, 3, 1, 1, groups=hidden, padding_mode="replicate")
        self.mix, self.whole = nn.Conv2d(hidden, hidden, 1), nn.Linear(hidden, hidden)
        self.quarters = nn.Conv2d(hidden, 4, 1)
        self.quarters.weight.data *= 0.1
        # These few differ most between studies, and adapt fastest.
        self.habits = nn.ParameterDict(
            {
                "gain": torch.tensor(1.0),
                "log_blur_deg": torch.tensor(math.log(0.37)),
                "centre_weight": torch.tensor(0.5),
                "shift": torch.zeros(2),
            }
        )
        self.centre: torch.Tensor
        self.register_buffer("centre", torch.tensor(CentreBias.usual().grid).log())

    def forward(self, features: PatchTokens) -> torch.Tensor:
        """The density, with a mean of 1, on a grid twice as fine as the patches."""
        hidden = self._project(self.fine, features.fine)
        coarse = self._project(self.coarse, features.coarse).flip(-1)
        hidden = functional.gelu(hidden + _stretched(coarse, hidden.shape[-2:]))
        hidden = functional.dropout(hidden, _HIDDEN_DROPOUT, self.training)
        context = self.mix(self.around(hidden)) + self.whole(hidden.mean((1, 2)))[:, None, None]
        logits = functional.pixel_shuffle(self.quarters(hidden + functional.gelu(context)), 2)[0]

        rows, columns = logits.shape
        y, x = (torch.linspace(-1, 1, n, device=logits.device) for n in logits.shape)
        habits = self.habits
        logits = habits["gain"] * logits + habits["shift"][0] * x + habits["shift"][1] * y[:, None]
        logits = logits + habits["centre_weight"] * _stretched(self.centre[None], logits.shape)[0]
        density = logits.flatten().softmax(0).view(rows, columns) * (rows * columns)
        patch_deg = math.sqrt(4 * math.prod(features.extent) / (rows * columns))
        # On a small picture the patches are small, and gaze scatters over more of them.
        variance = (2 * habits["log_blur_deg"]).exp() + _SCATTER_DEG**2 * max(0, 1 - patch_deg**2)
        return _blurred(density, variance.sqrt(), features.extent) + _FLOOR

    def _project(self, layer: nn.Linear, tokens: torch.Tensor) -> torch.Tensor:
        # Whole channels drop out, which is done more cheaply on the weights than on the tokens.
        kept = functional.dropout(torch.ones_like(layer.weight[0]), _FEATURE_DROPOUT, self.training)
        weight = layer.weight * (kept * _INPUT_SCALE)
        return functional.linear(tokens.to(weight), weight, layer.bias).permute(2, 0, 1)


def _stretched(maps: torch.Tensor, shape: tuple[int, ...]) -> torch.Tensor:
    return functional.interpolate(maps[None], tuple(shape), mode="bilinear")[0]


def _blurred(
    density: torch.Tensor, sigma_deg: torch.Tensor, extent: tuple[float, float]
) -> torch.Tensor:
    def spreading(cells: int, degrees: float) -> torch.Tensor:
        places = torch.arange(cells, device=density.device) * (degrees / cells)
        bells = (-0.5 * ((places[:, None] - places) / sigma_deg) ** 2).clamp(min=-30).exp()
        return bells / bells.sum(0)

    rows, columns = density.shape
    return spreading(rows, extent[1]) @ density @ spreading(columns, extent[0]).T


@dataclass(eq=False)
class DeepSaliency(SaliencyModel):
    features: FeatureSource
    readout: Readout
    film: FilmRecipe = field(default_factory=FilmRecipe)
    kind = "dinov2"

    @classmethod
    def untrained(cls, blocks: list[int], hidden: int) -> Self:
        readout = Readout(len(blocks) * (WIDTH + HEADS), hidden)
        return cls(FeatureSource(blocks), readout.to(best_device()).eval())

    @torch.no_grad()
    def map(self, image: Image, px_per_degree: float | None = None) -> Map:
        return np.asarray(self.readout(self.features(image, px_per_degree)).cpu().numpy())

    def maps(
        self, frames: Iterable[Frame], px_per_degree: float | None = None
    ) -> Iterator[tuple[Frame, Map]]:
        return self.film.maps(frames, px_per_degree, self.map)

    def hashes(self) -> dict[str, str]:
        return super().hashes() | {DINOV2.name: DINOV2.sha256}

    def to_stored(self) -> Stored:
        weights = {name: weight.cpu().numpy() for name, weight in self.readout.state_dict().items()}
        settings = {
            "backbone_sha256": DINOV2.sha256,
            "blocks": list(self.features.blocks),
            "film": asdict(self.film),
        }
        return settings, {"readout.npz": pack_arrays(weights)}

    @classmethod
    def from_stored(cls, settings: Mapping[str, Any], members: Mapping[str, bytes]) -> Self:
        weights = {
            name: torch.tensor(w) for name, w in unpack_arrays(members["readout.npz"]).items()
        }
        model = cls.untrained(settings["blocks"], len(weights["fine.bias"]))
        try:
            model.readout.load_state_dict(weights)
        except RuntimeError as error:
            raise ValueError("its weights do not fit together") from error
        model.film = FilmRecipe(**settings["film"])
        return model
