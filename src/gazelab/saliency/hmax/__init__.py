"""HMAX (Serre, Wolf and Poggio 2005), and the saliency models that stand on it.

The paper's 128 features are 64 S1, 32 C1 and the 32 changes of C1 since the frame before.
"""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from typing import TypeVar

import cv2
import numpy as np
from numpy.typing import ArrayLike, NDArray

from gazelab.core.arrays import Floats
from gazelab.core.errors import InputError
from gazelab.media import Frame
from gazelab.saliency.hmax.simple_cells import BANDS, ORIENTATIONS_DEG, SIZES, SimpleCells
from gazelab.saliency.maps import Size, degree_px, resized

__all__ = ["FEATURE_NAMES", "Features", "Sampler", "features", "layers", "stream", "to_grey"]


Layer = NDArray[np.float32]
_Result = TypeVar("_Result")

MAX_PIXELS = 17_000_000
"""S1 takes 256 bytes a pixel."""
_WORKING_BYTES = 400 * 2**20
FEATURE_NAMES = (
    *(f"s1_size{size}_{angle}deg" for size in SIZES for angle in ORIENTATIONS_DEG),
    *(
        f"{layer}_band{band}_{angle}deg"
        for layer in ("c1", "c1_change")
        for band in range(BANDS)
        for angle in ORIENTATIONS_DEG
    ),
)


def layers(grey: ArrayLike, *, threads: int | None = None) -> tuple[Layer, list[Layer]]:
    """S1 (16 sizes x 4 orientations x H x W) and C1 (8 bands, each 4 x h x w) of a grey image.

    Sample (i, j) of band b pools the `8 + 2b` pixels from (i, j) times half of that.

    Args:
        grey: Rows x columns. The scale of its values does not matter, as long as 0 is black.
        threads: By default as many as OpenCV uses.

    Examples:
        >>> s1, c1 = layers(np.eye(64))
        >>> s1.shape, c1[0].shape
        ((16, 4, 64, 64), (4, 16, 16))
    """
    image = _checked(grey)
    s1 = np.zeros((len(SIZES), len(ORIENTATIONS_DEG), *image.shape), np.float32)
    return s1, for_each_band(image, lambda band, pair: pooled(pair, band), threads, s1)


class Features:
    """One frame's maps. `change` is C1 less that of the frame before, and zero for the first.

    They are computed on first use. By then a loop over `stream` has let go of the last frame's, so
    it holds one S1 and not two.
    """

    def __init__(self, grey: ArrayLike, before: list[Layer] | None, threads: int | None) -> None:
        self._grey, self._before, self._threads = _checked(grey).copy(), before, threads

    @cached_property
    def _maps(self) -> tuple[Layer, list[Layer], list[Layer]]:
        s1, c1 = layers(self._grey, threads=self._threads)
        return s1, c1, c1_change(c1, self._before)

    @property
    def s1(self) -> Layer:
        return self._maps[0]

    @property
    def c1(self) -> list[Layer]:
        return self._maps[1]

    @property
    def change(self) -> list[Layer]:
        return self._maps[2]

    def at(self, points: ArrayLike) -> Layer:
        """A row of 128 values, in the order of `FEATURE_NAMES`, for each pixel (x, y)."""
        rows, columns = _pixels(points, self.s1.shape[2:])
        return _rows(self.s1[:, :, rows, columns], self.c1, self.change, rows, columns)


def features(
    grey: ArrayLike, previous: Features | None = None, *, threads: int | None = None
) -> Features:
    """The maps of an image, or of the frame that follows `previous`.

    Args:
        grey: As for `layers`.
        previous: The maps of the frame before, which give the change of C1.
        threads: As for `layers`.

    Examples:
        >>> features(np.eye(64)).at([[32, 32]]).shape
        (1, 128)
    """
    return Features(grey, previous.c1 if previous else None, threads)


def stream(
    frames: Iterable[Frame | ArrayLike], *, threads: int | None = None
) -> Iterator[Features]:
    """The maps of each frame of a film, grey or RGB. Only the last frame's C1 is kept.

    Args:
        frames: A `Video`, or any frames or arrays of one size.
        threads: As for `layers`.
    """
    before = None
    for frame in frames:
        yield (maps := Features(to_grey(frame), before, threads))
        before = maps.c1


class Sampler:
    """The 128 values at chosen pixels of successive frames. S1 is never held whole.

    Args:
        threads: As for `layers`.

    Examples:
        >>> Sampler()(np.eye(64), [[32, 32], [10, 40]]).shape
        (2, 128)
    """

    def __init__(self, threads: int | None = None) -> None:
        self._threads = threads
        self._before: list[Layer] | None = None

    def __call__(self, frame: Frame | ArrayLike, points: ArrayLike) -> Layer:
        """As `Features.at`, for the next frame."""
        grey = _checked(to_grey(frame))
        rows, columns = _pixels(points, grey.shape)
        bands = for_each_band(
            grey, lambda band, pair: (pair[:, :, rows, columns], pooled(pair, band)), self._threads
        )
        s1, c1 = np.concatenate([s1 for s1, _ in bands]), [c1 for _, c1 in bands]
        change, self._before = c1_change(c1, self._before), c1
        return _rows(s1, c1, change, rows, columns)


def to_grey(frame: Frame | ArrayLike) -> np.ndarray:
    """A frame or an RGB image as grey. A grey one is left as it is."""
    if isinstance(frame, Frame) and frame.image is None:
        raise InputError(f"{frame.file} cannot be read. Replace it with a whole copy.")
    image = np.asarray(frame.image if isinstance(frame, Frame) else frame)
    if image.shape[2:] != (3,):
        return image
    usable = image if image.dtype == np.uint8 else image.astype(np.float32)
    return cv2.cvtColor(usable, cv2.COLOR_RGB2GRAY)


def for_each_band(
    grey: np.ndarray,
    reduce: Callable[[int, Layer], _Result],
    threads: int | None = None,
    s1: Layer | None = None,
) -> list[_Result]:
    """`reduce(band, its S1 as 2 x 4 x H x W)` for each band. They are kept only in `s1`."""
    cells, shape = SimpleCells(grey), (2, len(ORIENTATIONS_DEG), *grey.shape)

    def work(band: int) -> _Result:
        pair = np.zeros(shape, np.float32) if s1 is None else s1[2 * band : 2 * band + 2]
        for scale, out in enumerate(pair, 2 * band):
            cells.respond(scale, out)
        return reduce(band, pair)

    workers = min(threads or cv2.getNumThreads(), BANDS)
    if s1 is None:
        workers = min(workers, _WORKING_BYTES // (32 * grey.size))
    if workers <= 1:
        return list(map(work, range(BANDS)))
    with ThreadPoolExecutor(workers) as pool:
        return list(pool.map(work, range(BANDS)))


def pooled(pair: Layer, band: int) -> Layer:
    """C1. A window is two steps long, so it is the larger of two blocks of one step."""
    step, (_, orientations, height, width) = c1_step(band), pair.shape
    blocks, rest = divmod(height, step)
    strips = np.zeros((orientations, blocks + bool(rest), width), np.float32)
    whole = pair[:, :, : blocks * step].reshape(2, orientations, blocks, step, width)
    # Floats with no sign sort as their bits do, and whole numbers are compared faster.
    whole.view(np.int32).max(axis=(0, 3), out=strips[:, :blocks].view(np.int32))
    if rest:
        pair[:, :, -rest:].max(axis=(0, 2), out=strips[:, -1])
    np.maximum(strips[:, :-1], strips[:, 1:], out=strips[:, :-1])
    across = cv2.dilate(strips.reshape(-1, width), np.ones((1, 2 * step), np.uint8), anchor=(0, 0))
    return np.ascontiguousarray(across.reshape(strips.shape)[:, :, ::step], dtype=np.float32)


def c1_step(band: int) -> int:
    return 4 + band


def c1_at(values: Layer, band: int, rows: np.ndarray, columns: np.ndarray) -> Layer:
    """For each pixel, the band's window whose centre is nearest to it."""
    step = c1_step(band)
    row, column = (np.maximum(2 * at + 1 - step, 0) // (2 * step) for at in (rows, columns))
    return np.asarray(values[:, row, column])


def c1_change(c1: Sequence[Layer], before: Sequence[Layer] | None) -> list[Layer]:
    if before is not None and any(a.shape != b.shape for a, b in zip(c1, before, strict=True)):
        raise InputError("A frame is of another size than the one before. Give frames of one size.")
    return [now - then for now, then in zip(c1, before or c1, strict=True)]


def _rows(
    s1: Layer, c1: Sequence[Layer], change: Sequence[Layer], rows: np.ndarray, columns: np.ndarray
) -> Layer:
    parts = [s1.reshape(len(SIZES) * len(ORIENTATIONS_DEG), len(rows))]
    for layer in (c1, change):
        parts += [c1_at(values, band, rows, columns) for band, values in enumerate(layer)]
    return np.ascontiguousarray(np.concatenate(parts).T)


def _pixels(points: ArrayLike, shape: tuple[int, ...]) -> tuple[np.ndarray, np.ndarray]:
    places = np.asarray(points, dtype=float)
    if places.size and places.shape[-1:] != (2,):
        raise InputError(f"The points have shape {places.shape}. Give rows of x, y.")
    places = places.reshape(-1, 2)
    if outside := np.sum(~((places >= 0) & (places < shape[::-1])).all(axis=1)):
        raise InputError(
            f"{outside} points are not on the {shape[1]} x {shape[0]} image. "
            "Give x, y in its pixels."
        )
    columns, rows = places.T.astype(int)
    return rows, columns


def _checked(grey: ArrayLike) -> np.ndarray:
    image = np.asarray(grey)
    if image.ndim != 2 or not image.size or image.dtype.kind not in "buif":
        raise InputError(
            f"HMAX takes a grey image, and this is {image.dtype} of shape {image.shape}. "
            "Give rows x columns of numbers; hmax.to_grey makes that from RGB."
        )
    if image.size > MAX_PIXELS:
        raise InputError(
            f"The image has {image.size / 1e6:.0f} megapixels, and HMAX takes up to "
            f"{MAX_PIXELS // 10**6}. Scale it down: the filters are only 7 to 37 pixels wide."
        )
    if image.dtype.kind == "f" and not np.isfinite(image).all():
        raise InputError("The image has values that are NaN or infinite. Replace them.")
    return image


PAPER_PX_PER_DEGREE = 640 / 42
_LEAST_PIXELS, _MOST_PIXELS = 160 * 120, 1280 * 960
_LONGEST_SIDE = 4096


def grid_of(size: Size, px_per_degree: float | None, cell_px: int) -> Size:
    """Columns and rows of cells, once a degree has as many pixels as it had in the paper."""
    scale = PAPER_PX_PER_DEGREE / degree_px(size, px_per_degree)
    least, most = (math.sqrt(pixels / math.prod(size)) for pixels in (_LEAST_PIXELS, _MOST_PIXELS))
    scale = min(max(scale, least), most, _LONGEST_SIDE / max(size))
    return max(1, round(size[0] * scale / cell_px)), max(1, round(size[1] * scale / cell_px))


def grey_on(image: np.ndarray, grid: Size, cell_px: int) -> np.ndarray:
    return resized(to_grey(image), (grid[0] * cell_px, grid[1] * cell_px))


def cell_centres(grid: Size, cell_px: int) -> Floats:
    """x, y in pixels, row by row."""
    rows, columns = np.indices(grid[::-1]).reshape(2, -1)
    return np.asarray((np.column_stack([columns, rows]) + 0.5) * cell_px)
