"""How closed the eyes were at each moment, from whatever a recording holds."""

from contextlib import suppress
from dataclasses import dataclass, replace
from enum import StrEnum
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from gazelab.core.arrays import Booleans, Floats
from gazelab.core.errors import InputError
from gazelab.core.intervals import true_runs, within
from gazelab.core.recording import EyeState, Recording
from gazelab.events import detect_events
from gazelab.events.blinks import flagged_blinks, loss_shows_closure
from gazelab.events.noise import check_closure, gaze_noise
from gazelab.events.sampling import Sampling
from gazelab.events.segments import eye_states, gaze_of, name_of
from gazelab.fatigue.lids import LONGEST_MICROSLEEP_S, lid_closure

_NOT_OPEN = ("blink", "lost")


class Definition(StrEnum):
    """What counts as closed."""

    TRACKER = "tracker"
    P80 = "p80"
    P70 = "p70"
    MEAN_SQUARE = "mean-square"
    PUPIL = "pupil"

    @classmethod
    def named(cls, name: str) -> "Definition":
        if (spelled := name.strip().lower().replace("_", "-")) not in tuple(cls):
            raise InputError(f"'{name}' is no definition. Choose one of: {', '.join(cls)}.")
        return cls(spelled)

    @property
    def meaning(self) -> str:
        return _MEANINGS[self]


_MEANINGS = {
    Definition.TRACKER: "the share of time in blinks or in none of the tracker's states",
    Definition.P80: "the share of time with the lids at least 80% closed",
    Definition.P70: "the share of time with the lids at least 70% closed",
    Definition.MEAN_SQUARE: "the mean square of the lids' closure",
    Definition.PUPIL: "the share of time with the pupil hidden",
}
_THRESHOLDS = {Definition.P80: 0.8, Definition.P70: 0.7}


@dataclass(frozen=True, eq=False)
class Closure:
    """Sorted, disjoint stretches of time with a `value` from 0 (open) to 1 (closed).

    The value is NaN where the eyes were not observed, and pauses have no stretch at all.
    `shut` marks the stretches that belong to a blink or a longer closure.
    """

    onset: Floats
    offset: Floats
    value: Floats
    shut: Booleans
    definition: Definition
    name: str
    parameters: dict[str, Any]
    models: dict[str, str]
    recording: Recording

    @cached_property
    def known_blinks(self) -> pl.DataFrame:
        """The tracker's own blinks, or else those that `detect_events` finds in the gaze."""
        blinks = self.recording.vendor_events.filter(kind="blink")
        if blinks.is_empty():
            with suppress(InputError):
                return detect_events(self.recording).filter(kind="blink")
        return blinks

    @property
    def span(self) -> tuple[float, float]:
        return float(self.onset[0]), float(self.offset[-1])

    @property
    def observed(self) -> Booleans:
        return np.asarray(np.isfinite(self.value))


def eye_closure(
    recording: Recording,
    definition: str | None = None,
    *,
    longest_loss_s: float | None = None,
    open_level: float | None = None,
    shut_level: float | None = None,
) -> Closure:
    """How closed the eyes were at each moment, for `perclos`, `closures` and `agreement`.

    Args:
        recording: From `read_eyes` or `gazelab.read`.
        definition: "tracker", "p80", "p70", "mean-square" or "pupil". By default the best that
            the recording allows.
        longest_loss_s: A tracker cannot tell shut eyes from absent ones, so a longer loss is left
            unobserved. By default 15 s, and no limit for glasses, which a face cannot leave.
        open_level: The person's lid opening when awake, in the recording's unit, if it is known.
        shut_level: The same with the eyes shut.
    """
    samples, name = recording.samples, name_of(recording)
    chosen = _definition(recording, definition, name)
    if longest_loss_s is not None and not longest_loss_s > 0:
        raise InputError(f"The longest loss is {longest_loss_s:g} s. Give a positive number.")
    shut, is_inferred = None, False
    parameters: dict[str, Any] = {}
    if samples.is_empty():
        (onset, offset, value), is_inferred = closed_between_events(recording, name), True
    else:
        sampling, states = _sampling(recording, name), eye_states(samples, name)
        states = None if states is None else states.fill_null(EyeState.NOT_SEEN.value)
        if chosen == Definition.TRACKER:
            noise = gaze_noise(recording, gaze_of(samples, None, name), name)
            value, is_inferred = closed_samples(recording, states, name)
            value[noise] = np.nan
            check_closure(value, recording.rate_hz or 0, name)
        elif chosen == Definition.PUPIL:
            value = _pupil_hidden(samples["visible"], states, name)
            check_closure(value, recording.rate_hz or 0, name)
        else:
            lids, shut, parameters = lid_closure(recording, states, name, open_level, shut_level)
            value = lids**2
            if chosen in _THRESHOLDS:
                value = np.where(np.isnan(lids), np.nan, lids >= _THRESHOLDS[chosen] - 1e-9)
        onset, offset = _stretches(sampling)
    shut = value == 1 if shut is None else shut
    models = dict(recording.metadata.get("models", {}))
    closure = Closure(
        *_joined(onset, offset, value, shut), chosen, name, parameters, models, recording
    )
    if is_inferred:
        if not (value == 0).any():
            raise InputError(
                f"{name}: the tracker never found an open eye, so lost tracking cannot stand "
                "for closed eyes. Check that the export holds gaze or lid opening."
            )
        if longest_loss_s is None and not recording.metadata.get("head_mounted"):
            longest_loss_s = LONGEST_MICROSLEEP_S
        closure = _without_absences(closure, longest_loss_s)
    if not closure.observed.any():
        raise InputError(f"{name}: the eyes were never seen. Check the camera's view of them.")
    return closure


def as_closure(source: Recording | Closure, definition: str | None) -> Closure:
    if isinstance(source, Recording):
        return eye_closure(source, definition)
    if definition not in (None, source.definition):
        raise InputError(f"This closure is by {source.definition}. Leave the definition out.")
    return source


def _definition(recording: Recording, wanted: str | None, name: str) -> Definition:
    samples = recording.samples
    has_lids = "openness" in samples and samples["openness"].count() > 0
    has_pupil = "visible" in samples
    if wanted is None:
        if has_pupil and "major" in samples:  # In other tables it may be a target that is visible.
            return Definition.PUPIL
        return Definition.P80 if has_lids else Definition.TRACKER
    chosen = Definition.named(wanted)
    if chosen == Definition.PUPIL and not has_pupil:
        raise InputError(
            f"{name} does not say when the pupil was visible. Give an eye video or the output of "
            "gazelab pupil, or leave the definition out."
        )
    if chosen not in (Definition.PUPIL, Definition.TRACKER) and not has_lids:
        raise InputError(
            f"{name} has no lid opening, which {chosen} needs. Export it from the tracker, name "
            "its column with `columns={'openness': 'NAME'}`, or leave the definition out."
        )
    return chosen


def _sampling(recording: Recording, name: str) -> Sampling:
    try:
        return Sampling.of(recording)
    except InputError as error:
        raise InputError(f"{name}: {error}") from None


def _stretches(sampling: Sampling) -> tuple[Floats, Floats]:
    """A sample holds until the next, but not across a gap."""
    time = sampling.time
    offset, ends = np.append(time[1:], np.inf), np.flatnonzero(~np.r_[sampling.joined[1:], False])
    offset[ends] = np.minimum(time[ends] + sampling.step_s, offset[ends])
    return time, offset


def _joined(
    onset: Floats, offset: Floats, value: Floats, shut: Booleans
) -> tuple[Floats, Floats, Floats, Booleans]:
    """Stretches that touch and say the same become one, so that an hour has only thousands."""
    unseen = np.isnan(value)
    same = ((value[1:] == value[:-1]) | (unseen[1:] & unseen[:-1])) & (shut[1:] == shut[:-1])
    last = np.flatnonzero(~same | (onset[1:] != offset[:-1]))
    first = np.r_[0, last + 1]
    return onset[first], offset[np.r_[last, -1]], value[first], shut[first]


def _pupil_hidden(visible: pl.Series, states: pl.Series | None, name: str) -> Floats:
    if visible.dtype != pl.Boolean and not (visible.dtype.is_numeric() and visible.max() == 1):
        raise InputError(f"{name}: column 'visible' must hold true or false, or 1 or 0.")
    hidden: Floats = 1 - visible.cast(pl.Float64).to_numpy()
    if not (hidden == 0).any():
        raise InputError(
            f"{name}: no pupil is visible in any frame, so its absence cannot stand for closed "
            "eyes. Check that the camera shows one eye, close and in infrared light."
        )
    if states is not None:
        hidden[(states == EyeState.NOT_SEEN.value).to_numpy()] = np.nan
    return hidden


def _without_absences(closure: Closure, longest_s: float | None) -> Closure:
    value = closure.value.copy()
    starts, stops = true_runs(value == 1)
    shut = np.flatnonzero(value == 1)
    lasts = np.add.reduceat(closure.offset[shut] - closure.onset[shut], shut.searchsorted(starts))
    long = lasts > (longest_s or np.inf)
    for start, stop in zip(starts[long], stops[long], strict=True):
        value[start:stop] = np.nan
    finite = longest_s if longest_s and np.isfinite(longest_s) else None
    parameters = {"longest_loss_s": finite, "absences": int(long.sum())}
    return replace(closure, value=value, shut=value == 1, parameters=parameters)


# Gao, Zhang, Zheng and Lu (2015) count blinks and "CLOS", the time in none of the tracker's states.
# A slow or long closure is no blink to a tracker: it just stops reporting fixations and saccades.
def closed_samples(
    recording: Recording, states: pl.Series | None, name: str
) -> tuple[Floats, bool]:
    """1, 0 or NaN for each sample, and whether closure is inferred from lost tracking."""
    samples, events = recording.samples, recording.vendor_events
    closed = np.zeros(len(samples), bool) if states is None else _is(states, EyeState.CLOSED)
    gaze_is_no_sign = not loss_shows_closure(recording)
    if states is not None and (events.is_empty() or gaze_is_no_sign):
        return np.where(_is(states, EyeState.NOT_SEEN), np.nan, closed).astype(float), False
    if gaze_is_no_sign:
        raise InputError(
            f"{name} has neither blinks nor lid opening, and its source reports gaze while the "
            "eyes are shut, so it cannot show closure. Export the blinks too, or give a video of "
            "the eye or the face."
        )
    # SMI keeps writing positions through CLOS, so only its labels show it.
    if recording.metadata.get("manufacturer") == "SMI" and _tells_open_eyes(events):
        return (~_open_at(samples["time"].to_numpy(), events)).astype(float), True
    closed = closed | flagged_blinks(samples)
    if len(events):
        times, eyes = samples["time"].to_numpy(), events.partition_by("eye")
        closed = closed | np.all([within(times, eye.filter(kind="blink")) for eye in eyes], axis=0)
    # Gaze that was mapped from glasses is also null while its surface is out of sight.
    lost = samples["scene_x" if "scene_x" in samples else "x"].is_null().to_numpy()
    return (closed | lost).astype(float), True


def closed_between_events(recording: Recording, name: str) -> tuple[Floats, Floats, Floats]:
    """Onsets, offsets and closure, for a file of events with no samples."""
    events, trials = recording.vendor_events, recording.trials.drop_nulls(["onset", "offset"])
    if events.is_empty():
        raise InputError(f"{name} holds no samples and no events. Export it again.")
    if not _tells_open_eyes(events):
        raise InputError(
            f"{name} has no samples, and without both fixations and saccades the time between "
            "its events cannot be told from closed eyes. Export the samples or all events."
        )
    start, end = events["onset"].min(), events["offset"].max()
    bounds = pl.concat([table[edge] for table in (events, trials) for edge in ("onset", "offset")])
    edges = bounds.filter(bounds.is_between(start, end)).unique().sort().to_numpy()
    onset = edges[:-1]
    recorded = within(onset, events)
    # An EyeLink calls every loss a blink, so there a gap is a pause between blocks.
    if recording.metadata.get("manufacturer") != "SR Research":
        recorded |= within(onset, trials) if len(trials) else True
    return onset, edges[1:], np.where(recorded, 1.0 - _open_at(onset, events), np.nan)


def _is(states: pl.Series, state: EyeState) -> Booleans:
    return (states == state.value).to_numpy()


def _tells_open_eyes(events: pl.DataFrame) -> bool:
    return {"fixation", "saccade"} <= set(events["kind"].unique())


def _open_at(times: Floats, events: pl.DataFrame) -> Booleans:
    """Whether either eye is open. A blink outweighs the saccade that some trackers put round it."""
    is_open, shut = np.zeros(len(times), bool), pl.col("kind").is_in(_NOT_OPEN)
    for eye in events.partition_by("eye"):
        is_open |= within(times, eye.filter(~shut)) & ~within(times, eye.filter(shut))
    return is_open
