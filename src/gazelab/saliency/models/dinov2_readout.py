"""From DINOv2's tokens to a density. The same lines predict in NumPy and learn in PyTorch."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from itertools import product
from typing import Any

import cv2
import numpy as np
from numpy.typing import ArrayLike
from scipy.special import erf

from gazelab.core.arrays import Floats

Readout = Mapping[str, Any]
"""Weights by name: arrays, or tensors while they are fitted."""

_INPUT_SCALE = 0.2  # Lets the wide first layers share a learning rate with the rest.
_FEATURE_DROPOUT, _HIDDEN_DROPOUT = 0.3, 0.1
_FLOOR = 2e-4
# The scatter of gaze that the layers express when a patch is a degree wide, as in training.
_SCATTER_DEG = 0.45


@dataclass(frozen=True, eq=False)
class PatchTokens:
    """Rows x columns x channels for each view, of which `coarse` is mirrored.

    `extent` is the picture's width and height in degrees.
    """

    fine: ArrayLike
    coarse: ArrayLike
    extent: tuple[float, float]


Example = tuple[PatchTokens, Floats]
"""A picture and its fixations, as shares of the width and height."""


@dataclass(frozen=True)
class Arithmetic:
    """What NumPy and PyTorch spell differently. `array` takes NumPy's, and gives float32."""

    array: Callable[[np.ndarray], Any] = lambda values: values.astype(np.float32)
    exp: Callable[[Any], Any] = np.exp
    erf: Callable[[Any], Any] = erf
    dropout: Callable[[Any, float], Any] = lambda values, _: values


_NUMPY = Arithmetic()


def layer_shapes(channels: int, hidden: int) -> dict[str, tuple[int, ...]]:
    """Of each layer's `weight`. Its `bias` is as long as the first axis."""
    return {
        "fine": (hidden, channels),
        "coarse": (hidden, channels),
        "around": (hidden, 1, 3, 3),
        "mix": (hidden, hidden, 1, 1),
        "whole": (hidden, hidden),
        "quarters": (4, hidden, 1, 1),
    }


def read_out(weights: Readout, tokens: PatchTokens, xp: Arithmetic = _NUMPY) -> Any:
    """The density, with a mean of 1, on a grid twice as fine as the patches.

    The few weights called `habits` differ most between studies, and adapt fastest.
    """

    def linear(name: str, values: Any, gain: Any = 1) -> Any:
        weight = weights[f"{name}.weight"]
        return values @ (weight.reshape(len(weight), -1) * gain).T + weights[f"{name}.bias"]

    def project(name: str, view: np.ndarray) -> Any:
        # Whole channels drop out, which is done more cheaply on the weights than on the tokens.
        kept = xp.dropout(xp.array(np.full(view.shape[2], _INPUT_SCALE)), _FEATURE_DROPOUT)
        return linear(name, xp.array(view).reshape(-1, view.shape[2]), kept)

    def gelu(values: Any) -> Any:
        return values * (1 + xp.erf(values / math.sqrt(2))) / 2

    fine, coarse = np.asarray(tokens.fine), np.asarray(tokens.coarse)
    (rows, columns, _), (few_rows, few_columns, _) = fine.shape, coarse.shape
    coarse = project("coarse", coarse).reshape(few_rows, -1)
    coarse = (xp.array(_stretch(few_rows, rows)) @ coarse).reshape(rows, few_columns, -1)
    coarse = xp.array(_stretch(few_columns, columns)[::-1].copy()) @ coarse
    hidden = gelu(project("fine", fine).reshape(coarse.shape) + coarse)
    hidden = xp.dropout(hidden, _HIDDEN_DROPOUT)

    down, across = (np.arange(-1, n + 1).clip(0, n - 1) for n in (rows, columns))
    padded, around = hidden[down][:, across], weights["around.bias"]
    for i, j in product(range(3), repeat=2):
        taps = weights["around.weight"][:, 0, i, j]
        around = around + padded[i : i + rows, j : j + columns] * taps
    context = linear("mix", around) + linear("whole", hidden.mean((0, 1)))
    quarters = linear("quarters", hidden + gelu(context)).reshape(rows, columns, 2, 2)
    logits = quarters.swapaxes(1, 2).reshape(2 * rows, 2 * columns)

    y, x = (xp.array(np.linspace(-1, 1, n)) for n in logits.shape)
    centre, shift = weights["centre"], weights["habits.shift"]
    down, across = map(xp.array, map(_stretch, centre.shape, logits.shape))
    logits = weights["habits.gain"] * logits + shift[0] * x + shift[1] * y[:, None]
    logits = logits + weights["habits.centre_weight"] * (down @ centre @ across.T)
    density = xp.exp(logits - logits.max())

    patch_deg = math.sqrt(math.prod(tokens.extent) / (rows * columns))
    # On a small picture the patches are small, and gaze scatters over more of them.
    variance = xp.exp(2 * weights["habits.log_blur_deg"])
    variance = variance + _SCATTER_DEG**2 * max(0, 1 - patch_deg**2)

    def spreading(cells: int, degrees: float) -> Any:
        places = xp.array(np.arange(cells) * (degrees / cells))
        bells = xp.exp((-0.5 * (places[:, None] - places) ** 2 / variance).clip(-30))
        return bells / bells.sum(0)

    down, across = map(spreading, logits.shape, tokens.extent[::-1])
    return down @ (density / density.mean()) @ across.T + _FLOOR


def _stretch(length: int, to: int) -> np.ndarray:
    """The matrix of linear interpolation."""
    return cv2.resize(np.eye(length, dtype=np.float32), (length, to))
