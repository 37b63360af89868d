"""The small convolutional network that finds pupils of 4 to 30 pixels in a grey picture."""

import hashlib
import math
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gazelab.core.arrays import Image
from gazelab.models.onnx_session import open_session
from gazelab.wearable.contrast import local_contrast
from gazelab.wearable.ellipse import Ellipse

SHIPPED = Path(__file__).with_name("pupil_model.onnx")
STRIDE = 4
SIDE_MULTIPLE = 8


class Candidate(NamedTuple):
    logit: float
    ellipse: Ellipse


class PupilNetwork:
    def __init__(self, path: Path) -> None:
        content = path.read_bytes()
        self.sha256 = hashlib.sha256(content).hexdigest()
        self._session = open_session(content)

    def candidates(self, grey: Image, count: int, margin: int = 0) -> list[Candidate]:
        """The likeliest pupils, best first, at least `margin` pixels inside the picture."""
        maps = self._session.run(None, {"planes": local_contrast(grey)[None]})[0][0]
        edge = margin // STRIDE
        logits = maps[0, edge : -edge or None, edge : -edge or None].copy()
        found = []
        for _ in range(count):
            row, column = divmod(int(logits.argmax()), logits.shape[1])
            found.append(_read_off(maps, row + edge, column + edge))
            logits[max(row - 2, 0) : row + 3, max(column - 2, 0) : column + 3] = -np.inf
        return found


@cache
def shipped_network() -> PupilNetwork:
    return PupilNetwork(SHIPPED)


def _read_off(maps: NDArray[np.float32], row: int, column: int) -> Candidate:
    """Neighbouring cells vote by their probability, so the result moves smoothly across them."""
    top, left = max(row - 1, 0), max(column - 1, 0)
    near, logit = maps[:, top : row + 2, left : column + 2].astype(float), maps[0, row, column]
    near[1] += np.arange(left, left + near.shape[2])
    near[2] += np.arange(top, top + near.shape[1])[:, None]
    weights = np.exp(-np.logaddexp(0, -near[0].ravel())) + 1e-30
    x, y, size, stretch, shear = (near[1:].reshape(5, -1) @ weights / weights.sum()).tolist()
    # The network gives the logarithm of the shape, so that every output is an ellipse.
    spread = math.hypot(stretch, shear)
    axes = (2 * math.exp(size + sign * spread) for sign in (1, -1))
    x, y = (STRIDE * cell + (STRIDE - 1) / 2 for cell in (x, y))
    angle = math.degrees(math.atan2(shear, stretch) / 2)
    return Candidate(float(logit), Ellipse.from_axes(x, y, next(axes), next(axes), angle))
