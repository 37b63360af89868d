"""An electro-oculogram: one or two evenly sampled channels, checked once, at the door."""

import math
import warnings
from collections.abc import Mapping
from dataclasses import InitVar, dataclass, field
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import ArrayLike, NDArray

from gazelab.core.errors import GazelabWarning, InputError
from gazelab.core.recording.tables import conform

Signal = NDArray[np.float32]
"""Single precision holds any amplifier's 24 bits, and ten hours in half the memory."""

RATES_HZ = (25.0, 50_000.0)
_FLAT_S = 2.0
_RAIL_S = 0.02
_MOST_CLIPPED = 0.05


@dataclass(frozen=True, eq=False)
class Eog:
    """The vertical and horizontal channels of an electro-oculogram.

    Sample `k` of a channel is at `start_s + k / rate_hz`, and lost samples are NaN.

    The unit is microvolts. Without `in_microvolts` it is unknown: events are found all the same,
    and their sizes are left empty. `messages` has the markers' `time` and `text`.

    A channel that is flat or often clipped is refused. With `skip_clipped`, or where it is rare,
    a clipped stretch counts as lost.
    """

    vertical: Signal | None
    horizontal: Signal | None
    rate_hz: float
    start_s: float = 0.0
    in_microvolts: bool = True
    messages: pl.DataFrame = field(default_factory=pl.DataFrame)
    metadata: Mapping[str, Any] = field(default_factory=dict)
    skip_clipped: InitVar[bool] = False

    def __post_init__(self, skip_clipped: bool) -> None:
        check_rate(self.rate_hz, self.name)
        for role in ("vertical", "horizontal"):
            if (values := getattr(self, role)) is not None:
                label = f"{self.name}: channel '{self.metadata.get(role) or role}'"
                object.__setattr__(self, role, usable(values, self.rate_hz, label, skip_clipped))
        if len({len(channel) for channel in self.channels}) != 1:
            raise InputError(
                f"{self.name} needs a vertical channel, a horizontal one, or both of one length."
            )
        object.__setattr__(self, "messages", conform("messages", self.messages))

    @property
    def name(self) -> str:
        return str(self.metadata.get("source") or "The EOG")

    @property
    def channels(self) -> list[Signal]:
        return [channel for channel in (self.vertical, self.horizontal) if channel is not None]

    @property
    def span(self) -> tuple[float, float]:
        return self.start_s, self.start_s + len(self.channels[0]) / self.rate_hz


def check_rate(rate_hz: float, name: str) -> None:
    if not RATES_HZ[0] <= rate_hz <= RATES_HZ[1]:
        raise InputError(
            f"{name} has {rate_hz:g} samples a second, and EOG needs {RATES_HZ[0]:g} to "
            f"{RATES_HZ[1]:g}. Check `rate_hz` and the unit of time."
        )


def usable(values: ArrayLike, rate_hz: float, label: str, skip_clipped: bool) -> Signal:
    """One channel with NaN wherever it stands still or sits at the amplifier's limit."""
    with np.errstate(over="ignore"):
        signal = np.array(values, dtype=np.float32)
    signal[np.isinf(signal)] = np.nan
    if signal.ndim != 1 or np.isnan(signal).all():
        raise InputError(f"{label} holds no row of numbers. Choose another channel.")
    limits = np.nanmin(signal), np.nanmax(signal)
    repeats = np.flatnonzero(np.diff(signal[1:] == signal[:-1], prepend=False, append=False))
    starts, stops = repeats[::2], repeats[1::2] + 1
    flat = stops - starts >= _FLAT_S * rate_hz
    clipped = np.isin(signal[starts], limits) & (stops - starts >= max(3, _RAIL_S * rate_hz))
    known = np.count_nonzero(~np.isnan(signal))
    if limits[0] == limits[1] or (stops - starts)[flat].sum() > 0.95 * known:
        raise InputError(f"{label} is flat. Check the electrode, or choose another channel.")

    clipped_s, minutes = (stops - starts)[clipped].sum() / rate_hz, known / rate_hz / 60
    # Many short stretches are the tops of blinks, whose size and timing would come out wrong.
    often = clipped.sum() >= max(5, minutes / 2) or clipped_s > _MOST_CLIPPED * 60 * minutes
    if often and not skip_clipped:
        raise InputError(
            f"{label} is clipped: it stays at its limit {clipped.sum()} times, {clipped_s:.3g} s "
            "in all. Record with less gain, or leave those stretches out with `skip_clipped`."
        )
    lost = flat | (clipped & (clipped_s >= 0.25))
    for start, stop in zip(starts[lost], stops[lost], strict=True):
        signal[start:stop] = np.nan
    if lost.any():
        seconds = math.fsum(stops[lost] - starts[lost]) / rate_hz
        warnings.warn(
            f"{label} is flat or clipped for {seconds:.3g} s, which count as lost.",
            GazelabWarning,
            stacklevel=4,
        )
    return signal
