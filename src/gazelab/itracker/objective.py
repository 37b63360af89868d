"""What training minimises, and the optimiser that does it."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from gazelab.itracker.networks import N_FEATURES, GazeNetwork
from gazelab.itracker.settings import Settings

_ROUNDED = 0.05  # of the targets' spread: below it the distance is rounded off to a square
_BLINK_WEIGHT = 1.0
_WEIGHT_DECAY = 0.05
_USUAL_FAN_IN = 1024


class Objective(nn.Module):
    """The loss of a batch, and the sum and number of its misses in the data's unit.

    Gaze counts by its distance and not the square, so a glance away from the dot does little harm.
    A teacher whose features are not an fc1 is matched through a linear layer that is then dropped.
    """

    def __init__(self, network: GazeNetwork, settings: Settings, n_taught: int | None) -> None:
        super().__init__()
        self.network, self._settings = network, settings
        same = n_taught is None or n_taught == N_FEATURES
        self.adapter = nn.Identity() if same else nn.Linear(N_FEATURES, n_taught or 0)

    def forward(self, batch: dict[str, Tensor]) -> tuple[Tensor, Tensor]:
        names = ("face", "left_eye", "right_eye", "grid", "motion")
        gaze, features, closed = self.network.outputs(*(batch[name] for name in names))
        is_open, settings = ~batch["closed"], self._settings
        loss = (self._distance(gaze, batch["target"]) * is_open).mean()
        if "taught" in batch:
            gaps = (self.adapter(features).float() - batch["teacher_features"]).square().mean(dim=1)
            lesson = settings.fc2_weight * self._distance(gaze, batch["teacher_gaze"])
            lesson = lesson + settings.fc1_weight * (gaps + _ROUNDED**2).sqrt()
            loss = settings.truth_weight * loss + (lesson * batch["taught"] * is_open).mean()
        if closed is not None:
            truth, judged = batch["closed"].float(), batch["judged"].float()
            blinks = functional.binary_cross_entropy_with_logits(closed, truth, judged)
            loss = loss + _BLINK_WEIGHT * blinks
        misses = (gaze.detach() - batch["target"]).norm(dim=1) * is_open
        return loss, torch.stack([misses.sum(), is_open.sum()])

    def _distance(self, gaze: Tensor, wanted: Tensor) -> Tensor:
        squares = ((gaze - wanted) / self.network.scale).square().sum(dim=1)
        return (squares + _ROUNDED**2).sqrt()


def initialise(network: GazeNetwork) -> None:
    """He's rule. With PyTorch's default the signal fades through layers that nothing normalises."""
    for name, layer in network.named_modules():
        if isinstance(layer, nn.Conv2d | nn.Linear):
            nn.init.kaiming_normal_(layer.weight, nonlinearity="relu")
            if layer.bias is not None:
                nn.init.zeros_(layer.bias)
            # The eyes lead at first: a face or a place is the easier way to learn frames by heart.
            if name in ("fc2", "fc2_f", "fc2_fg", "fc1_m", "fc2_blink"):
                layer.weight.data *= 0.1


def new_optimiser(objective: Objective) -> torch.optim.AdamW:
    """Each group's `share` of the rate shrinks with its layer's width, since Adam moves every
    weight alike: at the full rate one step would upset the 21,632 inputs of fc1_e.
    """
    groups: dict[tuple[float, float], list[Tensor]] = {}
    for weights in objective.parameters():
        share = min(_USUAL_FAN_IN / weights[0].numel(), 1)
        groups.setdefault((share, _WEIGHT_DECAY * (weights.ndim > 1)), []).append(weights)
    listed = [{"params": v, "share": k[0], "weight_decay": k[1]} for k, v in groups.items()]
    return torch.optim.AdamW(listed, betas=(0.9, 0.99), fused=True)
