"""The small network that turns DINOv2's features into a density."""

import math

import torch
from torch import nn
from torch.nn import functional

from gazelab.saliency.centre_bias import CentreBias
from gazelab.saliency.deep.features import Features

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

    def forward(self, features: Features) -> torch.Tensor:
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
