"""Events in brief: counts, the main sequence and where gaze rested."""

import cv2
import numpy as np
import polars as pl
from numpy.typing import ArrayLike

from gazelab.core.arrays import Floats
from gazelab.core.recording import Recording
from gazelab.events.kinds import EventKind
from gazelab.events.measures.looks import LOOKING
from gazelab.events.measures.stimuli import Bounds
from gazelab.events.measures.trials import split_by_trial

FASTEST_EYE_DEG_S = 1000
_EYE_ABSENT_S = 2.0
_FEWEST_SACCADES = 10
_DURATION = pl.col("offset") - pl.col("onset")


def vendor_events_of_one_eye(recording: Recording) -> pl.DataFrame:
    """The tracker's own events in the columns of `detect_events`, with no moment counted twice.

    They are the combined ones, or those of the eye with more fixation time. The other eye fills in
    where that one was not tracked. Sizes that the tracker left out are worked out where possible.

    Args:
        recording: The recording.
    """
    events = recording.vendor_events.drop_nulls(["onset", "offset"]).sort("onset")
    fixating = _DURATION.filter(pl.col("kind") == "fixation").sum()
    eyes = events.group_by("eye").agg(time=fixating)
    kept = events.clear()
    for eye in eyes.sort(pl.col("eye").ne_missing("both"), -pl.col("time"), "eye")["eye"]:
        own = events.filter(pl.col("eye").eq_missing(eye))
        free_from = np.r_[-np.inf, np.maximum.accumulate(kept["offset"].to_numpy())]
        free_until = np.r_[kept["onset"].to_numpy(), np.inf]
        gap = np.searchsorted(kept["onset"].to_numpy(), own["offset"].to_numpy())
        alone = (free_from[gap] <= own["onset"].to_numpy()) & (
            (free_until - free_from)[gap] > _EYE_ABSENT_S
        )
        kept = pl.concat([kept, own.filter(alone)]).sort("onset", maintain_order=True)

    start, end = (kept.select(f"{edge}_x", f"{edge}_y").to_numpy() for edge in ("start", "end"))
    if recording.has_degrees:
        start, end = recording.to_degrees(start), recording.to_degrees(end)
    amplitude = pl.Series(np.linalg.norm(end - start, axis=1), nan_to_null=True)
    stated = kept["amplitude"].is_not_null().any()
    if recording.has_degrees or not stated:
        kept = kept.with_columns(pl.col("amplitude").fill_null(amplitude))
    unit = "deg" if recording.has_degrees or stated else str(recording.unit)
    return kept.with_columns(duration=_DURATION, unit=pl.lit(unit))


def summarise_events(events: pl.DataFrame, recorded_s: float) -> pl.DataFrame:
    """A row per kind: its count, rate and share of the `recorded_s`, and its medians.

    Args:
        events: One eye's events, as from `detect_events`.
        recorded_s: The recording's length without its pauses.

    Returns:
        `kind, count, per_minute, time_share, duration` (s), and `amplitude` and `peak_velocity` in
        the events' unit.
    """
    rank = {kind.value: place for place, kind in enumerate(EventKind)}
    moves = pl.col("kind").first().is_in(["saccade", "pso", "pursuit"])
    return (
        events.group_by("kind")
        .agg(
            pl.len().alias("count"),
            (60 * pl.len() / recorded_s).alias("per_minute"),
            (_DURATION.sum() / recorded_s).alias("time_share"),
            _DURATION.median().alias("duration"),
            *(
                pl.when(moves).then(pl.median(name)).alias(name)
                for name in ("amplitude", "peak_velocity")
            ),
        )
        .sort(pl.col("kind").replace_strict(rank, default=len(rank), return_dtype=pl.Int64), "kind")
    )


def summarise_trials(events: pl.DataFrame, trials: pl.DataFrame) -> pl.DataFrame:
    """The trials with their counts of `fixations`, `saccades` and `blinks`.

    Args:
        events: One eye's events, as from `detect_events`.
        trials: A result of `find_trials`.

    Returns:
        `trial, stimulus, onset, offset, duration` (s) and the counts. An event counts in each trial
        that it reaches into.
    """
    kinds = ("fixation", "saccade", "blink")
    groups = split_by_trial(events.select("kind", "onset", "offset"), trials).group_by("trial")
    counts = groups.agg((pl.col("kind") == kind).sum().alias(f"{kind}s") for kind in kinds)
    return (
        trials.select("trial", "stimulus", "onset", "offset", duration=_DURATION)
        .join(counts, on="trial", how="left", maintain_order="left")
        .with_columns(pl.col(f"{kind}s").fill_null(0) for kind in kinds)
    )


def sized_saccades(events: pl.DataFrame) -> pl.DataFrame:
    """Saccades with an amplitude, but not those that a tracker reports around each blink."""
    blinks = np.sort(events.filter(pl.col("kind") == "blink")["onset"].to_numpy())
    saccades = events.filter(pl.col("kind") == "saccade", pl.col("amplitude") > 0)
    before, after = (np.searchsorted(blinks, saccades[e].to_numpy()) for e in ("onset", "offset"))
    return saccades.filter(pl.Series(before == after))


def too_fast_share(events: pl.DataFrame) -> float:
    """The share of saccades faster than a human eye, which are artefacts; 0 without degrees."""
    speed = sized_saccades(events).filter(unit="deg")["peak_velocity"].drop_nulls()
    return float((speed > FASTEST_EYE_DEG_S).sum() / max(len(speed), 1))


def fit_main_sequence(events: pl.DataFrame) -> tuple[float, float] | None:
    """`scale` and `exponent` of peak velocity = scale x amplitude ^ exponent, or None.

    Args:
        events: One eye's events, as from `detect_events`. It takes ten saccades of different sizes.
    """
    saccades = sized_saccades(events).filter(pl.col("peak_velocity") > 0)
    if saccades["amplitude"].n_unique() < _FEWEST_SACCADES:
        return None
    size, speed = np.log(saccades.select("amplitude", "peak_velocity").to_numpy().T)
    exponent, intercept = np.polyfit(size, speed, 1)
    return float(np.exp(intercept)), float(exponent)


def gaze_density(
    events: pl.DataFrame, bounds: Bounds, sigma: ArrayLike, cells: int = 240
) -> Floats:
    """Fixations and pursuit, weighted by duration and blurred by `sigma` (one, or for x and y).

    Rows run from top to bottom. It sums to 1, or is all 0 if no look lies within the bounds.

    Args:
        events: One eye's events, as from `detect_events`.
        bounds: Left, right, top and bottom, in the unit of x and y.
        sigma: The Gaussian's standard deviation, in that unit.
        cells: How many there are along the longer side.
    """
    left, right, top, bottom = bounds
    extent = np.array([bottom - top, right - left])
    shape = np.maximum(1, np.round(cells * extent / extent.max())).astype(int)
    looks = events.filter(pl.col("kind").is_in(LOOKING)).select("y", "x", _DURATION).drop_nulls()
    y, x, duration = looks.to_numpy().T
    counts, *_ = np.histogram2d(y, x, shape, [(top, bottom), (left, right)], weights=duration)
    spreads = np.minimum(np.flip(sigma) * shape / extent, cells)
    down, across = (cv2.getGaussianKernel(2 * int(4 * sd + 0.5) + 1, sd) for sd in spreads)
    density = cv2.sepFilter2D(counts, -1, across, down, borderType=cv2.BORDER_CONSTANT)
    return np.asarray(density / (density.sum() or 1))


def heat_sigma(recording: Recording, bounds: Bounds) -> Floats:
    """One degree at the centre in the recording's unit, or else a fortieth of the width."""
    left, right, top, bottom = bounds
    small = np.full(2, (right - left) / 40)
    if not recording.has_degrees:
        return small
    centre = np.array([left + right, top + bottom]) / 2
    return np.asarray(small / np.ptp(recording.to_degrees([centre, centre + small]), axis=0))
