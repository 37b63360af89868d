"""What a recording's messages say of which frame of a video was on the screen."""

from collections.abc import Callable

import numpy as np
import polars as pl

from gazelab.core.arrays import Floats
from gazelab.core.recording import Recording
from gazelab.events.placing import VFRAME
from gazelab.events.trials import same_stimulus, split_by_trial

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
