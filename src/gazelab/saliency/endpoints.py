"""Where saccades land: by the paper's speed rule, or from any other detection of events."""

import numpy as np
import polars as pl

from gazelab.core.recording import Recording
from gazelab.events import IVT, detect_events
from gazelab.events.detector import Detector
from gazelab.events.measures.looks import LOOKING
from gazelab.events.measures.summary import vendor_events_of_one_eye

PAPER_RULE = "paper"
PAPER_THRESHOLD_DEG_S = 20
_PAPER_FRAME_S = 1 / 30


def saccade_endpoints(recording: Recording, method: str | Detector = "learned") -> pl.DataFrame:
    """`time, x, y` of each landing, in the recording's unit.

    Args:
        recording: Samples, or else the tracker's own fixations.
        method: One of `detect_events`, or "paper": the gaze during the thirtieth of a second after
            the speed drops below 20 degrees a second, which needs the geometry.

    Returns:
        A row for each saccade: `time` in seconds, `x` and `y`.
    """
    return find_fixations(recording, method).filter("landing").select(time="onset", x="x", y="y")


def find_fixations(
    recording: Recording, method: str | Detector | pl.DataFrame = "learned"
) -> pl.DataFrame:
    """`onset, offset, x, y`, and `landing` if a saccade led there. Pursuit counts from its start.

    `method` may be the events themselves. A file without samples gives the tracker's own fixations.
    """
    if recording.samples.is_empty() and len(recording.vendor_events):
        looks = vendor_events_of_one_eye(recording).filter(pl.col("kind").is_in(LOOKING))
        return looks.select("onset", "offset", "x", "y", landing=True).drop_nulls()
    is_paper = isinstance(method, str) and method == PAPER_RULE
    source = IVT(threshold_deg_s=PAPER_THRESHOLD_DEG_S) if is_paper else method
    events = source if isinstance(source, pl.DataFrame) else detect_events(recording, source)
    kind = pl.col("kind")
    follows = kind.shift().over("stretch").is_in(["saccade", "pso"]).fill_null(False)
    moving = kind == "pursuit"
    looks = events.with_columns(
        *(pl.when(moving).then(f"start_{axis}").otherwise(axis).alias(axis) for axis in "xy"),
        landing=follows,
    ).filter(kind.is_in(LOOKING))
    if is_paper:
        looks = looks.with_columns(_gaze_just_after(recording, looks))
    return looks.select("onset", "offset", "x", "y", "landing").fill_nan(None).drop_nulls()


def _gaze_just_after(recording: Recording, looks: pl.DataFrame) -> pl.DataFrame:
    time, *gaze = recording.samples.select("time", "x", "y").drop_nulls().to_numpy().T
    onset = looks["onset"].to_numpy()
    until = np.minimum(onset + _PAPER_FRAME_S, looks["offset"].to_numpy())
    first, last = np.searchsorted(time, [onset, until])
    count = np.where(last > first, last - first, np.nan)
    sums = (np.r_[0, np.cumsum(values)] for values in gaze)
    return pl.DataFrame([(total[last] - total[first]) / count for total in sums], schema=["x", "y"])
