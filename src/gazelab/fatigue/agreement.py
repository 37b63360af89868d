"""How well two sources of PERCLOS agree on one recording: the paper's validation."""

import math
from dataclasses import dataclass

import numpy as np
import polars as pl

from gazelab.core.arrays import Floats
from gazelab.core.errors import InputError
from gazelab.core.recording import Recording
from gazelab.fatigue.closure import Closure, as_closure
from gazelab.fatigue.perclos import MIN_VALID, perclos_in
from gazelab.fatigue.windows import Windows, time_in

_TICK_S = 0.05
_MOST_TICKS = 4_000_000
_CLEAR_MATCH = 0.5  # correlation of the two closure signals
_LEAST_SHARED_CLOSURES = 5
_LEAST_WINDOWS = 3


@dataclass(frozen=True, eq=False)
class Agreement:
    """How well two records of PERCLOS agree.

    Attributes:
        table: `onset` and `offset` on the first clock, and each PERCLOS: `first`, `second`.
        names: Of the two, with their definitions.
        r: Pearson's. None if a source is constant or there are under three windows.
        bias: The mean of second minus first.
        limits: Bland and Altman's 95% limits of agreement.
        mean_absolute_difference: Between the two.
        independent_windows: The sample size to judge by, since overlapping windows are near copies.
        offset_s: The first clock's time when the second reads zero.
        aligned_by: "as given", "by shared closures" or "assumed".
    """

    table: pl.DataFrame
    names: tuple[str, str]
    r: float | None
    bias: float
    limits: tuple[float, float]
    mean_absolute_difference: float
    independent_windows: int
    offset_s: float
    aligned_by: str

    def __str__(self) -> str:
        r = "undefined" if self.r is None else f"{self.r:.3f}"
        return (
            f"{self.names[1]} against {self.names[0]}: r = {r} over {len(self.table)} windows, of "
            f"which {self.independent_windows} do not overlap. The difference is {self.bias:+.3f} "
            f"on average (95% limits {self.limits[0]:+.3f} to {self.limits[1]:+.3f}). The second "
            f"clock starts at {self.offset_s:.2f} s on the first ({self.aligned_by})."
        )


def agreement(
    first: Recording | Closure,
    second: Recording | Closure,
    windows: Windows | None = None,
    *,
    offset_s: float | None = None,
    min_valid: float = MIN_VALID,
) -> Agreement:
    """Compare PERCLOS, unsmoothed, in the windows that both sources observed.

    Args:
        first: A recording, or its `eye_closure`.
        second: Another of the same sitting.
        windows: By default 60 s every 10 s.
        offset_s: The first clock's time when the second reads zero. By default the closures that
            both show decide. If those give no clear match, the two are taken to start together.
        min_valid: A window of which either observed a smaller share is left out.
    """
    one, other, windows = as_closure(first, None), as_closure(second, None), windows or Windows()
    aligned_by = "as given"
    if offset_s is None:
        offset_s = _offset_of_shared_closures(one, other)
        aligned_by = "assumed" if offset_s is None else "by shared closures"
        offset_s = offset_s or 0.0
    start = max(one.span[0], other.span[0] + offset_s)
    end = min(one.span[1], other.span[1] + offset_s)
    if not math.isfinite(offset_s) or end <= start:
        raise InputError(
            f"The clocks do not overlap: {one.name} runs from {one.span[0]:g} to {one.span[1]:g} s "
            f"and {other.name} from {other.span[0] + offset_s:g} to {other.span[1] + offset_s:g} s."
            " Give the time at which the second starts as `offset_s`."
        )
    shared = windows.over(start, end, f"The time that {one.name} and {other.name} share")
    table = shared.with_columns(
        first=perclos_in(one, shared, min_valid=min_valid)["perclos"],
        second=perclos_in(other, shared - offset_s, min_valid=min_valid)["perclos"],
    ).drop_nulls()
    if table.is_empty():
        raise InputError(
            f"{one.name} and {other.name} never observe the eyes in the same window. "
            "Check that they are of one sitting, and the offset between their clocks."
        )
    a, b = table["first"].to_numpy(), table["second"].to_numpy()
    varies = len(table) >= _LEAST_WINDOWS and min(np.ptp(a), np.ptp(b)) > 1e-6
    bias, spread = float(np.mean(b - a)), 1.96 * float(np.std(b - a, ddof=min(len(a) - 1, 1)))
    return Agreement(
        table,
        (f"{one.name} ({one.definition})", f"{other.name} ({other.definition})"),
        float(np.corrcoef(a, b)[0, 1]) if varies else None,
        bias,
        (bias - spread, bias + spread),
        float(np.mean(np.abs(b - a))),
        min(int(len(table) * windows.step_s / windows.length_s - 1e-9) + 1, len(table)),
        offset_s,
        aligned_by,
    )


def _offset_of_shared_closures(one: Closure, other: Closure) -> float | None:
    from scipy import signal

    tick = max(_TICK_S, *(np.ptp(closure.span) / _MOST_TICKS for closure in (one, other)))
    a, b = _quick_changes(one, tick), _quick_changes(other, tick)
    if min((np.diff(1 * closure.shut) > 0).sum() for closure in (one, other)) < (
        _LEAST_SHARED_CLOSURES
    ):
        return None
    overlap, power_a, power_b = (
        signal.correlate(x, y, method="fft")
        for x, y in ((a * 0 + 1, b * 0 + 1), (a * a, b * 0 + 1), (a * 0 + 1, b * b))
    )
    match = signal.correlate(a, b, method="fft") / np.sqrt(np.maximum(power_a * power_b, 1e-6))
    match[overlap < min(len(a), len(b)) / 2] = 0
    offsets = signal.correlation_lags(len(a), len(b)) * tick + one.span[0] - other.span[0]
    if match.max() < _CLEAR_MATCH:
        return None
    # Regular closures match at many offsets, and then the smallest is the likeliest.
    peaks = np.flatnonzero((match >= 0.95 * match.max()) & (match >= np.roll(match, 1)))
    peaks = peaks[match[peaks] >= np.roll(match, -1)[peaks]]
    return float(offsets[peaks[np.abs(offsets[peaks]).argmin()]])


def _quick_changes(closure: Closure, tick: float) -> Floats:
    """Closure on a regular grid, less its slow course, which would match at any offset."""
    from scipy import ndimage

    onset = np.arange(*closure.span, tick)
    ticks = pl.DataFrame({"onset": onset, "offset": onset + tick})
    shut = time_in(ticks, closure.onset, closure.offset, closure.shut) / tick
    return np.asarray(shut - ndimage.uniform_filter1d(shut, max(round(3 / tick), 3)))
