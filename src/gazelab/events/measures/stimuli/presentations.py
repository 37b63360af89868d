"""The one rule for which stimulus a trial showed, where, and from when to when."""

import re
from bisect import bisect_left, bisect_right
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl

from gazelab.core.recording import Recording
from gazelab.events.measures.stimuli import ImageLoad, Place, loads_of, places_in
from gazelab.events.measures.trials import (
    SOURCE_TRIAL,
    find_trials,
    name_stimuli,
    split_by_trial,
    stimuli_in_messages,
    stimulus_key,
)

_TOGETHER_S = 0.1  # Images that are loaded this close are parts of one display.
_FILLER = re.compile(r"(fix(ation)?[-_ ]?(cross|dot|point)?|cross|mask|blank|isi|iti)[-_ ]?\d*")
_STATES_STIMULUS = r"^(?:!V TRIAL_VAR|var) stimulus\s"


class Presentation(NamedTuple):
    """A stretch of a trial with its stimulus at one `place`, if the recording says which."""

    trial: str
    stimulus: str | None
    onset: float
    offset: float
    place: Place | None


@dataclass(frozen=True, eq=False)
class Presentations:
    """`trials` each have their `stimulus`, and one or more of the presentations in `each`.

    `unclear` lists the stimuli of trials that name several and do not say when each was shown, and
    so have none. `passed_over` lists those that a trial showed before or after its own.
    """

    trials: pl.DataFrame
    each: list[Presentation]
    unclear: dict[str, list[str]]
    passed_over: dict[str, list[str]]

    @property
    def table(self) -> pl.DataFrame:
        """For `split_by_trial`: here `trial` is a presentation's index in `each`, as text."""
        rows = [(str(n), one.stimulus, one.onset, one.offset) for n, one in enumerate(self.each)]
        schema = {"trial": str, "stimulus": str, "onset": float, "offset": float}
        return pl.DataFrame(rows, schema, orient="row")

    @property
    def while_shown(self) -> pl.DataFrame:
        """The trials, from when their stimulus first came to when it last went."""
        onsets = {one.trial: one.onset for one in reversed(self.each)}
        offsets = {one.trial: one.offset for one in self.each}
        return self.trials.with_columns(
            pl.Series(name, [times[trial] for trial in self.trials["trial"]], pl.Float64)
            for name, times in (("onset", onsets), ("offset", offsets))
        )


def find_presentations(
    recording: Recording,
    trials: pl.DataFrame | None = None,
    files: Collection[str] = (),
    others: Collection[str] = (),
    name: str = "",
) -> Presentations:
    """Which stimulus each trial showed, where and when.

    Args:
        recording: The recording.
        trials: A result of `find_trials`. By default the file's own.
        files: The names of the images at hand.
        others: Further names that a stimulus may have.
        name: The recording's name.

    Returns:
        The `trials` with their `stimulus`, and in `each` every presentation's `trial, stimulus,
        onset, offset` (s) and `place` (px).
    """
    trials = find_trials(recording) if trials is None else trials
    if "stimulus" not in trials.columns:
        trials = trials.with_columns(stimulus=pl.lit(None, pl.String))
    loads = loads_of(recording)
    seen = _loads_by_trial(trials, recording, loads)
    known = {stimulus_key(one) for one in (*files, *others)}
    trials, passed_over = _named_by_loads(trials, recording, loads, seen, known)
    trials, unclear = named_otherwise(trials, recording, files, others, name)
    return Presentations(
        trials, [*_presentations(trials, recording, loads, seen)], unclear, passed_over
    )


def named_otherwise(
    trials: pl.DataFrame,
    recording: Recording,
    files: Collection[str],
    others: Collection[str] = (),
    name: str = "",
) -> tuple[pl.DataFrame, dict[str, list[str]]]:
    """The trials with a `stimulus` where a variable, message or name gives one; and `unclear`."""
    stated = trials["stimulus"].drop_nulls().unique().to_list()
    if len(stated) == 1 and len(trials) > 1:
        # One name throughout is the cross or the template's, if something else names the images.
        key, names = stimulus_key(stated[0]), [*files, *others]
        if _FILLER.fullmatch(key) or key not in map(stimulus_key, names):
            bare = trials.with_columns(stimulus=pl.lit(None, pl.String))
            rest = [one for one in names if stimulus_key(one) != key]
            if name_stimuli(bare, recording, rest)["stimulus"].drop_nulls().n_unique() > 1:
                trials = bare
    unclear: dict[str, list[str]] = {}
    for known in filter(None, (files, others)):
        if trials["stimulus"].is_null().all() and (found := _crowded(trials, recording, known)):
            unclear = found
        else:
            trials = name_stimuli(trials, recording, known)
    if not trials["stimulus"].is_null().all():
        return trials, {}
    # With nothing in the recording to go by, its own name or the only image settles it.
    own = (Path(name).stem.casefold(), name.casefold().split(".")[0])
    same = [known for known in (*files, *others) if stimulus_key(known) in own]
    if not unclear and (only := same or (list(files) if len(files) == 1 else [])):
        trials = trials.with_columns(stimulus=pl.lit(only[0]))
    return trials, unclear


def _crowded(
    trials: pl.DataFrame, recording: Recording, known: Collection[str]
) -> dict[str, list[str]]:
    """A file that most trials name is a fixation cross or a mask."""
    said = stimuli_in_messages(trials, recording, known)
    said = said.with_columns(pl.col("name").map_elements(stimulus_key, pl.String))
    said = said.unique(maintain_order=True).filter(
        pl.len().over("name") <= max(1, len(trials) / 2),
        ~pl.col("name").str.contains(f"^(?:{_FILLER.pattern})$"),
    )
    crowded = said.group_by("trial", maintain_order=True).agg("name")
    crowded = crowded.filter(pl.col("name").list.len() > 1)
    return dict(crowded.iter_rows()) if len(crowded) >= len(trials) / 2 else {}


def _is_from_pattern(trials: pl.DataFrame, recording: Recording) -> bool:
    return bool({"message", SOURCE_TRIAL} & ({*trials.columns} - {*recording.trials.columns}))


def _loads_by_trial(
    trials: pl.DataFrame, recording: Recording, loads: list[ImageLoad]
) -> list[list[ImageLoad]]:
    """A tracker's own trial owns what is said up to the next one. A trial from a pattern begins
    with the display that was there already, and has its own trial's images if none comes in it."""
    times = [load.time for load in loads]
    starts = [-np.inf, *recording.trials["onset"].drop_nulls().sort(), np.inf]
    from_pattern, seen = _is_from_pattern(trials, recording), []
    for onset, offset in trials["onset", "offset"].iter_rows():
        around = bisect_right(starts, onset)
        first, last = (bisect_left(times, starts[around + step]) for step in (-1, 0))
        if not from_pattern and starts[around - 1] == onset:
            seen.append(loads[first:last])
            continue
        begin, end = (bisect_left(times, time) for time in (onset + _TOGETHER_S, offset))
        if begin > first:
            begin = max(first, bisect_left(times, times[begin - 1] - _TOGETHER_S))
        end = max(bisect_left(times, offset - _TOGETHER_S), min(begin + 1, end))
        seen.append(loads[begin:end] or (loads[first:last] if around > 1 else []))
    return seen


def _displays(loads: Sequence[ImageLoad]) -> list[list[ImageLoad]]:
    displays: list[list[ImageLoad]] = []
    for load in loads:
        if displays and load.time <= displays[-1][0].time + _TOGETHER_S:
            displays[-1].append(load)
        else:
            displays.append([load])
    return displays


def _named_by_loads(
    trials: pl.DataFrame,
    recording: Recording,
    loads: list[ImageLoad],
    seen: list[list[ImageLoad]],
    known: Collection[str],
) -> tuple[pl.DataFrame, dict[str, list[str]]]:
    """A reader takes a trial's first image, which may be a cross or a cue. The stimulus is the
    image in the turn that varies most between trials, or else in the longest one."""
    if not loads:
        return trials, {}
    uses = Counter(key for own in seen for key in {load.key for load in own})

    def filling(load: ImageLoad) -> int:
        return 2 * bool(_FILLER.fullmatch(load.key)) + (uses[load.key] > max(1, len(seen) / 2))

    names: dict[int, set[str]] = defaultdict(set)
    lengths: dict[int, float] = defaultdict(float)
    candidates: list[list[tuple[int, ImageLoad]]] = []
    for own, (onset, offset) in zip(seen, trials["onset", "offset"].iter_rows(), strict=True):
        least, displays = min(map(filling, own), default=0), _displays(own)
        edges = np.clip([*(display[0].time for display in displays), offset], onset, offset)
        turns = [
            (kept, length)
            for display, length in zip(displays, np.diff(edges), strict=True)
            if (kept := [load for load in display if filling(load) == least])
        ]
        candidates.append([(turn, load) for turn, (kept, _) in enumerate(turns) for load in kept])
        for turn, (kept, length) in enumerate(turns):
            names[turn].add(kept[0].key)
            lengths[turn] += length

    is_variable = recording.messages["text"].str.contains(_STATES_STIMULUS).any()
    loaded = {load.file for load in loads}
    opening = trials.get_column("message", default=pl.Series([""] * len(trials)))
    chosen, passed_over = [], {}
    for trial, stated, message, found in zip(
        trials["trial"], trials["stimulus"], opening, candidates, strict=True
    ):
        is_open = stated is None or not (
            is_variable or stated not in loaded or stated in (message or "")
        )
        if not (is_open and found):
            chosen.append(stated)
            continue
        best, load = max(
            found, key=lambda one: (one[1].key in known, len(names[one[0]]), lengths[one[0]])
        )
        chosen.append(load.file)
        if rest := [o.file for turn, o in found if turn != best and o.key != load.key]:
            passed_over[trial] = [*dict.fromkeys(rest)]
    return trials.with_columns(stimulus=pl.Series(chosen, dtype=pl.String)), passed_over


def _presentations(
    trials: pl.DataFrame, recording: Recording, loads: list[ImageLoad], seen: list[list[ImageLoad]]
) -> Iterator[Presentation]:
    """An EyeLink's trial opens before its drift check. The stimulus comes with SYNCTIME, or else
    when recording starts; and it takes turns with other images as their IMGLOADs do."""
    said = pl.col("text").str.contains
    synced: dict[str, float] = {}
    onsets = trials["onset"].to_numpy()
    if not _is_from_pattern(trials, recording):
        marks = split_by_trial(recording.messages.filter(said(r"^SYNCTIME\b")), trials)
        synced = dict(marks["trial", "time"].reverse().iter_rows())
        if recording.metadata.get("format", "").startswith("eyelink"):
            time = np.r_[recording.samples["time"].drop_nulls().to_numpy(), np.inf]
            sampled = time[np.searchsorted(time, onsets)]
            onsets = np.where(sampled < trials["offset"].to_numpy(), sampled, onsets)
    clears = recording.messages.filter(said(r"^!V CLEAR\b"))["time"].drop_nulls().sort().to_list()
    elsewhere = {load.key: load.place for load in reversed(loads) if load.place}
    rows = zip(
        trials["trial", "stimulus", "offset"].rows(), onsets, seen, places_in(trials), strict=True
    )
    for (trial, stimulus, offset), onset, own, stated in rows:
        key = stimulus_key(stimulus) if stimulus else ""
        spans = [
            (max(begin, onset), min(end, offset), place)
            for begin, end, place in _turns(own, key, clears)
        ]
        if not (spans := [span for span in spans if span[1] > span[0]]):
            # The message is often sent long before or after the image.
            places = (load.place for load in own if load.key == key)
            spans = [(onset, offset, next(places, None))]
        for count, (begin, end, place) in enumerate(spans):
            sync = synced.get(trial, begin)
            start = sync if not count and begin < sync < end else begin
            yield Presentation(
                trial, stimulus, float(start), end, stated or place or elsewhere.get(key)
            )


def _turns(
    loads: Sequence[ImageLoad], key: str, clears: Sequence[float]
) -> Iterator[tuple[float, float, Place | None]]:
    """When the stimulus came and went, for each run of displays that have it at one place."""
    displays = [
        (display[0].time, next((load for load in display if load.key == key), None))
        for display in _displays(loads)
    ]
    runs = [[*run] for _, run in groupby(displays, lambda one: one[1] and [one[1].place])]
    for number, run in enumerate(runs):
        (_, first), (last, _) = run[0], run[-1]
        if first is not None:
            end = runs[number + 1][0][0] if number + 1 < len(runs) else np.inf
            cleared = bisect_right(clears, last + _TOGETHER_S)
            if cleared < len(clears) and not first.is_playing:
                end = min(end, clears[cleared])
            yield first.time if number or first.is_playing else -np.inf, end, first.place
