"""HMAX the slow and plain way, sharing no code with gazelab's."""

import math

import cv2
import numpy as np
from scipy import ndimage


def gabor(scale, degrees):
    size = 7 + 2 * scale
    wavelength, t = 2 * size / (4 - 0.05 * scale), math.radians(degrees)
    kernel = np.zeros((size, size))
    for i, j in np.ndindex(size, size):
        row, column = i - size // 2, j - size // 2
        if math.hypot(row, column) <= size / 2:
            x = column * math.cos(t) - row * math.sin(t)
            y = column * math.sin(t) + row * math.cos(t)
            envelope = math.exp(-(x * x + 0.09 * y * y) / (2 * (0.8 * wavelength) ** 2))
            kernel[i, j] = envelope * math.cos(2 * math.pi * x / wavelength)
    kernel -= kernel.mean()
    return kernel / math.sqrt(np.sum(kernel**2))


KERNELS = [[gabor(scale, degrees) for degrees in (90, -45, 0, 45)] for scale in range(16)]


def direct_layers(grey):
    """Every sum written out in float64, with no transform."""
    image = np.asarray(grey, dtype=float)
    s1 = np.zeros((16, 4, *image.shape))
    for scale, kernels in enumerate(KERNELS):
        size = len(kernels[0])
        if min(image.shape) <= size:
            continue
        windows = np.lib.stride_tricks.sliding_window_view(image, (size, size))[1:, 1:]
        weights = np.reshape(kernels, (4, -1))
        for row, line in enumerate(windows, (size + 1) // 2):
            pixels = line.reshape(len(line), -1)
            norm = np.sqrt(np.einsum("ij,ij->i", pixels, pixels))
            response = np.abs(weights @ pixels.T) / np.where(norm == 0, 1, norm)
            s1[scale, :, row, (size + 1) // 2 : -(size // 2)] = response
    c1 = []
    for band in range(8):
        window, both = 8 + 2 * band, s1[2 * band : 2 * band + 2].max(axis=0)
        largest = ndimage.maximum_filter(
            both, window, mode="constant", origin=-(window // 2), axes=(1, 2)
        )
        c1.append(largest[:, :: window // 2, :: window // 2])
    return s1, c1


def filter2d_layers(grey):
    """The peer for speed: 64 float32 `cv2.filter2D` calls with pooling, and no normalisation."""
    image = np.asarray(grey, dtype=np.float32)
    s1 = [[np.abs(cv2.filter2D(image, -1, k.astype("f4"))) for k in four] for four in KERNELS]
    c1 = []
    for band in range(8):
        step, window = 4 + band, np.ones((8 + 2 * band,) * 2, np.uint8)
        both = map(np.maximum, s1[2 * band], s1[2 * band + 1])
        c1.append([cv2.dilate(one, window, anchor=(0, 0))[::step, ::step] for one in both])
    return s1, c1


def largest_error(found, expected):
    pairs = zip([found[0], *found[1]], [expected[0], *expected[1]], strict=True)
    return max(float(np.abs(a - b).max()) for a, b in pairs)
