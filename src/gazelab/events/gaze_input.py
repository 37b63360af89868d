"""The door to detection: a recording is checked here and becomes traces."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import polars as pl

from gazelab.core.arrays import Floats
from gazelab.core.errors import InputError
from gazelab.core.recording import EyeState, Recording
from gazelab.events.blinks import Evidence, flagged_blinks
from gazelab.events.kinds import Labels
from gazelab.events.noise import gaze_noise
from gazelab.events.trace import Sight, Signal, Trace, split_into_traces, step_of

MIN_RATE_HZ = 4
MAX_RATE_HZ = 20_000
# Gaze that is missing while the lids are less than half as open as usual is a closed eye.
_SHUT_SHARE = 0.5
_CONVERTED_AT_ONCE = 2**18


def signal_of(recording: Recording) -> Signal:
    """Raises an InputError if the recording has no clock that detection can use."""
    return Signal(
        rate_hz=_rate(recording, _name(recording)),
        in_degrees=recording.has_degrees,
        head_mounted=bool(recording.metadata.get("head_mounted")),
        blinks_by=_evidence(recording.samples),
    )


def traces_of(
    recording: Recording, signal: Signal, eye: str | None
) -> Iterator[tuple[Trace, Floats]]:
    """Each trace, in degrees if the geometry is known, with its gaze in the recording's unit."""
    samples, name = recording.samples, _name(recording)
    time = samples["time"].to_numpy()
    gaze = _gaze(samples, eye, name)
    sight = _sight(samples, gaze, name)
    gaze[:, sight != Sight.SEEN.value] = np.nan
    noise = gaze_noise(recording, gaze, name)
    gaze[:, noise], sight[noise] = np.nan, Sight.NOT_SEEN
    block = samples["block"].rle_id().to_numpy() if "block" in samples.columns else None
    for trace in split_into_traces(time, gaze, sight, block, 1 / signal.rate_hz):
        if signal.in_degrees:
            yield replace(trace, gaze=_degrees(recording, trace.gaze)), trace.gaze
        else:
            yield trace, trace.gaze


def _evidence(samples: pl.DataFrame) -> Evidence:
    if "state" not in samples.columns:
        return Evidence.LOSS
    return Evidence.LIDS if {"openness", "visible"} & set(samples.columns) else Evidence.STATE


def _name(recording: Recording) -> str:
    source = recording.metadata.get("source")
    return source if isinstance(source, str) else "The recording"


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
            "If the images are frames of one clip, track them again with --fps."
        )
    if not (step := step_of(samples["time"].to_numpy(), recording.has_gaze)):
        raise InputError(f"{name}: time never advances. Check the time column.")
    rate = 1 / step
    if not MIN_RATE_HZ <= rate <= MAX_RATE_HZ:
        raise InputError(
            f"{name}: the stamps give {rate:.3g} samples a second, and detection takes "
            f"{MIN_RATE_HZ} to {MAX_RATE_HZ}. If time is not in seconds, give its --time-unit."
        )
    return rate


def _gaze(samples: pl.DataFrame, eye: str | None, name: str) -> Floats:
    if eye not in (None, "left", "right"):
        raise InputError(f"The eye is '{eye}'. Give left or right, or none for the combined gaze.")
    columns = [f"{eye}_{axis}" if eye else axis for axis in "xy"]
    if not set(columns) <= set(samples.columns):
        raise InputError(f"{name} has no gaze of the {eye} eye on its own. Leave the eye out.")
    return np.stack([samples[column].cast(pl.Float64).to_numpy() for column in columns])


def _sight(samples: pl.DataFrame, gaze: Floats, name: str) -> Labels:
    sight = np.where(np.isfinite(gaze).all(axis=0), np.int8(Sight.SEEN), np.int8(Sight.MISSING))
    if "state" in samples.columns:
        state = samples["state"].cast(pl.String)
        if unknown := set(state.drop_nulls().unique()) - set(EyeState):
            raise InputError(
                f"{name}: '{min(unknown)}' in column 'state' is none of {', '.join(EyeState)}. "
                "If the column means something else, rename it."
            )
        # An open eye without gaze did not blink either.
        sight[(sight == Sight.MISSING.value) & state.is_not_null().to_numpy()] = Sight.NOT_SEEN
        sight[state.eq_missing(EyeState.NOT_SEEN.value).to_numpy()] = Sight.NOT_SEEN
        sight[state.eq_missing(EyeState.CLOSED.value).to_numpy()] = Sight.CLOSED
    elif "openness" in samples.columns and samples["openness"].dtype.is_numeric():
        openness = samples["openness"].cast(pl.Float64).fill_nan(None)
        shut = (openness < _SHUT_SHARE * (openness.quantile(0.9) or 0)).fill_null(False)
        sight[(sight == Sight.MISSING.value) & shut.to_numpy()] = Sight.CLOSED
    if "state" not in samples.columns:
        sight[flagged_blinks(samples)] = Sight.CLOSED
    return sight


def _degrees(recording: Recording, gaze: Floats) -> Floats:
    degrees = np.empty_like(gaze)
    for start in range(0, gaze.shape[1], _CONVERTED_AT_ONCE):
        part = np.s_[:, start : start + _CONVERTED_AT_ONCE]
        degrees[part] = recording.to_degrees(gaze[part].T).T
    return degrees
