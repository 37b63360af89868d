"""A recording checked and made fit for detection: segments without gaps, and their speed."""

import warnings
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from typing import TypeVar

import numpy as np
import polars as pl
from numpy.typing import NDArray

from gazelab.core.arrays import AT_ONCE, Booleans, Floats, Integers, floats, length
from gazelab.core.clock import gaps, sampling_interval, spread_bursts
from gazelab.core.errors import GazelabWarning, InputError
from gazelab.core.intervals import runs
from gazelab.core.recording import EyeState, Recording
from gazelab.events.blinks import Evidence, flagged_blinks, loss_shows_closure
from gazelab.events.kinds import Labels, Validity
from gazelab.events.noise import gaze_noise

# Stamps that step back by less than this are late arrivals. A longer step is another clock.
_LATE_S = 0.1
_STRAY_SAMPLES = 3
# An event goes on across a gap unless the missing time exceeds both of these.
_BRIDGED_S = 0.04
_BRIDGED_STEPS = 2.5
_ENOUGH_STEPS = 40

_Value = TypeVar("_Value", bound=np.generic)

MIN_RATE_HZ = 4
MAX_RATE_HZ = 20_000
# Gaze that is missing while the lids are less than half as open as usual is a closed eye.
_SHUT_SHARE = 0.5


@dataclass(frozen=True)
class SignalProperties:
    """What holds for all segments of one recording."""

    rate_hz: float
    in_degrees: bool
    head_mounted: bool = False
    blinks_by: Evidence = Evidence.LOSS
    loss_shows_closure: bool = True

    @property
    def tells_closed_eyes(self) -> bool:
        return self.blinks_by != Evidence.LOSS


@dataclass(frozen=True, eq=False)
class GazeSegment:
    """One stretch of samples. `gaze` is 2 x n, and NaN wherever `validity` is not SEEN."""

    time: Floats
    gaze: Floats
    validity: Labels
    step: float
    end: float

    @cached_property
    def seen(self) -> Booleans:
        return np.asarray(self.validity == Validity.SEEN.value)

    @cached_property
    def edges(self) -> Floats:
        """Sample i lasts from `edges[i]` to `edges[i + 1]`."""
        return np.append(self.time, self.end)

    def usable(self, max_dropout_s: float) -> Booleans:
        """Seen, or in a loss between seen samples that is short and is no closing of the lids."""
        starts, stops = runs(self.seen)
        dropout = (starts > 0) & (stops < len(self.time))
        dropout &= self.edges[stops] - self.edges[starts] < max_dropout_s - 1e-9
        dropout &= np.maximum.reduceat(self.validity, starts) != Validity.CLOSED.value
        return self.seen | np.repeat(dropout, stops - starts)

    def hold(self, values: NDArray[_Value], at: Floats) -> NDArray[_Value]:
        """Each sample's value at the times `at`, held until the next sample."""
        if len(at) == len(self.time):
            return values
        return values[np.searchsorted(self.time, at, side="right") - 1]

    def filled(self) -> Floats:
        """The gaze with a straight line across each loss."""
        if self.seen.all() or not self.seen.any():
            return self.gaze
        time = self.time[self.seen]
        return np.stack([np.interp(self.time, time, axis[self.seen]) for axis in self.gaze])


def step_of(time: Floats, seen: Booleans | None = None) -> float:
    """The time between a segment's samples, in which rows of one stamp count once; 0 if none."""
    if (time[1:] >= time[:-1]).all():
        time = spread_bursts(time)
    if (repeats := time[1:] == time[:-1]).any():
        first = np.r_[True, ~repeats]
        time, seen = time[first], None if seen is None else seen[first]
    return sampling_interval(time, seen, in_seconds=True)


def split_into_segments(
    time: Floats, gaze: Floats, validity: Labels, block: Integers | None, usual: float
) -> Iterator[GazeSegment]:
    """Cut at gaps, between blocks and where the clock restarts; merge samples of one stamp.

    A long block is judged by its own step, up to four times the recording's `usual` one.
    """
    if (cuts := ~(time[1:] >= time[:-1])).any():
        keep = np.isfinite(time)
        keep[keep] = ~_strays(time[keep])
        time, gaze, validity = time[keep], gaze[:, keep], validity[keep]
        block = None if block is None else block[keep]
        cuts = np.diff(time) < -_LATE_S
    if cuts.any():
        warnings.warn(
            f"The clock jumps back {cuts.sum()} time(s), first at {time[cuts.argmax()]:.3f} s. "
            "Each part was searched on its own, and its events keep that part's times: "
            "tell them apart by the column 'stretch'.",
            GazelabWarning,
            stacklevel=3,
        )
    if block is not None:
        cuts |= block[1:] != block[:-1]
    for start, stop in pairwise([0, *np.flatnonzero(cuts) + 1, len(time)]):
        part = _rising(time[start:stop], gaze[:, start:stop], validity[start:stop])
        follows = stop < len(time) and time[stop] > part[0][-1]
        is_long = len(part[0]) > _ENOUGH_STEPS
        step = (
            sampling_interval(part[0], part[2] == Validity.SEEN.value, in_seconds=True)
            if is_long
            else usual
        )
        yield from _cut_at_gaps(
            *part, min(step, 4 * usual), limit=time[stop] if follows else np.inf
        )


def _strays(time: Floats) -> Booleans:
    """A few stamps in a row that leave the clock and come back to it, as a drop to zero does."""
    steps = np.diff(time)
    stray = np.zeros(len(time), dtype=bool)
    last = len(time) - 1
    for back in np.flatnonzero(steps < -_LATE_S):
        if stray[back] or stray[back + 1]:
            continue
        for count in range(1, _STRAY_SAMPLES + 1):
            if back - count >= 0 and time[back + 1] >= time[back - count]:
                stray[back - count + 1 : back + 1] = True
                break
            if back + count == last or time[back + count + 1] >= time[back]:
                stray[back + 1 : back + count + 1] = True
                break
    return stray


def _rising(time: Floats, gaze: Floats, validity: Labels) -> tuple[Floats, Floats, Labels]:
    if (time[1:] < time[:-1]).any():
        order = np.argsort(time, kind="stable")
        time, gaze, validity = time[order], gaze[:, order], validity[order]
    time = spread_bursts(time)
    if not (time[1:] == time[:-1]).any():
        return time, gaze, validity
    starts, _ = runs(time)
    seen = validity == Validity.SEEN.value
    count = np.add.reduceat(seen, starts, dtype=np.int32)
    total = np.add.reduceat(np.where(seen, gaze, 0), starts, axis=1)
    merged = np.where(count > 0, Validity.SEEN.value, np.maximum.reduceat(validity, starts))
    return time[starts], total / np.where(count > 0, count, np.nan), merged.astype(np.int8)


def _cut_at_gaps(
    time: Floats, gaze: Floats, validity: Labels, step: float, limit: float
) -> Iterator[GazeSegment]:
    cuts = np.diff(time) > step + max(_BRIDGED_S, _BRIDGED_STEPS * step)
    if len(time) > _ENOUGH_STEPS and cuts.any():
        cuts &= gaps(time, validity == Validity.SEEN.value, in_seconds=True)
    for start, stop in pairwise([0, *np.flatnonzero(cuts) + 1, len(time)]):
        end = min(time[stop - 1] + step, limit)
        yield GazeSegment(
            time[start:stop], gaze[:, start:stop], validity[start:stop], step, float(end)
        )


def signal_of(recording: Recording) -> SignalProperties:
    """Raises an InputError if the recording has no clock that detection can use."""
    return SignalProperties(
        rate_hz=_rate(recording, name_of(recording)),
        in_degrees=recording.has_degrees,
        head_mounted=bool(recording.metadata.get("head_mounted")),
        blinks_by=_evidence(recording.samples),
        loss_shows_closure=loss_shows_closure(recording),
    )


def segments_of(
    recording: Recording, signal: SignalProperties, eye: str | None
) -> Iterator[tuple[GazeSegment, Floats]]:
    """Each segment, in degrees if the geometry is known, with its gaze in the recording's unit."""
    samples, name = recording.samples, name_of(recording)
    time = samples["time"].to_numpy()
    gaze = gaze_of(samples, eye, name)
    validity = _validity(samples, gaze, name)
    np.copyto(gaze, np.nan, where=validity != Validity.SEEN.value)
    if (noise := gaze_noise(recording, gaze, name)).any():
        gaze[:, noise], validity[noise] = np.nan, Validity.NOT_SEEN
    block = samples["block"].rle_id().to_numpy() if "block" in samples.columns else None
    # From a wearer who walks about, a surface's pixels are no fixed part of a degree.
    is_steadied = signal.in_degrees and not eye and "steady_x" in samples.columns
    if is_steadied:
        gaze = np.concatenate([gaze, samples.select("steady_x", "steady_y").to_numpy().T])
    for segment in split_into_segments(time, gaze, validity, block, 1 / signal.rate_hz):
        if is_steadied:
            steady = np.where(segment.seen, segment.gaze[2:], np.nan)
            yield replace(segment, gaze=steady), segment.gaze[:2]
        elif signal.in_degrees:
            yield replace(segment, gaze=_degrees(recording, segment.gaze)), segment.gaze
        else:
            yield segment, segment.gaze


def _evidence(samples: pl.DataFrame) -> Evidence:
    if "state" not in samples.columns:
        return Evidence.LOSS
    return Evidence.LIDS if {"openness", "visible"} & set(samples.columns) else Evidence.STATE


def name_of(recording: Recording) -> str:
    """What messages call it."""
    source = recording.metadata.get("source")
    return str((source.get("name") if isinstance(source, dict) else source) or "The recording")


def eye_states(samples: pl.DataFrame, name: str) -> pl.Series | None:
    """The column `state`, checked, if there is one."""
    if "state" not in samples:
        return None
    states = samples["state"].cast(pl.String)
    if unknown := set(states.drop_nulls().unique()) - set(EyeState):
        raise InputError(
            f"{name}: '{min(unknown)}' in column 'state' is none of {', '.join(EyeState)}. "
            "If the column means something else, rename it."
        )
    return states


def _rate(recording: Recording, name: str) -> float:
    samples = recording.samples
    if samples.is_empty():
        raise InputError(
            f"{name} has no gaze samples to detect events in. If the file holds the tracker's own "
            "events, they are in recording.vendor_events; or export it again with samples."
        )
    if samples["time"].null_count() == len(samples):
        raise InputError(
            f"{name} has no time stamps, as with independent stills, and events need a clock. "
            "If the images are frames of one clip, track them again with their frame rate."
        )
    if not (step := step_of(samples["time"].to_numpy(), recording.has_gaze)):
        raise InputError(f"{name}: time never advances. Check the time column.")
    rate = 1 / step
    if not MIN_RATE_HZ <= rate <= MAX_RATE_HZ:
        raise InputError(
            f"{name}: the stamps give {rate:.3g} samples a second, and detection takes "
            f"{MIN_RATE_HZ} to {MAX_RATE_HZ}. If time is not in seconds, give its `time_unit`."
        )
    return rate


def gaze_of(samples: pl.DataFrame, eye: str | None, name: str) -> Floats:
    """2 x n, with NaN for null."""
    if eye not in (None, "left", "right"):
        raise InputError(f"The eye is '{eye}'. Give left or right, or none for the combined gaze.")
    columns = [f"{eye}_{axis}" if eye else axis for axis in "xy"]
    if not set(columns) <= set(samples.columns):
        raise InputError(f"{name} has no gaze of the {eye} eye on its own. Leave the eye out.")
    gaze = np.empty((2, len(samples)))
    for axis, column in zip(gaze, columns, strict=True):
        floats(samples[column], out=axis)
    return gaze


def _validity(samples: pl.DataFrame, gaze: Floats, name: str) -> Labels:
    validity = np.where(
        np.isfinite(gaze).all(axis=0), np.int8(Validity.SEEN), np.int8(Validity.MISSING)
    )
    if (state := eye_states(samples, name)) is not None:
        # An open eye without gaze did not blink either.
        validity[(validity == Validity.MISSING.value) & state.is_not_null().to_numpy()] = (
            Validity.NOT_SEEN
        )
        validity[state.eq_missing(EyeState.NOT_SEEN.value).to_numpy()] = Validity.NOT_SEEN
        validity[state.eq_missing(EyeState.CLOSED.value).to_numpy()] = Validity.CLOSED
    elif "openness" in samples.columns and samples["openness"].dtype.is_numeric():
        openness = samples["openness"].cast(pl.Float64).fill_nan(None)
        shut = (openness < _SHUT_SHARE * (openness.quantile(0.9) or 0)).fill_null(False)
        validity[(validity == Validity.MISSING.value) & shut.to_numpy()] = Validity.CLOSED
    if "state" not in samples.columns:
        validity[flagged_blinks(samples)] = Validity.CLOSED
    validity[unplaced(samples)] = Validity.NOT_SEEN
    return validity


def unplaced(samples: pl.DataFrame) -> Booleans:
    """Where gaze from glasses has no place on their surface, which says nothing of the eyes."""
    if not {"surface_found", "scene_x"} <= set(samples.columns):
        return np.zeros(len(samples), dtype=bool)
    beyond = pl.col("x").is_null() & pl.col("scene_x").is_not_null()
    return samples.select(~pl.col("surface_found").cast(bool) | beyond).to_series().to_numpy()


def _degrees(recording: Recording, gaze: Floats) -> Floats:
    degrees = np.empty_like(gaze)
    for start in range(0, gaze.shape[1], AT_ONCE):
        part = np.s_[:, start : start + AT_ONCE]
        degrees[part] = recording.to_degrees(gaze[part].T).T
    return degrees


def window_span(time: Floats, step: float, window_s: float) -> int:
    """The number of steps nearest to the window: at least one, if there are two samples."""
    return min(max(round(window_s / step), 1), len(time) - 1)


def speed_ahead(time: Floats, gaze: Floats, step: float, span: int) -> Floats:
    """The speed from each sample to the one `span` later.

    Stamps that nearly coincide count as half their usual distance apart: the rest is jitter.
    """
    distance = length(gaze[:, span:] - gaze[:, :-span])
    distance /= np.maximum(time[span:] - time[:-span], span * step / 2)
    return distance


def speed(time: Floats, gaze: Floats, step: float, window_s: float) -> Floats:
    """Each sample's speed over the window around it. The shortest runs to the next sample."""
    span = window_span(time, step, window_s)
    if span == 0:
        return np.zeros(len(time))
    return np.pad(speed_ahead(time, gaze, step, span), (span // 2, span - span // 2), mode="edge")
