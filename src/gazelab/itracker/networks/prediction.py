"""Running a network over a data set."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from gazelab.camera.network_crops import PICTURES, Inputs
from gazelab.core.arrays import Floats
from gazelab.core.progress import Progress
from gazelab.itracker.data import Dataset
from gazelab.itracker.networks import N_FEATURES, GazeNetwork

_BATCH_PIXELS = {"cpu": 32 * 80**2, "cuda": 256 * 224**2}


class Predictions(NamedTuple):
    """`gaze`, and the probability that the eyes are `closed`, are means over the views.

    `features` is frames x views x 128.
    """

    gaze: Floats
    features: NDArray[np.float32]
    closed: Floats | None


def as_tensors(inputs: Inputs, device: torch.device | str = "cpu") -> dict[str, Tensor]:
    """The network's arguments. Pictures travel as bytes, and stay channels-last in memory."""
    tensors = {k: torch.as_tensor(v).to(device, non_blocking=True) for k, v in inputs.items()}
    return {k: v.permute(0, 3, 1, 2) if k in PICTURES else v for k, v in tensors.items()}


def predict(
    network: GazeNetwork,
    dataset: Dataset,
    *,
    views: Sequence[int] = (0,),
    progress: Progress | None = None,
) -> Predictions:
    """Gaze for every frame, on or off the screen.

    Args:
        network: Such as a `TrainedNetwork`'s.
        dataset: The frames.
        views: Which of the 25 shifted crops to average. `range(25)` is test-time averaging.
        progress: Counts the frames.

    Returns:
        `gaze` (frames x 2, in the network's unit), `features` (frames x views x 128), and `closed`,
        a probability for each frame if the network has a blink output.
    """
    device, count = network.origin.device, len(dataset) * len(views)
    size = max(_BATCH_PIXELS.get(device.type, _BATCH_PIXELS["cpu"]) // network.cropper.size**2, 1)
    gaze, closed = np.empty((count, 2)), np.empty(count)
    features = np.empty((count, N_FEATURES), np.float32)
    was_training = network.training
    with torch.inference_mode():
        network.eval()
        for start in range(0, count, size):
            batch = np.arange(start, min(start + size, count))
            rows, which = np.divmod(batch, len(views))
            inputs = dataset.inputs(network.cropper, rows, np.asarray(views)[which])
            outputs = network.outputs(**as_tensors(inputs, device))
            gaze[batch], features[batch] = (each.cpu().numpy() for each in outputs[:2])
            closed[batch] = np.nan if outputs.closed is None else outputs.closed.sigmoid().cpu()
            if progress:
                progress(int(rows[-1]) + 1, len(dataset))
    network.train(was_training)
    return Predictions(
        gaze.reshape(-1, len(views), 2).mean(axis=1),
        features.reshape(-1, len(views), N_FEATURES),
        closed.reshape(-1, len(views)).mean(axis=1) if network.switches["blink"] else None,
    )
