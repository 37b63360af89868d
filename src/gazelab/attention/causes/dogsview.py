"""Described recordings as a data set in the layout of the paper's DogsView."""

import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from gazelab.attention.causes.recordings import KEY, Described
from gazelab.attention.results import TABLE_FILES
from gazelab.attention.scene.vocabulary import HUMAN_ACTIONS, WEARER
from gazelab.core.arrays import Floats, Image
from gazelab.core.errors import InputError
from gazelab.core.outputs import Outputs, ResultFolder
from gazelab.core.outputs.kinds import DATA_SET
from gazelab.formats.datasets import dogsview
from gazelab.formats.datasets.dogsview import write_annotations, write_film, write_gaze
from gazelab.formats.datasets.observers import names_in
from gazelab.formats.glasses_videos import eye_videos, recorded_files
from gazelab.formats.tables.source import TableSource
from gazelab.media import Video
from gazelab.wearable.cameras import open_cameras
from gazelab.wearable.stamped_video import StampedVideo

_FILES = (dogsview.WORLD_VIDEO, dogsview.EYE_VIDEO, dogsview.GAZE_FILE, dogsview.ANNOTATION_FILE)


def write_data_set(
    described: Described,
    folder: str | Path,
    explanations: str | Path | None = None,
    *,
    overwrite: bool = False,
) -> list[Path]:
    """A folder for each recording, with its videos, its gaze and its annotated sessions.

    With the `explanations.csv` of `explain`, a session has its behaviour and its causing action.
    Without, it has the human action that was seen most.
    """
    told = _read_explanations(explanations) if explanations else _seen_actions(described)
    if explanations and told.join(described.sessions, KEY, "semi").is_empty():
        raise InputError(f"{explanations} is not of these recordings. Explain the same folders.")
    sessions = described.sessions.join(told, KEY, "left", maintain_order="left")
    recordings = described.recordings.rows(named=True)
    videos = [Path(video) for facts in recordings for video in facts["scene"] or ()]
    recorded = (file for video in videos for file in (video, *recorded_files(video)))
    outputs = Outputs(*described.files, explanations, *recorded, overwrite=overwrite)
    targets = [outputs.folder(Path(folder) / name, DATA_SET) for name in _folder_names(described)]
    for facts, target in zip(recordings, targets, strict=True):
        if not facts["scene"] or not Path(facts["folder"], TABLE_FILES["frames"]).is_file():
            raise InputError(
                f"{facts['recording']} has no video or gaze to write. Give the folder that "
                "'gazelab attention describe' filled."
            )
        for name in _FILES:
            target.claim(name)
    for facts, target in zip(recordings, targets, strict=True):
        _write(facts, sessions.filter(recording=facts["recording"]), target)
    return [target.path for target in targets]


def _folder_names(described: Described) -> Iterator[str]:
    """The scenario and the dog are those of the list of recordings; the take counts from 1."""
    listed = described.stretches
    scenarios = dict(listed.select("recording", "scenario").rows()) if "scenario" in listed else {}
    takes = Counter[str]()
    for recording, wearer in described.recordings.select("recording", "wearer").rows():
        words = (scenarios.get(recording) or "1", wearer or recording)
        scenario, dog = (re.sub(r"[\W_]+", "-", word) for word in words)
        takes[key := f"{scenario} {dog}".casefold()] += 1
        yield dogsview.folder_name(scenario, dog, takes[key])


def _read_explanations(path: str | Path) -> pl.DataFrame:
    source, columns = TableSource(Path(path)), (*KEY, "behaviour", "action")
    with source.parsing():
        if not source.has_columns(*columns):
            raise InputError(f"{path} lacks one of {', '.join(columns)}. Give explanations.csv.")
        table = source.table(*columns)
        return pl.DataFrame({name: names_in(table, table.need(name, name)) for name in columns})


def _seen_actions(described: Described) -> pl.DataFrame:
    actions = described.triplets.filter(
        pl.col("relation").is_in(HUMAN_ACTIONS), pl.col("subject") != WEARER
    )
    totals = actions.group_by(*KEY, "relation").agg(pl.col("score").sum())
    most = totals.sort("score", "relation").unique(KEY, keep="last")
    return most.select(*KEY, action="relation", behaviour=pl.lit(None, pl.String))


def _write(facts: dict[str, Any], sessions: pl.DataFrame, target: ResultFolder) -> None:
    frames = pl.read_parquet(Path(facts["folder"], TABLE_FILES["frames"]).read_bytes())
    times, videos = frames["time"].to_numpy(), [Video(path) for path in facts["scene"]]
    images = (frame.image for video in videos for frame in video)
    files = [video.path for video in videos]
    write_film(target.claim(dogsview.WORLD_VIDEO), zip(images, times, strict=False), files)
    write_gaze(target, frames.select("x", "y").to_numpy(), videos[0].size())
    write_annotations(target, sessions, times)
    if eye_videos(files[0].parent):
        cameras = open_cameras(files[0].parent, files[0] if len(files) == 1 else None)
        eye = next(iter(cameras.eyes.values()))
        in_step = zip(_at(eye, times), times, strict=False)
        write_film(target.claim(dogsview.EYE_VIDEO), in_step)
    else:
        target.remove([dogsview.EYE_VIDEO])


def _at(video: StampedVideo, times: Floats) -> Iterator[Image | None]:
    """The frame nearest each time, since the layout has both videos on one timeline."""
    nearest = np.searchsorted((video.times[1:] + video.times[:-1]) / 2, times)
    uses = np.bincount(nearest, minlength=len(video.times))
    for frame in video:
        yield from [frame.image] * int(uses[frame.index])
