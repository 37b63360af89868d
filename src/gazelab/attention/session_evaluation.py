"""The paper's Table 2: how well each method finds attentive frames in wearers that it never saw."""

import warnings
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence

import numpy as np
import polars as pl

from gazelab.attention.session_baselines import eye_tracking_sessions, saliency_sessions
from gazelab.attention.session_detector import SessionDetector
from gazelab.attention.session_features import HALF_WINDOW_S
from gazelab.attention.session_labels import LabelledClip, frames_within
from gazelab.attention.sessions import find_sessions
from gazelab.core.arrays import Booleans
from gazelab.core.errors import GazelabWarning, InputError

LEARNED, RULE = "learned detector", "three conditions"
_MOST_FOLDS, _STRETCHES = 10, 3

Fold = tuple[list[LabelledClip], list[LabelledClip]]


def evaluate_sessions(
    clips: Sequence[LabelledClip],
    *,
    seed: int = 0,
    progress: Callable[[int, int | None], None] | None = None,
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
    for what, owners in (("wearer", wearers), ("recording", list(map(str, range(len(clips)))))):
        if len(names := list(dict.fromkeys(owners))) > 1:
            fold_of = [names.index(owner) % _MOST_FOLDS for owner in owners]
            return what, [
                (
                    [clip for clip, own in zip(clips, fold_of, strict=True) if own != fold],
                    [clip for clip, own in zip(clips, fold_of, strict=True) if own == fold],
                )
                for fold in sorted(set(fold_of))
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
