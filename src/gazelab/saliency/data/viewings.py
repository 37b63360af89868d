"""Any file of gaze as one observer's viewings, each on a clock that starts with its stimulus."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from gazelab.core.arrays import Floats
from gazelab.core.clock import sampling_interval
from gazelab.core.errors import InputError, listing
from gazelab.core.file_names import is_video
from gazelab.core.recording import Recording
from gazelab.events.detector import Detector
from gazelab.events.measures.drift import SALIENCY_DRIFT
from gazelab.events.measures.stimuli import VFRAME
from gazelab.events.measures.stimuli.presentations import (
    Presentation,
    Presentations,
    find_presentations,
    named_otherwise,
)
from gazelab.events.measures.trials import find_trials, same_stimulus, split_by_trial
from gazelab.formats import read, read_options
from gazelab.formats.datasets.observers import read_stimulus_table
from gazelab.formats.stamps import TICKS_PER_SECOND
from gazelab.formats.tables.cells import key as column_key
from gazelab.formats.tables.source import TableSource
from gazelab.saliency.endpoints import find_fixations

FrameTimes = Callable[[str | None], Floats | None]
"""Those of the stimulus with a name, or None if it is no video."""
INSTANT_S = 1e-6


def while_playing(
    trials: pl.DataFrame, recording: Recording, frame_times: FrameTimes
) -> pl.DataFrame:
    """Trials with VFRAME messages, cut to the time from their video's first frame to its last."""
    frames = _messages(recording, trials, VFRAME).join(trials["trial", "stimulus"], "trial")
    frames = frames.select("trial", "stimulus", "time", pl.col("text").str.extract_groups(VFRAME))
    number, time = pl.col("frame").cast(int, strict=False), pl.col("time")
    films = frames.unnest("text").group_by("trial", "stimulus", "file")
    spans = []
    for trial, stimulus, file, first, begin, last in films.agg(
        number.min(), begin=time.min(), last=time.max()
    ).iter_rows():
        times = frame_times(stimulus)
        if times is not None and same_stimulus(stimulus, file):
            lead = times[min(max((first or 0) - 1, 0), len(times) - 1)]
            spans.append((trial, begin - lead, last + np.ptp(times) / max(len(times) - 1, 1)))
    schema = {"trial": pl.String, "onset": pl.Float64, "offset": pl.Float64}
    return trials.update(pl.DataFrame(spans, schema, orient="row").unique("trial"), on="trial")


def stalled(trials: pl.DataFrame, recording: Recording) -> Callable[[pl.Series], pl.Series]:
    """How far a trial's video is behind at given times, by the VIDEO_TIME of `gazelab live`."""
    form, time = r"^VIDEO_TIME (\d+\.\d+)$", pl.col("time")
    marks = _messages(recording, trials, form).join(trials["trial", "onset", "offset"], "trial")
    marks = marks.with_columns(
        lag=time - pl.col("onset") - pl.col("text").str.extract(form).cast(float)
    )
    ends = marks.sort("time").unique("trial", keep="last")
    knots = pl.concat(
        [
            trials.select(time="onset", lag=0.0),
            marks["time", "lag"],
            ends.select(time=pl.col("offset") - INSTANT_S, lag="lag"),
            trials.join(ends, "trial", "anti").select(time=pl.col("offset") - INSTANT_S, lag=0.0),
        ]
    ).sort("time")
    return lambda times: pl.Series(np.ravel(np.interp(times, knots["time"], knots["lag"])))


def _messages(recording: Recording, trials: pl.DataFrame, form: str) -> pl.DataFrame:
    return split_by_trial(recording.messages.filter(pl.col("text").str.contains(form)), trials)


_GEOMETRY = ("screen_px", "screen_cm", "distance_cm", "px_per_degree")
_SLOWEST_SAMPLES_HZ = 8  # Rows further apart than this are fixations.
_LONGEST_LEAD_S = 2.0
_UNDER_WAY_S = 0.05  # A tracker reports the fixation in progress as starting a few ms after it.
_NO_SAMPLES = pl.DataFrame(schema={"trial": str, "time": float, "x": float, "y": float})


@dataclass(frozen=True, eq=False)
class ObserverGaze:
    """`recording` gives the unit and the geometry of `fixations` and `samples`, whose `trial` is
    one of `trials`. That has `stimulus`, `onset` and `offset` on the recording's clock, `length_s`
    (null if the file cannot tell) and `frames` (how many the gaze counts, if it counts them).
    A recording has one of the `presentations` for each of its rows."""

    observer: str
    recording: Recording
    trials: pl.DataFrame
    fixations: pl.DataFrame
    samples: pl.DataFrame
    on_screen: bool = False
    presentations: Sequence[Presentation] = ()


@dataclass(frozen=True)
class GazeReader:
    files: Sequence[str]
    frame_times: FrameTimes
    patterns: tuple[str | None, str | None]
    method: str | Detector | pl.DataFrame
    options: Mapping[str, Any]
    notes: list[str]

    def read(self, source: Path | Recording, name: str) -> Iterator[ObserverGaze]:
        geometry = {key: self.options.get(key) for key in _GEOMETRY}
        if isinstance(source, Recording):
            yield self._of_recording(source.with_geometry(**geometry), name, name)
            return
        rest = {key: value for key, value in self.options.items() if key not in _GEOMETRY}
        table = TableSource(source, read_options(**rest))
        if source.is_file() and table.has_columns(column_key(SALIENCY_DRIFT[0])):
            raise _circular(name)
        parts = read_stimulus_table(table)
        if parts is None:
            yield self._of_recording(read(source, **self.options), name, name)
            return
        self.notes.extend(table.notes)
        for part in parts:
            recording, observer = part.recording.with_geometry(**geometry), part.observer or name
            if part.rows is None:
                observed = self._of_recording(recording, observer, name)
            else:
                observed = self._of_rows(part.rows, recording, observer, name)
            yield replace(observed, on_screen=part.on_screen)

    def _of_recording(self, recording: Recording, observer: str, name: str) -> ObserverGaze:
        if SALIENCY_DRIFT[0] in recording.samples.columns:
            raise _circular(name)
        if recording.metadata.get("head_mounted") and not any(map(is_video, self.files)):
            raise InputError(
                f"{name} is from a head-mounted tracker, so its gaze is in the scene camera's "
                "frame and not on an image. Give its scene video as the stimulus."
            )
        shown = self._presentations(recording, name)
        trials = while_playing(shown.table, recording, self.frame_times)
        rate = recording.rate_hz
        if rate and rate < _SLOWEST_SAMPLES_HZ and recording.metadata.get("format") == "table":
            self.notes.append(
                f"{name}: its rows are too far apart for samples, so each is taken as a fixation."
            )
            onset = pl.col("time")
            looks = recording.samples.select(
                "x", "y", onset=onset, offset=onset + INSTANT_S, landing=True
            )
            looks = split_by_trial(looks, trials).with_columns(duration=None)
            samples = _NO_SAMPLES
        else:
            looks = split_by_trial(find_fixations(recording, self.method), trials)
            looks = looks.with_columns(duration=pl.col("offset") - pl.col("onset"))
            samples = split_by_trial(recording.samples.select("time", "x", "y"), trials)
        trials = trials.with_columns(start=pl.col("onset") - self._leads(recording, trials))
        clock, lag = trials.select("trial", "start", begin="onset"), stalled(trials, recording)
        looks, samples = (t.join(clock, "trial", maintain_order="left") for t in (looks, samples))
        onset, start = pl.col("onset"), pl.col("start")
        looks = looks.with_columns(
            landing=pl.col("landing") & (onset > pl.col("begin")),
            onset=onset - start - lag(looks["onset"]),
        )
        samples = samples.with_columns(pl.col("time") - start - lag(samples["time"]))
        length = pl.col("offset") - start - lag(trials["offset"] - INSTANT_S)
        trials = trials.with_columns(length_s=length, frames=None)
        on_screen = recording.metadata.get("format", "table") != "table"
        samples = samples.select(_NO_SAMPLES.columns)
        return ObserverGaze(observer, recording, trials, looks, samples, on_screen, shown.each)

    def _presentations(self, recording: Recording, name: str) -> Presentations:
        trials = find_trials(recording, *self.patterns)
        shown = find_presentations(recording, trials, self.files, name=name)
        for trial, names in shown.unclear.items():
            raise InputError(
                f"{name}: trial '{trial}' names several stimuli ({listing(names, 5)}), so its "
                "gaze is not all on one. Give the message that shows each, such as "
                "'show (?P<stimulus>\\S+)', as `trials`."
            )
        return shown

    def _leads(self, recording: Recording, trials: pl.DataFrame) -> Floats:
        """How long after its stimulus each trial's first row comes, in a table that times each
        trial from its stimulus and leaves lost samples out."""
        samples, clock = recording.samples, recording.metadata.get("clock", {})
        restarts = "source_time" in samples.columns
        is_plain = recording.metadata.get("format") == "table" and self.patterns[0] is None
        if not (is_plain and len(samples) and (restarts or len(trials) == 1)):
            return np.zeros(len(trials))
        ticks = TICKS_PER_SECOND[clock["unit"]]
        typed = (
            samples["source_time"] / ticks
            if restarts
            else samples["time"] + clock["origin"] / ticks
        )
        first = samples["time"].search_sorted(trials["onset"]).clip(upper_bound=len(samples) - 1)
        leads = typed.gather(first).to_numpy()
        return leads if abs(np.median(leads)) < _LONGEST_LEAD_S else np.zeros(len(trials))

    def _of_rows(
        self, rows: pl.DataFrame, recording: Recording, observer: str, name: str
    ) -> ObserverGaze:
        key = pl.concat_str(
            pl.col("trial").fill_null(""), pl.col("stimulus").fill_null(""), separator="\n"
        )
        rows = rows.with_columns(trial=key)
        trials = rows.group_by("trial", maintain_order=True).agg(
            pl.col("stimulus").first(),
            pl.col("onset").min(),
            offset=(pl.col("onset") + pl.col("duration").fill_null(0)).max(),
        )
        bare = trials.with_columns(pl.col("trial").str.strip_chars())
        named, _ = named_otherwise(bare, recording, self.files, name=name)
        trials = trials.with_columns(named["stimulus"])
        if rows["onset"].null_count() == len(rows) and rows["frame"].count():
            return self._of_frames(rows, trials, recording, observer, name)
        trials = trials.with_columns(
            start=pl.col("onset") if self._is_one_clock(trials, name) else 0.0
        )
        rows = rows.join(trials["trial", "start"], "trial", maintain_order="left")
        onset = pl.col("onset") - pl.col("start")
        # What came before the stimulus is left out, and a fixation across its start is cut there.
        looks = rows.filter((onset + pl.col("duration").fill_null(0) >= 0).fill_null(True))
        looks = looks.with_columns(
            onset=onset.clip(0),
            duration=pl.col("duration") + onset.clip(upper_bound=0).fill_null(0),
            landing=(onset > _UNDER_WAY_S).fill_null(True),
        )
        return ObserverGaze(
            observer, recording, trials.with_columns(length_s=None, frames=None), looks, _NO_SAMPLES
        )

    def _is_one_clock(self, trials: pl.DataFrame, name: str) -> bool:
        """Whether the onsets count through the session, and not from each stimulus's start."""
        timed = trials.drop_nulls("onset").sort("onset")
        films = [self.frame_times(stimulus) for stimulus in timed["stimulus"]]
        longest = max((times[-1] for times in films if times is not None), default=_LONGEST_LEAD_S)
        in_turn = (timed["onset"] >= timed["offset"].shift()).all()
        if timed.is_empty() or not in_turn or timed["onset"][-1] <= longest:
            return False
        if any(times is not None for times in films):
            self.notes.append(
                f"{name}: onsets do not count from each video's start, so a video is taken to "
                "start with its first fixation. To be exact, count them from its first frame."
            )
        return True

    def _of_frames(
        self,
        rows: pl.DataFrame,
        trials: pl.DataFrame,
        recording: Recording,
        observer: str,
        name: str,
    ) -> ObserverGaze:
        """Gaze by frame number: fixations at their first frame, or a sample for each frame."""
        looks, samples, counts = [], [_NO_SAMPLES], []
        parts = (
            rows.drop_nulls("frame")
            .sort("frame", maintain_order=True)
            .partition_by("trial", as_dict=True)
        )
        for trial, stimulus in trials.select("trial", "stimulus").iter_rows():
            part, times = parts.get((trial,), rows.clear()), self.frame_times(stimulus)
            frames, count = part["frame"].to_numpy(), None
            if times is not None and len(times) > 1 and len(part):
                if frames[0] == 1 and frames[-1] == len(times):
                    self.notes.append(f"{name}: frames are taken to count from 1.")
                    frames = frames - 1
                past_end = np.maximum(frames - len(times) + 1, 0) * sampling_interval(times)
                onset = np.interp(frames, np.arange(len(times)), times) + past_end
                part = part.with_columns(onset=onset)
                if len(part) > 1 and np.median(np.diff(frames)) == 1:
                    count = int(frames[-1]) + 1
                    gaze = part.select("trial", time="onset", x="x", y="y")
                    samples.append(gaze)
                    part = find_fixations(replace(recording, samples=gaze), self.method)
                    part = part.with_columns(
                        trial=pl.lit(trial), duration=pl.col("offset") - pl.col("onset")
                    )
            looks.append(part)
            counts.append(count)
        fixations = pl.concat(
            [rows.clear().with_columns(landing=True), *looks], how="diagonal_relaxed"
        )
        trials = trials.with_columns(length_s=None, frames=pl.Series(counts, dtype=pl.Int64))
        return ObserverGaze(observer, recording, trials, fixations, pl.concat(samples))


def _circular(name: str) -> InputError:
    return InputError(
        f"{name} was corrected by saliency, which moved its gaze towards what a model expects. "
        "Score or fit saliency on the recording as it was before."
    )
