"""Keeping a survey, so that the networks see a video once whatever is asked of it later."""

import hashlib
import io
import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from gazelab.attention.scene.bodies import Body
from gazelab.attention.scene.detections import Detection
from gazelab.attention.scene.survey import Survey
from gazelab.core.archive import ArchiveFormat
from gazelab.core.errors import InputError
from gazelab.core.version import __version__

_FORMAT = ArchiveFormat("gazelab detections", 1)
_BODY_PARTS = ("points", "seen", "world", "fingers")


def survey_key(videos: Sequence[Path], settings: Mapping[str, Any]) -> str:
    """By content, so that a video may be moved or copied, and never passes for another.

    Another gazelab may find other things, and its version is what the results will state.
    """
    digest = hashlib.sha256(json.dumps([__version__, settings], sort_keys=True).encode())
    for video in videos:
        with video.open("rb") as file:
            digest.update(hashlib.file_digest(file, "sha256").digest())
    return digest.hexdigest()


def save_survey(path: Path, survey: Survey, key: str, schedule: str) -> None:
    """`key` stands for all that detections depend on, and `schedule` for what the rest adds."""
    found = [(frame, each) for frame, those in survey.detections.items() for each in those]
    arrays: dict[str, Any] = {
        "seen_frames": np.array([*survey.detections], dtype=int),
        "frames": np.array([frame for frame, _ in found], dtype=int),
        "labels": np.array([each.label for _, each in found], dtype=str),
        "scores": np.array([each.score for _, each in found]),
        "boxes": np.array([each.box for _, each in found]),
        "moments": np.array([(s, m) for s, own in survey.moments.items() for m in own], dtype=int),
        "bodies": np.array([*survey.bodies], dtype=int),
    }
    for part in _BODY_PARTS:
        arrays[part] = np.array([getattr(body, part) for body in survey.bodies.values()])
    packed, motion = io.BytesIO(), io.BytesIO()
    np.savez(packed, **arrays)
    members = {"survey.npz": packed.getvalue()}
    if survey.motion is not None:
        survey.motion.write_parquet(motion)
        members["motion.parquet"] = motion.getvalue()
    _FORMAT.write(path, {"key": key, "schedule": schedule}, members)


def load_survey(path: Path, key: str, schedule: str) -> Survey:
    """As much of the stored survey as still holds. A missing or damaged file holds nothing."""
    try:
        with _FORMAT.open(path) as (manifest, archive):
            if manifest["key"] != key:
                return Survey()
            stored = dict(np.load(io.BytesIO(archive.read("survey.npz"))))
            survey = Survey(detections={frame: [] for frame in stored["seen_frames"].tolist()})
            columns = (stored[name] for name in ("frames", "labels", "scores", "boxes"))
            for frame, label, score, box in zip(*columns, strict=True):
                survey.detections[frame].append(Detection(str(label), float(score), box))
            if manifest["schedule"] == schedule and "motion.parquet" in archive.namelist():
                survey.motion = pl.read_parquet(archive.read("motion.parquet"))
                for step, moment in stored["moments"].tolist():
                    survey.moments.setdefault(step, []).append(moment)
                bodies = map(Body, *(stored[part] for part in _BODY_PARTS))
                survey.bodies = dict(
                    zip(map(tuple, stored["bodies"].tolist()), bodies, strict=True)
                )
            return survey
    except InputError:
        return Survey()
