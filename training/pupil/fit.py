"""The pupil network, its loss and its training loop."""

import numpy as np
import torch
from torch import nn
from torch.nn import functional
from torch.nn.utils.fusion import fuse_conv_bn_eval

from gazelab.wearable.pupil_network import STRIDE
from training.pupil.examples import BARE, HIDDEN, SIZE, batch

BATCH = 32


def _layer(inputs, outputs, stride=1, dilation=1):
    # An even kernel keeps a halved grid centred on the pixels under it.
    convolution = nn.Conv2d(inputs, outputs, 2 + stride, stride, dilation, dilation, bias=False)
    return nn.Sequential(convolution, nn.BatchNorm2d(outputs), nn.ReLU(inplace=True))


class Network(nn.Module):
    """For each cell: the logit of a pupil's centre there, its offset (2) and its shape (3)."""

    def __init__(self):
        super().__init__()
        self.detail = nn.Sequential(_layer(2, 8, 2), _layer(8, 24, 2), _layer(24, 24))
        self.shrink = _layer(24, 32, 2)
        self.context = nn.ModuleList([_layer(32, 32), _layer(32, 32, dilation=2), _layer(32, 32)])
        self.narrow = nn.Conv2d(32, 24, 1)
        self.head = nn.Sequential(
            _layer(24, 24), nn.Conv2d(24, 32, 1), nn.ReLU(), nn.Conv2d(32, 6, 1)
        )
        self.head[-1].bias.data = torch.tensor([-5.0, 0, 0, 1.8, 0, 0])

    def forward(self, planes):
        detail = self.detail(planes)
        context = self.shrink(detail)
        for layer in self.context:
            context = context + layer(context)
        return self.head(detail + functional.interpolate(self.narrow(context), scale_factor=2.0))

    def fused(self):
        for layer in self.eval().modules():
            if isinstance(layer, nn.Sequential) and isinstance(layer[1], nn.BatchNorm2d):
                layer[0], layer[1] = fuse_conv_bn_eval(layer[0], layer[1]), nn.Identity()
        return self


def losses(maps, centres, shapes, uncovered):
    side = maps.shape[-1]
    cells = torch.arange(side) * STRIDE + (STRIDE - 1) / 2
    offsets = centres[..., None, None] - torch.stack(torch.meshgrid(cells, cells, indexing="xy"))
    distance, radius = offsets.norm(dim=1), shapes[:, 0, None, None].exp()
    inside = ((centres > 0) & (centres < side * STRIDE - 1)).all(1)
    bare = (uncovered > BARE) & inside
    at = (distance < 3) & bare[:, None, None]
    clear = (distance > (0.7 * radius).clamp(min=5)) | (uncovered < HIDDEN)[:, None, None]
    logits, count = maps[:, 0], len(maps)
    missed, false = functional.softplus(-logits), functional.softplus(logits)
    dense = ((missed * at).sum() / 2 + (false * clear * logits.sigmoid().detach()).sum()) / count
    # What counts in use is the best cell on the pupil against the best cell off it.
    best = (missed.masked_fill(~at, 99).amin((1, 2)) * bare + (false * clear).amax((1, 2))).mean()
    near = (distance < 4.5) & bare[:, None, None]
    centre_error = (maps[:, 1:3] * STRIDE - offsets).abs().sum(1) / radius.sqrt()
    shape_error = (maps[:, 3:] - shapes[..., None, None]).abs().sum(1)
    errors = [(error * near).sum() / near.sum() for error in (centre_error, 3 * shape_error)]
    return torch.stack([0.5 * dense, best, *errors])


def fit(lights, truths, steps, watch=lambda step, network, loss: None):
    torch.manual_seed(0)
    torch.set_flush_denormal(True)
    rng = np.random.default_rng(0)
    network = Network().to(memory_format=torch.channels_last)
    optimiser = torch.optim.AdamW(network.parameters(), weight_decay=0.05, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 8e-3, steps, pct_start=0.1)
    for step in range(steps):
        side = SIZE if step % 4 == 0 else 64
        planes, *truth = (torch.from_numpy(a) for a in batch(rng, lights, truths, BATCH, side))
        loss = losses(network(planes.contiguous(memory_format=torch.channels_last)), *truth)
        optimiser.zero_grad()
        loss.sum().backward()
        nn.utils.clip_grad_norm_(network.parameters(), 5)
        optimiser.step()
        schedule.step()
        watch(step, network, loss.detach())
    return network


def export(network, path):
    sizes = {2: "rows", 3: "columns"}
    torch.onnx.export(
        network.fused().to(memory_format=torch.contiguous_format),
        (torch.zeros(1, 2, 64, 64),),
        path,
        input_names=["planes"],
        output_names=["maps"],
        dynamic_axes={"planes": sizes, "maps": {2: "cell_rows", 3: "cell_columns"}},
        opset_version=17,
        dynamo=False,
    )
