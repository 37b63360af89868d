"""The default saliency model."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import asdict, dataclass, field
from typing import Any, Self

import numpy as np
import torch

from gazelab.core.arrays import Image
from gazelab.media import Frame
from gazelab.models.catalog import DINOV2
from gazelab.models.device import best_device
from gazelab.saliency.deep.backbone import HEADS, WIDTH
from gazelab.saliency.deep.features import FeatureSource
from gazelab.saliency.deep.readout import Readout
from gazelab.saliency.film import FilmRecipe
from gazelab.saliency.maps import Map
from gazelab.saliency.model import SaliencyModel, Stored, pack, unpack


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
        return settings, {"readout.npz": pack(weights)}

    @classmethod
    def from_stored(cls, settings: Mapping[str, Any], members: Mapping[str, bytes]) -> Self:
        weights = {name: torch.tensor(w) for name, w in unpack(members["readout.npz"]).items()}
        model = cls.untrained(settings["blocks"], len(weights["fine.bias"]))
        try:
            model.readout.load_state_dict(weights)
        except RuntimeError as error:
            raise ValueError("its weights do not fit together") from error
        model.film = FilmRecipe(**settings["film"])
        return model
