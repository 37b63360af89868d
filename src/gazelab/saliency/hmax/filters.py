"""The 64 Gabor filters of HMAX, as in the code of Serre, Wolf and Poggio (2005)."""

from functools import lru_cache

import numpy as np
from scipy import fft

from gazelab.core.arrays import Floats

SIZES = tuple(range(7, 38, 2))
ORIENTATIONS_DEG = (90, -45, 0, 45)
BANDS = len(SIZES) // 2
_ASPECT = 0.3


def gabors(scale: int) -> Floats:
    """The four filters of size `SIZES[scale]`, each with mean 0 and norm 1."""
    size = SIZES[scale]
    wavelength = 2 * size / (4 - 0.05 * scale)
    sigma = 0.8 * wavelength
    row, column = np.indices((size, size)) - size // 2
    angle = np.radians(ORIENTATIONS_DEG)[:, None, None]
    x = column * np.cos(angle) - row * np.sin(angle)
    y = column * np.sin(angle) + row * np.cos(angle)
    envelope = np.exp(-(x**2 + (_ASPECT * y) ** 2) / (2 * sigma**2))
    filters = envelope * np.cos(2 * np.pi * x / wavelength) * (np.hypot(row, column) <= size / 2)
    filters -= filters.mean(axis=(1, 2), keepdims=True)
    return np.asarray(filters / np.linalg.norm(filters, axis=(1, 2), keepdims=True))


@lru_cache(maxsize=4 * len(SIZES))
def paired_spectra(scale: int, shape: tuple[int, int], dtype: str) -> np.ndarray:
    """Two spectra, divided by their size, that each hold two orientations.

    The filters are even, so their spectra are real. One goes in the real part and one in the
    imaginary part, and a single inverse transform then gives both responses.
    """
    filters, size = gabors(scale), SIZES[scale]
    canvas = np.zeros((2, *shape), dtype=complex)
    canvas[:, :size, :size] = filters[::2] + 1j * filters[1::2]
    centred = np.roll(canvas, -(size // 2), axis=(1, 2))
    return np.asarray(fft.fft2(centred, norm="forward"), dtype=dtype)
