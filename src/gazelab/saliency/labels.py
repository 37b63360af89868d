"""What gaze says about each frame: eye-position maps and saccade endpoints."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from gazelab.core.arrays import Floats
from gazelab.core.clock import sampling_interval
from gazelab.core.errors import InputError
from gazelab.saliency.data import USUAL_FIXATION_S, ViewedStimulus
from gazelab.saliency.maps import Map, Size

GAZE_LATENCY_MS = 165.0
SIGMA_PX = 20.0


def eye_position_maps(
    stimulus: ViewedStimulus,
    *,
    sigma_px: float = SIGMA_PX,
    latency_ms: float = GAZE_LATENCY_MS,
    size: Size | None = None,
) -> Iterator[Map]:
    """For each frame, a Gaussian at every eye position `latency_ms` later, scaled to a peak of 1.

    Args:
        stimulus: All its viewings count, by their raw samples or else by their fixations.
        sigma_px: In the stimulus's own pixels, whatever the `size`.
        latency_ms: From a frame to the gaze that answers it.
        size: The maps' width and height. By default the stimulus's.

    Yields:
        Rows x columns. A frame that no gaze follows has a map of zeros. An image has one map, of
        all the time spent on it.

    Examples:
        >>> gaze = pl.DataFrame({"x": [20.5], "y": [30.5]})
        >>> (seen,) = eye_position_maps(ViewedStimulus.of(np.zeros((60, 80, 3), np.uint8), gaze))
        >>> float(seen[30, 20])
        1.0
    """
    gaze = EyePositions(stimulus, latency_ms)
    for frame in range(len(gaze.edges) - 1):
        yield gaze.map(frame, frame + 1, size or (stimulus.width, stimulus.height), sigma_px)


def endpoints(stimulus: ViewedStimulus, latency_ms: float = GAZE_LATENCY_MS) -> pl.DataFrame:
    """The fixations that a saccade led to, with the `frame` on show `latency_ms` before.

    Args:
        stimulus: An image, which is frame 0 throughout, or a video.
        latency_ms: From a frame to the landing that answers it.

    Returns:
        The columns of `stimulus.fixations`, and `frame`. Those that land too early to answer the
        first frame are left out.
    """
    landings = stimulus.fixations.filter("landing")
    frames = stimulus.frame_at(landings["onset"].fill_null(0).to_numpy() - latency_ms / 1000)
    return landings.with_columns(frame=frames).filter(pl.col("frame") >= 0)


class EyePositions:
    """Everyone's gaze as short stays, on a clock that is shifted back by the latency."""

    def __init__(self, stimulus: ViewedStimulus, latency_ms: float = GAZE_LATENCY_MS) -> None:
        self._size = stimulus.width, stimulus.height
        time, viewing = pl.col("time"), pl.col("viewing")
        samples = stimulus.samples.sort("time")
        steps = {
            part["viewing"][0]: sampling_interval(part["time"].to_numpy()) or 1e-3
            for part in samples.partition_by("viewing")
        }
        step = samples["viewing"].replace_strict(steps).cast(pl.Float64)
        sampled = samples.select("x", "y", onset=time, duration=step)
        to_next = (pl.col("onset").shift(-1) - pl.col("onset")).over(viewing)
        rest = stimulus.fixations.filter(~viewing.is_in(stimulus.samples["viewing"].implode()))
        rest = rest.select("x", "y", "onset", pl.coalesce("duration", to_next, USUAL_FIXATION_S))
        stays = pl.concat([sampled, rest]).with_columns(pl.col("onset").fill_null(0)).sort("onset")
        self._places = stays.select("x", "y").to_numpy()
        self._onset = stays["onset"].to_numpy() - latency_ms / 1000
        self._offset = self._onset + stays["duration"].to_numpy()
        self._reached = np.maximum.accumulate(self._offset)
        times = stimulus.frame_times
        self.edges = np.r_[-np.inf, np.inf] if times is None else np.r_[times, stimulus.duration_s]

    def during(self, first: int, stop: int) -> tuple[Floats, Floats]:
        """The places looked at in answer to these frames, and the seconds spent at each."""
        begin, end = self.edges[first], self.edges[stop]
        rows = slice(np.searchsorted(self._reached, begin), np.searchsorted(self._onset, end))
        seconds = np.minimum(self._offset[rows], end) - np.maximum(self._onset[rows], begin)
        # Rounding alone can make a stay reach into the next frame.
        return self._places[rows][seconds > 1e-9], seconds[seconds > 1e-9]

    def map(self, first: int, stop: int, size: Size, sigma_px: float = SIGMA_PX) -> Map:
        if not 0 < sigma_px < np.inf:
            raise InputError(f"The Gaussian's sigma is {sigma_px} px. Give a positive number.")
        places, seconds = self.during(first, stop)
        total = np.zeros(size[::-1])
        for part in np.array_split(np.arange(len(places)), 1 + len(places) // 4096):
            across, down = (
                np.exp(-0.5 * (((np.arange(n) + 0.5) * whole / n - at[:, None]) / sigma_px) ** 2)
                for n, whole, at in zip(size, self._size, places[part].T, strict=True)
            )
            total += (down.T * seconds[part]) @ across
        return np.asarray(total / (total.max() or 1), dtype=np.float32)
