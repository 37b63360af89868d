"""All that the detectors find in one EOG recording."""

import warnings
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import polars as pl
import polars.selectors as cs

from gazelab.core.errors import GazelabWarning, InputError
from gazelab.core.intervals import true_runs
from gazelab.core.provenance import provenance
from gazelab.core.recording.eog import Eog
from gazelab.fatigue.eog import blinks, rapid, slow
from gazelab.fatigue.eog.channel import LOW_PASS_HZ, Channel

SHORTEST_S = 2.0
IN_MICROVOLTS = cs.matches(r"_uv(2?_s)?$")
_POLARITIES = {None: None, "up": 1, "down": -1}


@dataclass(frozen=True, eq=False)
class Movements:
    """All that the detectors find in one EOG. Make it with `Movements.of(eog)`.

    Attributes:
        eog: The signal.
        blinks: A row each, with `onset`, `peak` and `offset` in seconds, as in the next three.
        slow: Slow movements by the wavelet method.
        slow_fourier: The same by a sliding spectrum.
        rapid: Saccades.
        lost: `onset` and `offset` of the stretches with no signal.
        polarity: The way that blinks point: "up" or "down".
        high_pass_hz: For each channel, the cut-off of the high-pass that was undone, or 0.
    """

    eog: Eog
    blinks: pl.DataFrame
    slow: pl.DataFrame
    slow_fourier: pl.DataFrame
    rapid: pl.DataFrame
    lost: pl.DataFrame
    polarity: str | None
    high_pass_hz: tuple[float, ...]

    @classmethod
    def of(cls, eog: Eog, polarity: str | None = None) -> Self:
        """The polarity is found from the blinks' shapes unless it is given."""
        if polarity not in _POLARITIES:
            raise InputError(f"The polarity is '{polarity}'. Give up or down, as blinks point.")
        start, end = eog.span
        if end - start < SHORTEST_S:
            raise InputError(
                f"{eog.name} lasts {end - start:.3g} s, which is too short to tell eye movements "
                f"from noise. Give at least {SHORTEST_S:g} s, or check `rate_hz`."
            )
        channels = [Channel.of(eog, samples) for samples in eog.channels]
        lost = np.any([channel.lost for channel in channels], axis=0)
        if lost.all():
            raise InputError(f"{eog.name} has no stretch with a signal. Check the electrodes.")
        # One observed time for both channels, or the rates of events would be over the wrong one.
        channels = [replace(channel, lost=lost) for channel in channels]
        clock, blinked = channels[0], blinks.no_blinks()
        if eog.vertical is not None:
            blinked, sign = blinks.find_blinks(clock, _POLARITIES[polarity])
            polarity = ("up" if sign > 0 else "down") if len(blinked) else None
        saccades = rapid.find_rapid(channels, blinked)
        rolling = slow.SlowSignal.of(channels[-1], blinked, saccades)
        gaps = pl.DataFrame([*map(clock.time, true_runs(lost))], ["onset", "offset"], orient="col")
        wavelet, fourier = rolling.find_slow("wavelet"), rolling.find_slow("fourier")
        undone = tuple(round(channel.high_pass_hz, 3) for channel in channels)
        return cls(eog, blinked, wavelet, fourier, saccades, gaps, polarity, undone)

    def in_known_units(self, table: pl.DataFrame) -> pl.DataFrame:
        """The table with its sizes emptied if they would not be in microvolts."""
        if self.eog.in_microvolts:
            return table
        warnings.warn(
            f"{self.eog.name} does not state its unit, so amplitudes, velocities and energies are "
            "left empty. Times and counts need no unit. Give it with `unit` (V, mV, uV or nV).",
            GazelabWarning,
            stacklevel=3,
        )
        return table.with_columns(IN_MICROVOLTS * None)

    @property
    def text(self) -> str:
        """What was analysed, for a user to check."""
        seconds, lost = np.ptp(self.eog.span), (self.lost["offset"] - self.lost["onset"]).sum()
        blinks_point = f"Blinks point {self.polarity}." if self.polarity else "No blink was found."
        if self.eog.vertical is None:
            blinks_point = "Blinks need a vertical channel."
        text = f"{seconds:.1f} s at {self.eog.rate_hz:.6g} Hz, {lost:.1f} s of it lost."
        if hertz := max(self.high_pass_hz):
            text += f" A high-pass of about {hertz:.1g} Hz was undone."
        return f"{text} {blinks_point}"

    @property
    def provenance(self) -> dict[str, Any]:
        parameters = {
            **{name: self.eog.metadata.get(name) for name in ("source", "vertical", "horizontal")},
            "rate_hz": self.eog.rate_hz,
            "polarity": self.polarity,
            "high_pass_undone_hz": self.high_pass_hz,
            "low_pass_hz": LOW_PASS_HZ,
            "closing_sd": blinks.CLOSING_SD,
            "opening_sd": blinks.OPENING_SD,
            "slow_band_hz": slow.BAND_HZ,
            "slow_ratio": slow.RATIO,
            "rapid_false_share": rapid.FALSE_SHARE,
        }
        return provenance(parameters, {})


def as_movements(source: Eog | Movements) -> Movements:
    return Movements.of(source) if isinstance(source, Eog) else source


def eog_events(source: Eog | Movements, *, slow_method: str = "wavelet") -> pl.DataFrame:
    """Blinks, and slow and rapid eye movements, in EOG.

    Args:
        source: From `read_eog`, or its `Movements`.
        slow_method: "wavelet" or "fourier".

    Returns:
        A row per event, by onset: `kind` ("blink", "slow" or "rapid"); `onset`, `peak`, `offset`
        and `duration_s`; `amplitude_uv` and `energy_uv2_s`. Blinks also have `closing_s`,
        `closed_s`, `reopening_s`, `interval_s`, `closing_velocity_uv_s` and
        `opening_velocity_uv_s`, and rapid movements `velocity_uv_s`.

    Examples:
        >>> from gazelab.simulate.drowsy import drowsy_session
        >>> "blink" in eog_events(drowsy_session(60).eog)["kind"]
        True
    """
    if slow_method not in ("wavelet", "fourier"):
        raise InputError(
            f"The method for slow movements is '{slow_method}'. Give wavelet or fourier."
        )
    found = as_movements(source)
    kinds = {
        "blink": found.blinks,
        "slow": found.slow if slow_method == "wavelet" else found.slow_fourier,
        "rapid": found.rapid,
    }
    duration = (pl.col("offset") - pl.col("onset")).alias("duration_s")
    tables = [
        table.select(pl.lit(kind).alias("kind"), "onset", "peak", "offset", duration).hstack(
            table.drop("onset", "peak", "offset")
        )
        for kind, table in kinds.items()
    ]
    events = pl.concat(tables, how="diagonal").sort("onset", maintain_order=True)
    return found.in_known_units(events.with_columns(cs.float().round(6)))
