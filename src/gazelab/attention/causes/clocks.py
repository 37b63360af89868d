"""Signs that behaviour was coded on another clock than the recording's."""

import numpy as np
import polars as pl
from scipy import fft
from scipy.special import bdtrc

from gazelab.core.arrays import Floats
from gazelab.core.errors import InputError

FARTHEST_RESPONSE_S = 30.0
_GRID_S, _MOST_CELLS, _FEWEST_EVENTS = 0.05, 2**20, 5
_MOSTLY = 2 / 3
_WAY_OUT = (
    "The coding seems to be on another clock. Give times in seconds from the scene video's first "
    "frame, or the coding's time at that frame with --offset (or as coding_offset in --recordings)."
)


def check_responses(sessions: pl.DataFrame, name: object, within: float | None) -> None:
    """Refuse coded sessions of which most, of any one wearer's recording, miss their response."""
    response, onset, offset = pl.col("response_onset"), pl.col("onset"), pl.col("offset")
    timed = sessions.drop_nulls(["response_onset", "onset"]).sort("onset")
    stands_in = (response <= 0) & (response <= onset)
    is_a_code = (stands_in.sum() >= 3) & (stands_in.mean() > 0.5)
    if len(codes := timed.filter(stands_in & is_a_code.over("behaviour"))):
        raise InputError(
            f"{name}: most sessions of '{codes['behaviour'][0]}' have the response_onset "
            f"{codes['response_onset'][0]:g}, which would cut all of them away. Leave it empty "
            "where there was no response."
        )
    for part in timed.partition_by("recording", "wearer"):
        in_turn = (part["onset"].shift(-1) >= part["offset"]).all()
        astray = part.filter(response < onset)
        if len(astray) <= len(part) / 2:
            late = response > offset + (FARTHEST_RESPONSE_S if within is None else within)
            if in_turn:  # Several sessions may lead up to one response, which belongs to the last.
                part = part.unique("response_onset", keep="last", maintain_order=True)
                late |= (response > offset.shift(-1)) & (within is None)
            astray = part.filter((response < onset) | late)
        if len(astray) > max(len(part) / 2, 1):
            row = astray.row(-1, named=True)
            raise InputError(
                f"{name}: {len(astray)} of {len(part)} responses of {row['wearer']} come before "
                f"their session or long after it. Session {row['session']} runs from "
                f"{row['onset']:.2f} to {row['offset']:.2f} s, and its response_onset is "
                f"{row['response_onset']:.2f}. {_WAY_OUT} If they do come so late, give --within."
            )


def check_bouts(
    times: Floats,
    opens: Floats,
    closes: Floats,
    duration: float | None,
    name: object,
    *,
    search: bool,
) -> None:
    """Refuse `times` that lie outside the recording, or miss the sessions' windows.

    With `search`, also those that would fit the windows far better if they were shifted.
    """
    spans = (
        f"{name}: the coded behaviours start between {times.min():.2f} and {times.max():.2f} s, "
        f"and the attention sessions run from {opens.min():.2f} to {closes.max():.2f} s."
    )
    end = duration or closes.max() + max(closes.max(), 10 * FARTHEST_RESPONSE_S)
    outside = np.mean((times < -1) | (times > end + 1))
    hits, is_enough = _hits(times, opens, closes), len(times) >= _FEWEST_EVENTS
    shift = _better_shift(times, opens, closes, hits) if search and is_enough else None
    if shift is not None:
        raise InputError(
            f"{spans} {hits} of {len(times)} follow a session, but "
            f"{_hits(times - shift, opens, closes)} would if about {shift:.1f} s were taken off. "
            f"{_WAY_OUT} If the clocks do agree, give --offset 0."
        )
    if outside > 0.25 or (is_enough and not hits):
        raise InputError(f"{spans} {hits} of {len(times)} follow a session. {_WAY_OUT}")


def _hits(times: Floats, opens: Floats, closes: Floats) -> int:
    last = np.searchsorted(opens, times) - 1
    return int(np.sum((last >= 0) & (times <= closes[last])))


def _better_shift(times: Floats, opens: Floats, closes: Floats, hits: int) -> float | None:
    """A shift that puts far more times into the windows than none does, and than chance would."""
    cell = max(_GRID_S, max(np.ptp(times), closes.max() - opens[0]) / _MOST_CELLS)
    grid = np.arange(opens[0], closes.max() + cell, cell)
    windows = grid <= closes[np.searchsorted(opens, grid, side="right") - 1]
    coded = np.bincount(np.rint((times - times.min()) / cell).astype(int))
    length = len(coded) + len(grid) - 1
    size = fft.next_fast_len(length, real=True)
    counts = fft.irfft(fft.rfft(coded, size) * fft.rfft(windows[::-1], size), size)[:length]
    shifts = times.min() - grid[-1] + cell * np.arange(length)
    best = shifts[counts > counts.max() - 0.5]
    plateaus = np.split(best, np.flatnonzero(np.diff(best) > 1.5 * cell) + 1)
    nearest = min(plateaus, key=lambda plateau: np.abs(plateau).min())
    shift = float(np.median(nearest))
    found, window_s = _hits(times - shift, opens, closes), float(np.median(closes - opens))
    tries = length * cell / max(min(window_s, 1), cell)
    is_chance = bdtrc(found - 1, len(times), windows.mean()) * tries > 0.001
    is_better = found >= hits + 2 and len(times) - found <= (len(times) - hits) / 3
    # Responses that are merely slow gain from a small shift too.
    small_s = window_s if hits >= _MOSTLY * found else 1
    return shift if is_better and not is_chance and np.abs(nearest).min() > small_s else None
