"""Telling noise from an eye. An eye stays, jumps or glides; noise does none of these."""

import numpy as np

from gazelab.core.arrays import Booleans, Floats, quantile
from gazelab.core.errors import InputError
from gazelab.core.recording import Recording

# Gaze and lids that scatter less than this may be a steady eye on a noisy tracker.
_STEADY_DEG, _STEADY_LIDS = 1.5, 0.06
_WILD = 3  # times that, for a stretch of a recording to be judged by itself
_SCREEN_DEG = 25
_MOMENT_S, _STRETCH_MOMENTS = 0.06, 80
_FEWEST, _FEWEST_FOR_SHAPE, _MOST = 30, 500, 2**16
_ENOUGH = 2**12  # for a median or a correlation
_STAYS, _GLIDES, _JUMPS = 0.2, 0.15, 1.04
_FLICKERS_FROM_HZ, _FLICKERING_SHARE = 15, 0.1


def gaze_noise(recording: Recording, gaze: Floats, name: str) -> Booleans:
    """The samples of 2 x n `gaze` in stretches of noise. Raises an InputError if all of it is."""
    some = _seen(gaze[:, :: gaze.shape[1] // _MOST + 1])
    if some.shape[1] < _FEWEST or not recording.rate_hz:
        return np.zeros(gaze.shape[1], dtype=bool)
    low, centre, high = (quantile(some, share) for share in (0.01, 0.5, 0.99))
    extent = float((high - low).max())
    if recording.has_degrees and extent:
        nearby = recording.to_degrees([centre, centre + extent / 1000])
        degree = extent / 1000 / np.abs(nearby[1] - nearby[0]).mean()
    else:  # Gaze spans at most a screen, whose middle is about as far from its corner.
        degree = max(float(np.hypot(*centre)), extent) / _SCREEN_DEG
    steady = _STEADY_DEG * degree
    if _is_noise(gaze, recording.rate_hz, steady):
        raise InputError(
            f"{name}: the gaze is noise. It scatters widely, and never stays, jumps or glides as "
            "an eye does. Check that x and y are the gaze, and that the tracker saw an eye."
        )
    return _wild_stretches(gaze, recording.rate_hz, _WILD * steady)


def lid_noise(opening: Floats, open_level: float, rate_hz: float, name: str) -> Booleans:
    """As `gaze_noise`, for the opening of the lids."""
    steady = _STEADY_LIDS * open_level
    if _is_noise(opening[None], rate_hz, steady):
        raise InputError(
            f"{name}: the lid opening is noise. It scatters widely, and never stays open or shut "
            "as lids do. Check that this is the right column, and that the tracker saw an eye."
        )
    return _wild_stretches(opening[None], rate_hz, _WILD * steady)


def check_closure(closed: Floats, rate_hz: float, name: str) -> None:
    """Refuse 1, 0 or NaN for each sample that says nothing of the next sample."""
    part = _piece(closed[None])
    known = part[np.isfinite(part)]
    if rate_hz < _FLICKERS_FROM_HZ or len(known) < _FEWEST:
        return
    if _FLICKERING_SHARE < known.mean() < 1 and not _stays(part, 1):
        raise InputError(
            f"{name}: the eyes are lost and found from one sample to the next, faster than lids "
            "move, so that cannot stand for closure. Give the lid opening or a video of the eyes."
        )


def _is_noise(signal: Floats, rate_hz: float, steady: float) -> bool:
    part, lag = _piece(signal), _lag(rate_hz)
    seen = _seen(part)
    if seen.shape[1] < _FEWEST or _scatter(seen) <= steady:
        return False
    # A short recording holds too few moments, so nearer samples are compared.
    if not _stays(part, min(lag, seen.shape[1] // _FEWEST)):
        return True
    # Filtered noise and random walks stay a little, so the shape of their steps must tell.
    lags = {1, lag, 3 * lag, 6 * lag}
    return seen.shape[1] >= max(_FEWEST_FOR_SHAPE, 60 * lag) and not any(
        _jumps_or_glides(axis, span) for axis in part for span in lags
    )


def _wild_stretches(signal: Floats, rate_hz: float, scatter: float) -> Booleans:
    lag, wild = _lag(rate_hz), np.zeros(signal.shape[1], dtype=bool)
    size = _STRETCH_MOMENTS * lag
    leaps = np.linalg.norm(np.diff(signal[:, ::lag]), axis=0) > scatter / 2
    restless = np.bincount(np.flatnonzero(leaps) // _STRETCH_MOMENTS) >= _FEWEST / 2
    for start in np.flatnonzero(restless) * size:
        part = signal[:, start : start + size : lag]
        seen = _seen(part)
        if seen.shape[1] >= _FEWEST and _scatter(seen) > scatter:
            wild[start : start + size] = not _stays(part, 1, least=0.1)
    return wild


def _seen(signal: Floats) -> Floats:
    return signal.compress(np.isfinite(signal).all(axis=0), axis=1)


def _lag(rate_hz: float) -> int:
    return max(1, round(_MOMENT_S * rate_hz))


def _piece(signal: Floats) -> Floats:
    """Enough of a long signal, in runs from all over it."""
    if signal.shape[1] <= _MOST:
        return signal
    size = _MOST // 16
    starts = np.linspace(0, signal.shape[1] - size, 16).astype(int)
    return np.hstack([signal[:, start : start + size] for start in starts])


def _scatter(seen: Floats) -> float:
    seen = seen[:, :: seen.shape[1] // _ENOUGH + 1]
    return float(quantile(np.linalg.norm(seen - quantile(seen)[:, None], axis=0)))


def _stays(signal: Floats, lag: int, least: float = _STAYS) -> bool:
    """Whether values `lag` apart are alike beyond chance, or too few pairs can say."""
    both = np.isfinite(signal[:, lag:] + signal[:, :-lag]).all(axis=0)
    if (count := np.count_nonzero(both)) < _FEWEST:
        return True
    some = np.flatnonzero(both)[:: count // _ENOUGH + 1]
    for axis in signal:
        # Ranks, since a few wild values would decide a correlation of the values.
        pairs = axis[some + lag], axis[some]
        ranks = [np.searchsorted(np.sort(values), values) for values in pairs]
        if all(map(np.any, ranks)) and np.corrcoef(*ranks)[0, 1] > least + 1.5 / np.sqrt(count):
            return True
    return False


def _jumps_or_glides(axis: Floats, span: int) -> bool:
    """Whether steps have heavier tails than a Gaussian's, or keep their direction."""
    steps = axis[span:] - axis[:-span]
    turns = steps[span:] * steps[:-span]
    # A mean over the span lets a jump stand out of white noise.
    shifts = np.convolve(steps, np.ones(span), "valid")
    steps, turns, shifts = (values[np.isfinite(values)] for values in (steps, turns, shifts))
    if min(len(turns), len(shifts)) < _FEWEST:
        return True
    chance = np.sqrt(span / len(shifts))
    glides = turns.mean() > (_GLIDES + chance) * np.mean(steps**2)
    gaussian = np.sqrt(np.pi / 2) * np.abs(shifts - shifts.mean()).mean()
    return bool(glides or shifts.std() > (_JUMPS + chance / 4) * gaussian)
