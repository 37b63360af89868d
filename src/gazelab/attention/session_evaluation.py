"""The paper's Table 2: how well each method and baseline finds attention in unseen wearers."""

import itertools
import warnings
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from gazelab.attention.session_detector import HALF_WINDOW_S, SessionDetector, frame_spans
from gazelab.attention.session_labels import LabelledClip, frames_within
from gazelab.attention.sessions import find_sessions, join_stretches
from gazelab.core.arrays import Booleans, Floats, Image
from gazelab.core.errors import GazelabWarning, InputError
from gazelab.core.progress import Progress
from gazelab.core.splits import group_folds, leave_one_out
from gazelab.media import Video
from gazelab.wearable import Profile, profile_named

Map = NDArray[np.floating[Any]]

SALIENT_SHARE = 0.2
_MAP_EVERY_S = 0.5
_MOST_GAZE = 0.8
_AT_ONCE = 2**14

LEARNED, RULE = "learned detector", "three conditions"
_MOST_FOLDS, _STRETCHES = 10, 3

Fold = tuple[list[LabelledClip], list[LabelledClip]]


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
            f"{f', {missing[0]}' if clip.scene else ''}. Put it back, or leave that baseline out."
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


def evaluate_sessions(
    clips: Sequence[LabelledClip],
    *,
    seed: int = 0,
    progress: Progress | None = None,
) -> pl.DataFrame:
    """A row per `method`, with its `accuracy`, `precision`, `recall` and `kappa` over all frames.

    `left_out` says what the learned methods were tested on: a "wearer"; with one wearer a
    "recording"; with one recording a "stretch of time". `worst_fold` and `best_fold` are
    accuracies. The saliency baseline is there if every clip has its `saliency`.
    """
    left_out, folds = _folds(clips)
    truth: list[Booleans] = []
    found: dict[str, list[Booleans]] = defaultdict(list)
    for number, (training, test) in enumerate(folds, 1):
        try:
            detectors = [SessionDetector.fit(training, masked=m, seed=seed) for m in (True, False)]
        except InputError as error:
            raise InputError(f"With the {left_out} of {test[0].name} left out: {error}") from error
        usual = np.concatenate([clip.attentive for clip in training]).mean() > 0.5
        answers = [dict(_answers(clip, *detectors, usual=bool(usual))) for clip in test]
        truth.append(np.concatenate([clip.attentive for clip in test]))
        for method in answers[0]:
            if all(method in answer for answer in answers):
                found[method].append(np.concatenate([answer[method] for answer in answers]))
        if progress:
            progress(number, len(folds))
    rows = [
        {"method": method, **_measures(truth, answer), "left_out": left_out}
        for method, answer in found.items()
        if len(answer) == len(folds)
    ]
    return pl.DataFrame(rows).fill_nan(None)


def _answers(
    clip: LabelledClip, masked: SessionDetector, unmasked: SessionDetector, *, usual: bool
) -> Iterator[tuple[str, Booleans]]:
    frames, profile = clip.frames, clip.profile
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", GazelabWarning)  # A method that finds nothing scores so.
        sessions = {
            LEARNED: masked.sessions(frames, clip.scores, profile),
            RULE: find_sessions(clip.events, clip.scores, profile),
            "no gaze mask": unmasked.sessions(frames, clip.scores, profile),
            "eye tracking only": eye_tracking_sessions(frames, profile),
        }
    if clip.saliency is not None:
        sessions["saliency"] = saliency_sessions(frames, clip.saliency, profile)
    for method, table in sessions.items():
        yield method, frames_within(frames, table)
    yield "majority class", np.full(len(frames), usual)
    yield "always attentive", np.full(len(frames), True)


def _folds(clips: Sequence[LabelledClip]) -> tuple[str, list[Fold]]:
    if not clips:
        raise InputError("There are no labelled recordings to score on.")
    wearers = [clip.wearer for clip in clips]
    for what, owners in (("wearer", wearers), ("recording", range(len(clips)))):
        if (fold := group_folds(owners, _MOST_FOLDS)).any():
            return what, [
                (list(itertools.compress(clips, train)), list(itertools.compress(clips, test)))
                for train, test in leave_one_out(fold)
            ]
    clip, gap = clips[0], 2 * HALF_WINDOW_S
    times = clip.frames["time"].to_numpy()
    folds: list[Fold] = []
    for stretch in np.array_split(times, min(_STRETCHES, len(times))):
        start, end = stretch[0], stretch[-1]
        rest = [clip.part(times < start - gap), clip.part(times > end + gap)]
        test = clip.part((times >= start) & (times <= end))
        folds.append(([part for part in rest if len(part.frames)], [test]))
    return "stretch of time", folds


def _measures(truth: list[Booleans], answers: list[Booleans]) -> dict[str, float]:
    from sklearn import metrics

    by_fold = [np.mean(own == answer) for own, answer in zip(truth, answers, strict=True)]
    both = np.concatenate(truth), np.concatenate(answers)
    return {
        "accuracy": float(metrics.accuracy_score(*both)),
        "precision": float(metrics.precision_score(*both, zero_division=np.nan)),
        "recall": float(metrics.recall_score(*both, zero_division=np.nan)),
        "kappa": float(metrics.cohen_kappa_score(*both)),
        "worst_fold": float(min(by_fold)),
        "best_fold": float(max(by_fold)),
    }


def summary(scores: pl.DataFrame) -> str:
    """The table of `evaluate_sessions` as text, with a word if the detector is not the best."""
    lines = [
        f"Frames scored with a {scores['left_out'][0]} left out each time.",
        f"{'':18}{'accuracy':>10}{'precision':>10}{'recall':>10}{'kappa':>7}  accuracy by fold",
    ]
    for row in scores.iter_rows(named=True):
        shares = (row[name] for name in ("accuracy", "precision", "recall"))
        cells = "".join(f"{'-' if share is None else f'{share:.1%}':>10}" for share in shares)
        lines.append(
            f"{row['method']:18}{cells}{row['kappa'] or 0:7.2f}  "
            f"{row['worst_fold']:.0%} to {row['best_fold']:.0%}"
        )
    accuracy = dict(scores.select("method", "accuracy").iter_rows())
    if (best := max(accuracy, key=lambda name: (accuracy[name], name != LEARNED))) != LEARNED:
        lines.append(f"The {LEARNED} does not beat '{best}' here. Label more before you use it.")
    return "\n".join(lines)
