"""Pupil size with the lid's artefacts removed and blinks bridged."""

from dataclasses import replace

import numpy as np
import polars as pl

from gazelab.core.arrays import Booleans, Floats, floats, quantile
from gazelab.core.errors import InputError
from gazelab.core.intervals import true_runs
from gazelab.core.provenance import provenance
from gazelab.core.recording import EyeState, Recording
from gazelab.events.sampling import Sampling

_SPEED_OVER_S = 0.01
# In pupil sizes a second. The light reflex stays under this even where size is an area.
_FASTEST_PUPIL = 3.0
# A shorter loss is the tracker's hiccup, with no moving lid beside it.
_SHORTEST_BLINK_S = 0.04


def clean_pupil(
    recording: Recording,
    *,
    margin_before_ms: float = 50,
    margin_after_ms: float = 100,
    max_gap_ms: float = 750,
    outlier_mads: float = 16,
    low_pass_hz: float | None = None,
) -> Recording:
    """The recording with clean pupil columns, each with a flag such as `pupil_interpolated`.

    Sizes that change faster than a pupil can are removed, and so are margins around each blink.
    Gaps of up to `max_gap_ms`, margins included, are bridged by a line; longer ones and pauses stay
    null. Where both eyes are measured, `pupil` is their mean, with no step when one is lost.

    Args:
        recording: The recording.
        margin_before_ms: Removed before each loss of 40 ms or more.
        margin_after_ms: Removed after it.
        max_gap_ms: The longest gap to bridge.
        outlier_mads: How many median absolute deviations above the median speed a change is too
            fast.
        low_pass_hz: The cutoff of a filter without delay. By default there is none.

    Examples:
        >>> pupil = [4.0] * 100 + [None] * 10 + [4.0] * 90
        >>> samples = pl.DataFrame({"time": np.arange(200) / 100, "x": 0, "y": 0, "pupil": pupil})
        >>> clean_pupil(Recording(samples)).samples["pupil", "pupil_interpolated"].row(105)
        (4.0, True)
    """
    parameters = {
        "margin_before_ms": margin_before_ms,
        "margin_after_ms": margin_after_ms,
        "max_gap_ms": max_gap_ms,
        "outlier_mads": outlier_mads,
        "low_pass_hz": low_pass_hz,
    }
    if wrong := [name for name, value in parameters.items() if not (value or 0) >= 0]:
        raise InputError(f"{wrong[0]} is {parameters[wrong[0]]}. Give zero or more.")
    if not has_pupil(recording):
        raise InputError("The recording has no pupil size. Export it from the tracker too.")
    sampling = Sampling.of(recording)
    state = recording.samples.get_column("state", default=pl.Series([None])).cast(pl.String)
    closed = state.eq_missing(EyeState.CLOSED.value).to_numpy()
    sizes: dict[str, Floats] = {}
    for name in ("left_pupil", "right_pupil", "pupil"):
        if name == "pupil" and len(sizes) == 2:
            sizes[name] = _mean_of_eyes(sampling.time, sizes["left_pupil"], sizes["right_pupil"])
        elif name in recording.samples.columns:
            size = floats(recording.samples[name])
            size = _without_jumps(
                sampling, np.where((size > 0) & ~closed, size, np.nan), outlier_mads
            )
            size[_near_blink(sampling, size, margin_before_ms, margin_after_ms)] = np.nan
            sizes[name] = size
    sizes.setdefault("pupil", next(iter(sizes.values())))

    columns = []
    for name, size in sizes.items():
        bridged = _bridge(sampling, size, max_gap_ms / 1000)
        columns.append(pl.Series(f"{name}_interpolated", np.isnan(size) & ~np.isnan(bridged)))
        if low_pass_hz:
            bridged = _low_pass(sampling, bridged, low_pass_hz)
        columns.append(pl.Series(name, bridged, nan_to_null=True))
    return replace(
        recording,
        samples=recording.samples.with_columns(columns),
        metadata={**recording.metadata, "pupil_cleaning": provenance(parameters, {})},
    )


def correct_pupil_for_gaze(cleaned: Recording) -> Recording:
    """The recording with `pupil` as it would measure at the median gaze position.

    A camera sees the pupil foreshortened as the eye turns. A quadratic surface in x and y is fitted
    to the logarithm of its size, and divided out. That also removes any true effect that goes with
    where the person looked.

    Args:
        cleaned: A result of `clean_pupil`.
    """
    samples = cleaned.samples
    time, size = samples["time"].to_numpy(), samples["pupil"].to_numpy()
    fitted = cleaned.has_gaze & (size > 0) & ~samples["pupil_interpolated"].to_numpy()
    if not fitted.any():
        raise InputError("No sample has both gaze and a pupil size, so it cannot be corrected.")
    axes = []
    for name in "xy":
        seen = samples[name].to_numpy()[fitted]
        # Beyond where the eye mostly was, a parabola is a guess.
        low, middle, high = np.quantile(seen, [0.005, 0.5, 0.995])
        place = np.interp(time, time[fitted], seen).clip(low, high)
        axes.append((place - middle) / (high - low or 1))
    x, y = axes
    terms = np.c_[np.ones(len(x)), x, y, x * x, x * y, y * y]
    weights = np.linalg.lstsq(terms[fitted], np.log(size[fitted]), rcond=None)[0]
    corrected = pl.Series(size / np.exp(terms[:, 1:] @ weights[1:]), nan_to_null=True)
    return replace(cleaned, samples=samples.with_columns(pupil=corrected))


def has_pupil(recording: Recording) -> bool:
    columns = recording.samples.select(pl.col("^(left_|right_)?pupil$"))
    return any((floats(column) > 0).any() for column in columns)


def pupil_summary(cleaned: Recording) -> pl.DataFrame:
    """A row per eye of a `clean_pupil` result: its size, and the shares bridged and still lost.

    Args:
        cleaned: That result.

    Returns:
        `eye`, the `median` size with its 5th and 95th percentiles as `low` and `high`, and the
        shares `interpolated` and `loss`.
    """
    rows = [
        cleaned.samples.select(
            eye=pl.lit(name.removesuffix("pupil").rstrip("_") or "combined"),
            median=pl.col(name).median(),
            low=pl.col(name).quantile(0.05),
            high=pl.col(name).quantile(0.95),
            interpolated=pl.col(f"{name}_interpolated").mean(),
            loss=pl.col(name).is_null().mean(),
        )
        for name in ("pupil", "left_pupil", "right_pupil")
        if name in cleaned.samples.columns
    ]
    return pl.concat(rows)


def _without_jumps(sampling: Sampling, size: Floats, outlier_mads: float) -> Floats:
    lag = max(1, round(_SPEED_OVER_S / sampling.step_s))
    elapsed = np.maximum(sampling.time[lag:] - sampling.time[:-lag], lag * sampling.step_s)
    speed = np.abs(size[lag:] - size[:-lag]) / elapsed
    known = speed[~np.isnan(speed)]
    if len(known):
        usual = quantile(known)
        limit = usual + outlier_mads * quantile(np.abs(known - usual))
        # Sizes stored in whole units have a MAD of 0, which would make every step an outlier.
        fast = np.flatnonzero(speed > max(limit, _FASTEST_PUPIL * quantile(size[size > 0])))
        size[fast] = size[fast + lag] = np.nan
    return size


def _near_blink(sampling: Sampling, size: Floats, before_ms: float, after_ms: float) -> Booleans:
    """Blinks are found between measured samples, since some trackers write no row for a loss."""
    time, step = sampling.time, sampling.step_s
    lost, missing = np.r_[False, np.isnan(size), False], np.r_[sampling.dropped > 0, False]
    before = np.flatnonzero((lost[1:] | missing) > lost[:-1]) - 1
    after = np.flatnonzero((lost[:-1] | missing) > lost[1:])
    begin = np.where(before < 0, time[0] - step, time[before])
    end = np.where(after == len(time), time[-1] + step, time.take(after, mode="clip"))
    missed = sampling.dropped_until(end) - sampling.dropped_until(begin)
    blinks = (after - before - 1 + missed) * step >= _SHORTEST_BLINK_S - 1e-9
    starts = np.searchsorted(time, begin[blinks] - before_ms / 1000, side="right")
    near = np.zeros(len(time), dtype=bool)
    for start, stop in zip(starts, time.searchsorted(end[blinks] + after_ms / 1000), strict=True):
        near[start:stop] = True
    return near


def _mean_of_eyes(time: Floats, left: Floats, right: Floats) -> Floats:
    both = ~np.isnan(left + right)
    if not both.any():
        return np.asarray(np.fmax(left, right))
    half = np.interp(time, time[both], (right - left)[both]) / 2
    return np.where(np.isnan(left), right - half, left + half)


def _bridge(sampling: Sampling, size: Floats, max_gap_s: float) -> Floats:
    time, lost = sampling.time, np.isnan(size)
    starts, stops = true_runs(lost)
    inner = (starts > 0) & (stops < len(size))
    before, after, pauses = starts[inner] - 1, stops[inner], np.flatnonzero(sampling.paused)
    short = time[after] - time[before] - sampling.step_s <= max_gap_s
    short &= pauses.searchsorted(before, "right") == pauses.searchsorted(after, "right")
    if not short.any():
        return size
    inner[inner] = short
    rows = np.flatnonzero(lost)[inner.repeat(stops - starts)]
    ends, bridged = np.c_[before[short], after[short]].ravel(), size.copy()
    bridged[rows] = np.interp(time[rows], time[ends], size[ends])
    return bridged


def _low_pass(sampling: Sampling, size: Floats, cutoff_hz: float) -> Floats:
    from scipy import signal

    rate = 1 / sampling.step_s
    if cutoff_hz >= rate / 2:
        raise InputError(
            f"low_pass_hz is {cutoff_hz:g}. Keep it under {rate / 2:g}, half the rate."
        )
    sections = signal.butter(2, cutoff_hz, fs=rate, output="sos")
    smooth = size.copy()
    for start, end in zip(*true_runs(~np.isnan(size), sampling.joined), strict=True):
        padding = min(end - start - 1, round(rate / cutoff_hz))
        smooth[start:end] = signal.sosfiltfilt(sections, size[start:end], padlen=padding)
    return smooth
