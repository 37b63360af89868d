"""What a recording's messages say of when each trial's stimulus was on the screen."""

from collections.abc import Callable, Collection

import numpy as np
import polars as pl

from gazelab.core.arrays import Floats
from gazelab.core.errors import InputError
from gazelab.core.recording import Recording
from gazelab.events.stimuli import VFRAME
from gazelab.events.trials import same_stimulus, split_by_trial, stimuli_in_messages, stimulus_key
from gazelab.formats.source import listing

FrameTimes = Callable[[str | None], Floats | None]
"""Those of the stimulus with a name, or None if it is no video."""
INSTANT_S = 1e-6
_TOGETHER_S = 0.1  # Images that are loaded this close are parts of one display.


def check_one_stimulus_each(
    trials: pl.DataFrame, recording: Recording, files: Collection[str], name: str
) -> None:
    """Refuse trials that each showed several stimuli, since all their gaze would go to one.

    A file that most trials name is a fixation cross or a mask.
    """
    said = stimuli_in_messages(trials, recording, files)
    said = said.with_columns(pl.col("name").map_elements(stimulus_key, pl.String))
    said = said.unique(maintain_order=True)
    said = said.filter(pl.len().over("name") <= max(1, len(trials) / 2))
    crowded = said.filter(pl.len().over("trial") > 1)
    if len(crowded) and crowded["trial"].n_unique() >= len(trials) / 2:
        trial = crowded["trial"][0]
        raise InputError(
            f"{name}: trial '{trial}' names several stimuli "
            f"({listing(crowded.filter(trial=trial)['name'], 5)}), so its gaze is not all on one. "
            "Give the message that shows each, as in --trials 'show (?P<stimulus>\\S+)'."
        )


def without_cross(
    trials: pl.DataFrame, recording: Recording, files: Collection[str]
) -> pl.DataFrame:
    """A reader takes a trial's first image, which may be the cross before each stimulus."""
    if len(trials) < 2 or trials["stimulus"].n_unique() > 1:
        return trials
    if stimuli_in_messages(trials, recording, files)["name"].n_unique() < 3:
        return trials
    return trials.with_columns(stimulus=pl.lit(None, pl.String))


def while_shown(trials: pl.DataFrame, recording: Recording) -> pl.DataFrame:
    """An EyeLink's trial opens before its drift check. The stimulus comes with SYNCTIME, or else
    when recording starts; and it takes turns with other images as their IMGLOADs do."""
    if not recording.metadata.get("format", "").startswith("eyelink"):
        return trials
    time = pl.col("time")
    loads = _messages(recording, trials, "IMGLOAD").join(trials["trial", "stimulus"], "trial")
    key = pl.col("stimulus").map_elements(stimulus_key, pl.String)
    file = pl.format(r"(?i)[\s/\\]{}\.[a-z]", key.str.escape_regex())
    loads = loads.with_columns(is_own=pl.col("text").str.contains(file))
    own = time.filter("is_own").min()
    turns = loads.group_by("trial").agg(
        begin=pl.when(time.min() < own - _TOGETHER_S).then(own),
        end=time.filter(time > own + _TOGETHER_S, ~pl.col("is_own")).min(),
    )
    for name, marks in (
        ("synced", _messages(recording, trials, r"^SYNCTIME\b")),
        ("sampled", split_by_trial(recording.samples.select("time"), trials)),
    ):
        first = marks.group_by("trial").agg(time.min().alias(name))
        trials = trials.join(first, "trial", "left", maintain_order="left")
    return trials.join(turns, "trial", "left", maintain_order="left").select(
        "trial",
        "stimulus",
        onset=pl.max_horizontal("onset", "begin", pl.coalesce("synced", "sampled")),
        offset=pl.min_horizontal("offset", "end"),
    )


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
