"""The two baselines of the paper's Table 2 that know nothing of what is in the scene."""

import itertools
import warnings
from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from gazelab.attention.session_features import frame_spans
from gazelab.attention.session_labels import LabelledClip
from gazelab.attention.sessions import join_stretches
from gazelab.core.arrays import Floats, Image
from gazelab.core.errors import InputError
from gazelab.media import Video
from gazelab.wearable import Profile, profile_named

Map = NDArray[np.floating[Any]]

SALIENT_SHARE = 0.2
_MAP_EVERY_S = 0.5
_MOST_GAZE = 0.8
_AT_ONCE = 2**14


def eye_tracking_sessions(frames: pl.DataFrame, profile: str | Profile = "human") -> pl.DataFrame:
    """Attention wherever most gaze points of a long enough window lie in one small region.

    `frames` is `frame_table`'s. The window is the profile's `min_attention_ms`, and the region's
    radius its `reach_deg`.
    """
    profile, spans = profile_named(profile), frame_spans(frames)
    step = float(np.median(spans["offset"] - spans["onset"])) or 1.0
    width = min(max(round(profile.min_attention_ms / 1000 / step), 1), len(frames))
    gaze = frames.select("world_x", "world_y").to_numpy()
    windows = np.lib.stride_tricks.sliding_window_view(gaze, width, axis=0)
    is_still = []
    for part in np.array_split(windows, len(windows) // _AT_ONCE + 1):
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", RuntimeWarning)  # A window may be lost throughout.
            centres = np.nanmedian(part, axis=2)
        near = np.linalg.norm(part - centres[..., None], axis=1) <= profile.reach_deg
        is_still.append(near.mean(axis=1) >= _MOST_GAZE)
    covered = np.convolve(np.concatenate(is_still), np.ones(width)) > 0
    return join_stretches(spans.filter(covered), profile)


def saliency_at_gaze(
    frames: pl.DataFrame, maps: Iterable[tuple[float, Map]], size: tuple[int, int]
) -> Floats:
    """For each frame, the share of the scene that is less salient than the place of the gaze.

    `maps` gives a time and a saliency map of any resolution, in order, for some or all frames.
    Each serves the frames up to the next. `size` is the scene's. NaN without gaze or a map.
    """
    times, ranks = frames["time"].to_numpy(), np.full(len(frames), np.nan)
    places = frames.select("x", "y").to_numpy() / size
    is_inside = ((places >= 0) & (places < 1)).all(axis=1)

    def rank(density: Map, first: int, after: int) -> None:
        rows = first + np.flatnonzero(is_inside[first:after])
        x, y = (places[rows] * density.shape[::-1]).astype(int).T
        ranks[rows] = np.searchsorted(np.sort(density, axis=None), density[y, x]) / density.size

    last: tuple[Map, int] | None = None
    for time, density in maps:
        row = int(np.searchsorted(times, time - 1e-6))
        if last:
            rank(*last, row)
        last = density, row
    if last:
        rank(*last, len(times))
    return ranks


def with_saliency(clip: LabelledClip, predict: Callable[[Image], Map]) -> LabelledClip:
    """The clip with its `saliency`, from two frames a second. `predict` is a model's `map`."""
    if not clip.scene or (missing := [path for path in clip.scene if not path.is_file()]):
        raise InputError(
            f"The saliency baseline needs the scene video of {clip.name}"
            f"{f', {missing[0]}' if clip.scene else ''}. Put it back, or leave --saliency out."
        )
    chosen = clip.frames.filter((pl.col("time") // _MAP_EVERY_S).is_first_distinct())
    times = dict(chosen.select("frame", "time").iter_rows())
    frames = itertools.chain.from_iterable(Video(path) for path in clip.scene)
    maps = (
        (times[index], predict(frame.image))
        for index, frame in enumerate(itertools.islice(frames, max(times) + 1))
        if index in times and frame.image is not None
    )
    return replace(clip, saliency=saliency_at_gaze(clip.frames, maps, Video(clip.scene[0]).size()))


def saliency_sessions(
    frames: pl.DataFrame, saliency: Floats, profile: str | Profile = "human"
) -> pl.DataFrame:
    """Attention where the gaze stays in the scene's most salient fifth, by `saliency_at_gaze`."""
    salient = saliency >= 1 - SALIENT_SHARE
    return join_stretches(frame_spans(frames).filter(salient), profile_named(profile))
