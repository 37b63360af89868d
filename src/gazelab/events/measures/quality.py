"""Data quality: the true rate, loss, precision and accuracy."""

from typing import NamedTuple

import numpy as np
import polars as pl
from scipy.ndimage import maximum_filter1d, uniform_filter1d

from gazelab.core.arrays import Booleans, Floats
from gazelab.core.errors import GeometryError, InputError
from gazelab.core.intervals import true_runs
from gazelab.core.recording import EyeState, Recording
from gazelab.core.recording.tables import FAILED, NOT_VALIDATED
from gazelab.core.units import Unit, convert
from gazelab.events.sampling import Sampling
from gazelab.events.segments import unplaced

PRECISION_WINDOW_MS = 200
_BINS = 120
_FEWEST_IN_WINDOW = 3
_FEWEST_FOR_LEVEL = 15
_MOVE_OVER_S = 0.01
# In median moves. White noise exceeds this once in 30 million samples.
_SACCADE_MOVES = 5
COMBINED = "combined"


def measuring_unit(recording: Recording) -> str:
    """Degrees where the geometry allows, and otherwise the recording's own unit."""
    return (Unit.DEG if recording.has_degrees else recording.unit).value


def data_quality(
    recording: Recording,
    trials: pl.DataFrame | None = None,
    *,
    window_ms: float = PRECISION_WINDOW_MS,
    each_eye: bool = True,
) -> pl.DataFrame:
    """A row for the combined gaze and for each of two eyes; with `trials`, those rows per trial.

    `loss` is the share of the recorded time without gaze, and `dropped` the part of it for which
    the file has no row at all. `rms_s2s` and `sd` are in `unit`, and are medians over windows that
    hold no loss and no saccade. `accuracy` is the error in degrees of the tracker's validations
    that were in force. On a surface, only the time in which it was found counts.

    Args:
        recording: The recording.
        trials: A result of `find_trials`.
        window_ms: The length of the windows for precision.
        each_eye: Add the rows of two eyes.

    Returns:
        `eye, samples, rate_hz, step_sd_ms, loss, dropped, off_screen, rms_s2s, sd, unit, accuracy`,
        after `trial, onset, offset` if there are trials.

    Examples:
        >>> x = [1.0, 2.0, None, 2.0] * 50
        >>> samples = pl.DataFrame({"time": np.arange(200) / 100, "x": x, "y": x})
        >>> data_quality(Recording(samples)).select(pl.col("rate_hz").round(), "loss").rows()
        [(100.0, 0.25)]
    """
    return QualityMeter(recording, window_ms).table(trials, each_eye=each_eye)


def quality_over_time(recording: Recording, bins: int = _BINS) -> pl.DataFrame:
    """`data_quality` of the combined gaze in up to `bins` equal stretches of a second or more.

    Args:
        recording: The recording.
        bins: The most stretches.

    Returns:
        The columns of `data_quality`, after each stretch's `onset` and `offset` (s).
    """
    return QualityMeter(recording).over_time(bins)


class QualityMeter:
    """Several of those tables for one recording, which share the slow search for steady windows."""

    def __init__(self, recording: Recording, window_ms: float = PRECISION_WINDOW_MS) -> None:
        self._recording, self._window_ms = recording, window_ms
        self._sampling = Sampling.of(recording)
        self._windows: dict[str, _Windows] = {}

    def table(self, trials: pl.DataFrame | None = None, *, each_eye: bool = True) -> pl.DataFrame:
        recording, sampling, time = self._recording, self._sampling, self._sampling.time
        if trials is None:
            first, last = np.array([0]), np.array([len(time)])
        else:
            first, last = (
                np.searchsorted(time, trials[edge].to_numpy()) for edge in ("onset", "offset")
            )

        def total(values: np.ndarray, skip: int = 0) -> Floats:
            begin = np.minimum(first + skip, last)
            edges = np.unique(np.r_[0, begin, last])
            parts = np.add.reduceat(values, edges[edges < len(values)], dtype=float)
            running = np.r_[0, np.cumsum(parts)]
            return np.asarray(
                running[edges.searchsorted(last)] - running[edges.searchsorted(begin)]
            )

        paced = sampling.joined & np.r_[False, sampling.weight[:-1] == 1]
        steps = np.where(paced, np.diff(time, prepend=time[0]), 0)
        step_count, rows = total(paced, 1), last - first
        dropped = total(sampling.dropped, 1) if trials is None else _dropped_in(sampling, trials)
        expected = total(sampling.weight * ~unplaced(recording.samples)) + dropped
        eyes = [eye for eye in ("left", "right") if f"{eye}_x" in recording.samples.columns]
        tables = []
        with np.errstate(invalid="ignore", divide="ignore"):
            mean_step = total(steps, 1) / step_count
            step_sd = np.sqrt(np.maximum(total(steps**2, 1) / step_count - mean_step**2, 0))
            rates = (
                1 / sampling.step_s
                if trials is None
                else np.where(mean_step > 0, 1 / mean_step, np.nan)
            )
            for eye in [COMBINED, *(eyes if each_eye and len(eyes) == 2 else [])]:
                prefix = "" if eye == COMBINED else f"{eye}_"
                points = gaze_points(recording, prefix)
                if eye not in self._windows:
                    self._windows[eye] = _windows(
                        sampling, _measurable(recording, points), self._window_ms
                    )
                seen = np.isfinite(points[:, 0] + points[:, 1])
                valid, accuracy = total(seen * sampling.weight), _accuracy(recording, time, eye)
                table = {
                    "eye": eye,
                    "samples": rows,
                    "rate_hz": rates,
                    "step_sd_ms": 1000 * step_sd,
                    "loss": 1 - valid / expected,
                    "dropped": dropped / expected,
                    "off_screen": total(_off_screen(recording, points)) / total(seen),
                    **self._windows[eye].medians(first, last),
                    "unit": measuring_unit(recording),
                    "accuracy": total(np.nan_to_num(accuracy)) / total(~np.isnan(accuracy)),
                }
                tables.append(pl.DataFrame(table).fill_nan(None))
        if trials is None:
            return pl.concat(tables)
        return pl.concat(
            [trials.select("trial", "onset", "offset").hstack(part) for part in tables]
        )

    def over_time(self, bins: int = _BINS) -> pl.DataFrame:
        time = self._sampling.time
        count = int(np.clip(time[-1] - time[0], 1, bins))
        edges = np.linspace(time[0], np.nextafter(time[-1], np.inf), count + 1)
        stretches = pl.DataFrame({"trial": range(count), "onset": edges[:-1], "offset": edges[1:]})
        return self.table(stretches, each_eye=False).drop("trial")


def target_errors(
    recording: Recording, targets: pl.DataFrame, *, settle_ms: float = 300, min_valid: float = 0.5
) -> pl.DataFrame:
    """Accuracy on known targets, given as `onset, offset, x, y` in the recording's unit.

    Adds the median gaze (`gaze_x`, `gaze_y`), its distance from the target (`error`) and the gaze's
    median distance from itself (`spread`), both in `unit`. The first `settle_ms`, or the first half
    of a shorter target, are left for the eye to arrive. A target mostly lost gets nulls.

    Args:
        recording: The recording.
        targets: A row per target, with times in seconds.
        settle_ms: The time left out at each target's start.
        min_valid: The least share of the rest that must have gaze.
    """
    if absent := [name for name in ("onset", "offset", "x", "y") if name not in targets.columns]:
        raise InputError(f"Targets need onset, offset, x and y. These have no '{absent[0]}'.")
    sampling = Sampling.of(recording)
    points = gaze_points(recording)
    gaze, spread = np.full((len(targets), 2), np.nan), np.full(len(targets), np.nan)
    for row, (onset, offset) in enumerate(targets.select("onset", "offset").iter_rows()):
        onset += min(settle_ms / 1000, (offset - onset) / 2)
        seen = points[slice(*np.searchsorted(sampling.time, [onset, offset]))]
        seen = seen[np.isfinite(seen).all(axis=1)]
        if len(seen) and len(seen) * sampling.step_s >= min_valid * (offset - onset):
            gaze[row] = np.median(seen, axis=0)
            spread[row] = np.median(_distance(recording, seen, gaze[row]))
    return targets.with_columns(
        gaze_x=pl.Series(gaze[:, 0]),
        gaze_y=pl.Series(gaze[:, 1]),
        error=pl.Series(_distance(recording, gaze, targets.select("x", "y").to_numpy())),
        spread=pl.Series(spread),
        unit=pl.lit(measuring_unit(recording)),
    ).fill_nan(None)


def gaze_points(recording: Recording, prefix: str = "") -> Floats:
    """Gaze as n x 2, with NaN where it is lost or where the tracker reports it through a blink."""
    gaze = pl.col(f"{prefix}x", f"{prefix}y").cast(pl.Float64)
    if "state" in recording.samples.columns:
        blind = (
            pl.col("state").cast(pl.String).is_in([EyeState.CLOSED.value, EyeState.NOT_SEEN.value])
        )
        gaze = pl.when(~blind.fill_null(False)).then(gaze)
    return np.array([axis.to_numpy() for axis in recording.samples.select(gaze)]).T


def _measurable(recording: Recording, points: Floats) -> Floats:
    return recording.to_degrees(points) if recording.has_degrees else points


def _distance(recording: Recording, first: Floats, second: Floats) -> Floats:
    apart = _measurable(recording, first) - _measurable(recording, second)
    return np.asarray(np.linalg.norm(apart, axis=-1))


def _dropped_in(sampling: Sampling, trials: pl.DataFrame) -> Floats:
    """A gap is shared out by time, so a trial that lies wholly in one is wholly lost."""
    running = np.cumsum(sampling.dropped)
    onset, offset = (
        np.interp(trials[edge].to_numpy(), sampling.time, running) for edge in ("onset", "offset")
    )
    return np.asarray(offset - onset)


def _off_screen(recording: Recording, points: Floats) -> Floats:
    try:
        share = convert(points, recording.unit, Unit.FRACTION, recording.screen)
    except GeometryError:
        return np.full(len(points), np.nan)
    return np.asarray(((share < 0) | (share > 1)).any(axis=1), dtype=float)


class _Windows(NamedTuple):
    """Steady stretches of `size` samples, with the squares of each one's measures by name."""

    begins: np.ndarray
    size: int
    squares: dict[str, Floats]

    def medians(self, first: np.ndarray, last: np.ndarray) -> dict[str, Floats]:
        starts = np.searchsorted(self.begins, first)
        inside = list(
            zip(starts, np.searchsorted(self.begins + self.size, last, "right"), strict=True)
        )
        return {
            name: np.sqrt([np.median(values[a:b]) if b > a else np.nan for a, b in inside])
            for name, values in self.squares.items()
        }


def _windows(sampling: Sampling, points: Floats, window_ms: float) -> _Windows:
    size = max(_FEWEST_IN_WINDOW, round(window_ms / 1000 / sampling.step_s))
    starts, ends = true_runs(_steady(sampling, points), sampling.joined)
    counts = (ends - starts) // size
    place = np.arange(counts.sum()) - np.repeat(np.cumsum(counts) - counts, counts)
    begins = np.repeat(starts, counts) + place * size
    squares, variance = np.zeros((2, len(begins)))
    for axis in points.T:
        windows = axis[begins[:, None] + np.arange(size)]
        squares += (np.diff(windows) ** 2).mean(axis=1)
        variance += windows.var(axis=1, ddof=1)
    return _Windows(begins, size, {"rms_s2s": squares, "sd": variance})


def _steady(sampling: Sampling, points: Floats) -> Booleans:
    """Seen and away from saccades, which in reading would fall in most windows.

    A saccade is a move far above those of the second around it, so a noisy stretch stays in.
    """
    steady = np.isfinite(points[:, 0] + points[:, 1])
    seen = np.flatnonzero(steady)
    half = max(1, round(_MOVE_OVER_S / sampling.step_s))
    if len(seen) <= 2 * half:
        return steady
    smooth = [uniform_filter1d(axis[seen], half) for axis in points.T]
    moves = np.hypot(*(axis[half:] - axis[:-half] for axis in smooth))
    # A held value says nothing of the noise, so only real moves set the level.
    changed = np.flatnonzero(moves > 1e-9 * moves.max())
    span = max(_FEWEST_FOR_LEVEL, round(1 / sampling.step_s))
    fast = np.zeros(len(seen), dtype=bool)
    count = max(1, len(changed) // span)
    size, longer = divmod(len(changed), count)
    for parts, length in zip(
        np.split(changed, [longer * (size + 1)]), (size + 1, size), strict=True
    ):
        if len(parts):
            seconds = moves[parts].reshape(-1, length)
            level = np.median(seconds, axis=1, keepdims=True)
            fast[parts + (half + 1) // 2] = (seconds > _SACCADE_MOVES * level).ravel()
    steady[seen[maximum_filter1d(fast, 2 * round(_MOVE_OVER_S / sampling.step_s) + 1)]] = False
    return steady


def web_validation(recording: Recording) -> dict[str, float | None]:
    """What a web experiment's validations gave, which needs no geometry.

    `accuracy_px` and `in_roi` are of those in force, or of the last one if there is no gaze.
    `final_accuracy_px` is of one after the last sample.
    """
    checks, time = recording.validations, recording.samples["time"].to_numpy()
    if "mean_error_px" not in checks.columns:
        return {}
    when = time if len(time) else np.array([np.inf])
    final = checks.filter(pl.col("time") >= when[-1])["mean_error_px"]
    found = {"final_accuracy_px": final[-1] if len(final) else None}
    for name, column in (("accuracy_px", "mean_error_px"), ("in_roi", "in_roi")):
        found[name] = pl.Series(_accuracy(recording, when, COMBINED, column)).drop_nans().mean()
    return found


def _accuracy(recording: Recording, time: Floats, eye: str, column: str = "mean_error") -> Floats:
    """At each sample, the latest validation's error; one that was redone thus does not count."""
    ends_force = pl.col("grade").is_in([FAILED, NOT_VALIDATED])
    checks = recording.validations.filter(pl.col(column).is_not_null() | ends_force)
    if eye != COMBINED:
        checks = checks.filter(pl.col("eye") == eye)
    checks = checks.group_by(pl.col("time").fill_null(-np.inf)).agg(pl.mean(column))
    if checks.is_empty():
        return np.full(len(time), np.nan)
    checks = checks.sort("time")
    latest = np.searchsorted(checks["time"].to_numpy(), time, side="right") - 1
    return np.asarray(checks[column].cast(pl.Float64).to_numpy()[latest.clip(0)])
