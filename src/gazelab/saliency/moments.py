"""A stimulus's gaze cut into what one map has to predict: an image's, or one frame's."""

from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass

import numpy as np
import polars as pl

from gazelab.core.arrays import Booleans, Floats, Integers
from gazelab.saliency.maps import Map
from gazelab.saliency.model import SaliencyModel
from gazelab.saliency.viewed import ViewedStimulus

_USUAL_FIXATION_S = 0.3


@dataclass(frozen=True, eq=False)
class Moment:
    """Everyone's fixations on an image, or those under way during a frame of a video.

    `places` are x, y as shares of the width and height. `lands` marks those that begin now.
    """

    time: float
    places: Floats
    observers: Integers
    lands: Booleans
    viewings: Integers


def moments_of(stimulus: ViewedStimulus, observer: str | None = None) -> list[Moment]:
    """Those in which a fixation lands, of anyone or of `observer`. Observers become numbers."""
    fixations = stimulus.fixations
    if not stimulus.is_video:
        fixations = fixations.filter("landing")
    places = fixations.select("x", "y").to_numpy() / (stimulus.width, stimulus.height)
    who = np.unique(fixations["observer"].to_numpy(), return_inverse=True)[1]
    wanted = pl.col("landing") & (observer is None or pl.col("observer") == observer)
    lands = fixations.select(wanted).to_series().to_numpy()
    viewings = fixations["viewing"].to_numpy()
    if stimulus.frame_times is None:
        return [Moment(0, places, who, lands, viewings)] if lands.any() else []
    onset = fixations["onset"].to_numpy()
    first = stimulus.frame_at(onset)
    last = stimulus.frame_at(onset + fixations["duration"].fill_null(_USUAL_FIXATION_S).to_numpy())
    present: dict[int, list[int]] = {frame: [] for frame in np.unique(first[lands]).tolist()}
    for row, (start, stop) in enumerate(zip(first, last, strict=True)):
        for frame in range(start, max(start, stop) + 1):
            present.get(frame, []).append(row)
    return [
        Moment(
            stimulus.frame_times[frame],
            places[r],
            who[r],
            lands[r] & (first[r] == frame),
            viewings[r],
        )
        for frame, r in present.items()
        if frame >= 0
    ]


def maps_for(
    model: SaliencyModel, stimulus: ViewedStimulus, moments: Sequence[Moment]
) -> Iterator[Map]:
    """The model's map for each moment: that of the frame shown its latency earlier."""
    if not stimulus.is_video:
        yield model.map(stimulus.image(), stimulus.px_per_degree)
        return
    times = np.array([moment.time for moment in moments]) - model.latency_ms / 1000
    uses = np.bincount(stimulus.frame_at(times).clip(0))
    with closing(stimulus.frames()) as frames:
        for count, (_, saliency) in zip(
            uses, model.maps(frames, stimulus.px_per_degree), strict=False
        ):
            yield from [saliency] * count
