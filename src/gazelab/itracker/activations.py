"""What the eye tower's channels respond to most."""

import numpy as np
import torch
from scipy.linalg import qr
from torch import Tensor

from gazelab.itracker.data import Dataset
from gazelab.itracker.networks import GazeNetwork, standardised
from gazelab.itracker.networks.prediction import as_tensors
from gazelab.itracker.scores import Activation

_MOST_FRAMES, _BATCH = 256, 16
_CHANNELS = 8
_LEAST_SIDE = 5


@torch.inference_mode()
def strongest_activations(network: GazeNetwork, dataset: Dataset) -> list[Activation]:
    """For channels that vary much from frame to frame, and each in its own way."""
    rows = np.unique(np.linspace(0, len(dataset) - 1, _MOST_FRAMES).astype(int))
    parts: dict[str, list[Tensor]] = {}
    for start in range(0, len(rows), _BATCH):
        inputs = dataset.inputs(network.cropper, rows[start : start + _BATCH])
        maps = standardised(as_tensors(inputs, network.origin.device)["left_eye"])
        outputs = {}
        for name, layer in network.eval().eye_tower.named_children():
            maps = layer(maps)
            if name.startswith(("conv", "pool1")) and maps.shape[-1] >= _LEAST_SIDE:
                outputs[name] = maps
        for name in ("pool1" if "pool1" in outputs else "conv1", list(outputs)[-1]):
            parts.setdefault(name, []).append(outputs[name].relu().cpu())
    found = []
    for name, batches in parts.items():
        layer_maps = torch.cat(batches).numpy()
        changes = (layer_maps - layer_maps.mean(axis=0)).swapaxes(0, 1)
        changes = changes.reshape(len(changes), -1)
        varied = qr(changes @ changes.T, mode="r", pivoting=True)[1][:_CHANNELS]
        for channel in sorted(varied.tolist()):
            best = layer_maps[:, channel].sum(axis=(1, 2)).argmax()
            found.append(
                Activation(name, channel, int(rows[best]), layer_maps[best, channel].copy())
            )
    return found
