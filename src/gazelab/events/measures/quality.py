"""Data quality: the true rate, loss, precision and accuracy."""

from typing import NamedTuple

import cv2
import numpy as np
import polars as pl
from numpy.lib.stride_tricks import sliding_window_view

from gazelab.core.arrays import Booleans, Floats, Integers, floats, length, quantile
from gazelab.core.errors import GeometryError, InputError
from gazelab.core.intervals import sums_between, true_runs
from gazelab.core.recording import EyeState, Recording
from gazelab.core.recording.tables import FAILED, NOT_VALIDATED
from gazelab.core.units import Unit, convert
from gazelab.events.sampling import Sampling
from gazelab.events.segments import gaze_of, name_of, unplaced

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
        self._eyes: dict[str, _Eye] = {}
        sampling, time = self._sampling, self._sampling.time
        self._paced = sampling.joined & np.r_[False, sampling.weight[:-1] == 1]
        self._is_even = bool((sampling.weight == 1).all())
        self._steps = np.diff(time, prepend=time[0])
        self._steps *= self._paced
        self._placed = ~unplaced(recording.samples)

    def table(self, trials: pl.DataFrame | None = None, *, each_eye: bool = True) -> pl.DataFrame:
        recording, sampling, time = self._recording, self._sampling, self._sampling.time
        if trials is None:
            onset, offset = np.array([[-np.inf], [np.inf]])
        else:
            onset, offset = (trials[edge].to_numpy() for edge in ("onset", "offset"))
        first, last = np.searchsorted(time, np.array([onset, offset]))

        def total(values: np.ndarray, skip: int = 0) -> Floats:
            return sums_between(values, np.minimum(first + skip, last), last)

        def samples_in(rows: Booleans) -> Floats:
            return total(rows if self._is_even else rows * sampling.weight)

        # A gap is shared out by time, so a trial that lies wholly in one is wholly lost.
        dropped = sampling.dropped_until(offset) - sampling.dropped_until(onset)
        step_count, expected = total(self._paced, 1), samples_in(self._placed) + dropped
        eyes = [eye for eye in ("left", "right") if f"{eye}_x" in recording.samples.columns]
        tables = []
        with np.errstate(invalid="ignore", divide="ignore"):
            mean_step = total(self._steps, 1) / step_count
            step_sd = np.sqrt(np.maximum(total(self._steps**2, 1) / step_count - mean_step**2, 0))
            rates = (
                1 / sampling.step_s
                if trials is None
                else np.where(mean_step > 0, 1 / mean_step, np.nan)
            )
            for eye in [COMBINED, *(eyes if each_eye and len(eyes) == 2 else [])]:
                seen, off_screen, windows = self._eye(eye)
                table = {
                    "eye": eye,
                    "samples": last - first,
                    "rate_hz": rates,
                    "step_sd_ms": 1000 * step_sd,
                    "loss": 1 - samples_in(seen) / expected,
                    "dropped": dropped / expected,
                    "off_screen": np.nan if off_screen is None else total(off_screen) / total(seen),
                    **windows.medians(first, last),
                    "unit": measuring_unit(recording),
                    "accuracy": _accuracy(recording, time, first, last, eye),
                }
                tables.append(pl.DataFrame(table).fill_nan(None))
        if trials is None:
            return pl.concat(tables)
        return pl.concat(
            [trials.select("trial", "onset", "offset").hstack(part) for part in tables]
        )

    def _eye(self, eye: str) -> "_Eye":
        if eye not in self._eyes:
            points = gaze_points(self._recording, None if eye == COMBINED else eye)
            self._eyes[eye] = _Eye(
                np.isfinite(points[:, 0]) & np.isfinite(points[:, 1]),
                _off_screen(self._recording, points),
                _windows(self._sampling, _measurable(self._recording, points), self._window_ms),
            )
        return self._eyes[eye]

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


def gaze_points(recording: Recording, eye: str | None = None) -> Floats:
    """Gaze as n x 2, with NaN where it is lost or where the tracker reports it through a blink."""
    gaze = gaze_of(recording.samples, eye, name_of(recording))
    if "state" in recording.samples.columns:
        state = recording.samples["state"].cast(pl.String)
        blind = state.is_in([EyeState.CLOSED.value, EyeState.NOT_SEEN.value])
        gaze[:, blind.fill_null(False).to_numpy()] = np.nan
    return gaze.T


def _measurable(recording: Recording, points: Floats) -> Floats:
    return recording.to_degrees(points) if recording.has_degrees else points


def _distance(recording: Recording, first: Floats, second: Floats) -> Floats:
    apart = _measurable(recording, first) - _measurable(recording, second)
    return np.asarray(np.linalg.norm(apart, axis=-1))


def _off_screen(recording: Recording, points: Floats) -> Booleans | None:
    try:
        share = convert(points, recording.unit, Unit.FRACTION, recording.screen)
    except GeometryError:
        return None
    return np.asarray(((share < 0) | (share > 1)).any(axis=1))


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
            name: np.sqrt([float(quantile(values[a:b])) if b > a else np.nan for a, b in inside])
            for name, values in self.squares.items()
        }


class _Eye(NamedTuple):
    seen: Booleans
    off_screen: Booleans | None
    windows: _Windows


def _windows(sampling: Sampling, points: Floats, window_ms: float) -> _Windows:
    size = max(_FEWEST_IN_WINDOW, round(window_ms / 1000 / sampling.step_s))
    starts, ends = true_runs(_steady(sampling, points), sampling.joined)
    counts = (ends - starts) // size
    place = np.arange(counts.sum()) - np.repeat(np.cumsum(counts) - counts, counts)
    begins = np.repeat(starts, counts) + place * size
    squares, variance = np.zeros((2, len(begins)))
    for axis in points.T if len(begins) else ():
        windows = sliding_window_view(axis, size)[begins]
        squares += (np.diff(windows) ** 2).mean(axis=1)
        variance += windows.var(axis=1, ddof=1)
    return _Windows(begins, size, {"rms_s2s": squares, "sd": variance})


def _steady(sampling: Sampling, points: Floats) -> Booleans:
    """Seen and away from saccades, which in reading would fall in most windows.

    A saccade is a move far above those of the second around it, so a noisy stretch stays in.
    """
    steady = np.isfinite(points[:, 0]) & np.isfinite(points[:, 1])
    half, n_seen = max(1, round(_MOVE_OVER_S / sampling.step_s)), np.count_nonzero(steady)
    if n_seen <= 2 * half:
        return steady
    moves = length(np.array([_shift_of_mean(axis[steady], half) for axis in points.T]))
    # A held value says nothing of the noise, so only real moves set the level.
    changed = moves > 1e-9 * moves.max()
    span = max(_FEWEST_FOR_LEVEL, round(1 / sampling.step_s))
    moves, fast = moves[changed], np.zeros(n_seen, dtype=np.uint8)
    size, longer = divmod(len(moves), max(1, len(moves) // span))
    is_fast = []
    for part, count in zip(np.split(moves, [longer * (size + 1)]), (size + 1, size), strict=True):
        if len(part):
            seconds = part.reshape(-1, count)
            is_fast.append((seconds > _SACCADE_MOVES * quantile(seconds)[:, None]).ravel())
    if is_fast:
        fast[(half + 1) // 2 :][: len(changed)][changed] = np.concatenate(is_fast)
    reach = np.ones((1, 2 * round(_MOVE_OVER_S / sampling.step_s) + 1), np.uint8)
    steady[steady.copy()] = cv2.dilate(fast[None], reach)[0] == 0
    return steady


def _shift_of_mean(values: Floats, count: int) -> Floats:
    """From the sum of the `count` values around each one to the sum of the next `count`."""
    padded = np.pad(values, (count // 2, (count - 1) // 2), "symmetric")
    sums = np.zeros(len(values))
    np.cumsum(padded[count:] - padded[:-count], out=sums[1:])
    return sums[count:] - sums[:-count]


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
        mean = _accuracy(recording, when, np.array([0]), np.array([len(when)]), COMBINED, column)
        found[name] = pl.Series(mean, nan_to_null=True)[0]
    return found


def _accuracy(
    recording: Recording,
    time: Floats,
    first: Integers,
    last: Integers,
    eye: str,
    column: str = "mean_error",
) -> Floats:
    """Each range's mean, over its samples, of the latest validation's error.

    One that was redone thus does not count.
    """
    if recording.validations.is_empty():
        return np.full(len(first), np.nan)
    ends_force = pl.col("grade").is_in([FAILED, NOT_VALIDATED])
    checks = recording.validations.filter(pl.col(column).is_not_null() | ends_force)
    if eye != COMBINED:
        checks = checks.filter(pl.col("eye") == eye)
    checks = checks.group_by(pl.col("time").fill_null(-np.inf)).agg(pl.mean(column))
    if checks.is_empty():
        return np.full(len(first), np.nan)
    checks = checks.sort("time")
    edges = np.r_[0, np.searchsorted(time, checks["time"].to_numpy()[1:]), len(time)]
    errors, means = floats(checks[column]), np.full(len(first), np.nan)
    for row in np.flatnonzero(last > first):
        counts = np.diff(edges.clip(first[row], last[row])) * ~np.isnan(errors)
        if counts.any():
            means[row] = np.nan_to_num(errors) @ (counts / counts.sum())
    return means
