"""S1: responses to HMAX's 64 Gabor filters, by Fourier transforms of tiles that fit the cache."""

import math
from functools import cached_property, lru_cache
from itertools import product
from typing import NamedTuple

import cv2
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


# The relative cost of a sample in a transform of each length. Powers of two are the cheapest.
_LENGTH_COSTS = {64: 1.15, 128: 1.05, 160: 1.2, 192: 1.2, 256: 1.0, 320: 1.2, 384: 1.2, 512: 1.2}
_MOST_TILE_PIXELS = 512 * 256
_SET_UP_COST = 1  # of making tiles, in scales
# Rounding in a transform is in proportion to the tile's brightest pixel, and S1 divides it by the
# window's own brightness. A window that is fainter than this share needs double precision.
_FAINT = 1 / 400


class _Span(NamedTuple):
    """Along one axis: where a tile starts, and the range of outputs that it supplies."""

    start: int
    first: int
    last: int


class SimpleCells:
    """A grey image, transformed beforehand for all 64 filters."""

    def __init__(self, grey: np.ndarray) -> None:
        self._tiles: list[list[_Tile]] = []
        for scales, shape in _tilings(grey.shape):
            halo = SIZES[scales[-1]] // 2
            spans = (_spans(*lengths, halo) for lengths in zip(grey.shape, shape, strict=True))
            self._tiles += [[_Tile(grey, shape, *each) for each in product(*spans)]] * len(scales)

    def respond(self, scale: int, out: np.ndarray) -> None:
        """Fill `out` (4 x H x W zeros) with one size's responses. Its border stays zero."""
        scratch = np.empty((2, _MOST_TILE_PIXELS), complex)
        for tile in self._tiles[scale]:
            tile.respond(scale, out, scratch)


@lru_cache(maxsize=64)
def _tilings(image: tuple[int, int]) -> list[tuple[range, tuple[int, int]]]:
    """Scales with the shape of their tiles. Small filters need less halo, so may need fewer."""
    shapes = [(a, b) for a, b in product(_LENGTH_COSTS, repeat=2) if a * b <= _MOST_TILE_PIXELS]

    def cheapest(scales: range) -> tuple[float, range, tuple[int, int]]:
        halo, work = SIZES[scales[-1]] // 2, len(scales) + _SET_UP_COST
        cost, shape = min(
            (_cost(image[0], a, halo) * _cost(image[1], b, halo), (a, b)) for a, b in shapes
        )
        return work * cost, scales, shape

    every = range(len(SIZES))
    plans = ([cheapest(part) for part in (every[:split], every[split:]) if part] for split in every)
    best = min(plans, key=lambda plan: sum(cost for cost, _, _ in plan))
    return [(scales, shape) for _, scales, shape in best]


def _count(length: int, tile: int, halo: int) -> int:
    return max(1, math.ceil((length - 2 * halo) / (tile - 2 * halo)))


def _cost(length: int, tile: int, halo: int) -> float:
    return _count(length, tile, halo) * tile * _LENGTH_COSTS[tile]


def _spans(length: int, tile: int, halo: int) -> list[_Span]:
    """The outer tiles need no halo: what wraps around reaches only the border that is zeroed."""
    starts = [index * (tile - 2 * halo) for index in range(_count(length, tile, halo))]
    edges = [0, *(start + halo for start in starts[1:]), length]
    return list(map(_Span, starts, edges, edges[1:]))


class _Tile:
    def __init__(self, grey: np.ndarray, shape: tuple[int, int], *spans: _Span) -> None:
        self._shape, self._spans = shape, spans
        top, left = (span.start for span in spans)
        source = grey[top : top + shape[0], left : left + shape[1]]
        self._is_whole = source.dtype == np.uint8
        self._pixels = source if self._is_whole else _near_one(source)
        self._peak = float(np.abs(self._pixels).max())
        self._spectrum = self._transform(np.float32)
        sums = cv2.integral2(self._pixels)[1]
        # Differences of whole numbers stay exact when the sums wrap around.
        self._square_sums = sums.astype(np.int64).astype(np.int32) if self._is_whole else sums

    def respond(self, scale: int, out: np.ndarray, scratch: np.ndarray) -> None:
        size = SIZES[scale]
        whole, own = [], []
        for span, length in zip(self._spans, out.shape[1:], strict=True):
            first, last = max(span.first, size // 2 + 1), min(span.last, length - size // 2)
            if last <= first:
                return
            whole.append(slice(first, last))
            own.append(slice(first - span.start, last - span.start))
        (rows, columns), target = own, out[:, whole[0], whole[1]]
        gain = self._gain(size, rows, columns)
        spectrum = self._spectrum if gain.dtype == np.float32 else self._precise_spectrum
        product = scratch[0].view(spectrum.dtype)[: spectrum.size].reshape(self._shape)
        both = product.view(gain.dtype).reshape(*self._shape, 2)
        plane = scratch[1].view(gain.dtype)[: both[rows].size // 2].reshape(len(gain), -1)
        for pair, filters in enumerate(paired_spectra(scale, self._shape, spectrum.dtype.name)):
            np.multiply(spectrum, filters, out=product)
            cv2.dft(both, both, cv2.DFT_INVERSE)
            for half in range(2):
                # NumPy is fast on whole rows only, so OpenCV takes the columns that count.
                np.abs(both[rows, :, half], out=plane)
                cv2.multiply(plane[:, columns], gain, target[2 * pair + half], dtype=cv2.CV_32F)

    def _gain(self, size: int, rows: slice, columns: slice) -> np.ndarray:
        """1 / the norm of each window, in the precision that its faintest window needs."""
        down, across = (slice(s.start - size // 2, s.stop + size // 2 + 1) for s in (rows, columns))
        sums = self._square_sums[down]
        strips = (sums[size:] - sums[:-size])[:, across]
        energy: np.ndarray = cv2.subtract(strips[:, size:], strips[:, :-size]).astype(np.float32)
        faint = (_FAINT * size * self._peak) ** 2
        if energy.min() > faint:
            return cv2.pow(energy, -0.5, energy)
        if not self._is_whole:
            # Differences of fractions leave a residue where the true sum is zero. Sums do not.
            ones = np.ones(size)
            energy = cv2.sepFilter2D(np.square(self._pixels), -1, ones, ones)[rows, columns]
        # A black window has no response, so the transform's noise in it is dropped.
        energy[energy == 0] = np.inf
        precision = np.float64 if energy.min() < faint else np.float32
        return np.asarray(1 / np.sqrt(energy), dtype=precision)

    @cached_property
    def _precise_spectrum(self) -> np.ndarray:
        return self._transform(np.float64)

    def _transform(self, dtype: type) -> np.ndarray:
        canvas: np.ndarray = np.zeros(self._shape, dtype)
        height, width = self._pixels.shape
        # The filters ignore the mean, and without it there is less to round.
        np.subtract(self._pixels, dtype(self._pixels.mean()), out=canvas[:height, :width])
        spectrum = cv2.dft(canvas, flags=cv2.DFT_COMPLEX_OUTPUT)
        return spectrum.view(np.result_type(dtype, np.complex64))[..., 0]


def _near_one(pixels: np.ndarray) -> np.ndarray:
    """S1 ignores the scale, and at this one no square overflows."""
    values = pixels.astype(float)
    values /= np.abs(values).max() or 1
    return values
