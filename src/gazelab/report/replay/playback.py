"""When each frame of a video stimulus was on the screen."""

import numpy as np
import polars as pl

from gazelab.core.arrays import Floats
from gazelab.core.recording import Recording
from gazelab.events.measures.stimuli.presentations import Presentation
from gazelab.saliency.data.viewings import stalled, while_playing

_STEP_S = 0.005


def frame_onsets(recording: Recording, shown: Presentation, times: Floats) -> Floats:
    """For frames at these `times` of the video, on the recording's clock. It follows EyeLink's
    VFRAME and gazelab live's VIDEO_TIME, and otherwise plays from the stimulus's onset."""
    names = ("trial", "stimulus", "onset", "offset")
    trials = pl.DataFrame([("0", shown.stimulus, shown.onset, shown.offset)], names, orient="row")
    trials = while_playing(trials, recording, lambda _: times)
    onset, offset = trials["onset"][0], trials["offset"][0]
    clock = np.arange(onset, max(offset - _STEP_S, onset + _STEP_S), _STEP_S)
    lag = stalled(trials, recording)(pl.Series(clock)).to_numpy()
    return np.asarray(
        onset + times + np.interp(times, np.maximum.accumulate(clock - onset - lag), lag)
    )
