"""A row of EOG features for each window, with the PERCLOS that a model should learn from them."""

import numpy as np
import polars as pl

from gazelab.core.arrays import Floats
from gazelab.core.errors import InputError
from gazelab.core.recording import Recording
from gazelab.core.recording.eog import Eog
from gazelab.events.blinks import LONGEST_BLINK_S
from gazelab.fatigue.closure import eye_closure
from gazelab.fatigue.eog.alignment import Alignment, align
from gazelab.fatigue.eog.movements import Movements, as_movements
from gazelab.fatigue.perclos import perclos_in
from gazelab.fatigue.windows import Windows, mean_in, ratio, sum_in, time_in

MIN_VALID = 0.5


def eog_features(
    source: Eog | Movements,
    eyes: Recording | None = None,
    *,
    windows: Windows | None = None,
    definition: str | None = None,
    alignment: Alignment | None = None,
    person: str | None = None,
) -> pl.DataFrame:
    """EOG features in sliding windows, with the PERCLOS that a model should learn from them.

    Args:
        source: From `read_eog`, or its `Movements`.
        eyes: An eye tracker's recording of the same sitting.
        windows: By default 60 s every 10 s. Features have the same sliding average as the label.
        definition: Of PERCLOS, as in `eye_closure`.
        alignment: Of the two clocks. By default found by `align`.
        person: Whose session it is.

    Returns:
        A row per window: `onset` and `offset` on the EOG's clock, the `valid` share, `smooth_s`,
        and the features, whose names end in their units. They are null where under half of the
        window has a signal. With `eyes`, also `perclos`, `smoothed` (the label), `perclos_valid`
        and `definition`.

    Examples:
        >>> from gazelab.simulate.drowsy import drowsy_session
        >>> eog_features(drowsy_session(80).eog).select("onset", "blink_rate_per_min").shape
        (3, 2)
    """
    windows = windows or Windows()
    eog = source if isinstance(source, Eog) else source.eog
    table = windows.over(*eog.span, eog.name)
    found = as_movements(source)
    seen_s = windows.length_s - time_in(table, *found.lost)
    valid = (seen_s / windows.length_s).clip(0, 1).round(9)
    if not (valid >= MIN_VALID).any():
        raise InputError(f"{eog.name} has a signal in under half of every window. Check the leads.")
    measures = _blink_features(table, found.blinks, seen_s) if eog.vertical is not None else {}
    measures |= _movement_features(table, found, seen_s)
    columns = [
        _smoothed(name, np.where(valid >= MIN_VALID, values, np.nan), windows)
        for name, values in measures.items()
    ]
    table = table.with_columns(pl.Series("valid", valid), smooth_s=float(windows.smooth_s))
    if person is not None:
        table = table.with_columns(person=pl.lit(person))
    if eyes is not None:
        clocks = alignment or align(found, eyes, definition=definition)
        table = table.hstack(_label(table, eyes, definition, clocks, windows, eog.name))
    return found.in_known_units(table.hstack(columns))


def _blink_features(table: pl.DataFrame, blinks: pl.DataFrame, seen_s: Floats) -> dict[str, Floats]:
    each = {name: blinks[name].to_numpy() for name in blinks.columns}
    onset, peak, offset = each["onset"], each["peak"], each["offset"]
    duration, closing, reopening = offset - onset, each["closing_s"], each["reopening_s"]

    def mean(values: Floats) -> Floats:
        return mean_in(table, peak, values)

    def spread(values: Floats) -> Floats:
        return np.sqrt(np.maximum(mean(values**2) - mean(values) ** 2, 0))

    def share(part: float) -> Floats:
        """Of time from so far into the closing until so far before the end of the reopening."""
        return ratio(time_in(table, onset + part * closing, offset - part * reopening), seen_s)

    return {
        "blink_rate_per_min": 60 * ratio(sum_in(table, peak), seen_s),
        "long_blink_rate_per_min": 60
        * ratio(sum_in(table, peak[duration > LONGEST_BLINK_S]), seen_s),
        "blink_share": share(0),
        "half_closed_share": share(0.5),
        "closed_share": share(1),
        "blink_duration_s": mean(duration),
        "blink_duration_sd_s": spread(duration),
        "closing_s": mean(closing),
        "closed_s": mean(each["closed_s"]),
        "reopening_s": mean(reopening),
        "blink_interval_s": mean(each["interval_s"]),
        "blink_interval_sd_s": spread(each["interval_s"]),
        "closing_pace_s": mean(each["amplitude_uv"] / each["closing_velocity_uv_s"]),
        "opening_pace_s": mean(each["amplitude_uv"] / each["opening_velocity_uv_s"]),
        "blink_amplitude_uv": mean(each["amplitude_uv"]),
        "closing_velocity_uv_s": mean(each["closing_velocity_uv_s"]),
        "opening_velocity_uv_s": mean(each["opening_velocity_uv_s"]),
        "blink_energy_uv2_s": mean(each["energy_uv2_s"]),
    }


def _movement_features(table: pl.DataFrame, found: Movements, seen_s: Floats) -> dict[str, Floats]:
    rapid = found.rapid
    return {
        "slow_share_wavelet": ratio(time_in(table, *found.slow["onset", "offset"]), seen_s),
        "slow_share_fourier": ratio(time_in(table, *found.slow_fourier["onset", "offset"]), seen_s),
        "rapid_rate_per_min": 60 * ratio(sum_in(table, rapid["peak"]), seen_s),
        "rapid_duration_s": mean_in(table, rapid["peak"], rapid["offset"] - rapid["onset"]),
        "rapid_velocity_uv_s": mean_in(table, rapid["peak"], rapid["velocity_uv_s"]),
        "rapid_energy_uv2_s": mean_in(table, rapid["peak"], rapid["energy_uv2_s"]),
    }


def _smoothed(name: str, values: Floats, windows: Windows) -> pl.Series:
    return pl.Series(name, windows.smooth(values).clip(0).round(9), nan_to_null=True)


def _label(
    table: pl.DataFrame,
    eyes: Recording,
    definition: str | None,
    clocks: Alignment,
    windows: Windows,
    name: str,
) -> pl.DataFrame:
    closure = eye_closure(eyes, definition)
    theirs = pl.DataFrame({edge: clocks.tracker_time(table[edge]) for edge in ("onset", "offset")})
    label = perclos_in(closure, theirs, min_valid=MIN_VALID)
    if not label["perclos"].count():
        first, last = clocks.tracker_time([table["onset"][0], table["offset"][-1]])
        raise InputError(
            f"The clocks do not overlap for half a window: {name} runs from {first:.6g} to "
            f"{last:.6g} s on the tracker's clock, and {closure.name} from {closure.span[0]:.6g} "
            f"to {closure.span[1]:.6g} s. Check that they are one session, and any `offset_s`."
        )
    smoothed = _smoothed("smoothed", label["perclos"].to_numpy(), windows)
    return label.select("perclos", smoothed, pl.col("valid").alias("perclos_valid"), "definition")
