"""The numbers in an ASC's sample lines.

The converter pads each value to a fixed width, so nearly all lines have their digits in the same
places as many others. One product with what each place is worth reads them all.
"""

import re
from collections.abc import Sequence
from functools import lru_cache

import numpy as np
import polars as pl
from numpy.lib.stride_tricks import sliding_window_view

from gazelab.core.arrays import Booleans, Floats, Integers

AS_ZEROS = bytes.maketrans(b"123456789", b"0" * 9)
_CELL = rb"(?:( *-?\d{1,11})(?:[.,](\d{1,4}))?| *\.)[\t\n]"
_MOST_LAYOUTS, _WIDEST = 24, 256
_AT_ONCE = 4096  # lines, whose digits as floats stay in the processor's cache
_ZERO, _SPACE, _MINUS = b"0 -"


def parse_samples(text: bytes, ends: Integers, places: Sequence[int]) -> Floats:
    """A row for the cells at each of the `places`, with NaN where lost and in a damaged line.

    `ends` are the offsets that follow each line.
    """
    codes, starts = np.frombuffer(text, np.uint8), np.r_[0, ends[:-1]]
    values, lengths = np.empty((len(places), len(starts))), ends - starts
    left = np.arange(len(starts))
    form = re.compile(b"(?:%s){%d}" % (_CELL, max(places) + 1))
    for attempt in range(_MOST_LAYOUTS):
        line = left[(len(left) // 2 + attempt) % len(left)]
        if model := form.match(text, starts[line], min(starts[line] + _WIDEST, ends[line])):
            layout = _layout(model[0].translate(AS_ZEROS), tuple(places))
            windows = sliding_window_view(codes, len(model[0]))
            peers = left[lengths[left] == lengths[line]]
            for rows in np.array_split(peers, -(-len(peers) // _AT_ONCE)):
                fits, numbers = layout.read(windows[starts[rows]])
                lengths[rows[fits]] = 0
                for row, found in zip(values, numbers, strict=True):
                    row[rows] = found
            if not len(left := left[lengths[left] > 0]):
                return values
    values[:, left] = _in_any_layout([text[starts[line] : ends[line]] for line in left], places)
    return values


class _Layout:
    """Where a line has its digits, and what it has in between. `model` has zeros for digits."""

    def __init__(self, model: bytes, places: Sequence[int]) -> None:
        cells = [*re.finditer(_CELL, model)]
        self._worth = np.zeros((len(model), len(places)))
        self._divisors = np.full((len(places), 1), np.nan)
        leads = np.zeros(len(model), dtype=bool)  # Where a space, a minus or a digit may stand.
        for column, cell in enumerate(cells[place] for place in places):
            if cell[1]:
                whole, decimals = range(*cell.span(1)), range(*cell.span(2))
                digits = [*whole, *decimals][::-1]
                self._worth[digits, column] = 10.0 ** np.arange(len(digits))
                self._divisors[column], leads[whole[:-1]] = 10.0 ** len(decimals), True
        self._model = np.frombuffer(model * _AT_ONCE, np.uint8)
        self._leads = np.tile(leads, _AT_ONCE)

    def read(self, lines: np.ndarray) -> tuple[Booleans, Floats]:
        """Which of the lines are laid out like this, and their numbers if so."""
        codes, width = lines.ravel(), lines.shape[1]
        digits = codes - _ZERO
        is_digit, is_minus = digits < 10, codes == _MINUS
        digits *= is_digit.view(np.uint8)
        precedes = is_minus | (codes == _SPACE)
        fits = codes - digits == self._model[: len(codes)]
        fits |= self._leads[: len(codes)] & (is_digit | precedes)
        fits[1:] &= precedes[1:] <= (codes[:-1] <= _SPACE)
        alike = np.ones(len(lines), dtype=bool)
        if not fits.all():
            alike[np.flatnonzero(~fits) // width] = False
        numbers = self._worth.T @ digits.reshape(-1, width).astype(float).T
        numbers /= self._divisors
        if is_minus.any():
            line, place = np.divmod(np.flatnonzero(is_minus), width)
            minus, column = np.nonzero(self._worth[place])
            numbers[column, line[minus]] *= -1
        return alike, numbers


_layout = lru_cache(maxsize=64)(_Layout)


def _in_any_layout(lines: list[bytes], places: Sequence[int]) -> Floats:
    """Whatever their spacing and their way of writing numbers, at a tenth of the speed."""
    text = b"".join(lines).decode("ascii", "replace").replace(",", ".")
    cells = pl.Series(text.split("\n")[:-1], dtype=pl.String).str.extract_all(r"\S+")
    frame = pl.DataFrame({str(at): cells.list.get(at, null_on_oob=True) for at in places})
    values = pl.all().cast(pl.Float64, strict=False).fill_nan(None)
    sound = pl.all().str.to_lowercase().is_in([".", "nan"]) | values.is_finite()
    whole = pl.when(pl.all_horizontal(sound.fill_null(False))).then(values).name.keep()
    return frame.select(whole).to_numpy().T
