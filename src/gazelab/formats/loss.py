"""Lost gaze that a file does not leave empty, known by how the samples behave."""

import math
from collections.abc import Collection

import numpy as np
import polars as pl
from numpy.typing import ArrayLike

from gazelab.core.arrays import AT_ONCE, Booleans, Floats, Integers, quantile
from gazelab.core.errors import InputError, listing
from gazelab.formats.source import Source

_FEWEST_STEPS, _MOST_STEPS = 20, 200_000
_FEWEST_STILL = 60
_FALSE_ALARMS = 1e-3
_JUMP_STEPS = 10
_GOOD_WORDS = "true|yes|y|valid|good|ok|tracked"
_BAD_WORDS = "false|no|n|invalid|bad|lost|missing"
_MOST_CODES = 16
_ROUGHER = 3


def stuck(x: Floats, y: Floats) -> Booleans:
    """Where gaze sits on exactly one value, although the rest of it has noise, or never moves."""
    found, seen = np.zeros(len(x), bool), ~(np.isnan(x) | np.isnan(y))
    x = x[seen]  # One at a time, so that each frees its original.
    y = y[seen]
    edges, steps = _runs_of_one_position(x, y)
    starts, lengths = edges[:-1], np.diff(edges)

    def positions(runs: slice | np.ndarray) -> np.ndarray:
        return np.stack([x[starts[runs]], y[starts[runs]]], axis=1).view(complex)[:, 0]

    if len(lengths) == 1:
        found[seen] = lengths[0] >= _FEWEST_STILL
        return found
    if not _has_noise(np.diff(positions(slice(_MOST_STEPS + 2))), lengths):
        return found
    entered, sizes, left = steps[:-1], steps[1:-1], steps[1:]
    jump = _JUMP_STEPS * quantile(sizes[:: len(sizes) // 100_000 + 1])
    held, apart = lengths >= _too_long(lengths, sizes), (entered > jump) & (left > jump)
    # A code for a short loss is reached by a jump, left by the jump back, and comes again.
    spikes = np.flatnonzero(apart[1:-1]) + 1
    reach = np.minimum(entered[spikes], left[spikes])
    spikes = spikes[np.abs(positions(spikes + 1) - positions(spikes - 1)) < reach / 2]
    codes, visits = np.unique(positions(spikes), return_counts=True)
    codes = np.r_[codes[visits >= max(3, len(spikes) / 10)], positions(held & apart)]
    lost = held.copy()
    lost[spikes] |= np.isin(positions(spikes), codes)
    if lost.any():
        rows, kept = np.repeat(lost, lengths), starts[held & (entered <= jump)]
        # A tracker that holds its last true sample gave that one rightly.
        rows[kept[x[kept] != y[kept]]] = False
        found[seen] = rows
    return found


def _runs_of_one_position(x: Floats, y: Floats) -> tuple[Integers, Floats]:
    """The edges of the runs, and the distance that gaze moves at each: infinite at the ends."""
    steps = np.full(len(x) + 1, np.inf)
    for start in range(0, len(x) - 1, AT_ONCE):
        across, down = (np.diff(axis[start : start + AT_ONCE + 1]) for axis in (x, y))
        with np.errstate(over="ignore"):
            np.sqrt(across * across + down * down, out=steps[1:-1][start : start + AT_ONCE])
    moves = steps > 0
    return np.flatnonzero(moves).astype(np.int32), steps[moves]


def _has_noise(steps: np.ndarray, lengths: np.ndarray) -> bool:
    """Noise turns back often. Filtered gaze rests, and moves one way in its saccades."""
    if len(lengths) <= 2:
        return False
    brief = lengths[1:-1][:_MOST_STEPS] <= 2 * _median(lengths)
    if np.count_nonzero(brief) < _FEWEST_STEPS:
        return False
    first, second = steps[:-1][brief], steps[1:][brief]
    turns = (first.real * second.real < 0) | (first.imag * second.imag < 0)
    return bool(turns.mean() > 0.15)


def _too_long(lengths: np.ndarray, sizes: Floats) -> float:
    """How many equal samples in a row neither rounding nor a repeating source would give."""
    usual = _median(lengths)
    longer = (np.count_nonzero(lengths > usual) + 1) / (len(lengths) + 2)
    # Gaze repeats more in some fixations than on average, and far more if rounding hides its noise.
    margin = 1.5 if quantile(sizes[:_MOST_STEPS]) >= 1.9 * sizes.min() else 15
    return margin * usual * (1 + math.log(_FALSE_ALARMS / len(lengths)) / math.log(longer))


def _median(lengths: np.ndarray) -> float:
    """Most runs are of one sample, and a count is far quicker than a sort."""
    return 1.0 if 2 * np.count_nonzero(lengths == 1) > len(lengths) else float(np.median(lengths))


def placeholders(x: pl.Series, y: pl.Series, in_degrees: bool) -> pl.Series:
    """Positions that stand for loss even if they come once: off any screen, or in its corner."""
    corner = (x == y) & x.is_in([0.0, -1.0])
    far = (x == y) & ~x.is_between(-999, 9999, closed="none")
    if in_degrees or not corner.any():
        return far.fill_null(False)
    # Gaze that lies about the origin may well hit it.
    others = (axis.filter(~corner & ~far).quantile(0.2) for axis in (x, y))
    return (far | (corner & all((low or 0) > 0 for low in others))).fill_null(False)


def invalid_rows(
    source: Source, flags: pl.Series, x: Floats, y: Floats, good: Collection[str] = ()
) -> pl.Series:
    """The rows that a validity column marks as lost, if its meaning agrees with those rows.

    `good` are the codes that the format has for tracked gaze. Without them, the usual meanings
    are tried. `x` and `y` are NaN where gaze is lost already.
    """
    codes = codes_of(flags)
    found = sorted(codes.drop_nulls().unique().head(_MOST_CODES + 1))
    if len(found) > _MOST_CODES and not good:  # A grade, not a code.
        return (codes == "0").fill_null(False)
    is_stated = bool(good) or all(_is(f"{_GOOD_WORDS}|{_BAD_WORDS}", code) for code in found)
    if len(found) < 2 and not is_stated:
        return codes.is_null() & False
    good = set(good) or _usually_good(found)
    bad = (~codes.is_in(list(good))).fill_null(False)
    roughness = _roughness(codes, x, y)
    best = min(roughness.values(), default=math.inf)
    poor = {code for code, value in roughness.items() if value > _ROUGHER * best}
    best_good, best_bad = (
        min((value for code, value in roughness.items() if (code in good) == side), default=None)
        for side in (True, False)
    )
    is_refuted = best_bad is not None and (best_good or 0) > _ROUGHER * best_bad
    is_refuted &= not is_stated or best_good == math.inf  # A few steps may be small by chance.
    is_borne_out = best_good is not None and (best_bad or math.inf) > _ROUGHER * best_good
    is_usual = 0 < bad.sum() <= len(bad) / 2 or not (poor or bad.any())
    if not is_refuted and (is_stated or is_usual or (is_borne_out and bad.any())):
        return bad
    if poor and not is_stated:
        return codes.is_in(list(poor)).fill_null(False)
    raise InputError(
        f"{source.path}: the samples do not show which codes of column '{flags.name}' "
        f"({listing(found)}) mean that gaze was tracked. Name them after a colon, as in "
        f"`columns={ {'valid': f'{flags.name}:{found[-1]}'} }`, and join several with +."
    )


def codes_of(flags: pl.Series) -> pl.Series:
    """Flags in one spelling: lower case, `1` for `1.0`, and null for an empty cell."""
    text = flags.cast(pl.String)
    spellings = text.unique().drop_nulls()
    usual = spellings.str.to_lowercase().str.replace(r"[.,]0*$", "")
    usual = usual.replace(["", "-", "na", "n/a", "nan"], None)
    return text.replace_strict(spellings, usual, default=None, return_dtype=pl.String)


def _is(pattern: str, code: str) -> bool:
    return code in pattern.split("|")


def _usually_good(found: list[str]) -> set[str]:
    if "0" in found and {*found} <= {*"01234"} and {*found} & {*"234"}:
        return {"0", "1"}  # Tobii's grades, from 0 to 4.
    positive = {code for code in found if code.isdecimal() and code != "0"}
    return positive or {code for code in found if _is(f"0|{_GOOD_WORDS}", code)}


def _roughness(codes: pl.Series, x: Floats, y: Floats) -> dict[str, float]:
    """By code, the usual step between its samples. It is infinite if they are empty or still."""
    step = pl.Series(np.hypot(np.diff(x, prepend=np.nan), np.diff(y, prepend=np.nan)))
    rows = pl.DataFrame({"code": codes, "step": step.fill_nan(None), "empty": np.isnan(x + y)})
    within = pl.col("step").filter("goes_on")
    facts = (
        rows.with_columns(goes_on=pl.col("code") == pl.col("code").shift())
        .drop_nulls("code")
        .group_by("code")
        .agg(
            dead=(pl.col("empty").mean() > 0.9) | ((within.max() == 0) & (within.count() > 2)),
            step=pl.when(within.count() >= _FEWEST_STEPS / 2).then(
                within.filter(within > 0).median()
            ),
        )
    )
    return {code: math.inf if dead else step for code, dead, step in facts.rows() if dead or step}


def stalls(times: ArrayLike, shortest: float, usual_step: float) -> list[Floats]:
    """For each gap of over `shortest`, when a camera that had not stalled would have seen.

    Lost samples at these times make the gap count as loss, and not as a pause in the recording.
    """
    times = np.asarray(times, dtype=float)
    steps = np.diff(times)
    paced = steps[(steps > 0) & (steps <= shortest)]
    step = max(float(np.median(paced)), usual_step / 2) if len(paced) else usual_step
    return [
        np.arange(times[at] + step, times[at + 1] - step / 2, step)
        for at in np.flatnonzero(steps > shortest)
    ]
