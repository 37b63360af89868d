"""Blinks and longer closures in vertical EOG: a closing stroke, and the opening one that answers.

A stroke is a stretch in which the channel moves one way. Every threshold is relative, to the noise
or to the person's own blinks, so no unit is needed.
"""

from collections.abc import Iterator
from dataclasses import dataclass, fields, replace
from typing import Any, Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

from gazelab.core.arrays import Booleans, Floats, Integers
from gazelab.core.intervals import runs
from gazelab.fatigue.eog.channel import RIPPLE, Channel

_EDGE = 0.15  # A stroke begins and ends at this share of its own peak velocity.
SLOW_HZ = 4.0
SLOW_PACE_S = 0.13

# Velocities, in standard deviations of their noise.
CLOSING_SD, OPENING_SD = 5.0, 2.5
_FAINT_SD, _CERTAIN_SD = 3.5, 10.0
LONGEST_CLOSURE_S = 120.0
_NO_FIXATION_S = 0.08  # Between two saccades the eye rests for longer than this.
_LONGEST_PAUSE_S, _REST_S, _VERY_LONG_S = 0.3, 2.0, 20.0
_STANDS_OUT_S = 0.9  # Size over the usual velocity of the waves around
# Amplitude over peak velocity, at 10 Hz. Lids can close as abruptly as eyes turn, but open slower.
_NOISE_PACE_S, _SACCADE_PACE_S, _LID_PACE_S = 0.06, 0.075, 0.092
_LARGEST = 5.0  # times the person's usual blink
MEASURES = (
    *("closing_s", "closed_s", "reopening_s", "interval_s", "amplitude_uv"),
    *("closing_velocity_uv_s", "opening_velocity_uv_s", "energy_uv2_s"),
)


@dataclass(frozen=True, eq=False)
class Strokes:
    """In order of time. `start` and `stop` are the samples at a stroke's two ends.

    `size` is signed. `strength` is the peak velocity in standard deviations of its noise, and
    `speed` is the peak velocity at the paper's 10 Hz, whichever filter found the stroke.
    """

    start: Integers
    stop: Integers
    size: Floats
    strength: Floats
    speed: Floats

    @classmethod
    def of(cls, channel: Channel, least_sd: float) -> Self:
        """Noise breaks a slow stroke into weak pieces, so a second, lower filter finds those."""
        quick = cls._through(channel, channel.smooth, least_sd)
        slow = cls._through(channel, channel.low_passed(SLOW_HZ), least_sd)
        return quick._joined(channel, slow[slow.pace_s > SLOW_PACE_S])

    @classmethod
    def _through(cls, channel: Channel, smooth: Floats, least_sd: float) -> Self:
        velocity = channel.derivative(smooth)
        noise, rising = channel.noise(velocity), velocity > 0
        magnitude = np.abs(velocity, out=velocity)
        starts, stops = runs((magnitude > noise / 2) * (1 + rising.view(np.int8)))
        peaks = np.maximum.reduceat(magnitude, starts)
        strength = peaks / noise[starts]
        chosen = strength >= least_sd
        edges = np.where(chosen, _EDGE * peaks, np.inf).astype(np.float32)
        moving = np.flatnonzero(magnitude >= edges.repeat(stops - starts))
        first = moving[np.searchsorted(moving, starts[chosen])]
        last = np.minimum(moving[np.searchsorted(moving, stops[chosen]) - 1] + 1, len(smooth) - 1)
        speed = peak_between(np.abs(channel.velocity), first, last)
        size = smooth[last] - smooth[first]
        touching = first[1:] - last[:-1] < channel.samples(0.05)
        beside = np.zeros(len(size))
        beside[1:] = np.abs(size[:-1]) * touching
        beside[:-1] = np.maximum(beside[:-1], np.abs(size[1:]) * touching)
        return cls(first, last, size, strength[chosen], speed)[np.abs(size) > RIPPLE * beside]

    def _joined(self, channel: Channel, slow: Self) -> Self:
        """These strokes, with a slow one in place of the pieces that it explains."""
        middles = (self.start + self.stop) / 2
        kept, used = np.ones(len(middles), bool), np.zeros(len(slow.start), bool)
        start, stop, strength = slow.start.copy(), slow.stop.copy(), self.strength.copy()
        spans = zip(*np.searchsorted(middles, [start, stop]).tolist(), strict=True)
        for index, (first, last) in enumerate(spans):
            pieces = self.size[first:last] / slow.size[index]
            if len(pieces) and pieces.max() > 0.85:  # Unbroken, and then the sharper of the two
                whole = first + pieces.argmax()
                strength[whole] = max(strength[whole], slow.strength[index])
                continue
            if len(pieces) and pieces.min() < -0.1:
                continue
            kept[first:last], used[index] = False, True
            # The lower filter smears a stroke into its neighbours.
            start[index] = max(start[index], self.stop[first - 1] if first else 0)
            stop[index] = min([stop[index], *self.start[last : last + 1]])
        size = channel.smooth[stop] - channel.smooth[start]
        used &= (stop > start) & (size * slow.size > 0)
        quick = replace(self, strength=strength)
        parts = quick[kept], replace(slow, start=start, stop=stop, size=size)[used]
        joined = type(self)(
            *(np.concatenate([getattr(part, f.name) for part in parts]) for f in fields(self))
        )
        return joined[np.argsort(joined.start, kind="stable")]

    def spanning(self, channel: Channel, first: Integers, last: Integers) -> Self:
        """One stroke from each `first` stroke to its `last`."""
        start, stop = self.start[first], self.stop[last]
        strength, speed = (
            peak_between(np.append(values, 0), first, last + 1)
            for values in (self.strength, self.speed)
        )
        size = channel.smooth[stop] - channel.smooth[start]
        return type(self)(start, stop, size, strength, speed)

    def __getitem__(self, chosen: NDArray[Any]) -> Self:
        return type(self)(*(getattr(self, field.name)[chosen] for field in fields(self)))

    @property
    def pace_s(self) -> Floats:
        """Amplitude over peak velocity: how long it would take at full speed, in any unit."""
        return np.asarray(np.abs(self.size) / np.maximum(self.speed, 1e-30))


def peak_between(values: Floats, starts: Integers, stops: Integers) -> Floats:
    """The greatest value from each start to its stop. They are in order of time."""
    if not len(starts):
        return np.zeros(0)
    return np.asarray(np.maximum.reduceat(values, np.column_stack([starts, stops]).ravel())[::2])


@dataclass(frozen=True, eq=False)
class _Pairs:
    closing: Strokes
    opening: Strokes
    held_s: Floats

    def __getitem__(self, chosen: Booleans) -> Self:
        return type(self)(self.closing[chosen], self.opening[chosen], self.held_s[chosen])

    @property
    def size(self) -> Floats:
        """A saccade that goes with a blink adds to one stroke and takes from the other."""
        return np.asarray(np.abs(self.closing.size - self.opening.size) / 2)

    @property
    def is_pointed(self) -> Booleans:
        return np.asarray(self.held_s <= _NO_FIXATION_S)


def find_blinks(channel: Channel, polarity: int | None = None) -> tuple[pl.DataFrame, int]:
    """A row per blink, and the sign that blinks have in this channel."""
    strokes = Strokes.of(channel, OPENING_SD)
    options = {
        sign: _pairs(channel, strokes, sign) for sign in ([polarity] if polarity else [1, -1])
    }
    sign = _polarity(options)
    minutes = np.count_nonzero(~channel.lost) / channel.rate_hz / 60
    rises = sign * strokes.size[strokes.strength >= CLOSING_SD]
    pairs = _like_own_blinks(options[sign], rises, minutes)
    return _measures(channel, pairs[_stands_out(channel, pairs)], sign), sign


def no_blinks() -> pl.DataFrame:
    """The empty table, for a recording with no vertical channel."""
    return pl.DataFrame(schema=dict.fromkeys(("onset", "peak", "offset", *MEASURES), pl.Float64))


def _matches(channel: Channel, strokes: Strokes, sign: int) -> Iterator[tuple[int, int, int]]:
    """The first and the last rise of each closing, and the fall that undoes it."""
    sizes = (sign * strokes.size).tolist()
    starts, stops = channel.time(strokes.start).tolist(), channel.time(strokes.stop).tolist()
    rises = np.flatnonzero((sign * strokes.size > 0) & (strokes.strength >= _FAINT_SD))
    for last in map(int, rises):
        for fall in range(last + 1, len(sizes)):
            held = starts[fall] - stops[last]
            if held > LONGEST_CLOSURE_S or sizes[fall] > 0.5 * sizes[last]:
                break
            if -sizes[fall] >= (0.35 if held <= _NO_FIXATION_S else 0.55) * sizes[last]:
                # Heavy lids sink in steps, which one opening undoes together.
                first, spare = last, -1.15 * sizes[fall] - sizes[last]
                while first and 0.2 * sizes[last] < sizes[first - 1] < min(spare, 3 * sizes[last]):
                    if starts[first] - stops[first - 1] > _LONGEST_PAUSE_S:
                        break
                    first -= 1
                    spare -= sizes[first]
                yield first, last, fall
                break


def _pairs(channel: Channel, strokes: Strokes, sign: int) -> _Pairs:
    """The matches that have a shape which lids can make."""
    first, last, fall = np.array([*_matches(channel, strokes, sign)], dtype=int).reshape(-1, 3).T
    closing, opening = strokes.spanning(channel, first, last), strokes[fall]
    pairs = _Pairs(closing, opening, (opening.start - closing.stop) / channel.rate_hz)

    # An amplifier's high-pass turns a saccade into a quick rise that sinks away.
    sinks = (closing.pace_s < _SACCADE_PACE_S) & (opening.speed < 0.25 * closing.speed)
    sinks &= pairs.is_pointed
    moves_gaze = ~pairs.is_pointed & (opening.pace_s < _SACCADE_PACE_S)
    overshoots = np.abs(opening.size) > 3 * np.abs(closing.size)
    # A long closure stays shut: a rise that has drifted back down is not undone a second time.
    sagged = sign * (channel.smooth[closing.stop] - channel.smooth[opening.start])
    drifts = (sagged > 0.7 * sign * closing.size) & (opening.speed < 0.35 * closing.speed)
    unseen = channel.touches_loss(closing.start, opening.stop)
    pairs = pairs[~(sinks | moves_gaze | overshoots | drifts | unseen | _jumps(channel, closing))]
    return pairs[_stays_shut(channel, pairs, sign)]


def _stays_shut(channel: Channel, pairs: _Pairs, sign: int) -> Booleans:
    """The end of one wave and the end of another, seconds later, are no closure."""
    closing, opening, sizes = pairs.closing, pairs.opening, pairs.size
    shut, count = np.ones(len(sizes), bool), channel.samples(_REST_S)
    for at in np.flatnonzero(pairs.held_s > _REST_S):
        before = sign * channel.smooth[: closing.start[at] + 1][-count:]
        hold = sign * channel.smooth[closing.stop[at] : opening.start[at]]
        after = sign * channel.smooth[opening.stop[at] :][:count]
        # Other closures may lie close by, so one lasting step is enough, unless it is very long.
        step = (min if pairs.held_s[at] > _VERY_LONG_S else max)(
            np.median(hold[:count]) - np.quantile(before, 0.3),
            np.median(hold[-count:]) - np.quantile(after, 0.3),
        )
        lowest = hold.min() - min(before[-1], after[0])
        shut[at] = step > 0.5 * sizes[at] and lowest > 0.2 * sizes[at]
    return shut


def _jumps(channel: Channel, strokes: Strokes) -> Booleans:
    """An electrode's pop is complete within 20 ms, and a lid takes at least twice that."""
    lag = channel.samples(0.02)
    steps = np.abs(channel.values - np.roll(channel.values, lag))
    steps[:lag] = 0
    steps -= 2 * channel.noise(steps)
    return np.asarray(peak_between(steps, strokes.start, strokes.stop) > 0.8 * np.abs(strokes.size))


def _polarity(options: dict[int, _Pairs]) -> int:
    """Upside down, the open stretches pair up: those are long, and begin slower than they end."""
    clear = {sign: pairs[pairs.closing.strength >= CLOSING_SD] for sign, pairs in options.items()}
    usual = _usual_size(np.concatenate([pairs.size for pairs in clear.values()]))

    def evidence(sign: int) -> float:
        pairs = clear[sign]
        briskness = np.clip(pairs.closing.speed / pairs.opening.speed, 0.6, 1.6)
        weights = (briskness * np.minimum(pairs.size / usual, 1.5)) ** 2
        return float(np.sum(weights / np.maximum(pairs.held_s, _NO_FIXATION_S)))

    return max(clear, key=evidence)


def _usual_size(sizes: Floats) -> float:
    """A median that is moved neither by many small events nor by a few huge ones."""
    if not len(sizes):
        return np.inf
    weights = np.minimum(sizes, np.quantile(sizes, 0.8, method="lower"))
    return float(np.quantile(sizes, 0.5, weights=weights, method="inverted_cdf"))


def _like_own_blinks(pairs: _Pairs, rises: Floats, minutes: float) -> _Pairs:
    strength, slowly_opened = pairs.closing.strength, pairs.opening.pace_s >= _LID_PACE_S
    examples = (strength >= CLOSING_SD) & (pairs.is_pointed | slowly_opened)
    # Over hours, noise alone passes the closing threshold now and then.
    clear = strength[examples & (strength >= 6) & (pairs.opening.pace_s >= _NOISE_PACE_S)]
    if len(clear) < max(3, minutes / 5) and not (strength[examples] >= _CERTAIN_SD).any():
        return pairs[np.zeros(len(strength), bool)]
    if (examples & pairs.is_pointed).sum() >= examples.sum() / 3:
        examples &= pairs.is_pointed
    usual = _usual_size(pairs.size[examples])
    size = pairs.size / usual
    own_pace = np.median(pairs.opening.pace_s[examples & (size >= 1)])

    # The more a pair looks like something else, the nearer to a full blink it must come.
    closing, opening = pairs.closing, pairs.opening
    abrupt = closing.pace_s < _SACCADE_PACE_S
    doubtful = (strength < CLOSING_SD) | (
        abrupt & ((opening.speed < 0.5 * closing.speed) | (opening.pace_s < _NOISE_PACE_S))
    )
    wave = closing.pace_s > SLOW_PACE_S  # EEG and moving leads make slow waves too.
    pointed = pairs.is_pointed & (size >= np.select([doubtful, wave], [0.7, 0.6], 0.3))
    held = (
        (strength >= CLOSING_SD)
        & (size >= np.where(abrupt, 0.85, 0.6))
        & (opening.pace_s >= min(own_pace, _LID_PACE_S))
    )
    # If most rises of a blink's size are saccades, the held ones are just the slowest of those.
    if (pointed | held).sum() < (rises >= 0.6 * usual).sum() / 3:
        held[:] = False
    # A wide glance, with its corrections, is as slow as a lid, but as often on the way up as down.
    # Where the recording has those that are slow going up, only the opposite shape is a closure.
    glances = ~pairs.is_pointed & (size >= 0.6) & ~slowly_opened & (closing.pace_s >= _LID_PACE_S)
    if glances.sum() >= max(2, held.sum() / 12):
        held &= (size >= 0.8) & (opening.pace_s >= np.maximum(1.5 * closing.pace_s, own_pace))
    chosen = pairs[(pointed | held) & (size <= _LARGEST)]
    # Where two rises lead to one fall, the lids closed with the first.
    earlier = np.maximum.accumulate(np.r_[-1, chosen.opening.start])[:-1]
    return chosen[chosen.closing.start > earlier]


def _stands_out(channel: Channel, pairs: _Pairs) -> Booleans:
    """The eyes rest around a blink, whereas a sleeping brain's large waves come among others."""
    spans = np.column_stack([pairs.closing.start, pairs.opening.stop]).tolist()
    waves = np.abs(channel.derivative(channel.low_passed(SLOW_HZ)))
    for start, stop in spans:
        waves[start : stop + 1] = np.nan
    count, usual = channel.samples(_REST_S), []
    for start, stop in spans:
        around = np.concatenate([waves[:start][-count:], waves[stop:][:count]])
        around = around[~np.isnan(around)]
        usual.append(np.median(around) if len(around) > count / 2 else 0)
    return np.asarray(pairs.size >= _STANDS_OUT_S * np.array(usual))


def _measures(channel: Channel, pairs: _Pairs, sign: int) -> pl.DataFrame:
    closing, opening = pairs.closing, pairs.opening
    onset = np.maximum(closing.start, np.r_[0, opening.stop][:-1])
    reopening = np.maximum(opening.start, closing.stop)
    peaks, energies = [], []
    for start, stop in zip(onset, opening.stop, strict=True):
        shape = sign * channel.smooth[start : stop + 1]
        shape = shape - np.linspace(shape[0], shape[-1], len(shape))
        peaks.append(start + shape.argmax())
        energies.append(shape @ shape / channel.rate_hz)
    # The interval is unknown where blinks may have passed unseen.
    interval = np.diff(channel.time(onset), prepend=np.nan)
    interval[1:][channel.touches_loss(onset[:-1], onset[1:])] = np.nan
    return pl.DataFrame(
        {
            "onset": channel.time(onset),
            "peak": channel.time(np.array(peaks)),
            "offset": channel.time(opening.stop),
            "closing_s": (closing.stop - onset) / channel.rate_hz,
            "closed_s": (reopening - closing.stop) / channel.rate_hz,
            "reopening_s": (opening.stop - reopening) / channel.rate_hz,
            "interval_s": interval,
            "amplitude_uv": pairs.size,
            "closing_velocity_uv_s": closing.speed,
            "opening_velocity_uv_s": opening.speed,
            "energy_uv2_s": np.array(energies, dtype=float),
        },
        nan_to_null=True,
    )
